//! Tokens, as the commands make, use and pass them on.

use super::{Hosted, session};
use crate::support::*;

async fn create(home: &Home, agent: &str) -> String {
    let made = home.run(&["token", "create", "--json", "--agent", agent]).await.exits(0).json();
    has(&made, json!({"agent": agent}));
    made["token"].as_str().unwrap().into()
}

#[tokio::test]
async fn a_token_works_until_it_is_revoked_and_is_never_stored() {
    let home = Home::new();
    let (ann, bob) = (create(&home, "ann").await, create(&home, "bob").await);
    let daemon = Daemon::start(&home, &[]).await;
    let open = daemon.api().with(&ann).open("rehearse").await;
    for (path, bytes) in home.state() {
        let text = String::from_utf8_lossy(&bytes);
        assert!(!text.contains(&ann) && !text.contains(&open.token), "a token is in {path:?}");
    }

    home.run(&["token", "revoke", "--agent", "ann"]).await.exits(0);

    for token in [&ann, &open.token] {
        daemon.api().with(token).get(&open.path("")).await.problem(401, "unauthorized");
    }
    daemon.api().with(&bob).get("/v1/status").await.data();
}

#[tokio::test]
async fn revoking_a_token_ends_the_stream_that_it_follows() {
    let ((origin, save), daemon) = (shop().await, Daemon::new().await);
    let ann = daemon.agent("ann").await;
    let open = ann.open("rehearse").await;
    open.send(&save).await;
    let mut follower =
        daemon.home.with("WRITEGATE_TOKEN", &ann.token).spawn(&["events", "--json", "--follow"]);
    until("an event", || follower.lines().pop()).await;

    daemon.api().call("DELETE", "/v1/tokens/ann", Value::Null).await.data();
    open.send(&post(origin.url("/later"))).await;

    let has_ended = until("the stream to end or go on", || {
        let has_ended = follower.child.try_wait().unwrap().is_some();
        (has_ended || follower.lines().len() > 1).then_some(has_ended)
    });
    assert!(has_ended.await && follower.lines().len() == 1, "a revoked token still reads events");
}

#[tokio::test]
async fn a_wrong_token_is_not_made_good_by_the_home() {
    let [served, run] = Hosted::both().await;
    for (home, id) in [(&served.home, &*served.id), (&run.home, &run.id), (&Home::new(), "nobody")] {
        for command in [
            &["session", "list"][..],
            &["session", "report", id],
            &["session", "gate", id, "--person"],
            &["events"],
            &["token", "create", "--agent", "ann"],
        ] {
            let done = home.with("WRITEGATE_TOKEN", "wrong").run(command).await;

            says(&done.exits(1).stderr, "WRITEGATE_TOKEN");
            assert_eq!(done.stdout, "");
        }
    }
}

#[tokio::test]
async fn an_agents_token_is_its_only_credential_with_a_daemon_or_without() {
    let ((origin, save), daemon) = (shop().await, Daemon::new().await);
    for home in [daemon.home.with("WRITEGATE_URL", &daemon.url), Home::new()] {
        let agent = home.with("WRITEGATE_TOKEN", &create(&home, "ann").await);
        let gate = Gate::start(&agent, "rehearse", "").await;

        for command in [
            &["session", "gate", &gate.env["WRITEGATE_SESSION"], "--person"][..],
            &["token", "create", "--agent", "eve"],
            &["token", "revoke", "--agent", "ann"],
            &["ca", "rotate"],
            &["run", "--no-browser", "--mode", "off", "--do", "touch started"],
        ] {
            says(&agent.run(command).await.exits(1).stderr, "approver");
        }

        gate.send(&save).await.refused(403, "rehearse");
        assert!(!home.has("started"));
    }
    origin.saw_nothing();
}

#[tokio::test]
async fn an_agent_cannot_serve_a_looser_standing_session() {
    let home = Home::new();
    let agent = home.with("WRITEGATE_TOKEN", &create(&home, "ann").await);
    let serve = agent.spawn(&[
        "serve",
        "--json",
        "--proxy",
        "127.0.0.1:0",
        "--mode",
        "off",
        "--policy",
        &home.policy(""),
    ]);

    let said =
        until("an answer", || Some(serve.stdout() + &serve.stderr()).filter(|it| it.contains('\n'))).await;

    says(&said, "only an approver");
    serve.ends().await.exits(1);
}

#[tokio::test]
async fn no_operation_inherits_the_approvers_token() {
    let daemon = Daemon::new().await;
    let (api, open) = (daemon.api(), daemon.open("rehearse", "").await);
    let approver = daemon.home.with("WRITEGATE_TOKEN", &api.token);
    let check = async |url: &str, token: &str, id: &str| {
        let own = Api::new(url, token);
        has(&own.get("/v1/sessions").await.data(), json!([{"id": id}]));
        own.post(&format!("/v1/sessions/{id}/gate"), json!({"holder": "person"}))
            .await
            .problem(403, "forbidden");
    };

    for home in [&daemon.home, &approver, &approver.with("WRITEGATE_URL", &api.url)] {
        let Gate { env, process: _running } = Gate::start(home, "rehearse", "").await;
        assert!(env.values().all(|value| !value.contains(&api.token)));
        check(&env["WRITEGATE_URL"], &env["WRITEGATE_TOKEN"], &env["WRITEGATE_SESSION"]).await;

        let script = r#"env > all; printf %s "$WRITEGATE_TOKEN" > token"#;
        session(home, "do", &[&open.id, "--", "sh", "-c", script]).await.exits(0);
        assert!(!home.read("all").contains(&api.token));
        check(&api.url, &home.read("token"), &open.id).await;
    }
}
