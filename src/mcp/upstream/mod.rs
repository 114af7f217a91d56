//! The real server: started or dialled when it is needed, and again when it has gone.
//!
//! Before 2026-07-28 a server learns once what its client offers, and then keeps that client's roots and asks it
//! questions. So each client that offers anything has a connection of its own, and the others share one.

mod audience;
mod catalog;
mod connection;
mod exchange;
mod inbox;
mod link;
mod remote;
mod server;

use std::{collections::HashMap, ffi::OsString, sync::Arc};

use parking_lot::Mutex;
use serde_json::json;

use self::server::Launcher;
pub use self::{
    audience::is_part_of,
    catalog::Tool,
    connection::Connection,
    exchange::{Error, Undecided},
    link::Link,
    server::Server,
};
use super::{
    LEGACY,
    front::{Client, Greeting, Request, Transport},
};
use crate::credentials::Credentials;

/// How many copies of a command may run. Past that, the one that has been idle longest ends, and starts again if needed.
const MAX_COPIES: usize = 16;
const MAX_LINKS: usize = 4096;
const OFFERS: [&str; 6] = ["sampling", "elicitation", "roots", "tasks", "extensions", "experimental"];

pub struct Upstream {
    launcher: Arc<Launcher>,
    /// Whether all the clients over HTTP share one connection, on which the server is offered nothing.
    is_shared: bool,
    links: Arc<Mutex<HashMap<String, Arc<Link>>>>,
}

impl Upstream {
    pub fn new(
        server: Server,
        variables: Vec<(String, OsString)>,
        credentials: Arc<Credentials>,
        is_shared: bool,
    ) -> Self {
        Self {
            launcher: Launcher { server, variables, credentials }.into(),
            is_shared,
            links: Arc::default(),
        }
    }

    pub(super) fn credentials(&self) -> &Credentials {
        &self.launcher.credentials
    }

    /// The link that a client has had so far, if it has one to itself.
    pub(super) fn own_link(&self, client: &Client) -> Option<Arc<Link>> {
        self.links.lock().get(&client.id).filter(|link| link.is_own).cloned()
    }

    pub(super) fn link_for(&self, request: &Request) -> Arc<Link> {
        let (client, mut greeting) = (&request.client, request.greeting.clone());
        let offers_any = OFFERS.iter().any(|name| greeting.capabilities[name].is_object());
        let key = match client.transport {
            Transport::Stdio => client.id.clone(),
            _ if self.is_shared || !offers_any => {
                greeting = Greeting { version: LEGACY[0], capabilities: json!({}), info: super::own_info() };
                String::new()
            }
            Transport::Session => client.id.clone(),
            Transport::Sessionless => json!([client.caller, greeting.capabilities]).to_string(),
        };
        let mut links = self.links.lock();
        let link = links.get(&key).or_else(|| links.values().find(|link| link.is_modern())).cloned();
        let link = link.unwrap_or_else(|| {
            self.make_room(&mut links);
            let link = Link::new(self.launcher.clone(), greeting, key == client.id);
            if client.transport == Transport::Session && link.is_own {
                self.end_with(client);
            }
            links.entry(key).or_insert(link).clone()
        });
        link.serve(client);
        link
    }

    fn make_room(&self, links: &mut HashMap<String, Arc<Link>>) {
        let is_idle = |link: &&Arc<Link>| Arc::strong_count(link) == 1;
        let running = || links.values().filter(|link| link.is_up());
        if matches!(self.launcher.server, Server::Command(_)) && running().count() >= MAX_COPIES {
            running().filter(is_idle).min_by_key(|link| link.last_used()).inspect(|link| link.stop());
        }
        if links.len() >= MAX_LINKS {
            links.retain(|_, link| !is_idle(&&*link));
        }
    }

    /// The connection lasts while a write of the session is still on it.
    fn end_with(&self, client: &Arc<Client>) {
        let (links, client) = (self.links.clone(), client.clone());
        tokio::spawn(async move {
            client.gone.cancelled().await;
            links.lock().retain(|key, link| *key != client.id || link.is_modern());
        });
    }

    pub async fn close(&self) {
        let links: Vec<_> = self.links.lock().values().filter_map(|link| link.current()).collect();
        futures_util::future::join_all(links.iter().map(|connection| connection.close())).await;
    }
}
