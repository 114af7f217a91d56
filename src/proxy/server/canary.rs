//! A write that proves that a browser goes through the gate. It goes nowhere and is not reported.

use std::collections::HashMap;

use http::{Method, Response, StatusCode, request::Parts};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::answer;
use crate::{
    model::{Host, Target},
    proxy::body::Reply,
    sys::random,
};

/// A loopback name, used with TLS on the proxy's own port. The canary passes only if the browser uses the
/// proxy, also for loopback, and trusts the gate's CA. If it fails, it still reaches only this port.
const HOST: &str = "writegate-canary.localhost";
const PAGE: &str = "<!doctype html><link rel=icon href=data:,><script>fetch('', {method: 'POST'})</script>";

pub struct Canaries {
    port: u16,
    expected: Mutex<HashMap<String, oneshot::Sender<bool>>>,
}

impl Canaries {
    pub fn new(port: u16) -> Self {
        Self { port, expected: Mutex::default() }
    }

    pub fn is_canary(target: &Target) -> bool {
        matches!(&target.host, Host::Name(name) if **name == *HOST)
    }

    /// Returns a page for the browser to open, and a channel that tells whether its write came
    /// through the proxy.
    pub fn expect(&self) -> (String, oneshot::Receiver<bool>) {
        let (path, (sender, receiver)) = (format!("/{}", random::id("canary")), oneshot::channel());
        let mut expected = self.expected.lock();
        expected.retain(|_, sender| !sender.is_closed());
        expected.insert(path.clone(), sender);
        (format!("https://{HOST}:{}{path}", self.port), receiver)
    }

    pub(super) fn answer(&self, target: &Target, head: &Parts, is_proxied: bool) -> Option<Response<Reply>> {
        if target.port != self.port || !Self::is_canary(target) {
            return None;
        }
        if head.method == Method::GET {
            return Some(answer::build(StatusCode::OK, "text/html", PAGE.into()));
        }
        if let Some(sender) = self.expected.lock().remove(head.uri.path()) {
            let _ = sender.send(is_proxied);
        }
        Some(answer::plain(StatusCode::FORBIDDEN, "the canary was caught"))
    }
}
