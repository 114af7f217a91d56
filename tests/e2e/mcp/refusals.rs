//! A call that the server turned away is free to be made again. One that failed is, once something has changed.

use super::*;
use crate::support::*;

#[tokio::test]
async fn a_status_that_turns_a_call_away_is_not_sent() {
    for era in Era::BOTH {
        let rig = Rig::speaking(era).at_url(&[]).await;
        let client = rig.gate("record", "", &[]).await;
        for status in ["401", "403", "429"] {
            rig.home.write("status", status);
            says(&client.call("write", note("a")).await.is("not_sent", "server_refused").text(), status);
        }
        rig.home.write("status", "502");
        client.call("write", note("b")).await.is("unknown", "answer_lost");
        rig.unset("status");

        client.call("write", note("a")).await.ran();
        client.call("write", note("b")).await.blocked("twin_of_unknown");
    }
}

#[tokio::test]
async fn only_an_error_that_proves_that_nothing_ran_is_not_sent() {
    let rig = Rig::new();
    let client = rig.gate("record", "", &[]).await;
    let call = |code: i32, message| client.call("refuse", json!({"code": code, "message": message}));
    for (code, message) in
        [(-32602, "Unknown tool"), (-32601, "No method"), (-32600, "Bad"), (-32020, "Header")]
    {
        for _ in 0..2 {
            says(&call(code, message).await.is("not_sent", "server_refused").text(), message);
        }
    }
    for (code, message) in [(-32602, "Output validation error"), (-32603, "Boom"), (-32000, "Busy")] {
        call(code, message).await.is("unknown", "tool_error");
        call(code, message).await.blocked("twin_of_unknown");
    }
    let visit = json!({"name": "refuse", "arguments": {"code": -32042, "message": "Sign in"}});
    has(&client.request("tools/call", visit).await, json!({"error": {"code": -32042}}));
    has(&rig.events().await.pop().unwrap(), json!({"state": "not_sent"}));
}

#[tokio::test]
async fn a_failed_call_may_be_made_again_after_another_write_or_by_a_rule() {
    let rig = Rig::new();
    let client = rig.gate("record", "[[writes]]\ntool = 'reject'\nretry_errors = true", &[]).await;
    client.call("fail", note("a")).await.is("unknown", "tool_error");
    for _ in 0..2 {
        client.call("reject", note("a")).await.is("unknown", "tool_error");
    }
    rig.gate("record", "", &[]).await.call("write", note("another session's")).await.ran();
    client.call("fail", note("a")).await.blocked("twin_of_unknown");
    rig.set("mended");

    client.call("write", note("the cure")).await.ran();

    let second = client.call("fail", note("a")).await.ran();
    client.call("fail", note("a")).await.replays(&second);
}

#[tokio::test]
async fn a_first_call_has_its_headers() {
    for (mode, rules) in [("record", ""), ("off", ""), ("rehearse", "[[reads]]\ntool = '*'")] {
        let rig = Rig::speaking(Era::Modern).at_url(&[]).await;
        rig.gate(mode, rules, &[]).await.call("regional", json!({"region": "Zürich\r\nx: y"})).await.ran();
        says(&rig.home.read("headers"), r#""mcp-param-region":"=?base64?WsO8cmljaA0KeDogeQ==?=""#);
    }
}
