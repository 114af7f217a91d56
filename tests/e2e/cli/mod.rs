//! Commands that need no session.

pub mod doctor;
pub mod manual;
