//! `writegate mcp` between the official clients and the official file server. The oracle is the disk.

use std::{fs, process::Stdio};

use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines},
    process::{Child, ChildStdout, Command},
};

use crate::{app::python, chromium::rig, support::*};

pub const SERVER: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/.tools/npm/filesystem/node_modules/@modelcontextprotocol/server-filesystem/dist/index.js"
);
pub const READS: &str = "[[reads]]\ntool = ['list_*', 'read_*']\n";

/// Makes the server's folder, with `list.txt` in it, and gives its real path.
pub fn notes(home: &Home) -> String {
    fs::create_dir(home.path("notes")).unwrap();
    home.write("notes/list.txt", "eggs");
    home.path("notes").canonicalize().unwrap().to_str().unwrap().into()
}

/// Another program, in the folder and environment that `writegate` would have.
pub fn beside(home: &Home, program: &str) -> Command {
    let (gate, mut command) = (home.command(), Command::new(program));
    command.env_clear().envs(gate.as_std().get_envs().filter_map(|(name, value)| Some((name, value?))));
    command.current_dir(home.path("")).kill_on_drop(true);
    command
}

/// The payloads of the home's receipts, which both verifiers have accepted.
pub async fn receipts(home: &Home) -> Vec<Value> {
    let lines = home.verified_export().await.into_iter();
    let mut node = beside(home, "node");
    let theirs = node.arg(rig("verify-receipts.mjs")).args(["export", "keys.pem"]).output().await.unwrap();
    assert!(theirs.status.success(), "{theirs:?}");
    lines.map(|mut line| line["payload"].take()).filter(Value::is_object).collect()
}

pub fn states(receipts: &[Value]) -> Vec<&str> {
    receipts.iter().map(|receipt| receipt["state"].as_str().unwrap()).collect()
}

