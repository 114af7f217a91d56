//! A command that works through a session.

use std::{
    ffi::OsString,
    io::{self, IsTerminal},
    os::fd::BorrowedFd,
    process::{ExitStatus, Stdio},
    time::Duration,
};

use tokio::process::{Child, Command};

use super::{Connection, Environment, Error, jail};
use crate::{
    model::Process,
    sys::{platform, platform::Signal},
};

/// How long an operation has to tidy up after it is told to end.
const GRACE: Duration = Duration::from_secs(2);

pub struct Operation {
    child: Child,
    /// Its process group, if it has one of its own.
    group: Option<u32>,
    _environment: Environment,
}

impl Operation {
    /// `keep_stdout_clear` sends its output to stderr. With a `relay` it is kept off the terminal,
    /// and what it would print there goes to the relay.
    pub fn start(
        program: &OsString,
        arguments: &[OsString],
        connection: &Connection,
        keep_stdout_clear: bool,
        relay: Option<BorrowedFd>,
    ) -> Result<Self, Error> {
        let cannot = |source| Error::Spawn { program: program.to_string_lossy().into_owned(), source };
        let mut command = jail::command(connection.jail, program, 3);
        command.args(arguments).kill_on_drop(true);
        let environment = Environment::new(connection)?;
        platform::keep_secrets_from(&mut command);
        command.env_remove("WRITEGATE_CDP_URL").env_remove("WRITEGATE_BIDI_URL");
        command.envs(environment.variables.iter().cloned());
        if keep_stdout_clear {
            command.stdout(io::stderr());
        }
        // Only the foreground group may read from a terminal.
        let own_group = relay.is_some() || !io::stdin().is_terminal();
        if let Some(relay) = relay {
            keep_off_the_terminal(&mut command, relay, keep_stdout_clear).map_err(cannot)?;
        } else if own_group {
            command.process_group(0);
        }
        platform::die_with_parent(&mut command);
        let child = command.spawn().map_err(cannot)?;
        Ok(Self { group: child.id().filter(|_| own_group), child, _environment: environment })
    }

    /// `None` once it has been waited for.
    pub fn pid(&self) -> Option<u32> {
        self.child.id()
    }

    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.child.wait().await
    }

    /// Ends it with all that it has started: politely, then not.
    pub async fn end(mut self) {
        let Some(pid) = self.child.id() else { return };
        let family = Process::find(pid).map(Process::family).unwrap_or_default();
        let signal_all = |signal| {
            self.group.inspect(|&group| platform::signal_group(group, signal));
            family.iter().for_each(|process| process.signal(signal));
        };
        if family.is_empty() {
            platform::signal_child(pid, Signal::SIGTERM);
        }
        signal_all(Signal::SIGTERM);
        let deadline = tokio::time::Instant::now() + GRACE;
        while family.iter().any(Process::is_alive) && tokio::time::Instant::now() < deadline {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        // The child has not been waited for, so its number and its group's are still its own.
        signal_all(Signal::SIGKILL);
        let _ = self.child.kill().await;
    }
}

/// Leaves the child no descriptor of the terminal, and no `/dev/tty`, so that it can't read an answer
/// or type one. Its new session is a new group too.
fn keep_off_the_terminal(
    command: &mut Command,
    relay: BorrowedFd,
    keep_stdout_clear: bool,
) -> io::Result<()> {
    command.stdin(Stdio::null()).stderr(relay.try_clone_to_owned()?);
    if keep_stdout_clear || io::stdout().is_terminal() {
        command.stdout(relay.try_clone_to_owned()?);
    }
    platform::start_new_session(command);
    Ok(())
}
