//! Each failure of the provider asks. In each test the same write is sent while the provider works.

use futures_util::future::join_all;
use tokio::task::JoinHandle;

use super::{FORMATS, MODEL, Rig, rig::outcomes};
use crate::support::*;

/// Ends a run whose last write failed so, which its log must say with provider and model.
async fn failed(rig: &Rig, gate: Gate, outcome: &str) {
    let done = gate.finish().await;
    let judge = json!({"outcome": outcome, "provider": rig.model.format, "model": MODEL, "score": null});
    let write = done.writes().pop().unwrap();
    has(&write, json!({"state": "blocked", "judge": judge}));
    let parts = [rig.model.format, MODEL, write["judge"]["detail"].as_str().unwrap()];
    let is_logged = done.stderr.lines().any(|line| parts.iter().all(|part| line.contains(part)));
    assert!(is_logged, "no line has {parts:?}:\n{}", done.stderr);
}

async fn fails(rig: &Rig, outcome: &str, spoil: impl FnOnce()) {
    rig.model.works();
    let gate = rig.gate("").await;
    rig.clears(&gate, &rig.save()).await;
    spoil();
    rig.stops(&gate, &rig.save()).await;
    rig.model.origin.only();
    failed(rig, gate, outcome).await;
}

#[tokio::test]
async fn a_missing_key_asks_and_makes_no_call() {
    let mut rig = Rig::new().await;
    rig.clears_under(&rig.rules("")).await;
    let unset = rig.gate_with(&rig.rules("").replace("MOCK_PASS", "UNSET"), &["--ask-timeout", "0"]).await;
    rig.home = rig.home.with("MOCK_PASS", "");

    for gate in [unset, rig.gate("").await] {
        rig.stops(&gate, &rig.save()).await;
        failed(&rig, gate, "missing_key").await;
    }
    rig.model.origin.saw_nothing();
}

#[tokio::test]
async fn a_model_that_is_too_slow_asks() {
    let rig = Rig::new().await;
    rig.clears_under(&rig.rules("")).await;
    let gate = rig.gate("timeout = 1\nconcurrency = 1").await;
    rig.model.stall(true);

    // The second waits for the first's place, and that counts as its time.
    for reply in join_all([gate.send(&rig.save()), gate.send(&rig.risky())]).await {
        reply.refused(403, "nobody_to_ask");
    }
    rig.model.stall(false);

    failed(&rig, gate, "timeout").await;
    rig.site.saw_nothing();
}

#[tokio::test]
async fn a_provider_that_hangs_up_or_is_not_there_asks() {
    let rig = Rig::new().await;
    fails(&rig, "unreachable", || rig.model.origin.hangs_up(&rig.model.path())).await;

    let (_kept, closed) = closed_port();
    let rules = rig.rules("").replace(&rig.model.origin.address.to_string(), &closed.to_string());
    let gate = rig.gate_with(&rules, &["--ask-timeout", "0"]).await;
    rig.stops(&gate, &rig.save()).await;
    failed(&rig, gate, "unreachable").await;
}

#[tokio::test]
async fn an_error_status_asks_and_a_redirect_is_not_followed() {
    let rig = Rig::new().await;
    fails(&rig, "error_status", || rig.model.gives(429, r#"{"error": {"message": "Slow down"}}"#)).await;
    let elsewhere = rig.site.url("/decisions");
    let redirect = || rig.model.origin.answers(&rig.model.path(), 307, &[("location", &elsewhere)], "");
    fails(&rig, "error_status", redirect).await;
}

/// Where a format's answer has its score, or its chosen word.
fn core<'a>(format: &str, answer: &'a mut Value) -> &'a mut Value {
    match format {
        "openai-decisions" => &mut answer["answers"][0],
        "openrouter-decisions" => answer["answers"].as_object_mut().unwrap().values_mut().next().unwrap(),
        "openai-chat" => &mut answer["choices"][0],
        _ => answer,
    }
}

#[tokio::test]
async fn a_refusal_is_known_by_its_structure() {
    let declined = json!({"role": "assistant", "content": "no", "refusal": "Not this one."});
    for (format, key, value) in [
        ("openai-decisions", "type", json!("refusal")),
        ("openrouter-decisions", "type", json!("refusal")),
        ("openai-chat", "message", declined),
        ("openai-chat", "finish_reason", json!("content_filter")),
    ] {
        let rig = Rig::speaking(format).await;
        fails(&rig, "refusal", || rig.model.edits(move |it| core(format, it)[key] = value.clone())).await;
    }
}

