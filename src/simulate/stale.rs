//! Which reads of the site would have shown a write that was not sent.

use std::collections::HashSet;

use parking_lot::RwLock;

use super::names;
use crate::{
    model::{Action, Channel, Target},
    redact::is_id,
};

const MAX_KEPT: usize = 1000;
/// Segments that all of an API's paths share.
const COMMON: [&str; 4] = ["api", "rest", "admin", "app"];
const ASSETS: [&str; 12] =
    ["js", "mjs", "css", "map", "png", "jpg", "gif", "svg", "ico", "webp", "woff", "woff2"];

/// The kinds of thing that have been written at each site. The empty name stands for the site itself.
#[derive(Default)]
pub(super) struct Written(RwLock<HashSet<(Target, String)>>);

impl Written {
    pub fn note(&self, write: &Action) {
        let mut written = self.0.write();
        if written.len() < MAX_KEPT {
            written.extend(kinds(write).chain([String::new()]).map(|kind| (write.target.clone(), kind)));
        }
    }

    /// A page may show anything, and so may a read whose question is in its body.
    pub fn bears_on(&self, read: &Action) -> bool {
        let written = self.0.read();
        let is_an_asset = || read.path.rsplit_once('.').is_some_and(|(_, ending)| ASSETS.contains(&ending));
        // Once nothing more is noted, any read may be of something that was written.
        let has = |kind: String| written.len() >= MAX_KEPT || written.contains(&(read.target.clone(), kind));
        if written.is_empty() || read.channel == Channel::Socket || read.method == "OPTIONS" || is_an_asset()
        {
            return false;
        }
        if read.is_navigation() || read.has_body { has(String::new()) } else { kinds(read).any(has) }
    }
}

/// The last two names in its path.
fn kinds(action: &Action) -> impl Iterator<Item = String> + use<> {
    let route = names::route_of(action);
    let is_a_version = |name: &str| name.trim_start_matches('v').parse::<f32>().is_ok();
    let is_telling =
        |name: &&str| !(name.is_empty() || is_id(name) || is_a_version(name) || COMMON.contains(name));
    let named = route.rsplit('/').filter(is_telling).take(2);
    Vec::from_iter(named.map(|name| names::singular(&name[..name.floor_char_boundary(100)]))).into_iter()
}

#[cfg(test)]
mod tests {
    use http::HeaderMap;

    use super::*;
    use crate::model::Scheme;

    #[test]
    fn past_the_limit_any_read_may_be_of_something_written() {
        let (target, headers) = (&Target::parse(Scheme::Https, "shop.test").unwrap(), &HeaderMap::new());
        let channel = Channel::Http;
        let read =
            Action { channel, method: "GET", target, path: "/orders", query: None, headers, has_body: false };
        let written = Written::default();
        let write = |path: &str| written.note(&Action { method: "POST", path, ..read });
        write("/notes");
        assert!(!written.bears_on(&read));

        let words = ('a'..='z').flat_map(|one| ('a'..='z').map(move |two| format!("{one}{two}")));
        words.for_each(|word| write(&format!("/{word}-list/{word}-item")));
        write("/orders");

        assert!(written.bears_on(&read));
        assert!(written.0.read().len() <= MAX_KEPT + 2);
    }
}
