//! What the targets of `tests/fuzz` run. Each takes any bytes, and panics on a finding.

mod answers;
mod cdp;
mod cutter;
mod decoding;
mod guesses;
mod masking;
mod mending;
mod messages;
mod openings;
mod paths;
mod protocols;
mod scrubbing;
mod sniff;
mod sockets;
mod swapping;
mod varying;

use std::{
    io,
    pin::Pin,
    task::{Context, Poll},
};

use memchr::memmem;
use tokio::io::{AsyncRead, ReadBuf};

pub use self::{
    answers::answers, cdp::cdp, cutter::cutter, decoding::decoding, guesses::guesses, masking::masking,
    mending::mending, messages::messages, openings::openings, paths::paths, protocols::protocols,
    scrubbing::scrubbing, sniff::sniff, sockets::sockets, swapping::swapping, varying::varying,
};

/// Repeats what stands between two `^^` until it is about as long as one of `sizes`, so that a short
/// input reaches a limit. The next byte picks the size.
fn stretch(data: &[u8], sizes: &[usize]) -> Vec<u8> {
    let stretched = split(data, b"^^").and_then(|(before, rest)| {
        let (unit, rest) = split(rest, b"^^")?;
        let (&pick, after) = rest.split_first()?;
        let count = sizes[usize::from(pick) % sizes.len()].checked_div(unit.len())?;
        Some([before, &unit.repeat(count), after].concat())
    });
    stretched.unwrap_or_else(|| data.to_vec())
}

fn split<'a>(data: &'a [u8], at: &[u8]) -> Option<(&'a [u8], &'a [u8])> {
    memmem::find(data, at).map(|found| (&data[..found], &data[found + at.len()..]))
}

/// A size of chunk. It grows with the input, so that a long one is not slow.
fn chunk_size(pick: u8, length: usize) -> usize {
    1 + usize::from(pick % 48) + length / 512
}

struct Trickle<'a> {
    bytes: &'a [u8],
    size: usize,
}

impl AsyncRead for Trickle<'_> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let (now, later) = self.bytes.split_at(self.size.min(self.bytes.len()).min(buf.remaining()));
        buf.put_slice(now);
        self.bytes = later;
        Poll::Ready(Ok(()))
    }
}
