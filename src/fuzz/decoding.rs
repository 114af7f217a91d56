//! Decoding and comparing keep to their limits, and never show the policy's secret.

use std::sync::{Arc, LazyLock};

use http::{HeaderMap, HeaderValue, header};

use super::{split, stretch};
use crate::{
    body::{
        compare::{Difference, Read, Save, Syntax},
        cutter::{Cutter, FIELD_LIMIT},
        decode::Schemas,
    },
    model::{Action, Channel, Scheme, Target},
    redact::{Masker, Shape},
};

const SECRET: &str = "Zq7otter4417Wv9k";
const TYPES: [&str; 12] = [
    "application/json",
    "application/x-www-form-urlencoded",
    "text/plain",
    "application/protobuf",
    "application/grpc-web+proto",
    "application/grpc-web-text",
    "application/connect+json",
    "application/msgpack",
    "text/xml",
    "multipart/mixed; boundary=b",
    "application/octet-stream",
    "multipart/form-data; boundary=b",
];
const PROTO: &str = "syntax = 'proto3'; import 'google/protobuf/any.proto';
    service S { rpc M(A) returns (A); }
    message A { string a = 1; repeated A b = 2; map<int32, bytes> c = 3; google.protobuf.Any d = 4; sint64 pin = 5; }";

static MASKER: LazyLock<Masker> = LazyLock::new(|| Masker::new(&[7; 32], &[], &[SECRET.into()]));
static SCHEMAS: LazyLock<Schemas> = LazyLock::new(|| {
    let folder = tempfile::tempdir().expect("a folder");
    std::fs::write(folder.path().join("a.proto"), PROTO).expect("a file");
    Schemas::load(&folder.path().join("policy.toml"), &["a.proto".into()]).expect("a schema")
});

/// The input is a byte that picks the body's type and whether it has a schema, and then the body.
/// What follows `@@` is an answer that was read before.
pub fn decoding(data: &[u8]) {
    let [pick, rest @ ..] = data else { return };
    let (pick, rest) = (usize::from(*pick), stretch(rest, &[200, 1010, 2040, 66_000]));
    let (body, answer) = split(&rest, b"@@").unwrap_or((&rest, b""));
    let mut headers = HeaderMap::new();
    headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(TYPES[pick % TYPES.len()]));
    headers.insert("grpc-encoding", HeaderValue::from_static("gzip"));
    let target = &Target::parse(Scheme::Https, "shop.test").expect("a host");
    let action = Action {
        channel: Channel::Http,
        method: "PUT",
        target,
        path: "/S/M",
        query: None,
        headers: &headers,
        has_body: true,
    };
    let (cut, url) = (Cutter::of(&headers, body).finish(true), action.url());

    let mut shape = Shape::default();
    if pick >= 128 {
        shape.background.schemas = SCHEMAS.clone();
    }
    if let Some((syntax, text)) = Syntax::saved_by(&cut).zip(str::from_utf8(answer).ok()) {
        let save = Save { url: &url.parse().expect("a URL"), is_put: true, cut: &cut, content: body };
        shape.background.comparison = save.compare(&Read { url: &url, syntax, text }, true).map(Arc::new);
    }
    if let Some(found) = &shape.background.comparison {
        let listed = found
            .differences
            .iter()
            .filter(|it| matches!(it, Difference::Field { new: Some(_), .. }))
            .count();
        let empty = found.after.iter().filter(|field| matches!(&field.value[..], b"[]" | b"{}")).count();
        let counted = listed + found.unchanged;
        assert!((counted..=counted + empty).contains(&found.after.len()), "a field is lost or counted twice");
    }

    let write = MASKER.redact(&action, &cut, &shape);
    assert!(write.decoded.iter().map(|part| part.fields.len()).sum::<usize>() <= FIELD_LIMIT);
    assert!(write.body.fields.iter().zip(&cut.fields).all(|(shown, raw)| MASKER.is_field(shown, raw)));
    let shown = serde_json::to_string(&(&write.decoded, &write.changes)).expect("they are JSON");
    assert!(!shown.contains(SECRET), "the secret shows in {shown}");
}
