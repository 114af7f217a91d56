//! A session's staged writes. Approvers decide them through the ledger, from any process; only this
//! gate, which has their requests, can send them.

mod apply;
mod documents;
mod listener;
mod stage;
mod turn;

use std::{
    collections::{BTreeMap, HashSet},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::{Duration, SystemTime},
};

use futures_util::future::BoxFuture;
use parking_lot::Mutex;

pub use self::{listener::Listener, turn::Turn};
use super::{
    Gate, Objection,
    session::{Activity, Document},
};
use crate::{
    ledger::{self, JobStanding},
    model::{Change, Reason, State, Write, from_now, timestamp},
};

/// The least time between two looks at the ledger, since each write that is staged changes it.
const PAUSE: Duration = Duration::from_millis(50);

/// A staged request or message, as its adapter keeps it.
pub trait Kept: Send + Sync {
    /// Puts real ids in, has `turn` clear it, and sends it. Returns the write as it then stands.
    fn apply(self: Box<Self>, turn: Turn) -> BoxFuture<'static, Result<Write, Objection>>;

    /// False once the socket that it would go by has closed.
    fn is_alive(&self) -> bool {
        true
    }

    /// Reads a document of its site, as its own client. Returns the status and the text.
    fn read(&self, _path_and_query: &str) -> BoxFuture<'static, Option<(u16, String)>> {
        Box::pin(async { None })
    }
}

pub struct Job {
    /// Whether whoever drives the session says when the work has ended.
    is_driven: bool,
    /// Keyed by their order of arrival.
    steps: Mutex<BTreeMap<u64, Step>>,
    has_ended: AtomicBool,
    /// Set once its session has begun to close. No further write of it is sent.
    is_halted: AtomicBool,
    applying: Activity,
}

struct Step {
    id: String,
    /// The event that staged it. `None` until the ledger has it.
    seq: Option<u64>,
    /// Each made-up id that it holds, with the write that gives the real one.
    needs: Vec<(String, String)>,
    document: Option<Document>,
    kept: Box<dyn Kept>,
}

impl Job {
    pub fn new(is_driven: bool) -> Self {
        let (has_ended, is_halted) = (false.into(), false.into());
        Self { is_driven, steps: Mutex::default(), has_ended, is_halted, applying: Activity::default() }
    }

    /// Whether some step is approved, and every step that was staged before the last approval has been
    /// decided.
    fn is_approved(&self, standing: &JobStanding) -> bool {
        let steps = self.steps.lock();
        let came_later = |step: &Step| step.seq.is_none_or(|seq| seq > standing.last_approval);
        steps.values().any(|step| standing.approved.contains(&step.id))
            && steps.values().filter(|step| standing.undecided.contains(&step.id)).all(came_later)
    }
}

impl Gate {
    /// Follows what approvers do with the job, until the session is over. Its requests are then dropped.
    pub async fn tend_job(self: Arc<Self>) {
        let Some(job) = &self.job else { return };
        while !self.session.turn.now().is_over() {
            let mut changes = self.ledger.changes();
            if !job.steps.lock().is_empty() {
                // If the ledger fails, the next round tries again.
                let _ = self.look_at(job).await;
            }
            tokio::join!(changes.next(), tokio::time::sleep(PAUSE));
        }
        job.steps.lock().clear();
    }

