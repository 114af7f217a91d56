//! A session that this process hosts, with all that belongs to it.

use std::{
    collections::{HashMap, HashSet},
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use parking_lot::Mutex;
use tokio::time::Instant;

use super::{
    Daemon, Error,
    wire::{Collect, Collected, HandOver, StagedJob},
};
use crate::{
    browser::{
        Browser,
        watcher::{Cdp, Watch},
    },
    gate::Gate,
    model::{CAPABILITIES, Holder, Process, SessionRecord, View, Write, from_now},
    proxy::Proxy,
    report::WriteList,
    sys::jail::Jail,
};

/// An action is taken to have started all its writes once the page has been quiet for this long.
const CALM: Duration = Duration::from_millis(200);
const SETTLE: Duration = Duration::from_secs(5);
const MAX_WAIT: Duration = Duration::from_secs(60);

pub struct Live {
    pub gate: Arc<Gate>,
    /// `None` in a session of tool calls.
    pub(super) proxy: Option<Arc<Proxy>>,
    /// The proxies of a suite's workers, by name.
    pub(super) workers: Mutex<HashMap<String, Arc<Proxy>>>,
    pub(super) launched: OnceLock<Launched>,
    /// The connections to the browsers that were started by hand.
    pub(super) attached: Mutex<Vec<Cdp>>,
    pub(super) watch: Watch,
    /// By write, each a JPEG in base64.
    pub(super) pictures: Mutex<HashMap<String, Arc<str>>>,
    pub(super) jail: Option<Arc<Jail>>,
    owner: Option<Process>,
    /// When a person's turn ends by itself.
    turn_ends: Mutex<Option<Instant>>,
    /// Set once the gate has begun to close the browser itself.
    pub(super) is_closing: AtomicBool,
    /// Set once the session has closed. A second caller waits for the first to finish.
    pub(super) closed: tokio::sync::OnceCell<()>,
    /// How many requests had reached the gate when the first action was marked.
    pub(super) crossed_before_work: OnceLock<u64>,
    cursor: tokio::sync::Mutex<Cursor>,
    saved: Mutex<SessionRecord>,
}

/// The browser that the gate started.
pub(super) struct Launched {
    pub browser: Browser,
    /// Firefox has no watcher.
    pub cdp: Option<Cdp>,
}

#[derive(Default)]
struct Cursor {
    seq: u64,
    /// Writes that the ledger could not take have no sequence number, so they are tracked by id.
    unrecorded: HashSet<String>,
}

impl Live {
    pub(super) fn new(
        gate: Arc<Gate>,
        proxy: Option<Arc<Proxy>>,
        owner: Option<Process>,
        watch: Watch,
        jail: Option<Arc<Jail>>,
    ) -> Self {
        Self {
            saved: Mutex::new(changing_part(&gate)),
            gate,
            proxy,
            owner,
            watch,
            jail,
            workers: Mutex::default(),
            launched: OnceLock::new(),
            attached: Mutex::default(),
            pictures: Mutex::default(),
            turn_ends: Mutex::default(),
            is_closing: AtomicBool::new(false),
            closed: tokio::sync::OnceCell::new(),
            crossed_before_work: OnceLock::new(),
            cursor: tokio::sync::Mutex::default(),
        }
    }

    pub(super) fn proxy(&self) -> Result<&Arc<Proxy>, Error> {
        self.proxy
            .as_ref()
            .ok_or_else(|| Error::Invalid("this session gates tool calls, and has no proxy".into()))
    }

    /// Names the action that is about to happen.
    pub fn mark(&self, mark: Option<&str>) {
        self.crossed_before_work.get_or_init(|| self.gate.session.crossed());
        self.gate.session.set_mark(mark);
    }

    /// Returns what the caller should be warned of.
    pub async fn hand_over(&self, request: &HandOver) -> Vec<String> {
        let to_a_person = request.holder == Holder::Person;
        let turn = to_a_person.then(|| Duration::from_secs(request.seconds().into()));
        *self.turn_ends.lock() = turn.map(|turn| Instant::now() + turn);
        self.gate.session.edit(|record| record.turn_ends = turn.and_then(from_now));
        self.gate.session.turn.hand_to(request.holder).await;
        let _ = self.gate.save().await;
        let blocked = self.gate.blocked_work();
        let warning = format!(
            "writes were blocked in this session ({blocked} so far), and a page that retries one will now really send it; next time, reload the pages before you hand the browser over"
        );
        (to_a_person && blocked > 0).then_some(warning).into_iter().collect()
    }

    pub(super) async fn end_forgotten_turn(&self) {
        if self.turn_ends.lock().is_some_and(|end| end <= Instant::now()) {
            self.hand_over(&HandOver { holder: Holder::Guard, seconds: None }).await;
        }
    }

    /// Ends the session as `write_gate_lost`, unless it is closing anyway.
    pub(super) fn lose(&self, why: &str) {
        if !self.is_closing.load(Relaxed) {
            self.gate.session.lose(why);
        }
    }

    pub(super) fn running_browser(&self) -> Option<&Launched> {
        self.launched.get().filter(|launched| launched.browser.status().is_none())
    }

    /// Whether the owner has exited or, in a session with no owner, the browser has exited cleanly
    /// and no job waits.
    pub(super) fn is_orphaned(&self) -> bool {
        match &self.owner {
            Some(owner) => !owner.is_alive(),
            None if self.gate.has_staged_writes() => false,
            None => self
                .launched
                .get()
                .and_then(|launched| launched.browser.status())
                .is_some_and(|status| status.success()),
        }
    }

    pub(super) fn save_if_changed(&self) {
        let (record, mut saved) = (changing_part(&self.gate), self.saved.lock());
        if record != *saved && record.is_open() {
            *saved = record;
            drop(self.gate.save());
        }
    }

    pub(super) async fn take_new_writes(&self) -> Result<News, Error> {
        let mut cursor = self.cursor.lock().await;
        let news = || News { seq: cursor.seq, seen_unrecorded: cursor.unrecorded.clone(), ..News::default() };
        let mut news = self.gate.fold_writes(cursor.seq, news, News::add).await?;
        *cursor = Cursor { seq: news.seq, unrecorded: std::mem::take(&mut news.seen_unrecorded) };
        Ok(news)
    }

    pub(super) async fn settle(&self) {
        self.gate.session.writing.settle(CALM, SETTLE).await;
    }

    /// The connections to all of its browsers that are open.
    pub(super) fn watchers(&self) -> Vec<Cdp> {
        let (launched, attached) = (self.launched.get().and_then(|it| it.cdp.as_ref()), self.attached.lock());
        launched.into_iter().chain(&*attached).filter(|cdp| !cdp.closed.is_cancelled()).cloned().collect()
    }
}

/// A session's record without its plan, which never changes and is slow to compare.
fn changing_part(gate: &Gate) -> SessionRecord {
    SessionRecord { plan: None, spent_points: Arc::default(), ..gate.session.record() }
}

/// The writes that have changed since some event.
#[derive(Default)]
pub(super) struct News {
    pub writes: WriteList,
    seq: u64,
    /// The ids of unrecorded writes that have been returned already, and must not be repeated.
    seen_unrecorded: HashSet<String>,
    /// Leaves out the writes of any other scope.
    scope: Option<String>,
}

impl News {
    fn add(&mut self, write: Write) {
        let is_wanted = self.scope.is_none() || self.scope == write.scope;
        if is_wanted && (write.seq > 0 || self.seen_unrecorded.insert(write.id.clone())) {
            self.seq = self.seq.max(write.seq);
            self.writes.push(&write);
        }
    }
}

impl Daemon {
    pub async fn collect(&self, id: &str, mut request: Collect) -> Result<Collected, Error> {
        // The session's own cursor would pass over the writes of other scopes.
        request.after = request.after.or(request.scope.as_ref().map(|_| 0));
        let (live, after) = (self.hosted(id), request.after.unwrap_or(0));
        if let Some(live) = live.as_ref().filter(|_| request.settle) {
            match request.scope.as_deref().map(|id| live.scope(id)) {
                Some(Some(scope)) => drop(scope.writing.settle(CALM, SETTLE).await),
                Some(None) => {}
                None => live.settle().await,
            }
        }
        let deadline = Instant::now() + Duration::from_millis(request.wait_ms).min(MAX_WAIT);
        let mut changes = self.ledger.changes();
        loop {
            // Read before the writes, so that a session that has ended comes with all of them.
            let record = self.record(id).await?;
            let none = || News { seq: after, scope: request.scope.clone(), ..News::default() };
            let News { writes, seq, .. } = match (&live, request.after) {
                (Some(live), None) => live.take_new_writes().await?,
                (Some(live), Some(after)) => live.gate.fold_writes(after, none, News::add).await?,
                (None, _) => self.ledger.fold_writes(id, after, none(), News::add).await?,
            };
            let is_news = if request.after.is_some() { seq > after } else { !writes.is_empty() };
            if is_news || !record.is_open() || Instant::now() >= deadline {
                return Ok(Collected { writes, seq, session: self.view(record) });
            }
            changes.next().await;
        }
    }

    /// Checks the documents of a session's job, and lists it.
    pub async fn review_job(&self, id: &str, has_ended: bool) -> Result<StagedJob, Error> {
        let live = self.live(id).await?;
        if !live.gate.stages() {
            return Err(Error::Invalid("this session was not opened with --stage, so it has no job".into()));
        }
        if has_ended {
            let linger = if live.running_browser().is_some() { super::close::LINGER } else { CALM };
            live.gate.session.writing.settle(linger, Duration::from_secs(5)).await;
            live.gate.end_job().await?;
        }
        let writes = self.ledger.undecided_steps(id).await?;
        live.gate.check_documents(&writes.iter().map(|write| write.id.clone()).collect()).await;
        let warnings = live.gate.session.edit(|record| record.job_warnings.clone());
        Ok(StagedJob { writes, warnings })
    }

    pub fn view(&self, record: SessionRecord) -> View {
        let has_browser =
            self.hosted(&record.id).map_or(record.is_open(), |live| live.running_browser().is_some());
        View {
            ca: self.settings.home.path().join("certs").join("ca.pem"),
            cdp_url: record.cdp_url.filter(|_| has_browser),
            bidi_url: record.bidi_url.filter(|_| has_browser),
            browser_pid: record.browser_pid.filter(|_| has_browser),
            jail_pid: record.jail_pid,
            id: record.id,
            mode: record.mode,
            holder: record.holder,
            turn_ends: record.turn_ends.filter(|_| record.holder == Holder::Person),
            state: record.state,
            opened: record.opened,
            opened_by: record.opened_by,
            proxy: record.proxy,
            worker_proxies: record.worker_proxies,
            chrome_args: record.chrome_args,
            proxy_env: record.proxy_env,
            watchers: record.watchers,
            task: record.task,
            withheld: record.withheld,
            placeholders: record.placeholders,
            proposals: record.proposals,
            simulate: record.simulate,
            stage: record.stage,
            job_warnings: record.job_warnings,
            capabilities: CAPABILITIES.iter().map(|&name| name.into()).collect(),
        }
    }
}
