//! A read is tried again as a browser would. A write is, only with proof that the site did not process it.

use std::{net::Ipv4Addr, sync::Arc};

use h2::Reason;
use http::Version;
use parking_lot::Mutex;
use tokio::{io::AsyncReadExt, net::TcpListener};

use crate::support::*;

const SEARCH: &str = "[[reads]]\nhost = '127.0.0.1'\npath = '/search'\nmethod = 'POST'\n";

#[tokio::test]
async fn a_write_whose_stream_is_refused_arrives_once() {
    let (origin, gate) = (Origin::new(Wire::Both).await, Gate::start(&Home::new(), "record", "").await);
    origin.resets("/save", Reason::REFUSED_STREAM, 2);

    gate.send(&post(origin.url("/save")).form("a=1")).await.ok();

    assert_eq!(origin.only().body, b"a=1");
    has(&json!(gate.finish().await.exits(0).writes()), json!([{"state": "sent"}]));
}

#[tokio::test]
async fn in_mode_off_the_client_gets_the_refusal() {
    let (origin, gate) = (Origin::new(Wire::Both).await, Gate::start(&Home::new(), "off", "").await);
    origin.resets("/save", Reason::REFUSED_STREAM, 1);
    let (mut connection, save) = (gate.client().open(&origin.url("/")).await, post(origin.url("/save")));

    let error = connection.stream(&save, body::full("a=1")).await.unwrap_err();

    let cause = std::error::Error::source(&error).unwrap().downcast_ref::<h2::Error>().unwrap();
    assert_eq!(cause.reason(), Some(Reason::REFUSED_STREAM));
}

#[tokio::test]
async fn a_write_that_is_refused_each_time_or_was_streamed_is_not_sent() {
    let (origin, gate) = (Origin::new(Wire::Both).await, Gate::start(&Home::new(), "record", "").await);
    origin.resets("/small", Reason::REFUSED_STREAM, 3);
    origin.resets("/large", Reason::REFUSED_STREAM, 1);
    let large = post(origin.url("/large")).body("application/octet-stream", vec![7; 4 << 20]);
    for write in [post(origin.url("/small")).form("a=1"), large] {
        let reply = gate.send(&write).await;
        reply.failed("origin_unreachable");
        says(reply.text(), "turned the request away unprocessed");
    }
    origin.saw_nothing();
    has(&json!(gate.finish().await.writes()), json!([{"state": "not_sent"}, {"state": "not_sent"}]));
}

#[tokio::test]
async fn no_other_reset_is_proof() {
    for reason in [Reason::HTTP_1_1_REQUIRED, Reason::NO_ERROR, Reason::CANCEL, Reason::INTERNAL_ERROR] {
        let (origin, gate) = (Origin::new(Wire::Both).await, Gate::start(&Home::new(), "record", "").await);
        origin.resets("/save", reason, 1);

        gate.send(&post(origin.url("/save")).form("a=1")).await.failed("answer_lost");

        has(&json!(gate.finish().await.writes()), json!([{"state": "unknown"}]));
        origin.saw_nothing();
    }
}

#[tokio::test]
async fn a_site_that_requires_http_1_gets_the_read_and_all_later_requests_so() {
    let (origin, gate) = (Origin::new(Wire::Both).await, Gate::start(&Home::new(), "record", SEARCH).await);
    origin.resets("/search", Reason::HTTP_1_1_REQUIRED, 1);
    let mut connection = gate.client().open(&origin.url("/")).await;

    for path in ["/search", "/save"] {
        connection.send(&post(origin.url(path)).form("a=1")).await.ok();
        let seen = origin.only();
        assert_eq!((seen.version, &seen.body[..]), (Version::HTTP_11, &b"a=1"[..]));
    }
    assert_eq!(gate.send(&get(origin.url("/"))).await.version, Version::HTTP_11);
}

/// An h2 site that meets its first request with a GOAWAY, and closes. It logs the connection of each request.
async fn departing(has_processed_it: bool) -> (String, Arc<Mutex<Vec<usize>>>) {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
    let (url, log) =
        (format!("https://{}", listener.local_addr().unwrap()), Arc::<Mutex<Vec<usize>>>::default());
    let (tls, theirs) =
        (tokio_rustls::TlsAcceptor::from(tls::server(tls::Leaf::Valid, &["h2"])), log.clone());
    let serve = async |mut peer: Raw, number: usize, log: Arc<Mutex<Vec<usize>>>, has_processed_it: bool| {
        let mut head = [0; 9];
        peer.0.read_exact(&mut [0; 24]).await.ok()?;
        peer.send([0, 0, 0, 4, 0, 0, 0, 0, 0]).await;
        while head[3] != 1 {
            peer.0.read_exact(&mut head).await.ok()?;
            peer.0.read_exact(&mut vec![0; usize::from(head[1]) << 8 | usize::from(head[2])]).await.ok()?;
        }
        log.lock().push(number);
        let last = if has_processed_it { &head[5..] } else { &[0; 4] };
        let goaway = [&[0, 0, 8, 7, 0, 0, 0, 0, 0], last, &[0; 4]].concat();
        peer.send(if number == 0 { goaway } else { [&[0, 0, 1, 1, 5], &head[5..], &[0x88]].concat() }).await;
        tokio::io::AsyncWriteExt::shutdown(&mut peer.0).await.ok()?;
        Some(peer.rest().await)
    };
    tokio::spawn(async move {
        for number in 0.. {
            let peer = Raw::new(tls.accept(listener.accept().await.unwrap().0).await.unwrap());
            tokio::spawn(serve(peer, number, theirs.clone(), has_processed_it));
        }
    });
    (url, log)
}

#[tokio::test]
async fn a_goaway_is_proof_only_for_the_streams_that_it_leaves_out() {
    let gate = Gate::start(&Home::new(), "record", "").await;
    for (has_processed_it, status, connections) in [(false, 200, &[0, 1][..]), (true, 502, &[0])] {
        let (url, log) = departing(has_processed_it).await;
        assert_eq!(gate.send(&post(format!("{url}/save")).form("a=1")).await.status, status);
        assert_eq!(*log.lock(), connections);
    }
    has(&json!(gate.finish().await.writes()), json!([{"state": "sent"}, {"state": "unknown"}]));
}

#[tokio::test]
async fn on_a_kept_connection_that_is_cut_only_a_read_goes_again() {
    let (origin, gate) = (Origin::new(Wire::Plain).await, Gate::start(&Home::new(), "record", SEARCH).await);
    for (path, tries) in [("/search", 2), ("/save", 1)] {
        let mut connection = gate.client().open(&origin.url("/")).await;
        origin.hangs_up(path);
        connection.send(&get(origin.url("/"))).await.ok();
        origin.take();

        assert_eq!(connection.send(&post(origin.url(path)).form("a=1")).await.status, 502);

        assert_eq!(origin.take().len(), tries, "{path}");
    }
}
