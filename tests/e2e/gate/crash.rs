//! A gate that is killed. Whatever the origin saw is in the ledger, and a retry doubles nothing.

use std::{
    collections::{HashMap, HashSet},
    future::pending,
    time::Duration,
};

use futures_util::future::join_all;
use http_body_util::BodyExt;
use proptest::{
    prelude::Rng,
    test_runner::{RngAlgorithm, TestRng},
};

use crate::support::*;

/// Each write in the ledger, oldest first.
pub fn ledger(home: &Home) -> Vec<Value> {
    let ledger = home.ledger();
    let mut query = ledger.prepare("SELECT json FROM writes ORDER BY rowid").unwrap();
    let rows = query.query_map([], |row| row.get::<_, String>(0)).unwrap();
    rows.map(|json| json.unwrap().parse().unwrap()).collect()
}

pub async fn comes_to(home: &Home, state: &str) -> Value {
    until(state, || ledger(home).into_iter().find(|write| write["state"] == state)).await
}

pub async fn start(client: &Client, write: &Request) -> tokio::task::JoinHandle<hyper::Result<Reply>> {
    client.open(&write.url.to_string()).await.start(write.clone(), body::full(write.body.clone()))
}

pub fn route(write: &Value, verb: &str) -> String {
    format!("/v1/writes/{}/{verb}", write["id"].as_str().unwrap())
}

fn approver(gate: &Gate) -> Api {
    Api::new(&gate.env["WRITEGATE_URL"], &gate.process.home.approver_token())
}

async fn kill(gate: Gate) {
    gate.process.signal(Signal::SIGKILL);
    assert_eq!(gate.finish().await.code, None);
}

/// The receipts verify, and there is one for each change of state.
async fn chain_verifies(home: &Home) {
    let receipts = home.run(&["receipts", "export"]).await.exits(0).stdout.clone();
    let events = home.ledger().query_row("SELECT count(*) FROM events", [], |row| row.get::<_, u32>(0));
    assert!(receipts.lines().count() >= events.unwrap() as usize);
    home.write("receipts.jsonl", receipts);
    home.write("key.pem", &home.run(&["receipts", "key"]).await.exits(0).stdout);
    home.run(&["receipts", "verify", "receipts.jsonl", "--key", "key.pem"]).await.exits(0);
}

/// The approval that is waiting lets `write` pass once, and the next try is held again.
async fn passes_once(gate: Gate, origin: &Origin, write: &Request) {
    let home = gate.process.home.clone();
    origin.saw_nothing();
    gate.send(write).await.ok();
    let again = start(&gate.client(), write).await;
    approver(&gate).post(&route(&comes_to(&home, "held").await, "deny"), Value::Null).await.data();
    again.await.unwrap().unwrap().refused(403, "denied");

    gate.finish().await;
    origin.only();
    assert_eq!(home.ledger_states(), ["abandoned", "denied", "sent"]);
    chain_verifies(&home).await;
}

/// The write that was cut short is unknown, and `gate` refuses its retry.
async fn stays_unknown(gate: Gate, origin: &Origin, write: &Request) {
    let home = gate.process.home.clone();
    gate.send(write).await.refused(403, "twin_of_unknown");

    comes_to(&home, "unknown").await;
    gate.finish().await.exits(3);
    origin.only();
    has(&ledger(&home).into(), json!([{"state": "unknown", "reason": "gate_died"}, {"state": "blocked"}]));
    chain_verifies(&home).await;
}

#[tokio::test]
async fn killed_while_held_it_is_abandoned_and_may_be_approved_for_a_retry() {
    let (home, (origin, save)) = (Home::new(), shop().await);
    let gate = Gate::start(&home, "ask", "").await;
    let client = start(&gate.client(), &save).await;
    let held = comes_to(&home, "held").await;

    kill(gate).await;

    client.await.unwrap().unwrap_err();
    let gate = Gate::start(&home, "ask", "").await;
    has(&ledger(&home).into(), json!([{"state": "abandoned", "reason": "client_gone"}]));
    approver(&gate).post(&route(&held, "approve"), Value::Null).await.data();
    passes_once(gate, &origin, &save).await;
}

