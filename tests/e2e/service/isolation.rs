//! Nothing crosses from one session to another, or to the control API.

use std::net::Ipv6Addr;

use crate::support::{tls::Leaf, *};

#[tokio::test]
async fn two_hundred_sessions_share_no_verdict_event_or_connection() {
    const SESSIONS: usize = 200;
    let ((origin, _), daemon) = (shop().await, Daemon::new().await);
    let (api, mut all) = (daemon.api(), Vec::new());
    let url = |n: usize| origin.url(&format!("/{}", n % SESSIONS));
    for n in 0..SESSIONS {
        let text = format!("{LOOPBACK}\n[[sign_in]]\nhost = '127.0.0.1'\npath = '/{n}'");
        let open = json!({"no_browser": true, "policy": {"name": "own.toml", "text": text}});
        all.push(Session::new(api.post("/v1/sessions", open).await.data()));
    }

    // One by one, so that each would find the last one's connection idle in a shared pool.
    let mut connections = Vec::new();
    for (n, open) in all.iter().enumerate() {
        let mut connection = open.client().open(&url(n)).await;
        connection.send(&get(url(n))).await.ok();
        assert_eq!(origin.connections(), n + 1);
        connections.push(connection);
    }
    origin.take();
    let writes = connections.iter_mut().enumerate().map(async |(n, connection)| {
        connection.send(&post(url(n + 1)).form(format!("from={n}"))).await.refused(403, "rehearse");
        connection.send(&post(url(n)).form(format!("from={n}"))).await.ok();
    });
    futures_util::future::join_all(writes).await;

    assert_eq!(origin.seen().len(), SESSIONS);
    for seen in origin.seen() {
        assert_eq!(seen.body, seen.path.replace('/', "from=").as_bytes());
    }
    for (n, open) in all.iter().enumerate() {
        let own = api.with(&open.token);
        let writes = json!([{"url": url(n + 1), "state": "blocked"}, {"url": url(n), "session": open.id}]);
        has(&own.get(&open.path("/report")).await.data(), json!({"writes": writes}));
        let events = json_lines(own.get("/v1/events").await.text());
        assert!(events.len() >= 2 && events.iter().all(|write| write["session"] == open.id), "{events:#?}");
    }
    assert_eq!(api.get("/v1/sessions").await.data().as_array().unwrap().len(), SESSIONS);
}

#[tokio::test]
async fn a_mode_a_turn_a_mark_and_a_close_touch_one_session_alone() {
    let ((origin, save), daemon) = (shop().await, Daemon::new().await);
    let api = daemon.api();
    let (guarded, off, handed) =
        (api.open("rehearse").await, api.open("off").await, api.open("rehearse").await);
    api.post(&handed.path("/gate"), json!({"holder": "person"})).await.data();
    api.call("PUT", &handed.path("/mark"), json!({"mark": "theirs"})).await.data();

    for looser in [&off, &handed] {
        looser.send(&save).await.ok();
        guarded.send(&save).await.refused(403, "rehearse");
        api.post(&looser.path("/close"), json!({})).await.data();
    }

    assert_eq!(origin.lines().len(), 2);
    has(
        &daemon.report(&guarded).await,
        json!({"writes": vec![json!({"state": "blocked", "mark": null}); 2]}),
    );
}

/// Each spelling reaches `origin`, and none reaches one of `ports`.
async fn keeps_out(daemon: &Daemon, origin: &Origin, spellings: &[&str], ports: &[u16]) {
    let rules = "allowed_hosts = ['127.0.0.1', '0.0.0.0', '[::1]', 'localhost', '*.localhost']";
    let open = daemon.open("off", rules).await;
    for (host, via) in spellings.iter().flat_map(|host| [(host, Via::Browser), (host, Via::H1)]) {
        let ask = async |port| {
            open.client().via(via).send(&get(format!("http://{host}:{port}/v1/openapi.json"))).await
        };
        ask(origin.address.port()).await.ok();
        for &port in ports {
            ask(port).await.refused(403, "address_refused");
        }
    }
}

#[tokio::test]
async fn a_gated_client_reaches_no_port_of_the_daemon_by_any_spelling() {
    let (daemon, origin) = (Daemon::new().await, Origin::new(Wire::Plain).await);
    let other = daemon.open("off", "").await;
    let spellings = [
        "127.0.0.1",
        "127.0.0.1.",
        "127.1",
        "2130706433",
        "0x7f.1",
        "0177.0.0.1",
        "0.0.0.0",
        "0",
        "[::ffff:127.0.0.1]",
        "[::ffff:7f00:1]",
        "localhost",
        "LocalHost.",
        "a.b.localhost",
    ];

    keeps_out(&daemon, &origin, &spellings, &[daemon.api().port(), other.proxy().port()]).await;
}

#[tokio::test]
async fn nor_does_it_where_the_daemon_listens_on_ipv6() {
    let (home, origin) =
        (Home::new(), Origin::with(Wire::Plain, Ipv6Addr::LOCALHOST.into(), Leaf::Valid).await);
    let flags = ["--listen", "[::1]:0", "--proxy", "[::1]:0", "--policy", &home.policy("")];
    let daemon = Daemon::start(&home, &flags).await;

    let ports = [daemon.api().port(), daemon.standing().proxy().port()];
    keeps_out(&daemon, &origin, &["[::1]", "[0:0:0:0:0:0:0:1]", "localhost"], &ports).await;
}
