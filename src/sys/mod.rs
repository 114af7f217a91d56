//! The operating system: processes, files, the home, and dialling.

pub mod home;
pub mod net;
pub mod platform;
pub mod random;
pub mod signals;
