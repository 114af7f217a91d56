//! What changes in a message from one hop to the next. All else passes as it came.

use std::cell::RefCell;

use http::{
    HeaderMap, HeaderName, HeaderValue, Response, StatusCode, Uri, Version,
    header::{self, CONNECTION, COOKIE, HOST, TE, UPGRADE},
    request::Parts,
    uri,
};

use crate::model::{Scheme, Target};

/// Chromium's own limit. hyper's 16 KiB for h2 is too small for real cookies.
pub const MAX_HEADER_BYTES: u32 = 256 << 10;
pub const MAX_HEADERS: usize = 256;
pub const H1_BUFFER: usize = MAX_HEADER_BYTES as usize;
pub const H2_FRAME: u32 = 128 << 10;
pub const H2_WINDOW: u32 = 1 << 20;

fn is_hop_by_hop(name: &HeaderName) -> bool {
    matches!(
        name.as_str(),
        "connection"
            | "keep-alive"
            | "proxy-connection"
            | "proxy-authorization"
            | "transfer-encoding"
            | "upgrade"
            | "te"
            | "expect"
            | "http2-settings"
    )
}

/// Removes the hop-by-hop headers, except those for which `stays` is true.
fn strip(headers: &mut HeaderMap, stays: impl Fn(&HeaderName) -> bool) {
    if !headers.keys().any(is_hop_by_hop) {
        return;
    }
    // A rule may have read these, and the origin must get what the rule saw.
    let is_kept = |name: &HeaderName| *name == HOST || name.as_str().starts_with("content-");
    let nominated: Vec<HeaderName> = tokens(headers, CONNECTION)
        .filter(|token| !["keep-alive", "close"].iter().any(|usual| token.eq_ignore_ascii_case(usual)))
        .filter_map(|name| name.parse().ok())
        .filter(|name| !is_kept(name))
        .collect();
    retain(headers, |name| stays(name) || !(is_hop_by_hop(name) || nominated.contains(name)));
}

/// Removes a header and keeps the order. `HeaderMap::remove` would move the last header into the gap.
pub fn take(headers: &mut HeaderMap, name: &HeaderName) -> Option<HeaderValue> {
    let value = headers.get(name)?.clone();
    retain(headers, |other| other != name);
    Some(value)
}

thread_local! {
    /// Holds the headers of a map that is being rebuilt, so that nothing is allocated once a thread is warm.
    static KEPT: RefCell<Vec<(Option<HeaderName>, HeaderValue)>> = RefCell::default();
}

/// Renames the headers for which `new_name` returns a name, and keeps the order.
pub fn rename(headers: &mut HeaderMap, new_name: impl Fn(&HeaderName, &[u8]) -> Option<HeaderName>) {
    KEPT.with_borrow_mut(|kept| {
        kept.extend(headers.drain());
        let mut last = header::HOST;
        for (name, value) in kept.drain(..) {
            last = name.unwrap_or(last);
            headers.append(new_name(&last, value.as_bytes()).unwrap_or_else(|| last.clone()), value);
        }
    });
}

/// Removes the headers for which `keeps` is false, and keeps the order of the rest.
pub fn retain(headers: &mut HeaderMap, keeps: impl Fn(&HeaderName) -> bool) {
    KEPT.with_borrow_mut(|kept| {
        // A value with no name belongs to the name before it.
        let mut is_kept = false;
        kept.extend(headers.drain().filter(|(name, _)| {
            is_kept = name.as_ref().map_or(is_kept, &keeps);
            is_kept
        }));
        headers.extend(kept.drain(..));
    });
}

pub fn tokens(headers: &HeaderMap, name: HeaderName) -> impl Iterator<Item = &str> {
    headers
        .get_all(name)
        .into_iter()
        .filter_map(|value| value.to_str().ok())
        .flat_map(|value| value.split(','))
        .map(str::trim)
}

/// Readies a request for an origin that speaks h2, or HTTP/1.1. Doing it twice does no harm.
pub fn for_origin(head: &mut Parts, target: &Target, h2: bool) {
    let wants_trailers = tokens(&head.headers, TE).any(|token| token.eq_ignore_ascii_case("trailers"));
    let upgrade = head.headers.get(UPGRADE).cloned().filter(|_| !h2);
    // `Connection: keep-alive` may stay, since the gate keeps its own connection alive too.
    let keeps_alive = !h2 && head.headers.get_all(CONNECTION).iter().eq(["keep-alive"]);
    strip(&mut head.headers, |name| {
        (wants_trailers && name == TE)
            || (keeps_alive && name == CONNECTION)
            || (upgrade.is_some() && is_upgrade(name))
    });
    if wants_trailers {
        head.headers.insert(TE, HeaderValue::from_static("trailers"));
    }
    if h2 {
        head.version = Version::HTTP_2;
        let host = take(&mut head.headers, &HOST);
        if head.uri.authority().is_none() {
            head.uri = absolute(&head.uri, target, host.as_ref()).unwrap_or_default();
        }
        return;
    }
    if let Some(protocol) = upgrade {
        restore_upgrade(&mut head.headers, protocol);
    }
    if head.version == Version::HTTP_2 {
        join_cookies(&mut head.headers);
        // Chromium sends `Priority` only in h2.
        let agent = head.headers.get(header::USER_AGENT).map(HeaderValue::as_bytes).unwrap_or_default();
        if memchr::memmem::find(agent, b"Chrome/").is_some() {
            take(&mut head.headers, &HeaderName::from_static("priority"));
        }
    }
    head.version = Version::HTTP_11;
    if !head.headers.contains_key(HOST) {
        let host = head.uri.authority().map_or_else(|| target.authority(), ToString::to_string);
        // `Host` goes first, where every client puts it and some origins expect it.
        let mut headers = HeaderMap::with_capacity(head.headers.len() + 1);
        headers.extend(HeaderValue::try_from(host).map(|host| (HOST, host)));
        headers.extend(head.headers.drain());
        head.headers = headers;
    }
    if head.uri.authority().is_some() {
        head.uri = head.uri.path_and_query().cloned().map(Uri::from).unwrap_or_default();
    }
}

