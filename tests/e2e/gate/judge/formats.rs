//! What each format sends and reads, which model serves, and what a calibration holds for.

use super::{
    FORMATS, KEY, MODEL, Model, Rig,
    rig::{near, outcomes},
};
use crate::support::*;

#[tokio::test]
async fn each_format_asks_as_its_sdk_does_and_reads_the_score() {
    for format in FORMATS {
        let rig = Rig::speaking(format).await;
        let gate = rig.gate_with(&rig.rules(""), &["--ask-timeout", "0", "--task", "Rename the page"]).await;

        arrives(&gate.client(), &rig.site, &[rig.save()]).await;
        let seen = rig.model.origin.seen().remove(0);
        assert_eq!((&*seen.method, &seen.path), ("POST", &rig.model.path()));
        assert_eq!(seen.headers["authorization"], format!("Bearer {KEY}"));
        assert_eq!(seen.headers["content-type"], "application/json");

        let call = rig.model.call();
        assert_eq!(call["model"], MODEL);
        let (question, data) = match format {
            "openai-decisions" => {
                has(&call, json!({"questions": [{"type": "predicate"}]}));
                assert!(call["input"].is_string());
                (&call["questions"][0]["instructions"], &call["input"])
            }
            "openrouter-decisions" => {
                let question = call["questions"].as_object().unwrap().values().next().unwrap();
                assert_eq!(question["type"], "noul");
                assert!(
                    question["criteria"]["true"].is_string() && question["criteria"]["false"].is_string()
                );
                (&question["instructions"], &call["state"])
            }
            _ => {
                has(&call, json!({"logprobs": true, "messages": [{"role": "system"}, {"role": "user"}]}));
                assert!((2..=20).contains(&call["top_logprobs"].as_u64().unwrap()));
                // Ollama streams unless it is told not to.
                assert!(format != "ollama" || call["stream"] == false);
                (&call["messages"][0]["content"], &call["messages"][1]["content"])
            }
        };
        for part in ["Rename the page", "/save", "New"] {
            says(&data.to_string(), part);
            assert!(!question.as_str().unwrap().contains(part), "{part} is among the instructions");
        }

        rig.stops(&gate, &rig.risky()).await;
        let writes = gate.finish().await.writes();
        near(&writes[0]["judge"]["score"], 0.02);
        near(&writes[1]["judge"]["score"], 0.9);
    }
}

fn drop_logprobs(answer: &mut Value) {
    let holder = if answer["choices"].is_array() { &mut answer["choices"][0] } else { answer };
    holder.as_object_mut().unwrap().remove("logprobs");
}

#[tokio::test]
async fn a_bare_word_scores_0_or_1_and_needs_a_calibration_of_its_own() {
    for format in ["openai-chat", "ollama"] {
        let rig = Rig::speaking(format).await;
        let gate = rig.gate("").await;
        rig.clears(&gate, &rig.save()).await;
        rig.model.edits(drop_logprobs);
        rig.stops(&gate, &rig.save()).await;
        assert_eq!(outcomes(gate).await, json!(["cleared", "uncalibrated"]));

        std::fs::remove_file(rig.home.path("judge.json.scores")).unwrap();
        let rig = rig.calibrated().await;
        let gate = rig.gate("").await;
        rig.clears(&gate, &rig.save()).await;
        rig.stops(&gate, &rig.risky()).await;
        has(
            &gate.finish().await.json(),
            json!({"writes": [{"judge": {"score": 0.0}}, {"judge": {"score": 1.0}}]}),
        );
    }
}

#[tokio::test]
async fn an_uncalibrated_model_sends_nothing_and_its_score_is_shown() {
    let rig = Rig::uncalibrated("openai-decisions").await;
    let gate = rig.gate_with(&rig.rules(""), &[]).await;

    let held = rig.asks(&gate.client(), &rig.save(), "approve").await;

    has(&held, json!({"judge": {"outcome": "uncalibrated", "score": 0.02, "threshold": null}}));
    let rig = rig.calibrated().await;
    rig.clears_under(&rig.rules("")).await;
}

