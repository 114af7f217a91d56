pub mod ca;
mod dispatch;
mod fidelity;
pub mod limits;
mod parent;
mod refusal;
mod relay;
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
