//! Setting writegate up for a scenario, and checking that it did all the work.

use std::{
    fs::{self, File},
    io::BufReader,
    path::Path,
    process::Command,
};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};

use crate::{
    body::{self, Filler, Shape},
    memory::{REPORTED, REPORTED_TEXT},
    options::Options,
    origin::DOMAIN,
    process::{Server, stdout_beside},
    scenario::{Scenario, Unit, Writes},
    socket,
    subject::{LOG, Subject},
};

pub const HOME: &str = "home";
const POLICY: &str = "policy.toml";
pub const REPORT: &str = "report.json";
pub const LEARNT: &str = "learnt.toml";
pub const PLAN: &str = "plan.json";

pub fn configure(
    command: &mut Command,
    scenario: Scenario,
    subject: Subject,
    port: u16,
    dir: &Path,
) -> Result<()> {
    let learnt =
        if scenario == Scenario::Captured { fs::read_to_string(dir.join(LEARNT))? } else { String::new() };
    fs::write(dir.join(POLICY), policy(scenario, subject) + &learnt)?;
    let mode = match scenario.writes() {
        Writes::Passed => "off",
        Writes::Recorded => "record",
        Writes::Planned => "ask",
        Writes::Absent | Writes::Blocked => "rehearse",
    };
    let (address, session) = (format!("127.0.0.1:{port}"), ["--mode", mode, "--policy", POLICY]);
    // A blocked write that is only counted would cost less.
    command.env("WRITEGATE_HOME", dir.join(HOME)).env("WRITEGATE_MAX_BLOCKED", "10000000");
    if scenario.unit() == Unit::Session {
        command.args(["serve", "--listen", &address]);
    } else if matches!(scenario, Scenario::Write | Scenario::Stored) {
        command.args(["serve", "--proxy", &address]).args(session);
    } else {
        command.args(["run", "--no-browser", "--port", &port.to_string(), "--report", REPORT]).args(session);
    }
    match scenario {
        Scenario::Report => command.arg("--json"),
        Scenario::Planned => command.args(["--commit", PLAN, "--ask-timeout", "0"]),
        _ => command,
    };
    Ok(())
}

fn policy(scenario: Scenario, subject: Subject) -> String {
    // On the host of the requests, and none matches, so that none ends the search early.
    let rule = |index: usize| {
        let kind = ["deny", "writes", "ask", "noise", "reads"][index % 5];
        format!("[[{kind}]]\nhost = \"localhost\"\npath = \"/area{index}/*/edit/**\"\n")
    };
    let rules = match scenario {
        Scenario::Rules => (0..if subject == Subject::Control { 10 } else { 1000 }).map(rule).collect(),
        Scenario::Socket => format!(
            "[[sockets]]\nhost = \"localhost\"\npath = \"{}\"\nprotocol = \"graphql-ws\"\n",
            socket::PATH
        ),
        Scenario::Mutations => "use = [\"graphql\"]\n".to_owned(),
        _ => String::new(),
    };
    format!("allowed_hosts = [\"localhost\", \"*.{DOMAIN}\"]\n{rules}")
}

/// Ends the gate, and checks that its report has the size and digest of each of `count` uploads.
pub async fn check_report(gate: Server, dir: &Path, body: Filler, count: u64) -> Result<()> {
    gate.interrupt().await?;
    let report: Value = serde_json::from_slice(&fs::read(dir.join(REPORT)).context("no report")?)?;
    let writes = report["writes"].as_array().context("the report has no writes")?;
    ensure!(writes.len() as u64 == count, "the report has {} writes, not {count}", writes.len());
    let expected = json!([body.len(), body::known_sha256(body)]);
    for cut in writes.iter().map(|write| &write["body"]) {
        // Fields beyond those listed may hold a secret, so the gate gives the digest keyed.
        let is_keyed = body.shape == Shape::Fields && cut["hmac"].is_string() && cut["size"] == body.len();
        let found = json!([cut["size"], cut["sha256"]]);
        ensure!(is_keyed || found == expected, "the report gives size and digest as {found}, not {expected}");
    }
    Ok(())
}

/// Checks that the report at `path` has `count` writes, without holding it in memory.
pub fn check_count(path: &Path, count: usize) -> Result<()> {
    #[derive(Deserialize)]
    struct Report {
        writes: Vec<IgnoredAny>,
    }
    let file = BufReader::new(File::open(path).context("no report")?);
    let Report { writes } =
        serde_json::from_reader(file).with_context(|| format!("{} is no report", path.display()))?;
    ensure!(writes.len() == count, "the report has {} writes, not {count}", writes.len());
    Ok(())
}

/// Checks that the large report is whole, in its file and on stdout.
pub fn check_large_report(dir: &Path) -> Result<()> {
    for path in [dir.join(REPORT), stdout_beside(&dir.join(LOG))] {
        check_count(&path, REPORTED)?;
        let len = fs::metadata(path)?.len();
        ensure!(len >= (REPORTED * REPORTED_TEXT) as u64, "a report of {len} bytes can't hold every text");
    }
    Ok(())
}

/// Checks that the receipts verify, and that one holds the digest of `body`.
pub async fn check_receipts(dir: &Path, body: Filler, subject: Subject, options: &Options) -> Result<()> {
    let receipts = call(&["receipts", "export"], dir, subject, options).await?;
    ensure!(receipts.contains(&body::known_sha256(body)), "no receipt has the upload's digest");
    fs::write(dir.join("receipts.jsonl"), receipts)?;
    fs::write(dir.join("key.pem"), call(&["receipts", "key"], dir, subject, options).await?)?;
    call(&["receipts", "verify", "receipts.jsonl", "--key", "key.pem"], dir, subject, options).await.map(drop)
}

/// Opens a session in the daemon that has its files in `dir`, and returns its proxy's port.
pub async fn open_session(dir: &Path, subject: Subject, options: &Options) -> Result<u16> {
    let args = ["session", "open", "--json", "--no-browser", "--policy", POLICY];
    let session: Value = serde_json::from_str(&call(&args, dir, subject, options).await?)?;
    let port = session["proxy"].as_str().and_then(|url| url.rsplit_once(':')?.1.parse().ok());
    port.with_context(|| format!("the session's proxy is {}", session["proxy"]))
}

pub async fn call(args: &[&str], dir: &Path, subject: Subject, options: &Options) -> Result<String> {
    let mut command = Command::new(subject.program(options)?.context("only a gate has commands")?);
    command.args(args).env_clear().env("WRITEGATE_HOME", dir.join(HOME)).current_dir(dir);
    crate::process::output(command).await
}
