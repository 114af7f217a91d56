//! What people see: the terminal, pages, the console, and reports for CI.

mod contents;
mod headline;
pub mod html;
pub mod junit;
pub mod markdown;
pub mod plot;
pub mod table;
pub mod terminal;
pub mod words;
