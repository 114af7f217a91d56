//! What is left when a gate is killed.

use super::session;
use crate::support::*;

async fn kill(daemon: Daemon) -> Home {
    daemon.process.signal(Signal::SIGKILL);
    daemon.process.ends().await;
    daemon.home
}

#[tokio::test]
async fn its_open_sessions_are_lost_and_a_write_in_flight_is_unknown() {
    for restarts in [false, true] {
        let ((origin, save), daemon) = (shop().await, Daemon::new().await);
        let (closed, open) = (daemon.open("rehearse", "").await, daemon.open("rehearse", SIGN_IN).await);
        session(&daemon.home, "close", &[&closed.id]).await.exits(0);
        open.send(&save).await.refused(403, "rehearse");
        let _never = origin.stalls("/session");
        let _sent =
            open.client().open(&origin.url("/")).await.start(post(origin.url("/session")), body::full("a"));
        origin.sees("the sign-in", |seen| seen.whole.is_some()).await;
        daemon.report(&open).await;

        let home = kill(daemon).await;

        let _next = if restarts { Some(Daemon::start(&home, &[]).await) } else { None };
        let list = session(&home, "list", &[]).await.exits(0).json();
        let state =
            |id: &str| &list.as_array().unwrap().iter().find(|view| view["id"] == id).unwrap()["state"];
        assert_eq!([state(&closed.id), state(&open.id)], ["closed", "write_gate_lost"]);
        for verb in ["report", "close"] {
            let writes = json!([{"state": "blocked"}, {"state": "unknown", "reason": "gate_died"}]);
            let report =
                json!({"outcome": "write_gate_lost", "writes": writes, "coverage": {"complete": false}});
            has(&session(&home, verb, &[&open.id]).await.exits(4).json(), report);
        }
        session(&home, "do", &[&open.id, "--", "touch", "started"]).await.exits(4);
        assert!(!home.has("started"));
        assert_eq!(origin.lines(), ["POST /session"]);
    }
}

#[tokio::test]
async fn a_run_and_a_do_that_lose_their_daemon_exit_4() {
    let daemon = Daemon::new().await;
    let (home, open) = (daemon.home.with("WRITEGATE_URL", &daemon.url), daemon.open("rehearse", "").await);
    let run = Gate::run(&home, "", &["--json", "--do", WAIT, "--do", "touch next"]).await;
    let work = daemon.home.spawn(&["session", "do", &open.id, "--", "sh", "-c", WAIT]);
    until("the command to start", || home.has("env").then_some(())).await;

    kill(daemon).await;

    has(
        &run.process.ends().await.exits(4).json(),
        json!({"outcome": "write_gate_lost", "not_run": ["do[1]"]}),
    );
    assert!(!home.has("next"));
    work.finish().await.exits(4);
}

#[tokio::test]
async fn a_daemon_notices_a_killed_run_of_its_home_and_leaves_a_living_one_alone() {
    let home = Home::new();
    let (killed, living) =
        (Gate::start(&home, "rehearse", "").await, Gate::start(&home, "rehearse", "").await);
    let daemon = Daemon::start(&home, &[]).await;

    killed.process.signal(Signal::SIGKILL);
    killed.process.ends().await;

    for (env, state) in [(&killed.env, "write_gate_lost"), (&living.env, "open")] {
        let view = daemon.api().get(&format!("/v1/sessions/{}", env["WRITEGATE_SESSION"])).await.data();
        has(&view, json!({"state": state}));
    }
    living.finish().await.exits(0);
}

#[tokio::test]
async fn a_dead_daemon_is_no_daemon() {
    let home = kill(Daemon::new().await).await;

    says(&session(&home, "open", &["--no-browser"]).await.exits(1).stderr, "writegate serve");
}
