//! The protocol sessions of legacy clients.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use futures_util::{Stream, StreamExt, stream};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::mcp::front::{Client, Transport, client};

/// A session identifies its calls, so it must outlast the wait for an approval.
const IDLE: Duration = Duration::from_secs(24 * 3600);
/// How many sessions each caller may have. Past that, its least recently used one ends.
const MAX_SESSIONS: usize = 1000;

#[derive(Default)]
pub struct Sessions(Mutex<HashMap<String, Arc<Session>>>);

pub struct Session {
    pub client: Arc<Client>,
    /// What belongs to no request waits here for a stream.
    outgoing: Arc<tokio::sync::Mutex<mpsc::Receiver<Value>>>,
    /// Ends the stream that is open.
    stream: Mutex<CancellationToken>,
    used: Mutex<Instant>,
}

impl Sessions {
    pub fn open(&self, caller: String) -> Arc<Session> {
        let (mut all, (outlet, outgoing)) = (self.0.lock(), client::outlet());
        let own: Vec<_> = all.values().filter(|it| it.client.caller == caller).collect();
        let oldest =
            own.iter().copied().min_by_key(|it| *it.used.lock()).filter(|_| own.len() >= MAX_SESSIONS);
        let idle = all.values().filter(|it| it.used.lock().elapsed() > IDLE);
        idle.chain(oldest).for_each(|it| it.client.gone.cancel());
        all.retain(|_, session| !session.client.gone.is_cancelled());
        let session = Arc::new(Session {
            client: Client::new(caller, Transport::Session, outlet),
            outgoing: Arc::new(outgoing.into()),
            stream: Mutex::default(),
            used: Instant::now().into(),
        });
        all.insert(session.client.id.clone(), session.clone());
        session
    }

    /// A session serves only the caller that opened it.
    pub fn find(&self, id: &str, caller: &str) -> Option<Arc<Session>> {
        let found = self.0.lock().get(id).cloned();
        let found = found.filter(|it| it.client.caller == caller && !it.client.gone.is_cancelled());
        found.inspect(|session| *session.used.lock() = Instant::now())
    }
}

impl Session {
    /// It takes the place of an earlier stream.
    pub fn listen(&self) -> impl Stream<Item = Value> + use<> {
        let ended = self.client.gone.child_token();
        std::mem::replace(&mut *self.stream.lock(), ended.clone()).cancel();
        let taken = stream::once(self.outgoing.clone().lock_owned());
        let messages = taken.flat_map(|mut outgoing| stream::poll_fn(move |cx| outgoing.poll_recv(cx)));
        messages.take_until(ended.cancelled_owned())
    }
}
