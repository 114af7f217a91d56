//! The workers of a suite, each with a proxy port of its own, and the scopes that they begin there.

use std::sync::Arc;

use super::{
    Daemon, Error, Live,
    wire::{BeginScope, MAX_MARK_LENGTH, ScopeBegun},
};
use crate::{gate::session::Scope, model::Mode, proxy::Proxy};

const MAX_WORKERS: usize = 256;

impl Daemon {
    pub async fn begin_scope(&self, id: &str, request: BeginScope) -> Result<ScopeBegun, Error> {
        let (live, BeginScope { worker, name, simulate }) = (self.live(id).await?, request);
        if name.iter().chain([&worker]).any(|name| name.chars().count() > MAX_MARK_LENGTH) {
            return Err(Error::Invalid(format!("a name has at most {MAX_MARK_LENGTH} characters")));
        }
        let mode = live.gate.session.rules().mode();
        if simulate && mode != Mode::Rehearse {
            return Err(Error::Invalid(format!(
                "only a rehearsal simulates, and this session is in mode {mode}"
            )));
        } else if simulate {
            live.gate.start_simulating();
        }
        let (proxy, seq) = (live.proxy_for(worker)?, self.ledger.last_seq().await?);
        let worker = proxy.worker.as_ref().expect("it was made for a worker");
        let id = worker.begin_scope(name, simulate).await.id.clone();
        Ok(ScopeBegun { id, proxy: proxy.url(), seq })
    }
}

impl Live {
    fn proxy_for(&self, worker: String) -> Result<Arc<Proxy>, Error> {
        let mut workers = self.workers.lock();
        if let Some(proxy) = workers.get(&worker) {
            return Ok(proxy.clone());
        } else if workers.len() >= MAX_WORKERS {
            return Err(Error::Invalid(format!("a session has at most {MAX_WORKERS} workers")));
        }
        let proxy = self.proxy()?.for_worker(&worker);
        let proxy = proxy.map_err(|error| Error::Start(format!("can't listen for a worker: {error}")))?;
        self.listen_in_jail(&proxy).inspect_err(|_| proxy.close())?;
        self.gate.session.edit(|record| record.worker_proxies.push(proxy.url()));
        Ok(workers.entry(worker).or_insert(proxy).clone())
    }

    /// The session's own, and those of its workers.
    pub(super) fn proxies(&self) -> Vec<Arc<Proxy>> {
        self.proxy.iter().chain(self.workers.lock().values()).cloned().collect()
    }

    /// The scope with this id, unless it has ended.
    pub(super) fn scope(&self, id: &str) -> Option<Arc<Scope>> {
        let workers = self.workers.lock();
        workers.values().filter_map(|proxy| Some(proxy.worker.as_ref()?.scope())).find(|scope| scope.id == id)
    }
}
