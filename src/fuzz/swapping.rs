//! A real value goes to its rule's place and to no other.

use std::sync::LazyLock;

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Response, Uri, header};
use http_body_util::Empty;
use memchr::memmem;

use crate::{
    body::strict::{Fields, SealedBody},
    credentials::{Credentials, Loaded},
    model::{Scheme, Target},
    policy::{Policy, Text},
};

/// Its start is the same in each encoding.
const SECRET: &str = "ZQXJ7 \"a\\b&c=+ü";
const TYPES: [&str; 4] = [
    "application/x-www-form-urlencoded",
    "application/json",
    "text/plain",
    "multipart/form-data; boundary=b",
];

static PLAIN: LazyLock<Policy> = LazyLock::new(|| policy(false));
static TOTP: LazyLock<Policy> = LazyLock::new(|| policy(true));

fn policy(is_totp: bool) -> Policy {
    let rule = format!("env = 'S'\nhost = 'a.test'\nfield = 'k'\nquery = 'k'\ntotp = {is_totp}");
    let text = format!("hold_cookies = ['a.test']\n[[credentials]]\n{rule}");
    Policy::compile(&Text { name: "fuzz".into(), text }, &|_| None).unwrap()
}

fn credentials(policy: &Policy, value: &str) -> Result<Credentials, String> {
    let loaded = Loaded { values: [("S".into(), value.into())].into(), ..Loaded::default() };
    Credentials::new(&[(policy, &loaded)], &[0; 32], None)
}

/// The input is read as a seed, a cookie, a query and each kind of body. An `@` stands for the placeholder.
pub fn swapping(data: &[u8]) {
    if memmem::find(data, b"ZQXJ").is_some() {
        return;
    }
    let target = Target::parse(Scheme::Https, "a.test").unwrap();
    if let Ok(seeded) = credentials(&TOTP, &String::from_utf8_lossy(data)) {
        let mut uri = format!("/?k={}", seeded.placeholders["S"]).parse().unwrap();
        seeded.swap_for(&target, "/", true).head(&mut uri, &mut HeaderMap::new());
        assert!(uri.query().unwrap()[2..].parse::<u32>().is_ok());
    }
    let all = credentials(&PLAIN, SECRET).unwrap();
    cookie(&all, &target, data);

    let (swap, placeholder) = (all.swap_for(&target, "/", true), &all.placeholders["S"]);
    let text = Vec::from_iter(data.split(|&byte| byte == b'@')).join(placeholder.as_bytes());
    if let Ok(mut uri) = Uri::try_from([b"/?", &text[..]].concat()) {
        let pairs =
            |uri: &Uri| form_urlencoded::parse(uri.query().unwrap().as_bytes()).into_owned().collect();
        let before = pairs(&uri);
        swap.head(&mut uri, &mut HeaderMap::new());
        check(&before, &pairs(&uri), uri.to_string().as_bytes(), placeholder);
    }
    for kind in TYPES {
        let headers = HeaderMap::from_iter([(header::CONTENT_TYPE, HeaderValue::from_static(kind))]);
        let parse = |bytes| SealedBody::new(&headers, bytes);
        let Some(real) = swap.body(&text, &parse) else { continue };
        // The placeholder may have stood where only a number can.
        let Some(before) = parse(text.clone().into()).fields().cloned() else { continue };
        check(&before, parse(real.clone().into()).fields().unwrap(), &real, placeholder);
    }
}

fn check(before: &Fields, after: &Fields, sent: &[u8], placeholder: &str) {
    let changed = Vec::from_iter(before.iter().zip(after).filter(|(old, new)| old != new));
    for (old, new) in &changed {
        assert_eq!([&*old.0, &*old.1, &*new.0, &*new.1], ["k", placeholder, "k", SECRET]);
    }
    assert_eq!((before.len(), changed.len()), (after.len(), memmem::find_iter(sent, b"ZQXJ7").count()));
}

fn cookie(all: &Credentials, target: &Target, line: &[u8]) {
    let Ok(response) = Response::builder().header(header::SET_COOKIE, line).body(Empty::<Bytes>::new())
    else {
        return;
    };
    let pair = |line: &[u8]| line.split(|&byte| byte == b';').next().unwrap().to_vec();
    let given = pair(all.scrub(target, true, response).headers()[header::SET_COOKIE].as_bytes());
    let mut headers = HeaderMap::from_iter([(header::COOKIE, given.try_into().unwrap())]);
    all.swap_for(target, "/", true).head(&mut Uri::default(), &mut headers);
    // As a browser reads it.
    let read = |pair: &[u8]| {
        let (name, value) = super::split(pair, b"=").unwrap_or((b"", pair));
        [name, value].map(|part| part.trim_ascii().to_vec())
    };
    let [name, value] = read(&pair(line));
    // Chromium refuses one with no name and an `=` in its value.
    if !name.is_empty() || !value.contains(&b'=') {
        assert_eq!(read(headers[header::COOKIE].as_bytes()), [name, value]);
    }
}
