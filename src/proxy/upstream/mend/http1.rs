//! Follows the answers on an HTTP/1 connection.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use http::Method;
use parking_lot::Mutex;

use super::{
    Mend, Step,
    chunks::{self, Next},
    head::{self, Fields, Framing, Head},
};
use crate::proxy::headers::MAX_HEADER_BYTES;

/// What the sender on a connection and its reader tell each other.
#[derive(Default)]
pub struct Link {
    awaits_answer: AtomicBool,
    asked_for_head: AtomicBool,
    is_retired: AtomicBool,
    surplus: Mutex<Fields>,
}

impl Link {
    pub fn expect_answer(&self, method: &Method) {
        self.asked_for_head.store(method == Method::HEAD, Relaxed);
        self.awaits_answer.store(true, Relaxed);
    }

    /// The fields of the last answer that hyper was not given.
    pub fn take_surplus(&self) -> Fields {
        std::mem::take(&mut self.surplus.lock())
    }

    /// After a doubtful answer, the site and the gate may disagree on where the next one starts.
    pub fn is_retired(&self) -> bool {
        self.is_retired.load(Relaxed)
    }
}

pub struct Mender {
    link: Arc<Link>,
    state: State,
    is_secure: bool,
}

#[derive(Clone, Copy)]
enum State {
    /// Holds how many bytes of the head have been searched for its end.
    Head(usize),
    Body(u64),
    Chunks(Next),
    /// A body that ends with the connection, or another protocol.
    Rest,
}

impl Mender {
    pub fn new(link: Arc<Link>, is_secure: bool) -> Self {
        Self { link, state: State::Head(0), is_secure }
    }

    fn head(&mut self, bytes: &[u8], searched: usize) -> Result<Step, &'static str> {
        if !self.link.awaits_answer.load(Relaxed) {
            return Ok(Step::Close);
        }
        let sound = |bytes| head::read_sound(bytes).map(|(head, length)| (head, Step::Pass(length)));
        let (head, step) = match (searched == 0).then(|| sound(bytes)).flatten() {
            Some(sound) => sound,
            None => {
                let Some(start) = head::start(bytes)? else { return Ok(Step::Wait) };
                let from = start.max(searched.saturating_sub(2));
                let Some(end) = head::end(&bytes[from..]).map(|end| from + end) else {
                    self.state = State::Head(bytes.len());
                    let has_room = bytes.len() < MAX_HEADER_BYTES as usize;
                    return has_room.then_some(Step::Wait).ok_or("the head of its answer is too large");
                };
                match sound(&bytes[..end]) {
                    Some(sound) => sound,
                    None => {
                        self.retire();
                        head::rewrite(&bytes[start..end])
                            .map(|(head, new)| (head, Step::Replace(end, new)))?
                    }
                }
            }
        };
        self.state = self.after(&head);
        *self.link.surplus.lock() = head.surplus;
        Ok(step)
    }

    fn after(&self, head: &Head) -> State {
        let is_final = head.status == 101 || head.status >= 200;
        self.link.awaits_answer.store(!is_final, Relaxed);
        match (head.status, head.framing) {
            (101, _) => State::Rest,
            (..200 | 204 | 304, _) | (_, Framing::Length(0)) => State::Head(0),
            _ if self.link.asked_for_head.load(Relaxed) => State::Head(0),
            (_, Framing::Length(length)) => State::Body(length),
            (_, Framing::Chunks) => State::Chunks(Next::Size),
            (_, Framing::UntilClose) => State::Rest,
        }
    }
}

impl Mend for Mender {
    fn step(&mut self, bytes: &mut [u8]) -> Result<Step, &'static str> {
        let here = bytes.len() as u64;
        let (count, state) = match self.state {
            State::Head(searched) => return self.head(bytes, searched),
            State::Rest => (here, State::Rest),
            State::Body(left) if left > here => (here, State::Body(left - here)),
            State::Body(left) => (left, State::Head(0)),
            State::Chunks(Next::Data(left)) if left > here => (here, State::Chunks(Next::Data(left - here))),
            State::Chunks(Next::Data(left)) => (left, State::Chunks(Next::EndOfData)),
            State::Chunks(expected) => {
                let Some(line) = chunks::line(bytes, expected)? else { return Ok(Step::Wait) };
                if line.is_doubtful {
                    self.retire();
                }
                self.state =
                    if matches!(line.next, Next::End) { State::Head(0) } else { State::Chunks(line.next) };
                return Ok(line
                    .mended
                    .map_or(Step::Pass(line.length), |new| Step::Replace(line.length, new)));
            }
        };
        self.state = state;
        Ok(Step::Pass(count as usize))
    }

    /// Some small devices close the connection instead of ending a head with an empty line. That is not accepted in
    /// TLS, where an attacker could have cut the head short.
    fn finish(&mut self, waiting: &[u8]) -> Vec<u8> {
        let is_a_head = matches!(self.state, State::Head(1..)) && !self.is_secure && waiting.ends_with(b"\n");
        let start = head::start(waiting).ok().flatten().filter(|_| is_a_head);
        start.and_then(|start| head::rewrite(&waiting[start..]).ok()).map(|(_, new)| new).unwrap_or_default()
    }

    fn retire(&self) {
        self.link.is_retired.store(true, Relaxed);
    }
}
