//! Starting and stopping the daemon, its standing session, and `run` as its client.

use super::session;
use crate::support::*;

#[tokio::test]
async fn it_says_once_where_it_listens_and_a_signal_closes_its_sessions() {
    for signal in [Signal::SIGINT, Signal::SIGTERM] {
        let ((origin, save), daemon) = (shop().await, Daemon::new().await);
        says(&daemon.url, "http://127.0.0.1:");
        has(&daemon.ready, json!({"session": null}));
        let status = daemon.api().get("/v1/status").await.data();
        has(&status, json!({"version": env!("CARGO_PKG_VERSION"), "daemon": true, "floor": "off"}));
        let open = daemon.open("rehearse", "").await;
        open.send(&save).await.refused(403, "rehearse");

        daemon.process.signal(signal);

        assert_eq!(daemon.process.ends().await.exits(0).json(), daemon.ready);
        let list = session(&daemon.home, "list", &[]).await;
        has(&list.exits(0).json(), json!([{"id": open.id, "state": "closed"}]));
        let report = session(&daemon.home, "report", &[&open.id]).await;
        has(&report.exits(0).json(), json!({"writes": [{"state": "blocked"}]}));
        origin.saw_nothing();
    }
}

#[tokio::test]
async fn a_standing_session_is_shared_under_its_policy() {
    let ((origin, save), home) = (shop().await, Home::new());
    let daemon = Daemon::start(&home, &["--proxy", "127.0.0.1:0", "--policy", &home.policy(SIGN_IN)]).await;
    let standing = daemon.standing();
    says(&standing.opened["chrome_args"].to_string(), &standing.proxy().to_string());

    for via in [Via::H1, Via::H2] {
        let client = standing.client().via(via);
        client.send(&get(origin.url("/"))).await.ok();
        client.send(&save).await.refused(403, "rehearse");
    }
    standing.send(&post(origin.url("/session"))).await.ok();

    assert_eq!(origin.lines(), ["GET /", "GET /", "POST /session"]);
    let writes = json!([{"state": "blocked"}, {"state": "blocked"}, {"state": "sent"}]);
    has(&daemon.report(&standing).await, json!({"mode": "rehearse", "writes": writes}));
}

#[tokio::test]
async fn a_standing_session_takes_its_mode_down_to_the_floor() {
    for (floor, arrives) in [("off", 1), ("rehearse", 0)] {
        let ((origin, save), home) = (shop().await, Home::new().with("WRITEGATE_FLOOR", floor));
        let policy = home.policy("");
        let daemon =
            Daemon::start(&home, &["--proxy", "127.0.0.1:0", "--mode", "off", "--policy", &policy]).await;

        daemon.standing().send(&save).await;

        has(&daemon.ready, json!({"session": {"mode": floor}}));
        assert_eq!(origin.lines().len(), arrives);
    }
}

#[tokio::test]
async fn a_person_is_shown_the_command_line_for_a_browser() {
    let home = Home::new();
    let mut serve = home.spawn(&["serve", "--proxy", "127.0.0.1:0", "--policy", &home.policy("")]);

    until("the command line", || {
        serve.is_running();
        (serve.stdout() + &serve.stderr()).contains("--proxy-server=").then_some(())
    })
    .await;
}

#[tokio::test]
async fn a_bad_option_exits_2_and_names_itself() {
    let (home, squatter) = (Home::new(), Origin::new(Wire::Plain).await);
    let (taken, port) = (squatter.address.to_string(), squatter.address.port().to_string());
    for (flags, cause) in [
        (&["--listen", &taken][..], &*port),
        (&["--proxy", &taken], &port),
        (&["--listen", "nowhere"], "nowhere"),
        (&["--mode", "off"], "--proxy"),
        (&["--proxy", "127.0.0.1:0", "--policy", "absent.toml"], "absent.toml"),
    ] {
        says(&home.run(&[&["serve"], flags].concat()).await.exits(2).stderr, cause);
    }
}

#[tokio::test]
async fn run_uses_the_daemon_only_when_it_is_given_its_url() {
    let ((origin, save), daemon) = (shop().await, Daemon::new().await);
    for (home, is_its_client) in
        [(daemon.home.clone(), false), (daemon.home.with("WRITEGATE_URL", &daemon.url), true)]
    {
        let gate = Gate::start(&home, "rehearse", "").await;
        let id = gate.env["WRITEGATE_SESSION"].clone();
        assert_eq!(gate.env["WRITEGATE_URL"] == daemon.url, is_its_client);

        gate.send(&save).await.refused(403, "rehearse");

        let report = gate.finish().await.exits(3).json();
        has(&report, json!({"session": id, "writes": [{"state": "blocked", "mark": "do[0]"}]}));
        has(&daemon.api().get(&format!("/v1/sessions/{id}")).await.data(), json!({"state": "closed"}));
    }
    origin.saw_nothing();
}

#[tokio::test]
async fn the_session_of_a_killed_run_does_not_stay_open_in_the_daemon() {
    let daemon = Daemon::new().await;
    let gate = Gate::start(&daemon.home.with("WRITEGATE_URL", &daemon.url), "rehearse", "").await;
    let follower =
        daemon.home.spawn(&["events", "--json", "--follow", "--session", &gate.env["WRITEGATE_SESSION"]]);

    gate.process.signal(Signal::SIGKILL);

    follower.ends().await;
    assert_ne!(daemon.api().get("/v1/sessions").await.data()[0]["state"], "open");
}

#[tokio::test]
async fn with_no_daemon_the_error_says_how_to_start_one() {
    let (home, (_held, address)) = (Home::new(), closed_port());
    let told = home.with("WRITEGATE_URL", &format!("http://{address}"));
    let beside_a_run = Gate::rehearse("").await;

    for home in [&home, &told, &beside_a_run.process.home] {
        says(&session(home, "open", &["--no-browser"]).await.exits(1).stderr, "writegate serve");
    }
    let run = told.run(&["run", "--no-browser", "--do", "touch started"]).await;

    says(&run.exits(1).stderr, "writegate serve");
    says(&run.stderr, &address.to_string());
    assert!(!home.has("started"));
    assert_eq!(session(&home, "list", &[]).await.exits(0).json(), json!([]));
}
