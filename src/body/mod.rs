//! Bodies: storing them within a budget, decompressing, summarising, parsing and identifying them.

pub mod budget;
pub mod buffer;
pub mod compare;
pub mod cutter;
pub mod decode;
pub mod decompress;
pub mod headers;
pub mod identity;
pub mod names;
pub mod overrides;
pub mod spool;
pub mod strict;
