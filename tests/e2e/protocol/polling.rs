//! SignalR, Phoenix and DDP where they negotiate or poll over HTTP.

use crate::support::*;

#[tokio::test]
async fn a_sockets_rule_passes_control_traffic_and_a_reads_rule_the_calls_that_it_names() {
    let origin = Origin::new(Wire::Both).await;
    let hub = |method| {
        request(method, origin.url("/hub?id=abc")).header("x-signalr-user-agent", "Microsoft SignalR/8.0")
    };
    let signalr =
        |records: &[&str]| hub("POST").body("text/plain;charset=UTF-8", records.join("\u{1e}") + "\u{1e}");
    let phoenix = |lines: &[&str]| {
        post(origin.url("/socket/longpoll?vsn=2.0.0")).body("application/x-ndjson", lines.join("\n"))
    };
    let sockjs = |transport: &str| post(origin.url(&format!("/sockjs/123/abc/{transport}")));
    let ddp = |messages: &[&str]| sockjs("xhr_send").body("text/plain", json!(messages).to_string());
    let negotiate = post(origin.url("/hub/negotiate?negotiateVersion=1"));
    let [invoke, push, method] = [
        r#"{"type":1,"target":"list","arguments":[]}"#,
        r#"["1","2","notes","list",{}]"#,
        r#"{"msg":"method","method":"list","id":"1"}"#,
    ];
    let drop = |call: &str| call.replace("list", "drop");

    for (protocol, control, named, writes) in [
        (
            "signalr",
            vec![
                negotiate.clone(),
                signalr(&[r#"{"protocol":"json","version":1}"#, r#"{"type":6}"#]),
                hub("DELETE"),
            ],
            signalr(&[r#"{"type":6}"#, invoke]),
            vec![
                signalr(&[invoke, &drop(invoke)]),
                negotiate.form("price=1"),
                request("DELETE", origin.url("/notes?id=7")),
                hub("POST"),
            ],
        ),
        (
            "phoenix",
            vec![phoenix(&[r#"["1","1","notes","phx_join",{}]"#])],
            phoenix(&[push, push]),
            vec![phoenix(&[push, &drop(push)]), phoenix(&[push, "AAEBAQ=="])],
        ),
        (
            "ddp",
            vec![sockjs("xhr"), sockjs("xhr_streaming"), ddp(&[r#"{"msg":"connect","version":"1"}"#])],
            ddp(&[r#"{"msg":"pong"}"#, method]),
            vec![
                ddp(&[method, &drop(method)]),
                sockjs("xhr").form("a=1"),
                post(origin.url("/notes/7/x/xhr")),
            ],
        ),
    ] {
        let protocol = format!("protocol = '{protocol}'");
        let gate = Gate::rehearse(&rule("sockets", &protocol)).await;
        arrives(&gate.client(), &origin, &control).await;
        blocked(&gate.client(), &origin, "rehearse", std::slice::from_ref(&named)).await;

        let gate = Gate::rehearse(&rule("reads", &format!("{protocol}\ncalls = 'list'"))).await;
        arrives(&gate.client(), &origin, &[named]).await;
        blocked(&gate.client(), &origin, "rehearse", &writes).await;
    }
}
