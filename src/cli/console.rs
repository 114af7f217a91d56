//! `writegate console`

use std::{path::PathBuf, process::Stdio};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::json;

use super::Done;
use crate::{
    service::{
        control::Client, daemon::wire::Token, discovery, failure::Failure, run::report_file,
        settings::Settings,
    },
    sys::{platform, signals::Signals},
    ui::{
        terminal,
        terminal::{BOLD, Output, paint},
    },
};

#[derive(clap::Args)]
pub struct Arguments {
    /// The id of a write to show first
    id: Option<String>,
    /// Review the writes in a rehearsal's report, and remove those that should not be sent
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,
    /// Print the link without opening a browser
    #[arg(long)]
    no_open: bool,
}

pub async fn run(arguments: Arguments, output: Output) -> Done {
    let reason = match (&arguments.plan, discovery::running().await?) {
        (Some(plan), _) => report_file::read_plan(plan).map(|_| "The plan is open")?,
        (None, Some(gate)) => return link(&gate, &arguments, output).await.map(|()| 0),
        (None, None) => "No gate is running",
    };
    let mut signals = Signals::catch().map_err(Failure::failed)?;
    discovery::with_new(Settings { plan: arguments.plan.clone(), ..Settings::load()? }, async |gate| {
        link(&gate, &arguments, output).await?;
        terminal::progress(format!("{reason}, so this command serves the console until Ctrl-C."));
        Ok(signals.next().await)
    })
    .await
}

async fn link(gate: &Client, arguments: &Arguments, output: Output) -> Result<(), Failure> {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_');
    let Token { token } = gate.post("/v1/console/tickets", &()).await?;
    let write = arguments.id.as_ref().map(|id| format!("{}&", utf8_percent_encode(id, ESCAPED)));
    let url = format!("{}/#{}ticket={token}", gate.url(), write.unwrap_or_default());
    output.print(&json!({"url": url}), || {
        format!("The console is at {}\nThe link works once, within five minutes.\n", paint(BOLD, &url))
    });
    if !arguments.no_open && platform::has_display() {
        open(&url);
    }
    Ok(())
}

fn open(url: &str) {
    let mut command = platform::opener(url);
    command.env_remove("WRITEGATE_TOKEN").stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    if let Err(error) = command.spawn() {
        let opener = command.as_std().get_program().display();
        terminal::warn(&format!("can't run {opener} ({error}); open the link yourself"));
    }
}
