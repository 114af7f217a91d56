//! A DevTools message keeps its shape, however it is framed and however its bytes arrive.

use futures_util::FutureExt;
use serde::de::IgnoredAny;
use serde_json::Value;
use tokio::io::BufReader;
use tokio_tungstenite::tungstenite::protocol::frame::{
    Frame,
    coding::{Data, OpCode},
};

use super::{chunk_size, stretch};
use crate::browser::watcher::{MARK, Shortener, receive};

/// The input is a byte for the chunking, a byte for the framing, and the rest. That is read both as
/// frames and as one message's text.
pub fn cdp(data: &[u8]) {
    let [chunking, framing, rest @ ..] = data else { return };
    let whole = messages(rest, rest.len() + 1);
    assert!(whole == messages(rest, chunk_size(*chunking, 0)), "the chunking changed the messages");

    let text = stretch(rest, &[300, 65_530, 65_530, 70_000, 1_050_000]);
    let kept = Shortener::whole(&text);
    let received =
        messages(&frames(&text, chunk_size(*framing, text.len())), chunk_size(*chunking, text.len()));
    assert!(received == [&kept[..]], "the framing changed the message");

    let Ok(text) = str::from_utf8(&text) else { return };
    match (serde_json::from_str::<Value>(text), serde_json::from_slice::<Value>(&kept)) {
        (Ok(sent), kept) => assert!(is_like(&kept.expect("JSON stays JSON"), &sent), "the shape changed"),
        // serde_json skips over halves of surrogate pairs, but it won't read them. None may be left.
        (Err(_), Err(error)) if serde_json::from_str::<IgnoredAny>(text).is_ok() => {
            let error = error.to_string();
            assert!(error.contains("out of range") || error.contains("recursion limit"), "{error}");
        }
        _ => {}
    }
}

fn messages(bytes: &[u8], chunk: usize) -> Vec<Vec<u8>> {
    let mut reader = BufReader::with_capacity(chunk, bytes);
    let mut next =
        || tokio::task::unconstrained(receive(&mut reader)).now_or_never().expect("a slice is ready");
    std::iter::from_fn(|| next().ok()).collect()
}

/// One message in fragments, with a ping before each.
fn frames(text: &[u8], size: usize) -> Vec<u8> {
    let mut bytes = Vec::new();
    let count = text.len().div_ceil(size).max(1);
    for at in 0..count {
        let fragment = text[at * size..text.len().min((at + 1) * size)].to_vec();
        let opcode = OpCode::Data(if at == 0 { Data::Text } else { Data::Continue });
        for frame in [Frame::ping(&b"\""[..]), Frame::message(fragment, opcode, at + 1 == count)] {
            frame.format(&mut bytes).expect("a vector takes any frame");
        }
    }
    bytes
}

fn is_like(kept: &Value, sent: &Value) -> bool {
    // A cut between the halves of a surrogate pair leaves a second mark.
    let is_start = |kept: &str, sent: &str| {
        kept == sent
            || kept.ends_with(MARK) && sent.len() > 40 && sent.starts_with(kept.trim_end_matches(MARK))
    };
    match (kept, sent) {
        (Value::String(kept), Value::String(sent)) => is_start(kept, sent),
        (Value::Array(kept), Value::Array(sent)) => {
            kept.len() == sent.len() && kept.iter().zip(sent).all(|(kept, sent)| is_like(kept, sent))
        }
        // Keys that are shortened may become one.
        (Value::Object(kept), Value::Object(_)) if kept.keys().any(|key| key.ends_with(MARK)) => true,
        (Value::Object(kept), Value::Object(sent)) => {
            kept.keys().eq(sent.keys()) && kept.values().zip(sent.values()).all(|(a, b)| is_like(a, b))
        }
        _ => kept == sent,
    }
}
