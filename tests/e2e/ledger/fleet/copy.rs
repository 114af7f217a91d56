//! `writegate ledger copy`

use super::*;

const COPY: &[&str] = &["ledger", "copy"];

async fn events(home: &Home) -> Vec<Value> {
    json_lines(&home.run(&["events", "--json"]).await.exits(0).stdout)
}

#[tokio::test]
async fn a_copy_keeps_receipts_tokens_results_and_unknown_writes() {
    let (database, (origin, save), home) = (Postgres::new().await, shop().await, Home::new());
    let (daemon, pay) = (Daemon::start(&home, &[]).await, post(origin.url("/pay")).form("password=hunter2"));
    let (ann, open) = (daemon.agent("ann").await, daemon.api().open("record").await);
    origin.hangs_up("/pay");
    open.send(&save).await.ok();
    comes_to(&daemon.api(), &save, "sent").await;
    told(&home, &["receipts", "prune", "--before", "2999-01-01"]).await;
    told(&home, &["receipts", "rotate"]).await;
    open.send(&pay).await;
    daemon.stop().await.exits(0);
    let client = rig(home.clone()).gate("record", "", NAMED).await;
    let first = client.call("write", json!({"text": "a"})).await.ran();
    client.finish().await;
    let before = (receipts(&home).await, events(&home).await);

    database.serve(&home).run(COPY).await.exits(0);

    let (moved, other) = (database.serve(&home), rig(database.home()));
    for home in [&home, &moved, &other.home] {
        assert_eq!((receipts(home).await, events(home).await), before);
    }
    let daemon = Daemon::start(&moved, &[]).await;
    daemon.api().with(&ann.token).open("rehearse").await;
    let open = daemon.api().open("record").await;
    open.send(&pay).await.refused(403, "twin_of_unknown");
    open.send(&save).await.ok();
    daemon.stop().await.exits(0);
    rig(moved).gate("record", "", NAMED).await.call("write", json!({"text": "a"})).await.replays(&first);
    assert_eq!(origin.lines(), ["POST /save", "POST /pay", "POST /save"]);
    assert_eq!(receipts(&other.home).await.len(), before.0.len() + 4);
}

#[tokio::test]
async fn a_home_of_format_1_is_copied_with_its_report_and_receipts() {
    let database = Postgres::new().await;
    let (home, other) = (database.serve(&crate::ledger::formats::fixture("format-1")), database.home());
    let report: Value = home.read("report.json").parse().unwrap();

    home.run(COPY).await.exits(0);

    assert_eq!(home.ledger_states(), ["blocked", "sent", "unknown"]);
    let shown = other.run(&["session", "report", report["session"].as_str().unwrap(), "--json"]).await;
    assert_eq!(shown.json(), report);
    let then = json_lines(&home.read("receipts.jsonl"));
    assert_eq!(receipts(&other).await, then[..then.len() - 1]);
    let unknown = told(&other, &["pending", "--unknown"]).await;
    told(&other, &["resolve", unknown[0]["id"].as_str().unwrap(), "--applied"]).await;
    assert_eq!(receipts(&other).await.len(), then.len());
}

#[tokio::test]
async fn a_copy_that_is_refused_or_fails_copies_nothing() {
    let (database, (_origin, save), home) = (Postgres::new().await, shop().await, Home::new());
    let (moved, empty) = (database.serve(&home), database.home());
    let gate = Gate::start(&home, "record", "").await;
    gate.send(&save).await.ok();

    says(&home.run(COPY).await.exits(2).stderr, "WRITEGATE_LEDGER");
    says(&empty.run(COPY).await.exits(1).stderr, "ledger.db");
    assert!(!empty.has("home/ledger.db"));
    says(&moved.run(COPY).await.exits(1).stderr, "gate");
    gate.finish().await.exits(0);
    told(&empty, &["pending"]).await;
    database.query("ALTER TABLE receipts ADD CONSTRAINT no_room CHECK (false)");
    says(&moved.run(COPY).await.exits(1).stderr, "no_room");
    database.query("ALTER TABLE receipts DROP CONSTRAINT no_room");
    assert_eq!(told(&empty, &["session", "list"]).await, json!([]));

    moved.run(COPY).await.exits(0);
    says(&moved.run(COPY).await.exits(1).stderr, "already");
    assert_eq!(states(&receipts(&empty).await), ["sending", "sent"]);
}
