//! The webhook that tells of each hold.

use std::net::Ipv4Addr;

use tokio::net::TcpListener;

use crate::support::*;

const PATH: &str = "/hook/open-sesame";

async fn gate(url: &str, rules: &str) -> Gate {
    Gate::start(&Home::new().with("WRITEGATE_WEBHOOK", url), "ask", rules).await
}

/// Sends `request`, and approves it once `told` has ended.
async fn approved<T>(gate: &Gate, request: &Request, told: impl Future<Output = T>) -> T {
    let approve = async {
        let (told, home) = (told.await, &gate.process.home);
        let pending = home.run(&["pending", "--json"]).await.json();
        home.run(&["approve", pending[0]["id"].as_str().unwrap()]).await.exits(0);
        told
    };
    let (reply, told) = tokio::join!(gate.send(request), approve);
    reply.ok();
    told
}

async fn logs(gate: &Gate, words: &str) {
    until("a failure to be logged", || gate.process.stderr().contains(words).then_some(())).await;
    assert!(!gate.process.stderr().contains("sesame"));
}

#[tokio::test]
async fn a_hold_is_told_once_and_masked_and_by_its_own_gate_alone() {
    let ((origin, _), hook) = (shop().await, Origin::new(Wire::Both).await);
    let gate = gate(&hook.url(PATH), &rule("allow", "path = '/draft'")).await;
    let bystander = Gate::start(&gate.process.home, "ask", "").await;
    gate.send(&post(origin.url("/draft"))).await.ok();
    gate.send(&post(origin.url("/ping")).body("text/ping", "PING")).await;
    let save = post(origin.url("/@here/*x*?token=hunter2hunter2")).form("title=New&password=swordfish");

    approved(&gate, &save, hook.sees("a notice", |seen| seen.whole == Some(true))).await;

    assert!(!gate.env.values().any(|value| value.contains("sesame")));
    let (url, port) = (gate.env["WRITEGATE_URL"].clone(), origin.address.port());
    bystander.finish().await.exits(0);
    gate.finish().await.exits(0);
    let seen = hook.only();
    assert_eq!((&*seen.method, &*seen.path), ("POST", PATH));
    let text = String::from_utf8(seen.body).unwrap();
    assert!(!text.contains("hunter2") && !text.contains("swordfish"), "{text}");
    let notice: Value = text.parse().unwrap();
    let link = format!("{url}/#{}", notice["write"]["id"].as_str().unwrap());
    let line = format!("writegate holds `POST 127[.]0[.]0[.]1:{port}/%40here/%2Ax%2A` for approval: {link}");
    has(&notice, json!({"event": "held", "text": line, "link": link, "write": {"state": "held"}}));
}

#[tokio::test]
async fn a_chat_tool_gets_the_line_in_its_own_shape_and_no_value() {
    for (format, keys) in [
        ("slack", &["text", "unfurl_links"][..]),
        ("discord", &["content", "allowed_mentions", "flags"]),
        ("google-chat", &["text"]),
    ] {
        let ((_origin, save), hook) = (shop().await, Origin::new(Wire::Both).await);
        let home =
            Home::new().with("WRITEGATE_WEBHOOK", &hook.url(PATH)).with("WRITEGATE_WEBHOOK_FORMAT", format);
        let gate = Gate::start(&home, "ask", "").await;

        let seen = approved(&gate, &save, hook.sees("a notice", |seen| seen.whole == Some(true))).await;

        let notice: Value = serde_json::from_slice(&seen.body).unwrap();
        assert_eq!(Vec::from_iter(notice.as_object().unwrap().keys()), keys);
        says(notice[keys[0]].as_str().unwrap(), &format!("for approval: {}/#w_", gate.env["WRITEGATE_URL"]));
    }
}

#[tokio::test]
async fn a_failing_hook_is_tried_three_times_and_the_hold_goes_on() {
    let ((origin, save), hook) = (shop().await, Origin::new(Wire::Both).await);
    hook.answers(PATH, 503, &[], PATH);
    let gate = gate(&hook.url(PATH), "").await;

    approved(&gate, &save, logs(&gate, "it answered 503")).await;

    gate.finish().await.exits(0);
    assert_eq!((hook.seen().len(), origin.seen().len()), (3, 1));
}

#[tokio::test]
async fn a_hook_that_never_answers_delays_no_write_and_does_not_keep_the_run() {
    let ((origin, save), hook) = (shop().await, Origin::new(Wire::Both).await);
    hook.on(PATH, |_| std::future::pending());
    let gate = gate(&hook.url(PATH), "").await;

    approved(&gate, &save, hook.sees("a notice", |_| true)).await;

    origin.only();
    says(&gate.finish().await.exits(0).stderr, "the webhook");
}

#[tokio::test]
async fn a_hook_with_an_untrusted_certificate_is_told_nothing() {
    let (_origin, save) = shop().await;
    let hook = Origin::with(Wire::Both, Ipv4Addr::LOCALHOST.into(), tls::Leaf::UnknownIssuer).await;
    let gate = gate(&hook.url(PATH), "").await;

    approved(&gate, &save, logs(&gate, "its certificate is not trusted")).await;

    hook.saw_nothing();
}

#[tokio::test]
async fn a_notice_goes_through_the_parent_proxy() {
    let ((origin, save), (_bound, hook)) = (shop().await, closed_port());
    let parent = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
    let home = Home::new()
        .with("WRITEGATE_WEBHOOK", &format!("http://{hook}{PATH}"))
        .with("WRITEGATE_UPSTREAM_PROXY", &format!("http://ann:x@{}", parent.local_addr().unwrap()))
        .with("WRITEGATE_UPSTREAM_BYPASS", &format!("<-loopback>,{}", origin.address));
    let gate = Gate::start(&home, "ask", "").await;

    let head = async { Raw::new(within("the parent", parent.accept()).await.unwrap().0).head().await };
    let head = approved(&gate, &save, head).await;

    says(&head, &format!("POST http://{hook}{PATH} HTTP/1.1"));
    says(&head, "proxy-authorization: Basic YW5uOng=");
}

#[tokio::test]
async fn a_bad_url_exits_2_and_is_not_quoted() {
    for url in
        ["sesame", "ftp://localhost/sesame", "https://ann:sesame@localhost/", "http://localhost:sesame"]
    {
        let home = Home::new().with("WRITEGATE_WEBHOOK", url);
        let done = home.run(&["run", "--no-browser", "--do", "touch ran"]).await;
        says(&done.exits(2).stderr, "WRITEGATE_WEBHOOK");
        assert!(!done.stderr.contains("sesame") && !home.has("ran"));
    }
}
