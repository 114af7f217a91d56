//! The frames of gRPC, gRPC-web and Connect: a byte of flags, a length, and a message.

use std::borrow::Cow;

use base64::{Engine, engine::general_purpose::STANDARD};

use super::{Packed, json, output::Output, protobuf};
use crate::{body::cutter::FIELD_LIMIT, model::Encoding};

const COMPRESSED: u8 = 1;

struct Frame<'a> {
    flags: u8,
    message: &'a [u8],
    is_whole: bool,
}

/// `subtype` is such as `grpc-web+proto`. Several messages are named as a list.
pub(super) fn read(body: &Packed, subtype: &str, name: &str, output: &mut Output) -> Option<Encoding> {
    let (protocol, codec) = subtype.split_once('+').unwrap_or((subtype, "proto"));
    let (format, coding) = match protocol {
        "grpc" => (Encoding::Grpc, "grpc-encoding"),
        "grpc-web" | "grpc-web-text" => (Encoding::GrpcWeb, "grpc-encoding"),
        "connect" => (Encoding::Connect, "connect-content-encoding"),
        _ => return None,
    };
    let bytes = if protocol == "grpc-web-text" {
        Cow::Owned(from_base64(body.bytes, output))
    } else {
        body.bytes.into()
    };
    let mut rest = &bytes[..];
    let frames: Vec<_> = std::iter::from_fn(|| next(&mut rest)).take(FIELD_LIMIT).collect();
    output.contents.is_encoded = true;
    output.contents.is_cut |= !rest.is_empty();
    let read = |name: &str, frame: &Frame, output: &mut Output| {
        output.contents.is_cut |= !frame.is_whole;
        let message = if frame.flags & COMPRESSED == 0 {
            Cow::Borrowed(frame.message)
        } else {
            let Some(message) = output.decompress(body.header(coding), frame.message) else { return };
            message.into()
        };
        match codec {
            // Any other flag marks the trailers that end a stream.
            _ if frame.flags > COMPRESSED => output.bytes(name, &message),
            "proto" => protobuf::read(name, &message, body.message, output),
            _ if json::read(name, &message, frame.is_whole, output) => {}
            _ => output.bytes(name, &message),
        }
    };
    match &frames[..] {
        [] => return None,
        [only] => read(name, only, output),
        _ => output.list(name, &frames, read),
    }
    Some(format)
}

fn next<'a>(rest: &mut &'a [u8]) -> Option<Frame<'a>> {
    let (&[flags, length @ ..], after) = rest.split_first_chunk::<5>()?;
    let length = u32::from_be_bytes(length) as usize;
    let (message, after) = after.split_at(length.min(after.len()));
    *rest = after;
    Some(Frame { flags, message, is_whole: message.len() == length })
}

/// A client may pad each piece that it flushes, so each four digits are decoded by themselves.
fn from_base64(text: &[u8], output: &mut Output) -> Vec<u8> {
    let groups = text.trim_ascii().chunks(4);
    let decoded: Vec<_> = groups.clone().map_while(|digits| STANDARD.decode(digits).ok()).collect();
    output.contents.is_cut |= decoded.len() < groups.len();
    decoded.concat()
}
