//! Tells a webhook of each hold. It only reads the ledger's events, so it can't delay or fail a write.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::Duration,
};

use bytes::Bytes;
use http::{Request, StatusCode, header};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::json;
use tokio::{
    sync::mpsc,
    time::{sleep, timeout},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::Daemon;
use crate::{
    model::{State, Write},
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

struct Notice {
    write: String,
    body: Bytes,
}

impl Webhook {
    /// Does nothing unless the settings name one.
    pub fn start(daemon: &Arc<Daemon>) {
        let (Some(hosting), Some(endpoint)) = (&daemon.hosting, &daemon.settings.webhook) else { return };
        let (Self { tasks, ending }, (queue, notices)) = (&hosting.webhook, mpsc::channel(MAX_QUEUED));
        tasks.spawn(watch(Arc::downgrade(daemon), hosting.instance.url.clone(), queue, ending.clone()));
        tasks.spawn(deliver(hosting.shared.dialer.clone(), endpoint.clone(), notices));
    }

    pub async fn finish(&self) {
        self.ending.cancel();
        self.tasks.close();
        if timeout(FLUSH_TIMEOUT, self.tasks.wait()).await.is_err() {
            tracing::warn!("the webhook may not have heard of the last holds: the gate ended first");
        }
    }
}

/// Follows the events of this gate's sessions, until each has closed and all its events are read.
async fn watch(daemon: Weak<Daemon>, gate: String, queue: mpsc::Sender<Notice>, ending: CancellationToken) {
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
                    if queue.try_send(Notice::of(write, &gate)).is_err() {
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

impl Notice {
    fn of(write: &Write, gate: &str) -> Self {
        let link = format!("{gate}/#{}", write.id);
        let url = &write.request.url;
        let place =
            url.split_once("://").map_or(&**url, |(_, rest)| rest).split('?').next().unwrap_or_default();
        let (method, place) = (inert(&write.request.method, 24), inert(place, 160));
        let text = format!("writegate holds `{method} {place}` for approval: {link}");
        let body = json!({"event": "held", "text": text, "link": link, "write": write});
        Self { write: write.id.clone(), body: body.to_string().into() }
    }
}

/// Removes from a client's text all that a chat tool would treat as markup, a mention or a link.
/// Chat tools fetch links to preview them, which would perform a held write that is a GET.
fn inert(text: &str, most: usize) -> String {
    const UNSAFE: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.').remove(b':').remove(b'%');
    let mut plain = utf8_percent_encode(text, UNSAFE).to_string();
    if plain.len() > most {
        plain.replace_range(most.., "…");
    }
    plain.replace('.', "[.]").replace(":/", "[:]/")
}

async fn deliver(dialer: Arc<Dialer>, endpoint: Endpoint, mut notices: mpsc::Receiver<Notice>) {
    while let Some(Notice { write, body }) = notices.recv().await {
        let mut pauses = PAUSES.into_iter();
        let attempt = || timeout(PATIENCE, post(&dialer, &endpoint, body.clone()));
        while let Err(error) = attempt().await.unwrap_or(Err(Error::Timeout)) {
            let Some(pause) = pauses.next().filter(|_| error.is_worth_a_retry()) else {
                tracing::warn!("the webhook at {} failed for {write}: {error}", endpoint.target.authority());
                break;
            };
            sleep(pause).await;
        }
    }
}

/// Reads no more of the answer than its head.
async fn post(dialer: &Dialer, endpoint: &Endpoint, body: Bytes) -> Result<(), Error> {
    let request = Request::post("/").header(header::CONTENT_TYPE, "application/json").body(body)?;
    let status = endpoint.send(dialer, request).await?.status();
    if status.is_success() { Ok(()) } else { Err(Error::Status(status)) }
}

#[cfg(test)]
mod tests {
    use super::inert;

    #[test]
    fn markup_mentions_and_links_become_inert() {
        assert_eq!(inert("`<!here>@all\n*é", 99), "%60%3C%21here%3E%40all%0A%2A%C3%A9");
        assert_eq!(inert("a.test/http://b/c", 99), "a[.]test/http[:]//b/c");
        assert_eq!(inert("ééé", 6), "%C3%A9…");
    }
}
