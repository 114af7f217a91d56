//! The operating system: processes, files, the home, the jail, and dialling.

pub mod home;
pub mod jail;
pub mod net;
pub mod platform;
mod process;
pub mod random;
pub mod runtime;
pub mod signals;
pub mod text;
mod withheld;
