//! In ask a write waits for a person.

use super::{Held, asking, becomes, in_state, told};
use crate::support::*;

const NOBODY: &[&str] = &["--ask-timeout", "0"];

async fn approve_one_and_deny_one(home: &Home, client: &Client) {
    let (origin, save) = shop().await;
    let first = Held::new(home, client, &save).await;
    let second = Held::new(home, client, &save).await;
    let ids = [first.id.clone(), second.id.clone()];
    let body = json!({"text": "title=New"});
    let pending = ids.each_ref().map(|id| json!({"id": id, "state": "held", "reason": "ask", "body": body}));
    has(&told(home, &["pending"]).await, json!(pending));
    origin.saw_nothing();

    second.rule("approve").await.ok();
    first.rule("deny").await.refused(403, "denied");

    for (ruling, id) in ["approve", "deny"].iter().flat_map(|ruling| ids.iter().map(move |id| (ruling, id))) {
        says(&home.run(&[ruling, id]).await.exits(1).stderr, id);
    }
    assert_eq!(told(home, &["pending"]).await, json!([]));
    assert_eq!(origin.only().body, save.body);
}

#[tokio::test]
async fn approve_and_deny_work_on_a_run_with_no_daemon() {
    let home = Home::new();
    let gate = asking(&home, "", &[]).await;

    approve_one_and_deny_one(&home, &gate.client()).await;

    let writes = gate.finish().await.exits(3).writes();
    has(&json!(writes), json!([{"state": "denied"}, {"state": "sent", "reason": "approved", "status": 200}]));
    assert!(writes.iter().all(|write| write["approver"].is_string()), "{writes:#?}");
}

#[tokio::test]
async fn approve_and_deny_work_on_a_daemons_session_and_on_a_run_beside_it() {
    let daemon = Daemon::new().await;
    approve_one_and_deny_one(&daemon.home, &daemon.open("ask", "").await.client()).await;
    let gate = asking(&daemon.home, "", &[]).await;
    approve_one_and_deny_one(&daemon.home, &gate.client()).await;
}

#[tokio::test]
async fn a_hold_expires_and_with_nobody_there_nothing_is_held() {
    for (seconds, state, reason) in [("1", "expired", "ask_timeout"), ("0", "blocked", "nobody_to_ask")] {
        let ((origin, save), home) = (shop().await, Home::new());
        let gate = asking(&home, "", &["--ask-timeout", seconds]).await;

        let reply = gate.send(&save).await;

        reply.refused(403, reason);
        home.run(&["approve", reply.header("writegate-id")]).await.exits(1);
        has(&gate.finish().await.exits(3).json(), json!({"writes": [{"state": state}]}));
        origin.saw_nothing();
    }
}

#[tokio::test]
async fn reads_go_on_and_noise_never_asks() {
    let ((origin, save), home) = (shop().await, Home::new());
    let gate = asking(&home, &rule("noise", "path = '/layout'"), &[]).await;
    let held = Held::new(&home, &gate.client(), &save).await;

    arrives(&gate.client(), &origin, &[get(origin.url("/page"))]).await;
    let noise =
        [post(origin.url("/layout")).form("a=1"), post(origin.url("/ping")).body("text/ping", "PING")];
    blocked(&gate.client(), &origin, "noise", &noise).await;

    has(&told(&home, &["pending"]).await, json!([{"id": held.id}]));
    held.rule("approve").await.ok();
    gate.finish().await.exits(0);
}

#[tokio::test]
async fn a_session_holds_a_hundred_writes_at_most() {
    let ((origin, save), home) = (shop().await, Home::new());
    let gate = asking(&home, "", &[]).await;
    let Connection::H2(shared) = gate.client().open(&origin.url("/")).await else { panic!("not h2") };
    let _clients = [(); 100].map(|()| Connection::H2(shared.clone()).start(save.clone(), body::full("a=1")));
    until("the holds", || (in_state(&home, "held").len() == 100).then_some(())).await;

    blocked(&gate.client(), &origin, "too_many_holds", &[save]).await;
}

