//! A job that is staged, decided and applied.

use super::*;

async fn staged() -> (Origin, Gate) {
    let (origin, gate) = (order_site(Wire::Both).await, Gate::run(&Home::new(), "", &STAGE).await);
    order_job(&Client::direct(), &origin).await.unwrap();
    assert_eq!(arrived(&origin), ORDER);
    order_job(&gate.client(), &origin).await.unwrap();
    origin.saw_nothing();
    (origin, gate)
}

#[tokio::test]
async fn it_is_pending_then_sent_in_order_with_real_ids_and_receipts() {
    let (origin, gate) = staged().await;
    let home = gate.process.home.clone();
    has(&home.run(&["pending", "--json"]).await.json(), json!(vec![json!({"state": "staged"}); 5]));

    let done = decide(gate, "approve").await;

    assert_eq!(arrived(&origin), ORDER);
    let writes = done.exits(0).writes();
    has(&done.json()["job"], json!({"complete": true, "applied": each(&writes, "id")}));
    has(&writes[3], json!({"state": "sent", "status": 200, "url": origin.url("/api/orders/41/lines/7")}));
    let receipts = json!(home.verified_export().await).to_string();
    says(&receipts, "/api/orders/41/confirm");
}

#[tokio::test]
async fn a_no_sends_nothing_and_a_dropped_write_takes_its_dependants() {
    let (origin, gate) = staged().await;
    let done = decide(gate, "deny").await;
    assert_eq!(each(&done.exits(3).writes(), "state"), json!(vec!["denied"; 5]));
    origin.saw_nothing();

    let (origin, gate) = staged().await;
    let pending = approver(&gate).get("/v1/pending").await.data();
    gate.process.home.run(&["approve", pending[0]["id"].as_str().unwrap()]).await.exits(0);
    gate.process.home.run(&["deny", pending[1]["id"].as_str().unwrap()]).await.exits(0);
    origin.saw_nothing();
    let done = decide(gate, "approve").await;
    assert_eq!(each(&done.exits(3).writes(), "state"), json!(["sent", "denied", "sent", "denied", "sent"]));
    assert_eq!(arrived(&origin), [ORDER[0], ORDER[2], ORDER[4]]);
}

#[tokio::test]
async fn two_approvals_at_once_apply_once_and_an_agent_approves_nothing() {
    let (origin, mut gate) = staged().await;
    let route = format!("/v1/sessions/{}/approve", end_work(&mut gate.process).await);
    let (here, other) = (approver(&gate), Daemon::start(&gate.process.home, &[]).await);
    here.with(&gate.env["WRITEGATE_TOKEN"]).post(&route, Value::Null).await.problem(403, "forbidden");
    let there = other.api();

    let (a, b) = tokio::join!(here.post(&route, Value::Null), there.post(&route, Value::Null));

    let mut counts = [a, b].map(|reply| reply.data()["results"].as_array().unwrap().len());
    counts.sort();
    assert_eq!(counts, [0, 5]);
    gate.finish().await.exits(0);
    assert_eq!(arrived(&origin), ORDER);
}

#[tokio::test]
async fn nothing_joins_the_job_once_it_has_been_shown() {
    let (origin, mut gate) = staged().await;
    end_work(&mut gate.process).await;
    blocked(&gate.client(), &origin, "job_ended", &[post(origin.url("/late"))]).await;
    decide(gate, "approve").await.exits(3);
    assert_eq!(arrived(&origin), ORDER);
}

#[tokio::test]
async fn only_the_ids_and_the_cookies_change() {
    let (origin, gate) = (order_site(Wire::H1).await, Gate::run(&Home::new(), "", &STAGE).await);
    origin.answers(
        "/renew",
        200,
        &[("set-cookie", "sid=second; Path=/"), ("set-cookie", "hint=; Max-Age=0")],
        "",
    );
    origin.answers(
        "/api/orders",
        201,
        &[JSON, ("set-cookie", "sid=third"), ("set-cookie", "cart=9")],
        r#"{"id": "a/b"}"#,
    );
    let as_ann = |request: Request| request.header("cookie", "lang=en; sid=first; hint=1");
    let id = gate.send(&as_ann(post(origin.url("/api/orders")))).await.json()["id"].take();
    let body = |id: &str| format!("{{ \"order\" : {id},\n \"pad\": \"{}\" }}", "x".repeat(200_000));
    let pay = post(origin.url(&format!("/pay/{id}?a=%7e&b")))
        .header("x-tenant", "t")
        .header("x-order", id.to_string());
    gate.send(&as_ann(pay).body("application/json", body(&id.to_string()))).await;
    gate.send(&post(origin.url("/other")).header("cookie", "sid=bobs").header("user-agent", "bob")).await;
    gate.send(&as_ann(get(origin.url("/renew")))).await;
    origin.take();

    decide(gate, "approve").await.exits(0);

    let seen = origin.take();
    let cookies = Vec::from_iter(seen.iter().map(|seen| &seen.headers["cookie"]));
    assert_eq!(cookies, ["lang=en; sid=second", "lang=en; sid=third; cart=9", "sid=bobs"]);
    assert_eq!((&*seen[1].path, &seen[1].body), ("/pay/a%2Fb?a=%7e&b", &body("\"a/b\"").into_bytes()));
    assert_eq!([&seen[1].headers["x-tenant"], &seen[1].headers["x-order"]], ["t", "a/b"]);
}

