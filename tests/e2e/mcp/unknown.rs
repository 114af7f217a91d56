//! A failure before a call has left frees it. After that, it is never run again unasked.

use super::*;
use crate::support::*;

#[tokio::test]
async fn when_the_server_fails_to_start_the_retry_runs() {
    for era in Era::BOTH {
        let rig = Rig::new();
        rig.set("broken");
        let client = rig.spawn(era, "record", "", &[]).greeted().await;
        client.call("write", note("a")).await.is("not_sent", "origin_unreachable");
        assert!(client.request("tools/list", json!({})).await["error"].is_object());
        rig.ran(0);

        rig.unset("broken");

        client.call("write", note("a")).await.ran();
        rig.ran(1);
        assert!(!rig.receipts().await.contains(&"unknown".into()));
    }
}

#[tokio::test]
async fn a_call_that_is_cancelled_while_the_server_starts_is_not_sent_and_the_retry_runs() {
    let rig = Rig::new();
    rig.set("late");
    let client = rig.spawn(Era::Modern, "record", "", &[]);
    let asked = client.start("write", note("a")).await;
    // The gate answers an unknown method itself, and reads its messages in order.
    client.request("no/such/method", json!({})).await;
    rig.settles(&["sending"]).await;

    client.cancel(asked).await;
    client.request("no/such/method", json!({})).await;
    rig.unset("late");

    rig.settles(&["not_sent"]).await;
    rig.ran(0);
    client.call("write", note("a")).await.ran();
    rig.ran(1);
}

#[tokio::test]
async fn a_server_that_is_not_installed_gets_nothing() {
    let rig = Rig { server: vec!["./no-such-server".into()], ..Rig::new() };
    rig.gate("record", "", &[]).await.call("write", note("a")).await.is("not_sent", "origin_unreachable");
    says(&rig.home.read("log"), "no-such-server");
}

#[tokio::test]
async fn after_a_lost_answer_the_retry_is_refused_in_every_session_until_it_is_resolved() {
    let rig = Rig::new();
    let client = rig.gate("record", "", &["--replay-window", "0"]).await;
    let lost = client.call("crash", note("a")).await.is("unknown", "answer_lost");
    rig.set("mended");

    client.call("write", note("later")).await.ran();
    says(&client.call("crash", note("a")).await.blocked("twin_of_unknown").text(), lost.id());
    rig.gate("record", "", &[]).await.call("crash", note("a")).await.blocked("twin_of_unknown");

    assert_eq!(rig.runs(), [note("a"), note("later")]);
    has(&rig.told(&["pending", "--unknown"]).await, json!([{"id": lost.id()}]));
    rig.told(&["resolve", lost.id(), "--not-applied"]).await;
    client.call("crash", note("a")).await.ran();
    rig.ran(3);
    assert!(rig.receipts().await.contains(&"resolved".into()));
}

#[tokio::test]
async fn an_error_is_unknown_and_the_model_gets_the_servers_words() {
    for tool in ["fail", "reject"] {
        let rig = Rig::new();
        let client = rig.gate("record", "", NAMED).await;
        let failed = client.call(tool, note("a")).await.is("unknown", "tool_error");
        says(&failed.text(), "the disk is full");
        rig.set("mended");
        client.call("read", note("no change")).await.ran();
        client.finish().await;

        let client = rig.gate("record", "", NAMED).await;
        client.call(tool, note("a")).await.blocked("twin_of_unknown");

        rig.ran(2);
        rig.told(&["resolve", failed.id(), "--not-applied"]).await;
        let second = client.call(tool, note("a")).await.ran();
        client.call(tool, note("a")).await.replays(&second);
    }
}

#[tokio::test]
async fn a_twin_of_a_call_that_was_applied_is_told_so() {
    let rig = Rig::new();
    let client = rig.gate("record", "", &[]).await;
    let lost = client.call("crash", note("a")).await.is("unknown", "answer_lost");
    rig.told(&["resolve", lost.id(), "--applied"]).await;
    let twin = client.call("crash", note("a")).await;
    has(twin.mark(), json!({"state": "replayed"}));
    says(&twin.text(), "took effect");
    rig.ran(1);
}

#[tokio::test]
async fn replay_off_does_not_free_an_unknown_call() {
    let rig = Rig::new();
    let client = rig.gate("record", "[[writes]]\ntool = '*'\nreplay = false", &[]).await;
    for (tool, reason) in [("crash", "answer_lost"), ("fail", "tool_error")] {
        client.call(tool, note("a")).await.is("unknown", reason);
        client.call(tool, note("a")).await.blocked("twin_of_unknown");
    }
    rig.ran(2);
}

