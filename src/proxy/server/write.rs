//! Takes a request that may be a write through the gate, in a task of its own.

use http::{Response, Version};

use super::{
    answer::ResponseFormat,
    exchange::{Exchange, Return},
    network_error,
};
use crate::{
    gate::{Admitted, Arrival, Payload, Proof},
    model::{Reason, Scheme, State, Target, Write},
    policy::Request,
    proxy::{
        body::Reply,
        upstream::{
            missed::{self, Recipient},
            send,
        },
    },
};

pub async fn handle(mut exchange: Exchange, arrival: Arrival, mut reply: Return) {
    // A client may reset its first try and open the retry in one packet. This thread runs its tasks in
    // order, so after one turn the first try has been marked as unanswered.
    if exchange.head.version == Version::HTTP_2 {
        tokio::task::yield_now().await;
    }
    let rules = exchange.proxy.gate.session.rules().clone();
    let patient = rules.wants_body(&Request::new(exchange.action(), None)) || exchange.has_a_field_rule();
    exchange.intake.read_start(patient, &exchange.proxy).await;
    if !exchange.intake.is_whole() && rules.turns_on_overrides(exchange.action()) {
        exchange.intake.read_rest(&exchange.proxy).await;
    }
    exchange.note_strays_in_body();
    let (proxy, recipient) = (exchange.proxy.clone(), Recipient::of(&exchange.head.headers));
    let stream = exchange.stream();
    // The later stages are boxed, so that a body that stalls does not keep their memory.
    let response = match Box::pin(decide(exchange, arrival, &mut reply)).await {
        Ok(Proof::Write(clearance)) => return Box::pin(send::write(clearance, reply)).await,
        Ok(Proof::Read(permit)) => tokio::select! {
            response = send::read(permit) => response,
            () = reply.closed() => return,
        },
        Err((refusal, Some(retry))) if retry.state == State::Replayed => {
            let Some(unused) = missed::hand_over(&proxy, &retry, recipient, stream, reply).await else {
                return;
            };
            reply = unused;
            refusal
        }
        Err((refusal, _)) => refusal,
    };
    let _ = reply.send(response);
}

/// Returns the proof that the request may go, or the answer that refuses it.
pub async fn admit(
    exchange: Exchange,
    arrival: Arrival,
    reply: &mut Return,
) -> Result<Proof<Exchange>, Response<Reply>> {
    decide(exchange, arrival, reply).await.map_err(|(refusal, _)| refusal)
}

/// The gate's own answer comes with the write, if that was refused and is on record.
async fn decide(
    exchange: Exchange,
    arrival: Arrival,
    reply: &mut Return,
) -> Result<Proof<Exchange>, (Response<Reply>, Option<Box<Write>>)> {
    let (gate, origin) = (exchange.proxy.gate.clone(), exchange.origin.clone());
    let format = ResponseFormat::of_call(&exchange).with_context_of(&exchange);
    let plain = || Target { scheme: Scheme::Http, port: 80, host: origin.target.host.clone() };
    let may_go_back =
        network_error::may_be_an_upgrade(&exchange.action()) && gate.session.rules().allows(&plain());
    match gate.admit(arrival, exchange, reply.closed()).await {
        Admitted::Allowed(proof) => Ok(proof),
        Admitted::Refused(write) => Err((format.not_sent(&write), Some(write))),
        Admitted::MadeUp(made_up) => Err((format.made_up(*made_up), None)),
        Admitted::RefusedRead(reason @ Reason::HostNotAllowed, _) if may_go_back => {
            Err((network_error::instead_of(format.refused(&origin.target, reason)), None))
        }
        Admitted::RefusedRead(reason, _) => {
            if reason != Reason::BrowserCall {
                gate.session.count_refused_read(&origin.target.host);
            }
            Err((format.refused(&origin.target, reason), None))
        }
    }
}
