//! A simulated rehearsal as a plan.

use super::*;

const COMMIT: [&str; 10] =
    ["--mode", "ask", "--ask-timeout", "0", "--commit", "plan.json", "--keep-going", "--json", "--do", WAIT];

async fn rehearse(home: &Home, origin: &Origin, report: &str) -> Vec<Value> {
    let gate = Gate::run(home, "", &[&["--report", report], &SIMULATE[..]].concat()).await;
    order_job(&gate.client(), origin).await.unwrap();
    origin.saw_nothing();
    gate.finish().await.writes()
}

#[tokio::test]
async fn only_the_real_id_passes_where_the_made_up_one_stood() {
    let (origin, home) = (order_site(Wire::Both).await, Home::new());
    let made_up = rehearse(&home, &origin, "plan.json").await[0]["made_up"][0]["id"].take();
    let gate = Gate::run(&home, &rule("vary", "names = ['order', ':path']"), &COMMIT).await;
    let line =
        |order: &str| post(origin.url(&format!("/api/orders/{order}/lines"))).json(json!({"item": "kettle"}));
    let confirm = |order| post(origin.url("/api/orders/41/confirm")).json(json!({"order": order}));
    blocked(&gate.client(), &origin, "nobody_to_ask", &[line("41"), line(made_up.as_str().unwrap())]).await;

    gate.send(&post(origin.url("/api/orders")).json(json!({"customer": "Ann"}))).await;
    origin.only();
    blocked(&gate.client(), &origin, "nobody_to_ask", &[line("42"), line("410"), confirm(42)]).await;
    gate.send(&line("41")).await;
    gate.send(&confirm(41)).await.ok();
    assert_eq!(arrived(&origin), [ORDER[1], ORDER[4]]);
    let writes = gate.finish().await.writes();
    says(&writes[0]["plan"]["differences"].to_string(), "it needs the real id for");
}

#[tokio::test]
async fn show_draws_the_chain_and_drop_takes_dependants() {
    let (origin, home) = (order_site(Wire::Both).await, Home::new());
    let ids = each(&rehearse(&home, &origin, "plan.json").await, "id");
    let id = |at: usize| ids[at].as_str().unwrap();
    let shown = home.run(&["plan", "show", "plan.json"]).await.exits(0).output();
    for line in [
        format!("\n  {}  POST", id(0)),
        format!("├─ {}", id(1)),
        format!("│  └─ {}", id(3)),
        format!("\n  └─ {}", id(4)),
    ] {
        says(&shown, &line);
    }
    says(&shown, "in the path, order");

    let dropped = home.run(&["plan", "drop", "--json", "plan.json", id(1)]).await.exits(0).json();
    assert_eq!(dropped, json!({"dropped": [id(1), id(3)], "left": 3}));
    says(&home.run(&["plan", "drop", "plan.json", id(0)]).await.exits(0).output(), "0 points are left");
}

#[tokio::test]
async fn the_made_up_ids_of_a_second_rehearsal_are_no_difference() {
    let (origin, home) = (order_site(Wire::Both).await, Home::new());
    rehearse(&home, &origin, "plan.json").await;
    rehearse(&home, &origin, "again.json").await;
    let learnt = home.run(&["plan", "learn", "--json", "plan.json", "again.json"]).await.exits(0).json();
    assert_eq!(learnt["points"], json!([]));
    let gate = Gate::run(&home, "", &COMMIT).await;
    order_job(&gate.client(), &origin).await.unwrap();
    assert_eq!(arrived(&origin), ORDER);
    gate.finish().await.exits(0);
}

#[tokio::test]
async fn a_documents_next_version_is_linked_like_an_id() {
    let (origin, home) = (Origin::new(Wire::Both).await, Home::new());
    origin.answers("/doc", 200, &[JSON, ("etag", "\"v8\"")], r#"{"rev": "b2"}"#);
    let save_twice = async |gate: Gate| {
        let save = |tag: &str, rev: &Value| {
            request("PUT", origin.url("/doc")).header("if-match", tag).json(json!({"rev": rev}))
        };
        let first = gate.send(&save("\"v7\"", &json!("a1"))).await;
        gate.send(&save(first.header("etag"), &first.json()["rev"])).await;
        gate.finish().await
    };
    save_twice(Gate::run(&home, "", &[&["--report", "plan.json"], &SIMULATE[..]].concat()).await).await;
    save_twice(Gate::run(&home, "", &COMMIT).await).await.exits(0);
    assert_eq!(origin.seen()[1].headers["if-match"], "\"v8\"");
    assert_eq!(arrived(&origin), [r#"PUT /doc {"rev":"a1"}"#, r#"PUT /doc {"rev":"b2"}"#]);
}
