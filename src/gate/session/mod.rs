//! One client's session: its rules, who holds the browser, and what is in progress.

mod activity;
mod answers;
mod gestures;
mod messages;
mod scope;
mod sightings;
mod turn;

use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
};

use arc_swap::{ArcSwap, Guard};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

pub use self::{
    activity::{Activity, Busy},
    answers::{Answers, Document, Recorder},
    messages::MessageSightings,
    scope::{Scope, Worker},
    sightings::{Sighting, Sightings},
    turn::{Epoch, Lease, Turn},
};
use crate::{
    body::identity::IdentityKey,
    credentials::Credentials,
    model::{Action, Host, Mode, Outcome, SessionRecord, StrayPlaceholder},
    policy::Rules,
    redact::Masker,
};

/// Pages can cause any number of notes, so their number is limited.
const MAX_NOTES: usize = 100;
const MAX_URL_LENGTH: usize = 2000;
const MAX_STALE_READS: usize = 5;

pub struct Session {
    pub id: String,
    rules: ArcSwap<Rules>,
    masker: ArcSwap<Masker>,
    pub(super) identity_key: IdentityKey,
    pub credentials: Arc<Credentials>,
    pub turn: Turn,
    /// Writes that have arrived and are not settled yet.
    pub writing: Activity,
    /// The writes in `writing` that have been cleared to send.
    pub sending: Activity,
    /// Writes that wait for a person. They do not count as `writing`.
    pub holding: Activity,
    /// Open connections from clients.
    pub connections: Activity,
    pub sightings: Sightings,
    pub messages: MessageSightings,
    pub gestures: gestures::Gestures,
    /// `None` in a mode whose writes are never planned.
    pub answers: Option<Arc<Answers>>,
    /// Cancelled when the gate can no longer guarantee that it sees every write. After that nothing is sent.
    pub lost: CancellationToken,
    /// Cancelled when the session stops taking requests.
    pub ended: CancellationToken,
    /// Whether the gate started no browser for it, so that any may be using its port.
    is_shared: bool,
    has_unwatched_browser: AtomicBool,
    crossed: AtomicU64,
    mark: Mutex<Option<String>>,
    record: Mutex<SessionRecord>,
}

impl Session {
    pub fn new(
        record: SessionRecord,
        rules: Rules,
        credentials: Arc<Credentials>,
        digest_key: &[u8; 32],
        is_shared: bool,
    ) -> Self {
        Self {
            id: record.id.clone(),
            answers: (record.mode > Mode::Record).then(Arc::default),
            masker: ArcSwap::from_pointee(rules.masker_with(digest_key, &credentials.real_values())),
            credentials,
            rules: ArcSwap::from_pointee(rules),
            identity_key: IdentityKey::new(digest_key),
            turn: Turn::default(),
            writing: Activity::default(),
            sending: Activity::default(),
            holding: Activity::default(),
            connections: Activity::default(),
            sightings: Sightings::default(),
            messages: MessageSightings::default(),
            gestures: Default::default(),
            lost: CancellationToken::new(),
            ended: CancellationToken::new(),
            is_shared,
            has_unwatched_browser: AtomicBool::new(false),
            crossed: AtomicU64::new(0),
            mark: Mutex::default(),
            record: Mutex::new(record),
        }
    }

    /// The current rules. Loading them takes no lock.
    pub fn rules(&self) -> Guard<Arc<Rules>> {
        self.rules.load()
    }

    pub fn masker(&self) -> Guard<Arc<Masker>> {
        self.masker.load()
    }

    /// The masker comes first, so that nothing is decided by the new rules and masked by the old.
    pub fn set_rules(&self, rules: Rules, digest_key: &[u8; 32]) {
        let masker = rules.masker_with(digest_key, &self.credentials.real_values());
        self.masker.store(Arc::new(masker.with_typed_of(&self.masker())));
        self.rules.store(Arc::new(rules));
    }

    pub fn record(&self) -> SessionRecord {
        SessionRecord {
            holder: self.turn.now().holder(),
            watchers: self.sightings.watchers(),
            ..self.record.lock().clone()
        }
    }

    pub fn edit<T>(&self, edit: impl FnOnce(&mut SessionRecord) -> T) -> T {
        edit(&mut self.record.lock())
    }

