//! The real server as the user has named it, and how a connection to it is made.

use std::{ffi::OsString, path::Path, process::Stdio, sync::Arc};

use tokio::process::{Child, Command};

use super::{
    Error,
    audience::Audience,
    connection::{Connection, Wire},
    remote::Remote,
};
use crate::{
    credentials::Credentials,
    mcp::front::Greeting,
    policy::Rules,
    sys::{
        net::{Dialer, Endpoint},
        platform::{self, Apart, Group},
    },
};

/// Programs that run the one which their arguments name.
const LAUNCHERS: &[&str] = &[
    "bash", "bun", "bunx", "deno", "env", "node", "npx", "pipx", "python", "python3", "run", "sh", "uv",
    "uvx",
];

/// Script names too generic to identify a server. The folder's name is used instead.
const NAMELESS: &[&str] = &["build", "cli", "dist", "index", "lib", "main", "src"];

pub enum Server {
    Command(Vec<OsString>),
    Url { endpoint: Endpoint, token: Option<String>, dialer: Arc<Dialer> },
}

impl Server {
    /// Fails if the URL is not one, or names a host that `rules` do not allow.
    pub fn at_url(
        url: &str,
        token: Option<String>,
        rules: &Rules,
        dialer: Arc<Dialer>,
    ) -> Result<Self, String> {
        let endpoint = Endpoint::parse(url).map_err(|cause| format!("the server's URL: {cause}"))?;
        if !rules.allows(&endpoint.target) {
            return Err(format!("the server's host, {}, is not in allowed_hosts", endpoint.target.host));
        }
        Ok(Self::Url { endpoint, token, dialer })
    }

    /// A short name for people.
    pub fn name(&self) -> String {
        let words = match self {
            Self::Url { endpoint, .. } => return endpoint.target.host.bare(),
            Self::Command(words) => words,
        };
        let is_plain =
            |name: &&str| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
        let stems = words.iter().filter_map(|word| {
            let mut stems = Path::new(word).ancestors().filter_map(|path| path.file_stem()?.to_str());
            stems.find(|stem| !NAMELESS.contains(stem))?.split('@').next()
        });
        let mut named =
            stems.filter(|stem| !stem.is_empty() && !stem.starts_with('-') && !LAUNCHERS.contains(stem));
        named.next().filter(is_plain).unwrap_or("server").to_ascii_lowercase()
    }
}

pub(super) struct Launcher {
    pub server: Server,
    /// Added to the environment of a server that is a command.
    pub variables: Vec<(String, OsString)>,
    pub credentials: Arc<Credentials>,
}

#[derive(Clone, Copy, PartialEq)]
enum Way {
    Legacy,
    Modern,
    /// HTTP+SSE, of 2024-11-05.
    OneStream,
}

impl Launcher {
    /// `initialize` comes first, since older servers end at a first message that they do not know. An error tells of
    /// the first refusal.
    pub async fn connect(
        &self,
        greeting: &Greeting,
        audience: &Arc<Audience>,
    ) -> Result<Arc<Connection>, String> {
        let first = match self.open(Way::Legacy, greeting, audience).await {
            Ok(connection) => return Ok(connection),
            Err(Error::Lost(cause) | Error::Unsent(cause)) => return Err(cause),
            Err(refusal) => refusal.to_string(),
        };
        let is_remote = matches!(self.server, Server::Url { .. });
        for way in [Way::Modern].into_iter().chain(is_remote.then_some(Way::OneStream)) {
            if let Ok(connection) = self.open(way, greeting, audience).await {
                return Ok(connection);
            }
        }
        Err(first)
    }

    async fn open(
        &self,
        way: Way,
        greeting: &Greeting,
        audience: &Arc<Audience>,
    ) -> Result<Arc<Connection>, Error> {
        let connection = match &self.server {
            Server::Command(words) => {
                Connection::over_pipes(self.spawn(words).map_err(Error::Unsent)?, audience)?
            }
            Server::Url { endpoint, token, dialer } => {
                let remote = Remote::new(endpoint, token.as_deref(), dialer, &self.credentials);
                match way {
                    Way::OneStream => remote.open_one_stream(audience).await?,
                    _ => Connection::new(Wire::Http(remote), audience),
                }
            }
        };
        let failed = connection.closed.clone().drop_guard();
        if way == Way::Modern { connection.discover().await } else { connection.initialize(greeting).await }?;
        failed.disarm();
        Ok(connection)
    }

    fn spawn(&self, words: &[OsString]) -> Result<(Child, Group), String> {
        let (program, arguments) = words.split_first().ok_or("no command was given")?;
        let mut command = Command::from(platform::command(program, arguments));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true);
        platform::keep_secrets_from(&mut command);
        command.envs(self.variables.iter().cloned());
        // In a group of its own, so that Ctrl-C lets a write in flight end first.
        platform::spawn(&mut command, Apart::Group)
            .map_err(|error| format!("can't start {}: {error}", program.display()))
    }
}
