//! `writegate doctor`: checks each part that a session needs, and says how to mend it.

use std::path::PathBuf;

use serde::Serialize;
use serde_json::json;

use super::Done;
use crate::{
    model::format::visible,
    service::{
        doctor::{self as checks, Finding, Status},
        settings::Settings,
    },
    sys::home::Home,
    ui::terminal::{BAD, BOLD, FAINT, GOOD, Output, STOP, paint},
};

#[derive(clap::Args)]
pub struct Arguments {
    /// Check this policy file too, as well as the machine's own ($WRITEGATE_POLICY)
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
}

#[derive(Serialize)]
struct Check {
    name: &'static str,
    #[serde(flatten)]
    finding: Finding,
}

/// The checks so far. People see each as it ends, since the canary takes a while.
struct Checklist {
    checks: Vec<Check>,
    output: Output,
}

pub async fn run(Arguments { policy }: Arguments, output: Output) -> Done {
    let mut checklist = Checklist { checks: Vec::new(), output };
    checklist.say(|| format!("{} {}\n\n", paint(BOLD, "writegate"), paint(FAINT, env!("CARGO_PKG_VERSION"))));

    let (settings, home) = (Settings::load(), Home::locate());
    checklist.add("settings", checks::settings(&settings));
    checklist.add("home", checks::home(&home));
    let home = home.ok().filter(|_| checklist.first_failed(&["home"]).is_none());
    checklist.add("browser", checks::browser(settings.as_ref().ok()).await);
    checklist.add("CA", home.as_ref().map_or_else(|| Finding::skipped("home"), checks::ca));
    checklist.add("policy", checks::policy(&settings, policy.as_deref()));
    let ledger = match (&home, &settings) {
        (Some(_), Ok(settings)) => checks::ledger(settings).await,
        (Some(home), Err(_)) => checks::ledger(&Settings::of(home.clone())).await,
        (None, _) => Finding::skipped("home"),
    };
    checklist.add("ledger", ledger);
    checklist.add("jail", checks::jail());
    let canary = match (settings, checklist.first_failed(&["settings", "home", "browser", "CA", "ledger"])) {
        (Ok(settings), None) => checks::canary(settings).await,
        (_, broken) => Finding::skipped(broken.unwrap_or("policy")),
    };
    checklist.add("canary", canary);
    checklist.add("system", checks::system());

    let is_well = checklist.count(Status::Failed) == 0;
    output.print(&json!({"ok": is_well, "checks": checklist.checks}), || {
        format!("\n{}\n", checklist.verdict())
    });
    Ok(u8::from(!is_well))
}

impl Checklist {
    fn add(&mut self, name: &'static str, finding: Finding) {
        let (style, sign) = match finding.status {
            Status::Ok => (GOOD, "✓"),
            Status::Warning => (STOP, "!"),
            Status::Failed => (BAD, "✗"),
            Status::Skipped => (FAINT, "–"),
        };
        let mend = finding.mend.iter().map(|mend| paint(BOLD, format!("→ {}", visible(mend))));
        let lines: Vec<_> =
            finding.detail.lines().map(|line| visible(line).into_owned()).chain(mend).collect();
        self.say(|| format!("  {} {name:<9} {}\n", paint(style, sign), lines.join(&format!("\n{:14}", ""))));
        self.checks.push(Check { name, finding });
    }

    fn say(&self, words: impl FnOnce() -> String) {
        if !self.output.json {
            self.output.print(&(), words);
        }
    }

    fn first_failed(&self, names: &[&str]) -> Option<&'static str> {
        let failed = self.checks.iter().filter(|check| check.finding.status == Status::Failed);
        failed.map(|check| check.name).find(|name| names.contains(name))
    }

    fn count(&self, status: Status) -> usize {
        self.checks.iter().filter(|check| check.finding.status == status).count()
    }

    fn verdict(&self) -> String {
        let again = "then run `writegate doctor` again.";
        match (self.count(Status::Failed), self.count(Status::Warning)) {
            (0, 0) => paint(GOOD, "All is well."),
            (0, 1) => format!("{} with 1 warning.", paint(GOOD, "Ready,")),
            (0, warnings) => format!("{} with {warnings} warnings.", paint(GOOD, "Ready,")),
            (1, _) => format!("{} Mend it, {again}", paint(BAD, "1 check failed.")),
            (failed, _) => format!("{} Mend them, {again}", paint(BAD, format!("{failed} checks failed."))),
        }
    }
}
