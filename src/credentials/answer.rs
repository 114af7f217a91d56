//! Takes real values out of a site's answer, as it streams.

use std::{
    io,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
};

use async_compression::tokio::bufread::{BrotliDecoder, GzipDecoder, ZlibDecoder, ZstdDecoder};
use bytes::Bytes;
use futures_util::TryStreamExt;
use http::{HeaderMap, HeaderValue, Response, StatusCode, header};
use http_body::{Body, Frame};
use http_body_util::{BodyExt, Full, StreamBody, combinators::BoxBody};
use tokio::io::AsyncRead;
use tokio_util::io::{ReaderStream, StreamReader};

use super::{Credentials, Scrubber};
use crate::model::Target;

type Error = Box<dyn std::error::Error + Send + Sync>;
type Plain = BoxBody<Bytes, Error>;

impl Credentials {
    /// The headers to take out of a request, since they ask for an answer that can't be scrubbed: in ranges, each
    /// with a part of a secret, or compressed against a dictionary.
    pub fn headers_to_drop(headers: &HeaderMap) -> impl Iterator<Item = header::HeaderName> + use<> {
        let is_for_media = headers.get("sec-fetch-dest").is_some_and(|it| it == "video" || it == "audio");
        let dictionary = header::HeaderName::from_static("available-dictionary");
        (!is_for_media).then_some(header::RANGE).into_iter().chain([dictionary])
    }

    /// For an answer from a host that [`Self::guards`]. Its body is passed on decompressed.
    pub fn scrub<B>(&self, target: &Target, is_secure: bool, response: Response<B>) -> Response<Scrubbed>
    where
        B: Body<Data = Bytes, Error: Into<Error>> + Send + Sync + 'static,
    {
        let (mut head, body) = response.into_parts();
        if self.cookies.hold(target, is_secure, &mut head.headers) {
            self.rebuild_scrubber();
        }
        let scrubber = self.scrubber();
        head.extensions.remove::<hyper::ext::ReasonPhrase>();
        scrub_headers(&scrubber, &mut head.headers);
        let kind = head.headers.get(header::CONTENT_TYPE).map(HeaderValue::as_bytes).unwrap_or_default();
        let is_media = kind.starts_with(b"video/") || kind.starts_with(b"audio/");
        let (body, is_a_part) =
            (body.map_err(Into::into).boxed(), head.status == StatusCode::PARTIAL_CONTENT);
        let coding = head.headers.get_all(header::CONTENT_ENCODING).iter().map(HeaderValue::as_bytes);
        let coding = Vec::from_iter(coding).join(&b',').to_ascii_lowercase();
        let plain = match (is_a_part && !is_media, body.is_end_stream()) {
            (_, true) => Ok(body),
            (true, _) => Err("it is a part of a document"),
            _ => decompressed(&coding, body),
        };
        // A player needs the length to seek, and a download of no body has it only to be shown.
        let keeps_length =
            plain.as_ref().is_ok_and(|body| coding.is_empty() && (is_media || body.is_end_stream()));
        if !keeps_length {
            head.headers.remove(header::CONTENT_LENGTH);
            head.headers.remove(header::CONTENT_ENCODING);
        }
        let inner = plain.unwrap_or_else(|why| {
            head.headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("text/plain"));
            let text =
                format!("writegate withheld this answer, which it can't search for credentials: {why}\n");
            Full::from(text).map_err(Error::from).boxed()
        });
        Response::from_parts(
            head,
            Scrubbed { inner, scrubber, held: Vec::new(), trailers: None, has_ended: false },
        )
    }
}

fn scrub_headers(scrubber: &Scrubber, headers: &mut HeaderMap) {
    for value in headers.values_mut() {
        *value =
            HeaderValue::try_from(scrubber.scrub(value.as_bytes())).unwrap_or(HeaderValue::from_static(""));
    }
}

/// The decoders give a little at a time, so a small body that expands hugely takes no memory.
fn decompressed(coding: &[u8], body: Plain) -> Result<Plain, &'static str> {
    if matches!(coding, b"" | b"identity") {
        return Ok(body);
    }
    let encoded = StreamReader::new(body.into_data_stream().map_err(io::Error::other));
    let decoder: Pin<Box<dyn AsyncRead + Send + Sync>> = match coding {
        b"gzip" | b"x-gzip" => Box::pin(GzipDecoder::new(encoded)),
        b"deflate" => Box::pin(ZlibDecoder::new(encoded)),
        b"br" => Box::pin(BrotliDecoder::new(encoded)),
        b"zstd" => {
            let mut decoder = ZstdDecoder::new(encoded);
            decoder.multiple_members(true);
            Box::pin(decoder)
        }
        _ => return Err("its Content-Encoding is not known"),
    };
    let frames = ReaderStream::with_capacity(decoder, 32 << 10).map_ok(Frame::data).map_err(Error::from);
    Ok(BodyExt::boxed(StreamBody::new(frames)))
}

/// A body with each secret replaced. Only bytes that may begin one wait for the next frame.
pub struct Scrubbed {
    inner: Plain,
    scrubber: Arc<Scrubber>,
    held: Vec<u8>,
    /// They wait for the bytes that were held.
    trailers: Option<HeaderMap>,
    has_ended: bool,
}

impl Body for Scrubbed {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Error>>> {
        let this = &mut *self;
        while !this.has_ended {
            match ready!(Pin::new(&mut this.inner).poll_frame(cx)).transpose()?.map(Frame::into_data) {
                Some(Ok(data)) => {
                    this.held.extend_from_slice(&data);
                    this.has_ended = this.inner.is_end_stream();
                }
                last => {
                    (this.trailers, this.has_ended) =
                        (last.and_then(|it| it.err()?.into_trailers().ok()), true)
                }
            }
            let (clean, taken) = this.scrubber.scrub_start(&this.held, this.has_ended);
            this.held.drain(..taken);
            if !clean.is_empty() {
                return Poll::Ready(Some(Ok(Frame::data(clean.into()))));
            }
        }
        Poll::Ready(this.trailers.take().map(|mut trailers| {
            scrub_headers(&this.scrubber, &mut trailers);
            Ok(Frame::trailers(trailers))
        }))
    }

    fn is_end_stream(&self) -> bool {
        self.held.is_empty() && self.trailers.is_none() && (self.has_ended || self.inner.is_end_stream())
    }
}
