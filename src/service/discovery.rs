//! Finds the gate that a command is for, and the credential to show it.

use std::net::Ipv4Addr;

use super::{control, control::Client, daemon::Daemon, failure::Failure, settings::Settings};
use crate::{ledger::Instance, sys::home::Home};

pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// Whoever can read the home is an approver, unless they were given a token.
pub fn token(home: &Home) -> Result<String, Failure> {
    variable("WRITEGATE_TOKEN").map_or_else(|| Ok(home.approver_token()?), Ok)
}

/// The gate that `WRITEGATE_URL` names.
fn named(settings: &Settings) -> Result<Option<Client>, Failure> {
    let Some(url) = variable("WRITEGATE_URL") else { return Ok(None) };
    let address = Client::address_in(&url)
        .ok_or_else(|| Failure::usage("WRITEGATE_URL must be on loopback, such as http://127.0.0.1:8790"))?;
    Ok(Some(Client::at(address, token(&settings.home)?)))
}

/// Which running gate a command needs. This is an enum because a future that holds an async closure can't be
/// spawned.
enum Wanted<'a> {
    /// No running gate: this process answers from the ledger.
    LedgerOnly,
    Any,
    Daemon,
    OwnerOf(&'a str),
}

impl Wanted<'_> {
    async fn fits(&self, here: &Daemon, instance: &Instance) -> bool {
        match self {
            Self::LedgerOnly => false,
            Self::Any => true,
            Self::Daemon => instance.daemon,
            Self::OwnerOf(id) => here
                .record(id)
                .await
                .is_ok_and(|session| session.is_open() && session.instance == instance.id),
        }
    }
}

/// The first gate of this home that fits, or else the ledger alone.
async fn find(wanted: Wanted<'_>) -> Result<Client, Failure> {
    let settings = Settings::load()?;
    if let Some(client) = named(&settings)? {
        return Ok(client);
    }
    let (token, here) = (token(&settings.home)?, Daemon::without_sessions(settings).await?);
    for instance in here.ledger.instances().await? {
        if let Some(address) = Client::address_in(&instance.url)
            && here.is_alive(&instance)
            && wanted.fits(&here, &instance).await
        {
            return Ok(Client::at(address, token));
        }
    }
    Ok(Client::here(here, token))
}

/// The ledger of this home, whatever `WRITEGATE_URL` says.
pub async fn in_home(settings: Settings) -> Result<Client, Failure> {
    let token = token(&settings.home)?;
    Ok(Client::here(Daemon::without_sessions(settings).await?, token))
}

/// A client for requests that the ledger alone can answer, so that no gate has to be running.
pub async fn any() -> Result<Client, Failure> {
    find(Wanted::LedgerOnly).await
}

pub async fn daemon() -> Result<Client, Failure> {
    // A script that has just started one in the background must not have to sleep.
    for _ in 0..10 {
        let client = find(Wanted::Daemon).await?;
        if client.is_remote() {
            return Ok(client);
        }
        tokio::time::sleep(std::time::Duration::from_millis(100)).await;
    }
    Err(crate::service::daemon::Error::NoDaemon.into())
}

/// The daemon, or else any gate that is running.
pub async fn running() -> Result<Option<Client>, Failure> {
    let daemon = find(Wanted::Daemon).await?;
    let gate = if daemon.is_remote() { daemon } else { find(Wanted::Any).await? };
    Ok(gate.is_remote().then_some(gate))
}

/// A client of the gate that hosts this session, which may be a `run`'s. If none does, the ledger answers.
pub async fn of_session(id: &str) -> Result<Client, Failure> {
    find(Wanted::OwnerOf(id)).await
}

/// Runs `work` with the gate that `WRITEGATE_URL` names, or else with one in this process.
pub async fn with_own<T>(
    settings: Settings,
    work: impl AsyncFnOnce(Client) -> Result<T, Failure>,
) -> Result<T, Failure> {
    match named(&settings)? {
        Some(client) => work(client).await,
        None => with_new(settings, work).await,
    }
}

pub async fn with_new<T>(
    settings: Settings,
    work: impl AsyncFnOnce(Client) -> Result<T, Failure>,
) -> Result<T, Failure> {
    let token = token(&settings.home)?;
    let server = control::Server::start(settings, (Ipv4Addr::LOCALHOST, 0).into(), false).await?;
    let done = work(Client::at(server.address, token)).await;
    server.shut_down().await;
    done
}

/// The route of a session, or of something below it. Whatever was typed stays one segment.
pub fn route(collection: &str, id: &str, action: &str) -> String {
    let id = percent_encoding::utf8_percent_encode(
        if id.is_empty() { " " } else { id },
        percent_encoding::NON_ALPHANUMERIC,
    );
    format!("/v1/{collection}/{id}/{action}").trim_end_matches('/').to_owned()
}