#[tokio::test]
async fn killed_once_approved_the_approval_serves_one_retry() {
    let (home, (origin, save)) = (Home::new(), shop().await);
    let (gate, other) = (Gate::start(&home, "ask", "").await, Gate::start(&home, "ask", "").await);
    let _client = start(&gate.client(), &save).await;
    let held = comes_to(&home, "held").await;
    // Stopped, it can't act on the approval. The lock keeps it from stopping inside a transaction.
    let lock = home.ledger();
    lock.execute_batch("BEGIN IMMEDIATE").unwrap();
    gate.process.signal(Signal::SIGSTOP);
    let status = format!("/proc/{}/status", gate.process.child.id().unwrap());
    until("the gate to stop", || std::fs::read_to_string(&status).unwrap().find("(stopped)")).await;
    drop(lock);
    let approved = approver(&other).post(&route(&held, "approve"), Value::Null).await.data();
    has(&approved, json!({"state": "approved", "reason": "approved"}));

    kill(gate).await;

    let gate = Gate::start(&home, "ask", "").await;
    has(&ledger(&home).into(), json!([{"state": "approved", "reason": "approved_for_retry"}]));
    passes_once(gate, &origin, &save).await;
    other.finish().await.exits(0);
}

#[tokio::test]
async fn killed_while_the_origin_has_the_request_it_is_unknown() {
    let (home, (origin, save)) = (Home::new(), shop().await);
    origin.on("/save", |_| pending());
    let gate = Gate::start(&home, "record", "").await;
    let _client = start(&gate.client(), &save).await;
    origin.sees("the write", |_| true).await;

    kill(gate).await;

    stays_unknown(Gate::start(&home, "record", "").await, &origin, &save).await;
}

#[tokio::test]
async fn a_gate_that_was_running_already_refuses_the_retry_at_once() {
    let (home, (origin, save)) = (Home::new(), shop().await);
    origin.on("/save", |_| pending());
    let (gate, other) = (Gate::start(&home, "record", "").await, Gate::start(&home, "record", "").await);
    let _client = start(&gate.client(), &save).await;
    origin.sees("the write", |_| true).await;
    origin.answers("/save", 200, &[], "ok");

    kill(gate).await;

    stays_unknown(other, &origin, &save).await;
}

#[tokio::test]
async fn killed_in_the_middle_of_an_upload_it_is_unknown() {
    let (home, origin) = (Home::new(), Origin::new(Wire::Both).await);
    let upload = post(origin.url("/upload")).body("application/octet-stream", vec![7; 4 << 20]);
    control(&origin, &upload).await;
    let gate = Gate::start(&home, "record", "").await;
    let (feed, body) = body::fed();
    let _client = gate.client().open(&origin.url("/")).await.start(upload.clone(), body);
    feed.data(upload.body.slice(..3 << 20));
    origin.sees("half of the upload", |seen| seen.size >= 2 * body::MIB).await;

    kill(gate).await;

    origin.sees("the upload break off", |seen| seen.whole == Some(false)).await;
    stays_unknown(Gate::start(&home, "record", "").await, &origin, &upload).await;
}

#[tokio::test]
async fn killed_with_the_answer_not_yet_recorded_it_is_unknown() {
    let (home, (origin, save)) = (Home::new(), shop().await);
    let gate = Gate::start(&home, "record", "").await;
    let (lock, answer) = (home.ledger(), origin.stalls("/save"));
    let client = start(&gate.client(), &save).await;
    origin.sees("the write", |_| true).await;
    lock.execute_batch("BEGIN IMMEDIATE").unwrap();
    answer.cancel();
    client.await.unwrap().unwrap().ok();

    kill(gate).await;

    drop(lock);
    stays_unknown(Gate::start(&home, "record", "").await, &origin, &save).await;
}

#[tokio::test]
async fn killed_with_the_answer_recorded_it_stays_sent() {
    let (home, (origin, save)) = (Home::new(), shop().await);
    let gate = Gate::start(&home, "record", "").await;
    gate.send(&save).await.ok();
    comes_to(&home, "sent").await;

    kill(gate).await;

    Gate::start(&home, "record", "").await.finish().await.exits(0);
    origin.only();
    has(&ledger(&home).into(), json!([{"state": "sent", "status": 200}]));
    chain_verifies(&home).await;
}

