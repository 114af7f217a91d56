//! The command line: its arguments, and what it prints.

mod approvals;
mod ca;
mod chrome;
mod console;
mod demo;
mod doctor;
mod events;
mod hook;
mod judge;
mod ledger;
mod log;
mod login;
mod manual;
mod mcp;
mod mcp_tools;
mod options;
mod plan;
mod policy;
mod receipts;
mod report;
mod run;
mod serve;
mod session;
mod token;

use std::process::ExitCode;

use clap::{
    Parser, Subcommand,
    error::{ContextKind, ContextValue, ErrorKind},
};

use crate::{
    model::format::visible,
    service::failure::{Done, Failure},
    ui::{terminal, terminal::Output},
};

/// Decides every write that a browser or a tool call makes.
///
/// A local proxy that lets a script or an agent read a real site, and blocks what would save, send or
/// delete. Start with `writegate demo`.
#[derive(Parser)]
#[command(version, max_term_width = 100, after_long_help = EXIT_CODES)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Print JSON on stdout, and all else on stderr
    #[arg(long, global = true, display_order = 100)]
    json: bool,
}

const EXIT_CODES: &str = "\
Exit codes:
  0  done
  1  an operation, check or request failed or was refused
  2  bad usage, setting or policy; nothing was started
  3  a write of the work was not sent, or its outcome is unknown
  4  the gate was lost";