/// With nobody to ask, a write that would be held is refused as `nobody_to_ask`.
#[tokio::test]
async fn rules_apply_in_their_order_under_each_floor() {
    let rules =
        [("deny", "/deny/**"), ("sign_in", "/**/in"), ("ask", "/**/ask/**"), ("allow", "/**/allow/**")];
    let rules = rules.map(|(section, path)| rule(section, &format!("path = '{path}'"))).concat()
        + &rule("noise", "path = '/**/noise'");
    let paths = ["/deny/in", "/ask/in", "/ask/allow/noise", "/allow/noise", "/noise", "/plain"];
    let (sent, held) = ("sent", "nobody_to_ask");
    let record = ["deny_rule", sent, held, sent, sent, sent];
    let ask = ["deny_rule", sent, held, sent, "noise", held];
    let rehearse = ["deny_rule", sent, "rehearse", "rehearse", "blocked", "rehearse"];
    // The floor, whether the rules are the host's, the mode asked for, and what becomes of each path.
    let cases = [
        ("off", false, "off", ["deny_rule", sent, sent, sent, sent, sent]),
        ("off", false, "record", record),
        ("off", false, "ask", ask),
        ("off", false, "rehearse", rehearse),
        ("record", false, "off", record),
        ("record", false, "ask", ask),
        ("ask", true, "record", ask),
        ("ask", false, "record", ["deny_rule", held, held, "blocked", "blocked", held]),
        ("rehearse", true, "ask", rehearse),
        ("rehearse", false, "ask", ["deny_rule", "rehearse", "rehearse", "blocked", "blocked", "rehearse"]),
    ];
    let origin = Origin::new(Wire::Plain).await;
    for (floor, are_hosts, mode, fates) in cases {
        let mut home = Home::new().with("WRITEGATE_FLOOR", floor);
        if are_hosts {
            home = home.with("WRITEGATE_POLICY", &home.policy(&rules));
        }
        let own = if are_hosts { "" } else { &rules };
        let gate =
            Gate::run(&home, own, &[&["--mode", mode, "--keep-going", "--do", WAIT], NOBODY].concat()).await;
        for (path, fate) in paths.into_iter().zip(fates) {
            let reply = gate.send(&post(origin.url(path)).form("a=1")).await;
            let case = format!("{path} in {mode} under {floor} (host's rules: {are_hosts}): {reply:?}");
            assert_eq!(origin.take().len(), usize::from(fate == sent), "{case}");
            assert!([sent, "blocked"].contains(&fate) || reply.json()["reason"] == fate, "{case}");
        }
    }
}

#[tokio::test]
async fn an_ask_rule_holds_a_write_in_record() {
    let ((origin, save), home) = (shop().await, Home::new());
    let gate = Gate::start(&home, "record", &rule("ask", "fields = { title = 'N*' }")).await;
    arrives(&gate.client(), &origin, &[post(origin.url("/save")).form("title=Old")]).await;

    let held = Held::new(&home, &gate.client(), &save).await;

    has(&told(&home, &["pending"]).await, json!([{"reason": "ask_rule"}]));
    origin.saw_nothing();
    held.rule("approve").await.ok();
    origin.only();
}

#[tokio::test]
async fn no_agents_token_approves_denies_or_resolves() {
    let is_powerless = async |home: &Home, client: Client, tokens: &[&str]| {
        let (origin, save) = shop().await;
        let held = Held::new(home, &client, &save).await;
        let id = held.id.as_str();
        for agent in tokens.iter().map(|token| home.with("WRITEGATE_TOKEN", token)) {
            has(&told(&agent, &["pending"]).await, json!([{"id": id}]));
            for command in [&["approve", id][..], &["deny", id], &["resolve", id, "--applied"]] {
                says(&agent.run(command).await.exits(1).stderr, "approver");
            }
        }
        origin.saw_nothing();
        held.rule("approve").await.ok();
    };

    let home = Home::new();
    let gate = asking(&home, "", &[]).await;
    is_powerless(&home, gate.client(), &[&gate.env["WRITEGATE_TOKEN"]]).await;

    let daemon = Daemon::new().await;
    let ann = daemon.agent("ann").await;
    let session = ann.open("ask").await;
    is_powerless(&daemon.home, session.client(), &[&ann.token, &session.token]).await;
}

#[tokio::test]
async fn a_run_waits_for_held_work_before_its_next_operation() {
    let ((origin, save), home) = (shop().await, Home::new());
    let mut gate =
        Gate::run(&home, "", &["--mode", "ask", "--do", &format!("{WAIT}; touch 0"), "--do", "touch 1"])
            .await;
    let held = Held::new(&home, &gate.client(), &save).await;
    gate.process.child.stdin.take();
    until("the first operation to end", || home.has("0").then_some(())).await;

    told(&home, &["deny", &held.id]).await;

    gate.finish().await.exits(3);
    assert!(!home.has("1"));
    origin.saw_nothing();
}

#[tokio::test]
async fn a_socket_and_each_of_its_messages_is_held() {
    let (origin, home) = (Origin::new(Wire::Both).await, Home::new());
    let gate = asking(&home, "", &[]).await;
    let next_held = async || until("a hold", || in_state(&home, "held").pop()).await;
    let client = gate.client();
    let (mut link, ()) = tokio::join!(Link::open(&client, &origin, "/live", &[]), async {
        let handshake = next_held().await;
        origin.saw_nothing();
        told(&home, &["approve", &handshake]).await;
    });

    link.page.send("first").await;
    link.page.send("second").await;

    let first = next_held().await;
    link.down("news").await;
    has(&told(&home, &["pending"]).await, json!([{"channel": "message", "body": {"text": "first"}}]));
    told(&home, &["approve", &first]).await;
    assert_eq!(link.site.text().await, "first");
    becomes(&home, &first, "sent").await;
    told(&home, &["deny", &next_held().await]).await;
    link.was_cut().await;
}
