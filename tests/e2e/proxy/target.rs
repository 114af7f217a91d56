//! Where a request may go, and that it goes nowhere else.

use crate::support::{tls::Leaf, *};

#[tokio::test]
async fn a_host_or_authority_that_differs_from_connect_gets_400() {
    for (via, wire) in [(Via::H1, Wire::Plain), (Via::H1, Wire::Both), (Via::H2, Wire::Both)] {
        let (origin, other) = (Origin::new(wire).await, Origin::new(wire).await);
        let shop = origin.url_at("shop.localhost", "/");
        let strays = [get(origin.url_at("other.localhost", "/")), get(other.url_at("shop.localhost", "/"))];
        for stray in &strays {
            Client::direct().via(via).open(&shop).await.send(stray).await.ok();
        }
        assert_eq!(origin.take().len(), 2);
        let gate = Gate::start(&Home::new(), "off", "").await;

        for stray in &strays {
            gate.client().via(via).open(&shop).await.send(stray).await.refused(400, "host_mismatch");
        }

        origin.saw_nothing();
        other.saw_nothing();
    }
}

#[tokio::test]
async fn a_server_name_that_differs_from_connect_gets_nothing_through() {
    let origin = Origin::new(Wire::H1).await;
    let shop = origin.url_at("shop.localhost", "/");
    let ask = async |client: Client| {
        let client = client.via(Via::H1);
        // A leaf for the tunnel's host fails this client's own check, which refuses it just as well.
        let stream = client.handshake(client.tunnel(&shop).await, "other.localhost").await.ok()?;
        Some(Connection::over(Raw::new(stream), false, false).await.send(&get(&shop)).await)
    };
    ask(Client::direct()).await.unwrap().ok();
    origin.only();

    let gate = Gate::rehearse("").await;
    if let Some(reply) = ask(gate.client()).await {
        reply.refused(400, "host_mismatch");
    }
    origin.saw_nothing();
}

#[tokio::test]
async fn a_host_outside_allowed_hosts_is_not_dialled_in_any_mode() {
    for (mode, wire) in [("rehearse", Wire::Plain), ("rehearse", Wire::Both), ("off", Wire::Both)] {
        let origin = Origin::new(wire).await;
        let read = get(origin.url_at("other.localhost", "/"));
        control(&origin, &read).await;
        let gate = Gate::start(&Home::new(), mode, r#"allowed_hosts = ["shop.localhost"]"#).await;

        gate.send(&read).await.refused(403, "host_not_allowed");
        gate.send(&read).await.refused(403, "host_not_allowed");

        assert_eq!(origin.connections(), 0);
        gate.send(&get(origin.url_at("shop.localhost", "/"))).await.ok();
        let report = gate.finish().await.exits(0).json();
        has(&report, json!({"writes": [], "refused_reads": {"other.localhost": 2}}));
    }
}

#[tokio::test]
async fn a_write_outside_allowed_hosts_is_reported_in_any_mode() {
    for mode in ["rehearse", "off"] {
        let origin = Origin::new(Wire::Both).await;
        let save = post(origin.url("/")).form("a=1");
        control(&origin, &save).await;
        let gate = Gate::start(&Home::new(), mode, r#"allowed_hosts = ["shop.localhost"]"#).await;

        gate.send(&save).await.refused(403, "host_not_allowed");

        has(
            &gate.finish().await.json(),
            json!({"writes": [{"state": "blocked", "reason": "host_not_allowed"}]}),
        );
        assert_eq!(origin.connections(), 0);
    }
}

#[tokio::test]
async fn the_ports_of_gates_are_refused_under_any_name() {
    let home = Home::new();
    let (gate, looser) = (Gate::start(&home, "rehearse", "").await, Gate::start(&home, "off", "").await);
    let control_port =
        |gate: &Gate| gate.env["WRITEGATE_URL"].parse::<http::Uri>().unwrap().port_u16().unwrap();

    for port in [gate.proxy().port(), control_port(&gate), looser.proxy().port(), control_port(&looser)] {
        for (host, via) in
            [("127.0.0.1", Via::Browser), ("localhost", Via::H1), ("a.localhost", Via::Browser)]
        {
            let reply = gate.client().via(via).send(&get(format!("http://{host}:{port}/"))).await;
            reply.refused(403, "address_refused");
        }
    }
}

#[tokio::test]
async fn a_request_that_takes_the_proxy_for_its_origin_is_refused() {
    let origin = Origin::new(Wire::Plain).await;
    let save = post(origin.url("/")).form("a=1");
    control(&origin, &save).await;
    let gate = Gate::start(&Home::new(), "off", "").await;

    let reply = Client::direct().open(&format!("http://{}/", gate.proxy())).await.send(&save).await;

    assert!([400, 403].contains(&reply.status), "{reply:?}");
    reply.refused(reply.status, "not_proxied");
    assert_eq!(origin.connections(), 0);
}

#[tokio::test]
async fn tls_sent_straight_at_the_proxy_is_refused_and_reported() {
    let origin = Origin::new(Wire::H1).await;
    let save = post(origin.url_at("shop.localhost", "/")).form("a=1");
    control(&origin, &save).await;
    let gate = Gate::rehearse("").await;
    let straight = Client::direct().tunnel(&format!("http://{}/", gate.proxy())).await;

    if let Ok(stream) = gate.client().via(Via::H1).handshake(straight, "shop.localhost").await {
        let reply = Connection::over(Raw::new(stream), false, false).await.send(&save).await;
        reply.refused(reply.status, "not_proxied");
    }

    has(&gate.finish().await.json(), json!({"writes": [{"state": "blocked", "reason": "not_proxied"}]}));
    assert_eq!(origin.connections(), 0);
}

#[tokio::test]
async fn an_origin_with_a_bad_certificate_gets_no_request() {
    let gate = Gate::start(&Home::new(), "off", "").await;
    gate.send(&get(Origin::new(Wire::Both).await.url("/"))).await.ok();

    for leaf in [Leaf::Expired, Leaf::OtherName, Leaf::UnknownIssuer] {
        let origin = Origin::with(Wire::Both, [127, 0, 0, 1].into(), leaf).await;
        let reply = gate.send(&get(origin.url("/"))).await;

        reply.failed("origin_unreachable");
        says(&reply.text().to_lowercase(), "certificate");
        origin.saw_nothing();
    }
}
