//! What passes, passes unchanged.

use std::net::Ipv6Addr;

use http::{HeaderMap, Version};

use super::PAIRINGS;
use crate::support::*;

#[tokio::test]
async fn a_read_passes_in_every_pairing() {
    unchanged_by("rehearse", async |client| {
        for (via, wire) in PAIRINGS {
            let origin = Origin::new(wire).await;
            origin.answers("/a%2Fb", 404, &[("set-cookie", "a=1"), ("set-cookie", "b=2")], "gone");

            let reply = client.via(via).send(&get(origin.url("/a%2Fb?q=%20+&q")).header("x-mine", "1")).await;

            assert_eq!((reply.status, reply.text()), (404, "gone"), "{via:?} to {wire:?}");
            assert_eq!(Vec::from_iter(reply.headers.get_all("set-cookie")), ["a=1", "b=2"]);
            let seen = origin.only();
            assert_eq!((&*seen.path, seen.headers["x-mine"].as_bytes()), ("/a%2Fb?q=%20+&q", &b"1"[..]));
            assert!(!seen.headers.contains_key("transfer-encoding"), "a read grew a body");
        }
    })
    .await;
}

#[tokio::test]
async fn with_the_gate_off_a_write_passes_in_every_pairing_and_is_not_recorded() {
    unchanged_by("off", async |client| {
        for (via, wire) in PAIRINGS {
            let origin = Origin::new(wire).await;
            client.via(via).send(&post(origin.url("/save")).form("a=1")).await.ok();
            assert_eq!(origin.only().body, b"a=1", "{via:?} to {wire:?}");
        }
    })
    .await;
}

#[tokio::test]
async fn h2_is_spoken_where_both_ends_can() {
    unchanged_by("rehearse", async |client| {
        let origin = Origin::new(Wire::Both).await;
        assert_eq!(client.send(&get(origin.url("/"))).await.version, Version::HTTP_2);
        assert_eq!(origin.only().version, Version::HTTP_2);
    })
    .await;
}

#[tokio::test]
async fn origin_connections_are_used_again() {
    unchanged_by("rehearse", async |client| {
        for wire in [Wire::Plain, Wire::H1, Wire::H2] {
            let origin = Origin::new(wire).await;
            let mut connection = client.open(&origin.url("/")).await;
            for _ in 0..20 {
                connection.send(&get(origin.url("/"))).await.ok();
            }
            // A request may come just before the last one's connection is back in the pool.
            assert!(origin.connections() <= 5, "{wire:?}: {} connections", origin.connections());
        }
    })
    .await;
}

#[tokio::test]
async fn names_under_localhost_and_address_literals_are_reached() {
    unchanged_by("rehearse", async |client| {
        for wire in [Wire::Plain, Wire::Both] {
            let origin = Origin::new(wire).await;
            for host in ["localhost", "shop.localhost", tls::LONG_NAME] {
                client.send(&get(origin.url_at(host, "/"))).await.ok();
            }
            let origin = Origin::with(wire, Ipv6Addr::LOCALHOST.into(), tls::Leaf::Valid).await;
            for via in [Via::Browser, Via::H1] {
                client.via(via).send(&get(origin.url("/"))).await.ok();
            }
        }
    })
    .await;
}

#[tokio::test]
async fn a_redirect_is_handed_back_and_not_followed() {
    unchanged_by("rehearse", async |client| {
        let origin = Origin::new(Wire::Both).await;
        origin.answers("/old", 302, &[("location", "/new")], "");
        assert_eq!(client.send(&get(origin.url("/old"))).await.header("location"), "/new");
        assert_eq!(origin.lines(), ["GET /old"]);
    })
    .await;
}

#[tokio::test]
async fn large_cookies_pass_both_ways_on_h2() {
    unchanged_by("rehearse", async |client| {
        let origin = Origin::new(Wire::H2).await;
        let cookie = format!("a={}", "x".repeat(40_000));
        origin.answers("/", 200, &[("set-cookie", &cookie)], "ok");

        let reply = client.via(Via::H2).send(&get(origin.url("/")).header("cookie", &cookie)).await;

        assert!(reply.header("set-cookie") == cookie && origin.only().headers["cookie"] == cookie);
    })
    .await;
}

