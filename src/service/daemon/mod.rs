//! The wiring of one gate process. `serve` and `run` are both this, with different lifetimes.

mod browsers;
mod close;
mod credentials;
mod firefox;
mod jail;
mod live;
mod open;
mod open_tools;
mod page_notice;
mod pictures;
mod reload;
mod request;
mod scopes;
mod upkeep;
mod webhook;
pub mod wire;

use std::{collections::HashMap, net::SocketAddr, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

pub use self::live::Live;
use self::webhook::Webhook;
use super::{metrics, settings::Settings};
use crate::{
    body::spool::Spool,
    browser,
    browser::watcher,
    gate::judge::Providers,
    ledger,
    ledger::{Instance, Ledger},
    model::SessionRecord,
    proxy,
    proxy::{
        Workers, ca,
        ca::{Authority, Leaves},
    },
    report::{Report, ReportBuilder},
    sys::{home, home::LockFile, net, platform},
};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The request itself is wrong, and nothing was started.
    #[error("{0}")]
    Invalid(String),
    #[error("there is no session {0:?}; `writegate session list` shows those there are")]
    NoSuchSession(String),
    #[error("session {0} has ended; `writegate session report {0}` shows what it did")]
    Ended(String),
    #[error("session {0} belongs to another gate process")]
    Elsewhere(String),
    #[error("no daemon is running; start one with `writegate serve`")]
    NoDaemon,
    #[error(
        "the browser failed the canary, a test that its writes go through the gate: {0}. It must be started with all of the session's chrome_args, and no managed policy may override them"
    )]
    Canary(String),
    #[error(
        "Firefox failed the canary, a test that its writes go through the gate: {0}. A managed policy may be overriding the proxy or the trusted certificates of its profile"
    )]
    FirefoxCanary(String),
    #[error("can't start the gate: {0}")]
    Start(String),
    #[error(transparent)]
    Launch(#[from] browser::Error),
    #[error(transparent)]
    DevTools(#[from] watcher::Error),
    #[error(transparent)]
    Ledger(#[from] ledger::Error),
    #[error(transparent)]
    Home(#[from] home::Error),
    #[error(transparent)]
    Ca(#[from] ca::Error),
}

pub struct Daemon {
    pub settings: Settings,
    pub ledger: Ledger,
    pub approver_token: String,
    pub stopping: CancellationToken,
    /// `None` in a command that only looks at the ledger.
    hosting: Option<Hosting>,
    sessions: Mutex<HashMap<String, Arc<Live>>>,
}

struct Hosting {
    instance: Instance,
    control: SocketAddr,
    shared: Arc<proxy::Shared>,
    digest_key: [u8; 32],
    providers: Providers,
    webhook: Webhook,
    /// Cancelled when this instance is removed from the ledger. That stops its periodic tasks.
    left: CancellationToken,
    _locks: [LockFile; 2],
}

impl Daemon {
    /// A view of the home that hosts no session.
    pub async fn without_sessions(settings: Settings) -> Result<Arc<Self>, Error> {
        let daemon = Self {
            ledger: settings.open_ledger()?,
            approver_token: settings.home.approver_token()?,
            settings,
            hosting: None,
            stopping: CancellationToken::new(),
            sessions: Mutex::default(),
        };
        daemon.reap_instances(true).await;
        let _ = daemon.ledger.sweep_calls().await;
        Ok(Arc::new(daemon))
    }

    /// A gate whose control API listens at `control`. A `daemon` is found by other commands.
    pub async fn host(settings: Settings, control: SocketAddr, daemon: bool) -> Result<Arc<Self>, Error> {
        platform::raise_file_limit();
        let home = &settings.home;
        let webhook_key = settings.webhook.as_ref().map(|_| settings.webhook_key()).transpose()?;
        let ledger = settings.open_ledger()?;
        let instance = ledger.instance(format!("http://{control}"), daemon);
        let shared = proxy::Shared {
            leaves: Leaves::new(Authority::open(home)?)?,
            dialer: settings.dialer(),
            spool: Spool::new(home.folder("spool")?, settings.spool_mib.saturating_mul(1 << 20)),
            max_connections: settings.max_connections,
            workers: Workers::start().map_err(|error| Error::Start(error.to_string()))?,
        };
        let locks =
            [home.hold_lock(&Instance::lock_name(&instance.id))?, net::guard_port(home, control.port())?];
        ledger.add_instance(instance.clone(), Vec::new()).await?;
        let hosting = Hosting {
            instance,
            control,
            shared: Arc::new(shared),
            digest_key: home.digest_key()?,
            providers: Providers::default(),
            webhook: Webhook::default(),
            left: CancellationToken::new(),
            _locks: locks,
        };
        let daemon = Arc::new(Self {
            approver_token: home.approver_token()?,
            settings,
            ledger,
            hosting: Some(hosting),
            stopping: CancellationToken::new(),
            sessions: Mutex::default(),
        });
        daemon.reap_instances(false).await;
        if let Some(key) = webhook_key {
            Webhook::start(&daemon, key);
        }
        upkeep::start(&daemon);
        Ok(daemon)
    }

    fn hosting(&self) -> Result<&Hosting, Error> {
        self.hosting.as_ref().ok_or(Error::NoDaemon)
    }

    pub fn instance(&self) -> Option<&Instance> {
        self.hosting.as_ref().map(|hosting| &hosting.instance)
    }

    pub fn is_alive(&self, instance: &Instance) -> bool {
        self.settings.home.is_locked(&Instance::lock_name(&instance.id))
    }

    fn all(&self) -> Vec<Arc<Live>> {
        self.sessions.lock().values().cloned().collect()
    }

    pub fn metrics(&self) -> String {
        let mut open = metrics::Open::default();
        // Under the lock, so that a session which is being removed is counted once.
        let sessions = self.sessions.lock();
        for session in sessions.values().map(|live| &live.gate.session) {
            open.sessions += u64::from(!session.ended.is_cancelled());
            open.requests += session.crossed();
            open.connections += session.connections.count() as u64;
            open.held += session.holding.count() as u64;
            open.sending += session.sending.count() as u64;
        }
        metrics::render(&open, &self.ledger.stats())
    }

    /// A session that this process hosts, and has not finished closing.
    pub fn hosted(&self, id: &str) -> Option<Arc<Live>> {
        self.sessions.lock().get(id).cloned()
    }

    pub async fn live(&self, id: &str) -> Result<Arc<Live>, Error> {
        match self.hosted(id) {
            Some(live) if !live.gate.session.turn.now().is_over() => Ok(live),
            None if self.record(id).await?.is_open() => Err(Error::Elsewhere(id.into())),
            _ => Err(Error::Ended(id.into())),
        }
    }

    pub async fn record(&self, id: &str) -> Result<SessionRecord, Error> {
        match self.hosted(id) {
            Some(live) => Ok(live.gate.session.record()),
            None => {
                let find =
                    async || self.ledger.session(id).await?.ok_or_else(|| Error::NoSuchSession(id.into()));
                let record = find().await?;
                if !record.is_open() || self.settings.home.is_locked(&Instance::lock_name(&record.instance)) {
                    return Ok(record);
                }
                self.reap_instances(false).await;
                find().await
            }
        }
    }

    pub async fn records(&self) -> Result<Vec<SessionRecord>, Error> {
        let stored = self.ledger.sessions(20).await?;
        Ok(stored
            .into_iter()
            .map(|record| self.hosted(&record.id).map_or(record, |live| live.gate.session.record()))
            .collect())
    }

    pub async fn report(&self, id: &str) -> Result<Report, Error> {
        match self.hosted(id) {
            Some(live) => {
                // A client has its answer a moment before the ledger has the outcome.
                live.gate.session.sending.quiet(Duration::ZERO, Duration::from_secs(1)).await;
                Ok(live.gate.report().await)
            }
            None => {
                let (record, add) =
                    (self.record(id).await?, |report: &mut ReportBuilder, write| report.add(&write));
                Ok(self.ledger.fold_writes(id, 0, ReportBuilder::default(), add).await?.finish(record))
            }
        }
    }

    /// Closes every session, and removes this instance from the ledger.
    pub async fn shut_down(self: &Arc<Self>) {
        self.stopping.cancel();
        futures_util::future::join_all(self.all().into_iter().map(|live| self.finish(live, Duration::ZERO)))
            .await;
        if let Some(hosting) = &self.hosting {
            hosting.left.cancel();
            let _ = self.ledger.remove_instance().await;
            hosting.webhook.finish().await;
        }
    }
}
