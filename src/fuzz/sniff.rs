//! A connection is told the same way however its first bytes arrive, and none of them is lost.

use std::sync::LazyLock;

use http::Uri;
use httparse::{EMPTY_HEADER, Request, Status};
use tokio::{
    io::AsyncReadExt,
    runtime::{Builder, Runtime},
};

use super::{Trickle, chunk_size, stretch};
use crate::{
    model::{Scheme, Target},
    proxy::{Rewind, Sniffed, classify, plain_connect, server::streams::FrameScanner},
};

static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| Builder::new_current_thread().enable_time().build().expect("a runtime"));

/// The input is a byte for the chunking, and what a client sends.
pub fn sniff(data: &[u8]) {
    let [chunking, bytes @ ..] = data else { return };
    let bytes = &stretch(bytes, &[28, 250, 4080])[..];
    h2_frames(bytes, chunk_size(*chunking, bytes.len()));
    let verdict = classify(bytes);

    let mut io = Rewind::new(Trickle { bytes, size: chunk_size(*chunking, bytes.len()) });
    let mut again = Vec::new();
    RUNTIME.block_on(async {
        let at_the_end = (!bytes.is_empty()).then_some(Sniffed::Other);
        assert_eq!(io.sniff().await, verdict.or(at_the_end), "the chunking changed the verdict");
        io.read_to_end(&mut again).await.expect("a slice can be read");
    });
    assert_eq!(again, bytes);

    let mut headers = [EMPTY_HEADER; 64];
    let mut request = Request::new(&mut headers);
    let parsed = request.parse(bytes);
    // A method has 32 bytes to end in.
    if matches!(parsed, Ok(Status::Complete(_))) && bytes.iter().take(33).any(|&byte| byte == b' ') {
        assert_eq!(verdict, Some(Sniffed::Http1));
    }
    // A line too long to wait for is left to hyper.
    if verdict == Some(Sniffed::Http1) && bytes.len() <= 4096 {
        assert!(request.version.is_some());
    }

    // The short cut takes only what hyper would take, and to the same place.
    let Some((target, length)) = plain_connect(bytes) else { return };
    assert_eq!((parsed, request.method), (Ok(Status::Complete(length)), Some("CONNECT")));
    let uri = Uri::try_from(request.path.unwrap_or_default()).expect("hyper would refuse this target");
    let authority = uri.authority().expect("hyper would find no authority");
    assert_eq!(Target::parse(Scheme::Https, authority.as_str()).ok().as_ref(), Some(&target));
    assert_eq!(Target::parse(Scheme::Https, &target.authority()).ok().as_ref(), Some(&target));
    assert_eq!(plain_connect(&bytes[..length]), Some((target, length)));
    assert_eq!(plain_connect(&bytes[..length - 1]), None);
}

/// After each chunk, the count of requests is that of the frames which are whole by then.
fn h2_frames(bytes: &[u8], chunk: usize) {
    let (mut ends, mut last_stream, mut at) = (Vec::new(), 0, b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n".len());
    while let Some(&[a, b, c, kind, flags, d, e, f, g]) = bytes.get(at..at + 9) {
        at += 9 + u32::from_be_bytes([0, a, b, c]) as usize;
        let stream = u32::from_be_bytes([d & 0x7f, e, f, g]);
        // HEADERS or CONTINUATION, with END_HEADERS.
        if matches!(kind, 1 | 9) && flags & 4 != 0 && stream > last_stream {
            last_stream = stream;
            ends.push(at);
        }
    }
    for size in [chunk, bytes.len() + 1] {
        let (mut scanner, mut fed) = (FrameScanner::default(), 0);
        for chunk in bytes.chunks(size) {
            scanner.feed(chunk);
            fed += chunk.len();
            assert_eq!(scanner.requests, ends.partition_point(|&end| end <= fed) as u64);
        }
    }
}
