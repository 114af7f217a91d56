//! The recipes for agents. `make test-agents` installs those.

use http_body_util::BodyExt;
use parking_lot::Mutex;
use std::sync::Arc;

use super::{Project, ROOT, finish, mcp::Server, recipes::is_gated_in};
use crate::support::{Origin, Wire, body, has, json, response, says};

const NOTICE: &str = "writegate: POST /refund is blocked. Not sent, whatever the page shows. Don't retry";

async fn project() -> Project {
    let programs = format!("{ROOT}/.tools/newer-node/bin:{ROOT}/.tools/pip/browser-use/bin");
    let project =
        Project::new(Wire::Both).await.using(&format!("{ROOT}/.tools/npm/agents/node_modules"), &programs);
    // Or WebdriverIO would download one.
    let driver = which::which("chromedriver").expect("chromedriver is missing");
    Project { home: project.home.with("CHROMEDRIVER_PATH", driver.to_str().unwrap()), ..project }
}

#[tokio::test]
async fn stagehand_with_no_change() {
    is_gated_in(&project().await, &[], &["node", "stagehand.mjs"]).await;
}

#[tokio::test]
async fn webdriverio_with_the_stand_in_as_its_binary() {
    is_gated_in(&project().await, &[], &["node", "webdriverio.mjs"]).await;
}

#[tokio::test]
async fn agent_browser_reads_the_notice_in_its_snapshot() {
    says(&is_gated_in(&project().await, &["--page-notice"], &["./agent-browser.sh"]).await, NOTICE);
}

#[tokio::test]
async fn chrome_devtools_mcp_is_told_in_the_result_of_its_click() {
    let project = project().await;
    // It looks for Google Chrome alone, so it is given a browser that knows nothing of the gate.
    let own_browser = format!("--executablePath={}", crate::chromium::rig("stand_in/ungated-chrome"));
    let words = [project.configured("chrome-devtools"), vec![own_browser]].concat();
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    let click = async |command| {
        let mut server = Server::start(command).await;
        server.call("navigate_page", json!({"pageId": 1, "url": project.shop.url("/")})).await;
        let snapshot = server.call("take_snapshot", json!({"pageId": 1})).await;
        let uid = snapshot.split(" button").next().unwrap().rsplit("uid=").next().unwrap();
        let result = server.call("click", json!({"pageId": 1, "uid": uid})).await;
        server.finish().await;
        result
    };
    assert!(!click(project.ungated(&words[4..])).await.contains("writegate"));
    assert_eq!(project.take_writes(), ["/refund"], "with no gate");

    let result = click(project.command(&words)).await;
    ["Successfully clicked", "Not sent, whatever the page shows", "/refund"]
        .iter()
        .for_each(|part| says(&result, part));
    assert_eq!(project.take_writes(), [""; 0]);
}

/// Clicks the page's button, and then says that it is done. Also gives the state of the page in each prompt.
async fn scripted_model() -> (Origin, Arc<Mutex<Vec<String>>>) {
    let (model, prompts) = (Origin::new(Wire::Plain).await, Arc::new(Mutex::new(Vec::new())));
    let asked = prompts.clone();
    model.on("/chat/completions", move |request| {
        let asked = asked.clone();
        async move {
            let body = request.into_body().collect().await.unwrap().to_bytes();
            let body: crate::support::Value = serde_json::from_slice(&body).unwrap();
            let prompt = body["messages"].as_array().unwrap().last().unwrap()["content"].to_string();
            let index = prompt.split("]<button").next().unwrap().rsplit('[').next().unwrap().parse::<u64>();
            let action = match (asked.lock().len(), index) {
                (0, Ok(index)) => json!({"click": {"index": index}}),
                _ => json!({"done": {"text": "finished", "success": true}}),
            };
            asked.lock().push(prompt);
            let step = json!({"evaluation_previous_goal": "", "memory": "", "next_goal": "", "action": [action]});
            let choice = json!({"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": step.to_string()}});
            let answer = json!({"id": "1", "object": "chat.completion", "created": 0, "model": "script", "choices": [choice]});
            Ok(response(200, &[("content-type", "application/json")], body::full(answer.to_string())))
        }
    });
    (model, prompts)
}

#[tokio::test]
async fn browser_use_reads_the_notice_in_the_step_of_its_click() {
    let (project, (model, prompts)) = (project().await, scripted_model().await);
    let page =
        r#"<body><button onclick="fetch('/refund', {method: 'POST'}); this.after('Saved')">Refund</button>"#;
    project.shop.answers("/order", 200, &[("content-type", "text/html")], page);
    let home = project.home.with("OPENAI_BASE_URL", &model.url("")).with("OPENAI_API_KEY", "none");
    let (project, task) = (&Project { home, ..project }, "Refund the order at");
    let script = ["python", "with_browser_use.py", &format!("{task} {}", project.shop.url("/order"))];
    finish(project.ungated(&script)).await.exits(0);
    assert_eq!(project.take_writes(), ["/refund"], "with no gate");
    assert!(!std::mem::take(&mut *prompts.lock())[1].contains("writegate:"));

    finish(project.rehearsed(&["--page-notice"], &script)).await.exits(3);
    assert_eq!(project.take_writes(), [""; 0]);
    ["Saved", NOTICE].iter().for_each(|part| says(&prompts.lock()[1], part));
    has(&project.report(), json!({"writes": [{"state": "blocked"}], "coverage": {"complete": true}}));
}
