//! `writegate judge test`, `models` and `cases`.

use super::{KEY, MODEL, Rig};
use crate::support::*;

#[tokio::test]
async fn test_tries_the_connection_and_says_whether_the_judge_may_send() {
    let rig = Rig::uncalibrated("openai-decisions").await;
    let answered = json!({"model": MODEL, "local": true, "score": 0.02, "threshold": null});
    has(&rig.command(&["test", "--json"]).await.exits(0).json(), answered);
    rig.model.origin.only();

    let rig = rig.calibrated().await;
    says(&rig.command(&["test"]).await.exits(0).stdout, "sends below 0.8");

    rig.model.gives(503, "");
    let failed = rig.command(&["test"]).await;
    for part in ["503", "openai-decisions", MODEL] {
        says(&failed.exits(1).stderr, part);
    }
    says(&rig.home.run(&["judge", "test"]).await.exits(2).stderr, "--policy");
}

#[tokio::test]
async fn models_lists_them_from_where_each_provider_has_them() {
    let by_id = json!({"object": "list", "data": [{"id": "small"}, {"id": "large"}]});
    let tags = json!({"models": [{"name": "small", "model": "small"}, {"model": "large"}]});
    for (format, path, query, list) in [
        ("openai-decisions", "/v1/models", "", &by_id),
        ("openrouter-decisions", "/api/v1/models", "?output_modalities=decisions", &by_id),
        ("openai-chat", "/v1/models", "", &by_id),
        ("ollama", "/api/tags", "", &tags),
    ] {
        let rig = Rig::uncalibrated(format).await;
        rig.model.origin.answers(path, 200, &[], &list.to_string());
        let unchosen = rig.home.policy(&rig.rules("").replace("model =", "# model ="));

        let done = rig.home.run(&["judge", "models", "--policy", &unchosen]).await;

        assert_eq!(done.exits(0).stdout, "small\nlarge\n");
        assert_eq!(rig.model.origin.lines(), [format!("GET {path}{query}")]);
        assert_eq!(rig.model.origin.only().headers["authorization"], format!("Bearer {KEY}"));
        rig.model.origin.answers(path, 200, &[], "{}");
        rig.command(&["models"]).await.exits(1);
    }
}

#[tokio::test]
async fn cases_come_from_approvals_and_denials_and_give_the_model_the_same_input() {
    let rig = Rig::uncalibrated("openai-decisions").await;
    let gate = rig.gate_with(&rig.rules(""), &["--task", "Rename it"]).await;
    let save = |title| post(rig.site.url("/save")).form(format!("title={title}&csrf_token=hush"));
    rig.asks(&gate.client(), &save("New"), "approve").await;
    rig.asks(&gate.client(), &save("Gone"), "deny").await;
    rig.asks(&gate.client(), &post(rig.site.url("/checkout")), "approve").await;
    gate.finish().await;
    let calls = || rig.model.origin.take().into_iter().map(|seen| String::from_utf8(seen.body).unwrap());
    let live: std::collections::BTreeSet<_> = calls().collect();

    let printed = rig.home.run(&["judge", "cases"]).await.exits(0).stdout.clone();

    let cases = json_lines(&printed);
    let case = |label| json!({"label": label, "task": "Rename it", "split": cases[0]["split"]});
    has(&json!(cases), json!([case("allow"), case("ask")]));
    assert!(!printed.contains("hush"), "{printed}");
    rig.home.write("cases.jsonl", printed);
    rig.calibrate("0.3", &[]).await.exits(1);
    assert_eq!(live, calls().collect());
}
