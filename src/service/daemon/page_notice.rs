//! `--page-notice`: tells an agent in the page itself that a write was not sent.

use std::sync::Arc;

use super::Live;
use crate::{
    browser::watcher::Notice,
    ledger::Ledger,
    model::Write,
    service::advice::{advice, needs_a_notice},
    ui::{terminal::shortened, words::spaced},
};

/// Of the writes that change together, only the latest are shown.
const MAX_AT_ONCE: usize = 3;

impl Live {
    /// Runs until the session ends.
    pub(super) async fn show_notices(self: Arc<Self>, ledger: Ledger) {
        let (session, mut follower) = (&self.gate.session, ledger.follow(&self.gate.session.id));
        while !session.ended.is_cancelled() {
            let events = follower.next().await;
            let writes: Vec<_> = events.iter().filter(|write| needs_a_notice(write)).collect();
            let notices: Vec<_> = writes.into_iter().rev().take(MAX_AT_ONCE).rev().map(notice).collect();
            for cdp in self.watchers().into_iter().filter(|_| !notices.is_empty()) {
                let notices = notices.clone();
                tokio::spawn(async move { cdp.show_notices(&notices).await });
            }
        }
    }
}

fn notice(write: &Write) -> Notice {
    let (request, state) = (&write.request, spaced(write.state));
    Notice {
        id: write.id.clone(),
        page: write.source.url.clone().unwrap_or_else(|| request.origin().into()),
        request: shortened(&format!("{} {}", request.shown_method(), request.path()), 80),
        words: format!("{state}. {}", advice(write).1),
    }
}