#[tokio::test]
async fn trailers_pass_with_a_body_or_none() {
    unchanged_by("off", async |client| {
        for text in ["", "data"] {
            let trailed = move || {
                let (feed, body) = body::fed();
                feed.data(text);
                feed.trailers(HeaderMap::from_iter([("x-sum".parse().unwrap(), 7.into())]));
                body
            };
            let origin = Origin::new(Wire::H2).await;
            origin.on("/", move |request| async move {
                body::drain(request.into_body()).await.map(|_| response(200, &[], trailed()))
            });
            let request = post(origin.url("/")).header("te", "trailers");

            let sent = client.open(&origin.url("/")).await.start(request, trailed());

            assert_eq!(within("an answer", sent).await.unwrap().unwrap().trailers["x-sum"], "7");
            assert_eq!(origin.only().trailers["x-sum"], "7");
        }
    })
    .await;
}

#[tokio::test]
async fn header_case_is_kept_on_http_1() {
    unchanged_by("rehearse", async |client| {
        let origin = Origin::new(Wire::H1).await;
        origin.speaks("HTTP/1.1 200 OK\r\nX-oDD-Answer: 1\r\nContent-Length: 0\r\n\r\n");
        let mut raw = client.raw(&origin.url("/")).await;

        raw.send(format!("GET / HTTP/1.1\r\nHost: {}\r\nX-oDD-Question: 1\r\n\r\n", origin.address)).await;

        says(&raw.head().await, "X-oDD-Answer: 1");
        says(&origin.only().head, "X-oDD-Question: 1");
    })
    .await;
}

#[tokio::test]
async fn early_hints_are_not_taken_for_the_answer() {
    unchanged_by("rehearse", async |client| {
        let origin = Origin::new(Wire::H1).await;
        origin.speaks(
            "HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok",
        );
        for via in [Via::H1, Via::H2] {
            client.via(via).send(&get(origin.url("/"))).await.ok();
        }
    })
    .await;
}

#[tokio::test]
async fn nothing_follows_the_answer_to_head() {
    unchanged_by("rehearse", async |client| {
        let origin = Origin::new(Wire::H1).await;
        origin.speaks("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n");
        let mut raw = client.raw(&origin.url("/")).await;
        for _ in 0..2 {
            raw.send(format!("HEAD / HTTP/1.1\r\nHost: {}\r\n\r\n", origin.address)).await;
            let head = raw.head().await;
            assert!(head.starts_with("HTTP/1.1 200"), "{head}");
        }
    })
    .await;
}

#[tokio::test]
async fn a_client_that_expects_100_gets_it() {
    unchanged_by("off", async |client| {
        let origin = Origin::new(Wire::H1).await;
        let (mut raw, host) = (client.raw(&origin.url("/")).await, origin.address);

        raw.send(format!(
            "PUT / HTTP/1.1\r\nHost: {host}\r\nExpect: 100-Continue\r\nContent-Length: 2\r\n\r\n"
        ))
        .await;
        says(&raw.head().await, "HTTP/1.1 100");
        raw.send("hi").await;

        assert_eq!((raw.reply().await.status, origin.only().body), (200, b"hi".into()));
    })
    .await;
}

#[tokio::test]
async fn h2_cookies_are_joined_for_an_http_1_origin() {
    let (origin, gate) = (Origin::new(Wire::H1).await, Gate::rehearse("").await);
    let request = get(origin.url("/")).header("cookie", "a=1").header("cookie", "b=2");

    gate.client().via(Via::H2).send(&request).await.ok();

    assert_eq!(Vec::from_iter(origin.only().headers.get_all("cookie")), ["a=1; b=2"]);
}

#[tokio::test]
async fn headers_meant_for_the_proxy_stop_there() {
    let origin = Origin::new(Wire::Plain).await;
    let request = (get(origin.url("/")).header("connection", "x-hop").header("x-hop", "1"))
        .header("proxy-connection", "keep-alive")
        .header("proxy-authorization", "Basic YTpi");
    control(&origin, &request).await;

    Gate::rehearse("").await.send(&request).await.ok();

    let headers = origin.only().headers;
    for name in ["x-hop", "proxy-connection", "proxy-authorization"] {
        assert!(!headers.contains_key(name), "{name} reached the origin");
    }
}
