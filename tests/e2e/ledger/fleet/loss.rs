//! A gate or the database dies. Each test here waits out the 10 s after which a gate is taken for dead.

use std::{collections::HashSet, time::Instant};

use futures_util::future::join_all;
use http_body_util::BodyExt;

use super::*;

/// Clients that make one write after another, each to a URL of its own, until their gate is gone.
struct Load {
    stop: CancellationToken,
    clients: Vec<JoinHandle<()>>,
}

impl Load {
    async fn new(origin: &Origin, sessions: &[Session]) -> Self {
        let (stop, mut clients) = (CancellationToken::new(), Vec::new());
        for (n, open) in sessions.iter().cycle().take(2 * sessions.len()).enumerate() {
            let url = origin.url(&format!("/load/{}/{n}", open.id));
            clients.push(tokio::spawn(Self::write(open.client().open(&url).await, url, stop.clone())));
        }
        Self { stop, clients }
    }

    async fn write(mut gate: Connection, url: String, stop: CancellationToken) {
        let mut n = 0;
        while !stop.is_cancelled() {
            let write = post(format!("{url}/{n}")).form("sum=5");
            let Ok(answer) = gate.stream(&write, body::full(write.body.clone())).await else { return };
            let is_refused = answer.status() != 200;
            let _may_be_cut = answer.into_body().collect().await;
            // A write that was refused is made again, as a person would.
            if is_refused {
                tokio::time::sleep(Duration::from_millis(100)).await;
            } else {
                n += 1;
            }
        }
    }

    async fn end(self) {
        self.stop.cancel();
        within("the load to end", join_all(self.clients)).await.into_iter().for_each(Result::unwrap);
    }
}

/// Waits until more of each session's load has arrived.
async fn flows(origin: &Origin, sessions: &[Session]) {
    let before = origin.lines().len();
    until("the load to flow", || {
        let lines = origin.lines().split_off(before);
        sessions.iter().all(|open| lines.iter().filter(|it| it.contains(&open.id)).count() >= 8).then_some(())
    })
    .await;
}

/// Each write that arrived did so once and has a record, and each that is recorded as sent arrived.
async fn accounts_for_all(host: &Daemon, origin: &Origin) -> Vec<Value> {
    let writes = eventually("each write to be settled", async || {
        Some(writes(&host.api()).await).filter(|all| all.iter().all(|write| write["state"] != "sending"))
    })
    .await;
    let urls = |states: &[&str]| -> HashSet<String> {
        let those = writes.iter().filter(|write| states.iter().any(|state| write["state"] == *state));
        those.map(|write| write["url"].as_str().unwrap().into()).collect()
    };
    let (left, mut arrived) = (urls(&["sent", "unknown"]), HashSet::new());
    for url in origin.seen().iter().filter(|seen| seen.method == "POST").map(|seen| origin.url(&seen.path)) {
        assert!(left.contains(&url), "{url} is neither sent nor unknown");
        assert!(arrived.insert(url.clone()), "{url} arrived twice");
    }
    assert!(urls(&["sent"]).is_subset(&arrived));
    receipts(&host.home).await;
    writes
}

async fn session_comes_to(api: &Api, open: &Session, state: &str) {
    eventually(state, async || (api.get(&open.path("")).await.json()["state"] == state).then_some(())).await;
}

/// A write that the origin has, and answers once the token is cancelled.
async fn in_flight(origin: &Origin, open: &Session) -> (Request, Waiting, CancellationToken) {
    let (write, go) = (post(origin.url("/slow")).form("sum=5"), origin.stalls("/slow"));
    let waiting = Waiting::new(&open.client(), &write).await;
    origin.sees("the write", |seen| seen.path == "/slow" && seen.whole.is_some()).await;
    (write, waiting, go)
}

#[tokio::test]
async fn a_gate_that_is_killed_under_load_loses_no_record_and_none_takes_over_its_writes() {
    let (database, origin) = (Postgres::new().await, Origin::new(Wire::Plain).await);
    let hosts: [_; 3] = hosts(&database).await;
    let sessions = join_all(hosts.iter().map(async |host| host.api().open("record").await)).await;
    let ([victim, witness, _third], asked) = (hosts, post(origin.url("/asked")).form("sum=5"));
    let api = witness.api();
    let (slow, _cut, _never) = in_flight(&origin, &sessions[0]).await;
    let (held, _gone) = hold(&api, &victim.api().open("ask").await.client(), &asked).await;
    let load = Load::new(&origin, &sessions).await;
    flows(&origin, &sessions).await;

    victim.process.signal(Signal::SIGKILL);
    victim.process.ends().await;

    flows(&origin, &sessions[1..]).await;
    load.end().await;
    sessions[1].send(&slow).await.refused(403, "twin_of_unknown");
    told(&witness.home, &["approve", &held]).await;
    session_comes_to(&api, &sessions[0], "write_gate_lost").await;
    sessions[2].send(&slow).await.refused(403, "twin_of_unknown");
    let writes = accounts_for_all(&witness, &origin).await;
    has(&writes[0], json!({"url": origin.url("/slow"), "state": "unknown", "reason": "gate_died"}));
    has(&writes[1], json!({"id": held, "reason": "approved_for_retry"}));
    assert!(!origin.lines().contains(&"POST /asked".into()));
    assert!(writes.iter().all(|write| write["state"] != "unknown" || write["session"] == sessions[0].id));
    api.open("ask").await.send(&asked).await.ok();
}

