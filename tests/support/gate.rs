//! A `writegate run` that lasts as long as the test needs it.

use std::{collections::HashMap, fs, net::SocketAddr};

use tokio::io::AsyncWriteExt;

use super::{Api, Client, Done, Home, Process, Reply, Request, WAIT, json, until};

/// A rule that lets `/session` pass at any test origin.
pub const SIGN_IN: &str = "[[sign_in]]\nhost = '127.0.0.1'\npath = '/session'\n";

pub struct Gate {
    pub process: Process,
    /// The environment of the operation that is waiting.
    pub env: HashMap<String, String>,
}

impl Gate {
    /// A rehearsal in a home of its own.
    pub async fn rehearse(rules: &str) -> Self {
        Self::start(&Home::new(), "rehearse", rules).await
    }

    /// A run that no write stops, and that prints its report as JSON.
    pub async fn start(home: &Home, mode: &str, rules: &str) -> Self {
        Self::run(home, rules, &["--mode", mode, "--keep-going", "--json", "--do", WAIT]).await
    }

    /// A run with no browser, once it has come to `WAIT`. Gates that share a home start one by one.
    /// `rules` are as for `Home::policy`.
    pub async fn run(home: &Home, rules: &str, arguments: &[&str]) -> Self {
        let policy = home.policy(rules);
        let process = home.spawn(&[&["run", "--no-browser", "--policy", &policy], arguments].concat());
        let mut gate = Self { process, env: HashMap::new() };
        gate.reach_wait().await;
        gate
    }

    /// Lets the waiting operation end, and comes to the next `WAIT`.
    pub async fn next(&mut self) {
        self.process.child.stdin.as_mut().unwrap().write_all(b"go\n").await.unwrap();
        self.reach_wait().await;
    }

    async fn reach_wait(&mut self) {
        let file = self.process.home.path("env");
        let text = until("an operation to start", || {
            self.process.is_running();
            fs::read_to_string(&file).ok()
        })
        .await;
        fs::remove_file(file).unwrap();
        let pairs = text.lines().filter_map(|line| line.split_once('='));
        self.env = pairs.map(|(name, value)| (name.into(), value.into())).collect();
    }

    pub fn proxy(&self) -> SocketAddr {
        self.env["WRITEGATE_PROXY"].strip_prefix("http://").unwrap().parse().unwrap()
    }

    pub fn client(&self) -> Client {
        Client::through(self.proxy(), fs::read_to_string(&self.env["WRITEGATE_CA"]).unwrap())
    }

    /// A client of a worker's port, in a new scope of that name.
    pub async fn in_scope(&self, worker: &str, name: &str) -> Client {
        let api = Api::new(&self.env["WRITEGATE_URL"], &self.env["WRITEGATE_TOKEN"]);
        let route = format!("/v1/sessions/{}/scopes", self.env["WRITEGATE_SESSION"]);
        let scope = api.post(&route, json!({"worker": worker, "name": name})).await.data();
        let proxy = scope["proxy"].as_str().unwrap().trim_start_matches("http://").parse().unwrap();
        Client::through(proxy, fs::read_to_string(&self.env["WRITEGATE_CA"]).unwrap())
    }

    pub async fn send(&self, request: &Request) -> Reply {
        self.client().send(request).await
    }

    /// Lets every operation end, and waits for the run to.
    pub async fn finish(self) -> Done {
        self.process.finish().await
    }
}
