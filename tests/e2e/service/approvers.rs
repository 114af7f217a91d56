//! Answers that name a state, corrections, and named approvers.

use crate::{ledger::fleet::hold, support::*};

#[tokio::test]
async fn an_answer_for_another_state_does_nothing() {
    let (daemon, (origin, save)) = (Daemon::new().await, shop().await);
    let (api, session) = (daemon.api(), daemon.open("ask", "").await);
    let (id, waiting) = hold(&api, &session.client(), &save).await;

    let refused = api.post(&format!("/v1/writes/{id}/approve?state=abandoned"), Value::Null).await;
    says(&refused.problem(409, "wrong_state"), "is held now");
    let each = api.post("/v1/writes/approve", json!({"ids": [id], "state": "staged"})).await.data();
    has(&each["results"], json!([{"error": {"code": "wrong_state"}}]));
    origin.saw_nothing();

    api.post(&format!("/v1/writes/{id}/approve?state=held"), Value::Null).await.data();
    waiting.answer().await.ok();
    origin.only();
}

#[tokio::test]
async fn a_wrong_outcome_is_corrected_with_a_receipt() {
    let (daemon, (origin, save)) = (Daemon::new().await, shop().await);
    origin.hangs_up("/save");
    let lost = daemon.open("record", "").await.send(&save).await;
    let (home, id) = (&daemon.home, lost.header("writegate-id"));
    home.run(&["resolve", id, "--applied"]).await.exits(0);

    says(&home.run(&["resolve", id, "--not-applied"]).await.exits(1).stderr, "--correct");
    home.run(&["resolve", id, "--applied", "--correct"]).await.exits(1);
    home.run(&["resolve", id, "--not-applied", "--correct"]).await.exits(0);

    let outcomes =
        home.verified_export().await.into_iter().map(|receipt| receipt["payload"]["applied"].clone());
    assert_eq!(Vec::from_iter(outcomes.filter(|it| !it.is_null())), [true, false]);
    origin.only();
}

#[tokio::test]
async fn the_port_for_a_reverse_proxy_knows_named_approvers_alone() {
    let ((reserved, address), (origin, save)) = (closed_port(), shop().await);
    let home = Home::new()
        .with("WRITEGATE_CONSOLE_URL", "https://gate.test/approve")
        .with("WRITEGATE_CONSOLE_LISTEN", &address.to_string());
    drop(reserved);
    let daemon = Daemon::start(&home, &[]).await;
    let (owner, session) = (daemon.api(), daemon.open("ask", "").await);
    let token = home.run(&["token", "create", "--approver", "ann"]).await.exits(0).stdout.trim().to_owned();
    let ann = Api::new(&format!("http://{address}"), &token);
    let key = ann.with(ann.post("/v1/console/keys", Value::Null).await.data()["token"].as_str().unwrap());
    let (id, waiting) = hold(&owner, &session.client(), &save).await;
    let approve = format!("/v1/writes/{id}/approve");

    for other in [&owner.token, &daemon.agent("eve").await.token, &session.token] {
        ann.with(other).get(&format!("/v1/writes/{id}")).await.problem(401, "unauthorized");
    }
    for path in ["/metrics", "/v1/health", "/v1/receipts", "/v1/sessions"] {
        assert_eq!(ann.get(path).await.status, 404, "{path}");
    }
    for path in ["/v1/tokens", "/v1/sessions", "/v1/approvers/bob/tokens"] {
        owner.with(&token).post(path, Value::Null).await.problem(403, "forbidden");
    }
    let from = async |origin: &str| {
        Client::direct().send(&key.request("POST", &approve).header("origin", origin)).await
    };
    from("https://other.test").await.problem(403, "forbidden");
    session.send(&get(format!("http://{address}/"))).await.refused(403, "address_refused");
    origin.saw_nothing();

    has(&from("https://gate.test").await.data(), json!({"approver": "ann"}));
    waiting.answer().await.ok();
    origin.only();

    home.run(&["token", "revoke", "--approver", "ann"]).await.exits(0);
    for revoked in [ann, key] {
        revoked.get("/v1/console/news").await.problem(401, "unauthorized");
        revoked.post("/v1/console/keys", Value::Null).await.problem(401, "unauthorized");
    }
}

#[tokio::test]
async fn a_bad_setting_for_approving_from_afar_is_named() {
    for (settings, cause) in [
        (&[("CONSOLE_URL", "http://gate.test"), ("CONSOLE_LISTEN", "1")][..], "https address"),
        (&[("CONSOLE_URL", "https://gate.test")], "console_listen"),
        (&[("CONSOLE_LISTEN", "1")], "console_url"),
        (&[("CONSOLE_LISTEN", "0.0.0.0:1")], "loopback"),
        (&[("WEBHOOK_FORMAT", "teams")], "google-chat"),
        (&[("WEBHOOK_SECRET", "whsec_sesame")], "base64"),
    ] {
        let home = settings
            .iter()
            .fold(Home::new(), |home, (name, value)| home.with(&format!("WRITEGATE_{name}"), value));
        let stderr = home.run(&["serve"]).await.exits(2).stderr.clone();
        assert!(stderr.contains(cause) && !stderr.contains("sesame"), "{stderr}");
    }
}