/// Makes one write after another, and makes again the one that got no answer.
struct Writer {
    url: String,
    answered: u32,
}

impl Writer {
    async fn until_cut_off(&mut self, mut gate: Connection) {
        loop {
            let write = post(format!("{}/{}", self.url, self.answered)).form("amount=12");
            let Ok(answer) = gate.stream(&write, body::full(write.body.clone())).await else { return };
            self.answered += 1;
            if answer.into_body().collect().await.is_err() {
                return;
            }
        }
    }
}

async fn approve_until_cut_off(api: &Api, mut gate: Connection) -> Option<()> {
    let mut call = async |method, path: &str| {
        let answer = gate.stream(&api.request(method, path), body::full("")).await.ok()?;
        serde_json::from_slice::<Value>(&answer.into_body().collect().await.ok()?.to_bytes()).ok()
    };
    loop {
        for write in call("GET", "/v1/pending").await?.as_array().unwrap() {
            if write["state"] == "held" {
                call("POST", &route(write, "approve")).await?;
            }
        }
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
}

#[tokio::test]
async fn killed_a_hundred_times_under_load_it_loses_nothing_and_doubles_nothing() {
    let (home, origin) = (Home::new(), Origin::new(Wire::Plain).await);
    let policy = json!({"name": "ask.toml", "text": format!("{LOOPBACK}\n[[ask]]\npath = '/asked/**'")});
    let mut writers = ["/asked/a", "/asked/b", "/free/a", "/free/b", "/free/c", "/free/d"]
        .map(|path| Writer { url: origin.url(path), answered: 0 });
    let mut moments = TestRng::from_seed(RngAlgorithm::ChaCha, &[5; 32]);

    for _ in 0..100 {
        let daemon = Daemon::start(&home, &[]).await;
        let (api, open) = (daemon.api(), json!({"mode": "record", "policy": policy, "no_browser": true}));
        let client = Session::new(api.post("/v1/sessions", open).await.data()).client();
        // All dial first: once the gate is dead, its ports may be anyone's.
        let connections = join_all(writers.iter().map(|writer| client.open(&writer.url))).await;
        let approvals = approve_until_cut_off(&api, Client::direct().open(&api.url).await);
        let load = join_all(writers.iter_mut().zip(connections).map(|(it, gate)| it.until_cut_off(gate)));
        let before = origin.connections();
        let killer = async {
            // Counted from the first sign of load, so that a slow machine is tested as well.
            while origin.connections() == before {
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
            tokio::time::sleep(Duration::from_millis((moments.next_u32() % 60).into())).await;
            daemon.process.signal(Signal::SIGKILL);
        };
        within("the clients to be cut off", async { tokio::join!(load, approvals, killer) }).await;
        assert_eq!(daemon.process.ends().await.code, None);
    }
    Daemon::start(&home, &[]).await.stop().await;

    let (writes, mut left) = (ledger(&home), HashMap::new());
    for write in &writes {
        match write["state"].as_str().unwrap() {
            "sent" | "unknown" => {
                assert_eq!(left.insert(write["url"].as_str().unwrap(), write), None, "again: {write:#}");
            }
            "approved" => assert_eq!(write["reason"], "approved_for_retry"),
            state => assert!(["abandoned", "blocked", "not_sent"].contains(&state), "{write:#}"),
        }
    }
    let mut arrived = HashSet::new();
    for seen in origin.seen() {
        let url = origin.url(&seen.path);
        let write = left.get(&*url).unwrap_or_else(|| panic!("{url} is neither sent nor unknown"));
        assert_eq!(write["approver"].is_string(), seen.path.starts_with("/asked"), "{write:#}");
        assert!(arrived.insert(url), "{} arrived twice", seen.path);
    }
    assert!(left.iter().all(|(url, write)| write["state"] == "unknown" || arrived.contains(*url)));
    // The kills did fall on writes at each stage, and the clients did retry.
    for reason in ["record", "approved", "gate_died", "twin_of_unknown"] {
        let count = writes.iter().filter(|write| write["reason"] == reason).count();
        println!("{reason}: {count}");
        assert!(count > 0, "no write ended as {reason}");
    }
    chain_verifies(&home).await;
}
