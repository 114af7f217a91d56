//! One session's origins. Nothing here is shared with another session: no connection, no TLS ticket.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;

use super::{connector::WayOut, origin::Origin};
use crate::{
    gate::Gate,
    model::Target,
    proxy::{Shared, Workers},
};

pub struct Pool {
    way_out: Arc<WayOut>,
    /// By worker thread too, so that a connection is used only where it is driven.
    origins: Mutex<HashMap<(usize, Target), Arc<Origin>>>,
}

impl Pool {
    pub fn new(gate: Arc<Gate>, shared: Arc<Shared>) -> Self {
        Self { way_out: Arc::new(WayOut::new(gate, shared)), origins: Mutex::default() }
    }

    pub fn origin(&self, target: &Target) -> Arc<Origin> {
        let mut origins = self.origins.lock();
        let entry = origins.entry((Workers::current(), target.clone()));
        entry.or_insert_with(|| Origin::new(target.clone(), self.way_out.clone())).clone()
    }

    pub fn sweep(&self) {
        self.origins.lock().retain(|_, origin| origin.sweep() || Arc::strong_count(origin) > 1);
    }
}
