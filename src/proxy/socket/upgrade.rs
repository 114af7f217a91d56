//! Requests to leave HTTP for another protocol.

use http::{Method, Response, StatusCode, header::SEC_WEBSOCKET_EXTENSIONS};
use hyper::{body::Incoming, upgrade::OnUpgrade};
use hyper_util::rt::TokioIo;

use super::relay::Relay;
use crate::{
    gate::{Arrival, Ruling, SendOutcome, session::Lease},
    model::{Mode, Reason, Verdict},
    policy::Request,
    protocol::message::SocketKind,
    proxy::{
        body::{Reply, Upload},
        server::{
            answer,
            answer::ResponseFormat,
            exchange::{Exchange, Return},
            intake::Intake,
        },
    },
};

pub async fn handle(mut exchange: Exchange, body: Incoming, mut arrival: Arrival, mut reply: Return) {
    let gate = exchange.proxy.gate.clone();
    let (rules, client) = (gate.session.rules().clone(), exchange.head.extensions.remove::<OnUpgrade>());
    let intake = Intake::read(body, true, &gate.session.ended).await;
    let request = Request::new(exchange.action(), None);
    let mut ruling = exchange.decide(&mut arrival, &request).await;
    // A tunnel within a tunnel, or a body that rides on a handshake, would pass unread.
    if ruling.decision.verdict != Verdict::Block
        && (exchange.head.method == Method::CONNECT || !intake.is_empty())
    {
        ruling.decision = ruling.decision.refused(Reason::SocketRefused);
    }
    let protocol = rules.socket_protocol(&request);
    let needs_a_look = if rules.mode() == Mode::Off {
        rules.wants_body(&request)
    } else {
        protocol != Some(SocketKind::Unguarded)
    };
    let by_message = request.action.is_websocket() && needs_a_look;
    if by_message {
        // Compressed frames could not be read.
        crate::proxy::headers::take(&mut exchange.head.headers, &SEC_WEBSOCKET_EXTENSIONS);
    }
    let source = arrival.source().clone();
    let (mut response, lease) = match exchange.shake_hands(arrival, intake, ruling, &mut reply).await {
        Ok((response, _)) if response.status() != StatusCode::SWITCHING_PROTOCOLS => {
            return drop(reply.send(response));
        }
        Ok((response, _)) if by_message && response.headers().contains_key(SEC_WEBSOCKET_EXTENSIONS) => {
            return drop(reply.send(answer::plain(
                StatusCode::BAD_GATEWAY,
                "the origin chose a WebSocket extension that was not offered",
            )));
        }
        Ok(opened) => opened,
        Err(refusal) => return drop(reply.send(refusal)),
    };
    if !by_message && rules.mode() != Mode::Off {
        let place = format!("{}{}", exchange.action().origin(), exchange.action().path);
        gate.session.note_gap(&format!(
            "the socket {place} was unguarded, so whatever was sent on it arrived, and is not in this report"
        ));
    }
    let origin = hyper::upgrade::on(&mut response);
    let _ = reply.send(response);
    let Some(client) = client else { return };
    let Ok((client, origin)) = tokio::try_join!(client, origin) else { return };
    if by_message {
        return Relay { handshake: &exchange, protocol, source }.run(client, origin, lease).await;
    }
    let (mut client, mut origin) = (TokioIo::new(client), TokioIo::new(origin));
    tokio::select! {
        biased;
        () = lease.revoked() => {}
        _ = tokio::io::copy_bidirectional(&mut client, &mut origin) => {}
    }
}

impl Exchange {
    /// The origin's answer, with the lease for which the socket may stay open; or the gate's refusal.
    async fn shake_hands(
        &self,
        arrival: Arrival,
        intake: Intake,
        ruling: Ruling,
        reply: &mut Return,
    ) -> Result<(Response<Reply>, Lease), Response<Reply>> {
        let (gate, format, target) =
            (&self.proxy.gate, ResponseFormat::of(&self.action()), &self.origin.target);
        match ruling.decision.verdict {
            Verdict::Block => Err(self.refuse(arrival, intake, ruling.decision).await),
            Verdict::Pass => {
                drop(arrival);
                // It needs no person, so it outlasts a person's turn.
                let lease = gate
                    .session
                    .turn
                    .lease(Default::default())
                    .ok_or_else(|| format.refused(target, Reason::SessionEnded))?;
                let response = self.origin.send(self.head.clone(), Upload::default(), false).await;
                Ok((
                    response.map_err(|failure| format.failed(target, &failure, &gate.session.masker()))?,
                    lease,
                ))
            }
            Verdict::Send | Verdict::Judge | Verdict::Ask => {
                let cut = intake.cutter(&self.head.headers).finish(true);
                let clearance = gate
                    .admit(arrival, &self.action(), &cut, ruling, reply.closed())
                    .await
                    .map_err(|write| format.not_sent(&write))?;
                let sent = async {
                    let (connection, lease) = self.ready(&clearance, reply).await?;
                    Ok::<_, SendOutcome>((
                        connection.send_once(self.head.clone(), Upload::default()).await?,
                        lease,
                    ))
                };
                match sent.await {
                    Ok(opened) => {
                        clearance.settle(SendOutcome::Sent(Some(opened.0.status().as_u16())), None).await;
                        Ok(opened)
                    }
                    Err(outcome) => Err(format.not_sent(&clearance.settle(outcome, None).await)),
                }
            }
        }
    }
}
