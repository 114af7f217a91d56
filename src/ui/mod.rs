//! What people see: the terminal, pages and the console.

mod contents;
mod headline;
pub mod html;
pub mod plot;
pub mod table;
pub mod terminal;
