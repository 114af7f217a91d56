//! Whatever line a client or a server of MCP sends, its id is found, and what is passed on reads the same.

use futures_util::FutureExt;
use tokio::io::BufReader;

use super::{Trickle, chunk_size};
use crate::mcp::message::{self, Message, Packet};

/// The input is a byte for the chunking, and a line.
pub fn messages(data: &[u8]) {
    let [pick, bytes @ ..] = data else { return };
    let line = bytes.split_inclusive(|&byte| byte == b'\n').next().unwrap_or_default();
    let mut reader = BufReader::new(Trickle { bytes, size: chunk_size(*pick, bytes.len()) });
    let read = Packet::next_line(&mut reader).now_or_never().and_then(Result::ok).flatten();
    assert_eq!(read, (!line.is_empty()).then(|| Packet::read(line)), "the chunking changed it");
    for message in read.into_iter().flat_map(|packet| packet.messages) {
        let (id, spelled) = match &message {
            Message::Request { id, method, params } => {
                (id, message::request(id.clone(), method, params.clone()))
            }
            Message::Response { id, answer } if id.is_u64() => {
                (id, message::response(id.clone(), answer.clone()))
            }
            _ => continue,
        };
        let broken = format!(r#"{{"n":NaN,{}"#, &spelled.to_string()[1..]);
        let [Message::Unreadable { id: found, .. }] = &Packet::read(broken.as_bytes()).messages[..] else {
            panic!("{broken}")
        };
        assert!(found == id || id.to_string().len() > 200, "its id was lost");
        assert_eq!(Packet::read(spelled.to_string().as_bytes()).messages, [message], "it changed on the way");
    }
}
