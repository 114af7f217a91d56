//! `writegate run`: opens a session, runs each operation in it, and writes its report.

use std::{ffi::OsString, path::PathBuf, sync::Arc};

use parking_lot::Mutex;

use super::{Done, options::SessionOptions};
use crate::{
    model::Outcome,
    report::Report,
    service::{
        daemon::wire::Open,
        discovery,
        failure::Failure,
        run::{Run, Step, report_file, rule_file::RuleFile},
        settings::Settings,
    },
    sys::{platform, signals::Signals},
    ui::terminal::{self, Output},
};

#[derive(clap::Args)]
pub struct Arguments {
    /// A shell command to run; may be repeated, and the commands run in order
    #[arg(long = "do", value_name = "SHELL")]
    shell: Vec<OsString>,
    /// Where to write the report
    #[arg(long, value_name = "FILE", default_value = "write-gate.json")]
    report: PathBuf,
    /// Keep running after a write is not sent. By default, the run stops there
    #[arg(long)]
    keep_going: bool,
    /// Choose where the exit code of the run comes from
    #[arg(long, value_enum, default_value_t, value_name = "WHOSE")]
    exit_code: ExitCode,
    /// Exit 1 instead of 0 if the report may be missing something, such as a request that went round the
    /// gate. The report then says that its coverage is incomplete
    #[arg(long)]
    require_coverage: bool,
    /// Ask no questions on the terminal, so that your commands can use it. Held writes can still be decided
    /// with `writegate approve` or in the console
    #[arg(long)]
    no_prompt: bool,
    /// Ask about each request that looks like a read, a sign-in or noise (such as analytics), and save your
    /// answers as rules in this policy file; implies --keep-going
    #[arg(long, value_name = "FILE")]
    learn: Option<PathBuf>,
    /// With --learn: ask nothing, and accept the rules that the gate is confident of. Use this only on a
    /// staging copy of a site, since a wrong rule lets writes through
    #[arg(long, requires = "learn")]
    accept_likely: bool,
    /// A program to run after any --do commands, and its arguments. If there is nothing to run, the session
    /// lasts until you close the browser or press Ctrl-C
    #[arg(last = true)]
    command: Vec<OsString>,
    #[command(flatten)]
    session: SessionOptions,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum ExitCode {
    /// Exit 3 if a write was not sent, or else 1 if one of your commands failed
    #[default]
    Gate,
    /// Exit with the code of your last command, unless the gate was lost; implies --keep-going
    Command,
}

impl ExitCode {
    fn of(self, report: &Report) -> u8 {
        let is_own = self == Self::Command && report.outcome != Outcome::WriteGateLost;
        // An operation that never ran to its end has no code, and must not pass for one that succeeded.
        let last = report.operations.last().filter(|_| is_own).and_then(|last| last.exit_code);
        last.filter(|&code| code != 0 || report.not_run.is_empty()).unwrap_or(report.outcome.exit_code())
    }
}

pub async fn run(arguments: Arguments, output: Output) -> Done {
    let Arguments {
        shell,
        report: path,
        keep_going,
        exit_code,
        require_coverage,
        no_prompt,
        learn,
        accept_likely,
        command,
        mut session,
    } = arguments;
    let settings = Settings::load()?;
    settings
        .unused_proxy()
        .filter(|_| discovery::variable("WRITEGATE_URL").is_none())
        .inspect(|it| terminal::warn(it));
    let (plan, policy) = (session.commit.clone(), session.policy.clone());
    // The file that --learn is about to create may also be the --policy.
    session.policy.take_if(|file| Some(&*file) == learn.as_ref() && !file.exists());
    let mut request = Open { owner_pid: Some(std::process::id()), ..session.into_request()? };
    if learn.as_ref().is_some_and(|file| *file == path || platform::is_same_file(file, &path)) {
        return Err(Failure::usage("--learn and --report name the same file"));
    }
    let rule_file = learn.map(|file| RuleFile::open(&file, policy.as_deref(), accept_likely, &mut request));
    let rule_file = rule_file.transpose()?.map(|file| Arc::new(Mutex::new(file)));
    let path = report_file::spare_plan(path, plan.as_deref());
    report_file::check(&path)?;
    let earlier = report_file::Earlier::remove(&path)?;
    let signals = Signals::catch().map_err(Failure::failed)?;
    let (report, signal) = discovery::with_own(settings, async |client| {
        let mut run = Run::open(client, &request, signals, output).await?;
        run.save_provisional(&path).await;
        run.keep_going = keep_going
            || exit_code == ExitCode::Command
            || rule_file.is_some()
            || request.simulate
            || request.stage;
        run.rule_file = rule_file.clone();
        if !no_prompt && request.ask_timeout != Some(0) {
            run.ask_on_the_terminal();
        }
        if rule_file.is_some() && !accept_likely && !run.can_ask() {
            terminal::warn("there is no terminal to ask on, so no rule will be learnt; see --accept-likely");
        }
        run.carry_out(&Step::all(shell, command)).await
    })
    .await
    .inspect_err(|failure| earlier.restore_after(failure, &path))?;

    // An operation may have moved or linked either file.
    let path = report_file::spare_plan(path, plan.as_deref());
    let saved = report_file::save(&path, &report);
    output.report(&report, saved.is_ok().then_some(&path));
    let mut code = signal.unwrap_or(exit_code.of(&report));
    if code == 0 && require_coverage && !report.coverage.complete {
        terminal::error(
            "the coverage is incomplete (the report may be missing something), and --require-coverage was given",
        );
        code = Outcome::Failed.exit_code();
    }
    let learnt = rule_file.map_or(Ok(()), |file| file.lock().finish());
    saved.and(learnt).map(|()| code).map_err(|failure| Failure { code: code.max(1), ..failure })
}
