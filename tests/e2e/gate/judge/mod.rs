//! Mode `auto`. The site's log says what was sent, and the mock provider's what reached the model.

mod calibrate;
mod commands;
mod failures;
mod formats;
mod input;
mod ledger;
mod model;
mod order;
mod record;
mod rig;

use model::{FORMATS, MODEL, Model};
use rig::KEY;
pub use rig::Rig;
