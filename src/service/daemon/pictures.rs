//! `--pictures`: a picture of the page for each write that waits. It can't be masked, so it stays in memory, and only
//! until the write is decided.

use std::{collections::HashMap, sync::Arc};

use super::Live;
use crate::{
    ledger::Ledger,
    model::{State, Write},
};

/// Later writes of a job have none.
const MAX_PICTURES: usize = 200;

impl Live {
    pub fn picture(&self, write: &str) -> Option<Arc<str>> {
        self.pictures.lock().get(write).cloned()
    }

    /// Runs until the session ends.
    pub(super) async fn keep_pictures(self: Arc<Self>, ledger: Ledger) {
        let (session, mut follower) = (&self.gate.session, ledger.follow(&self.gate.session.id));
        let mut waiting = std::collections::HashSet::new();
        while !session.ended.is_cancelled() {
            let events = follower.next().await;
            // Writes that come together share the picture of their page.
            let mut by_page = HashMap::new();
            for write in &events {
                if !matches!(write.state, State::Held | State::Staged) {
                    waiting.remove(&write.id);
                    self.pictures.lock().remove(&write.id);
                } else if waiting.insert(write.id.clone())
                    && waiting.len() <= MAX_PICTURES
                    && let Some(page) = page_of(write)
                {
                    if !by_page.contains_key(page) {
                        by_page.insert(page, self.take_picture(page).await);
                    }
                    self.pictures
                        .lock()
                        .extend(by_page[page].clone().map(|picture| (write.id.clone(), picture)));
                }
            }
        }
        self.pictures.lock().clear();
    }

    async fn take_picture(&self, page: &str) -> Option<Arc<str>> {
        let masker = self.gate.session.masker();
        for cdp in self.watchers() {
            if let Ok(Some(picture)) =
                cdp.picture(|url| masker.url(url.split('#').next().unwrap_or(url)) == page).await
            {
                return Some(picture.into());
            }
        }
        None
    }
}

/// A staged navigation has been answered, so its page is gone.
fn page_of(write: &Write) -> Option<&str> {
    write.source.url.as_deref().filter(|_| !(write.staged && write.navigation))?.split('#').next()
}
