//! `run --learn --accept-likely`, and `policy suggest`, which drafts the same rules.

use std::collections::BTreeMap;

use base64::{Engine, engine::general_purpose::STANDARD};

use crate::support::*;

const LEARN: [&str; 6] = ["--learn", "learnt.toml", "--accept-likely", "--json", "--do", WAIT];

fn likely_reads(origin: &Origin) -> Vec<Request> {
    vec![
        post(origin.url("/api/runs/search")).json(json!({"filter": "", "update_time": 1})),
        post(origin.url("/api/flows/count")).json(json!({})),
        post(origin.url("/api/runs/history")).json(json!({"start": 1, "end": 9, "interval": 2})),
        post(origin.url("/ajax.php")).form("action=query-attachments&post_id=0"),
        post(origin.url("/index.php?action=submit")).form("text=Pears&wpPreview=Show+preview"),
        post(origin.url("/notes.v1.Notes/ListNotes")).header("connect-protocol-version", "1").json(json!({})),
        post(origin.url("/graphql")).json(json!({"query": "{ notes { id } }"})),
        post(origin.url("/login")).form("user=ann&password=quince-Orchard-71"),
        post(origin.url("/oauth/token")).form("grant_type=refresh_token&refresh_token=Zk32ejumxswev5Qp"),
    ]
}

fn near_misses(origin: &Origin) -> Vec<Request> {
    vec![
        post(origin.url("/api/runs/getOrCreate")).json(json!({})),
        post(origin.url("/api/saved-search")).json(json!({"name": "Mine"})),
        post(origin.url("/api/shifts/history")).json(json!({"start": 1, "end": 9})),
        post(origin.url("/api/load-backup")).json(json!({})),
        post(origin.url("/ajax.php")).form("action=delete-post&id=1"),
        post(origin.url("/index.php?action=submit")).form("text=Pears&wpSave=Save"),
        post(origin.url("/index.php?action=submit")).form("text=Pears&wpPreview=Show+preview&wpSave=Save"),
        post(origin.url("/notes.v1.Notes/UpdateNote"))
            .header("connect-protocol-version", "1")
            .json(json!({})),
        post(origin.url("/graphql")).json(json!({"query": "mutation { clear }"})),
        post(origin.url("/users")).form("user=ann&password=quince-Orchard-71"),
        post(origin.url("/api/flows/count")).header("x-http-method-override", "DELETE").json(json!({})),
    ]
}

#[tokio::test]
async fn a_rule_applies_at_once_and_in_later_runs_and_lets_no_near_miss_pass() {
    let (origin, home) = (Origin::new(Wire::Both).await, Home::new());
    let learning = Gate::run(&home, "", &LEARN).await;
    arrives(&learning.client(), &origin, &likely_reads(&origin)).await;
    blocked(&learning.client(), &origin, "rehearse", &near_misses(&origin)).await;
    let report = learning.finish().await.exits(3).json();
    assert_eq!(report["coverage"]["complete"], true, "{report:#}");

    let rules = home.read("learnt.toml");
    assert_eq!(rules.matches("# Learnt from POST ").count(), likely_reads(&origin).len(), "{rules}");
    assert!(!rules.contains("quince") && !rules.contains("Zk32"), "{rules}");
    let later = Gate::start(&home, "rehearse", &rules).await;
    arrives(&later.client(), &origin, &likely_reads(&origin)).await;
    blocked(&later.client(), &origin, "rehearse", &near_misses(&origin)).await;
}

#[tokio::test]
async fn a_guess_loosens_nothing_until_it_is_accepted_and_suggest_drafts_it() {
    let (origin, home) = (Origin::new(Wire::Both).await, Home::new());
    let gate = Gate::run(&home, "", &["--learn", "learnt.toml", "--json", "--do", WAIT]).await;
    for request in likely_reads(&origin).iter().chain(&near_misses(&origin)) {
        gate.send(request).await;
    }
    origin.saw_nothing();
    let done = gate.finish().await;
    says(&done.output(), "no terminal to ask on");
    assert_eq!(home.read("learnt.toml"), "");
    says(&done.json()["coverage"]["notes"].to_string(), "/api/runs/search was blocked, and is likely a read");

    let draft = home.run(&["policy", "suggest"]).await.exits(0).output();
    let gate = Gate::start(&home, "rehearse", &draft).await;
    arrives(&gate.client(), &origin, &likely_reads(&origin)).await;
    blocked(&gate.client(), &origin, "rehearse", &near_misses(&origin)).await;
}

#[tokio::test]
async fn a_heartbeat_becomes_noise_and_is_never_sent() {
    let (origin, home) = (Origin::new(Wire::Both).await, Home::new());
    let gate = Gate::run(&home, "", &LEARN).await;
    blocked(&gate.client(), &origin, "rehearse", &[post(origin.url("/ajax")).form("action=heartbeat")]).await;
    has(&gate.finish().await.exits(0).json()["writes"], json!([{"kind": "noise"}]));
    says(&home.read("learnt.toml"), "[[noise]]");
}

