//! What people see: the terminal, pages and the console.

pub mod html;
pub mod plot;
pub mod terminal;
