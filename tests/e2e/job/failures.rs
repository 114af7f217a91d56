//! A job stops at the step that fails.

use super::*;

const LINES: &str = "/api/orders/41/lines";

/// Applies the order job at a site that `breaks`. Returns the report, once `sent` writes have arrived.
async fn stopped(sent: usize, breaks: impl FnOnce(&Origin)) -> Value {
    let (origin, gate) = (order_site(Wire::Both).await, Gate::run(&Home::new(), "", &STAGE).await);
    order_job(&gate.client(), &origin).await.unwrap();
    breaks(&origin);
    let done = decide(gate, "approve").await;
    assert_eq!(arrived(&origin), ORDER[..sent]);
    let writes = done.exits(3).writes();
    has(&json!(writes[sent..]), json!(vec![json!({"state": "not_sent", "reason": "job_stopped"}); 5 - sent]));
    has(&done.json()["job"], json!({"complete": false, "not_applied": each(&writes[sent..], "id")}));
    done.json()
}

#[tokio::test]
async fn at_an_error_status_an_error_in_a_200_or_a_redirect_to_the_sign_in() {
    for (status, header, body, cause) in [
        (422, JSON, r#"{"message": "Out of stock"}"#, "it answered 422: Out of stock"),
        (200, JSON, r#"{"id": 7, "errors": [{"message": "No"}]}"#, "its answer holds an error: No"),
        (302, ("location", "/login?next=%2F"), "", "it redirected to its sign-in"),
    ] {
        let report = stopped(2, |origin| origin.answers(LINES, status, &[header], body)).await;
        let (writes, job) = (&report["writes"], &report["job"]);
        has(
            &writes[1],
            json!({"state": "sent", "reason": "site_refused", "status": status, "detail": cause}),
        );
        has(job, json!({"applied": [writes[0]["id"]], "failed": [writes[1]["id"]]}));
        assert_eq!(job["real_ids"][writes[0]["made_up"][0]["id"].as_str().unwrap()], "41");
        says(job["next"].as_str().unwrap(), "repeat only what was not applied");
    }
}

#[tokio::test]
async fn at_a_lost_answer() {
    let report = stopped(2, |origin| origin.hangs_up(LINES)).await;
    has(&report["writes"][1], json!({"state": "unknown"}));
    says(report["job"]["next"].as_str().unwrap(), "writegate resolve");
}

#[tokio::test]
async fn at_an_answer_that_lacks_an_id_which_a_later_write_needs() {
    let report = stopped(2, |origin| origin.answers(LINES, 200, &[JSON], "{}")).await;
    assert_eq!(report["job"]["applied"].as_array().unwrap().len(), 2);
    says(report["job"]["next"].as_str().unwrap(), "lacks an id");
}

#[tokio::test]
async fn a_sites_message_that_quotes_a_secret_is_not_kept() {
    let (origin, home) = (Origin::new(Wire::Both).await, Home::new());
    origin.answers("/users", 400, &[JSON], r#"{"message": "quince-Orchard is too weak"}"#);
    let gate = Gate::run(&home, "", &STAGE).await;
    gate.send(&post(origin.url("/users")).json(json!({"password": "quince-Orchard"}))).await;
    has(&decide(gate, "approve").await.writes()[0], json!({"detail": "it answered 400"}));
    assert!(home.state().iter().all(|(_, bytes)| memchr::memmem::find(bytes, b"quince").is_none()));
}

#[tokio::test]
async fn it_is_not_sent_as_another_user_or_after_an_equal_write_of_unknown_outcome() {
    let (origin, home) = (Origin::new(Wire::Both).await, Home::new());
    let (save, sign_in) =
        (post(origin.url("/save")), |user| post(origin.url("/session")).form(format!("user={user}")));
    let gate = Gate::run(&home, SIGN_IN, &STAGE).await;
    for request in [sign_in("ann"), save.clone(), sign_in("bob")] {
        gate.send(&request).await;
    }
    says(decide(gate, "approve").await.writes()[1]["detail"].as_str().unwrap(), "another user");
    assert_eq!(arrived(&origin), ["POST /session user=ann", "POST /session user=bob"]);

    origin.hangs_up("/save");
    let gate = Gate::run(&home, "", &STAGE).await;
    gate.send(&save).await;
    gate.send(&save).await;
    let writes = decide(gate, "approve").await.writes();
    has(&json!(writes), json!([{"state": "unknown"}, {"state": "not_sent", "twin_of": writes[0]["id"]}]));
    Gate::run(&home, "", &STAGE).await.send(&save).await.refused(403, "twin_of_unknown");
    origin.only();
}
