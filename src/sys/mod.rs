//! The operating system: processes, files, the home, and dialling.

pub mod home;
pub mod net;
pub mod platform;
mod process;
pub mod random;
pub mod running;
pub mod runtime;
pub mod signals;
pub mod text;
