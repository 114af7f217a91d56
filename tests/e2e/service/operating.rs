//! Health, metrics, logs, retention, reloading and stopping.

use crate::{
    ledger::fleet::{Waiting, comes_to, eventually, hold, receipts},
    support::*,
};

/// With no token.
async fn fetch(daemon: &Daemon, path: &str) -> Reply {
    Client::direct().send(&get(format!("{}{path}", daemon.url))).await
}

/// The sum of the series whose lines start so.
async fn metric(daemon: &Daemon, start: &str) -> u64 {
    let reply = fetch(daemon, "/metrics").await;
    let lines = reply.text().lines().filter(|line| line.starts_with(start));
    lines.map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap()).sum()
}

pub async fn reaches(daemon: &Daemon, start: &str, value: u64) {
    eventually(start, async || (metric(daemon, start).await == value).then_some(())).await;
}

#[tokio::test]
async fn health_says_whether_the_ledger_takes_a_transaction() {
    let daemon = Daemon::new().await;
    assert_eq!(fetch(&daemon, "/v1/health").await.data(), json!({"status": "ok"}));
    let lock = daemon.home.ledger();
    lock.busy_timeout(std::time::Duration::from_secs(60)).unwrap();
    lock.execute_batch("BEGIN IMMEDIATE").unwrap();

    let reply = fetch(&daemon, "/v1/health").await;

    assert_eq!((reply.status, reply.json()), (503, json!({"status": "ledger_unavailable"})));
    drop(lock);
    eventually("health", async || (fetch(&daemon, "/v1/health").await.status == 200).then_some(())).await;
}