#[derive(Clone, Copy)]
enum Sdk {
    TypeScript(&'static str),
    Python(&'static str),
}

#[derive(Clone, Copy)]
enum Transport {
    Stdio,
    Http,
}

struct Agent {
    client: Child,
    lines: Lines<BufReader<ChildStdout>>,
    /// The revision that was agreed, and the tools.
    hello: Value,
    listener: Option<Process>,
}

impl Agent {
    async fn start(home: &Home, sdk: Sdk, server: &[&str]) -> Self {
        let (program, script, variant) = match sdk {
            Sdk::TypeScript(release) => ("node".into(), "filesystem/client.mjs", release),
            Sdk::Python(mode) => (python("mcp"), "filesystem/client.py", mode),
        };
        let mut client = beside(home, &program);
        client.arg(rig(script)).arg(variant).args(server).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut client = client.spawn().expect("the client is missing; `make test-interop` installs it");
        let lines = BufReader::new(client.stdout.take().unwrap()).lines();
        let mut agent = Self { client, lines, hello: Value::Null, listener: None };
        agent.hello = agent.line().await;
        agent
    }

    async fn gated(home: &Home, sdk: Sdk, transport: Transport, mode: &str) -> Self {
        let policy = home.policy(READS);
        let gate = ["mcp", "--mode", mode, "--policy", &policy, "--session", mode];
        let server = ["--", "node", SERVER, "notes"];
        if let Transport::Stdio = transport {
            let command = [&[env!("CARGO_BIN_EXE_writegate")], &gate[..], &server].concat();
            return Self::start(home, sdk, &command).await;
        }
        let made = home.run(&["token", "create", "--json", "--agent", mode]).await.exits(0).json();
        let mut listener = home.spawn(&[&gate[..], &["--json", "--listen", "127.0.0.1:0"], &server].concat());
        let ready = until("the gate to listen", || {
            listener.is_running();
            listener.lines().pop()
        })
        .await;
        let home = home.with("BEARER", made["token"].as_str().unwrap());
        let agent = Self::start(&home, sdk, &[ready["url"].as_str().unwrap()]).await;
        Self { listener: Some(listener), ..agent }
    }

    async fn line(&mut self) -> Value {
        let line = within("the client", self.lines.next_line()).await.unwrap();
        line.expect("the client failed").parse().unwrap()
    }

    async fn call(&mut self, name: &str, arguments: &Value) -> Value {
        let line = format!("{}\n", json!({"name": name, "arguments": arguments}));
        self.client.stdin.as_mut().unwrap().write_all(line.as_bytes()).await.unwrap();
        self.line().await
    }

    async fn finish(mut self) {
        self.client.stdin.take();
        assert!(within("the client to end", self.client.wait()).await.unwrap().success());
        if let Some(listener) = self.listener {
            listener.signal(nix::sys::signal::SIGTERM);
            listener.ends().await.exits(0);
        }
    }
}

/// What a tool said, without what differs by revision or is the gate's.
fn answer(result: &Value) -> Value {
    json!([result["content"], result["structuredContent"], result["isError"] == true])
}

/// All of each tool that every revision has.
fn tools(agent: &Agent) -> Vec<[&Value; 6]> {
    let keys = ["name", "title", "description", "inputSchema", "outputSchema", "annotations"];
    agent.hello["tools"].as_array().unwrap().iter().map(|tool| keys.map(|key| &tool[key])).collect()
}

fn refusal(state: &str, reason: &str) -> Value {
    json!({"isError": true, "_meta": {"writegate": {"state": state, "reason": reason}}})
}

async fn reads_rehearses_records_and_asks(sdk: Sdk, transport: Transport, revision: &str) {
    let home = Home::new();
    let notes = notes(&home);
    let read = json!({"path": format!("{notes}/list.txt")});
    let write = json!({"path": format!("{notes}/new.txt"), "content": "Zoë 😀"});
    let take_written = || {
        assert_eq!(home.read("notes/new.txt"), "Zoë 😀");
        fs::remove_file(home.path("notes/new.txt")).unwrap();
    };

    let mut direct = Agent::start(&home, sdk, &["node", SERVER, "notes"]).await;
    let was_read = answer(&direct.call("read_text_file", &read).await);
    let was_written = answer(&direct.call("write_file", &write).await);
    has(&was_read, json!([[{"text": "eggs"}], {"content": "eggs"}, false]));
    take_written();

    let mut agent = Agent::gated(&home, sdk, transport, "rehearse").await;
    assert_eq!(agent.hello["revision"], revision);
    assert_eq!(tools(&agent), tools(&direct));
    assert_eq!(answer(&agent.call("read_text_file", &read).await), was_read);
    has(&agent.call("write_file", &write).await, refusal("blocked", "rehearse"));
    tokio::join!(agent.finish(), direct.finish());
    assert!(!home.has("notes/new.txt"));

    let mut agent = Agent::gated(&home, sdk, transport, "record").await;
    assert_eq!(answer(&agent.call("write_file", &write).await), was_written);
    take_written();
    let mut twin = agent.call("write_file", &write).await;
    says(&twin["content"].as_array_mut().unwrap().pop().unwrap().to_string(), "not run again");
    assert_eq!(answer(&twin), was_written);
    has(&twin, json!({"_meta": {"writegate": {"state": "replayed"}}}));
    agent.finish().await;
    assert!(!home.has("notes/new.txt"));

    let mut agent = Agent::gated(&home, sdk, transport, "ask").await;
    let held = agent.call("write_file", &write).await;
    has(&held, refusal("held", "approval_required"));
    home.run(&["approve", held["_meta"]["writegate"]["id"].as_str().unwrap()]).await.exits(0);
    assert!(!home.has("notes/new.txt"));
    assert_eq!(answer(&agent.call("write_file", &write).await), was_written);
    take_written();
    agent.finish().await;

    let all = ["blocked", "sending", "sent", "replayed", "held", "approved", "sending", "sent"];
    assert_eq!(states(&receipts(&home).await), all);
}

macro_rules! clients {
    ($($name:ident: $sdk:expr, $transport:ident, $revision:literal;)*) => {$(
        #[tokio::test]
        async fn $name() {
            reads_rehearses_records_and_asks($sdk, Transport::$transport, $revision).await;
        }
    )*};
}

clients! {
    typescript_1_works_over_stdio: Sdk::TypeScript("v1"), Stdio, "2025-11-25";
    typescript_1_works_over_http: Sdk::TypeScript("v1"), Http, "2025-11-25";
    typescript_2_works_over_stdio: Sdk::TypeScript("v2"), Stdio, "2026-07-28";
    typescript_2_works_over_http: Sdk::TypeScript("v2"), Http, "2026-07-28";
    python_works_over_stdio: Sdk::Python("auto"), Stdio, "2026-07-28";
    python_works_over_http: Sdk::Python("auto"), Http, "2026-07-28";
    python_with_a_handshake_works_over_stdio: Sdk::Python("legacy"), Stdio, "2025-11-25";
    python_with_a_handshake_works_over_http: Sdk::Python("legacy"), Http, "2025-11-25";
}

/// The gate has no result of the server's to give here, and a client rejects a success that does not
/// fit the tool's output schema.
#[tokio::test]
async fn each_client_accepts_what_it_is_told_of_a_write_that_failed_and_was_resolved() {
    for sdk in [Sdk::TypeScript("v1"), Sdk::TypeScript("v2"), Sdk::Python("auto")] {
        let home = Home::new();
        let write = json!({"path": format!("{}/later/new.txt", notes(&home)), "content": "x"});
        let mut agent = Agent::gated(&home, sdk, Transport::Stdio, "record").await;

        let failed = agent.call("write_file", &write).await;
        has(&failed, refusal("unknown", "tool_error"));
        fs::create_dir(home.path("notes/later")).unwrap();
        has(&agent.call("write_file", &write).await, refusal("blocked", "twin_of_unknown"));
        let id = failed["_meta"]["writegate"]["id"].as_str().unwrap();
        home.run(&["resolve", id, "--applied"]).await.exits(0);
        let told = agent.call("write_file", &write).await;

        says(told["content"][0]["text"].as_str().unwrap(), "took effect");
        agent.finish().await;
        assert!(!home.has("notes/later/new.txt"));
    }
}
