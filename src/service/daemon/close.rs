//! Closing a session in the order that loses no write: pages, browser, connections, and the gate last.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use serde_json::json;
use tokio::time::{Instant, timeout_at};

use super::{Daemon, Error, Live, live::Launched, wire::Close};
use crate::{
    model::{Outcome, SessionRecord, SessionState},
    report::Report,
    service::{
        metrics,
        run::unanswered::{ANSWER, Unanswered},
    },
};

/// Long enough for a debounced autosave.
pub(super) const LINGER: Duration = Duration::from_millis(1200);
pub(super) const CALM: Duration = Duration::from_millis(250);
pub(super) const BRIEFLY: Duration = Duration::from_secs(2);
const NOT_UNLOADED: &str =
    "the pages could not be closed one by one, so what they would send on unloading is not known";

/// The time after which a write that is still unanswered counts as unknown. Each step of closing must end by
/// a fixed time after that, so the waits never add up.
#[derive(Clone, Copy)]
struct Deadline(Instant);

/// The milliseconds past the deadline by which each step has ended.
#[derive(Clone, Copy)]
enum Step {
    Answers = 0,
    Linger = 1000,
    Unload = 3900,
    LastWrites = 4000,
    Exit = 6000,
    Drain = 6100,
    Record = 8000,
}

impl Deadline {
    fn of(self, step: Step) -> Instant {
        self.0 + Duration::from_millis(step as u64)
    }

    fn left(self, step: Step) -> Duration {
        self.of(step).saturating_duration_since(Instant::now())
    }
}

impl Daemon {
    /// Closing twice does no harm.
    pub async fn close(self: &Arc<Self>, id: &str, request: Close) -> Result<Report, Error> {
        let linger = if request.hurry { Duration::ZERO } else { LINGER };
        let patience = ANSWER.saturating_sub(Duration::from_secs(request.waited.into()));
        let amend = |record: &mut SessionRecord| {
            record.not_run.extend(request.not_run);
            record.operations.extend(request.operations);
            record.gaps.extend(request.gaps);
            record.trouble.extend(request.failures.into_iter().map(|failure| (Outcome::Failed, failure)));
        };
        if let Some(live) = self.hosted(id) {
            if !request.hurry {
                live.gate.job_applied().await;
            }
            self.finish_within(live.clone(), linger, patience).await;
            live.gate.session.edit(amend);
            let _ = live.gate.save().await;
            return Ok(live.gate.report().await);
        }
        let mut record = self.record(id).await?;
        if record.is_open() {
            return Err(Error::Elsewhere(id.into()));
        }
        amend(&mut record);
        self.ledger.save_session(record).await?;
        self.report(id).await
    }

    pub(super) fn finish(
        self: &Arc<Self>,
        live: Arc<Live>,
        linger: Duration,
    ) -> impl Future<Output = ()> + use<> {
        self.finish_within(live, linger, ANSWER)
    }

    /// Closes in a task of its own, so that a caller who goes away does not leave it half done.
    fn finish_within(
        self: &Arc<Self>,
        live: Arc<Live>,
        linger: Duration,
        patience: Duration,
    ) -> impl Future<Output = ()> + use<> {
        let (daemon, deadline) = (self.clone(), Deadline(Instant::now() + patience));
        let task = tokio::spawn(async move {
            live.closed.get_or_init(|| live.wind_down(linger, deadline)).await;
            // The session stays in memory until the ledger has all of its record and writes.
            if live.gate.save().await.is_ok() && live.gate.is_all_recorded() {
                let (session, mut sessions) = (&live.gate.session, daemon.sessions.lock());
                if sessions.remove(&session.id).is_some() {
                    metrics::PAST_REQUESTS.add(session.crossed());
                }
            }
        });
        async { drop(task.await) }
    }
}

