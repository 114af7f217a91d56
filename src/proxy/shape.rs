//! How a client opens a connection. The gate opens its own connections for that client in the same way.

use std::sync::Arc;

use super::{
    frame::{self, HEAD_BYTES, Head, PREFACE_BYTES},
    hpack::{self, Name},
};
use crate::sys::net::tls::Hello;

const MAX_SETTINGS: usize = 16;

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Shape {
    pub hello: Option<Arc<Hello>>,
    pub preface: Option<Arc<Preface>>,
}

/// An h2 client's frames, up to its first request.
#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub struct Preface {
    pub settings: Vec<(u16, u32)>,
    /// What it added to the connection's window.
    pub window: u32,
    pub first_stream: u32,
    /// Whether the request was exclusive, and its weight less one.
    pub priority: Option<(bool, u8)>,
    pub pseudo_headers: Vec<Pseudo>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pseudo {
    Authority,
    Method,
    Path,
    Scheme,
}

impl Preface {
    /// `None` until the first frame of a request is whole.
    pub fn read(bytes: &[u8]) -> Option<Self> {
        let (mut rest, mut preface) = (bytes.get(PREFACE_BYTES..)?, Self::default());
        loop {
            let head = Head::read(rest)?;
            let payload = head.payload(rest)?;
            match head.kind {
                frame::SETTINGS if preface.settings.is_empty() => {
                    preface.settings = frame::settings(payload).take(MAX_SETTINGS).collect();
                }
                frame::WINDOW_UPDATE if preface.window == 0 => {
                    preface.window = frame::number(payload).unwrap_or(0)
                }
                frame::HEADERS => {
                    let (block, mut at) = (&payload[head.block(payload).unwrap_or_default()], 0);
                    let names = std::iter::from_fn(|| hpack::next_name(block, &mut at));
                    let pseudo_headers = names.map_while(Pseudo::of).take(4).collect();
                    let (first_stream, priority) = (head.stream, head.priority(payload));
                    return Some(Self { first_stream, priority, pseudo_headers, ..preface });
                }
                _ => {}
            }
            rest = &rest[HEAD_BYTES + head.length..];
        }
    }
}

impl Pseudo {
    /// By HPACK's static table, which every encoder uses for these.
    fn of(name: Name) -> Option<Self> {
        let (Name::Entry(index) | Name::Index { index, .. }) = name else { return None };
        match index {
            1 => Some(Self::Authority),
            2 | 3 => Some(Self::Method),
            4 | 5 => Some(Self::Path),
            6 | 7 => Some(Self::Scheme),
            _ => None,
        }
    }
}
