//! The headers that may change what a request does: all but those that are known not to.

use std::collections::BTreeMap;

use http::HeaderMap;

use super::names::is_token_name;

#[rustfmt::skip]
const HARMLESS: &[&str] = &[
    // The client's own, and the connection's.
    "accept", "cache-control", "connection", "content-length", "cookie", "date", "device-memory", "dnt", "downlink",
    "dpr", "ect", "expect", "host", "http2-settings", "keep-alive", "origin", "pragma", "priority", "referer", "rtt",
    "save-data", "te", "trailer", "transfer-encoding", "upgrade-insecure-requests", "user-agent", "viewport-width",
    "x-client-data",
    // Tracing.
    "b3", "baggage", "newrelic", "request-context", "sentry-trace", "traceparent", "tracestate",
    "x-cloud-trace-context", "x-ot-span-context",
    // Proof of who sends it, which a plan compares as its user, and digests of what is compared anyway.
    "authorization", "content-digest", "content-md5", "digest", "dpop", "private-token", "repr-digest",
    "x-amz-content-sha256", "x-amz-date", "x-amz-security-token", "x-amz-user-agent", "x-ms-date",
];
const HARMLESS_STARTS: &[&str] =
    &["accept-", "amz-sdk-", "proxy-", "sec-", "x-b3-", "x-datadog-", "x-newrelic-", "x-stainless-"];
#[rustfmt::skip]
const HARMLESS_ENDS: &[&str] = &[
    "access-token", "auth-token", "correlation-id", "idempotency-key", "nonce", "request-id", "requestid",
    "span-id", "trace-id", "traceparent",
];

/// `name` is in lower case.
pub fn is_harmless(name: &str) -> bool {
    HARMLESS.contains(&name)
        || HARMLESS_STARTS.iter().any(|start| name.starts_with(start))
        || HARMLESS_ENDS.iter().any(|end| name.ends_with(end))
        || is_token_name(name)
}

/// The other headers of a request, each as [`comparable`] spells it. Repeats are joined in order.
pub fn meaningful(headers: &HeaderMap) -> BTreeMap<&str, Vec<u8>> {
    let names = headers.keys().filter(|name| !is_harmless(name.as_str()));
    let joined = |name| {
        headers.get_all(name).iter().map(|value| value.as_bytes()).collect::<Vec<_>>().join(&b", "[..])
    };
    names.map(|name| (name.as_str(), comparable(name.as_str(), &joined(name)))).collect()
}

/// A header's value, less the boundary of a multipart body, which is new each time.
pub fn comparable(name: &str, value: &[u8]) -> Vec<u8> {
    let starts_with = |text: &[u8], start: &str| {
        text.get(..start.len()).is_some_and(|it| it.eq_ignore_ascii_case(start.as_bytes()))
    };
    if name != "content-type" {
        return value.to_vec();
    }
    let mut parts: Vec<_> = value.split(|&byte| byte == b';').map(<[u8]>::trim_ascii).collect();
    // Only the first is left out: origins differ on which of two they take.
    if let Some(at) = parts
        .iter()
        .position(|part| starts_with(part, "boundary=") && !part.contains(&b','))
        .filter(|_| starts_with(value, "multipart/"))
    {
        parts.remove(at);
    }
    parts.join(&b"; "[..])
}
