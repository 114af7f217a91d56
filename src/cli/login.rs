//! `writegate login`: a person signs in with nothing blocked, and the browser's profile is kept.

use std::{ffi::OsString, path::PathBuf};

use super::{Done, options};
use crate::{
    model::format::visible,
    service::{
        daemon::wire::Open,
        discovery,
        failure::Failure,
        run::{Run, Step},
        settings::Settings,
    },
    sys::{
        platform,
        signals::{INTERRUPTED, Signals},
    },
    ui::{terminal, terminal::Output},
};

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder in which to keep the signed-in profile
    #[arg(long, value_name = "DIR")]
    profile: PathBuf,
    /// The page to open first
    #[arg(long)]
    url: Option<String>,
    /// A policy file. Its allowed_hosts and deny rules apply even while you sign in
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// Show no browser window. This needs a program, after --, that does the signing in
    #[arg(long, requires = "command")]
    headless: bool,
    /// Pass this argument to the browser; may be repeated
    #[arg(long = "browser-arg", value_name = "ARG", allow_hyphen_values = true)]
    browser_args: Vec<String>,
    /// A program that signs in for you, and its arguments
    #[arg(last = true)]
    command: Vec<OsString>,
}

pub async fn run(arguments: Arguments, output: Output) -> Done {
    let Arguments { profile, url, policy, headless, browser_args, command } = arguments;
    let settings = Settings::load()?;
    if command.is_empty() && !platform::has_display() {
        terminal::warn(
            "there is no display, so the browser has no window; drive it by the cdp_url or bidi_url in `writegate session list --json`",
        );
    }
    let request = Open {
        profile: Some(std::path::absolute(&profile).map_err(Failure::usage)?),
        keep_profile: true,
        person: true,
        url,
        headless,
        browser_args,
        owner_pid: Some(std::process::id()),
        ..options::with_policy(policy.as_deref())?
    };
    request.check()?;
    let steps = Step::all(Vec::new(), command);
    let signals = Signals::catch().map_err(Failure::failed)?;
    let (report, signal) = discovery::with_own(settings, async |client| {
        let mut run = Run::open(client, &request, signals, output).await?;
        terminal::progress("Sign in now. What you do is really sent.");
        run.keep_going = true;
        run.carry_out(&steps).await
    })
    .await?;
    output.report(&report, None);
    terminal::progress(format_args!(
        "The profile is kept. Rehearse on a copy with: writegate run --profile {}",
        visible(&crate::model::format::quoted(&profile.to_string_lossy()))
    ));
    Ok(signal.filter(|&code| code != INTERRUPTED || !steps.is_empty()).unwrap_or(report.outcome.exit_code()))
}
