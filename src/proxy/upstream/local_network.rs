//! Chromium keeps a public page from reaching local addresses, but behind a proxy it sees no address. So the gate does it.

use std::{
    collections::HashSet,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use http::{HeaderMap, header::CONTENT_SECURITY_POLICY};
use parking_lot::Mutex;

use crate::model::{Action, Scheme, Target};

/// Once this many are known, any site but the request's own counts as public.
const MAX_SITES: usize = 10_000;

/// The sites that were reached at a public address, or that asked to be treated so.
#[derive(Default)]
pub struct PublicSites {
    any: AtomicBool,
    all: Mutex<HashSet<Target>>,
}

/// A page that may not reach a local address. `None` if it has hidden its origin.
pub struct PublicPage(pub Option<Target>);

impl PublicSites {
    pub fn note(&self, target: &Target) {
        let mut all = self.all.lock();
        if all.len() < MAX_SITES {
            all.insert(target.clone());
        }
        self.any.store(true, Relaxed);
    }

    pub fn note_answer(&self, target: &Target, headers: &HeaderMap) {
        let policies = headers.get_all(CONTENT_SECURITY_POLICY).into_iter();
        let mut directives = policies.flat_map(|policy| policy.as_bytes().split(|byte| b";,".contains(byte)));
        if directives.any(|directive| directive.trim_ascii().eq_ignore_ascii_case(b"treat-as-public-address"))
        {
            self.note(target);
        }
    }

    /// Returns the public page that made this request to a local address, if the request must be refused. As in
    /// Chromium, a page may open such an address in a tab, and may read its own site unless DNS rebinding is possible.
    pub fn page_behind(&self, action: &Action) -> Option<PublicPage> {
        let is_a_tab =
            || action.is_navigation() && action.header("sec-fetch-dest").is_none_or(|it| it == "document");
        if !self.any.load(Relaxed) || !action.is_from_a_browser() || is_a_tab() {
            return None;
        }
        let named = |header| Target::of_url(&action.header(header)?.parse().ok()?);
        let Some(page) = named("origin").or_else(|| named("referer")) else {
            return (action.header("origin") == Some("null")).then_some(PublicPage(None));
        };
        let is_proven =
            page.scheme == Scheme::Https || page.host.is_loopback() || page.host.is_within("localhost");
        let all = self.all.lock();
        let is_public = all.contains(&page) || (all.len() >= MAX_SITES && page != *action.target);
        (is_public && !(is_proven && page == *action.target)).then_some(PublicPage(Some(page)))
    }
}
