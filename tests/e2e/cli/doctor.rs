//! `writegate doctor`, healthy and with each part broken.

use std::{fs, os::unix::fs::PermissionsExt};

use crate::{browser::chromium::Chromium, support::*};

const NAMES: [&str; 9] =
    ["settings", "home", "browser", "CA", "policy", "ledger", "jail", "canary", "system"];

fn check<'a>(chart: &'a Value, name: &str) -> &'a Value {
    &chart["checks"][NAMES.iter().position(|it| *it == name).unwrap()]
}

/// Asserts that this check alone fails, and that the others are still listed.
async fn fails(home: &Home, options: &[&str], name: &str, cause: &str, mend: &str) -> Value {
    let chart = home.run(&[&["doctor", "--json"], options].concat()).await.exits(1).json();
    has(&chart, json!({"ok": false, "checks": NAMES.map(|name| json!({"name": name}))}));
    let failed: Vec<_> = NAMES.into_iter().filter(|it| check(&chart, it)["status"] == "failed").collect();
    assert_eq!(failed, [name], "{chart:#}");
    says(check(&chart, name)["detail"].as_str().unwrap(), cause);
    says(check(&chart, name)["mend"].as_str().unwrap(), mend);
    chart
}

/// The same home, with a script for its browser.
fn with_browser(home: &Home, script: &str) -> Home {
    let path = home.path("browser");
    home.write("browser", format!("#!/bin/sh\n{script}\n"));
    fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
    home.with("WRITEGATE_BROWSER", path.to_str().unwrap())
}

#[tokio::test]
async fn a_healthy_host_passes_and_no_session_is_left_open() {
    let browser = Chromium::wait_for_turn("").await;
    let done = browser.home.run(&["doctor", "--policy", "policy.toml"]).await;
    done.exits(0);
    for name in NAMES.into_iter().filter(|name| *name != "jail") {
        says(&done.stdout, &format!("✓ {name}"));
    }
    says(&done.stdout, "policy.toml is valid");
    has(&browser.home.run(&["session", "list", "--json"]).await.json(), json!([{"state": "closed"}]));
}

#[tokio::test]
async fn a_bad_setting_or_home_is_named_and_the_browser_is_still_checked() {
    let home = Home::new();
    let chart =
        fails(&home.with("WRITEGATE_FLOOR", "lax"), &[], "settings", "not a mode", "WRITEGATE_FLOOR").await;
    has(check(&chart, "browser"), json!({"status": "ok"}));
    has(check(&chart, "canary"), json!({"status": "skipped"}));

    fails(&home.with("WRITEGATE_HOME", "origins.pem"), &[], "home", "origins.pem", "WRITEGATE_HOME").await;
    home.write("home/keys/approver.key", "short");
    fails(&home, &[], "home", "approver.key is damaged", "remove it").await;
}

#[tokio::test]
async fn a_browser_that_is_missing_or_does_not_run_fails() {
    let home = Home::new();
    fails(&home.with("WRITEGATE_BROWSER", "./absent"), &[], "browser", "./absent", "Install").await;
    let broken = with_browser(&home, "echo 'libnss3.so is missing' >&2; exit 127");
    fails(&broken, &[], "browser", "libnss3.so", "Install").await;
}

#[tokio::test]
async fn a_damaged_ca_is_mended_as_it_says() {
    let browser = Chromium::wait_for_turn("").await;
    let home = &browser.home;
    home.run(&["ca", "path"]).await.exits(0);
    home.write("home/keys/ca.json", "{");
    fails(home, &[], "CA", "damaged", "writegate ca rotate").await;
    home.run(&["ca", "rotate"]).await.exits(0);
    has(&home.run(&["doctor", "--json"]).await.exits(0).json(), json!({"ok": true}));
}

#[tokio::test]
async fn a_bad_policy_is_blamed_by_line() {
    let browser = Chromium::wait_for_turn("").await;
    let home = &browser.home;
    home.write("bad.toml", "\nalowed_hosts = []");
    fails(&home.with("WRITEGATE_POLICY", "bad.toml"), &[], "policy", "bad.toml:2", "policy check").await;
    let chart = fails(home, &["--policy", "bad.toml"], "policy", "bad.toml:2", "policy check").await;
    has(check(&chart, "canary"), json!({"status": "ok"}));
}

#[tokio::test]
async fn a_ledger_that_is_too_new_or_damaged_fails_and_is_left_alone() {
    let home = Home::new();
    home.run(&["pending"]).await.exits(0);
    home.ledger().pragma_update(None, "user_version", 999).unwrap();
    fails(&home, &[], "ledger", "format 999", "Upgrade").await;

    let (home, junk) = (Home::new(), "not a database\n".repeat(100));
    fs::create_dir(home.path("home")).unwrap();
    home.write("home/ledger.db", &junk);
    fails(&home, &[], "ledger", "ledger.db", "restore").await;
    assert_eq!(home.read("home/ledger.db"), junk);
}

#[tokio::test]
async fn a_browser_that_ignores_the_proxy_fails_the_canary() {
    let browser = Chromium::wait_for_turn("").await;
    let healthy = browser.home.run(&["doctor", "--json"]).await.exits(0).json();
    let (_, real) = check(&healthy, "browser")["detail"].as_str().unwrap().rsplit_once(", at ").unwrap();
    // The gate's resolver rules stay, so that it still reaches nothing but the gate.
    let home = with_browser(&browser.home, &format!("exec '{real}' \"$@\" --no-proxy-server"));
    fails(&home, &[], "canary", "failed the canary", "wrapper").await;
}

#[tokio::test]
async fn a_jail_that_cannot_be_made_is_only_a_warning() {
    // The trial of a jail needs a temporary folder. So does the canary, which is skipped with no browser.
    let home = Home::new().with("TMPDIR", "absent").with("WRITEGATE_BROWSER", "./absent");
    let chart = fails(&home, &[], "browser", "./absent", "Install").await;
    has(check(&chart, "jail"), json!({"status": "warning"}));
}

#[tokio::test]
async fn a_ca_that_is_not_yet_valid_fails_and_opens_no_gate() {
    let home = Home::new();
    home.run(&["ca", "path"]).await.exits(0);
    let mut stored: Value = home.read("home/keys/ca.json").parse().unwrap();
    let mut params = rcgen::CertificateParams::default();
    params.not_before = rcgen::date_time_ymd(2999, 1, 1);
    let key = rcgen::KeyPair::from_pem(stored["key"].as_str().unwrap()).unwrap();
    stored["certificate"] = params.self_signed(&key).unwrap().pem().into();
    home.write("home/keys/ca.json", stored.to_string());

    fails(&home, &[], "CA", "not valid until 2999-01-01", "clock").await;
    says(&home.run(&["run", "--no-browser", "--do", "touch started"]).await.stderr, "not valid until");
    assert!(!home.has("started"));
    home.run(&["ca", "rotate"]).await.exits(0);
    home.run(&["run", "--no-browser", "--do", "true"]).await.exits(0);
}
