//! A held call returns at once, and runs when it is made again after its approval.

use futures_util::future::join_all;

use super::*;
use crate::support::*;

#[tokio::test]
async fn a_hold_and_its_approval_outlast_the_gate_and_the_call_runs_once() {
    for signal in [None, Some(Signal::SIGKILL)] {
        let rig = Rig::new();
        let client = rig.gate("ask", "", NAMED).await;
        let answer = client.call("write", note("a")).await;
        says(&answer.text(), answer.id());
        let id = answer.held();
        assert_eq!(client.call("write", note("a")).await.held(), id);
        client.end(signal).await;

        let client = rig.gate("ask", "", NAMED).await;
        assert_eq!(client.call("write", note("a")).await.held(), id);
        client.end(signal).await;
        has(&rig.told(&["pending"]).await, json!([{"id": id, "state": "held", "call": {"tool": "write"}}]));
        rig.told(&["approve", &id]).await;
        rig.ran(0);

        let client = rig.gate("ask", "", NAMED).await;
        let first = client.call("write", note("a")).await.ran();
        client.call("write", note("a")).await.replays(&first);
        rig.ran(1);
        assert_eq!(rig.receipts().await, ["held", "approved", "sending", "sent", "replayed"]);
    }
}

#[tokio::test]
async fn an_approval_is_used_up_even_with_replay_off() {
    let rig = Rig::new();
    let client = rig.gate("ask", "[[writes]]\ntool = 'click'\nreplay = false", &[]).await;
    let id = client.call("click", note("a")).await.held();
    rig.told(&["approve", &id]).await;
    client.call("click", note("a")).await.ran();
    assert_ne!(client.call("click", note("a")).await.held(), id);
    rig.home.run(&["approve", &id]).await.exits(1);
    rig.ran(1);
}

#[tokio::test]
async fn a_call_that_differs_in_anything_is_a_new_question() {
    let rig = Rig::new();
    let pay = |sum, password| json!({"sum": sum, "password": password});
    let client = rig.gate("ask", "", NAMED).await;
    let id = client.call("write", pay(5, "one")).await.held();
    rig.told(&["approve", &id]).await;

    let gate = async |option| rig.gate("ask", "", &["--session", "chat", option, "other"]).await;
    let others = [
        client.call("write", pay(6, "one")).await,
        client.call("write", pay(5, "two")).await,
        client.call("click", pay(5, "one")).await,
        client.call_with("write", pay(5, "one"), json!({"agent-session-id": "other"})).await,
        gate("--caller").await.call("write", pay(5, "one")).await,
        gate("--server").await.call("write", pay(5, "one")).await,
    ];

    others.into_iter().for_each(|other| assert_ne!(other.held(), id));
    rig.ran(0);
    client.call("write", pay(5, "one")).await.ran();
}

#[tokio::test]
async fn an_approval_does_not_outrank_a_rehearsal_a_deny_rule_or_a_permit() {
    let rig = Rig::new();
    let id = rig.gate("ask", "", NAMED).await.call("write", note("a")).await.held();
    rig.told(&["approve", &id]).await;
    for (mode, rules, reason) in [
        ("rehearse", "", "rehearse"),
        ("ask", "[[deny]]\ntool = 'write'", "deny_rule"),
        ("ask", "[[permits]]\ntool = 'click'", "no_permit"),
    ] {
        rig.gate(mode, rules, NAMED).await.call("write", note("a")).await.blocked(reason);
    }
    rig.ran(0);
    rig.gate("ask", "", NAMED).await.call("write", note("a")).await.ran();
}

#[tokio::test]
async fn a_denied_call_stays_refused_and_an_approval_can_be_taken_back() {
    let rig = Rig::new();
    let client = rig.gate("ask", "", &[]).await;
    for rulings in [&["deny"][..], &["approve", "deny"]] {
        let arguments = json!({"rulings": rulings});
        let id = client.call("write", arguments.clone()).await.held();
        for ruling in rulings {
            rig.told(&[ruling, &id]).await;
        }
        for _ in 0..2 {
            client.call("write", arguments.clone()).await.is("denied", "denied");
        }
        rig.home.run(&["approve", &id]).await.exits(1);
    }
    assert_eq!(rig.told(&["pending"]).await, json!([]));
    rig.ran(0);
}

