//! A WebSocket that is gated message by message. A message is decided whole, so one that is split
//! over frames hides nothing.

use std::{collections::VecDeque, time::Duration};

use bytes::Bytes;
use futures_util::{
    SinkExt, StreamExt,
    stream::{SplitSink, SplitStream},
};
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use tokio::{sync::Mutex, time::timeout};
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{
        Error, Message as Frame,
        protocol::{CloseFrame, Role, WebSocketConfig, frame::coding::CloseCode},
    },
};

use crate::{
    body::cutter::Cutter,
    gate::{SendOutcome, session::Lease},
    model::{Kind, Reason, Source, State, Verdict, Write},
    policy::Request,
    protocol::message::{Message, SocketKind},
    proxy::server::{answer, exchange::Exchange, shutdown},
};

const MAX_FROM_CLIENT_BYTES: usize = 16 << 20;
const TOO_LARGE: &str = "writegate takes messages of up to 16 MiB";
const MAX_FROM_ORIGIN_BYTES: usize = 64 << 20;
/// How many bytes may queue behind a message that is held.
const MAX_WAITING: usize = 4 << 20;
/// How long each side has to take a close frame.
const FAREWELL: Duration = Duration::from_secs(2);

type Socket = WebSocketStream<TokioIo<Upgraded>>;

pub struct Relay<'a> {
    pub handshake: &'a Exchange,
    pub protocol: Option<SocketKind>,
    pub source: Source,
}

/// How a socket ends: with a close frame for both sides, or by breaking.
type End = Option<Option<CloseFrame>>;

impl Relay<'_> {
    pub async fn run(&self, client: Upgraded, origin: Upgraded, lease: Lease) {
        let open = |io, role, largest| {
            let config = WebSocketConfig::default().read_buffer_size(16 << 10).write_buffer_size(0);
            Socket::from_raw_socket(
                TokioIo::new(io),
                role,
                Some(config.max_message_size(Some(largest)).max_frame_size(Some(largest))),
            )
        };
        let (to_client, mut from_client) = open(client, Role::Server, MAX_FROM_CLIENT_BYTES).await.split();
        let (mut to_origin, mut from_origin) =
            open(origin, Role::Client, MAX_FROM_ORIGIN_BYTES).await.split();
        let to_client = Mutex::new(to_client);
        let end = {
            // The client's last messages are still reported after the origin has gone.
            let upward = self.upward(&mut from_client, &mut to_origin, &to_client, &lease);
            let mut upward = std::pin::pin!(upward);
            tokio::select! {
                end = &mut upward => end,
                end = downward(&mut from_origin, &to_client) => {
                    close(&mut *to_client.lock().await, end.clone()).await;
                    let _ = timeout(FAREWELL, upward).await;
                    end
                }
            }
        };
        drop(lease);
        let mut to_client = to_client.into_inner();
        tokio::join!(close(&mut to_origin, end.clone()), close(&mut to_client, end.clone()));
        // The rest of a message that is too large can't be read as frames.
        if matches!(&end, Some(Some(frame)) if frame.reason == TOO_LARGE) {
            drop((to_origin, from_origin));
            if let Ok(client) = to_client.reunite(from_client) {
                shutdown::discard_rest(client.into_inner()).await;
            }
        } else if end.is_some() {
            // Closing with bytes unread would reset the connection, and could take the frame with it.
            let _ = timeout(FAREWELL, async { tokio::join!(from_client.count(), from_origin.count()) }).await;
        }
    }

    async fn upward(
        &self,
        client: &mut SplitStream<Socket>,
        origin: &mut SplitSink<Socket, Frame>,
        back: &Mutex<SplitSink<Socket, Frame>>,
        lease: &Lease,
    ) -> End {
        let mut ahead = VecDeque::new();
        loop {
            let queued = async {
                match ahead.pop_front() {
                    Some(next) => next,
                    None => client.next().await,
                }
            };
            let next = tokio::select! {
                biased;
                () = lease.revoked() => return closing(CloseCode::Policy, "writegate closed this socket"),
                next = queued => next?,
            };
            let frame = match next {
                Ok(frame @ (Frame::Text(_) | Frame::Binary(_))) => frame,
                Ok(Frame::Close(close)) => return Some(close),
                // Each side's pings are answered here, so that none carries anything through.
                Ok(_) => continue,
                Err(Error::Capacity(_)) => {
                    self.refuse_oversize().await;
                    return closing(CloseCode::Size, TOO_LARGE);
                }
                Err(_) => return None,
            };
            let message = Message::read(self.protocol, frame.clone().into_data(), frame.is_text());
            let Some(write) =
                self.gate(&message, frame, origin, lease, read_ahead(client, &mut ahead)).await?
            else {
                continue;
            };
            let sentence = answer::sentence(&write);
            match message.refusal(&sentence, answer::code(write.reason)) {
                Some(refusal) => back.lock().await.send(Frame::text(refusal)).await.ok()?,
                None if write.kind == Kind::Noise && write.state == State::Blocked => {}
                None => return closing(CloseCode::Policy, &sentence),
            }
        }
    }

    /// Sends the message if it may go, or returns the write that it is. `None` if the socket broke.
    async fn gate(
        &self,
        message: &Message,
        frame: Frame,
        origin: &mut SplitSink<Socket, Frame>,
        socket: &Lease,
        gone: impl Future<Output = ()>,
    ) -> Option<Option<Write>> {
        let gate = &self.handshake.proxy.gate;
        let request = Request::message(self.handshake.action(), message);
        let mut arrival = gate.arrive().sent_by(self.source.clone());
        let ruling = gate.decide(&mut arrival, &request, None).await;
        let mut send = async |lease: &Lease| {
            tokio::select! {
                biased;
                () = lease.revoked() => Err("the gate broke the socket off".to_owned()),
                sent = origin.send(frame.clone()) => sent.map_err(|error| error.to_string()),
            }
        };
        if ruling.decision.verdict == Verdict::Pass {
            drop(arrival);
            return send(socket).await.ok().map(|()| None);
        }
        let cut = Cutter::of(&message.headers, message.body.bytes()).finish(true);
        let clearance = match gate.admit(arrival, &request.action, &cut, ruling, gone).await {
            Ok(clearance) => clearance,
            Err(write) => return Some(Some(*write)),
        };
        let outcome = match clearance.lease() {
            Ok(_) if !socket.is_current() => SendOutcome::NotSent(Reason::GuardReturned, None),
            Ok(lease) => send(&lease).await.map_or_else(SendOutcome::Unknown, |()| SendOutcome::Sent(None)),
            Err(outcome) => outcome,
        };
        let write = clearance.settle(outcome, None).await;
        // Part of the message may still be buffered, and must not follow later.
        (write.state != State::Unknown).then(|| (write.state != State::Sent).then_some(write))
    }

    async fn refuse_oversize(&self) {
        let (gate, message) = (&self.handshake.proxy.gate, Message::read(None, Bytes::new(), false));
        let request = Request::message(self.handshake.action(), &message);
        let decision = gate.rule(&request).decision.refused(Reason::TooLarge);
        gate.block(
            gate.arrive().sent_by(self.source.clone()),
            &request.action,
            &Cutter::new(&message.headers).finish(false),
            &decision,
        )
        .await;
    }
}

