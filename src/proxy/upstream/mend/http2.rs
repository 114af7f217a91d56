//! Follows a site's h2 frames. The library refuses an answer with a connection header or a wrong length, so those
//! headers pass it under other names. An alias is as long as its name, so HPACK's table stays as the site has it.

use std::{
    ops::Range,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU32, Ordering::Relaxed},
    },
};

use http::{HeaderMap, HeaderName, header};

use super::{Mend, Step};
use crate::proxy::{
    frame::{self, HEAD_BYTES, Head},
    headers,
    hpack::{self, Name},
};

/// The least that RFC 9113 asks a site to allow.
const USUAL_STREAMS: u32 = 100;
const MAX_CONCURRENT_STREAMS: u16 = 3;
const ENABLE_CONNECT_PROTOCOL: u16 = 8;
const MAX_WAITING_BYTES: usize = 1 << 20;
/// Half of the smallest usual window.
const BULK_BYTES: usize = 32 << 10;

/// In HPACK's static table, `accept-charset` stands this far before `content-length`, and is as long.
const CONTENT_LENGTH: usize = 28;
const TO_ITS_ALIAS: u8 = 13;

/// A name and its alias, each plain and in HPACK's Huffman code. Each alias but the first is its name backwards.
const ALIASES: [[(&str, &[u8]); 2]; 6] = [
    [
        ("content-length", b"\x21\xea\x49\x6a\x4a\xd4\x16\xa9\x93\x3f"),
        ("accept-charset", b"\x19\x08\x5a\xd2\xb1\x27\x1d\x88\x2a\x7f"),
    ],
    [("connection", b"\x21\xea\xa8\xa4\x49\x8f\x57"), ("noitcennoc", b"\xa8\xe6\x49\x0b\x55\x47\x27")],
    [
        ("keep-alive", b"\xea\x52\xd6\xb0\xe8\x37\x72\xff"),
        ("evila-peek", b"\x2f\x73\x50\x35\xab\x29\x7a\xff"),
    ],
    [
        ("proxy-connection", b"\xae\xc3\xf9\xf4\xb1\x0f\x55\x45\x22\x4c\x7a\xbf"),
        ("noitcennoc-yxorp", b"\xa8\xe6\x49\x0b\x55\x47\x22\xde\xbc\x9e\xca\xff"),
    ],
    [("upgrade", b"\xb6\xb9\xac\x1c\x85"), ("edargpu", b"\x2c\x83\xb2\x6a\xed")],
    [("te", b"\x49\x7f"), ("et", b"\x2a\x7f")],
];

/// What the gate has learnt from the frames of a connection.
pub struct Link {
    pub max_streams: AtomicU32,
    /// The last stream that the site may have processed, by its GOAWAY.
    pub last_stream: AtomicU32,
    /// Whether it offers WebSockets by RFC 8441.
    pub takes_sockets: AtomicBool,
    /// Whether so much data has come that the windows should be widened.
    pub carries_bulk: AtomicBool,
    has_connection_headers: AtomicBool,
    /// It is closed or going away, or it gave a doubtful answer.
    pub is_retired: AtomicBool,
}

impl Link {
    /// Until the site has spoken, it is taken to allow as many streams as on its `earlier` connection.
    pub fn new(earlier: Option<&Self>) -> Self {
        let max_streams = earlier.map_or(USUAL_STREAMS, |link| link.max_streams.load(Relaxed));
        let [takes_sockets, carries_bulk, has_connection_headers, is_retired] = Default::default();
        let (max_streams, last_stream) = (max_streams.clamp(1, USUAL_STREAMS).into(), u32::MAX.into());
        Self { max_streams, last_stream, takes_sockets, carries_bulk, has_connection_headers, is_retired }
    }

    /// Gives an answer its length back, and takes out what stood for connection headers.
    pub fn restore(&self, headers: &mut HeaderMap) {
        if self.has_connection_headers.load(Relaxed) {
            headers::retain(headers, |name| ALIASES[1..].iter().all(|[_, (alias, _)]| name != alias));
        }
        // A few sites do send `Accept-Charset`, which names no number.
        let is_length = |name: &HeaderName, value: &[u8]| {
            name == header::ACCEPT_CHARSET && !value.is_empty() && value.iter().all(u8::is_ascii_digit)
        };
        if headers.contains_key(header::ACCEPT_CHARSET) {
            headers::rename(headers, |name, value| is_length(name, value).then_some(header::CONTENT_LENGTH));
        }
    }
}

