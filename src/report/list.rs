//! A list of writes that moves to disk as it grows. In JSON it is an array.

use std::{
    fmt,
    fs::File,
    io::{self, BufRead, BufReader, Read, Seek, Write as _},
    marker::PhantomData,
};

use parking_lot::Mutex;
use serde::{
    Deserialize, Deserializer, Serialize, Serializer, de,
    de::DeserializeOwned,
    ser::{Error as _, SerializeSeq},
};
use serde_json::value::RawValue;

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
        self.push_line(write);
    }

    fn push_line(&mut self, write: &impl Serialize) {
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
    pub fn iter(&self) -> impl Iterator<Item = Write> {
        let failed = |error: &_| {
            tracing::error!("some writes are left out, since their temporary file failed: {error}")
        };
        self.read().map_while(move |write| write.inspect_err(failed).ok())
    }

    pub fn for_each(&self, take: impl FnMut(Write)) {
        self.iter().for_each(take);
    }

    pub fn to_vec(&self) -> Vec<Write> {
        self.iter().collect()
    }

    fn read<T: DeserializeOwned>(&self) -> impl Iterator<Item = io::Result<T>> {
        let start = FromDisk { list: self, at: 0 }.take(self.on_disk);
        let lines = BufReader::with_capacity(64 << 10, start.chain(&self.memory[..])).split(b'\n');
        lines.map(|line| Ok(serde_json::from_slice(&line?)?))
    }

    fn serialize_as<T: DeserializeOwned + Serialize, S: Serializer>(
        &self,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        let mut array = serializer.serialize_seq(self.is_empty().then_some(0))?;
        self.read::<T>().try_for_each(|write| array.serialize_element(&write.map_err(S::Error::custom)?))?;
        array.end()
    }

    /// Quicker, but never indented.
    pub fn serialize_unparsed<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.serialize_as::<Box<RawValue>, S>(serializer)
    }

    /// Quicker, for what [`Self::serialize_unparsed`] wrote: no write is checked until it is read.
    pub fn deserialize_unparsed<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(ListOf::<Box<RawValue>>(PhantomData))
    }
}

/// Keeps its own place in the file, so that several can read at once.
struct FromDisk<'a> {
    list: &'a WriteList,
    at: u64,
}

impl Read for FromDisk<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(mut file) = self.list.file.as_ref().map(Mutex::lock) else { return Ok(0) };
        file.seek(io::SeekFrom::Start(self.at))?;
        file.read(buffer).inspect(|&count| self.at += count as u64)
    }
}

impl Serialize for WriteList {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.serialize_as::<Write, S>(serializer)
    }
}

impl<'de> Deserialize<'de> for WriteList {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(ListOf::<Write>(PhantomData))
    }
}

struct ListOf<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de> + Serialize> de::Visitor<'de> for ListOf<T> {
    type Value = WriteList;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list of writes")
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut array: A) -> Result<WriteList, A::Error> {
        let mut list = WriteList::default();
        while let Some(write) = array.next_element::<T>()? {
            list.push_line(&write);
        }
        Ok(list)
    }
}
