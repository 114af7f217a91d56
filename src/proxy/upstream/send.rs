//! The only functions that send a client's request to an origin. Each takes the gate's proof.

use std::{pin::pin, sync::Arc, time::Duration};

use http::Response;

use super::{
    connection::OriginConnection,
    missed::{self, Recipient},
    origin::MAX_TRIES,
    unanswered::Unanswered,
};
use crate::{
    body::budget,
    gate::{
        Clearance, Listener, Payload, Proof, ReadPermit, SendOutcome, Transport, expects_an_answer,
        session::Lease,
    },
    model::{Reason, Write},
    proxy::{
        Proxy,
        body::{Reply, Upload},
        headers,
        server::{
            answer::ResponseFormat,
            exchange::{Exchange, Return},
            intake::Summariser,
        },
    },
    simulate::Heard,
    sys::net::{Failure, dial},
};

/// How much of an answer is searched for an id or an error.
pub(super) const MAX_HEARD: usize = 1 << 20;
/// How long a site has to answer a write of a job, and again to finish that answer.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Sends what needs no record: a read, or a write in mode `off`. It is not an `async fn`, whose future
/// would hold the whole exchange twice and cost each read a larger allocation.
pub fn read(permit: ReadPermit<Exchange>) -> impl Future<Output = Response<Reply>> + Send + use<> {
    let is_a_read = permit.is_a_read();
    let mut exchange = permit.into_payload();
    let is_a_read = is_a_read && !exchange.is_handshake();
    exchange.put_credentials_in_body();
    let unanswered = Unanswered::of(&exchange, is_a_read);
    let Exchange { proxy, origin, head, mut intake, .. } = exchange;
    let upload = intake.take_upload().map(|(upload, _)| upload);
    async move {
        let sent = match upload {
            Ok(upload) => origin.send(head, upload, is_a_read).await,
            Err(error) => Err(Failure::Unsent(dial::Error::Closed(error.to_string()))),
        };
        match sent {
            Ok(response) if is_a_read => response,
            Ok(response) => headers::forbid_retry(response),
            Err(failure) => unanswered.explain(&proxy.gate.session, &origin.target, &failure),
        }
    }
}

/// Sends a cleared write once, and answers its client.
pub async fn write(clearance: Clearance<Exchange>, reply: Return) {
    let format = ResponseFormat::of_call(clearance.payload());
    let mut transport = WriteTransport {
        proxy: clearance.payload().proxy.clone(),
        id: Some(clearance.write()).filter(|write| expects_an_answer(write)).map(|write| write.id.clone()),
        reply: Some(reply),
        listener: clearance.payload().proxy.gate.listener_for(clearance.write()),
        tries: Tries::default(),
    };
    let write = clearance.send(&mut transport).await;
    // A failure is answered only now, so that a retry finds it in the ledger.
    if let Some(reply) = transport.reply {
        let _ = reply.send(format.not_sent(&write));
    }
}

/// Sends a write of a job once. Its client has had its answer long ago.
pub async fn step(clearance: Clearance<Exchange>, listener: Listener) -> Write {
    clearance.send(&mut StepTransport { listener: Some(listener), tries: Tries::default() }).await
}

/// Returns the origin's answer, with the lease for which the socket may stay open; or the gate's refusal.
pub async fn handshake(
    proof: Proof<Exchange>,
    reply: &Return,
) -> Result<(Response<Reply>, Lease), Response<Reply>> {
    let exchange = proof.payload();
    let (format, gate, origin) =
        (ResponseFormat::of(&exchange.action()), exchange.proxy.gate.clone(), Arc::clone(&exchange.origin));
    match proof {
        Proof::Read(permit) => {
            // This handshake was allowed as a read, so its lease is the guard's and survives handovers.
            let lease = gate.session.turn.lease(Default::default());
            let lease = lease.ok_or_else(|| format.refused(&origin.target, Reason::SessionEnded))?;
            Ok((read(permit).await, lease))
        }
        Proof::Write(clearance) => {
            let mut transport = HandshakeTransport { reply, opened: None };
            let write = clearance.send(&mut transport).await;
            transport.opened.ok_or_else(|| format.not_sent(&write))
        }
    }
}

/// Keeps a write's body for another connection, in case a site turns it away unprocessed.
#[derive(Default)]
struct Tries {
    made: usize,
    /// `None` for a body that is streamed or on disk, which can be sent only once.
    copy: Option<Upload>,
}

impl Tries {
    fn next(&mut self, exchange: &mut Exchange) -> Result<(Upload, Option<Summariser>), SendOutcome> {
        let taken = self.copy.take().map(|copy| Ok((copy, None))).unwrap_or_else(|| {
            exchange.put_credentials_in_body();
            exchange.intake.take_upload()
        });
        let (upload, summariser) =
            taken.map_err(|error| SendOutcome::NotSent(Reason::SpoolUnavailable, Some(error.to_string())))?;
        self.made += 1;
        self.copy = upload.copy().filter(|_| self.made < MAX_TRIES && summariser.is_none());
        Ok((upload, summariser))
    }

    /// The site has answered, so the body is not needed again.
    fn end(&mut self) {
        self.copy = None;
    }
}

struct WriteTransport {
    proxy: Arc<Proxy>,
    /// The write's id, if its retry is to be held back.
    id: Option<String>,
    /// `None` once the origin's answer has been passed on.
    reply: Option<Return>,
    /// Set if later commit points need an id from the answer.
    listener: Option<Listener>,
    tries: Tries,
}