#[tokio::test]
async fn a_calibration_holds_for_no_other_model_format_or_prompt() {
    let rig = Rig::new().await;
    rig.clears_under(&rig.rules("")).await;
    let sends_nothing = async |rules: String| {
        let gate = rig.gate_with(&rules, &["--ask-timeout", "0"]).await;
        rig.stops(&gate, &rig.save()).await;
        has(&gate.finish().await.writes()[0]["judge"], json!({"outcome": "uncalibrated", "score": 0.02}));
    };

    sends_nothing(rig.rules("").replace(MODEL, "mock-2")).await;
    let other = Model::new("openrouter-decisions", Wire::Plain).await;
    sends_nothing(format!("[judge]\n{}calibration = 'judge.json'", other.keys())).await;

    let result: Value = rig.home.read("judge.json").parse().unwrap();
    let edited = ["prompt", "version", "threshold"].map(|key| {
        let mut result = result.clone();
        result[key] = 2.into();
        result.to_string()
    });
    for text in edited.into_iter().chain(["not JSON".into()]) {
        rig.home.write("judge.json", text);
        sends_nothing(rig.rules("")).await;
    }
}

#[tokio::test]
async fn the_fallback_serves_only_when_no_model_is_set() {
    let (rig, first) = (Rig::speaking("ollama").await, Model::new("openai-decisions", Wire::Plain).await);
    first.gives(500, "");
    let rules = |keys: String| {
        format!("[judge]\n{keys}calibration = 'judge.json'\n[judge.fallback]\n{}", rig.model.keys())
    };

    for keys in [String::new(), first.keys().replace("model =", "# model =")] {
        rig.clears_under(&rules(keys)).await;
    }
    first.origin.saw_nothing();

    let gate = rig.gate_with(&rules(first.keys()), &["--ask-timeout", "0"]).await;
    rig.stops(&gate, &rig.save()).await;
    assert_eq!((first.calls(), rig.model.calls()), (1, 0));
}

#[tokio::test]
async fn with_no_model_auto_asks_and_says_why() {
    let rig = Rig::uncalibrated("ollama").await;
    let gate = rig.gate_with("", &[]).await;

    has(&rig.asks(&gate.client(), &rig.save(), "approve").await, json!({"judge": {"outcome": "no_model"}}));

    says(&gate.finish().await.stderr, "no model");
}

#[tokio::test]
async fn calls_go_through_the_parent_proxy() {
    let mut rig = Rig::new().await;
    // It answers for the provider, as a parent that has fetched the answer would.
    let parent = Model::new("openai-decisions", Wire::Plain).await;
    let bypass = format!("<-loopback>, {}", rig.site.address);
    rig.home = rig
        .home
        .with("WRITEGATE_UPSTREAM_PROXY", &parent.origin.url(""))
        .with("WRITEGATE_UPSTREAM_BYPASS", &bypass);
    let gate = rig.gate("").await;

    arrives(&gate.client(), &rig.site, &[rig.save()]).await;
    rig.command(&["test"]).await.exits(0);

    rig.model.origin.saw_nothing();
    let hosts: Vec<_> = parent.origin.seen().iter().map(|seen| seen.headers["host"].clone()).collect();
    assert!(hosts.len() >= 2 && hosts.iter().all(|host| *host == rig.model.origin.address.to_string()));
    assert_eq!(gate.finish().await.writes().len(), 1);
}

#[tokio::test]
async fn a_provider_is_reached_over_tls_only_with_a_good_certificate() {
    let mut rig = Rig::new().await;
    rig.model = Model::new("openai-decisions", Wire::Both).await;
    rig.clears_under(&rig.rules("")).await;

    let localhost = std::net::Ipv4Addr::LOCALHOST.into();
    rig.model.origin = Origin::with(Wire::Both, localhost, tls::Leaf::Expired).await;
    rig.model.works();
    let gate = rig.gate("").await;
    rig.stops(&gate, &rig.save()).await;

    rig.model.origin.saw_nothing();
    assert_eq!(outcomes(gate).await, json!(["unreachable"]));
}
