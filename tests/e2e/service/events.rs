//! The stream of writes.

use super::Hosted;
use crate::support::*;

async fn events(home: &Home, arguments: &[&str]) -> Vec<Value> {
    json_lines(&home.run(&[&["events", "--json"], arguments].concat()).await.exits(0).stdout)
}

async fn prints(follower: &mut Process, test: impl Fn(&Value) -> bool) {
    until("an event", || {
        follower.is_running();
        follower.lines().into_iter().find(&test)
    })
    .await;
}

#[tokio::test]
async fn they_resume_after_a_sequence_number_and_outlast_their_gate() {
    for gate in Hosted::both().await {
        let (origin, _) = shop().await;
        let urls = ["/0", "/1", "/2"].map(|path| origin.url(path));
        for url in &urls {
            gate.client.send(&post(url)).await.refused(403, "rehearse");
        }

        let all = events(&gate.home, &[]).await;

        has(&json!(all), json!(urls.map(|url| json!({"url": url, "session": gate.id, "state": "blocked"}))));
        for (at, write) in all.iter().enumerate() {
            let after = write["seq"].to_string();
            assert_eq!(events(&gate.home, &["--session", &gate.id, "--after", &after]).await, all[at + 1..]);
        }
        says(&gate.home.run(&["events"]).await.exits(0).stdout, "/2");
        gate.process.signal(Signal::SIGTERM);
        gate.process.ends().await;
        assert_eq!(events(&gate.home, &[]).await, all);
    }
}

#[tokio::test]
async fn following_a_session_gives_old_and_new_writes_once_and_ends_with_it() {
    for gate in Hosted::both().await {
        let (origin, _) = shop().await;
        let [old, new, last] = ["/old", "/new", "/last"].map(|path| origin.url(path));
        gate.client.send(&post(&old)).await;
        let mut follower = gate.home.spawn(&["events", "--json", "--follow", "--session", &gate.id]);
        prints(&mut follower, |write| write["url"] == old).await;

        gate.client.send(&post(&new)).await;
        prints(&mut follower, |write| write["url"] == new).await;
        gate.client.send(&post(&last)).await;
        gate.session("close", &[]).await.exits(0);

        let lines = json_lines(&follower.ends().await.exits(0).stdout);
        has(&json!(lines), json!([{"url": old}, {"url": new}, {"url": last}]));
    }
}

#[tokio::test]
async fn following_the_home_shows_later_sessions_of_any_gate() {
    let ((_origin, save), daemon) = (shop().await, Daemon::new().await);
    let mut follower = daemon.home.spawn(&["events", "--json", "--follow"]);

    let open = daemon.open("rehearse", "").await;
    open.send(&save).await;
    prints(&mut follower, |write| write["session"] == open.id).await;
    let run = Gate::start(&daemon.home, "rehearse", "").await;
    run.send(&save).await;
    prints(&mut follower, |write| write["session"] == run.env["WRITEGATE_SESSION"]).await;

    assert_eq!(follower.lines().len(), 2);
}

#[tokio::test]
async fn a_write_comes_again_when_its_state_changes() {
    let (origin, daemon) = (Origin::new(Wire::Plain).await, Daemon::new().await);
    let (open, go) = (daemon.open("rehearse", SIGN_IN).await, origin.stalls("/session"));
    let mut follower = daemon.home.spawn(&["events", "--json", "--follow"]);
    let _sent =
        open.client().open(&origin.url("/")).await.start(post(origin.url("/session")), body::full("a"));
    prints(&mut follower, |write| write["state"] == "sending").await;

    go.cancel();

    prints(&mut follower, |write| write["state"] == "sent").await;
    let lines = follower.lines();
    has(&json!(lines), json!([{"state": "sending"}, {"id": lines[0]["id"], "status": 200}]));
    assert_eq!(events(&daemon.home, &["--after", &lines[0]["seq"].to_string()]).await, lines[1..]);
}

#[tokio::test]
async fn the_route_gives_a_write_a_line_and_names_a_bad_parameter() {
    let ((_origin, save), daemon) = (shop().await, Daemon::new().await);
    daemon.open("rehearse", "").await.send(&save).await;
    let api = daemon.api();

    let reply = api.get("/v1/events?after=0").await;

    assert_eq!(reply.header("content-type"), "application/x-ndjson");
    has(&json!(json_lines(reply.text())), json!([{"state": "blocked"}]));
    assert_eq!(api.get(&format!("/v1/events?after={}", u64::MAX)).await.text().trim(), "");
    says(&api.get("/v1/events?after=soon").await.problem(400, "invalid"), "after");
    api.get("/v1/events?session=nobody").await.problem(404, "no_such_session");
}
