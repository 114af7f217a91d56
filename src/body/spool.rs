//! Bodies that wait on disk. A spool file has no name, so nothing is left however the gate ends.

use std::{
    fs::File,
    io::{self, Read, Seek, Write},
    ops::Range,
    path::PathBuf,
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    task::{Context, Poll, ready},
};

use bytes::Bytes;
use tokio::{
    io::{AsyncRead, ReadBuf},
    sync::Semaphore,
};

use super::budget;
use crate::model::format;

const CHUNK: usize = 64 << 10;

/// Each write to disk takes a thread, and a thread takes memory.
static WRITERS: Semaphore = Semaphore::const_new(4);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the request bodies that wait on disk would exceed the quota of {}; WRITEGATE_SPOOL_MIB sets it", format::size(*.0))]
    Quota(u64),
    #[error("can't write to the spool: {0}")]
    Io(#[from] io::Error),
}

/// One process's spool.
pub struct Spool {
    folder: PathBuf,
    quota: u64,
    used: Arc<AtomicU64>,
}

/// Bytes of the quota, given back on drop.
struct Share {
    bytes: u64,
    used: Arc<AtomicU64>,
}

pub struct SpoolFile {
    file: Arc<File>,
    length: u64,
    quota: u64,
    share: Share,
}

/// A spooled body, to be read once.
pub struct Spooled {
    file: tokio::fs::File,
    left: u64,
    buffer: Vec<u8>,
    _share: Share,
}

impl Spool {
    pub fn new(folder: PathBuf, quota: u64) -> Self {
        Self { folder, quota, used: Arc::default() }
    }

    pub fn create(&self) -> Result<SpoolFile, Error> {
        let (file, share) =
            (tempfile::tempfile_in(&self.folder)?, Share { bytes: 0, used: self.used.clone() });
        Ok(SpoolFile { file: Arc::new(file), length: 0, quota: self.quota, share })
    }
}

impl SpoolFile {
    pub fn length(&self) -> u64 {
        self.length
    }

    /// After an error the file holds what it held before.
    pub async fn append(&mut self, bytes: Bytes) -> Result<(), Error> {
        let count = bytes.len() as u64;
        let mut share = Share { bytes: count, used: self.share.used.clone() };
        if share.used.fetch_add(count, Relaxed) + count > self.quota {
            return Err(Error::Quota(self.quota));
        }
        let (file, end, _turn) = (self.file.clone(), self.length, WRITERS.acquire().await);
        budget::blocking(move || {
            (&*file).seek(io::SeekFrom::Start(end)).and_then(|_| (&*file).write_all(&bytes))
        })
        .await?;
        self.share.bytes += std::mem::take(&mut share.bytes);
        self.length += count;
        Ok(())
    }

    /// Reads the whole file in chunks. This blocks the thread.
    pub fn each_chunk(&self, mut take: impl FnMut(&[u8])) -> io::Result<()> {
        let (mut file, mut chunk, mut left) = (&*self.file, vec![0; CHUNK], self.length);
        file.rewind()?;
        while left > 0 {
            let chunk = &mut chunk[..left.min(CHUNK as u64) as usize];
            file.read_exact(chunk)?;
            take(chunk);
            left -= chunk.len() as u64;
        }
        Ok(())
    }

    pub fn into_reader(self) -> io::Result<Spooled> {
        let mut file = Arc::try_unwrap(self.file).or_else(|shared| shared.try_clone())?;
        file.rewind()?;
        Ok(Spooled { file: file.into(), left: self.length, buffer: Vec::new(), _share: self.share })
    }
}

impl Spooled {
    pub fn left(&self) -> u64 {
        self.left
    }

    /// Call it only while bytes are left.
    pub fn poll_chunk(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<Bytes>> {
        self.buffer.resize(self.left.min(CHUNK as u64) as usize, 0);
        let mut filled = ReadBuf::new(&mut self.buffer);
        ready!(Pin::new(&mut self.file).poll_read(cx, &mut filled))?;
        let count = filled.filled().len();
        self.buffer.truncate(count);
        self.left -= count as u64;
        Poll::Ready(if count == 0 {
            Err(io::ErrorKind::UnexpectedEof.into())
        } else {
            Ok(std::mem::take(&mut self.buffer).into())
        })
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.used.fetch_sub(self.bytes, Relaxed);
    }
}

/// One spool file for many small things, each of which would otherwise take a descriptor.
#[derive(Default)]
pub struct Shelf(tokio::sync::Mutex<Option<SpoolFile>>);

impl Shelf {
    /// Appends the bytes, and returns their range in the file.
    pub async fn put(&self, bytes: Bytes, spool: &Spool) -> Result<Range<u64>, Error> {
        let mut file = self.0.lock().await;
        let file = match &mut *file {
            Some(file) => file,
            empty => empty.insert(spool.create()?),
        };
        let start = file.length;
        file.append(bytes).await.map(|()| start..file.length)
    }

    pub async fn get(&self, place: Range<u64>) -> io::Result<Bytes> {
        let shelf = self.0.lock().await;
        let file = shelf.as_ref().ok_or(io::ErrorKind::UnexpectedEof)?.file.clone();
        budget::blocking(move || {
            let mut bytes = vec![0; (place.end - place.start) as usize];
            (&*file).seek(io::SeekFrom::Start(place.start))?;
            (&*file).read_exact(&mut bytes).map(|()| bytes.into())
        })
        .await
    }
}
