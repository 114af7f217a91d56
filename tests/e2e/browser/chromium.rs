//! Runs a command against a real browser, with or without a gate.

use std::{process::Stdio, time::Duration};

use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines},
    process::{Child, ChildStdout, Command},
    sync::{Semaphore, SemaphorePermit},
    time::timeout,
};

use crate::support::{Done, Home, LOOPBACK, Process, Value, json, within};

/// A driver may fire a hundred channels on a loaded machine.
const PATIENCE: Duration = Duration::from_secs(400);

/// The path of a file in `tests/rigs`.
pub fn rig(name: &str) -> String {
    format!("{}/tests/rigs/{name}", env!("CARGO_MANIFEST_DIR"))
}

/// A turn at using a browser. More than two at once would starve each other on a small machine.
pub struct Chromium {
    pub home: Home,
    _turn: SemaphorePermit<'static>,
}

impl Chromium {
    /// `rules` are added to the policy of each run.
    pub async fn wait_for_turn(rules: &str) -> Self {
        static TURNS: Semaphore = Semaphore::const_new(2);
        let turn = TURNS.acquire().await.unwrap();
        let mut home = Home::new();
        if let Ok(browser) = std::env::var("WRITEGATE_BROWSER") {
            home = home.with("WRITEGATE_BROWSER", &browser);
        }
        home.write("policy.toml", format!("{LOOPBACK}\n{rules}"));
        Self { home, _turn: turn }
    }

    /// Runs `command` with a browser that has no gate. `options` are those of `bare.mjs`.
    pub async fn bare(&self, options: &[&str], command: &[&str]) {
        let mut node = self.node("bare.mjs");
        node.args(options).arg("--").args(command).kill_on_drop(true);
        let output = timeout(PATIENCE, node.output()).await.expect("the control never ended");
        let output = output.expect("Node is missing; `make test` installs it");
        assert!(output.status.success(), "the control failed:\n{}", String::from_utf8_lossy(&output.stderr));
    }

    /// Starts a browser as a user would, with these flags.
    pub async fn by_hand(&self, flags: &[Value]) -> ByHand {
        let mut node = self.node("bare.mjs");
        node.args(flags.iter().map(|flag| format!("--browser-arg={}", flag.as_str().unwrap())));
        let mut script = Script::start(node.args(["--", "sh", "-c", "echo $WRITEGATE_CDP_URL; cat"]));
        ByHand { cdp_url: script.line().await, script }
    }

    /// Opens a page of the site, at its plain origin, in the browser at `cdp_url`.
    pub async fn tab(&self, cdp_url: &str) -> Tab {
        let mut node = self.node("drivers/tab.mjs");
        let mut tab = Tab(Script::start(node.args(["site", "plain"]).env("WRITEGATE_CDP_URL", cdp_url)));
        assert_eq!(tab.eval("document.title").await, "site");
        tab
    }

    fn node(&self, script: &str) -> Command {
        let gate = self.home.command();
        let settings = gate.as_std().get_envs().filter_map(|(name, value)| Some((name, value?)));
        let mut node = Command::new("node");
        node.arg(rig(script)).envs(settings).current_dir(self.home.path("."));
        node
    }

    /// Starts `writegate run`, which no write stops.
    pub fn start(&self, options: &[&str], command: &[&str]) -> Process {
        let run = ["run", "--headless", "--keep-going", "--policy", "policy.toml"];
        self.home.spawn(&[&run, options, &["--"], command].concat())
    }
}

pub async fn finish(mut run: Process) -> Done {
    let ended = timeout(PATIENCE, run.child.wait()).await;
    assert!(ended.is_ok(), "the run never ended:\n{}", run.stderr());
    run.finish().await
}

/// A process that ends when its stdin closes, as it does when this is dropped.
struct Script {
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Script {
    fn start(command: &mut Command) -> Self {
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child = child.expect("Node is missing; `make test` installs it");
        Self { lines: BufReader::new(child.stdout.take().unwrap()).lines(), child }
    }

    async fn line(&mut self) -> String {
        within("a script to answer", self.lines.next_line()).await.unwrap().expect("the script ended early")
    }
}

/// A browser that no gate started.
pub struct ByHand {
    pub cdp_url: String,
    script: Script,
}

impl ByHand {
    pub async fn close(mut self) {
        assert!(within("the browser to close", self.script.child.wait()).await.unwrap().success());
    }
}

/// A page that stays loaded.
pub struct Tab(Script);

impl Tab {
    /// The awaited value of one line of JavaScript.
    pub async fn eval(&mut self, expression: &str) -> Value {
        let stdin = self.0.child.stdin.as_mut().unwrap();
        stdin.write_all(format!("{expression}\n").as_bytes()).await.unwrap();
        serde_json::from_str(&self.0.line().await).unwrap()
    }

    /// What the page gets for a request: the reason if a gate refuses it, else the status or the error.
    pub async fn send(&mut self, method: &str, url: &str) -> Value {
        let fetch = format!("fetch({}, {})", json!(url), json!({"method": method}));
        let read = "async (answer) => answer.status === 403 ? (await answer.json()).reason : answer.status";
        self.eval(&format!("{fetch}.then({read}).catch(String)")).await
    }
}
