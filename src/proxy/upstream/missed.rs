//! The answers that came after their clients had left. Each is handed to one retry, in its own session.

use std::{collections::VecDeque, sync::Arc};

use http::{HeaderMap, Response, header};
use parking_lot::Mutex;

use crate::{
    gate::is_idempotency_key,
    ledger::ANSWER_WINDOW,
    model::Write,
    proxy::{
        Proxy,
        body::Reply,
        server::{exchange::Return, streams::Stream},
    },
};

/// Each holds a connection or a stream to its origin, since its body is left unread.
const MAX_KEPT: usize = 16;

/// Oldest first.
#[derive(Default)]
pub struct MissedAnswers(Mutex<VecDeque<Missed>>);

struct Missed {
    write: String,
    recipient: Recipient,
    response: Response<Reply>,
}

/// Whom an answer is for: a digest of the request's credentials, its idempotency keys and the
/// encodings that it can read.
#[derive(Clone, Copy, PartialEq)]
pub struct Recipient(blake3::Hash);

impl Recipient {
    pub fn of(headers: &HeaderMap) -> Self {
        let named = [header::COOKIE, header::AUTHORIZATION, header::ACCEPT_ENCODING];
        let mut telling: Vec<_> =
            headers.iter().filter(|(name, _)| named.contains(name) || is_idempotency_key(name)).collect();
        telling.sort_by_key(|(name, _)| name.as_str());
        let mut hash = blake3::Hasher::new();
        for (name, value) in telling {
            hash.update(name.as_ref()).update(b":").update(value.as_bytes()).update(b"\n");
        }
        Self(hash.finalize())
    }
}

/// Keeps the answer to the write with this id for as long as its retry is expected.
pub(super) fn keep(proxy: &Arc<Proxy>, write: String, recipient: Recipient, response: Response<Reply>) {
    let mut kept = proxy.missed.0.lock();
    if kept.len() >= MAX_KEPT {
        kept.pop_front();
    }
    kept.push_back(Missed { write: write.clone(), recipient, response });
    let proxy = proxy.clone();
    tokio::spawn(async move {
        proxy.closed.run_until_cancelled(tokio::time::sleep(ANSWER_WINDOW)).await;
        proxy.missed.0.lock().retain(|missed| missed.write != write);
    });
}

/// Marks the write with this id as unanswered if its client turns out not to have read the answer.
pub(super) fn watch(proxy: &Proxy, write: String, stream: Option<Stream>) {
    if let Some(stream) = stream {
        let gate = proxy.gate.clone();
        stream.on_late_reset(move || gate.mark_unanswered(&write));
    }
}

/// Gives a replayed write the answer to its first try. Returns `reply` if there is none for it.
pub async fn hand_over(
    proxy: &Proxy,
    retry: &Write,
    recipient: Recipient,
    stream: Option<Stream>,
    reply: Return,
) -> Option<Return> {
    let first = proxy.gate.same_first_try(retry).await;
    let mut kept = proxy.missed.0.lock();
    let is_its = |missed: &Missed| first.as_ref() == Some(&missed.write) && missed.recipient == recipient;
    let Some(missed) = kept.iter().position(is_its).and_then(|at| kept.remove(at)) else {
        return Some(reply);
    };
    match reply.send(missed.response) {
        Ok(()) => {
            proxy.gate.mark_answered(&missed.write);
            watch(proxy, missed.write, stream);
        }
        Err(response) => kept.push_back(Missed { response, ..missed }),
    }
    None
}
