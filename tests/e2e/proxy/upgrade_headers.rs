//! Only a GET with no body opens a socket. On any other request `Upgrade` changes nothing.

use crate::support::*;

fn upgrading(request: Request, protocol: &str) -> Request {
    request.header("connection", "Upgrade").header("upgrade", protocol)
}

fn unknown_then_refused() -> Value {
    let refused = json!({"channel": "http", "state": "blocked", "reason": "twin_of_unknown"});
    json!([{"channel": "http", "kind": "work", "state": "unknown"}, refused, refused])
}

#[tokio::test]
async fn a_write_that_offers_an_upgrade_is_sent_once_and_counted() {
    for (wire, method, protocol, body) in [
        (Wire::Plain, "DELETE", "h2c", ""),
        (Wire::Plain, "POST", "h2c", "a=1"),
        (Wire::H1, "DELETE", "websocket", ""),
        (Wire::Both, "POST", "websocket", "a=1"),
        (Wire::Plain, "PUT", "made-up/1", "a=1"),
    ] {
        let (origin, gate) = (Origin::new(wire).await, Gate::start(&Home::new(), "record", "").await);
        let (client, plain) = (gate.client().via(Via::H1), request(method, origin.url("/rows/1")).form(body));
        let write = upgrading(plain.clone(), protocol);
        origin.hangs_up("/rows/1");

        client.send(&write).await.failed("answer_lost");
        client.send(&write).await.refused(403, "twin_of_unknown");
        client.send(&plain).await.refused(403, "twin_of_unknown");

        let seen = origin.only();
        assert!(seen.body == body.as_bytes() && !seen.headers.contains_key("upgrade"), "{seen:?}");
        has(&gate.finish().await.exits(3).json()["writes"], unknown_then_refused());
    }
}

#[tokio::test]
async fn a_delete_by_curl_with_http2_is_sent_once_and_counted() {
    let origin = Origin::new(Wire::Plain).await;
    origin.hangs_up("/rows/1");
    let thrice = async |proxy: &str| {
        for _ in 0..3 {
            let mut curl = tokio::process::Command::new("curl");
            curl.args([
                "-q",
                "--http2",
                "-X",
                "DELETE",
                "--noproxy",
                "",
                "-x",
                proxy,
                &origin.url("/rows/1"),
            ]);
            within("curl", curl.output()).await.unwrap();
        }
    };
    thrice("").await;
    assert_eq!(origin.take().iter().filter(|seen| seen.headers["upgrade"] == "h2c").count(), 3);
    let gate = Gate::start(&Home::new(), "record", "").await;

    thrice(&gate.env["WRITEGATE_PROXY"]).await;

    origin.only();
    has(&gate.finish().await.exits(3).json()["writes"], unknown_then_refused());
}

#[tokio::test]
async fn a_get_that_offers_h2c_is_a_read_without_the_offer() {
    let (origin, gate) = (Origin::new(Wire::Plain).await, Gate::rehearse("").await);
    let offer = get(origin.url("/")).header("connection", "Upgrade, HTTP2-Settings").header("upgrade", "h2c");

    for via in [Via::Browser, Via::H1] {
        gate.client().via(via).send(&offer.clone().header("http2-settings", "AAMAAABk")).await.ok();
        let headers = origin.only().headers;
        assert!(!headers.contains_key("upgrade") && !headers.contains_key("http2-settings"), "{headers:?}");
    }

    has(&gate.finish().await.exits(0).json(), json!({"writes": [], "coverage": {"complete": true}}));
}

#[tokio::test]
async fn a_handshake_with_an_override_is_a_write() {
    let origin = Origin::new(Wire::Plain).await;
    let writes = [
        get(origin.url("/live?_method=DELETE")),
        get(origin.url("/live")).header("x-http-method-override", "DELETE"),
    ]
    .map(|write| upgrading(write, "websocket").header("sec-websocket-version", "13"));
    let listen = rule("sockets", "path = '/live'\nprotocol = 'listen'");
    let gate = Gate::rehearse(&listen).await;
    blocked(&gate.client(), &origin, "rehearse", &writes).await;
    assert_eq!(gate.finish().await.exits(3).writes().len(), 2);

    origin.hangs_up("/live");
    for write in writes {
        let gate = Gate::start(&Home::new(), "record", &listen).await;
        gate.send(&write).await.failed("answer_lost");
        for _ in 0..2 {
            gate.send(&write).await.refused(403, "twin_of_unknown");
        }
        origin.only();
        has(&gate.finish().await.exits(3).json()["writes"], unknown_then_refused());
    }
}
