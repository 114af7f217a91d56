//! Commands that need no session.

pub mod doctor;
pub mod manual;
pub mod output;
