//! One session's origins. Nothing here is shared with another session: no connection, no TLS ticket.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;

use super::{connector::Connector, cookies::Cookies, origin::Origin};
use crate::{
    gate::Gate,
    model::Target,
    proxy::{Shared, Workers},
};

pub struct Pool {
    connector: Arc<Connector>,
    /// By worker thread too, so that a connection is used only where it is driven.
    origins: Mutex<HashMap<(usize, Target), Arc<Origin>>>,
}

impl Pool {
    pub fn new(gate: Arc<Gate>, shared: Arc<Shared>) -> Self {
        Self { connector: Arc::new(Connector::new(gate, shared)), origins: Mutex::default() }
    }

    pub fn origin(&self, target: &Target) -> Arc<Origin> {
        let mut origins = self.origins.lock();
        let entry = origins.entry((Workers::current(), target.clone()));
        entry.or_insert_with(|| Origin::new(target.clone(), self.connector.clone())).clone()
    }

    pub(super) fn cookies(&self) -> &Cookies {
        &self.connector.cookies
    }

    pub fn sweep(&self) {
        self.origins.lock().retain(|_, origin| origin.sweep() || Arc::strong_count(origin) > 1);
    }
}
