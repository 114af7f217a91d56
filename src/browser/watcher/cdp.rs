//! A client of the Chrome DevTools Protocol.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufRead, BufReader},
    sync::{mpsc, oneshot},
    time::timeout,
};
use tokio_util::sync::CancellationToken;
use url::Url;

use super::socket::{self, Network};

const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("can't reach DevTools at {url}: {source}")]
    Connect { url: String, source: std::io::Error },
    #[error("the DevTools connection has closed")]
    Closed,
    #[error("the browser did not answer {0} in time")]
    Timeout(&'static str),
    #[error("the browser refused {method}: {message}")]
    Refused { method: &'static str, message: String },
}

#[derive(Debug)]
pub struct Event {
    pub method: String,
    pub params: Value,
    pub session: Option<String>,
}

#[derive(Deserialize)]
struct Message {
    id: Option<u64>,
    method: Option<String>,
    #[serde(default, alias = "result")]
    params: Value,
    error: Option<Value>,
    /// WebDriver BiDi sends the error's text in this separate field.
    message: Option<String>,
    #[serde(rename = "sessionId")]
    session: Option<String>,
}

#[derive(Clone)]
pub struct Cdp {
    pub url: Url,
    /// Cancelled when the connection has ended. Cancelling it ends the connection.
    pub closed: CancellationToken,
    outgoing: mpsc::UnboundedSender<String>,
    calls: Arc<Mutex<Calls>>,
}

#[derive(Default)]
struct Calls {
    last: u64,
    waiting: HashMap<u64, oneshot::Sender<Message>>,
}

impl Cdp {
    /// Also returns the event channel. Reading stalls while that is full; drop it to ignore events.
    pub async fn connect(url: &Url) -> Result<(Self, mpsc::Receiver<Event>), Error> {
        Self::connect_in(url, &Network::default()).await
    }

    pub async fn connect_in(url: &Url, network: &Network) -> Result<(Self, mpsc::Receiver<Event>), Error> {
        let open = async {
            let url = socket::endpoint(url, network).await?;
            Ok((socket::open(&url, network).await?, url))
        };
        let opened = timeout(PATIENCE, open).await.unwrap_or_else(|elapsed| Err(elapsed.into()));
        let (io, url) = opened.map_err(|source| Error::Connect { url: url.to_string(), source })?;
        let (reader, mut writer) = tokio::io::split(io);
        let ((outgoing, mut queue), (events, received)) = (mpsc::unbounded_channel(), mpsc::channel(16));
        let cdp = Self { url, closed: CancellationToken::new(), outgoing, calls: Arc::default() };
        let (calls, closed) = (cdp.calls.clone(), cdp.closed.clone());
        tokio::spawn(async move {
            let write = async {
                while let Some(text) = queue.recv().await
                    && socket::send(&mut writer, text).await.is_ok()
                {}
            };
            tokio::select! {
                () = write => {}
                () = read(BufReader::with_capacity(64 << 10, reader), &calls, &events) => {}
                () = closed.cancelled() => {}
            }
            closed.cancel();
        });
        Ok((cdp, received))
    }

    /// Sends a command whose answer does not matter. Commands leave in the order of the calls.
    pub fn send(&self, session: Option<&str>, method: &str, params: Value) {
        self.enqueue(session, method, params, None);
    }

    /// Sends a command at once. The future gives its answer.
    pub fn call(
        &self,
        session: Option<&str>,
        method: &'static str,
        params: Value,
    ) -> impl Future<Output = Result<Value, Error>> + use<> {
        let (reply, answer) = oneshot::channel();
        let (id, cdp) = (self.enqueue(session, method, params, Some(reply)), self.clone());
        async move {
            let answer = timeout(PATIENCE, cdp.closed.run_until_cancelled(answer)).await;
            cdp.calls.lock().waiting.remove(&id);
            let message =
                answer.map_err(|_| Error::Timeout(method))?.and_then(Result::ok).ok_or(Error::Closed)?;
            match message.error {
                Some(error) => Err(Error::Refused {
                    method,
                    message: message.message.unwrap_or_else(|| text(&error["message"])),
                }),
                None => Ok(message.params),
            }
        }
    }

    fn enqueue(
        &self,
        session: Option<&str>,
        method: &str,
        params: Value,
        reply: Option<oneshot::Sender<Message>>,
    ) -> u64 {
        let mut calls = self.calls.lock();
        calls.last += 1;
        let id = calls.last;
        calls.waiting.extend(reply.map(|reply| (id, reply)));
        let mut command = json!({"id": id, "method": method, "params": params});
        if let Some(session) = session {
            command["sessionId"] = session.into();
        }
        let _ = self.outgoing.send(command.to_string());
        id
    }
}

async fn read(mut reader: impl AsyncBufRead + Unpin, calls: &Mutex<Calls>, events: &mpsc::Sender<Event>) {
    while let Ok(bytes) = socket::receive(&mut reader).await {
        if is_unwanted_event(&bytes) {
            continue;
        }
        let event = match serde_json::from_slice::<Message>(&bytes) {
            Ok(Message { method: Some(method), params, session, .. }) => Event { method, params, session },
            Ok(answer) => {
                if let Some(reply) = answer.id.and_then(|id| calls.lock().waiting.remove(&id)) {
                    let _ = reply.send(answer);
                }
                continue;
            }
            Err(_) => Event { method: Event::UNREADABLE.into(), params: Value::Null, session: None },
        };
        let _ = events.send(event).await;
    }
}

/// Whether this is an event that the watcher has no use for. Half of a page's events are such, and
/// can't be turned off, so they are dropped unparsed.
fn is_unwanted_event(message: &[u8]) -> bool {
    let names: [&[u8]; 5] = [
        b"dataReceived\"",
        b"loadingFinished\"",
        b"requestWillBeSentExtraInfo\"",
        b"resourceChangedPriority\"",
        b"webSocketFrameReceived\"",
    ];
    let name = message.strip_prefix(br#"{"method":"Network."#);
    name.is_some_and(|name| names.iter().any(|idle| name.starts_with(idle)))
}

impl Event {
    /// Stands in for a message that could not be read.
    pub const UNREADABLE: &str = "unreadable";
}

/// A string of a message, or an empty one where there is none.
pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}
