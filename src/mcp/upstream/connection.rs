//! One connection to the server, from its handshake to its end.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncWriteExt, BufReader},
    process::{Child, ChildStdin},
    sync::mpsc,
    time::timeout,
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{Error, audience::Audience, catalog::Catalog, inbox::Flights, remote::Remote};
use crate::{
    mcp::{
        LEGACY, MODERN,
        front::Greeting,
        key,
        message::{self, Packet},
    },
    sys::platform::{Group, Stop},
};

/// How long a server has to end, to answer a ping, or to answer a call that was cancelled.
pub(super) const GRACE: Duration = Duration::from_secs(3);

pub(super) enum Wire {
    Pipes(mpsc::Sender<String>),
    Http(Remote),
}

pub struct Connection {
    pub(super) wire: Wire,
    pub(super) audience: Arc<Audience>,
    pub(super) flights: Mutex<Flights>,
    pub(super) catalog: Catalog,
    pub(super) closed: CancellationToken,
    /// The result of `initialize`, or the same members of `server/discover`'s.
    about: OnceLock<Value>,
    child: Mutex<Option<(Child, Group)>>,
    ending: TaskTracker,
}

impl Connection {
    pub(super) fn new(wire: Wire, audience: &Arc<Audience>) -> Arc<Self> {
        let (flights, catalog, closed, about, child, ending) = Default::default();
        let connection = Arc::new(Self {
            wire,
            audience: audience.clone(),
            flights,
            catalog,
            closed,
            about,
            child,
            ending,
        });
        connection.ending.spawn(connection.clone().end_when_closed());
        connection.ending.close();
        connection
    }

    pub(super) fn over_pipes(
        (mut child, group): (Child, Group),
        audience: &Arc<Audience>,
    ) -> Result<Arc<Self>, Error> {
        let pipes = child.stdout.take().zip(child.stdin.take());
        let (stdout, stdin) = pipes.ok_or_else(|| Error::Unsent("it has no pipes".into()))?;
        let (lines, unwritten) = mpsc::channel(64);
        let connection = Self::new(Wire::Pipes(lines), audience);
        *connection.child.lock() = Some((child, group));
        let reader = connection.clone();
        connection.spawn(async move {
            let mut stdout = BufReader::new(stdout);
            while let Ok(Some(packet)) = Packet::next_line(&mut stdout).await {
                reader.take(packet, None);
            }
            reader.closed.cancel();
        });
        connection.spawn(write_lines(unwritten, stdin));
        Ok(connection)
    }

    /// Runs `work` for as long as the connection lasts.
    pub(super) fn spawn<T: Send + 'static>(&self, work: impl Future<Output = T> + Send + 'static) {
        tokio::spawn(self.closed.clone().run_until_cancelled_owned(work));
    }

    pub(super) async fn initialize(self: &Arc<Self>, client: &Greeting) -> Result<(), Error> {
        let (mut version, mut capabilities) = (client.version, client.capabilities.clone());
        if client.is_modern() {
            version = LEGACY[0];
            message::remove(&mut capabilities, "tasks");
        }
        let hello =
            json!({"protocolVersion": version, "capabilities": capabilities, "clientInfo": client.info});
        let mut about = self.request_own("initialize", hello).await?;
        if about["protocolVersion"].as_str().is_none_or(|version| version >= MODERN) {
            about["protocolVersion"] = version.into();
        }
        let _ = self.about.set(about);
        self.tell(message::notice("notifications/initialized", json!({}))).await;
        if let Wire::Http(remote) = &self.wire {
            remote.listen(self).await;
        }
        Ok(())
    }

    /// Since 2026-07-28 a server tells of changes only when it is asked to.
    pub(super) async fn discover(self: &Arc<Self>) -> Result<(), Error> {
        let mut about = self.request_own("server/discover", json!({})).await?;
        about["serverInfo"] =
            message::take_meta(&mut about, key::SERVER).unwrap_or(about["serverInfo"].take());
        about["protocolVersion"] = MODERN.into();
        let capabilities = &self.about.get_or_init(|| about)["capabilities"];
        let changing = ["tools", "prompts", "resources"]
            .into_iter()
            .filter(|it| capabilities[it]["listChanged"] == true);
        let wanted: message::Object =
            changing.map(|list| (format!("{list}ListChanged"), true.into())).collect();
        if !wanted.is_empty() {
            self.subscribe(wanted.into()).await;
        }
        Ok(())
    }

    pub(super) async fn follow(self: &Arc<Self>, uri: &str) -> Result<Value, Error> {
        if !self.is_modern() {
            return self.request_own("resources/subscribe", json!({"uri": uri})).await;
        }
        self.subscribe(json!({"resourceSubscriptions": [uri]})).await;
        Ok(json!({}))
    }

    /// Returns once the server has acknowledged it, or has had time to.
    async fn subscribe(self: &Arc<Self>, wanted: Value) {
        let (connection, acknowledged) = (self.clone(), self.flights.lock().next_acknowledgement());
        let params = json!({"notifications": wanted});
        self.spawn(async move { connection.request_own("subscriptions/listen", params).await });
        let _ = timeout(GRACE, acknowledged.cancelled()).await;
    }

    pub fn about(&self) -> &Value {
        self.about.get().unwrap_or(&Value::Null)
    }

    pub fn is_modern(&self) -> bool {
        self.about()["protocolVersion"] == MODERN
    }

    pub(super) fn is_closed(&self) -> bool {
        let has_ended = |(child, _): &mut (Child, Group)| !matches!(child.try_wait(), Ok(None));
        self.closed.is_cancelled() || self.child.lock().as_mut().is_some_and(has_ended)
    }

    /// Closes it if a remote server no longer knows its session.
    pub async fn close_if_forgotten(self: &Arc<Self>) {
        let is_remote = matches!(self.wire, Wire::Http(_)) && !self.is_modern();
        let ping = timeout(GRACE, self.request_own("ping", json!({})));
        if is_remote && matches!(ping.await, Ok(Err(Error::Refused(_) | Error::Unsent(_) | Error::Lost(_)))) {
            self.closed.cancel();
        }
    }

    /// Sends a notice or a response.
    pub async fn tell(self: &Arc<Self>, message: Value) {
        let sent = async {
            match &self.wire {
                Wire::Pipes(lines) => drop(lines.send(format!("{message}\n")).await),
                Wire::Http(remote) => drop(remote.post(self, &message, None).await),
            }
        };
        let _ = timeout(GRACE, sent).await;
    }

    pub(super) async fn close(&self) {
        self.closed.cancel();
        self.ending.wait().await;
    }

    /// The server's stdin is closed by then. If it does not exit in time, its whole process group is ended.
    async fn end_when_closed(self: Arc<Self>) {
        self.closed.cancelled().await;
        if let Wire::Http(remote) = &self.wire {
            let _ = timeout(GRACE, remote.end_session(&self)).await;
        }
        let Some((mut child, group)) = self.child.lock().take() else { return };
        for how in [Stop::Ask, Stop::Kill] {
            // Until the child has been waited for, its pid and group id can't be reused, so signalling is safe.
            if timeout(GRACE, child.wait()).await.is_err() {
                group.stop(how);
            }
        }
    }
}

async fn write_lines(mut lines: mpsc::Receiver<String>, mut stdin: ChildStdin) -> std::io::Result<()> {
    while let Some(line) = lines.recv().await {
        stdin.write_all(line.as_bytes()).await?;
    }
    Ok(())
}
