//! What a client offers reaches the server, and the server's questions reach that client.

use super::*;
use crate::support::*;

fn accept(content: Value) -> Value {
    json!({"action": "accept", "content": content})
}

/// A client of each era, over stdio and over HTTP.
async fn each_client(server: Era, mode: &str, options: &[&str], exchange: impl AsyncFn(&Rig, &Peer)) {
    for era in Era::BOTH {
        let rig = Rig::speaking(server);
        exchange(&rig, &rig.spawn(era, mode, "", options).greeted().await).await;
        let rig = Rig::speaking(server).at_url(&[]).await;
        let gate = rig.listen(mode, "", &[NAMED, options].concat()).await;
        exchange(&rig, &gate.client(era, "ann").await).await;
    }
}

#[tokio::test]
async fn a_legacy_server_can_ask_any_client() {
    each_client(Era::Legacy, "record", &[], async |rig, client| {
        for method in ["sampling/createMessage", "elicitation/create", "roots/list"] {
            let question = json!({"method": method, "params": {"about": method}});
            let (answer, asked) =
                client.call_answering("question", question.clone(), json!({"said": 1})).await;
            has(&asked.into(), json!([question]));
            has(&answer.ran().0, json!({"structuredContent": {"result": {"said": 1}}}));
        }
        let offers = json!({"sampling": {}, "elicitation": {}, "roots": {}});
        assert_eq!(rig.heard("initialize")[0]["params"]["capabilities"], offers);
        rig.settles(&["sent"; 3]).await;
    })
    .await;
}

#[tokio::test]
async fn the_rounds_of_a_call_are_one_write_that_is_approved_once() {
    each_client(Era::Modern, "ask", &[], async |rig, client| {
        let id = client.call("rounds", note("a")).await.held();
        rig.ran(0);
        rig.told(&["approve", &id]).await;

        let (answer, asked) =
            client.call_answering("rounds", note("a"), accept(json!({"name": "Zoë"}))).await;

        has(&asked.into(), json!([{"params": {"message": "Who?"}}]));
        has(&answer.0, json!({"structuredContent": {"content": {"name": "Zoë"}}}));
        let states: Vec<_> =
            rig.heard("tools/call").iter().map(|it| it["params"]["requestState"].clone()).collect();
        assert_eq!(json!(states), json!([null, "first", "second"]));
        client.call("rounds", note("a")).await.replays(&answer);
        assert_eq!(rig.receipts().await, ["held", "approved", "sending", "sent", "replayed"]);
        let read = client.request("resources/read", json!({"uri": "note://later"})).await;
        has(&read, json!({"result": {"contents": [{"text": "now"}]}}));
    })
    .await;
}

#[tokio::test]
async fn a_round_goes_on_only_for_its_own_caller_and_arguments_and_only_once() {
    let rig = Rig::speaking(Era::Modern);
    let gate = rig.listen("ask", "", NAMED).await;
    let (ann, bob) = (gate.client(Era::Modern, "ann").await, gate.client(Era::Modern, "bob").await);
    rig.told(&["approve", &ann.call("rounds", note("a")).await.held()]).await;
    ann.call("rounds", note("a")).await;
    // A client that starts anew is asked again, and the server is not.
    let state = ann.call("rounds", note("a")).await.0["requestState"].clone();
    let again = async |client: &Peer, text| {
        let round = json!({"name": "rounds", "arguments": note(text), "requestState": state, "inputResponses": {"who": {}}});
        Answer(client.request("tools/call", round).await["result"].clone())
    };

    again(&ann, "b").await.held();
    again(&bob, "a").await.held();
    rig.ran(2);

    let first = again(&ann, "a").await.ran();
    again(&ann, "a").await.replays(&first);
    rig.ran(3);
}

#[tokio::test]
async fn a_question_or_a_task_of_one_caller_never_reaches_another() {
    for options in [&[][..], &["--share-server"]] {
        let rig = Rig::new();
        let gate = rig.listen("record", "", options).await;
        let (ann, bob) = (gate.client(Era::Legacy, "ann").await, gate.client(Era::Legacy, "bob").await);
        let slow = bob.start("slow", note("b")).await;
        rig.has_run(1).await;

        let (answer, asked) =
            ann.call_answering("question", json!({"method": "roots/list"}), json!({"roots": []})).await;

        let is_shared = !options.is_empty();
        assert_eq!((asked.len(), rig.heard("initialize").len()), if is_shared { (0, 1) } else { (1, 2) });
        assert_eq!(answer.0["structuredContent"]["error"].is_object(), is_shared);
        rig.set("go");
        bob.answer(slow.id).await.ran();
        assert!(bob.heard().iter().all(|it| it["method"].is_null()));
        let made = ann.request("tools/call", json!({"name": "write", "task": {}})).await;
        let task = json!({"taskId": made["result"]["task"]["taskId"]});
        has(&ann.request("tasks/get", task.clone()).await, json!({"result": {"status": "completed"}}));
        if is_shared {
            has(
                &bob.request("tasks/get", task).await,
                json!({"error": {"message": "there is no such task"}}),
            );
        }
    }
}

#[tokio::test]
async fn a_call_as_a_task_is_gated_and_made_once() {
    let (rig, call) = (Rig::new(), json!({"name": "write", "arguments": note("a"), "task": {"ttl": 1000}}));
    let refused = rig.gate("rehearse", "", &[]).await.request("tools/call", call.clone()).await;
    has(&refused, json!({"error": {"data": {"writegate": {"state": "blocked"}}}}));
    rig.ran(0);

    let client = rig.gate("record", "", &[]).await;
    let (first, second) =
        (client.request("tools/call", call.clone()).await, client.request("tools/call", call).await);

    has(
        &second["result"],
        json!({"task": first["result"]["task"], "_meta": {"writegate": {"state": "replayed"}}}),
    );
    rig.ran(1);
}

#[tokio::test]
async fn with_the_option_the_clients_user_approves() {
    each_client(Era::Legacy, "ask", &["--approve-by-elicitation"], async |rig, client| {
        let call = async |text, answer| {
            client.call_answering("write", json!({"text": text, "password": "hunter2"}), answer).await
        };
        call("a", json!({"action": "cancel"})).await.0.held();
        call("b", json!({"action": "decline"})).await.0.is("denied", "denied");
        call("c", accept(json!({"approve": false}))).await.0.is("denied", "denied");
        rig.ran(0);

        let (answer, asked) = call("a", accept(json!({"approve": true}))).await;

        answer.ran();
        rig.ran(1);
        says(asked[0]["params"]["message"].as_str().unwrap(), "/write. Run it?\ntext = a\npassword = ***");
        says(rig.events().await.pop().unwrap()["approver"].as_str().unwrap(), "by elicitation");
    })
    .await;
    let rig = Rig::new();
    let (answer, asked) = rig.gate("ask", "", &[]).await.call_answering("write", note("a"), json!({})).await;
    answer.held();
    assert_eq!(asked, [] as [Value; 0]);
}
