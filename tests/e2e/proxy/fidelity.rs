//! What proxies tend to break.

use std::net::Ipv4Addr;

use http::{HeaderMap, Version};
use hyper::{server::conn::http2, service::service_fn};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::{io::AsyncReadExt, net::TcpListener};

use super::PAIRINGS;
use crate::support::*;

#[tokio::test]
async fn headers_keep_their_order_when_some_are_removed() {
    let (origin, gate) = (Origin::new(Wire::H1).await, Gate::rehearse("").await);
    origin.speaks("HTTP/1.1 200 OK\r\nKeep-Alive: x\r\nA: 1\r\nA: 2\r\nB: 3\r\nContent-Length: 0\r\n\r\n");
    let (mut raw, host) = (gate.client().raw(&origin.url("/")).await, origin.address);

    raw.send(format!(
        "GET / HTTP/1.1\r\nHost: {host}\r\nConnection: keep-alive\r\nKeep-Alive: 5\r\nC: 1\r\nD: 2\r\n\r\n"
    ))
    .await;

    assert_eq!(raw.head().await, "HTTP/1.1 200 OK\r\nA: 1\r\nA: 2\r\nB: 3\r\nContent-Length: 0\r\n\r\n");
    assert_eq!(
        origin.only().head,
        format!("GET / HTTP/1.1\r\nHost: {host}\r\nConnection: keep-alive\r\nC: 1\r\nD: 2\r\n\r\n")
    );
}

#[tokio::test]
async fn declared_trailers_pass_in_every_pairing() {
    unchanged_by("off", async |client| {
        for ((via, wire), text) in PAIRINGS.into_iter().flat_map(|it| [(it, ""), (it, "data")]) {
            let trailed = move || {
                let (feed, body) = body::fed();
                feed.data(text);
                feed.trailers(HeaderMap::from_iter([("x-sum".parse().unwrap(), 7.into())]));
                body
            };
            let origin = Origin::new(wire).await;
            origin.on("/", move |request| async move {
                body::drain(request.into_body()).await?;
                Ok(response(200, &[("trailer", "x-sum")], trailed()))
            });
            let request = post(origin.url("/")).header("te", "trailers").header("trailer", "x-sum");

            let sent = client.via(via).open(&origin.url("/")).await.start(request, trailed());

            let reply = within("an answer", sent).await.unwrap().unwrap();
            for trailers in [reply.trailers, origin.only().trailers] {
                assert!(trailers.get("x-sum").is_some_and(|sum| sum == "7"), "{via:?} to {wire:?}");
            }
        }
    })
    .await;
}

#[tokio::test]
async fn the_undeclared_trailers_of_a_small_upload_reach_an_http_1_origin() {
    let (origin, gate) = (Origin::new(Wire::H1).await, Gate::rehearse(SIGN_IN).await);
    let (mut raw, host) = (gate.client().raw(&origin.url("/")).await, origin.address);

    let rest = "Transfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\nX-Sum: 7\r\n\r\n";
    raw.send(format!("PUT /session HTTP/1.1\r\nHost: {host}\r\n{rest}")).await;

    raw.reply().await.ok();
    assert_eq!(origin.only().trailers["x-sum"], "7");
}

#[tokio::test]
async fn a_connection_that_ntlm_signed_in_stays_with_its_client() {
    let gate = Gate::rehearse(SIGN_IN).await;
    for (via, scheme) in [(Via::H1, "NTLM"), (Via::H2, "negotiate")] {
        let (origin, client) = (Origin::new(Wire::Both).await, gate.client().via(via));
        let (read, mut signed_in) = (get(origin.url("/")), client.open(&origin.url("/")).await);
        for token in ["one", "three"] {
            signed_in.send(&read.clone().header("authorization", format!("{scheme} {token}"))).await.ok();
        }
        // Longer than a shared connection is trusted with a write.
        tokio::time::sleep(std::time::Duration::from_millis(1100)).await;
        signed_in.send(&post(origin.url("/session"))).await.ok();
        assert_eq!(origin.connections(), 1);
        assert!(origin.seen().iter().all(|seen| seen.version == Version::HTTP_11));

        // Enough strangers that one shares its thread. The connection would answer them `ok`.
        origin.speaks("HTTP/1.1 401 Unauthorized\r\nContent-Length: 0\r\n\r\n");
        for _ in 0..32 {
            assert_eq!(client.via(Via::H1).send(&read).await.status, 401);
        }
        signed_in.send(&read).await.ok();
    }
}

/// An h2 origin that allows two streams on a connection, and ends none.
async fn narrow_origin() -> String {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
    let url = format!("https://{}/", listener.local_addr().unwrap());
    let tls = tokio_rustls::TlsAcceptor::from(tls::server(tls::Leaf::Valid, &["h2"]));
    tokio::spawn(async move {
        while let Ok((tcp, _)) = listener.accept().await {
            let endless = service_fn(|_| async {
                let (feed, body) = body::fed();
                std::mem::forget(feed);
                std::io::Result::Ok(response(200, &[], body))
            });
            let io = TokioIo::new(tls.accept(tcp).await.unwrap());
            let mut server = http2::Builder::new(TokioExecutor::new());
            tokio::spawn(server.max_concurrent_streams(2).serve_connection(io, endless));
        }
    });
    url
}

#[tokio::test]
async fn streams_past_the_limit_of_an_h2_origin_get_another_connection() {
    let (url, gate) = (narrow_origin().await, Gate::rehearse("").await);
    let (mut connection, mut streams) = (gate.client().open(&url).await, Vec::new());
    for _ in 0..7 {
        streams.push(within("a head", connection.stream(&get(&url), body::full(""))).await.unwrap());
    }
    assert!(streams.iter().all(|stream| stream.status() == 200));
}

/// Chromium sends a write again if the connection closes before the head of an answer.
#[tokio::test]
async fn an_answer_that_breaks_at_once_shows_its_head_and_does_not_look_whole() {
    let (origin, gate) = (Origin::new(Wire::H1).await, Gate::rehearse(SIGN_IN).await);
    origin.speaks("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nnot a chunk\r\n");
    let mut connection = gate.client().via(Via::H1).open(&origin.url("/")).await;

    let answer = within("a head", connection.stream(&post(origin.url("/session")), body::full(""))).await;

    assert!(body::drain(answer.unwrap().into_body()).await.is_err());
    origin.only();
}

#[tokio::test]
async fn an_http_1_0_client_learns_of_a_cut_by_a_reset() {
    let (origin, gate) = (Origin::new(Wire::Plain).await, Gate::rehearse("").await);
    for (end, is_whole) in [("0\r\n\r\n", true), ("not a chunk\r\n", false)] {
        let head = "HTTP/1.1 200 OK\r\nConnection: close\r\nTransfer-Encoding: chunked\r\n\r\n";
        origin.speaks(format!("{head}2\r\nhi\r\n{end}"));
        let mut raw = gate.client().raw(&origin.url("/")).await;

        raw.send(format!("GET / HTTP/1.0\r\nHost: {}\r\n\r\n", origin.address)).await;

        assert_eq!(within("the end", raw.0.read_to_end(&mut Vec::new())).await.is_ok(), is_whole);
    }
}
