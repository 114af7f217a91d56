//! How a page comes to act as an approver.
//!
//! The owner's token never reaches a browser. An approver asks for a ticket, which a link carries in its fragment, and
//! the page trades that, once, for a key. A ticket lives in this process's memory. A key is signed with the owner's
//! token, so it outlasts a restart.

use std::{
    collections::VecDeque,
    time::{Duration, Instant, UNIX_EPOCH},
};

use aws_lc_rs::{constant_time::verify_slices_are_equal, hmac};
use http::Method;
use parking_lot::Mutex;

use super::Caller;
use crate::{
    service::daemon::{Daemon, wire::Token},
    sys::random,
};

const TICKET_LIFE: Duration = Duration::from_secs(300);
const MAX_TICKETS: usize = 256;
/// An open page trades its key for a new one long before.
const KEY_LIFE: Duration = Duration::from_secs(12 * 3600);
const KEY_PREFIX: &str = "wg_console.";

static TICKETS: Mutex<Tickets> = Mutex::new(Tickets(VecDeque::new()));

/// Whom a ticket or a key stands for.
#[derive(Debug, PartialEq)]
pub enum Holder {
    Owner,
    /// By the digest of their token, so that revoking it ends their keys.
    Named(String),
}

impl Holder {
    pub fn of(approver: &Caller) -> Self {
        approver.named().map_or(Self::Owner, |grant| Self::Named(grant.digest.clone()))
    }
}

struct Tickets(VecDeque<(String, Instant, Holder)>);

impl Tickets {
    fn make(&mut self, holder: Holder, now: Instant) -> Token {
        let token = hex::encode(random::bytes::<24>());
        self.0.truncate(MAX_TICKETS - 1);
        self.0.push_front((token.clone(), now, holder));
        Token { token }
    }

    fn spend(&mut self, token: &str, now: Instant) -> Option<Holder> {
        let at = self.0.iter().position(|(secret, made, _)| {
            verify_slices_are_equal(secret.as_bytes(), token.as_bytes()).is_ok() && now - *made < TICKET_LIFE
        })?;
        self.0.remove(at).map(|(.., holder)| holder)
    }
}

pub fn issue(holder: Holder) -> Token {
    TICKETS.lock().make(holder, Instant::now())
}

/// `None` if the ticket has been used, or is too old.
pub fn spend(ticket: &str) -> Option<Holder> {
    TICKETS.lock().spend(ticket, Instant::now())
}

pub fn key_for(daemon: &Daemon, holder: &Holder) -> Token {
    Token { token: sign(&daemon.approver_token, holder, now() + KEY_LIFE) }
}

pub fn holder_of_key(daemon: &Daemon, key: &str) -> Option<Holder> {
    verify(&daemon.approver_token, key, now())
}

fn now() -> Duration {
    UNIX_EPOCH.elapsed().unwrap_or_default()
}

fn sign(secret: &str, holder: &Holder, expires: Duration) -> String {
    let digest = if let Holder::Named(digest) = holder { digest } else { "" };
    let claims = format!("{KEY_PREFIX}{}.{digest}", expires.as_secs());
    let signature = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()), claims.as_bytes());
    format!("{claims}.{}", hex::encode(signature))
}

fn verify(secret: &str, key: &str, now: Duration) -> Option<Holder> {
    let mut parts = key.strip_prefix(KEY_PREFIX)?.split('.');
    let (expires, digest) = (Duration::from_secs(parts.next()?.parse().ok()?), parts.next()?);
    let holder = if digest.is_empty() { Holder::Owner } else { Holder::Named(digest.into()) };
    verify_slices_are_equal(sign(secret, &holder, expires).as_bytes(), key.as_bytes()).ok()?;
    (now < expires).then_some(holder)
}

/// A key does what the console does. It can't, say, start a browser or make a token.
pub fn key_reaches(method: &Method, path: &str) -> bool {
    let segments: Vec<_> = path.split('/').skip(2).collect();
    method == Method::GET
        || matches!(segments[..], ["writes" | "console", ..] | ["sessions", _, "gate" | "job"])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ticket_works_once_and_in_time() {
        let (mut tickets, now) = (Tickets(VecDeque::new()), Instant::now());
        let Token { token } = tickets.make(Holder::Owner, now);
        assert_eq!(tickets.spend(&token, now + TICKET_LIFE), None);
        assert_eq!(tickets.spend("", now), None);
        assert_eq!(tickets.spend(&token, now + TICKET_LIFE / 2), Some(Holder::Owner));
        assert_eq!(tickets.spend(&token, now + TICKET_LIFE / 2), None);
    }

    #[test]
    fn a_key_holds_unchanged_in_its_home_until_it_expires() {
        let (ann, at) = (Holder::Named("ab".into()), Duration::from_secs);
        let key = sign("home", &ann, at(100));
        assert_eq!(verify("home", &key, at(99)), Some(ann));
        assert_eq!(verify("home", &key, at(100)), None);
        assert_eq!(verify("other", &key, at(99)), None);
        for forged in [key.replace(".ab.", ".."), key.replace(".100.", ".200."), format!("{key}.")] {
            assert_eq!(verify("home", &forged, at(99)), None, "{forged}");
        }
    }
}
