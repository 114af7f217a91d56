//! `writegate run`: opens a session, runs each operation in it, and writes its report.

use std::{ffi::OsString, path::PathBuf};

use super::{Done, options::SessionOptions};
pub(super) use crate::service::run::{Run, Step};
use crate::{
    service::{daemon::wire::Open, discovery, failure::Failure, run::report_file, settings::Settings},
    sys::signals::Signals,
    ui::terminal::Output,
};

#[derive(clap::Args)]
pub struct Arguments {
    /// A shell command to run; may be repeated, and they run in order
    #[arg(long = "do", value_name = "SHELL")]
    shell: Vec<OsString>,
    /// Where to write the report
    #[arg(long, value_name = "FILE", default_value = "write-gate.json")]
    report: PathBuf,
    /// Go on after a write that is not sent
    #[arg(long)]
    keep_going: bool,
    /// Ask nothing on the terminal, and leave it to the operations
    #[arg(long)]
    no_prompt: bool,
    /// A program to run last. With no operation, the run lasts until the browser closes or Ctrl-C
    #[arg(last = true)]
    command: Vec<OsString>,
    #[command(flatten)]
    session: SessionOptions,
}

pub async fn run(arguments: Arguments, output: Output) -> Done {
    let Arguments { shell, report: path, keep_going, no_prompt, command, session } = arguments;
    let settings = Settings::load()?;
    let plan = session.commit.clone();
    let request = Open { owner_pid: Some(std::process::id()), ..session.into_request()? };
    let path = report_file::spare_plan(path, plan.as_deref());
    report_file::check(&path)?;
    let earlier = report_file::Earlier::remove(&path)?;
    let signals = Signals::catch().map_err(Failure::failed)?;
    let (report, signal) = discovery::with_own(settings, async |client| {
        let mut run = Run::open(client, &request, signals, output).await?;
        run.save_provisional(&path).await;
        run.keep_going = keep_going;
        if !no_prompt && request.ask_timeout != Some(0) {
            run.ask_on_the_terminal();
        }
        run.carry_out(&Step::all(shell, command)).await
    })
    .await
    .inspect_err(|failure| earlier.restore_after(failure, &path))?;

    // An operation may have moved or linked either file.
    let path = report_file::spare_plan(path, plan.as_deref());
    let saved = report_file::save(&path, &report);
    output.report(&report, saved.is_ok().then_some(&path));
    let code = signal.unwrap_or(report.outcome.exit_code());
    saved.map(|()| code).map_err(|failure| Failure { code: code.max(1), ..failure })
}
