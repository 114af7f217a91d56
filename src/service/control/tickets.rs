//! How a page comes to act as an approver.
//!
//! The approver's token never reaches a browser. An approver asks for a ticket, which a link carries in
//! its fragment, and the page trades that, once, for a key. Both live in this process's memory alone.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use aws_lc_rs::constant_time::verify_slices_are_equal;
use http::Method;
use parking_lot::Mutex;

use crate::{service::daemon::wire::Token, sys::random};

static TICKETS: Mutex<Secrets> = Mutex::new(Secrets::lasting(Duration::from_secs(300)));
static KEYS: Mutex<Secrets> = Mutex::new(Secrets::lasting(Duration::MAX));

/// The latest secrets of one kind, each with when it was made.
struct Secrets {
    life: Duration,
    made: VecDeque<(String, Instant)>,
}

impl Secrets {
    const MAX: usize = 256;

    const fn lasting(life: Duration) -> Self {
        Self { life, made: VecDeque::new() }
    }

    fn make(&mut self, now: Instant) -> Token {
        let token = hex::encode(random::bytes::<24>());
        self.made.truncate(Self::MAX - 1);
        self.made.push_front((token.clone(), now));
        Token { token }
    }

    fn find(&self, token: &str, now: Instant) -> Option<usize> {
        self.made.iter().position(|(secret, made)| {
            verify_slices_are_equal(secret.as_bytes(), token.as_bytes()).is_ok() && now - *made < self.life
        })
    }

    fn spend(&mut self, token: &str, now: Instant) -> bool {
        self.find(token, now).and_then(|at| self.made.remove(at)).is_some()
    }
}

pub fn issue() -> Token {
    TICKETS.lock().make(Instant::now())
}

/// `None` if the ticket has been used, or is too old.
pub fn trade(ticket: &str) -> Option<Token> {
    TICKETS.lock().spend(ticket, Instant::now()).then(|| KEYS.lock().make(Instant::now()))
}

pub fn is_key(token: &str) -> bool {
    KEYS.lock().find(token, Instant::now()).is_some()
}

/// A key does what the console does. It can't, say, start a browser or make a token that outlives the gate.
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
        let (life, now) = (Duration::from_secs(5), Instant::now());
        let mut tickets = Secrets::lasting(life);
        let Token { token } = tickets.make(now);
        assert!(!tickets.spend(&token, now + life));
        assert!(!tickets.spend("", now));
        assert!(tickets.spend(&token, now + life / 2));
        assert!(!tickets.spend(&token, now + life / 2));
    }
}
