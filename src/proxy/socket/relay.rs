//! A WebSocket that is gated message by message. A message is decided whole, so one that is split
//! over frames hides nothing.

use std::{collections::VecDeque, pin::pin, sync::Arc, time::Duration};

use futures_util::{
    SinkExt, StreamExt,
    stream::{SplitSink, SplitStream},
};
use http::StatusCode;
use tokio::{
    sync::{Mutex, mpsc},
    time::timeout,
};
use tokio_tungstenite::tungstenite::{
    Error, Message as Frame,
    protocol::{CloseFrame, Role, WebSocketConfig, frame::coding::CloseCode},
};

use super::{
    message::{OriginSink, Sent, Socket, SocketInfo, SocketMessage, close},
    staged::Due,
};
use crate::{
    gate::{Admitted, Gate, Payload, session::Lease},
    model::{Kind, Reason, State, Verdict},
    protocol::Refusal,
    proxy::server::{answer, shutdown},
    sys::net::dial::Io,
};

const MAX_FROM_CLIENT_BYTES: usize = 16 << 20;
const TOO_LARGE: &str = "writegate takes messages of up to 16 MiB";
const MAX_FROM_ORIGIN_BYTES: usize = 64 << 20;
/// How many bytes may queue behind a message that is held.
const MAX_WAITING: usize = 4 << 20;
/// A longer message is not looked at before its turn.
const MAX_HEARTBEAT_BYTES: usize = 1024;
/// How long each side has to take a close frame, and to answer it.
const CLOSING: Duration = Duration::from_secs(2);
/// How long a message that was already on its way may take to arrive, once a socket has broken.
const IN_TRANSIT: Duration = Duration::from_millis(50);
/// How many messages are still reported after a socket has ended.
const MAX_LATE: usize = 1000;

pub struct Relay {
    pub gate: Arc<Gate>,
    pub socket: Arc<SocketInfo>,
}

/// How a socket ends: `Some` sends a close frame to both sides, and `None` drops both connections.
/// An abnormal end on one side is passed on as such, so that it never looks like a clean close.
type End = Option<Option<CloseFrame>>;

/// The client's messages. Those that were read ahead during a hold come first.
struct Inbox {
    stream: SplitStream<Socket>,
    ahead: VecDeque<Option<Result<Frame, Error>>>,
}

impl Inbox {
    async fn next(&mut self) -> Option<Result<Frame, Error>> {
        match self.ahead.pop_front() {
            Some(next) => next,
            None => self.stream.next().await,
        }
    }

    /// Whether the client is still there, and what has been read ahead is within its limit.
    fn has_room(&self) -> bool {
        let size = |next: &Option<Result<Frame, Error>>| match next {
            Some(Ok(frame)) if !frame.is_close() => Some(frame.len() + 1024),
            _ => None,
        };
        self.ahead.iter().map(size).sum::<Option<usize>>().is_some_and(|waiting| waiting < MAX_WAITING)
    }
}

