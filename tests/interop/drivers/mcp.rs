//! Playwright MCP: under `writegate run`, and behind `writegate mcp --browser` as the recipe has it.

use std::process::Stdio;

use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines},
    process::{Child, ChildStdout, Command},
    time::timeout,
};

use super::{PATIENCE, Project};
use crate::support::{Value, Wire, has, json, says};

/// An MCP server on stdio, to which the test plays an agent.
pub struct Server {
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
    last_id: u64,
}

impl Server {
    pub async fn start(mut command: Command) -> Self {
        command.env("PLAYWRIGHT_MCP_HEADLESS", "true").env("PLAYWRIGHT_MCP_TIMEOUT_ACTION", "60000");
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut server =
            Self { lines: BufReader::new(child.stdout.take().unwrap()).lines(), child, last_id: 0 };
        let client = json!({"name": "test", "version": "1"});
        server
            .ask(
                "initialize",
                json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}),
            )
            .await;
        server.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"})).await;
        server
    }

    async fn send(&mut self, message: Value) {
        self.child.stdin.as_mut().unwrap().write_all(format!("{message}\n").as_bytes()).await.unwrap();
    }

    async fn ask(&mut self, method: &str, params: Value) -> Value {
        self.last_id += 1;
        self.send(json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params})).await;
        loop {
            let line =
                timeout(PATIENCE, self.lines.next_line()).await.unwrap().unwrap().expect("it ended early");
            let mut answer: Value = line.parse().unwrap_or_else(|_| panic!("not MCP: {line}"));
            if answer["id"] == self.last_id {
                assert!(answer["error"].is_null() && answer["result"]["isError"] != true, "{answer}");
                return answer["result"].take();
            }
        }
    }

    /// Gives the text that the agent's model would read.
    pub async fn call(&mut self, name: &str, arguments: Value) -> String {
        let result = self.ask("tools/call", json!({"name": name, "arguments": arguments})).await;
        result["content"].as_array().unwrap().iter().filter_map(|part| part["text"].as_str()).collect()
    }

    pub async fn finish(mut self) -> Option<i32> {
        timeout(PATIENCE, self.child.wait()).await.unwrap().unwrap().code()
    }
}

impl Project {
    /// The command line of a server of the recipe.
    pub(super) fn configured(&self, name: &str) -> Vec<String> {
        let config: Value = self.home.read("mcp.json").parse().unwrap();
        let server = &config["mcpServers"][name];
        let words = [&server["command"]].into_iter().chain(server["args"].as_array().unwrap());
        words.map(|word| word.as_str().unwrap().into()).collect()
    }
}

const SERVER: &[&str] = &["npx", "@playwright/mcp", "--isolated"];

/// Reads the page, clicks, and posts from code that runs in the server. Gives each result, and the exit code.
async fn work(command: Command, project: &Project) -> ([String; 4], Option<i32>) {
    let post = format!("page.request.post({})", json!(project.shop.url("/from-code")));
    let code = format!("async (page) => 'code got ' + await {post}.then((it) => it.status(), String)");
    let mut server = Server::start(command).await;
    let results = [
        server.call("browser_navigate", json!({"url": project.shop.url("/")})).await,
        server.call("browser_click", json!({"target": "button"})).await,
        server.call("browser_snapshot", json!({})).await,
        server.call("browser_run_code_unsafe", json!({"code": code})).await,
    ];
    (results, server.finish().await)
}

async fn is_gated(options: &[&str]) {
    let project = Project::new(Wire::Both).await;
    let (results, _) = work(project.ungated(SERVER), &project).await;
    says(&results.concat(), "answered 200");
    assert_eq!(project.take_writes(), ["/refund", "/from-code"], "with no gate");

    let (results, code) = work(project.rehearsed(options, SERVER), &project).await;
    ["Order 41", "answered 403", "code got 403"].iter().for_each(|part| says(&results.concat(), part));
    assert_eq!((project.take_writes(), code), (vec![], Some(3)));
    let url = |path| project.shop.url(path);
    let writes = json!([
        {"state": "blocked", "url": url("/refund"), "source": {"type": "page", "url": url("/")}},
        {"state": "blocked", "url": url("/from-code"), "source": {"type": "driver"}},
    ]);
    has(&project.report(), json!({"writes": writes, "coverage": {"complete": true}}));
}

#[tokio::test]
async fn its_clicks_and_its_code_are_gated_with_no_change() {
    is_gated(&[]).await;
}

#[tokio::test]
async fn it_works_in_the_jail() {
    is_gated(&["--jail"]).await;
}

#[tokio::test]
async fn its_agent_is_told_in_the_result_of_the_call_that_wrote() {
    let project = Project::new(Wire::Both).await;
    let words = project.configured("playwright");
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    assert_eq!(&words[4..], SERVER, "the control is in the tests above");

    let ([visit, click, snapshot, code], _) = work(project.command(&words), &project).await;
    assert!(!(visit + &snapshot).contains("writegate,"), "{snapshot}");
    for (result, path) in [(click, "/refund"), (code, "/from-code")] {
        assert_eq!(result.matches("Not sent, whatever the page shows. Don't retry").count(), 1, "{result}");
        says(result.split("page_data of").nth(1).unwrap(), path);
    }
    assert_eq!(project.take_writes(), [""; 0]);
}
