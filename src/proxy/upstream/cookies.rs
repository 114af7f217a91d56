//! Follows the cookies that sites set, so that a staged request is sent with their current values.
//!
//! Several clients may share a session, so there is no jar. A value is replaced only by what a site gave
//! to a request that had that value, or one that descends from it.

use std::{
    collections::HashMap,
    hash::{BuildHasher, RandomState},
};

use cookie::Cookie;
use http::{HeaderMap, HeaderValue, header, request::Parts};
use parking_lot::Mutex;

use crate::model::{Scheme, Target};

const MAX_COOKIES: usize = 1000;
const MAX_VALUES: usize = 200_000;

#[derive(Default)]
pub struct Cookies {
    hasher: RandomState,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    cookies: Vec<Current>,
    /// For the hash of each domain, name and value that has been seen: which cookie it is.
    by_value: HashMap<u64, usize>,
}

struct Current {
    /// `None` once the site has removed it.
    value: Option<String>,
    /// As it was first set.
    first: Cookie<'static>,
    domain: String,
    /// The client that it was given to, if that had no cookie of this name.
    new_to: Option<u64>,
}

fn sent(headers: &HeaderMap) -> impl Iterator<Item = &str> {
    let lines =
        headers.get_all(header::COOKIE).into_iter().filter_map(|line| str::from_utf8(line.as_bytes()).ok());
    lines.flat_map(|line| line.split(';')).map(str::trim).filter(|crumb| !crumb.is_empty())
}

fn domains(host: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(host), |name| Some(name.split_once('.')?.1))
}

impl Cookies {
    pub fn count(&self) -> usize {
        self.known.lock().cookies.len()
    }

    fn client(&self, request: &HeaderMap) -> u64 {
        self.hasher.hash_one([header::USER_AGENT, header::AUTHORIZATION].map(|name| request.get(name)))
    }

    pub fn note(&self, target: &Target, request: &HeaderMap, response: &HeaderMap) {
        let lines = response.get_all(header::SET_COOKIE).into_iter().filter_map(|line| line.to_str().ok());
        for set in lines.filter(|line| line.len() <= 8192).filter_map(|line| Cookie::parse(line).ok()) {
            let (host, mut known) = (target.host.bare(), self.known.lock());
            let domain = set.domain().map_or(host.clone(), str::to_ascii_lowercase);
            let has_expired = match set.max_age() {
                Some(age) => !age.is_positive(),
                None => set.expires_datetime().is_some_and(|time| time <= std::time::SystemTime::now()),
            };
            let key = |value: &str| self.hasher.hash_one((&domain, set.name(), value));
            let old = sent(request).find_map(|crumb| crumb.strip_prefix(set.name())?.strip_prefix('='));
            let at =
                old.and_then(|old| known.by_value.get(&key(old)).copied()).unwrap_or(known.cookies.len());
            if at >= MAX_COOKIES || !domains(&host).any(|own| own == domain) {
                continue;
            }
            if at == known.cookies.len() {
                let (first, new_to) = (set.clone().into_owned(), old.is_none().then(|| self.client(request)));
                known.cookies.push(Current { value: None, first, domain: domain.clone(), new_to });
            }
            let value = (!has_expired).then(|| set.value());
            known.cookies[at].value = value.map(str::to_owned);
            let room = MAX_VALUES.saturating_sub(known.by_value.len());
            known.by_value.extend(old.into_iter().chain(value).take(room).map(|value| (key(value), at)));
        }
    }

    /// `since` is the [`Self::count`] of when the request was made.
    pub fn renew(&self, target: &Target, head: &mut Parts, since: usize) {
        let (host, known, client) = (target.host.bare(), self.known.lock(), self.client(&head.headers));
        let renewed = |crumb: &str| {
            let (name, value) = crumb.split_once('=').unwrap_or((crumb, ""));
            let key = |domain: &str| self.hasher.hash_one((domain, name, value));
            match domains(&host).find_map(|domain| known.by_value.get(&key(domain))) {
                Some(&at) => known.cookies[at].value.as_ref().map(|value| format!("{name}={value}")),
                None => Some(crumb.to_owned()),
            }
        };
        let mut crumbs: Vec<_> = sent(&head.headers).filter_map(renewed).collect();
        for Current { value, first, domain, new_to } in known.cookies.iter().skip(since).rev() {
            let is_sent_here = (*domain == host
                || (first.domain().is_some() && domains(&host).any(|it| it == domain)))
                && head.uri.path().starts_with(first.path().unwrap_or("/"))
                && (first.secure() != Some(true)
                    || target.scheme == Scheme::Https
                    || target.host.is_loopback());
            let is_missing = !crumbs.iter().any(|crumb| crumb.split('=').next() == Some(first.name()));
            let value = value.as_ref().filter(|_| *new_to == Some(client) && is_sent_here && is_missing);
            crumbs.extend(value.map(|value| format!("{}={value}", first.name())));
        }
        if !crumbs.iter().eq(sent(&head.headers)) {
            set(&mut head.headers, &crumbs);
        }
    }
}

/// Leaves out the cookies that are not wanted.
pub fn retain(headers: &mut HeaderMap, is_wanted: impl Fn(&str) -> bool) {
    let crumbs: Vec<_> = sent(headers).filter(|crumb| is_wanted(crumb)).map(str::to_owned).collect();
    set(headers, &crumbs);
}

fn set(headers: &mut HeaderMap, crumbs: &[String]) {
    match HeaderValue::try_from(crumbs.join("; ")).ok().filter(|line| !line.is_empty()) {
        Some(line) => drop(headers.insert(header::COOKIE, line)),
        None => drop(crate::proxy::headers::take(headers, &header::COOKIE)),
    }
}
