//! `writegate judge calibrate`

use std::sync::atomic::{AtomicUsize, Ordering};

use super::{
    MODEL, Rig,
    rig::{near, outcomes},
};
use crate::support::*;

const LOW: &[u8] = &[1, 2, 3, 4, 5, 6, 7, 8, 9, 10];
const HIGH: &[u8] = &[80, 81, 82, 83, 84, 85, 86, 87, 88, 89];

/// At a rate of 0.3, at most 2 of 20 has a chance of 0.036, and at most 3 of 0.107. So two may be wrong, and
/// the threshold is the third score. The dev split has 194.5 of 200 pairs in order, the test split 16.5 of 20.
#[tokio::test]
async fn the_figures_are_those_worked_out_on_paper() {
    let rig = Rig::uncalibrated("openai-decisions").await;
    let ask: Vec<_> = [10, 20, 50].into_iter().chain(60..77).collect();
    rig.cases([&[1, 2, 3, 4, 5, 6, 7, 8, 50, 55], &ask, &[5, 30, 49, 70], &[30, 60, 80, 90, 95]]);

    let done = rig.calibrate("0.3", &["--json"]).await;

    let result = done.exits(0).json();
    assert_eq!(result, rig.home.read("judge.json").parse::<Value>().unwrap());
    has(&result, json!({"format": "openai-decisions", "model": MODEL, "threshold": 0.5, "needed": 9}));
    has(&result["dev"], json!({"ask": 20, "allow": 10, "wrong_sends": 2, "spared": 8, "auroc": 0.9725}));
    has(&result["test"], json!({"ask": 5, "allow": 4, "wrong_sends": 1, "spared": 3, "auroc": 0.825}));
    near(&result["dev"]["upper_bound"], 0.2826);
    near(&result["test"]["upper_bound"], 0.6574);
    assert_eq!(rig.model.calls(), 39);
    says(&done.stderr, "39 of 39");

    let table = rig.calibrate("30%", &[]).await.stdout;
    for part in ["1 of 5", "3 of 4", "0.825", "judge.json.svg"] {
        says(&table, part);
    }
    // In a square of 400 from (70, 70), the choice is a fifth of the way along and three quarters up.
    let plot = rig.home.read("judge.json.svg");
    for part in ["<svg ", "points='70.0,470.0 70.0,370.0 150.0,270.0 150.0,170.0 ", "cx='150.0' cy='170.0'"] {
        says(&plot, part);
    }
}

#[tokio::test]
async fn a_model_that_cannot_show_the_bound_stays_uncalibrated() {
    let rig = Rig::new().await;
    rig.clears_under(&rig.rules("")).await;

    for (cases, rate, why) in [
        ([LOW, HIGH, LOW, HIGH], "0.01", "needs 299"),
        ([LOW, &HIGH[..8], LOW, HIGH], "0.3", "needs 9"),
        ([HIGH, HIGH, LOW, HIGH], "0.3", "at random"),
        ([LOW, HIGH, LOW, LOW], "0.3", "too many wrong sends"),
    ] {
        rig.cases(cases);
        says(&rig.calibrate(rate, &[]).await.exits(1).stdout, why);
        let gate = rig.gate("").await;
        rig.stops(&gate, &rig.save()).await;
        assert_eq!(outcomes(gate).await, json!(["uncalibrated"]));
    }
}

#[tokio::test]
async fn a_run_that_broke_off_goes_on_where_it_stopped() {
    let rig = Rig::uncalibrated("openai-decisions").await;
    rig.cases([LOW, HIGH, LOW, HIGH]);
    let (calls, policy) = (AtomicUsize::new(0), rig.home.policy(&rig.rules("concurrency = 1\ntimeout = 50")));
    let stall = rig.model.stalled.clone();
    rig.model.edits(move |_| {
        stall.send_replace(calls.fetch_add(1, Ordering::SeqCst) == 14);
    });
    let options = ["--policy", &policy, "--data", "cases.jsonl", "--out", "judge.json", "--rate", "0.3"];
    let mut first = rig.home.spawn(&[&["judge", "calibrate"], &options[..]].concat());
    until("the 16th call", || (rig.model.calls() == 16).then_some(())).await;
    first.child.kill().await.unwrap();
    rig.home.write("judge.json.scores", rig.home.read("judge.json.scores") + "\n{\"of\": \"half a li");

    rig.model.gives(500, "");
    says(&rig.calibrate("0.3", &[]).await.exits(1).stderr, "run it again");
    assert!(!rig.home.has("judge.json"));

    let rig = Rig { model: super::Model::new("openai-decisions", Wire::Plain).await, ..rig };
    has(&rig.calibrate("0.3", &["--json"]).await.exits(0).json(), json!({"threshold": 0.8}));
    assert_eq!(rig.model.calls(), 25);
}

#[tokio::test]
async fn another_model_is_scored_afresh_and_told_that_the_test_split_was_seen() {
    let rig = Rig::new().await;
    has(&rig.calibrate("0.3", &["--json"]).await.exits(0).json(), json!({"test_reports": 1}));
    rig.model.origin.saw_nothing();

    let rig = Rig { model: super::Model::new("ollama", Wire::Plain).await, ..rig };
    let done = rig.calibrate("0.3", &["--json"]).await;

    has(&done.exits(0).json(), json!({"test_reports": 2}));
    says(&done.stderr, "reported for 2");
    assert_eq!(rig.model.calls(), 40);
}

#[tokio::test]
async fn bad_input_is_named_before_any_call() {
    let rig = Rig::uncalibrated("openai-decisions").await;
    rig.cases([LOW, HIGH, LOW, HIGH]);
    let good = rig.home.read("cases.jsonl");
    let first = good.lines().next().unwrap();
    for bad in ["{", &first.replace("allow", "maybe"), &first.replace("https://shop.test", "no url ")] {
        rig.home.write("cases.jsonl", format!("{first}\n\n{bad}\n"));
        says(&rig.calibrate("0.3", &[]).await.exits(2).stderr, "cases.jsonl:3");
    }

    rig.home.write("cases.jsonl", good);
    for rate in ["0", "1", "NaN"] {
        says(&rig.calibrate(rate, &[]).await.exits(2).stderr, "between 0 and 1");
    }
    rig.home.write("judge.json", "my notes");
    rig.calibrate("0.3", &[]).await.exits(2);

    assert_eq!(rig.home.read("judge.json"), "my notes");
    rig.model.origin.saw_nothing();
}
