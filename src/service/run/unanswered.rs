//! Which of a session's writes are still worth waiting for, and until when.

use std::{
    collections::{HashMap, HashSet},
    hash::BuildHasher,
    time::{Duration, SystemTime},
};

use tokio::time::Instant;

use crate::{
    model::{Reason, State, Write},
    ui::terminal::shortened,
};

/// How long a write that has left may take to be answered once the work is over.
pub const ANSWER: Duration = Duration::from_secs(20);
/// For the gate to say that a hold has expired.
const GRACE: Duration = Duration::from_secs(2);

#[derive(Clone, Default)]
pub struct Unanswered {
    under_way: HashMap<String, Entry>,
    /// A hash of each request that has been answered.
    answered: HashSet<u64>,
    /// When the wait began: at an operation's end, or at a later approval. `None` during an operation.
    since: Option<Instant>,
    pub seq: u64,
}

#[derive(Clone)]
pub struct Entry {
    pub seq: u64,
    request: Option<u64>,
    what: String,
    held_until: Option<Instant>,
    is_awaited: bool,
}

impl Unanswered {
    /// Takes in a write's latest state.
    pub fn hear(&mut self, write: &Write) {
        self.seq = self.seq.max(write.seq);
        let repeat = write.identity.as_ref().and_then(|identity| identity.repeat.as_ref());
        let request = repeat.map(|repeat| self.answered.hasher().hash_one(repeat));
        let before = self.under_way.remove(&write.id);
        let was_awaited_hold = before.as_ref().is_some_and(|it| it.is_awaited && it.held_until.is_some());
        if was_awaited_hold && write.reason == Reason::Approved {
            self.since = self.since.map(|_| Instant::now());
        }
        self.answered.extend(request.filter(|_| write.state == State::Sent));
        if !write.is_under_way() {
            return;
        }
        let held_until = (write.state == State::Held).then(|| {
            let expires = write.expires.as_ref().and_then(|time| humantime::parse_rfc3339(time).ok());
            let left = expires.and_then(|time| time.duration_since(SystemTime::now()).ok());
            Instant::now() + left.unwrap_or_default()
        });
        // A page that never stops writing must not be able to prolong the wait.
        let is_late = self.since.is_some() && (self.left().is_zero() || self.is_answered(request));
        let what = format!("{} {}", shortened(&write.request.method, 24), shortened(&write.request.url, 140));
        let (seq, is_awaited) = before.map_or((write.seq, !is_late), |it| (it.seq, it.is_awaited));
        self.under_way.insert(write.id.clone(), Entry { seq, request, what, held_until, is_awaited });
    }

    /// What an earlier wait gave up on is not waited for again.
    pub fn begin_operation(&mut self) {
        if self.since.take().is_some() {
            self.under_way.values_mut().for_each(|entry| entry.is_awaited = false);
        }
    }

    pub fn end_operation(&mut self, at: Instant) {
        self.since = Some(at);
    }

    pub fn waited(&self) -> Duration {
        self.since.map(|since| since.elapsed()).unwrap_or_default()
    }

    fn left(&self) -> Duration {
        ANSWER.saturating_sub(self.waited())
    }

    fn is_answered(&self, request: Option<u64>) -> bool {
        request.is_some_and(|request| self.answered.contains(&request))
    }

    /// The oldest write that is worth waiting for.
    pub fn awaited(&self) -> Option<&Entry> {
        let is_due = |entry: &&Entry| match entry.held_until {
            Some(end) => Instant::now() < end + GRACE,
            None => !self.left().is_zero() && !self.is_answered(entry.request),
        };
        self.under_way.values().filter(|entry| entry.is_awaited).filter(is_due).min_by_key(|entry| entry.seq)
    }

    /// The writes that have left, and have no answer.
    fn in_flight(&self) -> impl Iterator<Item = &Entry> {
        self.under_way.values().filter(|entry| entry.held_until.is_none())
    }

    /// Whether all that is in flight repeats requests that have been answered, as a page's polling does.
    pub fn has_only_repeats(&self) -> bool {
        self.in_flight().next().is_some() && self.in_flight().all(|entry| self.is_answered(entry.request))
    }

    /// The oldest write in flight, while there is time left for its answer.
    pub fn last_awaited(&self) -> Option<&Entry> {
        self.in_flight().filter(|_| !self.left().is_zero()).min_by_key(|entry| entry.seq)
    }

    /// The oldest write that was waited for in vain.
    pub fn overdue(&self) -> Option<&str> {
        let overdue = self.in_flight().filter(|entry| entry.is_awaited && !self.is_answered(entry.request));
        overdue.min_by_key(|entry| entry.seq).map(|entry| &*entry.what)
    }

    pub fn words(&self, entry: &Entry) -> String {
        let (left, goal) = match entry.held_until {
            Some(end) => (end.saturating_duration_since(Instant::now()), "a person to approve or deny"),
            None => (self.left(), "the answer to"),
        };
        let more = (self.under_way.len() > 1).then(|| format!(", and {} more", self.under_way.len() - 1));
        let seconds = left.as_secs_f64().ceil();
        format!("waiting up to {seconds} s for {goal} {}{}", entry.what, more.unwrap_or_default())
    }
}
