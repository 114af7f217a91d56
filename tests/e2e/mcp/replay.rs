//! Each write runs once, and its twins get its result.

use futures_util::future::join_all;

use super::{permits::within_folder, *};
use crate::support::*;

#[tokio::test]
async fn a_retry_after_a_cut_answer_gets_the_result() {
    for era in Era::BOTH {
        let rig = Rig::new();
        let gate = rig.listen("record", "", NAMED).await;
        let client = gate.client(era, "ann").await;
        let asked = client.start("slow", note("a")).await;
        let first_id = asked.id;
        rig.has_run(1).await;
        asked.cut();
        // A whole exchange, in which the gate sees that the other connection has closed.
        client.request("tools/list", json!({})).await;
        rig.set("go");
        rig.settles(&["sent"]).await;

        let retry = client.call("slow", note("a")).await;

        has(retry.mark(), json!({"state": "replayed", "reason": "twin"}));
        has(&retry.0, json!({"structuredContent": {"input": note("a")}}));
        rig.ran(1);
        assert_eq!(rig.heard("notifications/cancelled"), [] as [Value; 0]);
        assert_eq!(rig.receipts().await, ["sending", "sent", "replayed"]);
        let events = rig.events().await;
        assert_eq!(events[1]["call"]["request_id"].to_string().trim_matches('"'), first_id.to_string());
        assert_ne!(events[2]["call"]["request_id"], events[1]["call"]["request_id"]);
        has(&events[2], json!({"id": retry.id(), "twin_of": events[1]["id"]}));
    }
}

#[tokio::test]
async fn a_result_outlasts_its_gate() {
    let rig = Rig::new();
    let client = rig.gate("record", "", NAMED).await;
    let first = client.call("write", note("a")).await.ran();
    client.end(Some(Signal::SIGKILL)).await;
    for era in Era::BOTH {
        let client = rig.spawn(era, "record", "", NAMED).greeted().await;
        client.call("write", note("a")).await.replays(&first);
        client.finish().await;
    }
    rig.ran(1);
}

#[tokio::test]
async fn after_the_window_a_twin_runs() {
    let rig = Rig::new();
    let client = rig.gate("record", "", &["--replay-window", "1"]).await;
    let start = std::time::Instant::now();
    client.call("write", note("a")).await.ran();
    within("the window to end", async {
        while !client.call("write", note("a")).await.is_fresh() {
            tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        }
    })
    .await;
    assert!(start.elapsed().as_millis() >= 999);
    rig.ran(2);
}

/// Fifty twins, spread over the clients, all made while the first one runs.
async fn fifty_twins(rig: &Rig, clients: &[Peer]) {
    let mut asked = Vec::new();
    for client in clients.iter().cycle().take(50) {
        asked.push((client, client.start("slow", note("a")).await.id));
    }
    rig.has_run(1).await;
    join_all(clients.iter().map(|client| client.request("tools/list", json!({})))).await;
    rig.set("go");

    let answers = join_all(asked.iter().map(|(client, id)| client.answer(*id))).await;

    let (fresh, twins): (Vec<_>, Vec<_>) = answers.iter().partition(|answer| answer.is_fresh());
    assert_eq!(fresh.len(), 1);
    twins.iter().for_each(|twin| twin.replays(fresh[0]));
    rig.ran(1);
    assert_eq!(rig.receipts().await, [vec!["sending", "sent"], vec!["replayed"; 49]].concat());
}

#[tokio::test]
async fn fifty_twins_at_once_run_once() {
    let rig = Rig::new();
    let gate = rig.listen("record", "", NAMED).await;
    fifty_twins(&rig, &[gate.client(Era::Modern, "ann").await]).await;
}

#[tokio::test]
async fn fifty_twins_in_two_gates_run_once() {
    let rig = Rig::new();
    fifty_twins(&rig, &[rig.gate("record", "", NAMED).await, rig.gate("record", "", NAMED).await]).await;
}

#[tokio::test]
async fn a_twin_that_is_cancelled_leaves_the_first_call_running() {
    let rig = Rig::new();
    let client = rig.gate("record", "", &[]).await;
    let first = client.start("slow", note("a")).await;
    rig.has_run(1).await;
    client.cancel(client.start("slow", note("a")).await).await;
    client.request("tools/list", json!({})).await;
    rig.set("go");
    client.answer(first.id).await.ran();
    rig.ran(1);
}

