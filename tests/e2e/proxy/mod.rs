mod answers;
#[cfg(unix)]
pub mod ca;
#[cfg(feature = "boringssl")]
mod certificates;
mod defences;
mod dispatch;
mod fidelity;
mod http1_sites;
#[cfg(unix)]
pub mod limits;
mod parent;
mod refusal;
mod relay;
mod second_tries;
pub mod socket;
mod stream;
mod target;
mod unparsed;
mod upgrade;
mod upgrade_headers;

use crate::support::{Via, Wire};

/// Each way in, with each way out.
const PAIRINGS: [(Via, Wire); 7] = [
    (Via::Browser, Wire::Plain),
    (Via::H1, Wire::Plain),
    (Via::H1, Wire::H1),
    (Via::H1, Wire::H2),
    (Via::H2, Wire::H1),
    (Via::H2, Wire::H2),
    (Via::Browser, Wire::Both),
];

/// Each way in.
const ENTRANCES: [(Via, Wire); 4] =
    [(Via::Browser, Wire::Plain), (Via::H1, Wire::Plain), (Via::H1, Wire::Both), (Via::H2, Wire::Both)];
