//! A thread for each core, each with a runtime of its own. A client's connection and the origin
//! connections that it uses stay on one thread, so that a request never has to wake another.

use std::{
    cell::Cell,
    io,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

use tokio::runtime::Handle;
use tokio_util::sync::{CancellationToken, DropGuard};

const MAX: usize = 16;

thread_local! {
    static CURRENT: Cell<usize> = const { Cell::new(0) };
}

pub struct Workers {
    runtimes: Vec<Handle>,
    next: AtomicUsize,
    /// Dropping this stops the threads.
    _alive: DropGuard,
}

impl Workers {
    pub fn start() -> io::Result<Self> {
        let ended = CancellationToken::new();
        let start = |index| {
            let runtime = crate::sys::runtime::new()?;
            let (handle, ended) = (runtime.handle().clone(), ended.clone());
            std::thread::Builder::new().name(format!("proxy-{index}")).spawn(move || {
                CURRENT.set(index);
                runtime.block_on(ended.cancelled());
            })?;
            Ok(handle)
        };
        let count = std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MAX));
        let runtimes = (0..count).map(start).collect::<io::Result<_>>()?;
        Ok(Self { runtimes, next: AtomicUsize::new(0), _alive: ended.drop_guard() })
    }

    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.runtimes[self.next.fetch_add(1, Relaxed) % self.runtimes.len()].spawn(task);
    }

    /// The number of the calling thread.
    pub fn current() -> usize {
        CURRENT.get()
    }
}
