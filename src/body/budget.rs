//! The memory and the threads that bodies may take, in all of a process's sessions together.

use std::sync::{
    LazyLock,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use tokio::sync::{Semaphore, SemaphorePermit};

/// A body up to this size is never counted, and is parsed on the thread that read it.
pub const SMALL: usize = 16 << 10;

/// The budget for the bodies that are being read, and the summaries of those that stream past.
pub static BODIES: Budget = Budget::new(40 << 20);
/// The budget for the read buffers of clients' connections that have grown past [`SMALL`].
pub static READ_BUFFERS: Budget = Budget::new(8 << 20);

/// The budget for the answers that sessions remember.
pub static ANSWERS: Budget = Budget::new(32 << 20);

/// Parsing a body takes many times its size, so few are parsed at once.
static SLOTS: LazyLock<Semaphore> = LazyLock::new(|| {
    Semaphore::new(std::thread::available_parallelism().map_or(2, |cores| cores.get().clamp(2, 4)))
});

pub struct Budget {
    limit: usize,
    used: AtomicUsize,
}

/// Bytes of a budget, given back on drop.
pub struct Share {
    budget: &'static Budget,
    bytes: usize,
}

impl Budget {
    const fn new(limit: usize) -> Self {
        Self { limit, used: AtomicUsize::new(0) }
    }

    pub fn try_take(&'static self, bytes: usize) -> Option<Share> {
        let fits = |used: usize| Some(used + bytes).filter(|&total| total <= self.limit);
        self.used.fetch_update(Relaxed, Relaxed, fits).ok().map(|_| Share { budget: self, bytes })
    }

    /// Takes bytes even past the limit, for data that can neither wait nor go to disk. Others then get
    /// nothing until enough is given back.
    pub fn overdraw(&'static self, bytes: usize) -> Share {
        self.used.fetch_add(bytes, Relaxed);
        Share { budget: self, bytes }
    }
}

impl Share {
    pub fn bytes(&self) -> usize {
        self.bytes
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.budget.used.fetch_sub(self.bytes, Relaxed);
    }
}

/// One of the few slots for holding a large body in parsed form. A small body needs none, so its slot is
/// empty.
pub struct Slot(#[expect(dead_code, reason = "held for its drop")] Option<SemaphorePermit<'static>>);

/// Runs `work` on a body of `size` bytes: here if that is small, and otherwise on another thread.
pub async fn offload<T: Send + 'static>(size: u64, work: impl FnOnce() -> T + Send + 'static) -> (T, Slot) {
    if size <= SMALL as u64 {
        return (work(), Slot(None));
    }
    let slot = Slot(SLOTS.acquire().await.ok());
    blocking(move || (work(), slot)).await
}

/// Runs `work` on a thread that may block.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(done) => done,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and is about to drop this task.
        Err(Err(_)) => std::future::pending().await,
    }
}
