//! A ledger that takes nothing. No write is sent, reads go on, and the gate recovers with it.

use std::{fs, io::Write, path::PathBuf, process::Stdio};

use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
};

use super::crash::{comes_to, ledger, route, start};
use crate::support::*;

/// A daemon whose home is on a tmpfs of 8 MiB. That is mounted in a user namespace of the daemon's
/// own, so it takes no root and goes with the process.
struct Cramped {
    api: Api,
    /// The tmpfs, as the test reaches it.
    disk: PathBuf,
    _daemon: (Child, Home),
}

impl Cramped {
    async fn start() -> Self {
        let home = Home::new();
        let script = r#"mkdir disk && mount -t tmpfs -o size=8m tmpfs disk && exec "$0" serve --json"#;
        let plain = home.with("WRITEGATE_HOME", home.path("disk/home").to_str().unwrap()).command();
        let mut command = Command::new("unshare");
        command.args(["--map-root-user", "--mount", "sh", "-c", script]).arg(plain.as_std().get_program());
        command.env_clear().envs(plain.as_std().get_envs().filter_map(|(name, value)| Some((name, value?))));
        command.current_dir(home.path("")).stdin(Stdio::null()).stdout(Stdio::piped()).kill_on_drop(true);
        let mut daemon = command.spawn().unwrap();
        let mut lines = BufReader::new(daemon.stdout.as_mut().unwrap()).lines();
        let ready = within("the daemon to be ready", lines.next_line()).await.unwrap();
        let ready: Value = ready.expect("this test needs user namespaces").parse().unwrap();
        let disk = PathBuf::from(format!("/proc/{}/cwd/disk", daemon.id().unwrap()));
        let key = fs::read_to_string(disk.join("home/keys/approver.key")).unwrap();
        let api = Api::new(ready["url"].as_str().unwrap(), &format!("wg_approver_{}", key.trim()));
        Self { api, disk, _daemon: (daemon, home) }
    }

    async fn open(&self, mode: &str) -> (Session, Client) {
        let session = self.api.open(mode).await;
        let ca = fs::read_to_string(self.disk.join("home/certs/ca.pem")).unwrap();
        let client = Client::through(session.proxy(), ca);
        (session, client)
    }

    fn fill(&self) {
        let mut ballast = fs::File::create(self.disk.join("ballast")).unwrap();
        assert_eq!(ballast.write_all(&vec![1; 8 << 20]).unwrap_err().kind(), std::io::ErrorKind::StorageFull);
    }

    fn make_room(&self) {
        fs::remove_file(self.disk.join("ballast")).unwrap();
    }

    /// Waits until the list at `path` has a write that passes `test`.
    async fn lists(&self, path: &str, test: impl Fn(&Value) -> bool) -> Value {
        within(path, async {
            loop {
                let data = self.api.get(path).await.data();
                let writes = data.get("writes").unwrap_or(&data).as_array().unwrap();
                match writes.iter().find(|write| test(write)) {
                    Some(write) => return write.clone(),
                    None => tokio::time::sleep(std::time::Duration::from_millis(20)).await,
                }
            }
        })
        .await
    }

    async fn close(&self, session: &Session) -> Value {
        self.api.post(&session.path("/close"), json!({})).await.data()
    }
}

#[track_caller]
fn refused_because(reply: &Reply, cause: &str) {
    assert!(reply.status >= 400 && reply.json()["reason"] == "ledger_unavailable", "{reply:?}");
    says(reply.json()["message"].as_str().unwrap(), cause);
}

#[tokio::test]
async fn with_the_disk_full_nothing_is_sent_until_there_is_room() {
    let (gate, (origin, save)) = (Cramped::start().await, shop().await);
    let ((session, recording), (_, asking)) = (gate.open("record").await, gate.open("ask").await);
    gate.fill();

    for client in [&recording, &asking] {
        refused_because(&client.send(&save).await, "disk is full");
        client.send(&get(origin.url("/"))).await.ok();
    }
    gate.make_room();
    recording.send(&save).await.ok();

    assert_eq!(origin.lines(), ["GET /", "GET /", "POST /save"]);
    let report = gate.close(&session).await;
    has(&report["writes"], json!([{"state": "blocked", "reason": "ledger_unavailable"}, {"state": "sent"}]));
    says(&report["coverage"]["notes"].to_string(), "disk is full");
}

#[tokio::test]
async fn an_approval_that_the_disk_cannot_take_sends_nothing() {
    let (gate, (origin, save)) = (Cramped::start().await, shop().await);
    let (_, client) = gate.open("ask").await;
    let waiting = start(&client, &save).await;
    let approve = route(&gate.lists("/v1/pending", |_| true).await, "approve");
    gate.fill();

    let refusal = gate.api.post(&approve, Value::Null).await;

    assert!(refusal.status >= 500, "{refusal:?}");
    says(refusal.text(), "disk is full");
    origin.saw_nothing();
    gate.make_room();
    gate.api.post(&approve, Value::Null).await.data();
    waiting.await.unwrap().unwrap().ok();
    origin.only();
}

