//! The order job from real clients.

use super::*;
use crate::browser::chromium::{Chromium, finish, rig};

/// `client` is the options and the command of a run.
async fn is_seen_whole_and_applied(home: &Home, origin: &Origin, client: &[&str]) {
    let policy = home.policy("");
    let start =
        |options: &[&str]| home.spawn(&[&["run", "--json", "--policy", &policy], options, client].concat());
    finish(start(&["--mode", "off"])).await.exits(0);
    assert_eq!(arrived(origin), ORDER);

    let rehearsal = finish(start(&["--simulate", "--report", "plan.json"])).await;
    let simulated = vec![json!({"state": "blocked", "simulated": true}); 5];
    has(
        &rehearsal.exits(3).json(),
        json!({"writes": simulated, "made_up_reads": 1, "coverage": {"complete": true}}),
    );
    assert!(origin.take().iter().all(|seen| !seen.path.contains("orders")));

    let commit = finish(start(&["--mode", "ask", "--ask-timeout", "0", "--commit", "plan.json"])).await;
    assert_eq!(each(&commit.exits(0).writes(), "reason"), json!(vec!["plan"; 5]));
    assert_eq!(arrived(origin), ORDER);

    let mut staged = start(&["--mode", "ask", "--stage"]);
    let session = end_work(&mut staged).await;
    assert_eq!(arrived(origin), [""; 0]);
    home.run(&["approve", "--session", &session]).await.exits(0);
    let done = finish(staged).await;
    assert_eq!(done.exits(0).stderr.matches("writegate approve").count(), 1, "{}", done.stderr);
    assert_eq!(arrived(origin), ORDER);
}

#[tokio::test]
async fn from_python() {
    let origin = order_site(Wire::Plain).await;
    let client = ["--no-browser", "--proxy-env", "--", "python3", &rig("orders/job.py"), &origin.url("")];
    is_seen_whole_and_applied(&Home::new(), &origin, &client).await;
}

#[tokio::test]
async fn in_chromium() {
    let (browser, origin) = (Chromium::wait_for_turn("").await, order_site(Wire::Plain).await);
    origin.answers("/", 200, &[("content-type", "text/html")], "<title>Shop</title>");
    let client = ["--headless", "--", "node", &rig("orders/job.mjs"), &origin.url("")];
    is_seen_whole_and_applied(&browser.home, &origin, &client).await;
}

#[tokio::test]
async fn an_id_that_a_page_for_a_new_thing_hands_out_is_learnt_and_opens_no_other_record() {
    let (browser, origin) = (Chromium::wait_for_turn("").await, Origin::new(Wire::Plain).await);
    let save = async |page: &str, id: u32, options: &[&str]| {
        origin.answers(page, 200, &[("content-type", "text/html")], &format!("<title>{id}</title>"));
        finish(browser.start(options, &["node", &rig("orders/draft.mjs"), &origin.url(""), page])).await;
        arrived(&origin)
    };
    save("/posts/new", 14, &["--simulate", "--report", "plan.json"]).await;
    save("/posts/new", 15, &["--simulate", "--report", "again.json"]).await;
    let learnt = browser.home.run(&["plan", "learn", "--json", "plan.json", "again.json"]).await.json();
    has(&learnt, json!({"points": [{"varies": [":path", "id"]}], "rules": ""}));

    let commit = ["--mode", "ask", "--ask-timeout", "0", "--commit", "plan.json"];
    assert_eq!(save("/posts/new", 9, &commit).await, [""; 0]);
    assert_eq!(save("/posts/edit", 16, &commit).await, [""; 0]);
    assert_eq!(save("/posts/new", 16, &commit).await, [r#"PUT /posts/16 {"id":16,"text":"Quinces"}"#]);
}
