//! What a ledger must do, asked of both kinds.

use futures_util::future::join_all;

use super::*;

macro_rules! on_both {
    ($($name:ident,)+) => {
        mod sqlite {$(
            #[tokio::test]
            async fn $name() {
                let home = super::Home::new();
                super::$name(home.clone()).await;
                assert!(home.has("home/ledger.db"));
            }
        )+}

        mod postgres {$(
            #[tokio::test]
            async fn $name() {
                let database = super::Postgres::new().await;
                let home = database.home();
                super::$name(home.clone()).await;
                assert!(!home.has("home/ledger.db"));
            }
        )+}
    };
}

on_both! {
    sent_and_blocked_writes_are_in_events_reports_and_receipts,
    a_hold_is_approved_or_denied_once_or_expires,
    an_abandoned_write_is_approved_for_one_retry,
    the_twin_of_an_unknown_write_is_refused_until_that_is_resolved,
    a_commit_point_is_used_once,
    a_lost_answer_on_a_long_url_is_unknown_and_stops_nothing_else,
    a_token_reaches_its_own_sessions_until_it_is_revoked,
    pruning_forgets_ended_writes_and_the_export_still_verifies,
    a_held_tool_call_outlasts_its_gate_runs_once_and_is_replayed,
}

async fn sent_and_blocked_writes_are_in_events_reports_and_receipts(home: Home) {
    let (origin, daemon) = (Origin::new(Wire::Plain).await, Daemon::start(&home, &[]).await);
    let note = "Zoë 😀 \0 ? $1 ' \\";
    let save = post(origin.url("/save")).json(json!({"note": note, "password": "hunter2"}));
    let (record, rehearse) = (daemon.api().open("record").await, daemon.api().open("rehearse").await);
    let follower = home.spawn(&["events", "--json", "--follow", "--session", &record.id]);

    blocked(&rehearse.client(), &origin, "rehearse", std::slice::from_ref(&save)).await;
    arrives(&record.client(), &origin, &[save]).await;

    let report = told(&home, &["session", "close", &record.id]).await;
    let body = json!({"fields": [{"value": note}, {"value": "***"}]});
    has(&report, json!({"outcome": "succeeded", "writes": [{"state": "sent", "status": 200, "body": body}]}));
    has(&daemon.report(&rehearse).await, json!({"writes": [{"state": "blocked", "body": body}]}));
    has(&told(&home, &["session", "list"]).await, json!([{"state": "closed"}, {"state": "open"}]));
    let followed = json_lines(&follower.ends().await.exits(0).stdout);
    has(&json!(followed), json!([{"state": "sending"}, {"state": "sent"}]));
    for query in [format!("after={}", followed[0]["seq"]), "latest=1".into()] {
        assert_eq!(json_lines(daemon.api().get(&format!("/v1/events?{query}")).await.text()), followed[1..]);
    }
    assert_eq!(daemon.api().get(&format!("/v1/events?after={}", u64::MAX)).await.text().trim(), "");
    daemon.api().get("/v1/writes/w_%00").await.problem(404, "no_such_write");
    daemon.stop().await.exits(0);
    assert_eq!(told(&home, &["session", "report", &record.id]).await, report);
    assert_eq!(states(&receipts(&home).await), ["blocked", "sending", "sent"]);
}

async fn a_hold_is_approved_or_denied_once_or_expires(home: Home) {
    let ((origin, save), daemon) = (shop().await, Daemon::start(&home, &[]).await);
    let (api, client) = (daemon.api(), daemon.api().open("ask").await.client());

    for (ruling, status) in [("deny", 403), ("approve", 200)] {
        let (id, waiting) = hold(&api, &client, &save).await;
        has(&told(&home, &["pending"]).await, json!([{"id": id, "body": {"text": "title=New"}}]));
        origin.saw_nothing();
        told(&home, &[ruling, &id]).await;
        assert_eq!(waiting.answer().await.status, status);
        api.post(&format!("/v1/writes/{id}/approve"), Value::Null).await.problem(409, "wrong_state");
    }
    let hasty = daemon.open_with("", &["--no-browser", "--mode", "ask", "--ask-timeout", "1"]).await;
    let late = hasty.send(&save).await;

    late.refused(403, "ask_timeout");
    home.run(&["approve", late.header("writegate-id")]).await.exits(1);
    has(&writes(&api).await.into(), json!([{"state": "denied"}, {"state": "sent"}, {"state": "expired"}]));
    assert_eq!(origin.only().body, save.body);
}

async fn an_abandoned_write_is_approved_for_one_retry(home: Home) {
    let ((origin, save), daemon) = (shop().await, Daemon::start(&home, &[]).await);
    let (id, waiting) = hold(&daemon.api(), &daemon.api().open("ask").await.client(), &save).await;
    waiting.0.abort();
    comes_to(&daemon.api(), &save, "abandoned").await;
    has(&told(&home, &["approve", &id]).await, json!({"reason": "approved_for_retry"}));
    origin.saw_nothing();
    let open = daemon.open_with("", &["--no-browser", "--mode", "ask", "--ask-timeout", "0"]).await;

    let replies = join_all([(); 6].map(|()| open.send(&save))).await;

    assert_eq!(replies.iter().filter(|reply| reply.status == 200).count(), 1);
    origin.only();
    has(&writes(&daemon.api()).await[0], json!({"state": "abandoned", "reason": "retried"}));
}

