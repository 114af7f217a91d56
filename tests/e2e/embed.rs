//! The gate as a library.

use std::{
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
};

use writegate::embed::{Call, Gate, Outcome};

use crate::support::{Home, has, json, says};

#[tokio::test]
async fn the_example_runs_its_tool_once_and_leaves_receipts() {
    let home = Home::new();
    let example = Path::new(env!("CARGO_BIN_EXE_writegate")).with_file_name("examples/embed");

    let output = std::process::Command::new(example).env("WRITEGATE_HOME", home.path("home")).output();

    let printed = String::from_utf8(output.expect("`cargo test` builds the examples").stdout).unwrap();
    assert_eq!(printed.matches("refunding").count(), 1, "{printed}");
    for line in
        ["refunding 20\n20: Ran(", "20: Replayed(Some(", "reason: \"denied\"", "reason: \"no_permit\""]
    {
        says(&printed, line);
    }
    assert_eq!(home.ledger_states(), ["blocked", "denied", "replayed", "sent"]);
    home.verified_export().await;
}

#[tokio::test]
async fn a_person_can_approve_what_the_program_leaves_and_an_error_is_not_run_again() {
    let (home, runs) = (Home::new(), Arc::new(AtomicUsize::new(0)));
    let builder = Gate::builder("own").home(home.path("home")).mode("ask");
    let gate = builder.approver(async |_| None).open().await.unwrap();
    let call = async || {
        let runs = runs.clone();
        let tool = async move |_| Err(format!("run {}", runs.fetch_add(1, SeqCst)));
        gate.call(Call::new("bot", "chat", "send", Default::default()), tool).await
    };

    let Outcome::Refused { id: Some(id), .. } = call().await else { panic!("not held") };
    has(&home.run(&["pending", "--json"]).await.json(), json!([{"id": id, "url": "mcp://own/send"}]));
    home.run(&["approve", &id]).await.exits(0);

    assert!(matches!(call().await, Outcome::Failed(error) if error == "run 0"));
    assert!(matches!(call().await, Outcome::Refused { reason, .. } if reason == "twin_of_unknown"));
    assert_eq!(runs.load(SeqCst), 1);
    gate.close().await;
}

#[tokio::test]
async fn a_bad_policy_names_its_line() {
    let opened =
        Gate::builder("own").home(Home::new().path("home")).policy("\n[[permits]]\ntol = 'a'").open();
    says(&opened.await.err().unwrap().to_string(), "policy:3: unknown key `tol`");
}
