//! The host's settings, from `config.toml` in the home. A `WRITEGATE_` variable overrides the file.

mod policy_file;

use std::{
    net::SocketAddr,
    path::{Path, PathBuf},
    sync::Arc,
};

use arc_swap::ArcSwap;
use clap::ValueEnum;
use rustls::pki_types::CertificateDer;
use serde::Deserialize;
use url::Url;

pub use self::policy_file::{compile_policy, load_policy, optional_policy, read_toml};
use super::notice;
use crate::{
    ledger::{self, Ledger},
    model::Mode,
    policy,
    policy::{Policy, Rules},
    sys::{
        home,
        home::Home,
        net::{
            Dialer, Endpoint,
            parent::{Bypass, Parent},
            roots,
        },
    },
};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Home(#[from] home::Error),
    #[error(transparent)]
    Toml(#[from] policy::Error),
    #[error("can't read {}: {source}", path.display())]
    Unreadable { path: PathBuf, source: std::io::Error },
    #[error("{origin}: {cause}")]
    Bad { origin: String, cause: String },
}

pub struct Settings {
    pub home: Home,
    pub floor: Mode,
    /// Replaced when its file changes.
    pub policy: ArcSwap<Policy>,
    pub policy_file: Option<PathBuf>,
    pub browser: Option<PathBuf>,
    pub upstream_roots: Vec<CertificateDer<'static>>,
    pub parent: Option<Parent>,
    pub webhook: Option<Endpoint>,
    /// If this is `None`, the format is guessed from the webhook's host name.
    pub webhook_format: Option<notice::Format>,
    /// Signs the webhook's notices, in place of the key in the home.
    pub webhook_secret: Option<Vec<u8>>,
    pub remote_console: Option<RemoteConsole>,
    /// The plan that the console shows. Only `console --plan` sets it.
    pub plan: Option<PathBuf>,
    /// How many blocked writes a session keeps.
    pub max_blocked: u64,
    /// How many connections the clients of one session may hold.
    pub max_connections: u64,
    /// How many MiB of held bodies this process keeps on disk.
    pub spool_mib: u64,
    /// A `postgres://` URL, in place of the home's own ledger.
    pub ledger: Option<String>,
    /// How long `serve` keeps what was in a write.
    pub retention_days: Option<u64>,
}

/// Where named approvers reach the console, through a reverse proxy.
#[derive(Clone)]
pub struct RemoteConsole {
    /// It ends in a slash.
    pub url: Url,
    pub listen: SocketAddr,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    floor: Option<String>,
    policy: Option<String>,
    browser: Option<String>,
    upstream_ca: Option<String>,
    upstream_proxy: Option<String>,
    upstream_bypass: Option<String>,
    webhook: Option<String>,
    webhook_format: Option<String>,
    webhook_secret: Option<String>,
    console_url: Option<String>,
    console_listen: Option<String>,
    max_blocked: Option<u64>,
    max_connections: Option<u64>,
    spool_mib: Option<u64>,
    ledger: Option<String>,
    retention_days: Option<u64>,
}

impl Settings {
    /// The defaults.
    pub fn of(home: Home) -> Self {
        Self {
            home,
            floor: Mode::Off,
            policy: ArcSwap::default(),
            policy_file: None,
            browser: None,
            upstream_roots: Vec::new(),
            parent: None,
            webhook: None,
            webhook_format: None,
            webhook_secret: None,
            remote_console: None,
            plan: None,
            max_blocked: 10_000,
            max_connections: 10_000,
            spool_mib: 4096,
            ledger: None,
            retention_days: None,
        }
    }

    /// The rules of a session with this mode and policy, combined with the host's floor and policy.
    pub fn rules(&self, mode: Mode, own: Policy) -> Rules {
        Rules::new(self.floor, self.policy.load_full(), mode, Arc::new(own)).at_home(self.home.path())
    }

    /// Says so if the environment names a proxy that the gate will not go out through.
    pub fn unused_proxy(&self) -> Option<String> {
        // In an operation the variables are the gate's own.
        let is_nested = std::env::var_os("WRITEGATE_SESSION").is_some();
        let (name, _) = first_set(PROXY_VARIABLES).filter(|_| self.parent.is_none() && !is_nested)?;
        Some(format!(
            "{name} is set, but the gate connects to sites directly; to use it, set WRITEGATE_UPSTREAM_PROXY=env"
        ))
    }

    /// The key that signs the webhook's notices.
    pub fn webhook_key(&self) -> Result<Vec<u8>, home::Error> {
        self.webhook_secret.clone().map_or_else(|| self.home.webhook_key().map(Vec::from), Ok)
    }

    pub fn open_ledger(&self) -> Result<Ledger, ledger::Error> {
        match &self.ledger {
            Some(url) => Ledger::shared(&self.home, url, self.upstream_roots.clone()),
            None => Ledger::in_home(&self.home),
        }
    }

    pub fn dialer(&self) -> Arc<Dialer> {
        Dialer::new(self.home.clone(), self.upstream_roots.clone(), self.parent.clone()).into()
    }

    /// Reads and checks every setting. It starts nothing.
    pub fn load() -> Result<Self, Error> {
        Self::load_in(Home::locate()?)
    }

    pub fn load_in(home: Home) -> Result<Self, Error> {
        let path = home.path().join("config.toml");
        let file: File = if path.exists() { read_toml(&path)?.parse()? } else { File::default() };
        let (source, defaults) = (Source(&path), Self::of(home));
        let bypass = source.get("upstream_bypass", file.upstream_bypass, |text, _| Bypass::parse(text))?;
        let parent = source.get("upstream_proxy", file.upstream_proxy, |text, _| {
            let bypass = bypass.unwrap_or_default();
            if text.eq_ignore_ascii_case("env") {
                parent_from_environment(bypass)
            } else {
                Parent::parse(text, bypass).map(Some)
            }
        })?;
        let policy = source.get("policy", file.policy, |path, base| {
            load_policy(&base.join(path))
                .map(|(_, policy)| (Arc::new(policy), base.join(path)))
                .map_err(|error| error.to_string())
        })?;
        let (policy, policy_file) = policy.unzip();
        Ok(Self {
            floor: source.get("floor", file.floor, |text, _| mode(text))?.unwrap_or(defaults.floor),
            policy: ArcSwap::new(policy.unwrap_or_default()),
            policy_file,
            browser: source.get("browser", file.browser, |path, base| {
                Ok(if path.contains(std::path::is_separator) { base.join(path) } else { path.into() })
            })?,
            upstream_roots: source
                .get("upstream_ca", file.upstream_ca, |path, base| roots::read(&base.join(path)))?
                .unwrap_or_default(),
            parent: parent.flatten(),
            webhook: source.get("webhook", file.webhook, |text, _| Endpoint::parse(text))?,
            webhook_format: source
                .get("webhook_format", file.webhook_format, |text, _| notice::Format::parse(text))?,
            webhook_secret: source
                .get("webhook_secret", file.webhook_secret, |text, _| notice::parse_secret(text))?,
            remote_console: source.remote_console(file.console_url, file.console_listen)?,
            max_blocked: source.number("max_blocked", file.max_blocked)?.unwrap_or(defaults.max_blocked),
            max_connections: source
                .number("max_connections", file.max_connections)?
                .unwrap_or(defaults.max_connections),
            spool_mib: source.number("spool_mib", file.spool_mib)?.unwrap_or(defaults.spool_mib),
            ledger: source.get("ledger", file.ledger, |url, _| {
                let is_postgres = url.starts_with("postgres://") || url.starts_with("postgresql://");
                is_postgres.then(|| url.to_owned()).ok_or("it is not a postgres:// URL".into())
            })?,
            retention_days: source.number("retention_days", file.retention_days)?,
            ..defaults
        })
    }
}

/// The first that is set wins. The same parent proxy serves both http and https.
const PROXY_VARIABLES: &[&str] = &["https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY"];

fn first_set(names: &[&'static str]) -> Option<(&'static str, String)> {
    names.iter().find_map(|&name| Some((name, super::discovery::variable(name)?)))
}

/// `None` if the environment names no proxy, as on a laptop that has left the office.
fn parent_from_environment(bypass: Bypass) -> Result<Option<Parent>, String> {
    let Some((name, url)) = first_set(PROXY_VARIABLES) else { return Ok(None) };
    let (list, entries) = first_set(&["no_proxy", "NO_PROXY"]).unwrap_or_default();
    let bypass = bypass.and_no_proxy(&entries).map_err(|cause| format!("{list}: {cause}"))?;
    let url = if url.contains("://") { url } else { format!("http://{url}") };
    Parent::parse(&url, bypass).map(Some).map_err(|cause| format!("{name}: {cause}"))
}

/// Looks a setting up: in its `WRITEGATE_` variable first, then in the config file, whose path this holds.
struct Source<'a>(&'a Path);

impl Source<'_> {
    fn remote_console(
        &self,
        url: Option<String>,
        listen: Option<String>,
    ) -> Result<Option<RemoteConsole>, Error> {
        let listen = self.get("console_listen", listen, |text, _| {
            let address = address(text)?;
            let why = "tokens are sent to it unencrypted, so it must be on loopback";
            address.ip().is_loopback().then_some(address).ok_or(why.into())
        })?;
        let console = self.get("console_url", url, |text, _| {
            let is_plain = |url: &Url| url.username().is_empty() && url.query().or(url.fragment()).is_none();
            let url = Url::parse(&format!("{}/", text.trim_end_matches('/'))).ok();
            let url = url.filter(|url| url.scheme() == "https" && is_plain(url));
            Ok(RemoteConsole {
                url: url.ok_or(
                    "write the https address of the reverse proxy, such as https://gate.example.com",
                )?,
                listen: listen
                    .ok_or("set console_listen too, to the port that the reverse proxy forwards to")?,
            })
        })?;
        if console.is_none() && listen.is_some() {
            let cause = "set console_url too, to the https address of the reverse proxy".into();
            return Err(Error::Bad { origin: "console_listen".into(), cause });
        }
        Ok(console)
    }

    fn number(&self, key: &str, in_file: Option<u64>) -> Result<Option<u64>, Error> {
        self.get(key, in_file.map(|number| number.to_string()), |text, _| {
            text.parse()
                .ok()
                .filter(|&number| number > 0)
                .ok_or_else(|| format!("{text:?} is not a number above 0"))
        })
    }

    /// `parse` gets the text, and the folder from which a path in it starts.
    fn get<T>(
        &self,
        key: &str,
        in_file: Option<String>,
        parse: impl FnOnce(&str, &Path) -> Result<T, String>,
    ) -> Result<Option<T>, Error> {
        let name = format!("WRITEGATE_{}", key.to_uppercase());
        let (origin, text, base) = match (std::env::var_os(&name).filter(|value| !value.is_empty()), in_file)
        {
            (Some(value), _) => (name, value.to_string_lossy().into_owned(), Path::new("")),
            (None, Some(text)) => {
                (format!("{key} in {}", self.0.display()), text, self.0.parent().unwrap_or(self.0))
            }
            (None, None) => return Ok(None),
        };
        parse(text.trim(), base).map(Some).map_err(|cause| Error::Bad { origin, cause })
    }
}

/// Reads `ADDRESS:PORT`, `localhost:PORT`, or a port alone for loopback.
pub fn address(text: &str) -> Result<SocketAddr, String> {
    let port = text.trim_start_matches("localhost").trim_start_matches(':');
    let parsed = port.parse().map(|port: u16| ([127, 0, 0, 1], port).into()).or_else(|_| text.parse());
    parsed.map_err(|_| "write an address and a port, such as 127.0.0.1:8080".into())
}

pub fn mode(text: &str) -> Result<Mode, String> {
    Mode::from_str(text, true).map_err(|_| {
        let modes: Vec<_> = Mode::value_variants().iter().map(Mode::to_string).collect();
        format!("{text:?} is not a mode; the modes are {}", modes.join(", "))
    })
}