impl Relay {
    pub async fn run(
        &self,
        client: Box<dyn Io>,
        origin: Box<dyn Io>,
        lease: Lease,
        due: mpsc::Receiver<Due>,
    ) {
        let open = |io, role, largest| {
            let config = WebSocketConfig::default().read_buffer_size(16 << 10).write_buffer_size(0);
            Socket::from_raw_socket(
                io,
                role,
                Some(config.max_message_size(Some(largest)).max_frame_size(Some(largest))),
            )
        };
        let (to_client, from_client) = open(client, Role::Server, MAX_FROM_CLIENT_BYTES).await.split();
        let (to_origin, mut from_origin) = open(origin, Role::Client, MAX_FROM_ORIGIN_BYTES).await.split();
        let (to_client, mut to_origin) = (Mutex::new(to_client), OriginSink::new(to_origin));
        let mut inbox = Inbox { stream: from_client, ahead: VecDeque::new() };
        let end = {
            let mut upward = pin!(self.upward(&mut inbox, &mut to_origin, &to_client, &lease, due));
            tokio::select! {
                end = &mut upward => end,
                end = downward(&mut from_origin, &to_client, &self.socket) => {
                    self.socket.awaited.end();
                    if let Some(frame) = end.clone() {
                        let _ = timeout(CLOSING, close(&mut *to_client.lock().await, frame)).await;
                    }
                    // Lets the message that is being decided finish being recorded.
                    let _ = timeout(CLOSING, upward).await;
                    end
                }
            }
        };
        drop(lease);
        let (mut to_client, busy) = (to_client.into_inner(), self.gate.session.writing.begin());
        if let Some(frame) = &end {
            let _ = timeout(CLOSING, async {
                tokio::join!(to_origin.close(frame.clone()), close(&mut to_client, frame.clone()))
            })
            .await;
        }
        // The rest of a message that is too large can't be read as frames.
        if matches!(&end, Some(Some(frame)) if frame.reason == TOO_LARGE) {
            drop((to_origin, from_origin, busy));
            if let Ok(client) = to_client.reunite(inbox.stream) {
                shutdown::discard_rest(client.into_inner()).await;
            }
            return;
        }
        Box::pin(self.report_late(&mut inbox, if end.is_some() { CLOSING } else { IN_TRANSIT })).await;
        drop(busy);
        if end.is_some() {
            // Closing with unread bytes would reset the connection, and the peer could lose the close frame.
            let _ = timeout(CLOSING, async { tokio::join!(inbox.stream.count(), from_origin.count()) }).await;
        }
    }

    async fn upward(
        &self,
        inbox: &mut Inbox,
        origin: &mut OriginSink,
        back: &Mutex<SplitSink<Socket, Frame>>,
        lease: &Lease,
        mut due: mpsc::Receiver<Due>,
    ) -> End {
        loop {
            let next = tokio::select! {
                biased;
                () = lease.revoked() => return closing(CloseCode::Policy, "writegate closed this socket"),
                next = inbox.next() => next?,
                Some(Due { message, turn, done }) = due.recv() => {
                    let sent = async {
                        let (clearance, listener) = turn.clear(message).await?;
                        Ok(origin.send_step(clearance, listener, lease).await)
                    };
                    let sent = Box::pin(sent).await;
                    // Part of it may still be buffered.
                    let is_broken = sent.as_ref().is_ok_and(|write| write.state == State::Unknown);
                    drop(done.send(sent));
                    if is_broken { return None } else { continue }
                }
            };
            let frame = match next {
                Ok(frame @ (Frame::Text(_) | Frame::Binary(_))) => frame,
                Ok(Frame::Close(close)) => return Some(close),
                // Pings are answered here and not relayed, since their payload could carry data
                // past the gate.
                Ok(_) => continue,
                Err(Error::Capacity(_)) => {
                    self.report_oversize().await;
                    return closing(CloseCode::Size, TOO_LARGE);
                }
                Err(_) => return None,
            };
            self.socket.note_strays(&frame);
            let (arrival, payload) =
                (self.socket.proxy.arrive(), SocketMessage::read(self.socket.clone(), frame, false).await);
            let message = payload.message.clone();
            let admitted =
                self.gate.admit(arrival, payload, pin!(self.read_ahead(inbox, origin, lease))).await;
            let write = match admitted {
                Admitted::Allowed(proof) => match origin.send(proof, lease).await {
                    Sent::Yes => continue,
                    Sent::No(write) => write,
                    Sent::Broken => return None,
                },
                Admitted::Refused(write) => write,
                Admitted::MadeUp(made_up) => {
                    for reply in made_up.answer.replies {
                        back.lock().await.send(Frame::text(reply)).await.ok()?;
                    }
                    continue;
                }
                Admitted::RefusedRead(reason, _) => return closing(CloseCode::Policy, reason.explain()),
            };
            let sentence = answer::sentence(&write);
            let refusal = Refusal {
                sentence: &sentence,
                code: answer::code(write.reason),
                status: StatusCode::FORBIDDEN,
            };
            match message.refusal(&refusal) {
                Some(replies) => {
                    for reply in replies {
                        back.lock().await.send(Frame::text(reply)).await.ok()?;
                    }
                }
                None if write.kind == Kind::Noise && write.state == State::Blocked => {}
                None => return closing(CloseCode::Policy, &sentence),
            }
        }
    }

