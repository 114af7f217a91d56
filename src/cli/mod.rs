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

/// Decides every write that a browser or an agent's tool call makes.
///
/// writegate is a local proxy, called the gate. It lets a script or an agent read a real site, and it blocks,
/// holds or records each write: a request that would save, send or delete something. By default it rehearses,
/// which means that it blocks every write and reports what would have been sent.
///
/// Start with `writegate demo`, then follow docs/tutorial.md. docs/glossary.md explains the terms.
#[derive(Parser)]
#[command(version, max_term_width = 100, after_help = FIRST_STEPS, after_long_help = EXIT_CODES)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Print the result as JSON on stdout, and everything else on stderr
    #[arg(long, global = true, display_order = 100)]
    json: bool,
}

const FIRST_STEPS: &str = "New to writegate? Follow docs/tutorial.md. docs/glossary.md explains the terms.";

const EXIT_CODES: &str = "\
Exit codes:
  0  Success.
  1  One of your commands failed, or a check or a request failed or was refused.
  2  An argument, a setting or the policy is wrong, and nothing was started.
  3  A write was not sent, as in a rehearsal, or its outcome is unknown. Sign-ins and noise, such as
     analytics, do not count.
  4  The gate was lost: it or its browser died, or a write went round it.";

#[derive(Subcommand)]
enum Command {
    /// Watch a real browser place an order in a sample shop, and approve its writes
    Demo(demo::Arguments),
    /// Run your commands with a browser behind the gate, and report their writes
    ///
    /// The commands find the browser at $WRITEGATE_CDP_URL. In the report they are called operations, and are
    /// named do[0], do[1] and so on. By default every write is blocked; --mode changes that.
    Run(run::Arguments),
    /// Review and edit the writes of a rehearsal before you send them
    ///
    /// A plan is the report of a rehearsal, and each write in it is called a point. To send those writes, run
    /// the same commands again with `writegate run --mode ask --commit PLAN`.
    #[command(subcommand)]
    Plan(plan::Command),
    /// Start Chromium behind the gate, for a driver that launches its own browser
    ///
    /// Give this command to the driver as the browser's executable; it takes Chromium's arguments. Inside
    /// `writegate run`, it joins that run's session. Otherwise it opens a session of its own, in the mode
    /// $WRITEGATE_MODE and under the policy $WRITEGATE_POLICY, and saves the report as $WRITEGATE_REPORT
    /// (write-gate.json by default). If the driver accepts only a single path, give it $WRITEGATE_CHROME, or
    /// a link to writegate whose name ends in "chrome".
    Chrome {
        #[arg(value_name = "CHROME ARGS", allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Put the gate in front of an MCP server's tools, or of the browser that it drives
    Mcp(mcp::Arguments),
    /// Check one tool call against the policy, as an agent's PreToolUse hook
    ///
    /// It reads the call as JSON from stdin, and applies the policy's deny rules and permits. It exits 0 to
    /// let the call pass, and 2 to deny it.
    Hook(hook::Arguments),
    /// Run an MCP server on stdio that tells an agent what happened to its writes
    McpTools(mcp_tools::Arguments),
    /// Sign in to a site by hand, and keep the browser profile for later runs
    Login(login::Arguments),
    /// Run the daemon: a gate that stays up and serves many sessions
    Serve(serve::Arguments),
    /// Open, use and close sessions in the daemon
    ///
    /// A session is a proxy port with its own mode, policy and report, and usually its own browser. Start the
    /// daemon first, with `writegate serve`.
    #[command(subcommand)]
    Session(session::Command),
    /// Print a line each time that a write changes its state
    Events(events::Arguments),
    /// List the writes that are waiting for approval
    Pending(approvals::Pending),
    /// Approve waiting writes, so that each is sent once
    Approve(approvals::Which),
    /// Deny waiting writes, so that they are not sent
    Deny(approvals::Which),
    /// Record whether a write with an unknown outcome took effect
    ///
    /// An outcome is unknown when the write may have reached the site but no answer came back. The gate
    /// refuses a repeat of that write until you have looked at the site and said what happened.
    Resolve(approvals::Resolution),
    /// Export, verify and prune receipts, the signed records of each write
    #[command(subcommand)]
    Receipts(receipts::Command),
    /// Move the ledger, the database of sessions and writes, to PostgreSQL
    #[command(subcommand)]
    Ledger(ledger::Command),
    /// Open a web page on which you can watch, approve and deny writes
    Console(console::Arguments),
    /// Print a saved report, or convert it to HTML, JUnit XML or Markdown
    Report(report::Arguments),
    /// Create and revoke access tokens for agents and approvers, or show your own
    #[command(subcommand)]
    Token(token::Command),
    /// Check, suggest, test and explain the rules of a policy
    #[command(subcommand)]
    Policy(policy::Command),
    /// Set up and calibrate the judge, the model that lets harmless writes pass in mode auto
    #[command(subcommand)]
    Judge(judge::Command),
    /// Show, export or replace the certificate authority with which the gate reads HTTPS
    Ca(ca::Arguments),
    /// Check that this machine is ready, and say how to fix what is not
    Doctor(doctor::Arguments),
    /// Print the tab completion script for a shell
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
