//! What the remembered answers give to a simulation, and to the check before a job is applied.

use std::sync::{Arc, atomic::Ordering::Relaxed};

use super::{Answer, Answers};
use crate::{
    body::compare::{Digest, Read, Syntax},
    model::{Action, Target},
    simulate::{self, Site},
};

/// One site's answers.
pub struct Shown(Vec<Arc<Answer>>);

/// A document that a staged write changes, as the session read it.
#[derive(Clone)]
pub struct Document {
    pub path_and_query: String,
    syntax: Syntax,
    digest: Arc<Digest>,
}

impl Answers {
    pub fn of_site(&self, target: &Target) -> Shown {
        let all = self.0.iter().flat_map(|ring| ring.lock().clone());
        Shown(all.filter(|answer| answer.target == *target).collect())
    }

    /// `compared` is the URL of the answer that the write is shown against. Each answer is given out once.
    pub fn document_changed_by(&self, write: &Action, compared: Option<&str>) -> Option<Document> {
        let (compared, is_its) =
            (compared.and_then(|url| url.strip_prefix(&write.origin())), simulate::document_of(write));
        let (answer, reading) = self.of_site(write.target).0.into_iter().find_map(|answer| {
            let read = answer.reading.as_ref().filter(|_| answer.is_whole)?.path_and_query.to_string();
            (compared == Some(&read) || is_its(&read)).then_some((answer, read))
        })?;
        (!answer.reading.as_ref()?.is_watched.swap(true, Relaxed)).then_some(())?;
        Some(Document {
            path_and_query: reading,
            syntax: answer.syntax,
            digest: answer.read("", Digest::of)?.into(),
        })
    }
}

impl Site for Shown {
    fn answers(&self, is_wanted: &dyn Fn(&str, bool) -> bool) -> Box<dyn Iterator<Item = Vec<u8>>> {
        let is_wanted = |answer: &&Arc<Answer>| {
            is_wanted(
                answer.reading.as_ref().map_or("", |it| &it.path_and_query),
                answer.syntax == Syntax::Json,
            )
        };
        let wanted: Vec<_> = self.0.iter().filter(is_wanted).cloned().collect();
        Box::new(wanted.into_iter().map(|answer| answer.decoded().0.into_owned()))
    }
}

impl Document {
    /// `text` is what the site gives for it now.
    pub fn is_still(&self, text: &str) -> bool {
        self.digest_of(text) == *self.digest
    }

    /// Takes two fresh readings, so that what differs on every reading, such as a clock, is ignored.
    pub fn has_changed(&self, text: &str, again: &str) -> bool {
        self.digest.differs_steadily(&self.digest_of(text), &self.digest_of(again))
    }

    fn digest_of(&self, text: &str) -> Digest {
        Digest::of(&Read { url: "", syntax: self.syntax, text })
    }
}
