//! Requests to leave HTTP for another protocol.

use http::{
    HeaderValue, Method, StatusCode,
    header::{SEC_WEBSOCKET_EXTENSIONS, UPGRADE},
};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;

use super::{message::SocketInfo, relay::Relay};
use crate::{
    gate::{Arrival, Payload},
    model::{Channel, Mode},
    policy::Request,
    protocol::SocketKind,
    proxy::{
        headers,
        server::{
            answer,
            exchange::{Exchange, Return},
            write,
        },
        upstream::{h2::tunnel, send},
    },
};

/// Says whether a request is a handshake. Any other loses its `Upgrade` header, and is an ordinary
/// request: an origin may ignore that header, and act on the rest.
pub fn settle(exchange: &mut Exchange) -> bool {
    if exchange.head.headers.contains_key(UPGRADE) {
        // After `h2c`, the connection would carry requests that the gate never sees.
        let offered = headers::tokens(&exchange.head.headers, UPGRADE)
            .filter(|name| !["h2c", "h2", ""].contains(&&*name.to_ascii_lowercase()));
        let offered =
            HeaderValue::try_from(offered.collect::<Vec<_>>().join(", ")).ok().filter(|it| !it.is_empty());
        match offered.filter(|_| Request::new(exchange.action(), None).can_be_a_handshake()) {
            Some(offered) => {
                exchange.head.headers.insert(UPGRADE, offered);
                exchange.channel = Channel::Socket;
            }
            None => drop(headers::take(&mut exchange.head.headers, &UPGRADE)),
        }
    }
    if exchange.head.method == Method::CONNECT {
        exchange.channel = Channel::Socket;
    }
    exchange.is_handshake()
}

pub async fn handle(mut exchange: Exchange, arrival: Arrival, mut reply: Return) {
    let (proxy, gate) = (exchange.proxy.clone(), exchange.proxy.gate.clone());
    let (rules, client) = (gate.session.rules().clone(), exchange.head.extensions.remove::<OnUpgrade>());
    let request = Request::new(exchange.action(), None);
    let needs_a_look = if rules.mode() == Mode::Off {
        rules.wants_body(&request)
    } else {
        rules.socket_protocol(&request) != Some(SocketKind::Unguarded)
    };
    let has_credentials = gate.session.credentials.guards(&exchange.origin.target);
    let is_guarded = request.action.is_websocket() && needs_a_look;
    let by_message = is_guarded || (request.action.is_websocket() && has_credentials);
    let place = format!("{}{}", request.action.origin(), request.action.path);
    if by_message {
        // Compressed frames could not be read.
        headers::take(&mut exchange.head.headers, &SEC_WEBSOCKET_EXTENSIONS);
    }
    let (target, uri) = (exchange.origin.target.clone(), exchange.head.uri.clone());
    let opened = async {
        let proof = write::admit(exchange, arrival, &mut reply).await?;
        let source = proof.source().clone();
        // The rule that opens the socket may have been learnt just now.
        let kind = gate.session.rules().socket_protocol(&Request::new(proof.payload().action(), None));
        match send::handshake(proof, &reply).await? {
            (response, _) if response.status() != StatusCode::SWITCHING_PROTOCOLS => Err(response),
            (response, _) if by_message && response.headers().contains_key(SEC_WEBSOCKET_EXTENSIONS) => {
                Err(answer::plain(
                    StatusCode::BAD_GATEWAY,
                    "the origin chose a WebSocket extension that was not offered",
                ))
            }
            _ if has_credentials && !by_message => Err(answer::plain(
                StatusCode::BAD_GATEWAY,
                "this host has credentials, and the gate can't search that protocol for them",
            )),
            (response, lease) => Ok((response, lease, source, kind)),
        }
    };
    let (mut response, lease, source, kind) = match opened.await {
        Ok(opened) => opened,
        Err(answer) => return drop(reply.send(answer)),
    };
    if !is_guarded && rules.mode() != Mode::Off {
        gate.session.note_gap(&format!(
            "the socket {place} was unguarded, so whatever was sent on it arrived, and is not in this report"
        ));
    }
    let origin = tunnel::switched(&mut response);
    let _ = reply.send(response);
    let Some(client) = client else { return };
    let Ok((client, mut origin)) = tokio::try_join!(client, origin) else { return };
    let mut client = TokioIo::new(client);
    if by_message {
        let (protocol, (due, steps)) = (kind.and_then(SocketKind::protocol), tokio::sync::mpsc::channel(1));
        let socket = SocketInfo { target, uri, protocol, source, proxy, due, awaited: Default::default() };
        return Relay { gate, socket: socket.into() }.run(Box::new(client), origin, lease, steps).await;
    }
    tokio::select! {
        biased;
        () = lease.revoked() => {}
        _ = tokio::io::copy_bidirectional(&mut client, &mut origin) => {}
    }
}
