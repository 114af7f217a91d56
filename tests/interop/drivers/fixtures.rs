//! `writegate/playwright` and the pytest plugin, as the packages install them.

use super::{Project, finish};
use crate::support::{Value, has, json, says};

const NODE: &[&str] = &["node", "node_modules/@playwright/test/cli.js", "test"];
const PYTHON: &[&str] = &["python", "-m", "pytest"];
const FAILURES: [&str; 3] =
    ["amount = 13", "blocked DELETE https://127.0.0.1/orders/41", "went on from writegate"];

/// The tests judge what each of them sees, and this judges the report. `RUNS` repeats it.
async fn each_test_has_its_own_writes(options: &[&str], suite: &[&str]) {
    let project = Project::with_packages().await;
    for _ in 0..std::env::var("RUNS").map_or(1, |runs| runs.parse().unwrap()) {
        let options = [options, &["--exit-code", "command", "--require-coverage"]].concat();
        says(&finish(project.rehearsed(&options, suite)).await.exits(0).stdout, "50 passed");
        let writes = project.report()["writes"].as_array().unwrap().clone();
        assert!(writes.len() > 100, "no late write was tried");
        for write in writes.iter().filter(|write| write["body"]["complete"] == true) {
            let body: Value = write["body"]["text"].as_str().unwrap().parse().unwrap();
            let mark = write["mark"].as_str().unwrap().trim_end_matches(']');
            assert!(mark.ends_with(&format!("number {}", body["number"])), "{write:#}");
        }
        assert_eq!(project.take_writes(), [""; 0]);
    }
}

#[tokio::test]
async fn parallel_tests_in_node_see_their_own_writes() {
    each_test_has_its_own_writes(&[], &[NODE, &["parallel"]].concat()).await;
}

#[tokio::test]
async fn parallel_tests_in_python_see_their_own_writes_in_the_jail_too() {
    each_test_has_its_own_writes(&["--jail"], &[PYTHON, &["-n", "2", "test_parallel.py"]].concat()).await;
}

#[tokio::test]
async fn the_node_fixture_starts_a_gate_and_fails_just_the_tests_that_should() {
    let project = Project::with_packages().await;
    let done = finish(project.command(&[NODE, &["matchers"]].concat())).await;
    ["4 passed", "3 failed"].iter().chain(&FAILURES).for_each(|part| says(&done.exits(1).stdout, part));
    let results: Value = project.home.read("results.json").parse().unwrap();
    for spec in results["suites"][0]["specs"].as_array().unwrap() {
        assert_eq!(spec["ok"] == false, spec["title"].as_str().unwrap().starts_with("fails"), "{spec:#}");
    }
    let attachments = &results["suites"][0]["specs"][0]["tests"][0]["results"][0]["attachments"];
    has(attachments, json!([{"name": "writes"}, {"name": "writes.json"}]));
    assert!(project.shop.take().iter().all(|seen| seen.method == "GET"));

    let mut recording = project.command(&[NODE, &["matchers", "-g", "unawares"]].concat());
    recording.env("WRITEGATE_MODE", "record");
    finish(recording).await.exits(0);
    assert_eq!(project.take_writes(), ["/form"]);
}

#[tokio::test]
async fn the_pytest_plugin_starts_a_gate_and_fails_just_the_tests_that_should() {
    let project = Project::with_packages().await;
    let pytest = |words: &[&str]| project.command(&[PYTHON, &["test_matchers.py"], words].concat());
    let done = finish(pytest(&["--writegate-update-snapshots", "--junitxml=results.xml"])).await;
    ["3 failed, 5 passed"].iter().chain(&FAILURES).for_each(|part| says(&done.exits(1).stdout, part));
    assert_eq!(done.stdout.matches("FAILED test_matchers.py::test_fails").count(), 3);
    says(
        &project.home.read("results.xml"),
        r#"<property name="writes" value="blocked POST https://127.0.0.1/refund"#,
    );
    assert!(project.shop.take().iter().all(|seen| seen.method == "GET"));

    finish(pytest(&["-k", "snapshot"])).await.exits(0);
    let mut changed = pytest(&["-k", "snapshot"]);
    changed.env("TOTAL", "13");
    says(&finish(changed).await.exits(1).stdout, r#"+  total = "13""#);

    project.home.write("policy.toml", "allowed_hosts = [");
    says(&finish(pytest(&["-k", "unawares"])).await.exits(1).stdout, "policy.toml");
    assert_eq!(project.take_writes(), [""; 0]);
}
