//! Each check uses its part as a session would.

use std::{
    path::{Path, PathBuf},
    process::Stdio,
    time::{Duration, Instant},
};

use serde::Serialize;

use super::{
    daemon::wire::{Close, Open},
    discovery, settings,
    settings::Settings,
};
use crate::{
    browser,
    credentials::{self, Credentials},
    ledger,
    model::{Opened, Process},
    policy::Text,
    proxy::{ca, ca::Authority},
    report::Report,
    sys::{home, home::Home, jail, platform},
};

const VERSION_TIME: Duration = Duration::from_secs(20);

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Ok,
    /// Sessions work, but something is missing or needs a look.
    Warning,
    Failed,
    /// It needs a part that failed.
    Skipped,
}

#[derive(Serialize)]
pub struct Finding {
    pub status: Status,
    pub detail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mend: Option<String>,
}

impl Finding {
    fn ok(detail: impl ToString) -> Self {
        Self { status: Status::Ok, detail: detail.to_string(), mend: None }
    }

    fn warning(detail: impl ToString, mend: impl ToString) -> Self {
        Self { status: Status::Warning, ..Self::failed(detail, mend) }
    }

    fn failed(detail: impl ToString, mend: impl ToString) -> Self {
        Self { status: Status::Failed, detail: detail.to_string(), mend: Some(mend.to_string()) }
    }

    pub fn skipped(needs: &str) -> Self {
        Self { status: Status::Skipped, ..Self::ok(format!("not checked: mend the {needs} first")) }
    }
}

type Loaded = Result<Settings, settings::Error>;

pub fn settings(settings: &Loaded) -> Finding {
    match settings {
        Ok(settings) if let Some(unused) = settings.unused_proxy() => {
            Finding::warning(unused, "Set that variable if sites can be reached only through the proxy.")
        }
        Ok(Settings { floor, parent, webhook, .. }) => {
            let extras = [(parent.is_some(), ", a parent proxy"), (webhook.is_some(), ", a webhook")];
            let extras: String =
                extras.iter().filter(|(is_set, _)| *is_set).map(|(_, words)| *words).collect();
            Finding::ok(format!("the loosest mode allowed is {floor}{extras}"))
        }
        Err(settings::Error::Home(_)) => Finding::skipped("home"),
        Err(error) if is_of_policy(error) => Finding::skipped("policy"),
        Err(error @ settings::Error::Bad { origin, .. }) => {
            Finding::failed(error, format!("Correct or remove {origin}."))
        }
        Err(error) => Finding::failed(error, "Correct that file, or move it away to get the defaults."),
    }
}

/// The host's policy is loaded as one of its settings.
fn is_of_policy(error: &settings::Error) -> bool {
    matches!(error, settings::Error::Bad { origin, .. } if origin == "WRITEGATE_POLICY" || origin.starts_with("policy in "))
}

pub fn home(home: &Result<Home, home::Error>) -> Finding {
    let mend = "Set WRITEGATE_HOME to a folder of your own, on a disk with room.";
    let home = match home {
        Ok(home) => home,
        Err(error) => return Finding::failed(error, mend),
    };
    let writable = || tempfile::tempfile_in(home.path()).map_err(home::at(home.path()));
    match home.approver_token().and_then(|_| home.digest_key()).and_then(|_| writable()) {
        Ok(_) => Finding::ok(format!("{}, private to you", home.path().display())),
        Err(error @ home::Error::Damaged(_)) => Finding::failed(
            error,
            "Restore that key, or remove it to get a new one. Earlier plans need the old digest.key.",
        ),
        Err(error) => Finding::failed(error, mend),
    }
}

pub async fn browser(settings: Option<&Settings>) -> Finding {
    let variable = || discovery::variable("WRITEGATE_BROWSER").map(PathBuf::from);
    let chosen = settings.map_or_else(variable, |settings| settings.browser.clone());
    let mend = |install: &str| format!("Install a browser{install}, or set WRITEGATE_BROWSER to one.");
    match browser::find_browser(chosen.as_deref()) {
        Ok(path) if !platform::BROWSER_TELLS_VERSION => Finding::ok(path.display()),
        Ok(path) => match version(&path).await {
            Ok(version) => Finding::ok(format!("{version}, at {}", path.display())),
            Err(cause) => Finding::failed(format!("`{} --version` {cause}", path.display()), mend("")),
        },
        Err(browser::Error::NoBrowser { what, install }) => {
            Finding::failed(what, mend(&format!(" with `{install}`")))
        }
        Err(error) => Finding::failed(error, mend("")),
    }
}

async fn version(browser: &Path) -> Result<String, String> {
    let mut command = tokio::process::Command::new(browser);
    command.arg("--version").env(browser::NESTED, "1").stdin(Stdio::null()).kill_on_drop(true);
    let said = tokio::time::timeout(VERSION_TIME, command.output()).await.map_err(|_| "gave no answer")?;
    let said = said.map_err(|error| format!("can't be run: {error}"))?;
    let first_line = |bytes| String::from_utf8_lossy(bytes).trim().lines().next().map(str::to_owned);
    match first_line(&said.stdout) {
        Some(line) if said.status.success() => {
            Ok(line.split(" built on ").next().unwrap_or(&line).trim().into())
        }
        _ => {
            Err(format!("gave no version ({})", first_line(&said.stderr).unwrap_or(said.status.to_string())))
        }
    }
}

