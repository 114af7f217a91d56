//! A made-up id never reaches a site.

use std::io::Write as _;

use super::*;

async fn new_id(client: &Client, origin: &Origin) -> Value {
    client.send(&post(origin.url("/api/orders")).json(json!({}))).await.json()["id"].take()
}

fn gzipped(request: Request, json: Value) -> Request {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
    gzip.write_all(json.to_string().as_bytes()).unwrap();
    request.header("content-encoding", "gzip").body("application/json", gzip.finish().unwrap())
}

#[tokio::test]
async fn not_in_a_read_a_sign_in_or_a_persons_turn() {
    let (origin, daemon) = (Origin::new(Wire::Both).await, Daemon::new().await);
    let rules =
        rule("reads", "path = '/search'\nmethod = 'POST'") + SIGN_IN + &rule("sockets", "protocol = 'json'");
    let session = daemon.open_with(&rules, &["--no-browser", "--simulate"]).await;
    let id = new_id(&session.client(), &origin).await;
    let reads = [
        get(origin.url(&format!("/pdf?of=%2Forders%2F{id}"))),
        request("OPTIONS", origin.url(&format!("/api/orders/{id}"))),
        post(origin.url("/search")).json(json!({"order": id})),
        post(origin.url("/search")).body("application/octet-stream", format!("{} {id}", "x".repeat(3 << 20))),
        gzipped(post(origin.url("/search")), json!({"order": id})),
    ];
    for read in &reads {
        control(&origin, read).await;
        assert_eq!(session.send(read).await.header("writegate-made-up"), "true");
        origin.saw_nothing();
    }
    assert_eq!(
        Link::try_open(&session.client(), &origin, &format!("/live/{id}"), &[]).await.err(),
        Some(403)
    );
    blocked(
        &session.client(),
        &origin,
        "made_up_id",
        &[post(origin.url("/session")).form(format!("next={id}"))],
    )
    .await;

    daemon.api().post(&session.path("/gate"), json!({"holder": "person"})).await.data();
    arrives(&session.client(), &origin, &[post(origin.url("/save")).form("order=41")]).await;
    let save = post(origin.url("/save"));
    let holding = [save.clone().form(format!("order={id}")), save.header("x-order", id.to_string())];
    blocked(&session.client(), &origin, "made_up_id", &holding).await;
}

#[tokio::test]
async fn not_in_the_headers_of_a_read_that_goes_on() {
    let (origin, gate) = (Origin::new(Wire::Both).await, Gate::run(&Home::new(), "", &SIMULATE).await);
    let id = new_id(&gate.client(), &origin).await;
    let read = get(origin.url("/logo")).header("referer", origin.url(&format!("/orders/{id}")));
    gate.send(&read.header("cookie", format!("a=1; last={id}; b=2")).header("x-page", id.to_string()))
        .await
        .ok();
    let seen = origin.only().headers;
    assert_eq!([&seen["referer"], &seen["cookie"]], [&origin.url("/"), "a=1; b=2"]);
    assert_eq!(seen.get("x-page"), None);
}

#[tokio::test]
async fn a_write_in_which_the_real_id_could_not_stand_is_refused_with_the_cause() {
    let (origin, gate) = (order_site(Wire::Both).await, Gate::run(&Home::new(), "", &STAGE).await);
    let id = new_id(&gate.client(), &origin).await;
    let signed = |path: &str| {
        post(origin.url(path)).header("authorization", "AWS4-HMAC-SHA256 Credential=A/b, Signature=c")
    };
    for (write, cause) in [
        (signed(&format!("/api/orders/{id}/pay")), "signed in authorization"),
        (
            post(origin.url("/pay")).header("x-hub-signature", "sha256=ab").json(json!({"order": id})),
            "x-hub-signature",
        ),
        (gzipped(post(origin.url("/pay")), json!({"order": id})), "compressed"),
    ] {
        control(&origin, &write).await;
        let reply = gate.send(&write).await;
        reply.refused(403, "id_not_replaceable");
        says(reply.text(), cause);
    }
    assert_eq!(gate.send(&signed("/ping-us")).await.status, 201);
    decide(gate, "approve").await.exits(3);
    assert_eq!(arrived(&origin), ["POST /api/orders {}", "POST /ping-us "]);
}

#[tokio::test]
async fn an_allowed_write_that_holds_one_waits_for_its_job() {
    let origin = order_site(Wire::Both).await;
    let gate = Gate::run(&Home::new(), &rule("allow", "path = '/log'"), &STAGE).await;
    let id = new_id(&gate.client(), &origin).await;
    arrives(&gate.client(), &origin, &[post(origin.url("/log")).form("order=1")]).await;
    gate.send(&post(origin.url("/log")).form(format!("order={id}"))).await;
    origin.saw_nothing();
    decide(gate, "approve").await.exits(0);
    assert_eq!(arrived(&origin), ["POST /api/orders {}", "POST /log order=41"]);
}
