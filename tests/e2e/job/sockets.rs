//! Messages in a job.

use super::*;

/// A call of each protocol, and the site's answer to it. `@` is a call's number, and `#` an argument or a result.
const CALLS: [(&str, &str, &str); 7] = [
    ("socket.io", r#"42@["add",#]"#, "43@[#]"),
    (
        "json",
        r#"{"jsonrpc":"2.0","id":@,"method":"add","params":#}"#,
        r#"{"jsonrpc":"2.0","id":@,"result":#}"#,
    ),
    ("phoenix", r#"["1","@","a","add",#]"#, r#"["1","@","a","phx_reply",{"status":"ok","response":#}]"#),
    (
        "ddp",
        r#"{"msg":"method","id":"@","method":"add","params":[#]}"#,
        r#"{"msg":"result","id":"@","result":#}"#,
    ),
    (
        "signalr",
        "{\"type\":1,\"invocationId\":\"@\",\"target\":\"Add\",\"arguments\":[#]}\u{1e}",
        "{\"type\":3,\"invocationId\":\"@\",\"result\":#}\u{1e}",
    ),
    (
        "trpc",
        r#"{"id":@,"method":"mutation","params":{"path":"add","input":#}}"#,
        r#"{"id":@,"result":{"type":"data","data":#}}"#,
    ),
    (
        "graphql-ws",
        r#"{"id":"@","type":"subscribe","payload":{"query":"mutation($to:ID){add(to:$to){id}}","variables":#}}"#,
        r#"{"id":"@","type":"next","payload":{"data":{"add":#}}}"#,
    ),
];

fn spelled(form: &str, number: u8, content: &str) -> String {
    form.replace('@', &number.to_string()).replace('#', content)
}

fn speaking(protocol: &str) -> String {
    rule("sockets", &format!("protocol = '{protocol}'"))
}

/// Makes two calls, of which the second holds the id from the answer to the first.
async fn two_calls(gate: &Gate, origin: &Origin, call: &str) -> Link {
    let mut link = Link::open(&gate.client(), origin, "/live", &[]).await;
    link.page.send(spelled(call, 1, "{}")).await;
    let answer = link.page.text().await;
    let id = answer.split(|symbol: char| !symbol.is_ascii_digit()).find(|digits| digits.len() == 9).unwrap();
    link.page.send(spelled(call, 2, &format!(r#"{{"to":"{id}"}}"#))).await;
    while !link.page.text().await.contains(r#""to""#) && !call.contains("subscribe") {}
    link
}

#[tokio::test]
async fn each_is_acknowledged_and_sent_on_its_socket_with_the_real_id() {
    for (protocol, call, answer) in CALLS {
        let origin = Origin::new(Wire::Both).await;
        let mut gate = Gate::run(&Home::new(), &speaking(protocol), &STAGE).await;
        let mut link = two_calls(&gate, &origin, call).await;
        let session = end_work(&mut gate.process).await;
        gate.process.home.run(&["approve", "--session", &session]).await.exits(0);

        assert_eq!(link.site.text().await, spelled(call, 1, "{}"));
        link.site.send(spelled(answer, 1, r#"{"id":"n41"}"#)).await;
        assert_eq!(link.site.text().await, spelled(call, 2, r#"{"to":"n41"}"#));
        link.site.send(spelled(answer, 2, r#"{"error":"Full"}"#)).await;
        let writes = gate.finish().await.exits(3).writes();
        assert_eq!(each(&writes, "reason"), json!(["approved", "site_refused"]), "{protocol}");
    }
}

#[tokio::test]
async fn a_commit_takes_the_real_id_from_the_sites_reply() {
    let ((protocol, call, answer), origin, home) = (CALLS[0], Origin::new(Wire::Both).await, Home::new());
    let gate =
        Gate::run(&home, &speaking(protocol), &[&["--report", "plan.json"], &SIMULATE[..]].concat()).await;
    drop(two_calls(&gate, &origin, call).await);
    gate.finish().await.exits(3);

    let commit = ["--mode", "ask", "--ask-timeout", "0", "--commit", "plan.json", "--do", WAIT];
    let gate = Gate::run(&home, &speaking(protocol), &commit).await;
    let mut link = Link::open(&gate.client(), &origin, "/live", &[]).await;
    link.up(spelled(call, 1, "{}")).await;
    link.down(spelled(answer, 1, r#"{"id":"n41"}"#)).await;
    link.up(spelled(call, 2, r#"{"to":"n41"}"#)).await;
    gate.finish().await.exits(0);
}

#[tokio::test]
async fn a_job_ends_unsent_when_the_socket_of_one_of_its_messages_closes() {
    let ((protocol, call, _), origin) = (CALLS[0], Origin::new(Wire::Both).await);
    let mut gate = Gate::run(&Home::new(), &speaking(protocol), &STAGE).await;
    let mut link = two_calls(&gate, &origin, call).await;
    gate.send(&post(origin.url("/save"))).await;
    end_work(&mut gate.process).await;

    link.page.close(1000, "").await;

    link.site.closed().await;
    let writes = gate.finish().await.exits(3).writes();
    assert_eq!(each(&writes, "reason"), json!(["socket_closed", "job_stopped", "job_stopped"]));
    assert_eq!(origin.lines(), ["GET /live"]);
}
