//! A request that waits in the spool for its job to be approved.

use std::{ops::Range, sync::Arc, time::Duration};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{HeaderMap, HeaderName, HeaderValue, Method, header, request::Parts};

use super::send;
use crate::{
    body::{budget, decompress},
    gate::{Kept, Objection, Payload, Turn},
    model::{Channel, Reason, Write},
    proxy::server::{exchange::Exchange, intake::Intake},
    simulate::Context,
};

/// How long a document may take to be read again.
const PATIENCE: Duration = Duration::from_secs(10);

pub struct StagedRequest {
    /// Its URL and headers are on the shelf. So is its body, unless that has a file of its own.
    exchange: Exchange,
    /// The places on the session's shelf.
    head: Range<u64>,
    body: Option<Range<u64>>,
    /// How many cookies the session had been given when it was staged.
    known_cookies: usize,
    changes_body: bool,
}

impl StagedRequest {
    pub async fn of(mut exchange: Exchange) -> Result<Self, Objection> {
        let proxy = exchange.proxy.clone();
        let put = |bytes| proxy.shelf.put(bytes, &proxy.shared.spool);
        // The head's parts are slices of the connection's whole buffer, which they would keep alive.
        let head = put(encode_head(&exchange.head)).await.map_err(Objection::of_spool)?;
        let (mut bare, ()) = http::Request::new(()).into_parts();
        (bare.method, bare.version) = (exchange.head.method.clone(), exchange.head.version);
        let (mut body, buffer) = (None, exchange.intake.buffer());
        if !buffer.is_on_disk() {
            body = Some(
                put(buffer.to_bytes().map_err(Objection::of_spool)?).await.map_err(Objection::of_spool)?,
            );
            exchange.intake.replace(Bytes::new());
        }
        exchange.head = bare;
        let (known_cookies, changes_body) =
            (proxy.pool.cookies().count(), proxy.gate.made_up_ids().is_some());
        Ok(Self { exchange, head, body, known_cookies, changes_body })
    }

    /// Its head with the session's current cookies.
    fn head(&self) -> impl Future<Output = Result<Parts, Objection>> + Send + use<> {
        let (proxy, origin) = (self.exchange.proxy.clone(), self.exchange.origin.clone());
        let (place, mut head, known) = (self.head.clone(), self.exchange.head.clone(), self.known_cookies);
        async move {
            let bytes = proxy.shelf.get(place).await.map_err(Objection::of_spool)?;
            (head.uri, head.headers) =
                decode_head(&bytes).ok_or_else(|| Objection::of_spool("its head can't be read back"))?;
            proxy.pool.cookies().renew(&origin.target, &mut head, known);
            Ok(head)
        }
    }

    async fn restored(self, turn: &Turn) -> Result<Exchange, Objection> {
        let (mut head, mut exchange) = (self.head().await?, self.exchange);
        let bad = || Objection::from(Reason::IdNotReplaceable);
        if let Some(uri) = turn.with_real_ids(head.uri.to_string().as_bytes(), Context::Url)? {
            head.uri = uri.try_into().map_err(|_| bad())?;
        }
        // An id that is not known stays, and is then refused or left out with its header.
        for value in head.headers.values_mut() {
            if let Ok(Some(real)) = turn.with_real_ids(value.as_bytes(), Context::Plain) {
                *value = real.try_into().map_err(|_| bad())?;
            }
        }
        exchange.head = head;
        if let Some(place) = self.body {
            exchange.intake.replace(exchange.proxy.shelf.get(place).await.map_err(Objection::of_spool)?);
        }
        let is_packed = exchange.head.headers.contains_key(header::CONTENT_ENCODING);
        if self.changes_body && !is_packed && exchange.intake.buffer().length() <= Turn::MAX_CHANGED_BYTES {
            let read = move || (exchange.intake.buffer().to_bytes(), exchange);
            let (body, back) = budget::blocking(read).await;
            exchange = back;
            let body = body.map_err(Objection::of_spool)?;
            if let Some(real) = turn.with_real_ids(&body, context_of(&exchange, &body))? {
                if let Some(length) = exchange.head.headers.get_mut(header::CONTENT_LENGTH) {
                    *length = real.len().into();
                }
                exchange.intake.replace(real.into());
            }
        }
        Ok(exchange)
    }
}

impl Kept for StagedRequest {
    fn apply(self: Box<Self>, turn: Turn) -> BoxFuture<'static, Result<Write, Objection>> {
        Box::pin(async move {
            let exchange = self.restored(&turn).await?;
            let (clearance, listener) = turn.clear(exchange).await?;
            Ok(send::step(clearance, listener).await)
        })
    }

    fn read(&self, path_and_query: &str) -> BoxFuture<'static, Option<(u16, String)>> {
        let (head, uri) = (self.head(), path_and_query.parse());
        let (proxy, origin) = (Arc::clone(&self.exchange.proxy), self.exchange.origin.clone());
        let read = async move {
            let mut head = head.await.ok()?;
            (head.method, head.uri) = (Method::GET, uri.ok()?);
            let is_of_the_write = |name: &str| {
                name.starts_with("content-")
                    || name.starts_with("if-")
                    || name.contains("idempoten")
                    || crate::body::overrides::is_override_header(name)
            };
            let kept = head.headers.iter().filter(|(name, _)| !is_of_the_write(name.as_str()));
            head.headers = kept.map(|(name, value)| (name.clone(), value.clone())).collect();
            let (gate, intake, channel) = (proxy.gate.clone(), Intake::empty(), Channel::Http);
            let exchange =
                Exchange { proxy, origin, head, intake, channel, fault: None, tag: None, streamed: None };
            let mut response = send::read(gate.permit_own_read(exchange)?).await;
            let body = response.body_mut().read_ahead(send::MAX_HEARD, PATIENCE).await?;
            let coding = response.headers().get(header::CONTENT_ENCODING).and_then(|it| it.to_str().ok());
            let text = decompress::decode(coding.unwrap_or("identity"), &body, 4 * send::MAX_HEARD)?.bytes;
            Some((response.status().as_u16(), String::from_utf8_lossy(&text).into_owned()))
        };
        Box::pin(async { tokio::time::timeout(PATIENCE, read).await.ok()? })
    }
}

fn context_of(exchange: &Exchange, body: &[u8]) -> Context {
    match exchange.action().header("content-type").unwrap_or_default().to_ascii_lowercase() {
        _ if matches!(body.trim_ascii_start().first(), Some(b'{' | b'[')) => Context::Json,
        media_type if media_type.contains("urlencoded") => Context::Url,
        _ => Context::Plain,
    }
}

/// The URL, and then a line for each header. Neither can hold a line end.
fn encode_head(head: &Parts) -> Bytes {
    let mut bytes = head.uri.to_string().into_bytes();
    for (name, value) in &head.headers {
        bytes.extend([&b"\n"[..], name.as_ref(), b":", value.as_bytes()].concat());
    }
    bytes.into()
}

fn decode_head(bytes: &[u8]) -> Option<(http::Uri, HeaderMap)> {
    let mut lines = bytes.split(|&byte| byte == b'\n');
    let header = |line: &[u8]| {
        let (name, value) = line.split_at(memchr::memchr(b':', line)?);
        Some((HeaderName::from_bytes(name).ok()?, HeaderValue::from_bytes(&value[1..]).ok()?))
    };
    Some((lines.next()?.try_into().ok()?, lines.map(header).collect::<Option<_>>()?))
}
