//! A web app of `tests/rigs` on loopback, and a browser to run its `scenario.mjs` in.

use std::{fs::File, process::Stdio};

use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
};

use crate::{
    chromium::{Chromium, finish, rig},
    support::{Done, Value, within},
};

pub struct App {
    _server: Child,
    pub browser: Chromium,
    pub url: String,
    scenario: String,
}

/// The interpreter that has the packages of `.ci/tools/SET.txt`.
pub fn python(set: &str) -> String {
    format!("{}/.tools/pip/{set}/bin/python", env!("CARGO_MANIFEST_DIR"))
}

impl App {
    /// Starts `script`, which keeps its data in `app/` of the working folder and prints its port.
    pub async fn start(browser: Chromium, mut interpreter: Command, script: &str) -> Self {
        let home = &browser.home;
        interpreter.arg(rig(script)).arg(home.path("app")).env("HOME", home.path(".")).kill_on_drop(true);
        let log = File::create(home.path("app.log")).unwrap();
        let server = interpreter.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(log).spawn();
        let mut server = server.expect("the app is missing; `make test-interop` installs it");

        let mut lines = BufReader::new(server.stdout.as_mut().unwrap()).lines();
        let port = within(script, lines.next_line()).await.unwrap();
        let port = port.unwrap_or_else(|| panic!("{script} did not start:\n{}", home.read("app.log")));
        let (folder, _) = script.split_once('/').unwrap();
        let scenario = rig(&format!("{folder}/scenario.mjs"));
        Self { _server: server, browser, url: format!("http://127.0.0.1:{port}"), scenario }
    }

    /// Runs the scenario with no gate, and gives its result.
    pub async fn control(&self) -> Value {
        self.browser.bare(&[], &["node", &self.scenario, &self.url]).await;
        self.read("result.json")
    }

    /// Runs the scenario to its end in a rehearsal.
    pub async fn rehearse(&self) -> Rehearsal {
        self.rehearse_with(&[], &[]).await
    }

    /// With options for the run, and arguments for the scenario.
    pub async fn rehearse_with(&self, options: &[&str], arguments: &[&str]) -> Rehearsal {
        let command = [&["node", &self.scenario, &self.url], arguments].concat();
        let done = finish(self.browser.start(options, &command)).await;
        assert!(self.browser.home.has("result.json"), "the scenario did not end:\n{}", done.output());
        Rehearsal { done, result: self.read("result.json"), report: self.read("write-gate.json") }
    }

    pub fn read(&self, file: &str) -> Value {
        serde_json::from_str(&self.browser.home.read(file)).unwrap()
    }
}

pub struct Rehearsal {
    pub done: Done,
    pub result: Value,
    pub report: Value,
}

impl Rehearsal {
    /// The report's writes of one kind, as an array.
    pub fn writes(&self, kind: &str) -> Value {
        self.report["writes"].as_array().unwrap().iter().filter(|it| it["kind"] == kind).cloned().collect()
    }
}