/// The load has a thread of its own, so that it goes on while the server stops.
#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn with_the_database_killed_under_load_nothing_is_sent_and_the_gates_recover() {
    let (mut database, origin) = (Postgres::new().await, Origin::new(Wire::Plain).await);
    let [hosts @ .., clock] = hosts::<4>(&database).await;
    let sessions = join_all(hosts.iter().map(async |host| host.api().open("record").await)).await;
    let (api, doomed) = (hosts[1].api(), clock.api().open("record").await);
    let [asked, down] = ["/asked", "/down"].map(|path| post(origin.url(path)).form("sum=5"));
    let (_, slow, go) = in_flight(&origin, &sessions[0]).await;
    let (held, patient) = hold(&api, &hosts[2].api().open("ask").await.client(), &asked).await;
    let load = Load::new(&origin, &sessions).await;
    flows(&origin, &sessions).await;

    database.kill();

    go.cancel();
    slow.answer().await.ok();
    for (host, open) in hosts.iter().zip(&sessions) {
        has(&open.send(&down).await.json(), json!({"reason": "ledger_unavailable"}));
        open.send(&get(origin.url("/page"))).await.ok();
        let health = host.api().get("/v1/health").await;
        assert_eq!((health.status, health.json()), (503, json!({"status": "ledger_unavailable"})));
    }
    says(&database.home().run(&["serve"]).await.exits(1).stderr, "ledger");
    drop(clock);
    assert!(!origin.lines().contains(&"POST /down".into()));

    database.start().await;

    flows(&origin, &sessions).await;
    load.end().await;
    // By the time that the gate which did die is taken for dead, the others would have been.
    session_comes_to(&api, &doomed, "write_gate_lost").await;
    for (host, open) in hosts.iter().zip(&sessions) {
        has(&api.get(&open.path("")).await.data(), json!({"state": "open"}));
        host.api().get("/v1/health").await.data();
    }
    told(&hosts[0].home, &["approve", &held]).await;
    patient.answer().await.ok();
    let writes = accounts_for_all(&hosts[1], &origin).await;
    has(&writes[0], json!({"url": origin.url("/slow"), "state": "sent", "status": 200}));
    assert_eq!(writes.iter().find(|write| write["state"] == "unknown"), None);
    assert!(!origin.lines().contains(&"POST /down".into()));
    hosts.iter().for_each(|host| assert!(!host.process.stderr().contains(PASSWORD)));
}

#[tokio::test]
async fn a_gate_that_was_frozen_and_taken_for_dead_comes_back() {
    let (database, origin) = (Postgres::new().await, Origin::new(Wire::Plain).await);
    let [frozen, witness] = hosts(&database).await;
    let (api, open) = (witness.api(), frozen.api().open("record").await);
    let (slow, waiting, go) = in_flight(&origin, &open).await;
    let load = Load::new(&origin, std::slice::from_ref(&open)).await;
    flows(&origin, std::slice::from_ref(&open)).await;

    // Under load, it may well be inside a transaction.
    frozen.process.signal(Signal::SIGSTOP);
    witness.process.signal(Signal::SIGSTOP);
    let sql = "SELECT max(seen) < now() - interval '10 seconds' FROM instances";
    while database.query(sql) != "t" {
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    let thawed = Instant::now();
    witness.process.signal(Signal::SIGCONT);
    session_comes_to(&api, &open, "write_gate_lost").await;
    // The witness can't tell its own stall from everyone's, so it first gives the other time to beat.
    assert!(thawed.elapsed() >= Duration::from_secs(5));
    api.open("record").await.send(&slow).await.refused(403, "twin_of_unknown");
    go.cancel();
    frozen.process.signal(Signal::SIGCONT);

    waiting.answer().await.ok();
    session_comes_to(&api, &open, "open").await;
    flows(&origin, std::slice::from_ref(&open)).await;
    load.end().await;
    open.send(&slow).await.refused(403, "twin_of_unknown");
    has(&accounts_for_all(&witness, &origin).await[0], json!({"state": "unknown", "reason": "gate_died"}));
    let report = frozen.api().post(&open.path("/close"), json!({})).await.data();
    has(&report["writes"][0], json!({"state": "unknown"}));
    says(&report["coverage"]["notes"].to_string(), "dead");
}
