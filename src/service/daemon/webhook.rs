//! Tells a webhook of each hold. It only reads the ledger's events, so it can't delay or fail a write.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::Duration,
};

use http::StatusCode;
use tokio::{
    sync::mpsc,
    time::{sleep, timeout},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::Daemon;
use crate::{
    model::{State, Write},
    service::notice::{Format, Notice},
    sys::net::{Dialer, Endpoint, Failure, dial},
};

const MAX_QUEUED: usize = 256;
const PATIENCE: Duration = Duration::from_secs(5);
/// The pauses before the second and the third attempt.
const PAUSES: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(2)];
/// How long a gate that is ending waits for what is queued.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);
/// Under load, events are read in batches this far apart.
const BATCH: Duration = Duration::from_millis(50);

/// None of these quotes the URL's path or the answer's body.
#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Send(#[from] Failure),
    #[error("it answered {0}")]
    Status(StatusCode),
    #[error("no answer within {} s", PATIENCE.as_secs())]
    Timeout,
    #[error("can't make the request: {0}")]
    Request(#[from] http::Error),
}

impl Error {
    /// A notice that may have arrived is not sent again.
    fn is_worth_a_retry(&self) -> bool {
        match self {
            Self::Send(Failure::Unsent(error)) => {
                !matches!(error, dial::Error::Certificate(_) | dial::Error::Refused(_))
            }
            Self::Status(status) => status.is_server_error() || *status == StatusCode::TOO_MANY_REQUESTS,
            _ => false,
        }
    }
}

#[derive(Default)]
pub(super) struct Webhook {
    tasks: TaskTracker,
    ending: CancellationToken,
}

impl Webhook {
    /// Does nothing unless the settings name one.
    pub fn start(daemon: &Arc<Daemon>, key: Vec<u8>) {
        let settings = &daemon.settings;
        let (Some(hosting), Some(endpoint)) = (&daemon.hosting, &settings.webhook) else { return };
        let format = settings.webhook_format.unwrap_or_else(|| Format::of(endpoint));
        let remote = settings.remote_console.as_ref().map(|console| console.url.to_string());
        let console = remote.unwrap_or_else(|| format!("{}/", hosting.instance.url));
        let notice = move |write: &Write| Notice::of(write, &console, format);
        let (Self { tasks, ending }, (queue, notices)) = (&hosting.webhook, mpsc::channel(MAX_QUEUED));
        tasks.spawn(watch(Arc::downgrade(daemon), notice, queue, ending.clone()));
        tasks.spawn(deliver(hosting.shared.dialer.clone(), endpoint.clone(), key, notices));
    }

    pub async fn finish(&self) {
        self.ending.cancel();
        self.tasks.close();
        if timeout(FLUSH_TIMEOUT, self.tasks.wait()).await.is_err() {
            tracing::warn!(
                "the gate ended before the webhook could be told of the last held writes, so it may have missed them"
            );
        }
    }
}

/// Follows the events of this gate's sessions, until each has closed and all its events are read.
async fn watch(
    daemon: Weak<Daemon>,
    notice: impl Fn(&Write) -> Notice,
    queue: mpsc::Sender<Notice>,
    ending: CancellationToken,
) {
    let mut cursors = HashMap::<String, u64>::new();
    let mut jobs = std::collections::HashSet::new();
    while let Some(daemon) = daemon.upgrade() {
        let (is_last, mut changes) = (ending.is_cancelled(), daemon.ledger.changes());
        let hosted: Vec<_> = daemon.sessions.lock().keys().cloned().collect();
        for id in &hosted {
            cursors.entry(id.clone()).or_default();
        }
        for (session, cursor) in &mut cursors {
            while let Ok(events) = daemon.ledger.events(Some(session.clone()), *cursor).await
                && let Some(last) = events.last()
            {
                *cursor = last.seq;
                if events.iter().any(|write| write.staged && write.state != State::Staged) {
                    jobs.remove(session);
                }
                // Of a job, only the first write is told.
                let is_news = |write: &&Write| {
                    write.state == State::Held
                        || (write.state == State::Staged && jobs.insert(session.clone()))
                };
                for write in events.iter().filter(is_news) {
                    if queue.try_send(notice(write)).is_err() {
                        tracing::warn!(
                            "the webhook is not told of {}: {MAX_QUEUED} notices wait already",
                            write.id
                        );
                    }
                }
            }
        }
        if is_last {
            return;
        }
        cursors.retain(|id, _| hosted.contains(id));
        jobs.retain(|id| hosted.contains(id));
        drop(daemon);
        ending.run_until_cancelled(futures_util::future::join(changes.next(), sleep(BATCH))).await;
    }
}

async fn deliver(dialer: Arc<Dialer>, endpoint: Endpoint, key: Vec<u8>, mut notices: mpsc::Receiver<Notice>) {
    while let Some(notice) = notices.recv().await {
        let mut pauses = PAUSES.into_iter();
        let attempt = || timeout(PATIENCE, post(&dialer, &endpoint, &key, &notice));
        while let Err(error) = attempt().await.unwrap_or(Err(Error::Timeout)) {
            let Some(pause) = pauses.next().filter(|_| error.is_worth_a_retry()) else {
                let (host, write) = (endpoint.target.authority(), &notice.write);
                tracing::warn!("the webhook at {host} failed for {write}: {error}");
                break;
            };
            sleep(pause).await;
        }
    }
}

/// Reads no more of the answer than its head.
async fn post(dialer: &Dialer, endpoint: &Endpoint, key: &[u8], notice: &Notice) -> Result<(), Error> {
    let status = endpoint.send(dialer, notice.signed(key)?).await?.status();
    if status.is_success() { Ok(()) } else { Err(Error::Status(status)) }
}
