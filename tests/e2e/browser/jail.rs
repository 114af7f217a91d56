//! Chromium in the jail, with its own sandbox on, as a user who is not root.

use super::{
    chromium::rig,
    jail_commands::{share, unprivileged},
    rig::Rig,
};
use crate::support::{has, json};

/// Runs a shell script in a jail, where `$POST` is the driver that posts from a page.
async fn post_is_blocked_and_attributed(options: &[&str], script: &str) {
    let (rigs, rig) = (rig("."), Rig::start().await);
    rig.control(&["post", "A", "5"]).await;
    let home = rig.home().with("POST", "node drivers/post.mjs site A 5").with("NODE_PATH", "modules");
    share(&home);
    // The sources may be private, and the control has left folders that only this user can use.
    let copy = r#"mkdir modules && cp -rL "$0/../../.tools/npm/rigs/node_modules/ws" modules &&
        cp -r "$0/drivers" "$0/lib" . && chmod -R a+rwX modules drivers lib site &&
        rm -rf .config .cache .local .pki"#;
    let copied =
        std::process::Command::new("sh").args(["-c", copy, &rigs]).current_dir(home.path(".")).status();
    assert!(copied.unwrap().success());
    let line = ["./writegate", "run", "--jail", "--json", "--keep-going", "--policy", "policy.toml"];

    let done = unprivileged(&home, &[&line, options, &["--do", script]].concat()).await;

    let work: Vec<_> = done.exits(3).writes().into_iter().filter(|write| write["kind"] == "work").collect();
    has(&json!(work), json!([{"state": "blocked", "url": rig.url("A", "post"), "source": {"type": "page"}}]));
    has(&rig.told(), json!({"status": 403}));
    assert_eq!(rig.take_arrivals(), [].into());
}

#[tokio::test]
async fn the_gates_browser_reads_and_has_its_write_blocked() {
    post_is_blocked_and_attributed(&[], "$POST").await;
}

#[tokio::test]
async fn a_drivers_own_browser_joins_the_session() {
    let script = r#"$WRITEGATE_CHROME --remote-debugging-port=0 2> said &
        until grep -q ws:// said; do kill -0 $! || { cat said; exit 1; }; sleep 0.1; done
        WRITEGATE_CDP_URL=$(grep -o 'ws://.*' said) $POST; kill $!; wait"#;
    post_is_blocked_and_attributed(&["--no-browser"], script).await;
}