#[tokio::test]
async fn an_upload_that_the_disk_cannot_hold_is_refused() {
    let (gate, origin) = (Cramped::start().await, Origin::new(Wire::Both).await);
    let upload = post(origin.url("/upload")).body("application/octet-stream", vec![7; 9 << 20]);
    control(&origin, &upload).await;
    let (_, client) = gate.open("ask").await;

    let reply = client.send(&upload).await;

    reply.refused(403, "spool_unavailable");
    says(reply.text(), "No space left");
    origin.saw_nothing();
}

#[tokio::test]
async fn an_outcome_that_the_disk_could_not_take_is_recorded_when_there_is_room() {
    let (gate, (origin, save)) = (Cramped::start().await, shop().await);
    let (_, client) = gate.open("record").await;
    let (_, other) = gate.open("record").await;
    let ballast = gate.disk.join("ballast");
    origin.on("/save", move |_| {
        fs::write(&ballast, vec![1; 8 << 20]).unwrap_err();
        std::future::ready(Err(std::io::Error::other("hung up")))
    });

    has(&client.send(&save).await.json(), json!({"state": "unknown"}));
    refused_because(&client.send(&save).await, "disk is full");
    gate.make_room();

    gate.lists("/v1/unknown", |write| write["reason"] == "answer_lost").await;
    client.send(&save).await.refused(403, "twin_of_unknown");
    other.send(&save).await.refused(403, "twin_of_unknown");
    origin.only();
}

#[tokio::test]
async fn with_the_ledger_locked_nothing_is_sent_until_it_is_free() {
    let (home, (origin, save)) = (Home::new(), shop().await);
    let gate = Gate::start(&home, "record", "").await;
    let lock = home.ledger();
    lock.execute_batch("BEGIN IMMEDIATE").unwrap();

    let waiting = start(&gate.client(), &save).await;
    gate.send(&get(origin.url("/"))).await.ok();
    assert!(!waiting.is_finished(), "the read waited for the write");
    refused_because(&waiting.await.unwrap().unwrap(), "locked");
    drop(lock);
    gate.send(&save).await.ok();

    assert_eq!(origin.lines(), ["GET /", "POST /save"]);
    has(&gate.finish().await.exits(3).json()["writes"], json!([{"state": "blocked"}, {"state": "sent"}]));
}

/// Has SQLite refuse every change of a write's state, until the trigger is dropped.
const UNWRITABLE: &str =
    "CREATE TRIGGER unwritable BEFORE UPDATE ON writes BEGIN SELECT RAISE(FAIL, 'unwritable'); END";

#[tokio::test]
async fn an_approved_write_whose_intent_cannot_be_recorded_is_not_sent() {
    let (home, (origin, save)) = (Home::new(), shop().await);
    let gate = Gate::start(&home, "ask", "").await;
    let waiting = start(&gate.client(), &save).await;
    let held = comes_to(&home, "held").await;
    let no_intents = UNWRITABLE.replace("BEGIN", "WHEN NEW.state = 'sending' BEGIN");
    home.ledger().execute_batch(&no_intents).unwrap();

    home.run(&["approve", held["id"].as_str().unwrap()]).await;

    refused_because(&waiting.await.unwrap().unwrap(), "unwritable");
    gate.finish().await.exits(3);
    origin.saw_nothing();
    has(&ledger(&home).into(), json!([{"state": "not_sent", "reason": "ledger_unavailable"}]));
}

#[tokio::test]
async fn an_answer_that_the_ledger_refused_is_in_it_when_the_session_ends() {
    let (home, (origin, save)) = (Home::new(), shop().await);
    let gate = Gate::start(&home, "record", "").await;
    let answer = origin.stalls("/save");
    let waiting = start(&gate.client(), &save).await;
    origin.sees("the write", |_| true).await;
    home.ledger().execute_batch(UNWRITABLE).unwrap();
    answer.cancel();
    waiting.await.unwrap().unwrap().ok();
    let notes = "SELECT 1 FROM sessions WHERE json LIKE '%unwritable%'";
    until("the gate to note the failure", || home.ledger().query_row(notes, [], |_| Ok(())).ok()).await;

    refused_because(&gate.send(&save).await, "unwritable");
    home.ledger().execute_batch("DROP TRIGGER unwritable").unwrap();
    gate.finish().await;

    origin.only();
    has(&ledger(&home).into(), json!([{"state": "sent", "status": 200}]));
}
