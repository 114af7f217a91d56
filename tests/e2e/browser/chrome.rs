//! `writegate chrome` with no session to join.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    process::Stdio,
};

use futures_util::SinkExt;
use nix::sys::signal::Signal;
use tokio::{net::TcpStream, process::Command};

use super::chromium::{Chromium, finish, rig};
use crate::support::{Home, Origin, Process, Value, Wire, has, json, says, until};

const PAGE: &str =
    "<script>const save = new XMLHttpRequest(); save.open('POST', '/save', false); save.send('a')</script>";

/// A page that writes as it loads, and whose write arrives with no gate.
struct Shop {
    origin: Origin,
    home: Home,
    _turn: Chromium,
}

impl Shop {
    async fn open() -> Self {
        let turn = Chromium::wait_for_turn("").await;
        let origin = Origin::new(Wire::Both).await;
        origin.answers("/", 200, &[("content-type", "text/html")], PAGE);
        let home = turn.home.with("WRITEGATE_POLICY", "policy.toml");
        let shop = Self { origin, home, _turn: turn };
        let mut control = shop.command(&rig("stand_in/ungated-chrome"));
        assert!(control.args(["--dump-dom", &shop.origin.url("/")]).status().await.unwrap().success());
        assert!(shop.origin.take().iter().any(|seen| seen.method == "POST"), "with no gate");
        shop
    }

    fn command(&self, program: &str) -> Command {
        let gate = self.home.command();
        let settings = gate.as_std().get_envs().filter_map(|(name, value)| Some((name, value?)));
        let mut command = Command::new(program);
        command.env_clear().envs(settings).current_dir(self.home.path("."));
        command.stdout(Stdio::null()).stderr(Stdio::null()).kill_on_drop(true);
        command
    }

    async fn browse(&self) -> Process {
        let chrome = self.home.spawn(&["chrome", "--headless", "--no-proxy-server", &self.origin.url("/")]);
        self.until_reported().await;
        chrome
    }

    async fn until_reported(&self) {
        let reported = || self.home.has("write-gate.json") && self.report()["writes"][0].is_object();
        until("the write to be reported", || reported().then_some(())).await;
    }

    fn report(&self) -> Value {
        self.home.read("write-gate.json").parse().unwrap()
    }

    /// The processes that work in this test's folder. A zombie has none.
    fn processes(&self) -> usize {
        let folder = self.home.path(".").canonicalize().unwrap();
        let folders =
            fs::read_dir("/proc").unwrap().flatten().flat_map(|it| it.path().join("cwd").read_link());
        folders.filter(|it| *it == folder).count()
    }

    async fn leaves_only_a_report(&self) {
        until("the browser and the gate to end", || (self.processes() == 0).then_some(())).await;
        has(&self.report(), json!({"writes": [{"state": "blocked", "url": self.origin.url("/save")}]}));
        assert!(self.origin.seen().iter().all(|seen| seen.method == "GET"), "{:?}", self.origin.lines());
    }

    async fn kill_while_it_browses(&self, driver: &mut Command) {
        let mut driver = driver.spawn().unwrap();
        self.until_reported().await;
        assert!(self.processes() > 3, "a driver, a gate and a browser should be running");
        driver.kill().await.unwrap();
        self.leaves_only_a_report().await;
    }
}

#[tokio::test]
async fn alone_it_leaves_a_report() {
    let shop = Shop::open().await;
    let chrome = shop.browse().await;
    chrome.signal(Signal::SIGTERM);
    says(&finish(chrome).await.stderr, "would send POST");
    shop.leaves_only_a_report().await;
    has(&shop.report(), json!({"outcome": "partially_succeeded"}));
}

#[tokio::test]
async fn killed_it_leaves_a_report_that_says_it_may_be_short() {
    let shop = Shop::open().await;
    shop.browse().await.signal(Signal::SIGKILL);
    shop.leaves_only_a_report().await;
    has(&shop.report(), json!({"coverage": {"complete": false}}));
    says(&shop.report()["coverage"].to_string(), "still running");
    says(&shop.report()["coverage"].to_string(), "writegate session report s_");
}

#[tokio::test]
async fn a_killed_driver_with_a_pipe_leaves_no_browser_and_no_gate() {
    let shop = Shop::open().await;
    let link = shop.home.path("writegate-chrome");
    symlink(env!("CARGO_BIN_EXE_writegate"), &link).unwrap();
    let mut driver = shop.command("node");
    shop.kill_while_it_browses(driver.arg(rig("stand_in/stay.mjs")).arg(link).arg(shop.origin.url("/")))
        .await;
}

#[tokio::test]
async fn a_killed_driver_with_a_port_leaves_no_browser_and_no_gate() {
    let shop = Shop::open().await;
    let script = r#""$0" chrome --headless --remote-debugging-port=0 "$1" & wait"#;
    let arguments = ["-c", script, env!("CARGO_BIN_EXE_writegate"), &shop.origin.url("/")];
    shop.kill_while_it_browses(shop.command("sh").args(arguments)).await;
}

#[tokio::test]
async fn it_gives_the_browsers_version_and_opens_no_session() {
    let browser = Chromium::wait_for_turn("").await;
    let real = Command::new(rig("stand_in/ungated-chrome")).arg("--version").output().await.unwrap();
    let done = browser.home.run(&["chrome", "--version"]).await;
    assert!(real.status.success() && !real.stdout.is_empty());
    assert_eq!(done.exits(0).stdout.as_bytes(), real.stdout);
    assert!(!browser.home.has("write-gate.json"));
}

#[tokio::test]
async fn it_passes_on_the_browsers_exit_code() {
    let shop = Shop::open().await;
    // The real browser, in a wrapper that ends with a code of its own.
    let real = std::env::var("WRITEGATE_BROWSER").unwrap_or_default();
    let wrapper = format!(
        "#!/bin/sh\nWRITEGATE_BROWSER='{real}' '{}' \"$@\"\nexit 7\n",
        rig("stand_in/ungated-chrome")
    );
    shop.home.write("browser", wrapper);
    fs::set_permissions(shop.home.path("browser"), fs::Permissions::from_mode(0o700)).unwrap();
    let home = shop.home.with("WRITEGATE_BROWSER", shop.home.path("browser").to_str().unwrap());

    let chrome = home.spawn(&["chrome", "--headless", &shop.origin.url("/")]);
    shop.until_reported().await;
    let said =
        || chrome.stderr().lines().find_map(|it| it.strip_prefix("DevTools listening on ").map(String::from));
    let url = until("DevTools", said).await;
    let socket = TcpStream::connect(url.split('/').nth(2).unwrap()).await.unwrap();
    let (mut cdp, _) = tokio_tungstenite::client_async(url, socket).await.unwrap();
    cdp.send(r#"{"id": 1, "method": "Browser.close"}"#.into()).await.unwrap();
    finish(chrome).await.exits(7);
    shop.leaves_only_a_report().await;
}
