//! A list of writes that moves to disk as it grows. In JSON it is an array.

use std::{
    fmt,
    fs::File,
    io::{self, BufRead, BufReader, Read, Seek, Write as _},
};

use parking_lot::Mutex;
use serde::{
    Deserialize, Deserializer, Serialize, Serializer, de,
    ser::{Error as _, SerializeSeq},
};

use crate::model::Write;

const IN_MEMORY: usize = 4 << 20;

/// One write a line: first those in a nameless file, then those in memory.
#[derive(Default)]
pub struct WriteList {
    file: Option<Mutex<File>>,
    on_disk: u64,
    memory: Vec<u8>,
    /// Set once the disk has failed. The rest then stays in memory, since a report must be whole.
    has_no_disk: bool,
}

impl WriteList {
    pub fn push(&mut self, write: &Write) {
        serde_json::to_writer(&mut self.memory, write).expect("a write is JSON");
        self.memory.push(b'\n');
        if self.memory.len() > IN_MEMORY && !self.has_no_disk {
            self.has_no_disk = self.move_to_disk().is_err();
        }
    }

    fn move_to_disk(&mut self) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file.get_mut(),
            empty => empty.insert(Mutex::new(tempfile::tempfile()?)).get_mut(),
        };
        file.seek(io::SeekFrom::Start(self.on_disk))?;
        file.write_all(&self.memory)?;
        self.on_disk += self.memory.len() as u64;
        self.memory.clear();
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.on_disk == 0 && self.memory.is_empty()
    }

    /// For display. If the file can't be read back, that is logged, and the rest is left out.
    pub fn for_each(&self, mut take: impl FnMut(Write)) {
        let taken = self.try_for_each(std::convert::identity, |write| {
            take(write);
            Ok(())
        });
        if let Err(error) = taken {
            tracing::error!("some writes are left out, since their temporary file failed: {error}");
        }
    }

    pub fn to_vec(&self) -> Vec<Write> {
        let mut all = Vec::new();
        self.for_each(|write| all.push(write));
        all
    }

    fn try_for_each<E>(
        &self,
        failed: impl Fn(io::Error) -> E,
        mut take: impl FnMut(Write) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut file = self.file.as_ref().map(Mutex::lock);
        let start: Box<dyn Read> = match file.as_deref_mut() {
            Some(file) => Box::new(file.rewind().map(|()| file.take(self.on_disk)).map_err(&failed)?),
            None => Box::new(io::empty()),
        };
        BufReader::with_capacity(64 << 10, start.chain(&self.memory[..])).split(b'\n').try_for_each(|line| {
            take(line.and_then(|line| Ok(serde_json::from_slice(&line)?)).map_err(&failed)?)
        })
    }
}

impl Serialize for WriteList {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut array = serializer.serialize_seq(self.is_empty().then_some(0))?;
        self.try_for_each(S::Error::custom, |write| array.serialize_element(&write))?;
        array.end()
    }
}

impl<'de> Deserialize<'de> for WriteList {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self::default())
    }
}

impl<'de> de::Visitor<'de> for WriteList {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list of writes")
    }

    fn visit_seq<A: de::SeqAccess<'de>>(mut self, mut array: A) -> Result<Self, A::Error> {
        while let Some(write) = array.next_element()? {
            self.push(&write);
        }
        Ok(self)
    }
}
