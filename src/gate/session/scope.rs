//! Tells apart the writes of tests that run at the same time. Each worker of a suite has a proxy port to
//! itself, and runs one test at a time on it.

use std::{sync::Arc, time::Duration};

use arc_swap::ArcSwap;

use super::Activity;
use crate::sys::random;

/// How long a test's connections get to close. A browser context that outlives the test keeps its own open.
const TO_CLOSE: Duration = Duration::from_millis(300);
const TO_RECORD: Duration = Duration::from_secs(5);

/// The writes that arrive on a worker's port between two changes of scope.
pub struct Scope {
    pub id: String,
    pub worker: Arc<str>,
    /// The mark of its writes, in place of the session's.
    pub name: Option<String>,
    pub simulates: bool,
    /// Its part of the session's `writing`.
    pub writing: Activity,
    /// The connections that were opened during it.
    pub connections: Activity,
}

impl Scope {
    fn new(worker: Arc<str>, name: Option<String>, simulates: bool) -> Arc<Self> {
        let (writing, connections) = Default::default();
        Arc::new(Self { id: random::id("sc"), worker, name, simulates, writing, connections })
    }
}

pub struct Worker(ArcSwap<Scope>);

impl Worker {
    pub fn new(name: &str) -> Self {
        Self(ArcSwap::new(Scope::new(name.into(), None, false)))
    }

    pub fn scope(&self) -> Arc<Scope> {
        self.0.load_full()
    }

    /// Ends the current scope, once what its clients have sent is on record.
    pub async fn begin_scope(&self, name: Option<String>, simulates: bool) -> Arc<Scope> {
        let earlier = self.scope();
        earlier.connections.quiet(Duration::ZERO, TO_CLOSE).await;
        let scope = Scope::new(earlier.worker.clone(), name, simulates);
        self.0.store(scope.clone());
        earlier.writing.quiet(Duration::ZERO, TO_RECORD).await;
        scope
    }
}