pub struct Mender {
    link: Arc<Link>,
    /// What is left of a frame that passes unread.
    left: usize,
    data_bytes: usize,
    has_settings: bool,
}

impl Mender {
    pub fn new(link: Arc<Link>) -> Self {
        Self { link, left: 0, data_bytes: 0, has_settings: false }
    }

    fn note_settings(&mut self, payload: &[u8]) {
        if !std::mem::replace(&mut self.has_settings, true) {
            self.link.max_streams.store(u32::MAX, Relaxed);
        }
        for (id, value) in frame::settings(payload) {
            match id {
                MAX_CONCURRENT_STREAMS => self.link.max_streams.store(value, Relaxed),
                ENABLE_CONNECT_PROTOCOL => self.link.takes_sockets.store(value == 1, Relaxed),
                _ => {}
            }
        }
    }

    /// Returns the length of the frames of one header block. `None` until they are whole.
    fn header_frames(&self, bytes: &mut [u8]) -> Option<usize> {
        let (mut end, mut earlier) = (0, Vec::<Range<usize>>::new());
        let last = loop {
            let head = Head::read(&bytes[end..])?;
            let (payload, start) = (head.payload(&bytes[end..])?, end + HEAD_BYTES);
            let kind = if end == 0 { frame::HEADERS } else { frame::CONTINUATION };
            end = start + head.length;
            // The library refuses what is out of place.
            let Some(block) = head.block(payload).filter(|_| head.kind == kind) else { return Some(end) };
            let block = start + block.start..start + block.end;
            if head.flags & frame::END_HEADERS != 0 {
                break block;
            }
            earlier.push(block);
        };
        if earlier.is_empty() {
            self.disguise(&mut bytes[last]);
        } else {
            let places = || earlier.iter().chain([&last]).cloned().flatten();
            let mut block: Vec<_> = places().map(|at| bytes[at]).collect();
            self.disguise(&mut block);
            places().zip(block).for_each(|(at, byte)| bytes[at] = byte);
        }
        Some(end)
    }

    fn disguise(&self, block: &mut [u8]) {
        let mut at = 0;
        while let Some(name) = hpack::next_name(block, &mut at) {
            match name {
                Name::Index { index: CONTENT_LENGTH, last } if block[last] >= TO_ITS_ALIAS => {
                    block[last] -= TO_ITS_ALIAS
                }
                Name::Spelled { at, is_huffman } => {
                    let spelled = |(plain, huffman): (&'static str, &'static [u8])| {
                        if is_huffman { huffman } else { plain.as_bytes() }
                    };
                    let Some(row) = ALIASES.iter().position(|[name, _]| *spelled(*name) == block[at.clone()])
                    else {
                        continue;
                    };
                    block[at].copy_from_slice(spelled(ALIASES[row][1]));
                    if row > 0 {
                        self.link.has_connection_headers.store(true, Relaxed);
                        self.retire();
                    }
                }
                _ => {}
            }
        }
    }
}

impl Mend for Mender {
    fn step(&mut self, bytes: &mut [u8]) -> Result<Step, &'static str> {
        if self.left == 0 {
            let length = Head::read(bytes).and_then(|head| {
                match head.kind {
                    frame::HEADERS => return self.header_frames(bytes),
                    frame::SETTINGS if head.flags & frame::ACK == 0 => {
                        self.note_settings(head.payload(bytes)?)
                    }
                    frame::GOAWAY => {
                        let last = frame::number(head.payload(bytes)?).filter(|_| head.stream == 0);
                        self.link.last_stream.fetch_min(last.unwrap_or(u32::MAX), Relaxed);
                        self.retire();
                    }
                    frame::DATA if self.data_bytes < BULK_BYTES => {
                        self.data_bytes += head.length;
                        self.link.carries_bulk.store(self.data_bytes >= BULK_BYTES, Relaxed);
                    }
                    _ => {}
                }
                Some(HEAD_BYTES + head.length)
            });
            let Some(length) = length else {
                return (bytes.len() < MAX_WAITING_BYTES)
                    .then_some(Step::Wait)
                    .ok_or("the head of its answer is too large");
            };
            self.left = length;
        }
        let count = self.left.min(bytes.len());
        self.left -= count;
        Ok(Step::Pass(count))
    }

    fn retire(&self) {
        self.link.is_retired.store(true, Relaxed);
    }
}
