//! No usual spelling of a secret gets through the scrubber, however the bytes are parted.

use super::{chunk_size, split};
use crate::credentials::{Needle, Scrubber};

/// The input is a secret, and then a line with the text round it.
pub fn scrubbing(data: &[u8]) {
    let Some((Ok(secret), around)) = split(data, b"\n").map(|(secret, rest)| (str::from_utf8(secret), rest))
    else {
        return;
    };
    if secret.chars().count() < 4 || secret.contains(char::is_control) {
        return;
    }
    let scrubber = Scrubber::new([Needle::new(secret, "\x01")]);
    let json = serde_json::Value::from(secret).to_string();
    for spelling in [
        secret,
        &String::from_iter(form_urlencoded::byte_serialize(secret.as_bytes())),
        &json[1..json.len() - 1],
    ] {
        let text = [around, b"\0", spelling.as_bytes(), b"\0", around].concat();
        let (mut held, mut clean) = (Vec::new(), Vec::new());
        for piece in text.chunks(chunk_size(data[0], text.len())) {
            held.extend(piece);
            let (start, taken) = scrubber.scrub_start(&held, false);
            clean.extend(start);
            held.drain(..taken);
        }
        clean.extend(scrubber.scrub(&held));
        assert_eq!(clean, scrubber.scrub(&text));
        assert_eq!(clean, [&scrubber.scrub(around)[..], b"\0\x01\0", &scrubber.scrub(around)].concat());
    }
}