/// Adapts a request, already prepared by `for_origin`, for a parent proxy.
pub fn for_parent(head: &mut Parts, target: &Target, credentials: Option<&HeaderValue>) {
    // The parent proxy routes by the URL, so the URL is built from the target that the gate decided on.
    let path = if head.uri.path().starts_with('/') { &head.uri } else { &Uri::default() };
    head.uri = absolute(path, target, None).unwrap_or_default();
    head.headers.extend(credentials.map(|value| (header::PROXY_AUTHORIZATION, value.clone())));
}

/// hyper sends on HTTP/1.1 only the trailers that the head declares.
pub fn declare_trailers(head: &mut Parts, trailers: &HeaderMap) {
    for name in trailers.keys() {
        if !tokens(&head.headers, header::TRAILER).any(|known| known.eq_ignore_ascii_case(name.as_str())) {
            head.headers.append(header::TRAILER, name.clone().into());
        }
    }
}

/// hyper takes a GET of undeclared length to have no body, and would leave it out.
pub fn chunk_if_unsized(head: &mut Parts, body: &impl http_body::Body) {
    if head.version == Version::HTTP_11 && body.size_hint().exact().is_none() && !body.is_end_stream() {
        take(&mut head.headers, &header::CONTENT_LENGTH);
        head.headers.insert(header::TRANSFER_ENCODING, HeaderValue::from_static("chunked"));
    }
}

fn is_upgrade(name: &HeaderName) -> bool {
    name == CONNECTION || name == UPGRADE
}

fn restore_upgrade(headers: &mut HeaderMap, protocol: HeaderValue) {
    headers.insert(CONNECTION, HeaderValue::from_static("Upgrade"));
    headers.insert(UPGRADE, protocol);
}

fn absolute(uri: &Uri, target: &Target, host: Option<&HeaderValue>) -> Option<Uri> {
    let mut parts = uri.clone().into_parts();
    parts.scheme = Some(if target.scheme == Scheme::Https { uri::Scheme::HTTPS } else { uri::Scheme::HTTP });
    parts.authority =
        host.and_then(|host| host.as_bytes().try_into().ok()).or_else(|| target.authority().parse().ok());
    Uri::from_parts(parts).ok()
}

/// h2 may split the cookie header; HTTP/1.1 must not.
fn join_cookies(headers: &mut HeaderMap) {
    if headers.get_all(COOKIE).iter().nth(1).is_some() {
        let crumbs: Vec<_> = headers.get_all(COOKIE).iter().map(HeaderValue::as_bytes).collect();
        if let Ok(joined) = HeaderValue::from_bytes(&crumbs.join(&b"; "[..])) {
            headers.insert(COOKIE, joined);
        }
    }
}

/// Readies an origin's response for the client.
pub fn for_client<B>(response: &mut Response<B>) {
    *response.version_mut() = Version::HTTP_11;
    let upgrade = response
        .headers()
        .get(UPGRADE)
        .cloned()
        .filter(|_| response.status() == StatusCode::SWITCHING_PROTOCOLS);
    let headers = response.headers_mut();
    if headers.contains_key(header::TRANSFER_ENCODING) {
        take(headers, &header::CONTENT_LENGTH);
    }
    strip(headers, |name| upgrade.is_some() && is_upgrade(name));
    if let Some(protocol) = upgrade {
        restore_upgrade(headers, protocol);
    }
}

/// Chromium sends a write again after a 408 or a 421, so it must never see one.
pub fn forbid_retry<B>(mut response: Response<B>) -> Response<B> {
    let received = response.status();
    *response.status_mut() = match received {
        StatusCode::REQUEST_TIMEOUT => StatusCode::GATEWAY_TIMEOUT,
        StatusCode::MISDIRECTED_REQUEST => StatusCode::BAD_GATEWAY,
        _ => return response,
    };
    response.extensions_mut().remove::<hyper::ext::ReasonPhrase>();
    let note = HeaderValue::try_from(format!("writegate; received-status={}", received.as_u16()));
    response.headers_mut().extend(note.map(|note| (HeaderName::from_static("proxy-status"), note)));
    response
}