#[tokio::test]
async fn the_order_and_spelling_of_keys_make_no_difference() {
    let rig = Rig::new();
    let client = rig.gate("record", "", &[]).await;
    let first = client.call_spelled("write", r#"{"a":1,"b":[{"c":"é","d":null}]}"#).await.ran();
    client
        .call_spelled("write", r#"{ "b": [{"d": null, "\u0063": "\u00e9"}], "a": 1 }"#)
        .await
        .replays(&first);
    let first = client.call("write", json!({})).await.ran();
    let bare = client.ask("tools/call", json!({"name": "write", "_meta": {"progressToken": 9}})).await;
    client.answer(bare.id).await.replays(&first);
    rig.ran(2);
}

#[tokio::test]
async fn calls_that_differ_at_all_are_not_twins() {
    let rig = Rig::new();
    let client = rig.gate("record", "", &[]).await;
    let values = [
        json!(1_u64 << 53),
        json!((1_u64 << 53) + 1),
        json!(u64::MAX - 1),
        json!(u64::MAX),
        json!(i64::MIN),
        json!(i64::MIN + 1),
        json!(1),
        json!("1"),
        json!([1, 2]),
        json!([2, 1]),
        json!({"password": "one"}),
        json!({"password": "two"}),
        json!({"csrf_token": "one"}),
        json!({"csrf_token": "two"}),
    ];
    let calls = values.map(|value| json!({"n": value}));
    for arguments in &calls {
        client.call("write", arguments.clone()).await.ran();
    }
    assert_eq!(rig.runs(), calls);
    client.call("click", calls[13].clone()).await.ran();
}

#[tokio::test]
async fn a_number_that_could_arrive_changed_is_refused() {
    let rig = Rig::new();
    let client = rig.gate("record", "", &[]).await;
    for number in ["18446744073709551617", "-9223372036854775809", "[{\"deep\": 1e30}]"] {
        client.call_spelled("write", &format!(r#"{{"n": {number}}}"#)).await.blocked("inexact_number");
    }
    client.call_spelled("write", r#"{"n": 0.1}"#).await.ran();
    assert_eq!(rig.runs(), [json!({"n": 0.1})]);
}

#[tokio::test]
async fn the_server_is_part_of_the_key_by_its_name_or_else_its_command() {
    let mut rig = Rig::new();
    let named = ["--session", "chat", "--server", "notes"];
    rig.gate("record", "", NAMED).await.call("write", note("a")).await.ran();
    rig.server.push("--modern".into());
    rig.gate("record", "", NAMED).await.call("write", note("a")).await.ran();
    let first = rig.gate("record", "", &named).await.call("write", note("a")).await.ran();
    rig.server.pop();
    rig.gate("record", "", &named).await.call("write", note("a")).await.replays(&first);
}

#[tokio::test]
async fn with_replay_off_equal_calls_each_run() {
    let rig = Rig::new();
    let client = rig.gate("record", "[[writes]]\ntool = ['click', 'slow']\nreplay = false", &[]).await;
    let first = client.call("write", note("a")).await.ran();
    client.call("write", note("a")).await.replays(&first);
    client.call("click", note("a")).await.ran();
    client.call("click", note("a")).await.ran();
    client.call("write", note("a")).await.ran();
    let both = [client.start("slow", note("a")).await, client.start("slow", note("a")).await];
    rig.set("go");
    for asked in both {
        client.answer(asked.id).await.ran();
    }
    rig.ran(6);
}

#[tokio::test]
async fn with_no_resource_any_later_write_of_the_session_ends_the_replay() {
    let rig = Rig::new();
    let client = rig.gate("record", &format!("{READS}[[deny]]\ntool = 'click'"), &[]).await;
    let first = client.call("write", note("A")).await.ran();
    client.call("read", note("r")).await.ran();
    client.call("click", note("blocked")).await.blocked("deny_rule");
    client.call_with("write", note("elsewhere"), json!({"agent-session-id": "other"})).await.ran();
    client.call("write", note("A")).await.replays(&first);

    client.call("write", note("B")).await.ran();
    let again = client.call("write", note("A")).await.ran();

    client.call("write", note("A")).await.replays(&again);
    assert_eq!(rig.runs(), ["A", "r", "elsewhere", "B", "A"].map(note));
}

#[tokio::test]
async fn a_later_write_ends_the_replay_only_for_its_own_resource() {
    let rig = Rig::new();
    let notes = rig.folder("notes");
    let client = rig.gate("record", &(within_folder(&notes) + "[[permits]]\ntool = 'click'"), &[]).await;
    let write = async |path, text| {
        client.call("write", json!({"path": format!("{notes}/{path}"), "text": text})).await
    };
    let first = write("dir/a", "A").await.ran();
    write("dir/ab", "B").await.ran();
    write("dir/a", "A").await.replays(&first);

    for related in ["dir/a", "dir", "dir/a/below"] {
        write(related, "B").await.ran();
        write("dir/a", "A").await.ran();
    }
    let click = client.call("click", json!({})).await.ran();
    client.call("click", json!({})).await.replays(&click);
    write("dir/a", "A").await.ran();
    client.call("click", json!({})).await.ran();
    rig.ran(11);
}

#[tokio::test]
async fn a_write_of_another_session_to_the_same_resource_ends_the_replay() {
    let rig = Rig::new();
    let notes = rig.folder("notes");
    let client = rig.gate("record", &within_folder(&notes), &[]).await;
    let file = |text| json!({"path": format!("{notes}/a"), "text": text});
    client.call("write", file("A")).await.ran();
    client.call_with("write", file("B"), json!({"agent-session-id": "other"})).await.ran();
    client.call("write", file("A")).await.ran();
    assert_eq!(rig.runs(), ["A", "B", "A"].map(file));
}

#[tokio::test]
async fn a_result_too_large_to_keep_still_runs_once() {
    let rig = Rig::new();
    let client = rig.gate("record", "", &[]).await;
    let (kept, too_large) = (json!({"size": 1 << 20}), json!({"size": 4 << 20}));
    let first = client.call("large", kept.clone()).await.ran();
    client.call("large", kept).await.replays(&first);
    assert_eq!(client.call("large", too_large.clone()).await.ran().text().len(), 4 << 20);
    let twin = client.call("large", too_large).await;
    has(twin.mark(), json!({"state": "replayed"}));
    assert!(twin.text().len() < 1000);
    rig.ran(2);
}
