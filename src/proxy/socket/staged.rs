//! A message that waits for its job to be approved, and the replies that the gate listens for.

use std::{ops::Range, sync::Arc};

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};
use tokio_tungstenite::tungstenite::Message as Frame;

use super::message::{SocketInfo, SocketMessage};
use crate::{
    gate::{Kept, Objection, Turn},
    model::{Reason, Write},
    protocol::ProtocolId,
    simulate::{Context, Heard},
};

/// A client that gets no replies must not make the list grow.
const MAX_AWAITED: usize = 256;

/// A staged message whose turn has come. Only its socket's relay can send it.
pub struct Due {
    pub message: SocketMessage,
    pub turn: Turn,
    pub done: oneshot::Sender<Result<Write, Objection>>,
}

pub struct StagedMessage {
    socket: Arc<SocketInfo>,
    relay: mpsc::Sender<Due>,
    /// On the session's shelf.
    place: Range<u64>,
    is_text: bool,
}

impl StagedMessage {
    pub async fn of(socket: Arc<SocketInfo>, frame: Frame) -> Result<Self, Objection> {
        let (proxy, is_text) = (&socket.proxy, frame.is_text());
        let place =
            proxy.shelf.put(frame.into_data(), &proxy.shared.spool).await.map_err(Objection::of_spool)?;
        Ok(Self { relay: socket.due.clone(), socket, place, is_text })
    }
}

impl Kept for StagedMessage {
    fn apply(self: Box<Self>, turn: Turn) -> BoxFuture<'static, Result<Write, Objection>> {
        Box::pin(async move {
            let bytes = self.socket.proxy.shelf.get(self.place).await.map_err(Objection::of_spool)?;
            let is_json = self.is_text && memchr::memchr2(b'{', b'[', &bytes).is_some();
            let real = turn.with_real_ids(&bytes, if is_json { Context::Json } else { Context::Plain })?;
            let bytes = real.map_or(bytes, Into::into);
            let frame = match self.is_text {
                true => Frame::Text(bytes.try_into().map_err(Objection::of_spool)?),
                false => Frame::Binary(bytes),
            };
            let (message, (done, outcome)) =
                (SocketMessage::read(self.socket, frame, false).await, oneshot::channel());
            self.relay.send(Due { message, turn, done }).await.map_err(|_| Reason::SocketClosed)?;
            outcome.await.map_err(|_| Reason::SocketClosed)?
        })
    }

    fn is_alive(&self) -> bool {
        !self.relay.is_closed()
    }
}

/// The messages of one socket whose results the gate needs.
#[derive(Default)]
pub struct Awaited(Mutex<Vec<Waiter>>);

struct Waiter {
    /// The number of each call, with its result once that has come.
    calls: Vec<(String, Option<Value>)>,
    then: Box<dyn FnOnce(Heard) + Send>,
}

impl Awaited {
    /// `then` is called before the client gets the last result, or at once if there are no `calls`.
    pub fn expect(&self, calls: Vec<String>, then: impl FnOnce(Heard) + Send + 'static) {
        if calls.is_empty() {
            return then(Heard::on_a_socket(Vec::new()));
        }
        let mut waiters = self.0.lock();
        waiters.truncate(MAX_AWAITED - 1);
        waiters.insert(
            0,
            Waiter { calls: calls.into_iter().map(|call| (call, None)).collect(), then: Box::new(then) },
        );
    }

    pub fn hear(&self, protocol: Option<ProtocolId>, frame: &Frame) {
        let mut waiters = self.0.lock();
        let (Some(protocol), Frame::Text(reply), false) = (protocol, frame, waiters.is_empty()) else {
            return;
        };
        for (number, result) in protocol.replies(reply) {
            let mut calls = waiters.iter_mut().flat_map(|waiter| &mut waiter.calls);
            calls
                .find(|(call, _)| *call == number)
                .into_iter()
                .for_each(|call| call.1 = Some(result.clone()));
        }
        for Waiter { calls, then } in
            waiters.extract_if(.., |it| it.calls.iter().all(|call| call.1.is_some()))
        {
            then(Heard::on_a_socket(calls.into_iter().filter_map(|(_, result)| result).collect()));
        }
    }

    /// The socket has ended, so no reply will come.
    pub fn end(&self) {
        self.0.lock().clear();
    }
}
