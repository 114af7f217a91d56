//! What the HTTP libraries get of a site's bytes does not depend on how those arrive, and needs no second mending.

use std::sync::Arc;

use futures_util::FutureExt;
use http::Method;
use tokio::io::AsyncReadExt;

use super::{Trickle, chunk_size, stretch};
use crate::proxy::upstream::mend::{Mend, Mended, http1, http2};

/// The input is a byte for the chunking and the request, and what a site sends.
pub fn mending(data: &[u8]) {
    let [pick, bytes @ ..] = data else { return };
    let bytes = &stretch(bytes, &[120, 16_380])[..];
    let (size, method) =
        (chunk_size(*pick, bytes.len()), if *pick >= 224 { Method::HEAD } else { Method::GET });

    let h1 = |bytes, size| {
        let link = Arc::<http1::Link>::default();
        link.expect_answer(&method);
        (read(bytes, size, http1::Mender::new(link.clone(), true)), link.is_retired())
    };
    let (whole, is_retired) = h1(bytes, usize::MAX);
    assert_eq!(h1(bytes, size), (whole.clone(), is_retired), "the chunking changed the answer");
    assert_eq!(h1(&whole.0, usize::MAX).0, (whole.0.clone(), true), "it was mended again");
    if !whole.0.is_empty() {
        let mut headers = [httparse::EMPTY_HEADER; 100];
        assert!(httparse::Response::new(&mut headers).parse(&whole.0).is_ok_and(|it| it.is_complete()));
    }

    let h2 = |bytes, size| read(bytes, size, http2::Mender::new(http2::Link::new(None).into()));
    let whole = h2(bytes, usize::MAX);
    assert_eq!(h2(bytes, size), whole, "the chunking changed the frames");
    assert!(whole.0.len() <= bytes.len());
    assert_eq!(h2(&whole.0, usize::MAX).0, whole.0, "they were mended again");
}

/// Also says whether it came to its end with no error.
fn read(bytes: &[u8], size: usize, mender: impl Mend + Unpin) -> (Vec<u8>, bool) {
    let mut all = Vec::with_capacity(bytes.len() + 64);
    let ended = Mended::new(Trickle { bytes, size }, mender).read_to_end(&mut all).now_or_never();
    (all, ended.expect("a slice never waits").is_ok())
}
