//! A planted secret never shows, whatever stands round it.

use std::sync::LazyLock;

use http::{HeaderMap, HeaderName, HeaderValue};

use super::{cutter::TYPES, split, stretch};
use crate::{
    body::cutter::Cutter,
    model::{Action, Channel, Scheme, Target},
    redact::{Masker, Shape},
};

const SECRET: &str = "Zq7otter4417Wv9k";
const DECOY: &str = "Yp6mouse3306Vu8j";
const HEADERS: [&str; 5] = ["x-note", "cookie", "referer", "authorization", "sec-websocket-protocol"];

static TOLD: LazyLock<Masker> = LazyLock::new(|| Masker::new(&[7; 32], &["a[0]".into()], &[SECRET.into()]));
/// It has also seen a common text typed, which is sought in another way.
static TYPED: LazyLock<Masker> = LazyLock::new(|| {
    let masker = Masker::new(&[7; 32], &[], &[]);
    [SECRET, "name"].into_iter().for_each(|text| masker.note_typed(text, true));
    masker
});
static UNTOLD: LazyLock<Masker> = LazyLock::new(|| Masker::new(&[7; 32], &[], &[]));

/// The input is three bytes of choices, a line for the URL, a line for a header, and the body.
/// `@0` to `@3` stand for the secret, in four spellings.
pub fn masking(data: &[u8]) {
    let [kind, source, header, rest @ ..] = data else { return };
    let rest = stretch(rest, &[500, 1010, 1520, 2030, 65_520]);
    let choices = [kind, source, header].map(|&byte| usize::from(byte));
    let shows = |shown: &str| shown.contains(&SECRET[..6]) || shown.contains(&SECRET[SECRET.len() - 6..]);
    let shown = show(choices, &rest, SECRET);
    // The input may spell a piece of the secret by itself. Then it shows with a decoy too.
    assert!(!shows(&shown) || shows(&show(choices, &rest, DECOY)), "the secret shows in {shown}");
}

fn show([kind, source, header]: [usize; 3], input: &[u8], secret: &str) -> String {
    let input = plant(input, secret);
    let (uri, rest) = split(&input, b"\n").unwrap_or((b"", &input));
    let (value, body) = split(rest, b"\n").unwrap_or((b"", rest));
    let (mut uri, mut body) = (format!("/{}", String::from_utf8_lossy(uri)), body.to_vec());
    let kind = kind % TYPES.len();
    let mut headers = HeaderMap::new();
    let mut add = |name, value: &[u8]| {
        if let Ok(value) = HeaderValue::from_bytes(value) {
            headers.append(HeaderName::from_static(name), value);
        }
    };
    add("content-type", TYPES[kind].as_bytes());
    add(HEADERS[header % HEADERS.len()], value);

    // The policy names the secret, or it was typed, or the request gives it away once by its name.
    let mut shown = String::new();
    let told: &Masker = if source < 128 { &TOLD } else { &TYPED };
    let source = source % 5;
    match source {
        0 => shown = told.url(&uri) + &told.text(&String::from_utf8_lossy(&body)),
        1 => add("authorization", format!("Bearer {secret}").as_bytes()),
        2 => add("cookie", format!("sid={secret}").as_bytes()),
        3 => uri = format!("/?token={secret}&{uri}"),
        _ => {
            let first = match kind {
                0 => format!("{{\"password\":\"{secret}\","),
                1 => format!("password={secret}&"),
                _ => {
                    format!("--xx\r\nContent-Disposition: form-data; name=\"pin\"\r\n\r\n{secret}\r\n--xx")
                }
            };
            body.splice(..0, first.bytes());
        }
    }

    let (path, query) = uri.split_once('?').map_or((&*uri, None), |(path, query)| (path, Some(query)));
    let target = &Target::parse(Scheme::Https, "shop.test").expect("a host");
    let action = Action {
        channel: Channel::Http,
        method: "POST",
        target,
        path,
        query,
        headers: &headers,
        has_body: true,
    };
    let masker = if source == 0 { told } else { &*UNTOLD };
    let write = masker.redact(&action, &Cutter::of(&headers, &body).finish(true), &Shape::default());
    shown + &serde_json::to_string(&*write).expect("a description is JSON")
}

fn plant(mut input: &[u8], secret: &str) -> Vec<u8> {
    let mut planted = Vec::new();
    loop {
        input = match input {
            [] => return planted,
            [b'@', how @ b'0'..=b'3', rest @ ..] => {
                for byte in secret.bytes() {
                    match how {
                        b'0' => planted.push(byte),
                        b'1' => planted.extend(format!("%{byte:02x}").bytes()),
                        b'2' => planted.extend(format!("\\u{byte:04x}").bytes()),
                        _ => planted.extend(format!("&#{byte};").bytes()),
                    }
                }
                rest
            }
            [byte, rest @ ..] => {
                planted.push(*byte);
                rest
            }
        };
    }
}