/// Reads on while a message is held, and ends if the client goes or sends more than can wait.
async fn read_ahead(client: &mut SplitStream<Socket>, ahead: &mut VecDeque<Option<Result<Frame, Error>>>) {
    let size = |next: &Option<Result<Frame, Error>>| match next {
        Some(Ok(frame)) if !frame.is_close() => Some(frame.len() + 1024),
        _ => None,
    };
    while ahead.iter().map(size).sum::<Option<usize>>().is_some_and(|waiting| waiting < MAX_WAITING) {
        ahead.push_back(client.next().await);
    }
}

async fn downward(origin: &mut SplitStream<Socket>, client: &Mutex<SplitSink<Socket, Frame>>) -> End {
    loop {
        match origin.next().await?.ok()? {
            frame @ (Frame::Text(_) | Frame::Binary(_)) => client.lock().await.send(frame).await.ok()?,
            Frame::Close(close) => return Some(close),
            _ => {}
        }
    }
}

/// A reason holds 123 bytes.
fn closing(code: CloseCode, reason: &str) -> End {
    Some(Some(CloseFrame { code, reason: reason[..reason.floor_char_boundary(123)].into() }))
}

/// A socket that broke on one side breaks on the other, so that it never looks closed in good order.
async fn close(side: &mut SplitSink<Socket, Frame>, end: End) {
    let Some(frame) = end else { return };
    let farewell = async {
        let _ = side.send(Frame::Close(frame)).await;
        let _ = side.flush().await;
    };
    let _ = timeout(FAREWELL, farewell).await;
}
