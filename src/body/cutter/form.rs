//! `application/x-www-form-urlencoded`.

use memchr::{memchr, memchr3};

use super::{
    fields::{Fields, Kind, NAME_KEPT},
    hex_digit, keep,
};

#[derive(Clone, Default)]
pub(super) struct Form {
    fields: Fields,
    state: State,
    name: Vec<u8>,
    escape: Escape,
    at: u64,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Between,
    Name,
    Value {
        start: u64,
    },
}

/// How much of a `%XX` has been read.
#[derive(Clone, Copy, Default, PartialEq)]
enum Escape {
    #[default]
    None,
    Percent,
    Digit(u8),
}

impl Form {
    pub fn feed(&mut self, mut chunk: &[u8]) {
        while let Some(&byte) = chunk.first() {
            let used = match self.state {
                State::Between if byte == b'&' => 1,
                State::Between => {
                    self.state = State::Name;
                    0
                }
                _ if self.escape != Escape::None => self.unescape(byte),
                _ => self.run(byte, chunk),
            };
            self.at += used as u64;
            chunk = &chunk[used..];
        }
    }

    pub fn finish(mut self) -> Fields {
        self.abandon_escape();
        self.close();
        self.fields
    }

    /// Reads one special byte, or all up to the next.
    fn run(&mut self, first: u8, chunk: &[u8]) -> usize {
        match first {
            b'&' => self.close(),
            b'%' => self.escape = Escape::Percent,
            b'+' => self.push(b" "),
            b'=' if self.state == State::Name => self.state = State::Value { start: self.at + 1 },
            _ => {
                let mut end = memchr3(b'&', b'%', b'+', chunk).unwrap_or(chunk.len());
                if self.state == State::Name {
                    end = memchr(b'=', &chunk[..end]).unwrap_or(end);
                }
                self.push(&chunk[..end]);
                return end;
            }
        }
        1
    }

    fn unescape(&mut self, byte: u8) -> usize {
        match (self.escape, hex_digit(byte)) {
            (Escape::Digit(high), Some(low)) => {
                self.escape = Escape::None;
                self.push(&[hex_digit(high).unwrap_or(0) << 4 | low]);
            }
            (_, Some(_)) => self.escape = Escape::Digit(byte),
            (_, None) => {
                self.abandon_escape();
                return 0;
            }
        }
        1
    }

    /// Keeps an incomplete `%XX` as literal text.
    fn abandon_escape(&mut self) {
        match std::mem::take(&mut self.escape) {
            Escape::None => {}
            Escape::Percent => self.push(b"%"),
            Escape::Digit(digit) => self.push(&[b'%', digit]),
        }
    }

    fn push(&mut self, bytes: &[u8]) {
        if self.state == State::Name {
            keep(&mut self.name, bytes, NAME_KEPT);
        } else {
            self.fields.push(bytes);
        }
    }

    fn close(&mut self) {
        let start = match self.state {
            State::Name => self.at,
            State::Value { start } => start,
            State::Between => return,
        };
        if self.fields.is_full() {
            self.fields.note(&self.name);
        }
        self.fields.close(&self.name, Kind::Text, start..self.at);
        self.name.clear();
        self.state = State::Between;
    }
}