    /// The name of the current action. Each write that arrives is labelled with it.
    pub fn mark(&self) -> Option<String> {
        // Masked again, since it may name a password that was typed after it was set.
        self.mark.lock().clone().map(|mark| self.masker().text(&mark))
    }

    pub fn set_mark(&self, mark: Option<&str>) {
        *self.mark.lock() = mark.map(|mark| self.masker().text(mark));
    }

    /// How many requests have reached the gate.
    pub fn crossed(&self) -> u64 {
        self.crossed.load(Relaxed)
    }

    /// `is_known` says that its sender needs no watcher.
    pub fn count_crossing(&self, action: &Action, is_known: bool) {
        // The browser fetches the favicon by itself, so that request does not count as activity.
        self.crossed.fetch_add(u64::from(action.path != "/favicon.ico"), Relaxed);
        self.sightings.note_crossing(action);
        if self.sightings.watchers() == 0 && !is_known {
            self.note_unwatched(action);
        }
    }

    /// Notes a request that no watcher reported.
    pub fn note_unwatched(&self, action: &Action) {
        if self.is_shared && !self.has_unwatched_browser() && action.is_from_a_browser() {
            self.has_unwatched_browser.store(true, Relaxed);
            self.note_gap(
                "a browser with no watcher, or a client that looks like one, used this session, so nothing proves \
                 that all its writes came this way; `writegate session attach` vouches for a browser started by hand",
            );
        }
    }

    /// Whether an unwatched browser has used the session. The gate can't tell when such a browser exits.
    pub fn has_unwatched_browser(&self) -> bool {
        self.has_unwatched_browser.load(Relaxed)
    }

    pub fn count_refused_read(&self, host: &Host) {
        let host = self.masker().text(&host.to_string());
        let counts = &mut self.record.lock().refused_reads;
        let fits = counts.len() < MAX_NOTES || counts.contains_key(&host);
        *counts.entry(if fits { host } else { "other hosts".into() }).or_default() += 1;
    }

    /// Notes that a request holds the placeholders of these variables where no rule swaps them.
    pub fn note_strays(&self, variables: Vec<&str>, action: &Action) {
        for env in variables {
            let mut url = self.masker().url(&format!("{}{}", action.origin(), action.path));
            url.truncate(url.floor_char_boundary(MAX_URL_LENGTH));
            let is_listed = self.edit(|SessionRecord { stray_placeholders: all, .. }| {
                match all.iter().position(|it| (&*it.env, &*it.method, &it.url) == (env, action.method, &url))
                {
                    Some(at) => all[at].count += 1,
                    None if all.len() >= MAX_NOTES => return false,
                    None => all.push(StrayPlaceholder {
                        env: env.into(),
                        method: action.method.into(),
                        url,
                        count: 1,
                    }),
                }
                true
            });
            if !is_listed {
                self.note_gap("placeholders turned up in more places than the report lists");
            }
        }
    }

    /// Adds a note, once, about something that the report can't guarantee.
    pub fn note_gap(&self, gap: &str) {
        let gap = self.masker().text(gap);
        let gaps = &mut self.record.lock().gaps;
        if gaps.len() < MAX_NOTES && !gaps.contains(&gap) {
            gaps.push(gap);
        }
    }

    /// Notes a read whose answer lacks a simulated or staged write. Only the first few are named, so that
    /// they leave room for other notes.
    pub fn note_stale_read(&self, place: &str) {
        const LACKS: &str = "can't show the earlier writes, which the site never got";
        let named = self.record.lock().gaps.iter().filter(|gap| gap.ends_with(LACKS)).count();
        match named {
            ..MAX_STALE_READS => self.note_gap(&format!("the answer to {place} {LACKS}")),
            MAX_STALE_READS => {
                self.note_gap(&format!("the answers to other reads may be among those that {LACKS}"))
            }
            _ => {}
        }
    }

    /// Ends the session as `write_gate_lost`.
    pub fn lose(&self, why: &str) {
        if !self.lost.is_cancelled() {
            self.turn.end();
            self.note_gap(why);
            self.record.lock().trouble.push((Outcome::WriteGateLost, self.masker().text(why)));
            self.lost.cancel();
        }
    }
}