#[tokio::test]
async fn metrics_count_what_happens_and_name_no_url_or_agent() {
    let (origin, daemon) = (Origin::new(Wire::Plain).await, Daemon::new().await);
    let (ann, save) = (daemon.agent("annabel").await, post(origin.url("/invoices")).form("a=1"));
    let (record, ask, go) =
        (daemon.api().open("record").await, ann.open("ask").await, origin.stalls("/invoices"));
    let requests = metric(&daemon, "writegate_requests_total").await;
    record.send(&get(origin.url("/"))).await.ok();
    let (id, held) = hold(&ann, &ask.client(), &save).await;
    let sending = Waiting::new(&record.client(), &save).await;
    for (gauge, value) in [("sessions", 2), ("connections", 2), ("writes_held", 1), ("writes_sending", 1)] {
        reaches(&daemon, &format!("writegate_{gauge} "), value).await;
    }

    go.cancel();
    sending.answer().await.ok();
    daemon.api().post(&format!("/v1/writes/{id}/deny"), Value::Null).await.data();
    held.answer().await.refused(403, "denied");

    for gauge in ["connections", "writes_held", "writes_sending", "ledger_failures_total"] {
        reaches(&daemon, &format!("writegate_{gauge} "), 0).await;
    }
    reaches(&daemon, "writegate_write_events_total", 4).await;
    assert_eq!(metric(&daemon, "writegate_requests_total").await, requests + 3);
    assert!(metric(&daemon, "writegate_ledger_commits_total").await >= 4);
    let reply = fetch(&daemon, "/metrics").await;
    says(reply.header("content-type"), "application/openmetrics-text; version=1.0.0");
    says(reply.text(), r#"writegate_write_events_total{channel="http",state="sent",reason="record"} 1"#);
    for private in ["127.0.0.1", "invoices", "annabel", &record.id, &id] {
        assert!(!reply.text().contains(private), "{}", reply.text());
    }
    for line in reply.text().lines().filter(|line| !line.starts_with('#')) {
        let name = line.split(['{', ' ']).next().unwrap();
        says(reply.text(), &format!("# TYPE {} ", name.trim_end_matches("_total")));
        says(include_str!("../../../docs/daemon.md"), name);
    }
}

#[tokio::test]
async fn logs_follow_each_write_with_no_url_or_body_and_are_quiet_by_default() {
    let origin = Origin::new(Wire::Plain).await;
    let save = post(origin.url("/invoices")).form("note=confidential");
    let logged = async |home: Home| {
        let daemon = Daemon::start(&home.with("WRITEGATE_LOG_FORMAT", "json"), &[]).await;
        let open = daemon.api().open("record").await;
        open.send(&save).await.ok();
        let id = comes_to(&daemon.api(), &save, "sent").await;
        (daemon.stop().await.exits(0).stderr.clone(), open.id, id)
    };
    assert_eq!(logged(Home::new()).await.0, "");

    for level in ["info", "debug"] {
        let (log, session, id) = logged(Home::new().with("WRITEGATE_LOG", level)).await;

        let lines =
            json_lines(&log).into_iter().filter(|line| line["session"] == session && line["level"] == "INFO");
        let write = |state| json!({"id": id, "channel": "http", "state": state, "reason": "record"});
        has(&lines.collect(), json!([{}, write("sending"), write("sent"), {}]));
        assert!(!log.contains("invoices") && !log.contains("confidential"), "{log}");
    }
    for name in ["WRITEGATE_LOG", "WRITEGATE_LOG_FORMAT", "WRITEGATE_RETENTION_DAYS"] {
        says(&Home::new().with(name, "loud").run(&["serve"]).await.exits(2).stderr, name);
    }
}

#[tokio::test]
async fn serve_prunes_what_is_older_than_the_retention() {
    let ((origin, save), home) = (shop().await, Home::new());
    let gate = Gate::start(&home, "rehearse", "").await;
    let old = gate.send(&save).await.header("writegate-id").to_owned();
    gate.send(&post(origin.url("/new"))).await.refused(403, "rehearse");
    gate.finish().await;
    home.ledger()
        .execute("UPDATE receipts SET time = '2001-01-01T00:00:00.000Z' WHERE write_id = ?", [old])
        .unwrap();
    home.write("home/config.toml", "retention_days = 30");

    let _daemon = Daemon::start(&home, &[]).await;

    let sql = "SELECT 1 FROM receipts WHERE payload IS NULL";
    until("the pruning", || home.ledger().query_row(sql, [], |_| Ok(())).ok()).await;
    has(&receipts(&home).await.into(), json!([{"payload": null}, {"payload": {"url": origin.url("/new")}}]));
}

const RELOADS: [&str; 2] =
    [r#"writegate_policy_reloads_total{result="ok"}"#, r#"writegate_policy_reloads_total{result="failed"}"#];

/// Replaces the host's policy in one step, so that it is never read half written.
fn set_policy(home: &Home, text: &str) {
    home.write("host.new", text);
    std::fs::rename(home.path("host.new"), home.path("host.toml")).unwrap();
}

#[tokio::test]
async fn an_open_session_obeys_a_changed_policy_and_a_bad_one_changes_nothing() {
    let (origin, home) = (Origin::new(Wire::Both).await, Home::new().with("WRITEGATE_POLICY", "host.toml"));
    let [save, pay] = ["/save", "/pay"].map(|path| [post(origin.url(path)).form("colour=teal")]);
    set_policy(&home, &format!("{LOOPBACK}\n{}", rule("deny", "path = '/pay'")));
    let daemon = Daemon::start(&home, &[]).await;
    let open = daemon.api().open("record").await;
    let mut kept = open.client().open(&origin.url("/")).await;
    kept.send(&save[0]).await.ok();
    origin.only();
    blocked(&open.client(), &origin, "deny_rule", &pay).await;

    set_policy(&home, &format!("{LOOPBACK}\nsecret_fields = ['colour']\n{}", rule("deny", "path = '/save'")));

    reaches(&daemon, RELOADS[0], 1).await;
    kept.send(&save[0]).await.refused(403, "deny_rule");
    arrives(&open.client(), &origin, &pay).await;
    let [shown, masked] = ["teal", "***"].map(|value| json!({"body": {"fields": [{"value": value}]}}));
    has(&daemon.report(&open).await["writes"], json!([shown, shown, masked, masked]));
    for bad in [Some(format!("{LOOPBACK}\n[[denny]]\n")), Some(String::new()), None] {
        let before = metric(&daemon, RELOADS[1]).await;
        match bad {
            Some(text) => set_policy(&home, &text),
            None => std::fs::remove_file(home.path("host.toml")).unwrap(),
        }
        reaches(&daemon, RELOADS[1], before + 1).await;
        for client in [open.client(), daemon.api().open("record").await.client()] {
            blocked(&client, &origin, "deny_rule", &save).await;
        }
    }
    daemon.process.signal(Signal::SIGUSR1);
    reaches(&daemon, RELOADS[1], 4).await;
    for cause in ["host.toml:2", "denny", "empty"] {
        says(&daemon.process.stderr(), cause);
    }
    set_policy(&home, LOOPBACK);
    reaches(&daemon, RELOADS[0], 2).await;
    arrives(&open.client(), &origin, &save).await;
}

#[tokio::test]
async fn sigterm_lets_a_write_in_flight_be_answered_and_abandons_a_held_one() {
    let ((origin, save), daemon) = (shop().await, Daemon::new().await);
    let (api, home, go) = (daemon.api(), daemon.home.clone(), origin.stalls("/save"));
    let sending = Waiting::new(&api.open("record").await.client(), &save).await;
    origin.sees("the write", |seen| seen.whole.is_some()).await;
    let _held = hold(&api, &api.open("ask").await.client(), &post(origin.url("/pay"))).await;

    daemon.process.signal(Signal::SIGTERM);

    let is_ill = async || Some(fetch(&daemon, "/v1/health").await).filter(|reply| reply.status == 503);
    assert_eq!(
        eventually("the gate to start ending", is_ill).await.json(),
        json!({"status": "shutting_down"})
    );
    go.cancel();
    sending.answer().await.ok();
    daemon.process.ends().await.exits(0);
    assert_eq!(home.ledger_states(), ["abandoned", "sent"]);
    assert_eq!(origin.lines(), ["POST /save"]);
}

#[tokio::test]
async fn sigterm_records_a_write_that_is_never_answered_as_unknown() {
    let ((origin, save), daemon) = (shop().await, Daemon::new().await);
    let (home, _never) = (daemon.home.clone(), origin.stalls("/save"));
    let _sending = Waiting::new(&daemon.api().open("record").await.client(), &save).await;
    origin.sees("the write", |seen| seen.whole.is_some()).await;

    daemon.stop().await.exits(0);

    assert_eq!(home.ledger_states(), ["unknown"]);
    origin.only();
}

#[tokio::test]
async fn the_units_command_and_environment_start_a_gate_that_takes_its_signals() {
    let unit = include_str!("../../../docs/writegate.service");
    let value = |key: &str| unit.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix('=')).unwrap();
    let settings = value("Environment").split(' ').map(|pair| pair.split_once('=').unwrap());
    let settings = settings.filter(|(name, _)| *name != "WRITEGATE_HOME");
    let home = settings.fold(Home::new(), |home, (name, value)| home.with(name, value));
    let start = value("ExecStart").replace(":8790", ":0");
    let reload = value("ExecReload").split(' ').nth(1).unwrap().replace('-', "SIG");
    let daemon = Daemon::start(&home, &start.split(' ').skip(2).collect::<Vec<_>>()).await;

    daemon.process.signal(reload.parse().unwrap());

    let open = daemon.api().open("rehearse").await;
    assert!(json_lines(&daemon.stop().await.exits(0).stderr).iter().any(|line| line["session"] == open.id));
    says(value("Environment"), &format!("WRITEGATE_HOME=/var/lib/{} ", value("StateDirectory")));
    says(unit, &format!("nologin {}\n", value("User")));
}