impl Live {
    async fn wind_down(&self, linger: Duration, deadline: Deadline) {
        let session = &self.gate.session;
        self.gate.halt_job();
        if let Some(status) = self
            .launched
            .get()
            .and_then(|launched| launched.browser.status())
            .filter(|status| !status.success())
        {
            self.lose(&format!("the browser died ({status})"));
        }
        self.is_closing.store(true, Relaxed);
        if let Some(launched) = self.running_browser().filter(|_| !session.lost.is_cancelled()) {
            let linger = if session.crossed() > 0 { linger } else { Duration::ZERO };
            self.close_browser(launched, linger, deadline).await;
        }
        if let Some(Launched { browser, .. }) = self.launched.get() {
            browser.kill().await;
            // Requests that the browser sent just before it exited may still be in a socket's buffer.
            session.connections.quiet(Duration::ZERO, deadline.left(Step::Drain).clamp(CALM, BRIEFLY)).await;
            browser.clean_up().await;
        } else {
            session.connections.quiet(Duration::ZERO, CALM).await;
        }
        session.writing.quiet(Duration::ZERO, deadline.left(Step::Drain).min(BRIEFLY)).await;
        self.wait_for_answers(deadline).await;
        session.turn.end();
        // Nothing more can start, so even a page's last poll may have its answer.
        session.sending.quiet(Duration::ZERO, deadline.left(Step::Answers)).await;
        session.holding.quiet(Duration::ZERO, deadline.left(Step::Record)).await;
        session.ended.cancel();
        if !session.writing.quiet(Duration::ZERO, deadline.left(Step::Record).max(CALM)).await {
            session.note_gap("a write was still being recorded when the session closed");
        }
        self.release_port();
        if let Some(jail) = &self.jail {
            jail.close();
        }
        if self.crossed_before_work.get() == Some(&session.crossed()) {
            let way = match self.launched.get() {
                Some(Launched { cdp: None, .. }) => {
                    "Connect them to the gate's browser at $WRITEGATE_BIDI_URL, or add --proxy-env for a client that reads HTTPS_PROXY"
                }
                Some(_) => {
                    "Connect them to the gate's browser at $WRITEGATE_CDP_URL, or add --proxy-env for a client that reads HTTPS_PROXY"
                }
                None => {
                    "Add --proxy-env for a client that reads HTTPS_PROXY, or give it the proxy $WRITEGATE_PROXY and have it trust $WRITEGATE_CA"
                }
            };
            session.note_gap(&format!("no request of the operations crossed the gate, so they may have used a browser of their own. {way}"));
        }
        let state =
            if session.lost.is_cancelled() { SessionState::WriteGateLost } else { SessionState::Closed };
        tracing::info!(session = session.id, %state, "session ended");
        session.edit(|record| (record.state, record.scratch) = (state, None));
    }

    /// A port that a browser still uses stays bound and refuses requests, so that a session with
    /// looser rules can't be given the same port.
    fn release_port(&self) {
        if self.gate.session.has_unwatched_browser() {
            return;
        }
        let (proxies, browsers) = (self.proxies(), self.attached.lock().clone());
        let close = move || proxies.iter().for_each(|proxy| proxy.close());
        if browsers.is_empty() {
            return close();
        }
        tokio::spawn(async move {
            futures_util::future::join_all(browsers.iter().map(|cdp| cdp.closed.cancelled())).await;
            close();
        });
    }

    /// Does not wait for the repeats of a request that has been answered, since they may never end.
    async fn wait_for_answers(&self, deadline: Deadline) {
        let wait = async {
            let mut unanswered = Unanswered::default();
            while !self.gate.session.sending.quiet(Duration::ZERO, CALM).await {
                let hear = |unanswered: &mut Unanswered, write| unanswered.hear(&write);
                unanswered = self
                    .gate
                    .fold_writes(unanswered.seq, || unanswered.clone(), hear)
                    .await
                    .unwrap_or_default();
                if unanswered.has_only_repeats() {
                    return;
                }
            }
        };
        let _ = timeout_at(deadline.of(Step::Answers), wait).await;
    }

    async fn close_browser(
        &self,
        Launched { browser, cdp, .. }: &Launched,
        linger: Duration,
        deadline: Deadline,
    ) {
        let session = &self.gate.session;
        let _ =
            timeout_at(deadline.of(Step::Linger), session.writing.settle(linger.max(CALM), BRIEFLY)).await;
        self.wait_for_answers(deadline).await;
        let Some(cdp) = cdp else {
            if timeout_at(deadline.of(Step::Exit), self.close_firefox(browser)).await.is_err() {
                session.note_gap(NOT_UNLOADED);
            }
            return;
        };
        if session.crossed() > 0 {
            if !matches!(timeout_at(deadline.of(Step::Unload), cdp.unload_all()).await, Ok(Ok(()))) {
                match browser.wait(deadline.left(Step::LastWrites).min(BRIEFLY)).await {
                    Some(status) if status.success() => {}
                    Some(status) => session.lose(&format!("the browser died ({status})")),
                    None => session.note_gap(NOT_UNLOADED),
                }
            }
            let _ = timeout_at(deadline.of(Step::LastWrites), session.writing.settle(CALM, BRIEFLY)).await;
        }
        cdp.send(None, "Browser.close", json!({}));
        browser.wait(deadline.left(Step::Exit).min(Duration::from_secs(10))).await;
    }
}
