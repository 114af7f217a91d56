//! `writegate chrome`: stands in for the browser's executable.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use serde_json::json;

use super::Done;
use crate::{
    browser,
    browser::{Browser, NESTED, Wanted, flags, watcher::Cdp},
    model::{Opened, Outcome, SessionState, View, format::visible},
    report::Report,
    service::{
        control::{Client, Problem},
        daemon::wire::{Attach, Close, Collect, Collected, Open},
        discovery,
        failure::Failure,
        run::{report_file, report_file::save},
        settings,
        settings::Settings,
    },
    sys::{
        platform::{self, parent_id},
        signals::Signals,
    },
    ui::terminal,
};

/// The browser's arguments, if the command line is `writegate chrome …` or comes by a link whose
/// name ends in `chrome`. They are the driver's, so clap must not see them.
pub fn wanted() -> Option<Wanted> {
    let mut words = std::env::args_os().map(|word| word.to_string_lossy().into_owned()).peekable();
    let by_link = words.next()?.trim_end_matches(".exe").ends_with("chrome");
    if by_link {
        platform::load_stand_in_variables();
    }
    (by_link || words.next_if_eq("chrome").is_some())
        .then(|| words.collect::<Vec<_>>())
        .filter(|rest| rest != &["--help"])
        .map(Wanted::new)
}

pub async fn run(wanted: Wanted) -> Done {
    if std::env::var_os(NESTED).is_some() {
        return Err(Failure::usage("WRITEGATE_BROWSER must be a real browser, not `writegate chrome` again"));
    }
    let (driver, settings) = (parent_id(), Settings::load()?);
    // The preload sets it to the browser that a driver was about to start.
    let chosen =
        discovery::variable("WRITEGATE_DRIVERS_BROWSER").map(PathBuf::from).or(settings.browser.clone());
    let program = browser::find_chromium(chosen.as_deref(), "chrome")?;
    if wanted.is_a_question() {
        if !platform::BROWSER_TELLS_VERSION {
            return Err(Failure::usage(
                "on this system a browser does not print its version, so none was started",
            ));
        }
        let question = std::env::args_os().filter(|word| word.to_string_lossy().ends_with("version"));
        let answered = std::process::Command::new(program).args(question).env(NESTED, "1").status();
        return Ok(platform::exit_code(answered.map_err(Failure::failed)?).unwrap_or(1));
    }
    let mut stand_in =
        StandIn { program, driver, signals: Signals::catch().map_err(Failure::failed)?, report: None };
    if let Some(id) = discovery::variable("WRITEGATE_SESSION") {
        let client = discovery::of_session(&id).await?;
        let session = client.get(&discovery::route("sessions", &id, "")).await?;
        return stand_in.serve(wanted, &client, &session).await;
    }
    let mode = discovery::variable("WRITEGATE_MODE")
        .map(|mode| settings::mode(&mode))
        .transpose()
        .map_err(|cause| Failure::usage(format!("WRITEGATE_MODE: {cause}")))?;
    let path =
        PathBuf::from(discovery::variable("WRITEGATE_REPORT").unwrap_or_else(|| "write-gate.json".into()));
    report_file::check(&path)?;
    let earlier = report_file::Earlier::remove(&path)?;
    stand_in.report = Some(path.clone());
    let request = Open {
        mode: mode.unwrap_or_default(),
        no_browser: true,
        owner_pid: Some(std::process::id()),
        ..Open::default()
    };
    discovery::with_own(settings, async |client| {
        let Opened { session, .. } = client.post("/v1/sessions", &request).await?;
        let served = stand_in.serve(wanted, &client, &session).await;
        let failures = served.as_ref().err().map(|failure| failure.message.clone()).into_iter().collect();
        let report: Report = client
            .post(
                &discovery::route("sessions", &session.id, "close"),
                &Close { failures, ..Close::default() },
            )
            .await?;
        save(&path, &report)?;
        terminal::progress(format_args!(
            "writegate: {}. The report is in {}",
            visible(&report.summary),
            visible(&path.to_string_lossy())
        ));
        served
    })
    .await
    .inspect_err(|failure| earlier.restore_after(failure, &path))
}

struct StandIn {
    program: PathBuf,
    /// The process that started this one.
    driver: u32,
    signals: Signals,
    /// Where the report goes, if the session is this command's own.
    report: Option<PathBuf>,
}

impl StandIn {
    /// Returns the browser's exit code.
    async fn serve(&mut self, wanted: Wanted, client: &Client, session: &View) -> Done {
        if let Some(path) = &self.report {
            report_file::save_provisional(path, client, &session.id).await?;
        }
        let proxy = discovery::variable("WRITEGATE_PROXY").filter(|url| session.worker_proxies.contains(url));
        let flags = match proxy.as_deref().and_then(Client::address_in) {
            Some(worker) => flags::for_proxy(&session.chrome_args, worker),
            None => session.chrome_args.clone(),
        };
        let mut driven = wanted.launch(&self.program, flags).await?;
        let attach = Attach { cdp: driven.browser.cdp_url.to_string(), proxy };
        let attached =
            client.post::<View>(&discovery::route("sessions", &session.id, "attach"), &attach).await;
        let served = async {
            attached?;
            driven.let_the_driver_in().map_err(Failure::failed)?;
            let orphaned = async {
                while parent_id() == self.driver {
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
            };
            tokio::select! {
                _ = driven.browser.wait(Duration::MAX) => {}
                () = orphaned => close(&driven.browser).await,
                _ = self.signals.next() => close(&driven.browser).await,
                _ = follow(client, &session.id, self.report.as_deref()) => {
                    return Err(Failure { code: Outcome::WriteGateLost.exit_code(), message: "the browser's session has ended, so it was closed".into() });
                }
            }
            Ok(())
        };
        let served = served.await;
        driven.browser.kill().await;
        driven.browser.clean_up().await;
        served.map(|()| driven.browser.status().and_then(platform::exit_code).unwrap_or(1))
    }
}

/// Ends when the session does. Drivers often kill their browser outright, so the report is kept
/// up to date and does not wait for the end.
async fn follow(client: &Client, id: &str, report: Option<&Path>) -> Result<(), Problem> {
    let mut seq = None;
    loop {
        let collect = Collect {
            after: Some(seq.unwrap_or(0)),
            wait_ms: if seq.is_some() { 1000 } else { 0 },
            ..Collect::default()
        };
        let news: Collected = client.post(&discovery::route("sessions", id, "collect"), &collect).await?;
        if news.session.state != SessionState::Open {
            return Ok(());
        }
        if let Some(path) = report.filter(|_| seq != Some(news.seq)) {
            report_file::save_provisional(path, client, id).await?;
        }
        seq = Some(news.seq);
    }
}

/// Lets the pages say their last words through the gate.
async fn close(browser: &Browser) {
    let in_order = async {
        let (cdp, _) = Cdp::connect(&browser.cdp_url).await.ok()?;
        cdp.unload_all().await.ok()?;
        cdp.send(None, "Browser.close", json!({}));
        browser.wait(Duration::MAX).await
    };
    let _ = tokio::time::timeout(Duration::from_millis(1500), in_order).await;
}
