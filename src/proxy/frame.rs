//! As much of h2's framing (RFC 9113) as the proxy reads beside the h2 libraries.

use std::ops::Range;

pub const PREFACE_BYTES: usize = 24;
pub const HEAD_BYTES: usize = 9;

pub const DATA: u8 = 0;
pub const HEADERS: u8 = 1;
pub const RST_STREAM: u8 = 3;
pub const SETTINGS: u8 = 4;
pub const GOAWAY: u8 = 7;
pub const WINDOW_UPDATE: u8 = 8;
pub const CONTINUATION: u8 = 9;

pub const ACK: u8 = 1;
pub const END_HEADERS: u8 = 4;
const PADDED: u8 = 8;
const PRIORITY: u8 = 32;

/// The top bit of a stream's id or a window's increment is reserved.
const LOW_31_BITS: u32 = u32::MAX >> 1;

pub struct Head {
    pub length: usize,
    pub kind: u8,
    pub flags: u8,
    pub stream: u32,
}

impl Head {
    pub fn read(bytes: &[u8]) -> Option<Self> {
        bytes.first_chunk().map(Self::of)
    }

    pub fn of(bytes: &[u8; HEAD_BYTES]) -> Self {
        let [high, middle, low, kind, flags, stream @ ..] = *bytes;
        let length = u32::from_be_bytes([0, high, middle, low]) as usize;
        Self { length, kind, flags, stream: u32::from_be_bytes(stream) & LOW_31_BITS }
    }

    /// The frame's payload, if all of it is in `frame`.
    pub fn payload<'a>(&self, frame: &'a [u8]) -> Option<&'a [u8]> {
        frame.get(HEAD_BYTES..HEAD_BYTES + self.length)
    }

    /// Where the header block lies in the payload of a HEADERS or CONTINUATION frame.
    pub fn block(&self, payload: &[u8]) -> Option<Range<usize>> {
        let has = |flag| self.kind == HEADERS && self.flags & flag != 0;
        let padding = if has(PADDED) { usize::from(*payload.first()?) } else { 0 };
        let start = usize::from(has(PADDED)) + if has(PRIORITY) { 5 } else { 0 };
        payload.len().checked_sub(padding).filter(|end| *end >= start).map(|end| start..end)
    }

    /// Whether a HEADERS frame's stream is exclusive, and its weight less one.
    pub fn priority(&self, payload: &[u8]) -> Option<(bool, u8)> {
        let [first, .., weight] =
            *payload.get(usize::from(self.flags & PADDED != 0)..)?.first_chunk::<5>()?;
        (self.flags & PRIORITY != 0).then_some((first >= 0x80, weight))
    }
}

/// Reads the 31-bit number that the bytes start with.
pub fn number(bytes: &[u8]) -> Option<u32> {
    Some(u32::from_be_bytes(*bytes.first_chunk()?) & LOW_31_BITS)
}

pub fn settings(payload: &[u8]) -> impl Iterator<Item = (u16, u32)> {
    let pair =
        |&[high, low, value @ ..]: &[u8; 6]| (u16::from_be_bytes([high, low]), u32::from_be_bytes(value));
    payload.as_chunks().0.iter().map(pair)
}
