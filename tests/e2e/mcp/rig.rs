//! A home, the fixture server, and gates between them.

use std::{fs, process::Stdio};

use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
};

use super::{Era, Peer};
use crate::support::*;

const SERVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/rigs/mcp/server.mjs");

pub struct Rig {
    pub home: Home,
    /// What follows `--`.
    pub server: Vec<String>,
    /// The server, if it is at a URL.
    pub remote: Option<Child>,
}

impl Rig {
    pub fn new() -> Self {
        Self::speaking(Era::Legacy)
    }

    pub fn speaking(era: Era) -> Self {
        let words = ["node", SERVER].into_iter().chain((era == Era::Modern).then_some("--modern"));
        Self { home: Home::new(), server: words.map(Into::into).collect(), remote: None }
    }

    /// Starts the server on loopback, for gates to reach by its URL.
    pub async fn at_url(self, options: &[&str]) -> Self {
        let mut command = self.server_command();
        command.arg("--http").args(options).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let url = within("the server's URL", lines.next_line()).await.unwrap().unwrap();
        Self { server: vec![url], remote: Some(child), ..self }
    }

    fn server_command(&self) -> Command {
        let mut command = Command::new(&self.server[0]);
        command.args(&self.server[1..]).current_dir(self.home.path("")).kill_on_drop(true);
        command
    }

    /// A client of the server itself.
    pub async fn direct(&self) -> Peer {
        Peer::spawn(Era::Legacy, &mut self.server_command()).greeted().await
    }

    /// The control for a refused call: with no gate, it runs. Leaves the server's log empty.
    pub async fn control(&self, tool: &str, arguments: Value) {
        self.direct().await.call(tool, arguments.clone()).await.ran();
        assert_eq!(self.runs(), [arguments]);
        self.home.write("heard", "");
    }

    /// `rules` are as for `Home::policy`.
    fn arguments(&self, mode: &str, rules: &str, options: &[&str]) -> Vec<String> {
        let policy = self.home.policy(rules);
        let ours = [&["mcp", "--mode", mode, "--policy", &policy], options, &["--"]].concat();
        ours.into_iter().map(Into::into).chain(self.server.clone()).collect()
    }

    /// A gate over stdio, to which nothing has been said yet. Its stderr goes to `log`.
    pub fn spawn(&self, era: Era, mode: &str, rules: &str, options: &[&str]) -> Peer {
        let log = fs::File::options().create(true).append(true).open(self.home.path("log")).unwrap();
        Peer::spawn(era, self.home.command().args(self.arguments(mode, rules, options)).stderr(log))
    }

    /// A gate over stdio, with its client.
    pub async fn gate(&self, mode: &str, rules: &str, options: &[&str]) -> Peer {
        self.spawn(Era::Legacy, mode, rules, options).greeted().await
    }

    pub fn process(&self, mode: &str, rules: &str, options: &[&str]) -> Process {
        self.home.spawn(&self.arguments(mode, rules, options).iter().map(String::as_str).collect::<Vec<_>>())
    }

    /// A gate over HTTP, once it is ready.
    pub async fn listen(&self, mode: &str, rules: &str, options: &[&str]) -> Listener {
        let mut process =
            self.process(mode, rules, &[&["--listen", "127.0.0.1:0", "--json"], options].concat());
        let ready = until("the gate to listen", || {
            process.is_running();
            process.lines().into_iter().next()
        })
        .await;
        let text = |name| ready[name].as_str().unwrap().into();
        Listener { url: text("url"), session: text("session"), process }
    }

    /// The messages with this method that the server has heard.
    pub fn heard(&self, method: &str) -> Vec<Value> {
        let all = json_lines(&fs::read_to_string(self.home.path("heard")).unwrap_or_default());
        all.into_iter().filter(|it| it["method"] == method).collect()
    }

    /// The arguments of each call that the server has run.
    pub fn runs(&self) -> Vec<Value> {
        self.heard("tools/call").iter().map(|call| call["params"]["arguments"].clone()).collect()
    }

    #[track_caller]
    pub fn ran(&self, times: usize) {
        assert_eq!(self.runs().len(), times, "{:?}", self.runs());
    }

    pub async fn has_run(&self, times: usize) {
        until("the server to run a call", || (self.runs().len() >= times).then_some(())).await;
    }

    /// Makes one of the files that steer the server.
    pub fn set(&self, marker: &str) {
        self.home.write(marker, "");
    }

    pub fn unset(&self, marker: &str) {
        fs::remove_file(self.home.path(marker)).unwrap();
    }

    /// What a command that succeeds prints.
    pub async fn told(&self, command: &[&str]) -> Value {
        self.home.run(&[command, &["--json"]].concat()).await.exits(0).json()
    }

    /// Each change of each write.
    pub async fn events(&self) -> Vec<Value> {
        json_lines(&self.home.run(&["events", "--json"]).await.exits(0).stdout)
    }

    /// Waits for the ledger's writes to be in these states, given in sorted order.
    pub async fn settles(&self, states: &[&str]) {
        until(&format!("the states {states:?}"), || (self.home.ledger_states() == states).then_some(()))
            .await;
    }

    /// The state in each receipt of an export that verifies.
    pub async fn receipts(&self) -> Vec<String> {
        let lines = self.home.verified_export().await;
        lines.iter().filter_map(|it| it["payload"]["state"].as_str().map(Into::into)).collect()
    }

    /// The real path of a folder beside the gate's home, which is made.
    pub fn folder(&self, name: &str) -> String {
        fs::create_dir_all(self.home.path(name)).unwrap();
        self.home.path(name).canonicalize().unwrap().to_str().unwrap().into()
    }
}

/// Dropping it kills the gate.
pub struct Listener {
    pub process: Process,
    pub url: String,
    pub session: String,
}

impl Listener {
    pub async fn token(&self, agent: &str) -> String {
        let made = self.process.home.run(&["token", "create", "--agent", agent, "--json"]).await;
        made.exits(0).json()["token"].as_str().unwrap().into()
    }

    /// A request with a new token for this agent.
    pub async fn request_of(&self, agent: &str) -> Request {
        post(&self.url).header("authorization", format!("Bearer {}", self.token(agent).await))
    }

    pub async fn client(&self, era: Era, agent: &str) -> Peer {
        Peer::over_http(era, self.request_of(agent).await).greeted().await
    }
}