pub fn ca(home: &Home) -> Finding {
    let rotate = "Run `writegate ca rotate`, then trust the new certificate wherever you trusted the old.";
    match Authority::open(home).map(|authority| authority.facts()) {
        Ok(facts) => Finding::ok(format!("{}, valid until {}", facts.path.display(), facts.expires)),
        Err(ca::Error::Home(error)) => Finding::failed(error, "Give your user that path, or move it away."),
        Err(ca::Error::Damaged { path, cause }) => {
            Finding::failed(format!("{} is damaged: {cause}", path.display()), rotate)
        }
        Err(ca::Error::Expired) => Finding::failed("it has expired", rotate),
        Err(ca::Error::NotYetValid(date)) => Finding::failed(
            format!("it is not valid until {date}"),
            format!("Check this machine's clock. If it is right: {rotate}"),
        ),
        Err(error) => Finding::failed(error, rotate),
    }
}

pub fn policy(settings: &Loaded, file: Option<&Path>) -> Finding {
    let of_host = settings.as_ref().err().filter(|error| is_of_policy(error)).map(ToString::to_string);
    let own = file
        .map(|file| settings::load_policy(file).map(|(_, policy)| policy).map_err(|error| error.to_string()));
    let of_file = own.and_then(|policy| {
        policy
            .and_then(|policy| {
                Credentials::new(&[(&policy, &credentials::Loaded::of(&policy)?)], &[0; 32], None)
            })
            .err()
    });
    let errors: Vec<_> = of_host.into_iter().chain(of_file).collect();
    if !errors.is_empty() {
        return Finding::failed(
            errors.join("\n"),
            "Correct it; `writegate policy check FILE` tries it alone.",
        );
    }
    let has_own = settings.as_ref().map(|settings| !settings.policy.load().is_empty());
    match (file.map(Path::display), has_own) {
        (Some(file), Ok(true)) => Finding::ok(format!("{file} and the host's policy are valid")),
        (Some(file), _) => Finding::ok(format!("{file} is valid")),
        (None, Ok(true)) => Finding::ok("the host's policy is valid"),
        (None, Ok(false)) => Finding::ok("none, so the built-in rules alone apply"),
        (None, Err(_)) => Finding::skipped("settings"),
    }
}

pub async fn ledger(settings: &Settings) -> Finding {
    let path = settings.home.path().join("ledger.db").display().to_string();
    let place = if settings.ledger.is_some() { "PostgreSQL" } else { &path };
    match async { settings.open_ledger()?.unknown().await }.await {
        Ok(unknown) if unknown.is_empty() => Finding::ok(place),
        Ok(unknown) => Finding::warning(
            format!("{place}; writes with an unknown outcome: {}", unknown.len()),
            "List them with `writegate pending --unknown`, and settle each with `writegate resolve`.",
        ),
        Err(error @ ledger::Error::TooNew { .. }) => {
            Finding::failed(error, "Upgrade writegate, or give this one another WRITEGATE_HOME.")
        }
        Err(error) if settings.ledger.is_some() => {
            Finding::failed(error, "Check WRITEGATE_LEDGER, and that its server is up.")
        }
        Err(error) => Finding::failed(
            error,
            "Check the disk, and restore that file. A new WRITEGATE_HOME starts afresh and keeps the old record.",
        ),
    }
}

pub fn jail() -> Finding {
    match jail::probe() {
        Ok(()) => Finding::ok("--jail works on this machine"),
        Err(error) => Finding::warning(error, "Only --jail needs it: use Linux, and allow user namespaces."),
    }
}

/// Names what this system lacks, so that nothing is missing in silence.
pub fn system() -> Finding {
    let name = format!("{} on {}", std::env::consts::OS, std::env::consts::ARCH);
    let is_blind = Process::find(std::process::id()).is_none();
    let blind = "processes can't be looked up, so a browser may outlive its gate, and a session the run that opened it";
    match Vec::from_iter(platform::LACKS.iter().copied().chain(is_blind.then_some(blind))) {
        lacks if lacks.is_empty() => Finding::ok(name),
        lacks => Finding::warning(
            format!("{name}, where\n{}", lacks.join("\n")),
            "If you need any of that, use Linux with /proc mounted. docs/install.md#systems has more.",
        ),
    }
}

/// Opening a session runs the canary. No host is allowed, so nothing leaves the machine.
pub async fn canary(settings: Settings) -> Finding {
    let request = Open {
        policy: Some(Text { name: "doctor".into(), text: "allowed_hosts = []".into() }),
        headless: true,
        owner_pid: Some(std::process::id()),
        ..Open::default()
    };
    let tried = discovery::with_new(settings, async |client| {
        let start = Instant::now();
        let Opened { session, .. } = client.post("/v1/sessions", &request).await?;
        let (took, close) = (start.elapsed(), Close { hurry: true, ..Close::default() });
        let _: Report = client.post(&discovery::route("sessions", &session.id, "close"), &close).await?;
        Ok((session.watchers, took.as_secs_f32()))
    });
    match tried.await {
        Ok((0, _)) => Finding::warning(
            "the browser started, but the gate can't observe it over DevTools, so no test write was made",
            "Use Chrome, Chromium or Edge to get that check, and to see what caused each write.",
        ),
        Ok((_, took)) => {
            Finding::ok(format!("the browser made a write, and the gate caught it ({took:.1} s)"))
        }
        Err(failure) => Finding::failed(
            failure.message,
            "Remove any wrapper or managed policy that sets the browser's proxy, or set WRITEGATE_BROWSER to another.",
        ),
    }
}
