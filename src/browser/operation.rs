//! A command that works through a session.

use std::{
    ffi::OsString,
    io::{self, IsTerminal},
    os::fd::BorrowedFd,
    path::PathBuf,
    process::{ExitStatus, Stdio},
    time::Duration,
};

use tokio::process::{Child, Command};

use super::{Error, jail, stand_in::StandIn};
use crate::{
    model::Process,
    sys::{platform, platform::Signal},
};

/// How long an operation has to tidy up after it is told to end.
const GRACE: Duration = Duration::from_secs(2);

/// What an operation needs to reach its session.
pub struct Connection {
    pub session: String,
    pub proxy: String,
    pub ca: PathBuf,
    pub url: String,
    /// An agent's token for this session alone.
    pub token: String,
    pub cdp_url: Option<String>,
    pub bidi_url: Option<String>,
    /// The real browser, for `writegate chrome` to start.
    pub browser: Option<PathBuf>,
    /// Whether to set the usual proxy variables. An agent's calls to its own model are POSTs too.
    pub proxy_env: bool,
    /// The keeper of the session's jail.
    pub jail: Option<u32>,
}

impl Connection {
    fn apply(&self, command: &mut Command) {
        platform::keep_secrets_from(command);
        command.env_remove("WRITEGATE_CDP_URL").env_remove("WRITEGATE_BIDI_URL");
        command
            .env("WRITEGATE_SESSION", &self.session)
            .env("WRITEGATE_PROXY", &self.proxy)
            .env("WRITEGATE_CA", &self.ca);
        command.env("WRITEGATE_URL", &self.url).env("WRITEGATE_TOKEN", &self.token);
        command.envs(self.cdp_url.iter().map(|url| ("WRITEGATE_CDP_URL", url)));
        command.envs(self.bidi_url.iter().map(|url| ("WRITEGATE_BIDI_URL", url)));
        if !self.proxy_env {
            return;
        }
        for name in ["http_proxy", "https_proxy", "all_proxy"] {
            command.env(name, &self.proxy).env(name.to_uppercase(), &self.proxy);
        }
        let direct = self.direct();
        command.env("no_proxy", &direct).env("NO_PROXY", &direct).env("NODE_USE_ENV_PROXY", "1");
        for name in
            ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO"]
        {
            command.env(name, &self.ca);
        }
    }

    /// What a jailed client should dial itself, since the proxy refuses it. Outside a jail, a client
    /// that ignored the ports would go round the gate to all of loopback.
    fn direct(&self) -> String {
        let urls = [&self.url].into_iter().chain(&self.cdp_url).filter(|_| self.jail.is_some());
        urls.filter_map(|url| url.split('/').nth(2)).collect::<Vec<_>>().join(",")
    }
}

pub struct Operation {
    child: Child,
    /// Its process group, if it has one of its own.
    group: Option<u32>,
    _stand_in: StandIn,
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
        connection.apply(&mut command);
        let stand_in = StandIn::new(connection)
            .map_err(|source| Error::Spawn { program: "the browser's stand-in".into(), source })?;
        stand_in.offer(&mut command, connection);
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
        Ok(Self { group: child.id().filter(|_| own_group), child, _stand_in: stand_in })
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
