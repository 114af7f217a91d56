//! Each recipe reads the shop over TLS, and has its write blocked and reported.

use super::{Project, finish};
use crate::{
    chromium::rig,
    support::{Daemon, Wire, has, json, says},
};

async fn is_gated(options: &[&str], recipe: &[&str]) {
    is_gated_in(&Project::new(Wire::Both).await, options, recipe).await;
}

/// Gives what the gated run printed.
pub async fn is_gated_in(project: &Project, options: &[&str], recipe: &[&str]) -> String {
    let (page, refund) = (project.shop.url("/"), project.shop.url("/refund"));
    let script = [recipe, &[&page]].concat();
    says(&finish(project.ungated(&script)).await.exits(0).stdout, "Order 41 answered 200");
    assert_eq!(project.take_writes(), ["/refund"], "with no gate");

    let done = finish(project.rehearsed(options, &script)).await;
    says(&done.exits(3).output(), "Order 41 answered 403");
    assert_eq!(project.take_writes(), [""; 0]);
    let write = json!({"state": "blocked", "url": refund, "mark": "do[0]",
        "source": {"type": "page", "url": page}, "body": {"fields": [{"name": "amount", "value": "12"}]}});
    has(&project.report(), json!({"writes": [write], "coverage": {"complete": true}}));
    done.output()
}

#[tokio::test]
async fn playwright_for_node() {
    is_gated(&[], &["node", "playwright.mjs"]).await;
}

#[tokio::test]
async fn playwright_for_python() {
    is_gated(&[], &["python", "with_playwright.py"]).await;
}

#[tokio::test]
async fn puppeteer_with_no_change() {
    is_gated(&[], &["node", "puppeteer.mjs"]).await;
}

#[tokio::test]
async fn selenium_with_no_change() {
    is_gated(&[], &["python", "with_selenium.py"]).await;
}

#[tokio::test]
async fn selenium_in_the_jail() {
    // Or Selenium would send its commands for chromedriver to the gate.
    is_gated(&["--jail"], &["env", "no_proxy=localhost", "python", "with_selenium.py"]).await;
}

#[tokio::test]
async fn a_browser_launched_by_hand() {
    let project = Project::new(Wire::Both).await;
    let browser = [&rig("stand_in/ungated-chrome"), "--dump-dom", &project.shop.url("/?now")];
    says(&finish(project.command(&browser)).await.exits(0).stdout, "answered 200");
    assert_eq!(project.take_writes(), ["/refund"], "with no gate");

    let _daemon = Daemon::start(&project.home, &[]).await;
    let done = finish(project.command(&[&["./by-hand.sh"], &browser[..]].concat())).await;
    says(&done.output(), "answered 403");
    says(&done.output(), &format!("POST {}", project.shop.url("/refund")));
    assert_eq!(project.take_writes(), [""; 0]);
}

#[tokio::test]
async fn ci_passes_only_with_a_passing_suite_and_the_expected_writes() {
    let project = Project::new(Wire::Both).await;
    let job = ["./ci.sh", "expected.txt", "node", "puppeteer.mjs", &project.shop.url("/")];
    let signature = format!("POST {} {{amount}}\n", project.shop.url("/refund"));
    project.home.write("expected.txt", "");
    says(&finish(project.command(&job)).await.exits(1).stdout, &format!("> {signature}"));

    project.home.write("expected.txt", signature);
    finish(project.command(&job)).await.exits(0);
    says(&project.home.read("write-gate.md"), "`amount=12`");

    let failing = ["./ci.sh", "expected.txt", "sh", "-c", "node puppeteer.mjs $SHOP; exit 7"];
    finish(project.command(&failing)).await.exits(7);
    says(&project.home.read("write-gate.xml"), r#"<failure message="exit code 7"/>"#);
    assert_eq!(project.take_writes(), [""; 0]);
}
