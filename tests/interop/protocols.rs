//! The real client of each protocol, in a browser: `tests/rigs/protocols` and `tests/rigs/next`.

use tokio::process::Command;

use crate::{
    app::App,
    chromium::{Chromium, rig},
    support::{LOOPBACK, Value, has, json, rule, says},
};

const CLIENTS: usize = 19;
const SENTENCE: &str = "Not sent by writegate";

fn rules() -> String {
    let sockets = [
        ("trpc", "/trpc"),
        ("signalr", "/hub/**"),
        ("phoenix", "/socket/*"),
        ("actioncable", "/cable"),
        ("ddp", "/websocket"),
        ("ddp", "/sockjs/**"),
    ];
    let reads = [
        ("trpc", "note.list"),
        ("connect", "notes.v1.Notes/List"),
        ("grpc-web", "notes.v1.Notes/List"),
        ("twirp", "notes.v1.Notes/List"),
        ("signalr", "list"),
        ("phoenix", "list"),
        ("actioncable", "list"),
        ("ddp", "list"),
    ];
    let sockets =
        sockets.map(|(name, path)| rule("sockets", &format!("protocol = '{name}'\npath = '{path}'")));
    let reads = reads.map(|(name, call)| rule("reads", &format!("protocol = '{name}'\ncalls = '{call}'")));
    sockets.concat() + &reads.concat() + &rule("reads", "protocol = 'odata'")
}

fn outcomes(result: &Value) -> &serde_json::Map<String, Value> {
    result.as_object().filter(|outcomes| outcomes.len() == CLIENTS).unwrap_or_else(|| panic!("{result:#}"))
}

#[tokio::test]
async fn each_client_reads_and_is_told_why_it_may_not_write() {
    let app =
        App::start(Chromium::wait_for_turn(&rules()).await, Command::new("node"), "protocols/app.mjs").await;

    let run = app.rehearse().await;

    assert_eq!(app.read("app/removed.json"), json!([]));
    for (client, outcome) in outcomes(&run.result) {
        assert!(outcome["read"] == "notes" && outcome["again"] == "notes", "{client}: {outcome}");
        // These two take any failed poll for a lost connection, and never read its body.
        let is_told = !matches!(client.as_str(), "phoenixPolling" | "ddpPolling");
        let error = outcome["write"]["error"].as_str().unwrap_or_default();
        assert!(error.contains(if is_told { SENTENCE } else { "disconnected" }), "{client}: {outcome}");
    }
    run.done.exits(3);
    has(&run.writes("work"), vec![json!({"state": "blocked"}); CLIENTS].into());

    let result = app.control().await;
    let removed = app.read("app/removed.json");
    for (client, outcome) in outcomes(&result) {
        assert_eq!(outcome["write"], "removed", "{client}");
        assert!(removed.as_array().unwrap().contains(&json!(client)), "{client}");
    }
}

#[tokio::test]
async fn each_client_takes_a_made_up_answer_for_a_success() {
    // This Twirp client refuses a field that its schema lacks, such as the made-up `id`.
    let answer = "path = '/twirp/notes.v1.Notes/Remove'\njson = { text = 'removed' }";
    let browser = Chromium::wait_for_turn(&(rules() + &rule("answers", answer))).await;
    let app = App::start(browser, Command::new("node"), "protocols/app.mjs").await;
    let clients = "trpc trpcBatch trpcStream trpcSocket connect connectStream grpcWeb grpcWebStream twirp signalr \
                   phoenix ddp ddpSockjs";
    let clients = Vec::from_iter(clients.split(' '));

    let run = app.rehearse_with(&["--simulate"], &clients).await;

    assert_eq!(app.read("app/removed.json"), json!([]));
    for client in &clients {
        let outcome = &run.result[client];
        assert!(outcome["again"] == "notes" && outcome["write"]["error"].is_null(), "{client}: {outcome}");
        assert!(!outcome["write"].is_null(), "{client}: {outcome}");
    }
    has(&run.writes("work"), vec![json!({"simulated": true}); clients.len()].into());
}

#[tokio::test]
async fn a_next_action_passes_by_its_id_and_another_throws_the_gates_sentence() {
    let browser = Chromium::wait_for_turn("").await;
    let build =
        Command::new("node").arg(rig("next/build.mjs")).arg(browser.home.path("app")).output().await.unwrap();
    assert!(build.status.success(), "{}", String::from_utf8_lossy(&build.stderr));
    let app = App::start(browser, Command::new("node"), "next/app.mjs").await;
    let (home, list) = (&app.browser.home, &app.read("app/actions.json")["list"]);
    let reads = rule("reads", &format!("protocol = 'next-action'\ncalls = {list}"));
    home.write("policy.toml", format!("{LOOPBACK}\n{reads}"));

    let run = app.rehearse().await;

    assert!(!home.has("app/removed"));
    has(&run.result, json!({"read": "notes", "again": "notes"}));
    says(&run.result["write"]["error"].to_string(), SENTENCE);
    has(&run.writes("work"), json!([{"state": "blocked", "method": "POST"}]));
    has(&app.control().await, json!({"write": "removed"}));
    assert!(home.has("app/removed"));
}
