//! A home made by each released format opens whole. `tests/fixtures/README.md` says what is in them.

use std::{fs, path::Path};

use crate::support::*;

fn copy(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        match entry.path() {
            folder if folder.is_dir() => copy(&folder, &to.join(entry.file_name())),
            file => drop(fs::copy(file, to.join(entry.file_name())).unwrap()),
        }
    }
}

/// With the report and the public key that its own release printed, beside it.
fn fixture(name: &str) -> Home {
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
