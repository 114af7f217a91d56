//! The requests to end, and the exit code that a shell gives for each.

pub use super::platform::{Reload, Signals};

pub const HUNG_UP: u8 = 129;
pub const INTERRUPTED: u8 = 130;
pub const TERMINATED: u8 = 143;
