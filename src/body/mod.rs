//! Bodies: decompressing, summarising, parsing and spooling them.

pub mod cutter;
pub mod decompress;
pub mod spool;
pub mod strict;
