//! The test site of `tests/rigs/site.mjs`, and the drivers that work on it.

use std::{collections::BTreeSet, fs, process::Stdio};

use tokio::{
    io::AsyncReadExt,
    process::{Child, Command},
};

use super::chromium::{Chromium, finish, rig};
use crate::support::{Done, Home, Process, Value, until, within};

const LOG: &str = "site/arrivals.jsonl";
const RESULT: &str = "site/result.json";

pub struct Rig {
    _server: Child,
    pub browser: Chromium,
    /// The site's `origins`, `ca` and `spki`.
    pub site: Value,
}

impl Rig {
    pub async fn start() -> Self {
        Self::with_rules("").await
    }

    pub async fn with_rules(rules: &str) -> Self {
        let mut browser = Chromium::wait_for_turn(rules).await;
        let folder = browser.home.path("site");
        fs::create_dir(&folder).unwrap();
        let mut node = Command::new("node");
        node.arg(rig("site.mjs")).arg(folder).stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true);
        let mut server = node.spawn().expect("Node is missing; `make test` installs it");
        let ready = within("the site", server.stdout.as_mut().unwrap().read_u8()).await;
        ready.expect("the site did not start; `make test` installs what it needs");

        let site: Value = serde_json::from_str(&browser.home.read("site/site.json")).unwrap();
        browser.home = browser.home.with("WRITEGATE_UPSTREAM_CA", site["ca"].as_str().unwrap());
        Self { _server: server, browser, site }
    }

    pub fn home(&self) -> &Home {
        &self.browser.home
    }

    /// Runs a driver (its name, then its arguments) with no gate, and returns what it told.
    pub async fn bare(&self, options: &[&str], driver: &[&str]) -> Value {
        let (flags, command) = (self.flags(), command(driver));
        self.browser.bare(&joined(&flags, options), &joined(&command, &[])).await;
        self.told()
    }

    /// Shows that the driver's write, which is `/w/NAME` for a driver called NAME, arrives with no gate.
    pub async fn control(&self, driver: &[&str]) -> Value {
        let told = self.bare(&["--log", LOG, "--expect", driver[0]], driver).await;
        assert_eq!(self.take_arrivals(), [driver[0].to_owned()].into(), "with no gate");
        told
    }

    pub fn spawn(&self, options: &[&str], driver: &[&str]) -> Process {
        let (flags, command) = (self.flags(), command(driver));
        self.browser.start(&joined(&flags, options), &joined(&command, &[]))
    }

    /// Runs a driver through a gate, and checks that no write arrived.
    pub async fn rehearse(&self, options: &[&str], driver: &[&str]) -> Done {
        self.finish(self.spawn(options, driver)).await
    }

    pub async fn finish(&self, run: Process) -> Done {
        let done = finish(run).await;
        assert_eq!(self.take_arrivals(), [].into(), "writes got past the gate:\n{}", done.output());
        assert!(self.has_told(), "the driver did not reach its end:\n{}", done.output());
        done
    }

    /// Waits for a driver that stays after it has told.
    pub async fn until_told(&self, run: &mut Process) {
        until("the driver to tell", || {
            assert!(run.child.try_wait().unwrap().is_none(), "the run ended early:\n{}", run.stderr());
            self.has_told().then_some(())
        })
        .await;
    }

    pub fn has_told(&self) -> bool {
        self.home().has(RESULT)
    }

    /// What the last driver handed over. It can be had once, so that no run is judged by an earlier one's.
    pub fn told(&self) -> Value {
        let told = serde_json::from_str(&self.home().read(RESULT)).unwrap();
        fs::remove_file(self.home().path(RESULT)).unwrap();
        told
    }

    pub fn report(&self) -> Value {
        serde_json::from_str(&self.home().read("write-gate.json")).unwrap()
    }

    /// The names of the writes that have reached the site since the last call.
    pub fn take_arrivals(&self) -> BTreeSet<String> {
        self.take_log().iter().map(|arrival| arrival["name"].as_str().unwrap().into()).collect()
    }

    /// The same writes, each with its `name`, `method` and `headers`.
    pub fn take_log(&self) -> Vec<Value> {
        let log = self.home().read(LOG);
        self.home().write(LOG, "");
        log.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The URL of a write to one of the site's origins.
    pub fn url(&self, origin: &str, name: &str) -> String {
        format!("{}/w/{name}", self.site["origins"][origin].as_str().unwrap())
    }

    /// The same with and without a gate.
    pub fn flags(&self) -> Vec<String> {
        // The browser trusts the site itself, or a write that went round the gate would fail TLS and look blocked.
        let trust = format!("--ignore-certificate-errors-spki-list={}", self.site["spki"].as_str().unwrap());
        let flags = [
            &trust,
            // WebRTC may use loopback, and sends no multicast.
            "--allow-loopback-in-peer-connection",
            "--disable-features=WebRtcHideLocalIpsWithMdns,MediaRouter",
            // Cookies are saved without the desktop's keyring.
            "--password-store=basic",
        ];
        flags.map(|flag| format!("--browser-arg={flag}")).into()
    }
}

pub fn command(driver: &[&str]) -> Vec<String> {
    let script = rig(&format!("drivers/{}.mjs", driver[0]));
    ["node", &script, "site"].iter().chain(&driver[1..]).map(|word| word.to_string()).collect()
}

pub fn joined<'a>(first: &'a [String], rest: &[&'a str]) -> Vec<&'a str> {
    first.iter().map(String::as_str).chain(rest.iter().copied()).collect()
}
