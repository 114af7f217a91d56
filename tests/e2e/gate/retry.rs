//! A write whose client has gone is never sent. Approving it lets the same write pass once.

use super::{Held, asking, becomes, told};
use crate::support::*;

#[tokio::test]
async fn an_approval_lets_the_same_write_pass_once() {
    for via in [Via::H1, Via::H2] {
        let (origin, home) = (Origin::new(Wire::Both).await, Home::new());
        let gate = asking(&home, "", &[]).await;
        let (client, pay) = (gate.client().via(via), |body: &str| post(origin.url("/pay")).form(body));
        let id = Held::new(&home, &client, &pay("sum=5&csrf_token=a")).await.abandon().await;
        has(&told(&home, &["pending"]).await, json!([{"id": id, "reason": "client_gone"}]));

        has(&told(&home, &["approve", &id]).await, json!({"reason": "approved_for_retry"}));

        Held::new(&home, &client, &pay("sum=6&csrf_token=a")).await.rule("deny").await;
        origin.saw_nothing();
        arrives(&client, &origin, &[pay("sum=5&csrf_token=b")]).await;
        Held::new(&home, &client, &pay("sum=5&csrf_token=b")).await.rule("deny").await;
        origin.saw_nothing();
        let (old, denied) = (json!({"state": "abandoned", "reason": "retried"}), json!({"state": "denied"}));
        let new = json!({"state": "sent", "reason": "approved", "twin_of": id});
        has(&gate.finish().await.json()["writes"], json!([old, denied, new, denied]));
    }
}

#[tokio::test]
async fn an_approval_is_not_for_a_retry_with_another_header_or_user() {
    let ((origin, save), home) = (shop().await, Home::new());
    let by = |tenant, key| save.clone().header("x-tenant-id", tenant).header("authorization", key);
    let gate = asking(&home, "", &[]).await;
    let id = Held::new(&home, &gate.client(), &by("acme", "Bearer ann")).await.abandon().await;
    told(&home, &["approve", &id]).await;

    let unattended = asking(&home, "", &["--ask-timeout", "0"]).await;
    let others = [by("rival", "Bearer ann"), by("acme", "Bearer bob")];
    blocked(&unattended.client(), &origin, "nobody_to_ask", &others).await;
    arrives(&unattended.client(), &origin, &[by("acme", "Bearer ann").header("x-request-id", "2")]).await;
}

#[tokio::test]
async fn a_retry_before_the_approval_replaces_the_abandoned_write() {
    let ((origin, save), home) = (shop().await, Home::new());
    let gate = asking(&home, "", &[]).await;
    let id = Held::new(&home, &gate.client(), &save).await.abandon().await;

    let retry = Held::new(&home, &gate.client(), &save).await;

    has(&told(&home, &["pending"]).await, json!([{"id": retry.id, "twin_of": id}]));
    home.run(&["approve", &id]).await.exits(1);
    retry.rule("approve").await.ok();
    has(&gate.finish().await.exits(0).json(), json!({"outcome": "succeeded"}));
    origin.only();
}

#[tokio::test]
async fn an_approval_outlasts_its_run_and_of_many_retries_one_uses_it() {
    let ((origin, save), home) = (shop().await, Home::new());
    let gate = asking(&home, "", &[]).await;
    let id = Held::new(&home, &gate.client(), &save).await.abandon().await;
    gate.finish().await.exits(3);
    told(&home, &["approve", &id]).await;
    let rehearsal = Gate::start(&home, "rehearse", "").await;
    blocked(&rehearsal.client(), &origin, "rehearse", std::slice::from_ref(&save)).await;
    let nobody = ["--ask-timeout", "0"];
    let gates = [asking(&home, "", &nobody).await, asking(&home, "", &nobody).await];

    let retries = gates.iter().cycle().take(8).map(|gate| gate.send(&save));
    let replies = futures_util::future::join_all(retries).await;

    assert_eq!(replies.iter().filter(|reply| reply.status == 200).count(), 1);
    origin.only();
}

#[tokio::test]
async fn an_approval_can_be_taken_back_until_it_is_used() {
    let ((origin, save), home) = (shop().await, Home::new());
    let gate = asking(&home, "", &[]).await;
    let id = Held::new(&home, &gate.client(), &save).await.abandon().await;

    told(&home, &["approve", &id]).await;
    told(&home, &["deny", &id]).await;

    Held::new(&home, &gate.client(), &save).await;
    origin.saw_nothing();
}

#[tokio::test]
async fn an_approval_is_for_the_agent_whose_write_it_was() {
    let ((origin, save), daemon) = (shop().await, Daemon::new().await);
    let (home, ann, bob) = (&daemon.home, daemon.agent("ann").await, daemon.agent("bob").await);
    let first = ann.open("ask").await;
    let held = Held::new(home, &first.client(), &save).await;
    assert_eq!(bob.get("/v1/pending").await.data(), json!([]));
    ann.post(&first.path("/close"), json!({})).await.data();
    becomes(home, &held.id, "abandoned").await;

    has(&told(home, &["approve", &held.id]).await, json!({"by": "ann", "reason": "approved_for_retry"}));

    Held::new(home, &bob.open("ask").await.client(), &save).await;
    origin.saw_nothing();
    arrives(&ann.open("ask").await.client(), &origin, &[save]).await;
}