#[derive(Subcommand)]
enum Command {
    /// Rehearse an edit of a sample shop in a real browser
    Demo(demo::Arguments),
    /// Run commands against a gated browser, and report their writes
    Run(run::Arguments),
    /// Review and edit a rehearsal's report before it is committed
    #[command(subcommand)]
    Plan(plan::Command),
    /// Stand in for the browser's executable, under any driver
    ///
    /// It takes Chromium's arguments. Under `run` it joins that session. Alone it opens its own, in
    /// mode $WRITEGATE_MODE under the policy $WRITEGATE_POLICY, and leaves its report in
    /// $WRITEGATE_REPORT (write-gate.json). Where a driver needs one path, use $WRITEGATE_CHROME, or
    /// a link to writegate whose name ends in "chrome".
    Chrome {
        #[arg(value_name = "CHROME ARGS", allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Gate an MCP server's tool calls, or with --browser the browser that it drives
    Mcp(mcp::Arguments),
    /// Check an agent's tool call against the deny rules and permits, as its PreToolUse hook
    Hook(hook::Arguments),
    /// Tell an agent what became of its writes: an MCP server on stdio
    McpTools(mcp_tools::Arguments),
    /// Sign in by hand, and keep the profile for later runs
    Login(login::Arguments),
    /// Run the daemon, which serves many browsers
    Serve(serve::Arguments),
    /// Open, work in and close the daemon's sessions
    #[command(subcommand)]
    Session(session::Command),
    /// Print a line for each change of a write's state
    Events(events::Arguments),
    /// List the writes that wait for a person
    Pending(approvals::Pending),
    /// Let held writes be sent, once each
    Approve(approvals::Which),
    /// Refuse held writes
    Deny(approvals::Which),
    /// Say whether a write with an unknown outcome took effect
    Resolve(approvals::Resolution),
    /// Export, verify and prune the signed record of every write
    #[command(subcommand)]
    Receipts(receipts::Command),
    /// Move the record to PostgreSQL
    #[command(subcommand)]
    Ledger(ledger::Command),
    /// Watch, approve and deny in a browser
    Console(console::Arguments),
    /// Print a saved report, or make a page, JUnit XML or Markdown of it
    Report(report::Arguments),
    /// Make and revoke the tokens of agents, or show your own
    #[command(subcommand)]
    Token(token::Command),
    /// Check, suggest, test and explain rules
    #[command(subcommand)]
    Policy(policy::Command),
    /// Try and calibrate the model that clears writes in mode auto
    #[command(subcommand)]
    Judge(judge::Command),
    /// Show, export or replace the certificate authority
    Ca(ca::Arguments),
    /// Check that all is ready, and say how to mend what is not
    Doctor(doctor::Arguments),
    /// Print a shell's completion script
    Completions(manual::Completions),
    /// Print the man page, or write one for each command
    Man(manual::Man),
}

/// The whole `writegate` command.
pub fn main() -> ExitCode {
    crate::sys::jail::play_part().unwrap_or_else(|| crate::sys::platform::run_main(run_command))
}

fn run_command() -> ExitCode {
    let line = match chrome::wanted().ok_or_else(Arguments::try_parse) {
        Ok(wanted) => Ok(wanted),
        Err(Ok(arguments)) => Err(arguments),
        Err(Err(mistake)) if mistake.use_stderr() => name_missing_dashes(mistake).exit(),
        Err(Err(help)) => {
            terminal::printed(help.print());
            return exit_code(Ok(0));
        }
    };
    let done = log::start().and_then(|()| {
        // One thread, the main one, to which the lives of browsers and operations are tied.
        let runtime = crate::sys::runtime::new().map_err(Failure::failed)?;
        let done = match line {
            Ok(wanted) => runtime.block_on(chrome::run(wanted)),
            Err(Arguments { command, json }) => runtime.block_on(command.run(Output { json })),
        };
        runtime.shutdown_background();
        done
    });
    exit_code(done)
}

/// The commands that take a program take no other word, so a stray one is most likely that program.
fn name_missing_dashes(mut mistake: clap::Error) -> clap::Error {
    let usage = mistake.get(ContextKind::Usage).map(ToString::to_string).unwrap_or_default();
    let word = mistake.get(ContextKind::InvalidArg).map(ToString::to_string).unwrap_or_default();
    if mistake.kind() == ErrorKind::UnknownArgument && usage.contains("-- <") && !word.starts_with('-') {
        let tip = format!("`--` is missing before the program: write `-- {} …`", visible(&word));
        mistake.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
    }
    mistake
}

fn exit_code(done: Done) -> ExitCode {
    let code = done.unwrap_or_else(|failure| {
        terminal::error(&failure.message);
        failure.code
    });
    ExitCode::from(code.max(terminal::has_lost_output().into()))
}

impl Command {
    async fn run(self, output: Output) -> Done {
        match self {
            Self::Demo(arguments) => demo::run(arguments, output).await,
            Self::Run(arguments) => run::run(arguments, output).await,
            Self::Plan(command) => plan::run(command, output),
            Self::Chrome { .. } => Err(Failure::usage("`chrome` must be the first word after `writegate`")),
            Self::Mcp(arguments) => mcp::run(arguments, output).await,
            Self::Hook(arguments) => hook::run(&arguments),
            Self::McpTools(arguments) => mcp_tools::run(arguments).await,
            Self::Doctor(arguments) => doctor::run(arguments, output).await,
            Self::Completions(arguments) => manual::completions(&arguments),
            Self::Man(arguments) => manual::man(arguments),
            Self::Login(arguments) => login::run(arguments, output).await,
            Self::Serve(arguments) => serve::run(arguments, output).await,
            Self::Session(command) => session::run(command, output).await,
            Self::Events(arguments) => events::run(arguments, output).await,
            Self::Pending(arguments) => approvals::pending(arguments, output).await,
            Self::Approve(arguments) => approvals::approve(arguments, output).await,
            Self::Deny(arguments) => approvals::deny(arguments, output).await,
            Self::Resolve(arguments) => approvals::resolve(arguments, output).await,
            Self::Receipts(command) => receipts::run(command, output).await,
            Self::Ledger(command) => ledger::run(command, output).await,
            Self::Console(arguments) => console::run(arguments, output).await,
            Self::Report(arguments) => report::run(arguments, output),
            Self::Token(command) => token::run(command, output).await,
            Self::Policy(command) => policy::run(command, output),
            Self::Judge(command) => judge::run(command, output).await,
            Self::Ca(arguments) => ca::run(arguments, output).await,
        }
    }
}
