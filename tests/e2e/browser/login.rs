//! A person signs in once, and later runs rehearse as that person.

use super::{
    chromium::finish,
    rig::{Rig, command, joined},
};
use crate::support::{has, json};

#[tokio::test]
async fn a_login_needs_no_rule_and_later_runs_are_signed_in() {
    let rig = Rig::start().await;
    let login = ["login", "--profile", "profile", "--headless", "--policy", "policy.toml", "--"];
    let driver = command(&["account"]);
    finish(rig.home().spawn(&[&login, &joined(&driver, &[])[..]].concat())).await.exits(0);
    assert_eq!(rig.told(), json!({"cookies": [], "status": 200}));
    assert_eq!(rig.take_arrivals(), ["account".into()].into());

    rig.rehearse(&["--profile", "profile"], &["account"]).await.exits(3);
    assert_eq!(rig.told(), json!({"cookies": ["lasting", "session"], "status": 403}));
    has(&rig.report(), json!({"writes": [{"state": "blocked", "reason": "rehearse"}]}));
}
