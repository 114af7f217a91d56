//! One message from a client as the gate takes it, and the only way to send one to an origin.

use std::sync::Arc;

use futures_util::{SinkExt, stream::SplitSink};
use http::{HeaderMap, Uri};
use tokio::sync::{mpsc, oneshot};
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{Message as Frame, protocol::CloseFrame},
};

use super::staged::{Awaited, Due, StagedMessage};
use crate::{
    body::{
        budget,
        cutter::{Cut, Cutter},
    },
    gate::{
        Clearance, Kept, Listener, Objection, Payload, Proof, SendOutcome, Sender, Transport, session::Lease,
    },
    model::{Action, Channel, Mode, Reason, Source, State, Target, Verdict, Write},
    policy::{Decision, Request},
    protocol::{Message, ProtocolId},
    proxy::{Proxy, upstream::send::PATIENCE},
    sys::net::dial::Io,
};

pub type Socket = WebSocketStream<Box<dyn Io>>;

/// What the messages of one socket share.
pub struct SocketInfo {
    pub target: Target,
    pub uri: Uri,
    pub protocol: Option<ProtocolId>,
    pub source: Source,
    pub proxy: Arc<Proxy>,
    /// Hands a staged message to the socket's relay when its turn has come.
    pub due: mpsc::Sender<Due>,
    pub awaited: Awaited,
}

impl SocketInfo {
    pub fn action<'a>(&'a self, headers: &'a HeaderMap) -> Action<'a> {
        let (target, path, query) = (&self.target, self.uri.path(), self.uri.query());
        Action { channel: Channel::Message, method: "MESSAGE", target, path, query, headers, has_body: true }
    }
}

pub struct SocketMessage {
    socket: Arc<SocketInfo>,
    frame: Frame,
    pub message: Arc<Message>,
    /// Whether it came after the gate had closed the socket.
    is_late: bool,
}

impl SocketMessage {
    pub async fn read(socket: Arc<SocketInfo>, frame: Frame, is_late: bool) -> Self {
        let (protocol, bytes, is_text) = (socket.protocol, frame.clone().into_data(), frame.is_text());
        let (message, _) =
            budget::offload(frame.len() as u64, move || Message::read(protocol, bytes, is_text)).await;
        Self { socket, frame, message: Arc::new(message), is_late }
    }
}

impl Payload for SocketMessage {
    /// A refusal may close the socket, and the report must say why.
    const REPORTS_REFUSED_READS: bool = true;

    fn action(&self) -> Action<'_> {
        Request::message(self.socket.action(&self.message.headers), &self.message).action
    }

    fn sender(&self) -> Sender<'_> {
        Sender::Message(self.socket.source.clone(), self.frame.clone().into_data())
    }

    fn size(&self) -> u64 {
        self.frame.len() as u64
    }

    fn inspect<T>(&self, look: impl FnOnce(Request<'_>) -> T) -> T {
        // Parsed from a copy, so that the parsed form is freed afterwards.
        look(Request::message(self.action(), &Message::clone(&self.message)))
    }

    fn summarise(&mut self) -> Cut {
        Cutter::of(&self.message.headers, self.message.body.bytes()).finish(true)
    }

    fn each_chunk(&self, take: &mut dyn FnMut(&[u8])) -> std::io::Result<()> {
        take(&self.frame.clone().into_data());
        Ok(())
    }

    async fn keep(self) -> Result<Box<dyn Kept>, Objection> {
        Ok(Box::new(StagedMessage::of(self.socket, self.frame).await?))
    }

    fn objection(&self, decision: &Decision, _: Mode) -> Option<Objection> {
        let would_be_sent = !matches!(decision.verdict, Verdict::Pass | Verdict::Block);
        (self.is_late && would_be_sent).then(|| Reason::SocketClosed.into())
    }
}

/// The half of a socket that leads to the origin.
pub struct OriginSink(SplitSink<Socket, Frame>);

pub enum Sent {
    Yes,
    No(Box<Write>),
    /// Part of the message may still be buffered, so nothing more may be sent or flushed.
    Broken,
}

impl OriginSink {
    pub fn new(sink: SplitSink<Socket, Frame>) -> Self {
        Self(sink)
    }

    /// `socket` is the lease under which the socket was opened.
    pub async fn send(&mut self, proof: Proof<SocketMessage>, socket: &Lease) -> Sent {
        match proof {
            Proof::Read(permit) => {
                self.put(&permit.into_payload(), socket).await.map_or(Sent::Broken, |()| Sent::Yes)
            }
            Proof::Write(clearance) => {
                let SocketMessage { socket: info, message, .. } = clearance.payload();
                if let Some(listener) = info.proxy.gate.listener_for(clearance.write()) {
                    info.awaited.expect(message.awaited(), move |heard| drop(listener.hear(&heard)));
                }
                match clearance.send(&mut MessageTransport { sink: self, socket, listener: None }).await {
                    Write { state: State::Sent, .. } => Sent::Yes,
                    Write { state: State::Unknown, .. } => Sent::Broken,
                    write => Sent::No(Box::new(write)),
                }
            }
        }
    }

    /// Sends a message of a job, and waits for its results.
    pub async fn send_step(
        &mut self,
        clearance: Clearance<SocketMessage>,
        listener: Listener,
        socket: &Lease,
    ) -> Write {
        clearance.send(&mut MessageTransport { sink: self, socket, listener: Some(listener) }).await
    }

    pub async fn close(&mut self, frame: Option<CloseFrame>) {
        close(&mut self.0, frame).await;
    }

    async fn put(&mut self, message: &SocketMessage, lease: &Lease) -> Result<(), String> {
        let frame = message.socket.with_credentials(message.frame.clone());
        tokio::select! {
            biased;
            () = lease.revoked() => Err("the gate broke the socket off".to_owned()),
            sent = self.0.send(frame) => sent.map_err(|error| error.to_string()),
        }
    }
}

pub async fn close(side: &mut SplitSink<Socket, Frame>, frame: Option<CloseFrame>) {
    let _ = side.send(Frame::Close(frame)).await;
    let _ = side.flush().await;
}

struct MessageTransport<'a> {
    sink: &'a mut OriginSink,
    socket: &'a Lease,
    /// For a message of a job, whose outcome is in its results.
    listener: Option<Listener>,
}

impl Transport<SocketMessage> for MessageTransport<'_> {
    type Connection = ();

    async fn connect(&mut self, _: &SocketMessage) -> Result<(), SendOutcome> {
        self.socket.is_current().then_some(()).ok_or(SendOutcome::NotSent(Reason::GuardReturned, None))
    }

    async fn send(&mut self, (): (), message: &mut SocketMessage, lease: Lease) -> SendOutcome {
        let outcome = self.listener.take().map(|listener| {
            let (heard, outcome) = oneshot::channel();
            message
                .socket
                .awaited
                .expect(message.message.awaited(), move |it| drop(heard.send(listener.hear(&it))));
            outcome
        });
        match (self.sink.put(message, &lease).await, outcome) {
            (Err(cause), _) => SendOutcome::Unknown(cause),
            (Ok(()), None) => SendOutcome::Sent(None),
            (Ok(()), Some(outcome)) => match tokio::time::timeout(PATIENCE, outcome).await {
                Ok(Ok(outcome)) => outcome,
                _ => SendOutcome::Unknown("its result did not come on the socket".into()),
            },
        }
    }
}
