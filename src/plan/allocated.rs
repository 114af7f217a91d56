//! Numbers that a site hands out when its page for a new thing opens, before anything is saved.

use super::parts::in_step;
use crate::{model::Write, redact::words};

/// Whether it was sent by a page such as `post-new.php` or `/orders/add`.
pub(super) fn is_from_a_new_page(write: &Write) -> bool {
    let path = write.source.url.as_deref().and_then(|url| url.split(['?', '#']).next()).unwrap_or_default();
    let page = path.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
    words(page).iter().any(|word| ["add", "create", "new"].contains(&word.as_str()))
}

/// The number in each write's URL, if a page for a new thing sent both and the URLs differ only in that
/// number.
pub(super) fn in_urls<'a>(a: &'a Write, b: &'a Write) -> Option<(&'a str, &'a str)> {
    (is_from_a_new_page(a) && a.source.url == b.source.url).then_some(())?;
    let pairs = numbers(&a.request.url, &b.request.url)?;
    pairs.first().copied().filter(|first| pairs.iter().all(|pair| pair == first))
}

/// The numbers in which two texts differ. `None` if they differ in more.
pub(super) fn numbers<'a>(a: &'a str, b: &'a str) -> Option<Vec<(&'a str, &'a str)>> {
    let pairs = in_step(a, b, |byte| byte.is_ascii_alphanumeric())?;
    pairs.iter().all(|(a, b)| a.parse::<u64>().is_ok() && b.parse::<u64>().is_ok()).then_some(pairs)
}