#[tokio::test]
async fn a_hold_expires() {
    let rig = Rig::new();
    let client = rig.gate("ask", "", &["--ask-timeout", "1"]).await;
    let id = client.call("write", note("a")).await.held();
    within("the hold to expire", async { while rig.told(&["pending"]).await != json!([]) {} }).await;
    rig.home.run(&["approve", &id]).await.exits(1);
    assert_ne!(client.call("write", note("a")).await.held(), id);
    assert!(rig.events().await.iter().any(|it| it["id"] == id && it["state"] == "expired"));
    rig.ran(0);
}

#[tokio::test]
async fn an_approval_that_is_not_used_in_time_expires() {
    let rig = Rig::new();
    let client = rig.gate("ask", "", &[]).await;
    let id = client.call("write", note("a")).await.held();
    rig.told(&["approve", &id]).await;
    let age = "UPDATE writes SET expires = ?1, json = json_set(json, '$.expires', ?1)";
    assert_eq!(rig.home.ledger().execute(age, ["2020-01-01T00:00:00.000Z"]), Ok(1));

    assert_ne!(client.call("write", note("a")).await.held(), id);

    assert!(rig.events().await.iter().any(|it| it["id"] == id && it["state"] == "expired"));
    rig.ran(0);
}

#[tokio::test]
async fn with_nobody_to_ask_or_too_many_holds_a_call_is_blocked() {
    let rig = Rig::new();
    rig.gate("ask", "", &["--ask-timeout", "0"])
        .await
        .call("write", note("a"))
        .await
        .blocked("nobody_to_ask");
    let client = rig.gate("ask", "", &[]).await;
    for answer in join_all((0..100).map(|n| client.call("write", json!({"n": n})))).await {
        answer.held();
    }
    client.call("write", note("a")).await.blocked("too_many_holds");
    let id = client.call("write", json!({"n": 0})).await.held();
    rig.told(&["deny", &id]).await;
    client.call("write", note("a")).await.held();
    rig.ran(0);
}

#[tokio::test]
async fn of_racing_calls_one_is_held_and_of_racing_retries_one_runs() {
    let rig = Rig::new();
    let clients = [rig.gate("ask", "", NAMED).await, rig.gate("ask", "", NAMED).await];
    let race = || join_all(clients.iter().cycle().take(20).map(|client| client.call("write", note("a"))));
    let mut ids: Vec<_> = race().await.into_iter().map(Answer::held).collect();
    ids.dedup();
    assert_eq!(ids.len(), 1);
    rig.told(&["approve", &ids[0]]).await;

    let answers = race().await;

    assert_eq!(answers.iter().filter(|answer| answer.mark()["state"] == "replayed").count(), 19);
    rig.ran(1);
}

#[tokio::test]
async fn a_caller_cannot_approve_its_own_call() {
    let rig = Rig::new();
    let gate = rig.listen("ask", "", NAMED).await;
    let client = gate.client(Era::Modern, "ann").await;
    let id = client.call("write", note("a")).await.held();
    rig.home.with("WRITEGATE_TOKEN", &gate.token("ann").await).run(&["approve", &id]).await.exits(1);
    assert_eq!(client.call("write", note("a")).await.held(), id);
    rig.ran(0);
}

#[tokio::test]
async fn an_approved_call_whose_server_fails_to_start_is_a_new_question() {
    let rig = Rig::new();
    rig.set("broken");
    let client = rig.gate("ask", "", &[]).await;
    let id = client.call("write", note("a")).await.held();
    rig.told(&["approve", &id]).await;
    client.call("write", note("a")).await.is("not_sent", "origin_unreachable");
    rig.unset("broken");
    let again = client.call("write", note("a")).await.held();
    rig.told(&["approve", &again]).await;
    client.call("write", note("a")).await.ran();
    rig.ran(1);
}
