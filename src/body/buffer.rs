//! What has been read of a body: in memory while the budget lasts, and otherwise on disk.

use std::io;

use bytes::{Bytes, BytesMut};

use super::{
    budget::{BODIES, SMALL, Share},
    spool::{self, Spool, SpoolFile},
    strict::LIMIT,
};

/// The bytes on disk come first, and then those in memory.
#[derive(Default)]
pub struct Buffer {
    file: Option<Box<SpoolFile>>,
    memory: Bytes,
    shares: Vec<Share>,
    /// The sum of the shares.
    counted: usize,
}

impl From<Bytes> for Buffer {
    fn from(memory: Bytes) -> Self {
        Self { memory, ..Self::default() }
    }
}

impl Buffer {
    pub fn length(&self) -> u64 {
        self.file.as_ref().map_or(0, |file| file.length()) + self.memory.len() as u64
    }

    pub fn is_on_disk(&self) -> bool {
        self.file.is_some()
    }

    /// `to_come` is how many more bytes are declared. The bytes are kept even after an error, which says
    /// that no more should be added.
    pub async fn push(
        &mut self,
        bytes: Bytes,
        to_come: Option<u64>,
        spool: &Spool,
    ) -> Result<(), spool::Error> {
        let total = self.memory.len() + bytes.len();
        // Once the body is on disk, only small pieces are gathered in memory, so that a large chunk is not
        // copied.
        let mut fits = total <= if self.is_on_disk() { SMALL / 4 } else { self.counted.max(SMALL) };
        if !fits && !self.is_on_disk() && total <= 2 * LIMIT {
            // Room for all that will be read is taken at once, since a buffer that grows leaves garbage.
            let whole =
                to_come.map(|rest| rest.saturating_add(total as u64)).filter(|&whole| whole <= LIMIT as u64);
            let wanted = whole.map_or(2 * total, |whole| whole as usize);
            if let Some(share) = BODIES.try_take(wanted - self.counted) {
                self.shares.push(share);
                (self.counted, fits) = (wanted, true);
            }
        }
        self.memory = match std::mem::take(&mut self.memory) {
            first if first.is_empty() => bytes,
            earlier => {
                let mut all = BytesMut::from(earlier);
                all.reserve(self.counted.max(total) - all.len());
                all.extend_from_slice(&bytes);
                all.freeze()
            }
        };
        if fits { Ok(()) } else { self.move_to_disk(spool).await }
    }

    pub async fn move_to_disk(&mut self, spool: &Spool) -> Result<(), spool::Error> {
        let file = match &mut self.file {
            Some(file) => file,
            empty => empty.insert(Box::new(spool.create()?)),
        };
        file.append(self.memory.clone()).await?;
        (self.memory, self.shares, self.counted) = Default::default();
        Ok(())
    }

    /// Blocks if it is on disk.
    pub fn each_chunk(&self, mut take: impl FnMut(&[u8])) -> io::Result<()> {
        self.file.iter().try_for_each(|file| file.each_chunk(&mut take))?;
        take(&self.memory);
        Ok(())
    }

    /// Blocks if it is on disk.
    pub fn to_bytes(&self) -> io::Result<Bytes> {
        if !self.is_on_disk() {
            return Ok(self.memory.clone());
        }
        let mut all = Vec::with_capacity(self.length() as usize);
        self.each_chunk(|chunk| all.extend_from_slice(chunk))?;
        Ok(all.into())
    }

    /// The part on disk, and the part in memory, which stays counted for as long as it lives.
    pub fn into_parts(self) -> (Option<Box<SpoolFile>>, Bytes) {
        struct Counted(Bytes, #[expect(dead_code, reason = "held for its drop")] Vec<Share>);
        impl AsRef<[u8]> for Counted {
            fn as_ref(&self) -> &[u8] {
                &self.0
            }
        }
        let memory = if self.shares.is_empty() {
            self.memory
        } else {
            Bytes::from_owner(Counted(self.memory, self.shares))
        };
        (self.file, memory)
    }
}