#[tokio::test]
async fn a_cancelled_write_is_unknown_and_so_its_waiting_twin_is_refused() {
    let rig = Rig::new();
    let client = rig.gate("record", "", &[]).await;
    let asked = client.start("hang", note("a")).await;
    rig.has_run(1).await;
    let twin = client.start("hang", note("a")).await;

    client.cancel(asked).await;

    client.answer(twin.id).await.blocked("twin_of_unknown");
    until("a cancellation", || rig.heard("notifications/cancelled").pop()).await;
    assert_eq!(rig.home.ledger_states(), ["blocked", "unknown"]);
    rig.ran(1);
}

#[tokio::test]
async fn a_call_whose_gate_is_killed_is_unknown() {
    let rig = Rig::new();
    let client = rig.gate("record", "", NAMED).await;
    client.start("hang", note("a")).await;
    rig.has_run(1).await;
    client.end(Some(Signal::SIGKILL)).await;
    rig.set("mended");

    let client = rig.gate("record", "", NAMED).await;
    client.call("hang", note("a")).await.blocked("twin_of_unknown");

    rig.ran(1);
    assert_eq!(rig.receipts().await, ["sending", "unknown", "blocked"]);
}

#[tokio::test]
async fn a_gate_that_is_told_to_end_lets_a_call_finish() {
    for signal in [Some(Signal::SIGTERM), None] {
        let rig = Rig::new();
        let client = rig.gate("record", "", NAMED).await;
        client.start("slow", note("a")).await;
        rig.has_run(1).await;

        let (status, ()) = tokio::join!(biased; client.end(signal), async {
            // A whole command, during which the gate starts to end.
            rig.events().await;
            rig.set("go");
        });

        assert_eq!(status.code(), Some(0));
        assert_eq!(rig.heard("notifications/cancelled"), [] as [Value; 0], "{signal:?}");
        let retry = rig.gate("record", "", NAMED).await.call("slow", note("a")).await;
        has(&retry.0, json!({"structuredContent": {"input": note("a")}}));
        assert_eq!(rig.receipts().await, ["sending", "sent", "replayed"]);
    }
}

#[tokio::test]
async fn a_twin_that_waits_on_a_gate_that_dies_is_refused() {
    let rig = Rig::new();
    let (doomed, other) = (rig.gate("record", "", NAMED).await, rig.gate("record", "", NAMED).await);
    doomed.start("hang", note("a")).await;
    rig.has_run(1).await;
    let twin = other.start("hang", note("a")).await;
    other.request("tools/list", json!({})).await;
    doomed.end(Some(Signal::SIGKILL)).await;
    other.answer(twin.id).await.blocked("twin_of_unknown");
    rig.ran(1);
}

#[tokio::test]
async fn over_http_a_call_outlasts_its_protocol_session_and_the_signal_to_end() {
    for ends_session in [true, false] {
        let rig = Rig::new();
        let gate = rig.listen("record", "", &[]).await;
        let client = gate.client(Era::Legacy, "ann").await;
        let asked = client.start("slow", note("a")).await;
        rig.has_run(1).await;
        asked.cut();

        if ends_session {
            let end = Request { method: "DELETE".into(), ..client.envelope(&Value::Null) };
            assert!(Client::direct().send(&end).await.status < 300);
        } else {
            gate.process.signal(Signal::SIGTERM);
        }

        rig.events().await;
        rig.set("go");
        rig.settles(&["sent"]).await;
        assert_eq!(rig.heard("notifications/cancelled"), [] as [Value; 0], "{ends_session}");
    }
}

#[tokio::test]
async fn a_write_is_cancelled_by_its_clients_word_on_each_transport_that_has_one() {
    let rig = Rig::new();
    let gate = rig.listen("record", "", &[]).await;
    let clients = [gate.client(Era::Legacy, "ann").await, rig.spawn(Era::Modern, "record", "", &[])];
    for (before, client) in clients.iter().enumerate() {
        let asked = client.start("hang", json!({"n": before})).await;
        rig.has_run(before + 1).await;
        client.cancel(asked).await;
        until("a cancellation", || (rig.heard("notifications/cancelled").len() > before).then_some(())).await;
    }
}
