//! The async runtime of one thread.

use std::{io, time::Duration};

use tokio::runtime::{Builder, Runtime};

/// Idle threads for blocking work take turns, so with tokio's 10 s a trickle keeps all that a burst has started. The
/// allocator holds memory for each.
const KEEP_ALIVE: Duration = Duration::from_millis(100);

pub fn new() -> io::Result<Runtime> {
    Builder::new_current_thread().enable_all().thread_keep_alive(KEEP_ALIVE).build()
}
