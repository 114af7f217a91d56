//! One client: its requests that are running, and the questions that it has been asked.

use std::{
    collections::{HashMap, HashSet},
    sync::{
        Arc, OnceLock, Weak,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use super::Request;
use crate::{
    mcp::{
        MODERN,
        message::{self, Answer, Fault},
    },
    sys::random,
};

const MAX_RUNNING: usize = 1000;
/// Notices are dropped for a client that has this many unread messages.
const MAX_UNREAD: usize = 256;

/// Takes messages for a client.
pub type Outlet = mpsc::Sender<Value>;

pub(super) fn outlet() -> (Outlet, mpsc::Receiver<Value>) {
    mpsc::channel(MAX_UNREAD)
}

#[derive(Clone, Copy, PartialEq)]
pub enum Transport {
    Stdio,
    /// HTTP, in a protocol session.
    Session,
    /// One HTTP request of 2026-07-28.
    Sessionless,
}

/// What a client says of itself: once, or since 2026-07-28 in each request.
#[derive(Clone)]
pub struct Greeting {
    pub version: &'static str,
    /// An object.
    pub capabilities: Value,
    pub info: Value,
}

impl Greeting {
    pub fn is_modern(&self) -> bool {
        self.version == MODERN
    }
}

pub struct Client {
    pub caller: String,
    /// Over HTTP, this is the id of its protocol session.
    pub id: String,
    pub transport: Transport,
    pub greeting: OnceLock<Greeting>,
    /// Takes what belongs to no request.
    pub(super) outlet: Outlet,
    /// Set once it has said that it is initialized.
    pub ready: CancellationToken,
    /// Set once it can send no more messages.
    pub left: CancellationToken,
    /// Set once nothing more reaches it.
    pub gone: CancellationToken,
    /// What a legacy client has asked to be told of.
    pub subscribed: Mutex<HashSet<String>>,
    pub log_level: Mutex<Option<Value>>,
    room: Arc<Semaphore>,
    running: Mutex<HashMap<Value, Weak<Request>>>,
    questions: Mutex<HashMap<u64, oneshot::Sender<Answer>>>,
    asked: AtomicU64,
}

/// While it lives, a request can be cancelled by its id.
pub(super) struct Registered {
    client: Arc<Client>,
    id: Value,
    _place: OwnedSemaphorePermit,
}

impl Drop for Registered {
    fn drop(&mut self) {
        self.client.running.lock().remove(&self.id);
    }
}

/// Withdraws a question that is dropped before its answer.
struct Asked<'a>(&'a Client, u64);

impl Drop for Asked<'_> {
    fn drop(&mut self) {
        if self.0.questions.lock().remove(&self.1).is_some() {
            self.0.notify("notifications/cancelled", json!({"requestId": self.1}));
        }
    }
}

impl Client {
    pub(super) fn new(caller: String, transport: Transport, outlet: Outlet) -> Arc<Self> {
        let gone = CancellationToken::new();
        Arc::new(Self {
            caller,
            id: match transport {
                Transport::Stdio => random::id("stdio"),
                _ => hex::encode(random::bytes::<16>()),
            },
            transport,
            greeting: OnceLock::new(),
            outlet,
            ready: CancellationToken::new(),
            left: gone.child_token(),
            gone,
            subscribed: Mutex::default(),
            log_level: Mutex::default(),
            room: Semaphore::new(MAX_RUNNING).into(),
            running: Mutex::default(),
            questions: Mutex::default(),
            asked: AtomicU64::new(1),
        })
    }

    pub(super) fn takes_batches(&self) -> bool {
        self.greeting.get().is_some_and(|greeting| greeting.version <= "2025-03-26")
    }

    pub(super) fn make_room(&self) -> Result<OwnedSemaphorePermit, Fault> {
        let full = |_| {
            Fault::new(
                Fault::INTERNAL,
                format!("writegate is already running {MAX_RUNNING} requests of this client"),
            )
        };
        self.room.clone().try_acquire_owned().map_err(full)
    }

    pub(super) fn register(
        self: &Arc<Self>,
        id: &Value,
        request: &Arc<Request>,
        place: OwnedSemaphorePermit,
    ) -> Registered {
        self.running.lock().insert(id.clone(), Arc::downgrade(request));
        Registered { client: self.clone(), id: id.clone(), _place: place }
    }

    pub(super) fn cancel(&self, id: &Value) {
        if let Some(request) = self.running.lock().get(id).and_then(Weak::upgrade) {
            request.cancelled.cancel();
            request.unwanted.cancel();
        }
    }

    pub fn notify(&self, method: &str, params: Value) {
        let _ = self.outlet.try_send(message::notice(method, params));
    }

    /// For a legacy client, apart from any request.
    pub async fn ask(&self, method: &str, params: Value) -> Answer {
        self.left.run_until_cancelled(self.ready.cancelled()).await;
        self.ask_by(&self.outlet, method, params).await
    }

    pub(super) async fn ask_by(&self, outlet: &Outlet, method: &str, params: Value) -> Answer {
        let (id, (reply, answer)) = (self.asked.fetch_add(1, Relaxed), oneshot::channel());
        self.questions.lock().insert(id, reply);
        let _asked = Asked(self, id);
        let exchange = async {
            if let Err(unsent) = outlet.send(message::request(id, method, params)).await {
                self.outlet.send(unsent.0).await.ok()?;
            }
            answer.await.ok()
        };
        let answer = self.left.run_until_cancelled(exchange).await.flatten();
        answer.unwrap_or_else(|| Err(Fault::new(Fault::INTERNAL, "the client has gone")))
    }

    pub(super) fn take_answer(&self, id: &Value, answer: Answer) {
        if let Some(reply) = id.as_u64().and_then(|id| self.questions.lock().remove(&id)) {
            let _ = reply.send(answer);
        }
    }
}