async fn the_twin_of_an_unknown_write_is_refused_until_that_is_resolved(home: Home) {
    let ((origin, save), daemon) = (shop().await, Daemon::start(&home, &[]).await);
    let client = daemon.api().open("record").await.client();
    origin.hangs_up("/save");
    client.send(&save).await;
    let id = comes_to(&daemon.api(), &save, "unknown").await;
    origin.only();
    origin.answers("/save", 200, &[], "ok");

    blocked(&client, &origin, "twin_of_unknown", std::slice::from_ref(&save)).await;
    has(&told(&home, &["pending", "--unknown"]).await, json!([{"id": id}]));
    told(&home, &["resolve", &id, "--not-applied"]).await;

    arrives(&client, &origin, &[save]).await;
    assert_eq!(told(&home, &["pending", "--unknown"]).await, json!([]));
}

async fn a_lost_answer_on_a_long_url_is_unknown_and_stops_nothing_else(home: Home) {
    let ((origin, save), daemon) = (shop().await, Daemon::start(&home, &[]).await);
    // Words that don't compress, and aren't masked.
    let words = (0..1500_u32).map(|n| format!("/{:x}", n.wrapping_mul(2_654_435_761) >> 16));
    let (path, client) = (String::from_iter(words), daemon.api().open("record").await.client());
    let long = post(origin.url(&path)).form("a=1");
    origin.hangs_up(&path);
    client.send(&long).await;
    comes_to(&daemon.api(), &long, "unknown").await;
    origin.only();

    client.send(&long).await.refused(403, "twin_of_unknown");
    origin.saw_nothing();
    arrives(&client, &origin, &[save]).await;
}

async fn a_commit_point_is_used_once(home: Home) {
    let ((origin, save), rehearsal) = (shop().await, Gate::start(&home, "rehearse", "").await);
    rehearsal.send(&save).await.refused(403, "rehearse");
    home.write("plan.json", rehearsal.finish().await.stdout);
    let commit = ["--mode", "ask", "--commit", "plan.json", "--ask-timeout", "0"];
    let commit = [&commit[..], &["--keep-going", "--json", "--do", WAIT]].concat();
    let gate = Gate::run(&home, "", &commit).await;

    let replies = join_all([(); 6].map(|()| gate.send(&save))).await;

    assert_eq!(replies.iter().filter(|reply| reply.status == 200).count(), 1);
    has(&gate.finish().await.json()["commit"], json!({"points": [{"state": "passed"}], "rerun_safe": false}));
    origin.only();
}

async fn a_token_reaches_its_own_sessions_until_it_is_revoked(home: Home) {
    let daemon = Daemon::start(&home, &[]).await;
    let (ann, bob) = (daemon.agent("ann").await, daemon.agent("bob").await);
    let open = ann.open("rehearse").await;
    ann.with(&open.token).get(&open.path("")).await.data();
    bob.get(&open.path("")).await.problem(403, "forbidden");

    told(&home, &["token", "revoke", "--agent", "ann"]).await;

    for token in [&ann.token, &open.token] {
        ann.with(token).get(&open.path("")).await.problem(401, "unauthorized");
    }
    assert_eq!(bob.get("/v1/sessions").await.data(), json!([]));
}

async fn pruning_forgets_ended_writes_and_the_export_still_verifies(home: Home) {
    let ((origin, save), gate) = (shop().await, Gate::start(&home, "record", "").await);
    let pay = post(origin.url("/pay")).form("sum=5");
    origin.hangs_up("/pay");
    gate.send(&save).await.ok();
    gate.send(&pay).await;
    gate.finish().await.exits(3);
    let daemon = Daemon::start(&home, &[]).await;
    let prune = async |how, when| told(&home, &["receipts", "prune", how, when]).await;

    assert_eq!(prune("--older-than", "1h").await, json!({"writes": 0, "receipts": 0}));
    assert_eq!(prune("--before", "2999-01-01").await, json!({"writes": 1, "receipts": 2}));

    assert_eq!(states(&receipts(&home).await), ["pruned", "pruned", "sending", "unknown"]);
    daemon.api().open("record").await.send(&pay).await.refused(403, "twin_of_unknown");
}

async fn a_held_tool_call_outlasts_its_gate_runs_once_and_is_replayed(home: Home) {
    let (rig, note) = (rig(home), json!({"text": "a"}));
    let client = rig.gate("ask", "", NAMED).await;
    let id = client.call("write", note.clone()).await.held();
    client.end(Some(Signal::SIGKILL)).await;

    let client = rig.gate("ask", "", NAMED).await;
    assert_eq!(client.call("write", note.clone()).await.held(), id);
    rig.told(&["approve", &id]).await;
    rig.ran(0);
    let first = client.call("write", note.clone()).await.ran();
    client.finish().await;

    rig.gate("ask", "", NAMED).await.call("write", note).await.replays(&first);
    rig.ran(1);
    assert_eq!(rig.receipts().await, ["held", "approved", "sending", "sent", "replayed"]);
}