    async fn look_at(self: &Arc<Self>, job: &Job) -> Result<(), ledger::Error> {
        let recorded: HashSet<_> = job.steps.lock().values().filter_map(|step| step.seq).collect();
        let now = timestamp(SystemTime::now());
        let standing = self.ledger.job_standing(&self.session.id).await?;
        let waits =
            |step: &Step| standing.undecided.contains(&step.id) || standing.approved.contains(&step.id);
        job.steps.lock().retain(|_, step| waits(step) || step.seq.is_none_or(|seq| !recorded.contains(&seq)));
        let lost = job
            .steps
            .lock()
            .values()
            .find(|step| waits(step) && !step.kept.is_alive())
            .map(|it| it.id.clone());
        if let Some(id) = lost {
            let cause = format!("the socket of {id} has closed");
            self.stop(job, cause, Some((id, Reason::SocketClosed.into()))).await
        } else if standing.expires.as_ref().is_some_and(|expires| *expires <= now) {
            job.has_ended.fetch_or(job.is_driven, SeqCst);
            let expire = |_: &mut Write| Some(Change::new(State::Expired, Reason::AskTimeout));
            self.ledger.change_steps(&self.session.id, expire).await.map(drop)
        } else if job.is_approved(&standing) {
            self.apply(job, &standing.approved).await
        } else {
            Ok(())
        }
    }

    /// Ends all of the job that has not been sent. `culprit` is the step that was refused, with its
    /// objection.
    async fn stop(
        &self,
        job: &Job,
        cause: String,
        culprit: Option<(String, Objection)>,
    ) -> Result<(), ledger::Error> {
        job.has_ended.fetch_or(job.is_driven, SeqCst);
        let (masker, steps) = (self.session.masker().clone(), std::mem::take(&mut *job.steps.lock()));
        self.note_real_ids(steps.values());
        drop(steps);
        let change = move |write: &mut Write| {
            let (reason, detail) = match culprit.as_ref().filter(|(id, _)| *id == write.id) {
                Some((_, own)) => (own.reason, own.detail.as_deref().or(own.rule.as_deref())),
                None => (Reason::JobStopped, Some(&*cause)),
            };
            Some(Change {
                detail: detail.map(|text| masker.text(text)),
                ..Change::new(State::NotSent, reason)
            })
        };
        // The requests have been dropped, so keep trying until the ledger says that they were not sent.
        while let Err(error) = self.ledger.change_steps(&self.session.id, change.clone()).await {
            if self
                .session
                .ended
                .run_until_cancelled(tokio::time::sleep(super::journal::RETRY))
                .await
                .is_none()
            {
                return Err(error);
            }
        }
        Ok(())
    }

    /// Records the real ids that the unsent steps needed, for a person who finishes the job by hand.
    fn note_real_ids<'a>(&self, steps: impl Iterator<Item = &'a Step>) {
        let Some(ids) = self.made_up_ids() else { return };
        let known =
            steps.flat_map(|step| &step.needs).filter_map(|(id, _)| Some((id.clone(), ids.real(id)?)));
        let known = known.take(1000).map(|(id, real)| (id, self.session.masker().text(&real.text)));
        let known: Vec<_> = known.collect();
        self.session.edit(|record| record.real_ids.extend(known));
    }

    /// The work has ended: no more is staged, and the time to decide starts.
    pub async fn end_job(&self) -> Result<(), ledger::Error> {
        if self.job.as_ref().is_none_or(|job| job.has_ended.swap(true, SeqCst)) {
            return Ok(());
        }
        self.session.writing.quiet(Duration::ZERO, Duration::from_secs(5)).await;
        let expires = from_now(self.config.ask_timeout);
        let renew = move |write: &mut Write| {
            write.is_pending().then(|| Change { expires: expires.clone(), ..write.standing() })
        };
        self.ledger.change_steps(&self.session.id, renew).await.map(drop)
    }

    pub fn halt_job(&self) {
        self.job.iter().for_each(|job| job.is_halted.store(true, SeqCst));
    }

    pub fn has_staged_writes(&self) -> bool {
        self.job.as_ref().is_some_and(|job| !job.steps.lock().is_empty() || job.applying.count() > 0)
    }

    /// Returns once no approved job is being sent, or about to be.
    pub async fn job_applied(&self) {
        let Some(job) = &self.job else { return };
        while !self.session.turn.now().is_over() {
            let Ok(standing) = self.ledger.job_standing(&self.session.id).await else { return };
            if !job.is_approved(&standing) && job.applying.count() == 0 {
                return;
            }
            tokio::time::sleep(PAUSE).await;
        }
    }
}
