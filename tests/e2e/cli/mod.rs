//! Commands that need no running session.

pub mod doctor;
pub mod manual;
pub mod output;
mod plan;
