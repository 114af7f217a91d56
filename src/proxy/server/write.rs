//! Takes a request that may be a write through the gate, in a task of its own.

use hyper::body::Incoming;

use super::{
    answer::ResponseFormat,
    exchange::{Exchange, Return},
    intake::Intake,
};
use crate::{
    body::cutter::Cutter,
    gate::{Arrival, Clearance, Ruling, SendOutcome},
    model::{Reason, Verdict},
    policy,
    proxy::{body::Upload, headers},
};

/// A held body above this size waits on disk.
const HELD_IN_MEMORY: u64 = 64 << 10;

pub async fn handle(mut exchange: Exchange, body: Incoming, mut arrival: Arrival, mut reply: Return) {
    let gate = exchange.proxy.gate.clone();
    let patient = gate.session.rules().wants_body(&policy::Request::new(exchange.action(), None));
    let intake = Intake::read(body, patient, &gate.session.ended).await;
    exchange.has_body = !intake.is_empty();
    let sealed = intake.sealed(&exchange.head.headers);
    let ruling =
        exchange.decide(&mut arrival, &policy::Request::new(exchange.action(), sealed.as_ref())).await;
    drop(sealed);

    let response = match ruling.decision.verdict {
        Verdict::Block => exchange.refuse(arrival, intake, ruling.decision).await,
        _ if intake.broke_off() => {
            exchange.refuse(arrival, intake, ruling.decision.refused(Reason::BodyIncomplete)).await
        }
        Verdict::Pass => {
            drop(arrival);
            let Some(upload) = intake.into_upload() else { return };
            tokio::select! {
                response = exchange.pass(upload, ruling.decision.reason) => response,
                () = reply.closed() => return,
            }
        }
        Verdict::Send | Verdict::Judge | Verdict::Ask => {
            return exchange.admit(arrival, intake, ruling, reply).await;
        }
    };
    let _ = reply.send(response);
}

impl Exchange {
    /// A body that its head alone clears is streamed. One that must be seen whole waits in the spool.
    async fn admit(self, mut arrival: Arrival, intake: Intake, mut ruling: Ruling, mut reply: Return) {
        let (gate, headers) = (self.proxy.gate.clone(), &self.head.headers);
        let start = intake.cutter(headers).finish(intake.is_whole());
        let spools = match intake.is_whole() {
            true => ruling.decision.verdict > Verdict::Send && start.size > HELD_IN_MEMORY,
            false => gate.needs_whole(&self.action(), &start, &ruling).await,
        };
        let rest = (!intake.is_whole() && !spools).then(|| intake.cutter(headers));
        let (cut, upload) = match spools {
            true => intake.spool(headers, &self.proxy.shared.spool, &gate.session.ended).await,
            false => (start, Ok(intake.into_upload())),
        };
        let upload = upload.unwrap_or_else(|error| {
            arrival.detail = Some(error.to_string());
            None
        });
        if upload.is_none() {
            let reason =
                if arrival.detail.is_some() { Reason::SpoolUnavailable } else { Reason::BodyIncomplete };
            ruling.decision = ruling.decision.refused(reason);
        }
        match gate.admit(arrival, &self.action(), &cut, ruling, reply.closed()).await {
            Ok(clearance) => self.dispatch(clearance, upload.unwrap_or_default(), rest, reply).await,
            Err(write) => drop(reply.send(ResponseFormat::of(&self.action()).not_sent(&write))),
        }
    }

    /// Sends a cleared write, once. `rest` cuts what has not been read of its body yet.
    async fn dispatch(self, clearance: Clearance, mut upload: Upload, rest: Option<Cutter>, reply: Return) {
        let (gate, format) = (&self.proxy.gate, ResponseFormat::of(&self.action()));
        let mut tapped = None;
        let sent = async {
            let (connection, lease) = self.ready(&clearance, &reply).await?;
            tapped = Some(upload.tap(rest, lease));
            Ok(connection.send_once(self.head.clone(), upload).await?)
        };
        let sent = gate.session.ended.run_until_cancelled(sent).await;
        let action = self.action();
        let streamed =
            async { Some((&action, gate.session.ended.run_until_cancelled(tapped?).await?.ok()??)) };
        match sent.unwrap_or_else(|| Err(SendOutcome::Unknown("the session ended first".into()))) {
            Ok(response) => {
                let outcome = SendOutcome::Sent(Some(response.status().as_u16()));
                let _ = reply.send(headers::forbid_retry(response));
                clearance.settle(outcome, streamed.await).await;
            }
            // Settled first, so that a retry finds the outcome in the ledger.
            Err(outcome) => {
                drop(reply.send(format.not_sent(&clearance.settle(outcome, streamed.await).await)))
            }
        }
    }
}