#[tokio::test]
async fn an_answer_that_is_malformed_or_out_of_range_asks() {
    for format in FORMATS {
        let rig = Rig::speaking(format).await;
        let tokens = |word: &str, logprob: f64| {
            let token = json!({"token": word, "logprob": logprob});
            let tokens = json!([{"token": word, "logprob": logprob, "top_logprobs": [token]}]);
            let logprobs = if format == "ollama" { tokens } else { json!({"content": tokens}) };
            json!({"message": {"role": "assistant", "content": word}, "logprobs": logprobs})
        };
        let prose = json!({"message": {"content": "I refuse: no comment"}, "logprobs": null});
        let edits = match format {
            "openai-decisions" => vec![
                json!({"probability": -0.1}),
                json!({"probability": 1.1}),
                json!({"probability": "0"}),
                json!({"name": "another"}),
            ],
            "openrouter-decisions" => {
                vec![json!({"noul": -0.1}), json!({"noul": 1.1}), json!({"noul": null})]
            }
            _ => vec![tokens("Perhaps", -0.1), tokens("no", 3.0), prose],
        };

        // Each success ends the row of failures, so the provider is never paused.
        let (gate, mut expected) = (rig.gate("").await, Vec::new());
        for edit in edits.into_iter().map(Ok).chain(["<html>", "{}"].map(Err)) {
            rig.model.works();
            rig.clears(&gate, &rig.save()).await;
            match edit {
                Ok(edit) => rig.model.edits(move |answer| {
                    core(format, answer).as_object_mut().unwrap().extend(edit.as_object().unwrap().clone());
                }),
                Err(text) => rig.model.gives(200, text),
            }
            rig.stops(&gate, &rig.save()).await;
            rig.model.origin.only();
            expected.extend(["cleared", "malformed"]);
        }
        assert_eq!(outcomes(gate).await, json!(expected), "{format}");
        fails(&rig, "malformed", || rig.model.gives(200, "")).await;
    }
}

#[tokio::test]
async fn an_answer_of_over_8_mib_asks() {
    let rig = Rig::new().await;
    fails(&rig, "malformed", || rig.model.edits(|it| it["padding"] = "x".repeat(8 << 20).into())).await;
}

#[tokio::test]
async fn after_five_failures_in_a_row_the_provider_is_left_alone() {
    let rig = Rig::new().await;
    let gate = rig.gate("").await;
    for failures in [4, 5] {
        rig.clears(&gate, &rig.save()).await;
        rig.model.gives(503, "");
        for _ in 0..failures {
            rig.stops(&gate, &rig.save()).await;
        }
        assert_eq!(rig.model.origin.take().len(), failures);
        rig.model.works();
    }

    rig.stops(&gate, &rig.save()).await;

    rig.model.origin.saw_nothing();
    failed(&rig, gate, "paused").await;
}

#[tokio::test]
async fn the_model_gets_no_more_calls_at_once_than_its_concurrency() {
    let rig = Rig::new().await;
    let gate = rig.gate("concurrency = 2\ntimeout = 50").await;
    let writes: Vec<_> = (0..6).map(|n| post(rig.site.url("/save")).form(format!("n={n}"))).collect();
    rig.model.stall(true);

    let watch = async {
        until("two calls", || (rig.model.calls() >= 2).then_some(())).await;
        // Reads go on meanwhile, and give a third call its chance to come.
        for _ in 0..20 {
            gate.send(&get(rig.site.url("/page"))).await.ok();
        }
        assert_eq!((rig.model.calls(), rig.site.take().len()), (2, 20));
        rig.model.stall(false);
    };
    tokio::join!(join_all(writes.iter().map(|write| gate.send(write))), watch);

    assert_eq!((rig.model.calls(), rig.site.lines().len()), (6, 6));
}

/// Sends a write that arrives, and then the same again, for which the model does not answer yet.
async fn stalled_at_the_judge(rig: &Rig) -> (Daemon, Session, JoinHandle<hyper::Result<Reply>>) {
    let daemon = Daemon::start(&rig.home, &[]).await;
    let (session, save) = (daemon.open("auto", &rig.rules("timeout = 50")).await, rig.save());
    session.send(&save).await.ok();
    rig.site.only();
    rig.model.stall(true);

    let waiting = session.client().open(&rig.site.url("/")).await.start(save.clone(), body::full(save.body));
    until("a second call", || (rig.model.calls() == 2).then_some(())).await;
    (daemon, session, waiting)
}

#[tokio::test]
async fn a_write_is_not_sent_once_its_session_has_ended() {
    let rig = Rig::new().await;
    let (daemon, session, waiting) = stalled_at_the_judge(&rig).await;
    daemon.api().post(&session.path("/close"), json!({})).await.data();
    rig.model.stall(false);

    assert!(!within("its end", waiting).await.unwrap().is_ok_and(|reply| reply.status == 200));
    daemon.stop().await;
    rig.site.saw_nothing();
}

#[tokio::test]
async fn a_write_is_not_sent_once_its_client_has_gone() {
    let rig = Rig::new().await;
    let (daemon, session, waiting) = stalled_at_the_judge(&rig).await;
    waiting.abort();
    crate::service::operating::reaches(&daemon, "writegate_connections", 0).await;
    rig.model.stall(false);

    until("its end", || (rig.home.ledger_states() == ["not_sent", "sent"]).then_some(())).await;
    let write = json!({"reason": "client_gone", "judge": {"outcome": "cleared"}});
    has(&daemon.report(&session).await["writes"][1], write);
    rig.site.saw_nothing();
}
