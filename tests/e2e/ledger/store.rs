//! The record on disk.

use std::future::ready;

use crate::support::*;

#[tokio::test]
async fn a_sign_in_is_in_the_ledger_when_the_origin_sees_its_head() {
    let (home, origin) = (Home::new(), Origin::new(Wire::Both).await);
    let theirs = home.clone();
    origin
        .on("/session", move |_| ready(Ok(response(200, &[], body::full(theirs.ledger_states().join(","))))));
    let gate = Gate::start(&home, "rehearse", SIGN_IN).await;

    assert_eq!(gate.send(&post(origin.url("/session")).form("user=ann")).await.text(), "sending");

    gate.finish().await.exits(0);
    assert_eq!(home.ledger_states(), ["sent"]);
}

#[tokio::test]
async fn the_intent_outlives_a_gate_that_is_killed() {
    let (home, origin) = (Home::new(), Origin::new(Wire::Both).await);
    origin.on("/session", |_| std::future::pending());
    let gate = Gate::start(&home, "rehearse", SIGN_IN).await;
    let _sent =
        gate.client().open(&origin.url("/")).await.start(post(origin.url("/session")), body::full("a"));
    origin.sees("the sign-in", |_| true).await;

    gate.process.signal(Signal::SIGKILL);
    gate.finish().await;

    assert_eq!(home.ledger_states(), ["sending"]);
    Gate::start(&home, "rehearse", SIGN_IN).await.finish().await.exits(0);
    origin.only();
}

#[tokio::test]
async fn with_no_ledger_nothing_is_sent_but_reads_and_blocks_go_on() {
    let (home, origin) = (Home::new(), Origin::new(Wire::Both).await);
    let (sign_in, save) = (post(origin.url("/session")), post(origin.url("/save")));
    control(&origin, &sign_in).await;
    let gate = Gate::start(&home, "rehearse", SIGN_IN).await;
    let full = "CREATE TRIGGER full BEFORE INSERT ON writes BEGIN SELECT RAISE(FAIL, 'disk full'); END";
    home.ledger().execute_batch(full).unwrap();

    assert_eq!(gate.send(&sign_in).await.json()["reason"], "ledger_unavailable");
    gate.send(&save).await.refused(403, "rehearse");
    gate.send(&get(origin.url("/"))).await.ok();

    gate.finish().await.exits(3);
    assert_eq!(origin.lines(), ["GET /"]);
}

#[tokio::test]
async fn it_holds_each_write_of_the_report_in_order() {
    let (home, origin) = (Home::new(), Origin::new(Wire::Plain).await);
    let gate = Gate::start(&home, "rehearse", "").await;
    for n in 0..3 {
        gate.send(&post(origin.url(&format!("/{n}")))).await.refused(403, "rehearse");
    }

    let writes = gate.finish().await.writes();

    assert_eq!(writes.len(), 3);
    assert!(writes.is_sorted_by(|a, b| a["seq"].as_u64() < b["seq"].as_u64()));
    for (n, write) in writes.iter().enumerate() {
        let (sql, id) = ("SELECT json FROM writes WHERE id = ?", write["id"].as_str());
        let stored: String = home.ledger().query_row(sql, [id], |row| row.get(0)).unwrap();
        has(
            &stored.parse().unwrap(),
            json!({"url": origin.url(&format!("/{n}")), "session": write["session"]}),
        );
    }
}

#[tokio::test]
async fn blocked_writes_are_bounded_and_sent_ones_never_dropped() {
    let (home, origin) = (Home::new().with("WRITEGATE_MAX_BLOCKED", "3"), Origin::new(Wire::Plain).await);
    control(&origin, &post(origin.url("/save"))).await;
    let gate = Gate::start(&home, "rehearse", SIGN_IN).await;

    for _ in 0..10 {
        gate.send(&post(origin.url("/session"))).await.ok();
        gate.send(&post(origin.url("/save"))).await.refused(403, "rehearse");
    }

    let done = gate.finish().await;
    let count = |state| done.writes().iter().filter(|write| write["state"] == state).count();
    assert_eq!((count("blocked"), count("sent"), home.ledger_states().len()), (3, 10, 13));
    let coverage = &done.exits(3).json()["coverage"];
    assert_eq!(coverage["complete"], false);
    says(&coverage["notes"].to_string(), "7");
    assert_eq!(origin.lines(), ["POST /session"; 10]);
}

#[tokio::test]
async fn the_cap_also_bounds_writes_that_have_nobody_to_ask() {
    let (home, (origin, save)) = (Home::new().with("WRITEGATE_MAX_BLOCKED", "3"), shop().await);
    let arguments = ["--mode", "ask", "--ask-timeout", "0", "--keep-going", "--json", "--do", WAIT];
    let gate = Gate::run(&home, "", &arguments).await;

    for _ in 0..10 {
        gate.send(&save).await.refused(403, "nobody_to_ask");
    }

    says(&gate.finish().await.exits(3).json()["coverage"]["notes"].to_string(), "7 more blocked writes");
    assert_eq!(home.ledger_states(), ["blocked"; 3]);
    origin.saw_nothing();
}