    /// Reads on while a message waits: heartbeats are sent, and all else queues in order. Returns if
    /// either side is gone or the queue is full. It may be dropped at any time, so a message leaves
    /// the queue only to be sent.
    async fn read_ahead(&self, inbox: &mut Inbox, origin: &mut OriginSink, lease: &Lease) {
        while inbox.has_room() {
            let next = inbox.stream.next().await;
            let short = match &next {
                Some(Ok(Frame::Ping(_) | Frame::Pong(_))) => continue,
                Some(Ok(frame @ Frame::Text(text))) if text.len() <= MAX_HEARTBEAT_BYTES => {
                    Some(frame.clone())
                }
                _ => None,
            };
            inbox.ahead.push_back(next);
            let Some(frame) = short else { continue };
            let payload = SocketMessage::read(self.socket.clone(), frame, false).await;
            if !payload.message.is_heartbeat
                || payload.inspect(|request| self.gate.preview(&request)).verdict != Verdict::Pass
            {
                continue;
            }
            let admitted = self.gate.admit(self.socket.proxy.arrive(), payload, std::future::ready(())).await;
            inbox.ahead.pop_back();
            let Admitted::Allowed(proof) = admitted else { return };
            if !matches!(origin.send(proof, lease).await, Sent::Yes) {
                return;
            }
        }
    }

    /// Reports the writes that the client made before it learnt that the socket had ended. None is sent.
    async fn report_late(&self, inbox: &mut Inbox, patience: Duration) {
        for _ in 0..MAX_LATE {
            match self.gate.session.ended.run_until_cancelled(timeout(patience, inbox.next())).await {
                Some(Ok(Some(Ok(frame @ (Frame::Text(_) | Frame::Binary(_)))))) => {
                    let (arrival, late) = (
                        self.socket.proxy.arrive(),
                        SocketMessage::read(self.socket.clone(), frame, true).await,
                    );
                    drop(self.gate.admit(arrival, late, std::future::ready(())).await);
                }
                Some(Ok(Some(Ok(Frame::Ping(_) | Frame::Pong(_))))) => {}
                Some(Ok(Some(Err(Error::Capacity(_))))) => return self.report_oversize().await,
                _ => return,
            }
        }
        self.note_unread("it went on sending after the socket had been closed");
    }

    async fn report_oversize(&self) {
        let (headers, source) = (http::HeaderMap::new(), self.socket.source.clone());
        self.gate
            .report_unread(
                self.socket.proxy.arrive(),
                self.socket.action(&headers),
                source,
                Reason::TooLarge,
                None,
            )
            .await;
        self.note_unread("they came after a message that was too large");
    }

    fn note_unread(&self, why: &str) {
        let place = format!("{}{}", self.socket.target.authority(), self.socket.uri.path());
        self.gate.session.note_gap(&format!(
            "a client's last messages on the socket {place} were not sent, and are not listed: {why}"
        ));
    }
}

async fn downward(
    origin: &mut SplitStream<Socket>,
    client: &Mutex<SplitSink<Socket, Frame>>,
    socket: &SocketInfo,
) -> End {
    loop {
        match socket.scrubbed(origin.next().await?.ok()?) {
            frame @ (Frame::Text(_) | Frame::Binary(_)) => {
                socket.awaited.hear(socket.protocol, &frame);
                client.lock().await.send(frame).await.ok()?;
            }
            Frame::Close(close) => return Some(close),
            _ => {}
        }
    }
}

/// A close frame's reason is limited to 123 bytes.
fn closing(code: CloseCode, reason: &str) -> End {
    Some(Some(CloseFrame { code, reason: reason[..reason.floor_char_boundary(123)].into() }))
}