impl WriteTransport {
    /// Waits for `work`, and marks the write as unanswered as soon as its client leaves.
    async fn watching<T>(&mut self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        if let Some((id, reply)) = self.id.as_ref().zip(self.reply.as_mut()) {
            tokio::select! {
                biased;
                () = reply.closed() => self.proxy.gate.mark_unanswered(id),
                done = &mut work => return done,
            }
        }
        work.await
    }

    fn answer(&mut self, exchange: &Exchange, response: Response<Reply>) {
        let missed = self.reply.take().and_then(|reply| reply.send(response).err());
        let Some(id) = self.id.take() else { return };
        match missed {
            Some(response) => {
                self.proxy.gate.mark_unanswered(&id);
                missed::keep(&self.proxy, id, Recipient::of(&exchange.head.headers), response);
            }
            None => missed::watch(&self.proxy, id, exchange.stream()),
        }
    }
}

impl Transport<Exchange> for WriteTransport {
    type Connection = OriginConnection;

    async fn connect(&mut self, exchange: &Exchange) -> Result<OriginConnection, SendOutcome> {
        Ok(self.watching(exchange.origin.connect_for_write(&exchange.head)).await?)
    }

    async fn send(
        &mut self,
        connection: OriginConnection,
        exchange: &mut Exchange,
        lease: Lease,
    ) -> SendOutcome {
        let (mut upload, summariser) = match self.tries.next(exchange) {
            Ok(taken) => taken,
            Err(outcome) => return outcome,
        };
        exchange.streamed = Some(upload.tap(summariser, lease));
        let sent = self.watching(connection.send_once(exchange.head.clone(), upload)).await;
        let mut response = match sent {
            Ok(response) => response,
            Err(miss) => return Failure::from(miss).into(),
        };
        self.tries.end();
        // The client may use an id as soon as it has it, so the plan must have it first.
        if let Some(listener) = self.listener.take()
            && let Some(heard) = Box::pin(self.watching(hear(&mut response))).await
        {
            listener.hear(&heard);
        }
        let status = response.status().as_u16();
        self.answer(exchange, headers::forbid_retry(response));
        SendOutcome::Sent(Some(status))
    }

    fn tries_again(&self) -> bool {
        self.tries.copy.is_some()
    }

    fn is_abandoned(&self) -> bool {
        self.reply.as_ref().is_none_or(Return::is_closed)
    }
}

/// `None` if the body broke off.
async fn hear(response: &mut Response<Reply>) -> Option<Heard> {
    let body = response.body_mut().read_ahead(MAX_HEARD, PATIENCE).await?;
    let (status, headers) = (response.status(), response.headers().clone());
    Some(budget::blocking(move || Heard::http(status, headers, &body)).await)
}

struct StepTransport {
    listener: Option<Listener>,
    tries: Tries,
}

impl Transport<Exchange> for StepTransport {
    type Connection = OriginConnection;

    async fn connect(&mut self, exchange: &Exchange) -> Result<OriginConnection, SendOutcome> {
        Ok(exchange.origin.connect_for_write(&exchange.head).await?)
    }

    async fn send(
        &mut self,
        connection: OriginConnection,
        exchange: &mut Exchange,
        lease: Lease,
    ) -> SendOutcome {
        // The time that an upload takes is not held against the site: a second for each 100 kB.
        let patience = PATIENCE + Duration::from_secs(exchange.intake.buffer().length() / 100_000);
        let mut upload = match self.tries.next(exchange) {
            Ok((upload, _)) => upload,
            Err(outcome) => return outcome,
        };
        drop(upload.tap(None, lease));
        let mut response =
            match tokio::time::timeout(patience, connection.send_once(exchange.head.clone(), upload)).await {
                Ok(Ok(response)) => response,
                Ok(Err(miss)) => return Failure::from(miss).into(),
                Err(_) => return SendOutcome::Unknown(format!("the gate waited {} s", patience.as_secs())),
            };
        self.tries.end();
        match hear(&mut response).await.zip(self.listener.take()) {
            Some((heard, listener)) => listener.hear(&heard),
            None => SendOutcome::Unknown(format!(
                "it answered {}, and then broke off",
                response.status().as_u16()
            )),
        }
    }

    fn tries_again(&self) -> bool {
        self.tries.copy.is_some()
    }
}

struct HandshakeTransport<'a> {
    reply: &'a Return,
    opened: Option<(Response<Reply>, Lease)>,
}

impl Transport<Exchange> for HandshakeTransport<'_> {
    type Connection = OriginConnection;

    async fn connect(&mut self, exchange: &Exchange) -> Result<OriginConnection, SendOutcome> {
        Ok(exchange.origin.connect_for_write(&exchange.head).await?)
    }

    async fn send(
        &mut self,
        connection: OriginConnection,
        exchange: &mut Exchange,
        lease: Lease,
    ) -> SendOutcome {
        connection.send_once(exchange.head.clone(), Upload::default()).await.map_or_else(
            |miss| Failure::from(miss).into(),
            |response| {
                let status = response.status().as_u16();
                self.opened = Some((headers::forbid_retry(response), lease));
                SendOutcome::Sent(Some(status))
            },
        )
    }

    fn is_abandoned(&self) -> bool {
        self.reply.is_closed()
    }
}

impl From<Failure> for SendOutcome {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Unsent(error) => Self::NotSent(error.reason(), Some(error.to_string())),
            Failure::Lost(cause) => Self::Unknown(cause),
        }
    }
}
