//! Finds where the names of an h2 header block (RFC 7541) stand, without decoding it.

use std::ops::Range;

/// The name of one field.
#[derive(Debug, PartialEq)]
pub enum Name {
    /// The whole field is the entry with this index.
    Entry(usize),
    /// The name is that of the entry with this index, which ends at `last`.
    Index {
        index: usize,
        last: usize,
    },
    Spelled {
        at: Range<usize>,
        is_huffman: bool,
    },
}

/// Reads the field at `at`, and moves past it. `None` at the end of the block, and where it is malformed.
pub fn next_name(block: &[u8], at: &mut usize) -> Option<Name> {
    let prefix = loop {
        match block.get(*at)? {
            0x80.. => return integer(block, at, 7).map(Name::Entry),
            0x40.. => break 6,
            // A new size for the table.
            0x20.. => drop(integer(block, at, 5)?),
            _ => break 4,
        }
    };
    let name = match integer(block, at, prefix)? {
        0 => Name::Spelled { is_huffman: *block.get(*at)? >= 0x80, at: string(block, at)? },
        index => Name::Index { index, last: *at - 1 },
    };
    string(block, at).and(Some(name))
}

fn integer(block: &[u8], at: &mut usize, prefix: u32) -> Option<usize> {
    let mut next = || block.get(std::mem::replace(at, *at + 1)).map(|&byte| usize::from(byte));
    let full = (1 << prefix) - 1;
    let mut value = next()? & full;
    if value < full {
        return Some(value);
    }
    for shift in [0, 7, 14, 21] {
        let byte = next()?;
        value += (byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}

fn string(block: &[u8], at: &mut usize) -> Option<Range<usize>> {
    let length = integer(block, at, 7)?;
    let start = std::mem::replace(at, *at + length);
    (*at <= block.len()).then_some(start..*at)
}
