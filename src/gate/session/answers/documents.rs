//! Finds, among the answers, the document that a write saves.

use std::{
    collections::HashSet,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use bytes::Bytes;

use super::{Answer, Answers};
use crate::{
    body::{
        budget::{ANSWERS, Share},
        compare::{Comparison, Fingerprint, Read, Save, Syntax},
        cutter::Cut,
        names::is_cache_buster,
        overrides::effective_method,
    },
    model::Action,
};

/// How many answers are parsed in full for one write.
const MAX_COMPARED: usize = 3;

/// What is known of an answer to a GET that succeeded.
pub(super) struct Reading {
    pub path_and_query: Box<str>,
    /// Set once a job checks it for changes.
    pub is_watched: AtomicBool,
    /// Set once a write that may have replaced it is on its way.
    is_stale: AtomicBool,
    /// Made for the first write that asks. `None` inside if there was no memory for it.
    fingerprint: OnceLock<Option<(Fingerprint, Share)>>,
}

impl Reading {
    pub fn new(path_and_query: &str) -> Self {
        Self {
            path_and_query: path_and_query.into(),
            is_watched: AtomicBool::new(false),
            is_stale: AtomicBool::new(false),
            fingerprint: OnceLock::new(),
        }
    }

    pub fn size(&self) -> usize {
        self.path_and_query.len()
    }

    fn parts(&self) -> (&str, &str) {
        self.path_and_query.split_once('?').unwrap_or((&self.path_and_query, ""))
    }

    fn is_of(&self, path: &str, query: &str) -> bool {
        self.parts().0 == path && meaningful(self.parts().1).eq(meaningful(query))
    }
}

fn meaningful(query: &str) -> impl Iterator<Item = &str> {
    query.split('&').filter(|pair| {
        let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
        !pair.is_empty() && !is_cache_buster(name, value)
    })
}

impl Answers {
    /// `content` gives all of the write's body, and is called only if an answer resembles it. After a
    /// write that `may_leave`, nothing more is compared with what it replaces.
    pub fn compare(
        &self,
        action: &Action,
        cut: &Cut,
        may_leave: bool,
        content: impl FnOnce() -> Option<Bytes>,
    ) -> Option<Comparison> {
        let found = self.find(action, cut, content);
        if may_leave {
            let read = found.as_ref().and_then(|(answer, _)| answer.reading.as_ref());
            for answer in self.read_from(action) {
                let is_replaced = |it: &&Reading| {
                    it.parts().0 == action.path || read.is_some_and(|read| read.parts() == it.parts())
                };
                answer.reading.iter().filter(is_replaced).for_each(|it| it.is_stale.store(true, Relaxed));
            }
        }
        found.map(|(_, comparison)| comparison)
    }

    fn read_from(&self, action: &Action) -> Vec<Arc<Answer>> {
        let is_read_there =
            |answer: &&Arc<Answer>| answer.reading.is_some() && answer.target == *action.target;
        self.0
            .iter()
            .flat_map(|ring| Vec::from_iter(ring.lock().iter().filter(is_read_there).cloned()))
            .collect()
    }

    fn find(
        &self,
        action: &Action,
        cut: &Cut,
        content: impl FnOnce() -> Option<Bytes>,
    ) -> Option<(Arc<Answer>, Comparison)> {
        let answers = self.read_from(action);
        let origin = (!answers.is_empty()).then(|| action.origin())?;
        let effective = effective_method(action, cut);
        let method = effective.as_deref().unwrap_or(action.method);
        let syntax = Syntax::saved_by(cut)?;
        // Rails sends a whole form as a PATCH. In JSON, what a PATCH leaves out is not removed.
        if !(matches!(method, "POST" | "PUT") || (method == "PATCH" && syntax == Syntax::Html)) {
            return None;
        }
        let page = action.header("referer").and_then(|url| url.strip_prefix(&origin));
        let fingerprint = Fingerprint::of_write(cut);
        let (mut seen, mut candidates) = (HashSet::new(), Vec::new());
        for answer in answers.iter().filter(|answer| answer.syntax == syntax) {
            let Some(reading) = &answer.reading else { continue };
            let is_latest = seen.insert((reading.parts().0, Vec::from_iter(meaningful(reading.parts().1))));
            if !is_latest || !answer.is_whole || reading.is_stale.load(Relaxed) {
                continue;
            }
            let is_same_url = reading.is_of(action.path, action.query.unwrap_or_default());
            let resembles = || fingerprint.as_ref().is_some_and(|write| answer.resembles(reading, write));
            let may_be_it = match syntax {
                _ if is_same_url && method == "PUT" && syntax != Syntax::Html => true,
                Syntax::Json => resembles(),
                Syntax::Html => {
                    page.map_or(is_same_url, |page| *page == *reading.path_and_query) && resembles()
                }
                Syntax::Text => false,
            };
            candidates.extend(may_be_it.then_some((answer, reading, is_same_url)));
        }
        candidates.sort_by_key(|(.., is_same_url)| !is_same_url);
        let content = (!candidates.is_empty()).then(content)??;
        let url = url::Url::parse(&action.url()).ok()?;
        let save = Save { url: &url, is_put: method == "PUT", cut, content: &content };
        candidates.into_iter().take(MAX_COMPARED).find_map(|(answer, reading, is_same_url)| {
            let url = format!("{origin}{}", reading.path_and_query);
            Some((answer.clone(), answer.read(&url, |read| save.compare(read, is_same_url))??))
        })
    }
}

impl Answer {
    /// `None` unless all of it is there, and is UTF-8.
    pub(super) fn read<T>(&self, url: &str, look: impl FnOnce(&Read) -> T) -> Option<T> {
        let (bytes, is_whole) = self.decoded();
        let text = str::from_utf8(&bytes).ok().filter(|_| is_whole)?;
        Some(look(&Read { url, syntax: self.syntax, text }))
    }

    fn resembles(&self, reading: &Reading, write: &Fingerprint) -> bool {
        let fingerprint = reading.fingerprint.get_or_init(|| {
            let fingerprint = self.read("", |read| read.fingerprint())?;
            ANSWERS.try_take(fingerprint.size()).map(|share| (fingerprint, share))
        });
        fingerprint.as_ref().is_some_and(|(own, _)| own.resembles(write))
    }
}