#[tokio::test]
async fn a_document_that_has_changed_on_the_site_gets_a_warning() {
    let (origin, gate) = (Origin::new(Wire::Both).await, Gate::run(&Home::new(), "", &STAGE).await);
    for path in ["/notes/1", "/notes/2"] {
        origin.answers(path, 200, &[JSON], r#"{"text": "Old", "tags": []}"#);
        gate.send(&get(origin.url(path))).await;
        gate.send(&request("PUT", origin.url(path)).json(json!({"text": "Mine"}))).await;
    }
    origin.on("/clock", |_| {
        let now = json!({"zone": "UTC", "now": format!("{:?}", std::time::Instant::now())});
        async move { Ok(response(200, &[JSON], body::full(now.to_string()))) }
    });
    gate.send(&get(origin.url("/clock"))).await;
    gate.send(&request("PATCH", origin.url("/clock")).json(json!({"zone": "CET"}))).await;
    origin.answers("/page", 200, &[JSON], "[1]");
    gate.send(&get(origin.url("/page?id=1"))).await;
    gate.send(&request("DELETE", origin.url("/page?id=2"))).await;
    origin.answers("/page", 200, &[JSON], "[2]");
    origin.answers("/notes/1", 200, &[JSON], r#"{ "tags": [], "text": "Old" }"#);
    origin.answers("/notes/2", 200, &[JSON], r#"{"text": "Theirs", "tags": []}"#);

    let done = decide(gate, "approve").await;

    let warning = format!(
        "/notes/2 has changed on the site since the job read it; {} writes it",
        done.writes()[1]["id"].as_str().unwrap()
    );
    has(&done.json()["job"], json!({"warnings": [warning]}));
    says(done.stderr.split("writegate approve").next().unwrap(), &warning);
}

#[tokio::test]
async fn a_document_whose_url_may_write_is_not_read_again() {
    let (origin, gate) = (Origin::new(Wire::Both).await, Gate::run(&Home::new(), "", &STAGE).await);
    let url = origin.url("/notes/1?action=delete");
    origin.answers("/notes/1", 200, &[JSON], r#"{"text": "Old"}"#);
    gate.send(&get(&url)).await;
    gate.send(&request("PUT", &url).json(json!({"text": "Mine"}))).await;

    let report = decide(gate, "approve").await.json();

    assert_eq!(report["doubtful_reads"][0]["count"], 1);
    assert_eq!(Vec::from_iter(origin.take().into_iter().map(|seen| seen.method)), ["GET", "PUT"]);
    says(report["job"]["warnings"][0].as_str().unwrap(), "could not be read again");
}

#[tokio::test]
async fn a_job_expires_whole() {
    let origin = order_site(Wire::Both).await;
    let gate = Gate::run(&Home::new(), "", &[&["--ask-timeout", "1"], &STAGE[..]].concat()).await;
    order_job(&gate.client(), &origin).await.unwrap();
    let done = gate.finish().await;
    assert_eq!(each(&done.exits(3).writes(), "state"), json!(vec!["expired"; 5]));
    says(done.json()["job"]["next"].as_str().unwrap(), "safe to run it again");
    origin.saw_nothing();
}

#[tokio::test]
async fn no_hand_over_close_or_dead_gate_sends_it() {
    let (origin, daemon) = (order_site(Wire::Both).await, Daemon::new().await);
    let session = daemon.open_with("", &["--no-browser", "--mode", "ask", "--stage"]).await;
    order_job(&session.client(), &origin).await.unwrap();
    for holder in ["person", "guard"] {
        daemon.api().post(&session.path("/gate"), json!({"holder": holder})).await.data();
    }
    let report = daemon.api().post(&session.path("/close"), json!({})).await.data();
    has(&report["writes"], json!(vec![json!({"state": "not_sent", "reason": "session_ended"}); 5]));
    origin.saw_nothing();

    let (origin, gate) = staged().await;
    let (home, session) = (gate.process.home.clone(), gate.env["WRITEGATE_SESSION"].clone());
    gate.process.signal(Signal::SIGKILL);
    gate.finish().await;
    home.run(&["approve", "--session", &session]).await;
    let next = Gate::run(&home, "", &["--mode", "ask", "--ask-timeout", "0", "--do", WAIT]).await;
    assert_eq!(order_job(&next.client(), &origin).await, None);
    assert_eq!(home.ledger_states()[1..], ["not_sent"; 5]);
    origin.saw_nothing();
}

#[cfg(unix)]
#[tokio::test]
async fn a_session_goes_on_after_a_job_and_closing_waits_for_an_approved_one() {
    let (origin, database) = (order_site(Wire::Both).await, Postgres::new().await);
    let daemon = Daemon::start(&database.home(), &[]).await;
    let (session, api) =
        (daemon.open_with("", &["--no-browser", "--mode", "ask", "--stage"]).await, daemon.api());
    let order = order_job(&session.client(), &origin).await.unwrap();
    let job = api.post(&session.path("/job"), json!({})).await.data();
    api.post(&format!("/v1/writes/{}/deny", job["writes"][1]["id"].as_str().unwrap()), json!({}))
        .await
        .data();
    api.post(&session.path("/approve"), json!({})).await.data();
    origin.sees("the last write", |seen| seen.path.ends_with("/confirm")).await;

    session.send(&post(origin.url(&format!("/api/orders/{order}/pay")))).await;
    api.post(&session.path("/approve"), json!({})).await.data();
    api.post(&session.path("/close"), json!({})).await.data();
    assert_eq!(arrived(&origin), [ORDER[0], ORDER[2], ORDER[4], "POST /api/orders/41/pay "]);
}
