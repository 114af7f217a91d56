//! Workers, each on a proxy port of its own, and the scopes that they begin there.

use futures_util::future::join_all;

use crate::support::*;

/// The scope's id, and a client of its worker's port.
async fn begin(api: &Api, session: &Session, request: Value) -> (Value, Client) {
    let mut scope = api.post(&session.path("/scopes"), request).await.data();
    let proxy = scope["proxy"].as_str().unwrap().trim_start_matches("http://").parse().unwrap();
    let ca = std::fs::read_to_string(session.opened["ca"].as_str().unwrap()).unwrap();
    (scope["id"].take(), Client::through(proxy, ca))
}

async fn writes_of(api: &Api, session: &Session, scope: &Value) -> Value {
    api.post(&session.path("/collect"), json!({"scope": scope, "settle": true})).await.data()["writes"].take()
}

#[tokio::test]
async fn equal_writes_of_parallel_workers_each_belong_to_their_own_scope() {
    let ((origin, save), daemon) = (shop().await, Daemon::new().await);
    let session = daemon.open("rehearse", "").await;
    let api = daemon.api().with(&session.token);
    api.call("PUT", &session.path("/mark"), json!({"mark": "suite"})).await.data();
    let work = async |worker: usize| {
        for test in 0..3 {
            let name = format!("test {worker}.{test}");
            let (scope, client) =
                begin(&api, &session, json!({"worker": worker.to_string(), "name": name})).await;
            client.send(&save).await.refused(403, "rehearse");
            has(
                &writes_of(&api, &session, &scope).await,
                json!([{"mark": name, "scope": scope, "retry_of": null}]),
            );
        }
    };
    join_all((0..8).map(work)).await;
    session.send(&save).await;
    begin(&api, &session, json!({"worker": "0"})).await.1.send(&save).await;

    origin.saw_nothing();
    let writes = daemon.report(&session).await["writes"].as_array().unwrap().clone();
    assert_eq!(writes.len(), 26);
    has(&writes[24..].into(), json!([{"mark": "suite", "scope": null}, {"mark": "suite"}]));
    assert_eq!(api.get(&session.path("")).await.data()["worker_proxies"].as_array().unwrap().len(), 8);
}

#[tokio::test]
async fn one_scope_simulates_and_the_others_do_not() {
    let ((origin, save), daemon) = (shop().await, Daemon::new().await);
    let (api, session) = (daemon.api(), daemon.open("rehearse", "").await);
    let (scope, simulating) = begin(&api, &session, json!({"worker": "a", "simulate": true})).await;
    let (_, other) = begin(&api, &session, json!({"worker": "b"})).await;

    assert_eq!(simulating.send(&save).await.header("writegate-made-up"), "true");
    other.send(&save).await.refused(403, "rehearse");
    session.send(&save).await.refused(403, "rehearse");
    begin(&api, &session, json!({"worker": "a"})).await.1.send(&save).await.refused(403, "rehearse");

    has(&writes_of(&api, &session, &scope).await, json!([{"state": "blocked", "simulated": true}]));
    origin.saw_nothing();
    let recording = daemon.open("record", "").await;
    let refused = api.post(&recording.path("/scopes"), json!({"worker": "a", "simulate": true})).await;
    says(&refused.problem(400, "invalid"), "only a rehearsal simulates");
}

#[tokio::test]
async fn a_workers_port_ends_with_its_session_and_their_number_is_limited() {
    let ((origin, save), daemon) = (shop().await, Daemon::new().await);
    let (api, session) = (daemon.api(), daemon.open("record", "").await);
    for worker in 0..256 {
        begin(&api, &session, json!({"worker": worker.to_string()})).await;
    }
    let one_more = api.post(&session.path("/scopes"), json!({"worker": "more"})).await;
    says(&one_more.problem(400, "invalid"), "at most 256 workers");
    begin(&api, &session, json!({"worker": "7"})).await.1.send(&save).await.ok();
    assert_eq!(origin.take().len(), 1);

    let proxy = api.get(&session.path("")).await.data()["worker_proxies"][7].take();
    api.post(&session.path("/close"), json!({})).await.data();
    let address = proxy.as_str().unwrap().trim_start_matches("http://");
    until("the port to close", || std::net::TcpStream::connect(address).err()).await;
}

#[tokio::test]
async fn only_the_sessions_own_sign_names_a_request_as_the_drivers() {
    let (origin, gate) = (Origin::new(Wire::Both).await, Gate::start(&Home::new(), "record", "").await);
    let save = |sign: &str| {
        post(origin.url("/save")).header("user-agent", "Mozilla/5.0").header("writegate-source", sign)
    };
    gate.send(&save(&format!("driver.{}", gate.env["WRITEGATE_SESSION"]))).await.ok();
    let report =
        gate.process.home.run(&["session", "report", "--json", &gate.env["WRITEGATE_SESSION"]]).await;
    has(&report.json(), json!({"coverage": {"complete": true}}));
    gate.send(&save("driver.s_0")).await.ok();

    assert!(origin.take().iter().all(|seen| !seen.headers.contains_key("writegate-source")));
    let writes = json!([{"source": {"type": "driver"}}, {"source": {"type": "unknown"}}]);
    has(&gate.finish().await.json(), json!({"writes": writes, "coverage": {"complete": false}}));
}
