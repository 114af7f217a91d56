//! Matches the watcher's report of who sent a request with that request at the proxy. Either may come first.

use std::{
    collections::{HashSet, VecDeque},
    hash::{DefaultHasher, Hash, Hasher},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::model::{Action, Channel, Source};

const KEPT: usize = 1024;
const GENERATION_SIZE: usize = 4096;
/// How long a request waits for the watcher's report. That nearly always comes first, unless under load.
pub(super) const PATIENCE: Duration = Duration::from_millis(1500);
/// URLs are compared by their start, since the watcher shortens long strings.
pub(super) const COMPARED: usize = 2048;

#[derive(Clone, Debug, Default)]
pub struct Sighting {
    pub source: Source,
    pub is_beacon: bool,
    /// The worker whose browser sent it.
    pub worker: Option<Arc<str>>,
}

struct SeenRequest {
    /// The browser's id for the request.
    id: String,
    key: u64,
    sighting: Sighting,
    /// When the page was done with it. A beacon can still be on its way then.
    retired: Option<Instant>,
}

#[derive(Default)]
pub struct Sightings {
    entries: Mutex<VecDeque<SeenRequest>>,
    /// Hashes of the likely writes that reached the proxy, in two generations: the newer, then the older.
    crossed: Mutex<[HashSet<u64>; 2]>,
    added: Notify,
    watchers: AtomicUsize,
}

/// One watcher, until it is dropped.
pub struct Watching<'a>(&'a Sightings);

impl Drop for Watching<'_> {
    fn drop(&mut self) {
        self.0.watchers.fetch_sub(1, Relaxed);
    }
}

impl Sightings {
    /// The header in which the watcher puts the id of a worker's request. The proxy removes it.
    pub const HEADER: http::HeaderName = http::HeaderName::from_static("writegate-source");

    pub fn watch(&self) -> Watching<'_> {
        self.watchers.fetch_add(1, Relaxed);
        Watching(self)
    }

    pub fn watchers(&self) -> usize {
        self.watchers.load(Relaxed)
    }

    /// Notes a request. A later note with the same `id`, as after a redirect, replaces it.
    pub fn add(&self, id: &str, action: &Action, sighting: Sighting) {
        let mut entries = self.entries.lock();
        entries
            .retain(|entry| entry.id != id && entry.retired.is_none_or(|since| since.elapsed() < PATIENCE));
        if entries.len() >= KEPT {
            entries.pop_front();
        }
        entries.push_back(SeenRequest { id: id.to_owned(), key: key(action), sighting, retired: None });
        self.added.notify_waiters();
    }

    /// The page is done with this request, so it must not be taken for a later duplicate.
    pub fn retire(&self, id: &str) {
        self.entries
            .lock()
            .iter_mut()
            .filter(|entry| entry.id == id)
            .for_each(|entry| entry.retired = Some(Instant::now()));
    }

    /// Takes the sighting of `action`, by the `id` that it carries or else by its method and URL.
    pub async fn claim(
        &self,
        action: &Action<'_>,
        id: Option<&str>,
        worker: Option<&str>,
    ) -> Option<Sighting> {
        if self.watchers() == 0 || !action.is_from_a_browser() {
            return None;
        }
        let key = key(action);
        let take = |even_retired: bool| {
            let mut entries = self.entries.lock();
            let fitting = entries
                .iter()
                .enumerate()
                .filter(|(_, entry)| entry.key == key && entry.sighting.worker.as_deref() == worker)
                .filter(|(_, entry)| even_retired || entry.retired.is_none());
            let (at, _) =
                fitting.min_by_key(|(_, entry)| (Some(&*entry.id) != id, entry.retired.is_some()))?;
            entries.remove(at).map(|entry| entry.sighting)
        };
        let wait = async {
            loop {
                let added = self.added.notified();
                match take(false) {
                    Some(sighting) => return sighting,
                    None => added.await,
                }
            }
        };
        tokio::time::timeout(PATIENCE, wait).await.ok().or_else(|| take(true))
    }

    /// Notes that this request reached the proxy. Plain reads are skipped, since there are too many.
    pub fn note_crossing(&self, action: &Action) {
        if is_noted(action) && self.watchers() > 0 {
            let crossed = &mut *self.crossed.lock();
            if crossed[0].len() >= GENERATION_SIZE {
                crossed[1] = std::mem::take(&mut crossed[0]);
            }
            crossed[0].insert(key(action));
        }
    }

    /// False only if the proxy has certainly had no such request.
    pub fn may_have_crossed(&self, action: &Action) -> bool {
        !is_noted(action) || self.crossed.lock().iter().any(|keys| keys.contains(&key(action)))
    }
}

fn is_noted(action: &Action) -> bool {
    action.channel != Channel::Http || !action.has_safe_method()
}

fn key(action: &Action) -> u64 {
    let mut hasher = DefaultHasher::new();
    (action.method, action.channel, url_key(action)).hash(&mut hasher);
    hasher.finish()
}

pub(super) fn url_key(action: &Action) -> u64 {
    fn start(text: &str) -> &[u8] {
        &text.as_bytes()[..text.len().min(COMPARED)]
    }
    let mut hasher = DefaultHasher::new();
    let query = action.query.filter(|_| action.path.len() < COMPARED).unwrap_or_default();
    (action.target, start(action.path), start(query)).hash(&mut hasher);
    hasher.finish()
}
