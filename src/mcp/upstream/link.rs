//! What outlasts a connection to the server, and is restored on the next.

use std::{
    collections::HashSet,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use serde_json::Value;
use tokio::{sync::broadcast, time::timeout};

use super::{
    Connection, Error,
    audience::{Audience, Notice},
    server::Launcher,
};
use crate::mcp::front::{Client, Greeting};

/// `npx` may have to download the server first.
const START: Duration = Duration::from_secs(120);
const MAX_WATCHED: usize = 1000;

pub struct Link {
    launcher: Arc<Launcher>,
    greeting: Greeting,
    /// Whether it was made for one client.
    pub is_own: bool,
    audience: Arc<Audience>,
    connection: Mutex<Option<Arc<Connection>>>,
    starting: tokio::sync::Mutex<()>,
    /// The resources that some client has subscribed to.
    watched: Mutex<HashSet<String>>,
    used: Mutex<Instant>,
}

impl Link {
    pub(super) fn new(launcher: Arc<Launcher>, greeting: Greeting, is_own: bool) -> Arc<Self> {
        let (audience, used) = (Arc::default(), Instant::now().into());
        let (connection, starting, watched) = Default::default();
        Arc::new(Self { launcher, greeting, is_own, audience, connection, starting, watched, used })
    }

    pub(super) fn serve(&self, client: &Arc<Client>) {
        *self.used.lock() = Instant::now();
        self.audience.join(client);
    }

    pub(super) fn last_used(&self) -> Instant {
        *self.used.lock()
    }

    /// The latest connection, which may have closed.
    pub fn current(&self) -> Option<Arc<Connection>> {
        self.connection.lock().clone()
    }

    pub(super) fn is_up(&self) -> bool {
        self.current().is_some_and(|connection| !connection.is_closed())
    }

    /// A server of 2026-07-28 keeps no state for a client, so any number can share it.
    pub(super) fn is_modern(&self) -> bool {
        self.current().is_some_and(|connection| connection.is_modern())
    }

    pub(super) fn stop(&self) {
        self.current().inspect(|connection| connection.closed.cancel());
    }

    pub fn notices(&self) -> broadcast::Receiver<Notice> {
        self.audience.notices.subscribe()
    }

    /// A connection that was up a moment ago.
    pub async fn connection(&self) -> Result<Arc<Connection>, Error> {
        let _starting = self.starting.lock().await;
        if let Some(connection) = self.current().filter(|connection| !connection.is_closed()) {
            return Ok(connection);
        }
        self.stop();
        let late = |_| format!("it did not answer within {} s", START.as_secs());
        let connection =
            timeout(START, self.launcher.connect(&self.greeting, &self.audience)).await.map_err(late);
        let connection =
            connection.flatten().inspect_err(|cause| tracing::warn!("the MCP server is not up: {cause}"));
        let connection = self.connection.lock().insert(connection.map_err(Error::Unsent)?).clone();
        let watched: Vec<_> = self.watched.lock().iter().cloned().collect();
        for uri in watched {
            let _ = connection.follow(&uri).await;
        }
        Ok(connection)
    }

    /// Checks the session first, since a remote server may have expired it.
    pub async fn connect_for_write(&self) -> Result<Arc<Connection>, Error> {
        self.connection().await?.close_if_forgotten().await;
        self.connection().await
    }

    /// Has the server tell of changes to a resource, from now on.
    pub async fn watch(&self, uri: &str) -> Result<Value, Error> {
        let connection = self.connection().await?;
        match self.watched.lock() {
            watched if watched.contains(uri) && connection.is_modern() => return Ok(serde_json::json!({})),
            watched if !watched.contains(uri) && watched.len() >= MAX_WATCHED => {
                return Err(Error::Unsent(format!("{MAX_WATCHED} resources are watched already")));
            }
            _ => {}
        }
        let result = connection.follow(uri).await?;
        self.watched.lock().insert(uri.into());
        Ok(result)
    }

    pub fn unwatch(&self, uri: &str) {
        self.watched.lock().remove(uri);
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.stop();
    }
}