#[tokio::test]
async fn rules_are_added_to_a_file_however_it_was_saved() {
    let own = "# Mine\nsecret_fields = ['iban']";
    let utf16 = [0xfeff].into_iter().chain(own.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    let files: [Vec<u8>; 4] =
        [own.into(), own.replace('\n', "\r\n").into(), format!("\u{feff}{own}\n").into(), utf16];
    for file in files {
        let (origin, home) = (Origin::new(Wire::Both).await, Home::new());
        home.write("learnt.toml", &file);
        let gate = Gate::run(&home, "", &LEARN).await;
        arrives(&gate.client(), &origin, &likely_reads(&origin)[..1]).await;
        gate.finish().await.exits(0);
        says(&home.read("learnt.toml"), "secret_fields = ['iban']");
        let checked = home.run(&["policy", "check", "--json", "learnt.toml"]).await.exits(0).json();
        assert_eq!(checked["loosening"].as_array().unwrap().len(), 1);
    }
}

#[tokio::test]
async fn a_file_that_can_take_no_rule_is_refused_at_the_start() {
    let home = Home::new();
    for (text, cause) in [("reads = [{ host = 'a.test' }]", "[[reads]]"), ("reads = ", "learnt.toml")] {
        home.write("learnt.toml", text);
        let done = home.run(&["run", "--no-browser", "--learn", "learnt.toml", "--", "true"]).await;
        says(&done.exits(2).output(), cause);
        assert_eq!(home.read("learnt.toml"), text);
    }
}

#[tokio::test]
async fn no_rule_is_learnt_against_one_of_the_policy() {
    let (origin, home) = (Origin::new(Wire::Both).await, Home::new());
    let gate = Gate::run(&home, &rule("writes", "path = '/api/**'"), &LEARN).await;
    blocked(&gate.client(), &origin, "rehearse", &likely_reads(&origin)[..2]).await;
    gate.finish().await.exits(3);
    assert_eq!(home.read("learnt.toml"), "");
}

/// Each app's HTTP requests, with their labels.
fn captured(origin: &Origin) -> BTreeMap<String, Vec<(Request, String)>> {
    let parse = |text: &str| text.parse::<Value>().unwrap();
    let captured = parse(include_str!("../../rigs/captured/captured.json"));
    let requests = parse(include_str!("../../rigs/captured/requests.json"));
    let mut by_app = BTreeMap::<_, Vec<_>>::new();
    for case in [&captured, &requests["requests"]].into_iter().flat_map(|list| list.as_array().unwrap()) {
        let text = |key: &str| case[key].as_str();
        if text("method") == Some("MESSAGE") {
            continue;
        }
        let url: http::Uri = text("url").unwrap().parse().unwrap();
        let mut sent = request(text("method").unwrap(), origin.url(url.path_and_query().unwrap().as_str()));
        for (name, value) in case["headers"].as_object().unwrap() {
            sent = sent.header(name, value.as_str().unwrap());
        }
        if case["headers"].get("upgrade").is_some() {
            sent = sent.header("connection", "Upgrade").header("sec-websocket-version", "13");
            sent = sent.header("sec-websocket-key", "dGhlIHNhbXBsZSBub25jZQ==");
        }
        sent.body = match text("body_base64") {
            Some(body) => STANDARD.decode(body).unwrap().into(),
            None => text("body").unwrap_or_default().to_owned().into(),
        };
        let label = text("truth").or(text("label")).unwrap().to_owned();
        by_app.entry(text("app").unwrap().to_owned()).or_default().push((sent, label));
    }
    by_app
}

/// All the apps share one origin, so each write also meets the rules of every other app.
#[tokio::test]
async fn no_captured_write_passes_under_any_learnt_rule() {
    let (origin, home) = (Origin::new(Wire::Plain).await, Home::new());
    let all: Vec<_> = captured(&origin).into_values().flatten().collect();
    for (request, _) in all.iter().filter(|(_, label)| label == "write") {
        control(&origin, request).await;
    }
    let gate = Gate::run(&home, "", &LEARN).await;
    let mut missed_reads = Vec::new();
    for (request, label) in all.iter().chain(&all) {
        gate.send(request).await;
        let has_arrived = !origin.take().is_empty();
        assert!(
            label != "write" || !has_arrived,
            "{} {}\n{}",
            request.method,
            request.url,
            home.read("learnt.toml")
        );
        missed_reads.extend((label == "read" && !has_arrived).then_some(&request.url));
    }
    let reads = 2 * all.iter().filter(|(_, label)| label == "read").count();
    assert!(missed_reads.len() * 10 <= reads, "of {reads}: {missed_reads:#?}");
}

#[tokio::test]
async fn only_an_approver_learns_or_answers() {
    let daemon = Daemon::new().await;
    let ann = daemon.agent("ann").await;
    let learn = json!({"no_browser": true, "learn": {"file": {"name": "a.toml", "text": ""}}});
    says(&ann.call("POST", "/v1/sessions", learn).await.problem(403, "forbidden"), "learn rules");
    let answer = json!({"number": 1, "answer": "accept"});
    ann.call("POST", &ann.open("rehearse").await.path("/proposals"), answer).await.problem(403, "forbidden");
}

#[tokio::test]
async fn the_socket_that_taught_a_rule_is_read_in_its_protocol() {
    let (origin, home) = (Origin::new(Wire::Both).await, Home::new());
    let gate = Gate::run(&home, "", &LEARN).await;
    let mut link = Link::open(&gate.client(), &origin, "/socket.io/?EIO=4&transport=websocket", &[]).await;
    link.up("40").await;
    link.page.send(r#"421["delete",7]"#).await;
    says(&link.page.text().await, "Not sent by writegate");
    link.up("3").await;
}
