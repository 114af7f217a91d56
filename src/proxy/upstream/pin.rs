//! NTLM and Negotiate authenticate a connection, not a request. A client that uses them gets
//! private origin connections, which close when its own connection does.

use std::sync::{Arc, OnceLock};

use http::{HeaderMap, header::AUTHORIZATION};
use parking_lot::Mutex;

use super::origin::Origin;

const MAX_PINS: usize = 16;

/// The private origins of one client's connection.
#[derive(Default)]
pub struct Pins(OnceLock<Mutex<Vec<Arc<Origin>>>>);

impl Pins {
    /// The pool for a request with these headers: `shared`, or this client's private copy of it.
    pub fn origin(&self, shared: Arc<Origin>, headers: &HeaderMap) -> Arc<Origin> {
        let signs_in = signs_the_connection_in(headers);
        if !signs_in && self.0.get().is_none() {
            return shared;
        }
        let mut pins = self.0.get_or_init(Mutex::default).lock();
        match pins.iter().find(|pin| pin.target == shared.target) {
            Some(pin) => pin.clone(),
            None if signs_in => {
                let pin = shared.private();
                pins.truncate(MAX_PINS - 1);
                pins.insert(0, pin.clone());
                pin
            }
            None => shared,
        }
    }
}

fn signs_the_connection_in(headers: &HeaderMap) -> bool {
    let values = headers.get_all(AUTHORIZATION).into_iter();
    let mut schemes = values.filter_map(|value| value.as_bytes().split(u8::is_ascii_whitespace).next());
    schemes.any(|scheme| {
        ["NTLM", "Negotiate", "Kerberos"].iter().any(|name| scheme.eq_ignore_ascii_case(name.as_bytes()))
    })
}
