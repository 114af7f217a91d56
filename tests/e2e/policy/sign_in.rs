//! The one write that a rehearsal sends.

use crate::support::*;

const SECRET: &str = "correct horse+battery";

#[tokio::test]
async fn a_rule_matches_only_its_host_and_an_unambiguous_path() {
    let origin = Origin::new(Wire::Plain).await;
    let paths = [
        "/session/x",
        "/sessions",
        "/x/../session",
        "/session/../x",
        "/session;/../x",
        "//session",
        "/SESSION",
    ];
    let mut misses = paths.map(|path| post(origin.url(path))).to_vec();
    misses.push(post(origin.url_at("other.localhost", "/session")));
    for miss in &misses {
        control(&origin, miss).await;
    }
    let gate = Gate::rehearse(SIGN_IN).await;

    for miss in &misses {
        assert_eq!(gate.send(miss).await.status, 403, "{}", miss.url);
    }
    gate.send(&post(origin.url("/session"))).await.ok();

    assert_eq!(origin.lines(), ["POST /session"]);
}

#[tokio::test]
async fn a_rule_with_a_secret_needs_a_whole_sound_body_that_holds_it() {
    let origin = Origin::new(Wire::Both).await;
    let session = || post(origin.url("/session"));
    let misses = [
        session(),
        session().form("pw=wrong"),
        session().form("pw=correct+horse%2Bbattery!"),
        session().body("application/json", format!(r#"{{"pw": "{SECRET}", "#)),
        session()
            .body("application/json", format!(r#"{{"pw": "{SECRET}", "do": "login", "d\u006F": "drop"}}"#)),
        session().json(json!({"pw": SECRET, "padding": "x".repeat(2 << 20)})),
    ];
    for miss in &misses {
        control(&origin, miss).await;
    }
    let rules = format!("{SIGN_IN}secret_env = 'SHOP_PASSWORD'");
    let gate = Gate::start(&Home::new().with("SHOP_PASSWORD", SECRET), "rehearse", &rules).await;

    for miss in &misses {
        gate.send(miss).await.refused(403, "rehearse");
    }
    origin.saw_nothing();

    for hit in [
        session().form("user=ann&pw=correct+horse%2Bbattery"),
        session().json(json!({"user": {"pw": SECRET}})),
        session().json(json!({"past_the_cut": "x".repeat(100_000), "pw": SECRET})),
    ] {
        gate.send(&hit).await.ok();
        assert!(origin.only().body == hit.body);
    }
}

#[tokio::test]
async fn a_blocked_sign_in_comes_with_the_rule_that_lets_it_pass() {
    let origin = Origin::new(Wire::Both).await;
    let sign_in = post(origin.url("/accounts/login/?next=/")).form("username=ann&password=hunter2hunter2");
    control(&origin, &sign_in).await;
    let gate = Gate::rehearse("").await;
    gate.send(&sign_in).await.refused(403, "rehearse");
    origin.saw_nothing();
    let writes = gate.finish().await.writes();

    let gate = Gate::rehearse(writes[0]["hint"]["rule"].as_str().unwrap()).await;

    gate.send(&sign_in).await.ok();
    gate.send(&post(origin.url("/accounts/delete/"))).await.refused(403, "rehearse");
    assert_eq!(origin.lines(), ["POST /accounts/login/?next=/"]);
}

#[tokio::test]
async fn under_a_rehearse_floor_only_the_hosts_rules_loosen() {
    let origin = Origin::new(Wire::Both).await;
    control(&origin, &post(origin.url("/mine"))).await;
    let home = Home::new().with("WRITEGATE_FLOOR", "rehearse").with("WRITEGATE_POLICY", "host.toml");
    home.write("host.toml", SIGN_IN);
    let gate = Gate::start(&home, "rehearse", &SIGN_IN.replace("/session", "/mine")).await;

    gate.send(&post(origin.url("/mine"))).await.refused(403, "rehearse");
    gate.send(&post(origin.url("/session"))).await.ok();

    assert_eq!(origin.lines(), ["POST /session"]);
    // The rule that does nothing is named by its place.
    says(&gate.finish().await.stderr, ".toml:2");
}
