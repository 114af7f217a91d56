//! A home made by each released format opens whole. `tests/fixtures/README.md` says what is in them.

use std::{fs, path::Path};

use super::fleet;
use crate::{gate::judge, mcp, support::*};

fn copy(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        match entry.path() {
            folder if folder.is_dir() => copy(&folder, &to.join(entry.file_name())),
            file => drop(fs::copy(file, to.join(entry.file_name())).unwrap()),
        }
    }
}

/// With what its own release printed, beside it.
pub fn fixture(name: &str) -> Home {
    let home = Home::new();
    copy(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name), &home.path(""));
    home
}

#[tokio::test]
async fn a_home_of_format_1_keeps_its_report_receipts_ca_and_unknown_write() {
    let home = fixture("format-1");
    let (then, ca): (Value, _) = (home.read("report.json").parse().unwrap(), home.read("home/certs/ca.pem"));

    let now = home.run(&["session", "report", then["session"].as_str().unwrap(), "--json"]).await.json();

    assert_eq!(now, then);
    assert_eq!(home.ledger_states(), ["blocked", "sent", "unknown"]);
    let unknown = home.run(&["pending", "--unknown", "--json"]).await.json();
    home.run(&["resolve", unknown[0]["id"].as_str().unwrap(), "--applied"]).await.exits(0);
    let (origin, save) = shop().await;
    let gate = Gate::start(&home, "record", "").await;
    gate.send(&save).await.ok();
    gate.finish().await.exits(0);
    assert_eq!((origin.lines().len(), home.read("home/certs/ca.pem")), (1, ca));
    home.write("all.jsonl", &home.run(&["receipts", "export"]).await.exits(0).stdout);
    for export in ["receipts.jsonl", "all.jsonl"] {
        home.run(&["receipts", "verify", export, "--key", "key.pem"]).await.exits(0);
    }
}

/// All that the fixture of format 2 holds, wherever its ledger is.
async fn keeps_all_of_format_2(home: Home) {
    let report: Value = home.read("report.json").parse().unwrap();
    assert_eq!(fleet::told(&home, &["session", "report", report["session"].as_str().unwrap()]).await, report);
    let (rig, then) = (mcp::Rig { home: home.clone(), ..mcp::Rig::new() }, home.read("events.jsonl"));
    assert_eq!(rig.events().await, json_lines(&then));
    let mut receipts = json_lines(&home.read("receipts.jsonl"));
    receipts.pop();
    assert_eq!(fleet::receipts(&home).await, receipts);
    home.run(&["receipts", "verify", "receipts.jsonl", "--key", "key.pem"]).await.exits(0);

    let daemon = Daemon::start(&home, &[]).await;
    daemon.api().with(&home.read("token")).open("rehearse").await;
    daemon.stop().await.exits(0);

    let client = rig.gate("ask", "", &["--session", "chat", "--server", "notes"]).await;
    let first = mcp::Answer(home.read("result.json").parse().unwrap());
    client.call("write", json!({"text": "sent"})).await.replays(&first);
    client.call("crash", json!({"text": "lost"})).await.blocked("twin_of_unknown");
    let held = client.call("write", json!({"text": "held"})).await.held();
    says(&then, &held);
    rig.told(&["approve", &held]).await;
    client.call("write", json!({"text": "held"})).await.ran();
    client.finish().await;
    rig.ran(1);
    assert!(fleet::receipts(&home).await.len() > receipts.len());
}

#[tokio::test]
async fn a_home_of_format_2_keeps_its_record_token_and_tool_calls() {
    keeps_all_of_format_2(fixture("format-2")).await;
}

#[tokio::test]
async fn a_database_of_format_2_keeps_the_same() {
    let (database, home) = (Postgres::new().await, fixture("format-2"));
    fs::remove_file(home.path("home/ledger.db")).unwrap();
    database.restore(&home.path("postgres.sql"));
    keeps_all_of_format_2(database.serve(&home)).await;
}

#[tokio::test]
async fn a_calibration_of_format_1_still_lets_its_model_send() {
    let rig = judge::Rig::uncalibrated("openai-decisions").await;
    rig.home.write("judge.json", fixture("format-2").read("judge.json"));
    let gate = rig.gate("").await;
    rig.clears(&gate, &rig.save()).await;
    rig.stops(&gate, &rig.risky()).await;
}

#[tokio::test]
async fn a_home_from_a_newer_release_is_refused_untouched() {
    let newer_ledger = |home: &Home| home.ledger().pragma_update(None, "user_version", 99).unwrap();
    for make_newer in [newer_ledger, |home: &Home| home.write("home/format", "99\n")] {
        let home = fixture("format-2");
        home.run(&["pending"]).await.exits(0);
        make_newer(&home);
        let before = home.state();

        for command in [
            &["run", "--no-browser", "--do", "touch started"][..],
            &["serve"],
            &["mcp", "--", "touch", "started"],
            &["pending"],
            &["ca", "rotate"],
            &["receipts", "rotate"],
            &["receipts", "prune", "--before", "2999-01-01"],
            &["token", "create", "--agent", "bob"],
        ] {
            says(&home.run(command).await.exits(2).stderr, "format 99, from a newer writegate");
        }
        says(&home.run(&["doctor"]).await.exits(1).stdout, "format 99");

        assert!(home.state() == before && !home.has("started"));
    }
}

#[tokio::test]
async fn a_format_that_is_no_number_is_named() {
    let home = fixture("format-2");
    home.write("home/format", "two");
    says(&home.run(&["pending"]).await.exits(2).stderr, "format is damaged");
}
