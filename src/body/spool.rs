//! Bodies that wait on disk. A spool file has no name, so nothing is left however the gate ends.

use std::{
    io,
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
    fs::File,
    io::{AsyncRead, AsyncSeekExt, AsyncWriteExt, BufWriter, ReadBuf},
};

use crate::model::format;

const CHUNK: usize = 256 << 10;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the bodies that wait would pass the quota of {}; WRITEGATE_SPOOL_MIB sets it", format::size(*.0))]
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

pub struct Writer {
    file: BufWriter<File>,
    quota: u64,
    share: Share,
}

/// A whole body, to be read once.
pub struct Spooled {
    file: File,
    left: u64,
    buffer: Vec<u8>,
    _share: Share,
}

impl Spool {
    pub fn new(folder: PathBuf, quota: u64) -> Self {
        Self { folder, quota, used: Arc::default() }
    }

    pub fn create(&self) -> Result<Writer, Error> {
        let file = BufWriter::with_capacity(CHUNK, tempfile::tempfile_in(&self.folder)?.into());
        Ok(Writer { file, quota: self.quota, share: Share { bytes: 0, used: self.used.clone() } })
    }
}

impl Writer {
    pub async fn write(&mut self, bytes: &[u8]) -> Result<(), Error> {
        let count = bytes.len() as u64;
        self.share.bytes += count;
        if self.share.used.fetch_add(count, Relaxed) + count > self.quota {
            return Err(Error::Quota(self.quota));
        }
        Ok(self.file.write_all(bytes).await?)
    }

    pub async fn finish(mut self) -> Result<Spooled, Error> {
        self.file.flush().await?;
        let mut file = self.file.into_inner();
        file.rewind().await?;
        Ok(Spooled { file, left: self.share.bytes, buffer: Vec::new(), _share: self.share })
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
