//! Attributes a write to the latest gesture in a page of its origin, for browsers whose watcher does not
//! report requests.

use std::{
    collections::VecDeque,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use crate::model::{Action, Channel, Source, Target};

const WINDOW: Duration = Duration::from_secs(3);
const KEPT: usize = 64;

struct Gesture {
    origin: Target,
    source: Source,
    /// The worker whose browser it was made in.
    worker: Option<Arc<str>>,
    at: Instant,
}

#[derive(Default)]
pub struct Gestures {
    is_on: AtomicBool,
    /// The latest first.
    recent: Mutex<VecDeque<Gesture>>,
}

fn origin_of(url: &str) -> Option<Target> {
    Target::of_url(&url.parse().ok()?)
}

impl Gestures {
    /// From now on, no write waits for the watcher's report of it.
    pub fn turn_on(&self) {
        self.is_on.store(true, Relaxed);
    }

    pub fn add(&self, source: Source, worker: Option<Arc<str>>) {
        if let Some(origin) = source.url.as_deref().and_then(origin_of) {
            let mut recent = self.recent.lock();
            recent.truncate(KEPT - 1);
            recent.push_front(Gesture { origin, source, worker, at: Instant::now() });
        }
    }

    /// `None` unless it is on. With no gesture, only the request's own word on its sender is known.
    pub fn source_of(&self, action: &Action, worker: Option<&str>) -> Option<Source> {
        self.is_on.load(Relaxed).then_some(())?;
        let sender = action.header("referer").or(action.header("origin").filter(|origin| *origin != "null"));
        // A socket with a trigger would have its messages wait for reports of them.
        let origin = sender.filter(|_| action.channel == Channel::Http).and_then(origin_of);
        let recent = self.recent.lock();
        let mut fresh = recent.iter().take_while(|gesture| gesture.at.elapsed() < WINDOW);
        let gesture = fresh.find(|it| Some(&it.origin) == origin.as_ref() && it.worker.as_deref() == worker);
        Some(gesture.map_or_else(
            || Source { url: sender.map(Into::into), ..Source::default() },
            |it| it.source.clone(),
        ))
    }
}
