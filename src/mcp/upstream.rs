//! The real server: started or dialled when it is needed, and again when it has gone.

use std::{
    collections::{HashMap, HashSet},
    ffi::OsString,
    path::Path,
    process::Stdio,
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use rmcp::{
    model::{Implementation, ProtocolVersion, ServerCapabilities, ServerConfig, ServerNotification},
    service::{ClientInitializeError, ClientLifecycleMode},
    transport::{StreamableHttpClientTransport, streamable_http_client::StreamableHttpClientTransportConfig},
};
use tokio::{process::Command, sync::broadcast, time::timeout};

use super::{connection::ServerConnection, remote::Remote};
use crate::{
    credentials::Credentials,
    policy::Rules,
    sys::{
        net::{Dialer, Endpoint},
        platform,
    },
};

/// `npx` may have to download the server first.
const START: Duration = Duration::from_secs(120);
const MAX_WATCHED: usize = 1000;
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

pub struct Upstream {
    server: Server,
    /// Added to the environment of a server that is a command.
    variables: Vec<(String, OsString)>,
    credentials: Arc<Credentials>,
    connection: tokio::sync::Mutex<Option<Arc<ServerConnection>>>,
    info: Mutex<ServerConfig>,
    /// The server's notifications, except progress.
    pub(super) notices: broadcast::Sender<ServerNotification>,
    /// The resources that some client has subscribed to.
    watched: Mutex<HashSet<String>>,
    /// The tools that it has listed as read-only.
    pub(super) read_only: Mutex<HashSet<String>>,
    /// Of the tools that have been listed with one.
    pub(super) output_schemas: Mutex<HashMap<String, serde_json::Value>>,
}

impl Upstream {
    pub fn new(server: Server, variables: Vec<(String, OsString)>, credentials: Arc<Credentials>) -> Self {
        let info = ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("writegate", env!("CARGO_PKG_VERSION")));
        Self {
            server,
            variables,
            credentials,
            connection: Default::default(),
            info: info.into(),
            notices: broadcast::Sender::new(256),
            watched: Mutex::default(),
            read_only: Mutex::default(),
            output_schemas: Mutex::default(),
        }
    }

    /// What the server says of itself; or, until it has started, that there are tools.
    pub(super) fn info(&self) -> ServerConfig {
        let mut info = self.info.lock().clone();
        // An agent that drives a browser has no other way to learn what to type.
        for (name, placeholder) in self.credentials.placeholders.iter() {
            *info.instructions.get_or_insert_default() += &format!(
                "\nWhere a site wants {name}, give {placeholder}. The gate puts the real value in its place."
            );
        }
        info
    }

    /// A connection that was up a moment ago. An error says why there is none.
    pub(super) async fn connection(&self) -> Result<Arc<ServerConnection>, String> {
        let mut current = self.connection.lock().await;
        if let Some(connection) = current.as_ref().filter(|connection| !connection.is_closed()) {
            return Ok(connection.clone());
        }
        let late = |_| format!("it did not answer within {} s", START.as_secs());
        let connection = timeout(START, self.connect()).await.map_err(late).flatten();
        let connection =
            Arc::new(connection.inspect_err(|cause| tracing::warn!("the MCP server is not up: {cause}"))?);
        connection.describe(&mut self.info.lock());
        let watched: Vec<_> = self.watched.lock().iter().cloned().collect();
        connection.follow_lists().await;
        for uri in watched {
            let _ = connection.follow(uri).await;
        }
        Ok(current.insert(connection).clone())
    }

    /// Checks the session first: a remote server may have expired it, and a write that failed for
    /// that reason would count as unknown.
    pub(super) async fn connect_for_write(&self) -> Result<Arc<ServerConnection>, String> {
        let connection = self.connection().await?;
        if matches!(self.server, Server::Command(_)) || connection.is_alive().await {
            return Ok(connection);
        }
        self.forget(&connection).await;
        self.connection().await
    }

    pub(super) async fn forget(&self, broken: &Arc<ServerConnection>) {
        self.connection.lock().await.take_if(|connection| Arc::ptr_eq(connection, broken));
    }

    /// Has the server tell of changes to a resource, from now on.
    pub(super) async fn watch(&self, uri: &str) -> Result<(), String> {
        let connection = self.connection().await?;
        match self.watched.lock() {
            watched if watched.contains(uri) => return Ok(()),
            watched if watched.len() >= MAX_WATCHED => {
                return Err(format!("{MAX_WATCHED} resources are watched already"));
            }
            _ => {}
        }
        connection.follow(uri.to_owned()).await?;
        self.watched.lock().insert(uri.to_owned());
        Ok(())
    }

    pub async fn close(&self) {
        // A start in progress holds the lock. It is not waited for, and ends with this process.
        let connection = self.connection.try_lock().ok().and_then(|mut connection| connection.take());
        if let Some(connection) = connection {
            connection.close().await;
        }
    }

    /// `initialize` comes first, since older servers end at a first message that they do not know.
    async fn connect(&self) -> Result<ServerConnection, String> {
        let refusal = match self.open(ClientLifecycleMode::Initialize).await? {
            Ok(connection) => return Ok(connection),
            Err(error @ ClientInitializeError::JsonRpcError(_)) => error,
            Err(error @ ClientInitializeError::TransportError { .. })
                if matches!(self.server, Server::Url { .. }) =>
            {
                error
            }
            Err(error) => return Err(super::connection::not_started(&error)),
        };
        let preferred_versions = vec![ProtocolVersion::V_2026_07_28];
        let modern = self.open(ClientLifecycleMode::Discover { preferred_versions }).await?;
        modern.map_err(|_| super::connection::not_started(&refusal))
    }

    async fn open(
        &self,
        lifecycle: ClientLifecycleMode,
    ) -> Result<Result<ServerConnection, ClientInitializeError>, String> {
        let notices = self.notices.clone();
        match &self.server {
            Server::Url { endpoint, token, dialer } => {
                let mut config = StreamableHttpClientTransportConfig::with_uri(endpoint.target.to_string())
                    .reinit_on_expired_session(false)
                    .max_concurrent_requests(256);
                config.auth_header = token.clone();
                let remote = Remote {
                    endpoint: endpoint.clone(),
                    dialer: dialer.clone(),
                    credentials: self.credentials.clone(),
                };
                Ok(ServerConnection::open(
                    StreamableHttpClientTransport::with_client(remote, config),
                    lifecycle,
                    None,
                    notices,
                )
                .await)
            }
            Server::Command(words) => {
                let (program, arguments) = words.split_first().ok_or("no command was given")?;
                let mut command = Command::new(program);
                // In a group of its own, so that Ctrl-C lets a write in flight end first.
                command
                    .args(arguments)
                    .stdin(Stdio::piped())
                    .stdout(Stdio::piped())
                    .process_group(0)
                    .kill_on_drop(true);
                platform::keep_secrets_from(&mut command);
                command.envs(self.variables.iter().cloned());
                platform::die_with_parent(&mut command);
                let mut child =
                    command.spawn().map_err(|error| format!("can't start {}: {error}", program.display()))?;
                let pipes = child.stdout.take().zip(child.stdin.take()).ok_or("it has no pipes")?;
                Ok(ServerConnection::open(pipes, lifecycle, Some(child), notices).await)
            }
        }
    }
}
