//! One session's origins. Nothing here is shared with another session: no connection, no TLS ticket.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;

use super::{
    connector::Connector,
    cookies::Cookies,
    origin::Origin,
    site::{Seat, Site},
};
use crate::{
    gate::Gate,
    model::Target,
    proxy::{Shared, Workers, shape::Shape},
    sys::net::tls::Hello,
};

pub struct Pool {
    connector: Arc<Connector>,
    sites: Mutex<HashMap<Target, Arc<Site>>>,
    /// By worker thread too, so that a connection is used only where it is driven.
    origins: Mutex<HashMap<(usize, Target, Shape), Arc<Origin>>>,
    last_hello: Mutex<Option<Arc<Hello>>>,
}

impl Pool {
    pub fn new(gate: Arc<Gate>, shared: Arc<Shared>) -> Self {
        Self {
            connector: Arc::new(Connector::new(gate, shared)),
            sites: Mutex::default(),
            origins: Mutex::default(),
            last_hello: Mutex::default(),
        }
    }

    /// A client's connections keep one copy of their hello, unless its extensions come in another order each time.
    pub fn share(&self, hello: Hello) -> Arc<Hello> {
        let mut last = self.last_hello.lock();
        last.take_if(|last| **last != hello || last.extensions != hello.extensions);
        last.get_or_insert_with(|| hello.into()).clone()
    }

    fn site(&self, target: &Target) -> Arc<Site> {
        self.sites.lock().entry(target.clone()).or_insert_with(|| Site::new(target.clone()).into()).clone()
    }

    pub fn origin(&self, target: &Target, shape: Shape) -> Arc<Origin> {
        let mut origins = self.origins.lock();
        let entry = origins.entry((Workers::current(), target.clone(), shape));
        entry
            .or_insert_with_key(|(.., shape)| {
                Origin::new(self.site(target), shape.clone(), self.connector.clone())
            })
            .clone()
    }

    /// `Some` if a client that offers both versions of HTTP is to get HTTP/1, as it would from the site.
    pub async fn seat_for_h1(&self, target: &Target, hello: &Arc<Hello>) -> Option<Seat> {
        let site = (hello.offers(b"h2") && hello.offers(b"http/1.1")).then(|| self.site(target))?;
        site.probe(&self.connector, hello).await;
        site.seat(self.connector.gate.may_hold())
    }

    pub(super) fn cookies(&self) -> &Cookies {
        &self.connector.cookies
    }

    pub fn sweep(&self) {
        self.origins.lock().retain(|_, origin| origin.sweep() || Arc::strong_count(origin) > 1);
        self.sites.lock().retain(|_, site| Arc::strong_count(site) > 1);
    }
}
