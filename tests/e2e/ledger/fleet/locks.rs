//! Transactions run at once, and one that stalls or fails holds up no other write.

use super::*;

/// Runs `action` in each transaction that stores a write to a path with this word.
fn at(database: &Postgres, word: &str, when: &str, action: &str) {
    database.query(&format!(
        "CREATE FUNCTION {word}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {action}; RETURN NEW; END $$;
         CREATE TRIGGER {word} BEFORE {when} ON writes FOR EACH ROW WHEN (NEW.json LIKE '%/{word}%') EXECUTE FUNCTION {word}()"
    ));
}

#[tokio::test]
async fn a_slow_transaction_holds_up_no_other_and_a_follower_misses_none_of_its_events() {
    let (database, origin) = (Postgres::new().await, Origin::new(Wire::Plain).await);
    let [first, second] = hosts(&database).await;
    database.query("CREATE TABLE go ()");
    at(
        &database,
        "slow",
        "INSERT",
        "WHILE NOT EXISTS (SELECT FROM go) LOOP PERFORM pg_sleep(0.01); END LOOP",
    );
    let sessions = [first.api().open("record").await, second.api().open("record").await];
    let follower = second.home.spawn(&["events", "--json", "--follow"]);
    let slow = Waiting::new(&sessions[0].client(), &post(origin.url("/slow"))).await;
    let sleepers = || database.query("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'");
    until("the slow transaction", || (sleepers() == "1").then_some(())).await;

    sessions[1].send(&post(origin.url("/quick"))).await.ok();
    assert_eq!(origin.lines(), ["POST /quick"]);

    database.query("INSERT INTO go DEFAULT VALUES");
    slow.answer().await.ok();
    let events = until("all the events", || Some(follower.lines()).filter(|events| events.len() == 4)).await;
    has(&events[0], json!({"url": origin.url("/slow"), "state": "sending"}));
    assert!(events.is_sorted_by_key(|event| event["seq"].as_u64()));
}

#[tokio::test]
async fn a_row_that_cannot_be_changed_stops_no_other_write_and_no_reaping() {
    let (database, origin) = (Postgres::new().await, Origin::new(Wire::Plain).await);
    let [doomed] = hosts(&database).await;
    at(&database, "stuck", "UPDATE OF state", "RAISE 'not this one'");
    let (open, home) = (doomed.api().open("record").await, doomed.home.clone());
    let [stuck, other, slow] = ["/stuck", "/other", "/slow"].map(|path| post(origin.url(path)).form("a=1"));
    origin.hangs_up("/stuck");
    open.send(&stuck).await;

    open.send(&other).await.ok();
    open.send(&stuck).await.refused(403, "twin_of_unknown");

    let _never = origin.stalls("/slow");
    let _cut = Waiting::new(&open.client(), &slow).await;
    origin.sees("the write", |seen| seen.path == "/slow").await;
    doomed.process.signal(Signal::SIGKILL);
    doomed.process.ends().await;
    has(&told(&home, &["pending", "--unknown"]).await, json!([{"url": origin.url("/slow")}]));
    assert_eq!(database.query("SELECT count(*) FROM instances"), "0");
    assert_eq!(origin.lines(), ["POST /stuck", "POST /other", "POST /slow"]);
}

#[tokio::test]
async fn a_write_waits_for_the_same_on_another_gate_and_goes_only_if_that_is_answered() {
    let (database, origin) = (Postgres::new().await, Origin::new(Wire::Plain).await);
    let [first, second] = hosts(&database).await;
    let clients = [first.api().open("record").await.client(), second.api().open("record").await.client()];
    for (path, status, arrivals) in [("/answered", 200, 2), ("/frozen", 403, 1)] {
        let (pay, go) = (post(origin.url(path)).form("sum=5"), origin.stalls(path));
        let _first_try = Waiting::new(&clients[0], &pay).await;
        origin.sees("the first try", |seen| seen.path == path).await;
        let again = Waiting::new(&clients[1], &pay).await;
        clients[1].send(&post(origin.url("/other"))).await.ok();
        assert_eq!(origin.lines(), [format!("POST {path}"), "POST /other".into()]);

        // A frozen gate is as one whose death the database has yet to notice.
        if status == 200 {
            go.cancel()
        } else {
            first.process.signal(Signal::SIGSTOP)
        }

        assert_eq!(again.answer().await.status, status);
        assert_eq!(origin.take().iter().filter(|seen| seen.path == path).count(), arrivals);
    }
}
