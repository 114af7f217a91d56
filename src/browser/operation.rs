//! A command that works through a session.

use std::{
    ffi::OsString,
    io::{self, IsTerminal, PipeWriter},
    process::{ExitStatus, Stdio},
    time::Duration,
};

use tokio::process::{Child, Command};

use super::{Connection, Environment, Error};
use crate::{
    model::Process,
    sys::{
        jail,
        platform::{self, Apart, Group, Stop},
    },
};

/// How long an operation has to tidy up after it is told to end.
const GRACE: Duration = Duration::from_secs(2);

pub struct Operation {
    child: Child,
    group: Group,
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
        relay: Option<&PipeWriter>,
    ) -> Result<Self, Error> {
        let cannot = |source| Error::Spawn { program: program.to_string_lossy().into_owned(), source };
        let mut command = jail::command(connection.jail, program, arguments, 3);
        command.kill_on_drop(true);
        let environment = Environment::new(connection)?;
        platform::keep_secrets_from(&mut command);
        command.env_remove("WRITEGATE_CDP_URL").env_remove("WRITEGATE_BIDI_URL");
        command.envs(environment.variables.iter().cloned());
        if keep_stdout_clear {
            command.stdout(io::stderr());
        }
        let apart = match relay {
            Some(relay) => {
                keep_off_the_terminal(&mut command, relay, keep_stdout_clear).map_err(cannot)?;
                Apart::Session
            }
            // Only the foreground group may read from a terminal.
            None if io::stdin().is_terminal() => Apart::No,
            None => Apart::Group,
        };
        let (child, group) = platform::spawn(&mut command, apart).map_err(cannot)?;
        Ok(Self { child, group, _environment: environment })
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
        let stop_all = |how| {
            self.group.stop(how);
            family.iter().for_each(|process| process.stop(how));
        };
        if family.is_empty() {
            platform::stop(pid, Stop::Ask);
        }
        stop_all(Stop::Ask);
        let deadline = tokio::time::Instant::now() + GRACE;
        while family.iter().any(Process::is_alive) && tokio::time::Instant::now() < deadline {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        // The child has not been waited for, so its number and its group's are still its own.
        stop_all(Stop::Kill);
        let _ = self.child.kill().await;
    }
}

/// Leaves the child no descriptor of the terminal, so that it can't read an answer or type one.
fn keep_off_the_terminal(
    command: &mut Command,
    relay: &PipeWriter,
    keep_stdout_clear: bool,
) -> io::Result<()> {
    command.stdin(Stdio::null()).stderr(relay.try_clone()?);
    if keep_stdout_clear || io::stdout().is_terminal() {
        command.stdout(relay.try_clone()?);
    }
    Ok(())
}
