//! The signals that this process takes.

use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::sys::signals::{HUNG_UP, INTERRUPTED, TERMINATED};

/// The signals that ask a command to end. From its making, they no longer end the process.
pub struct Signals([Signal; 3]);

impl Signals {
    pub fn catch() -> std::io::Result<Self> {
        Ok(Self([
            signal(SignalKind::interrupt())?,
            signal(SignalKind::terminate())?,
            signal(SignalKind::hangup())?,
        ]))
    }

    /// The exit code that a shell gives for the next of them.
    pub async fn next(&mut self) -> u8 {
        let [interrupt, terminate, hangup] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => INTERRUPTED,
            _ = terminate.recv() => TERMINATED,
            _ = hangup.recv() => HUNG_UP,
        }
    }
}

/// SIGUSR1, which asks a daemon to read its policy again.
pub struct Reload(Signal);

impl Reload {
    pub fn catch() -> std::io::Result<Self> {
        signal(SignalKind::user_defined1()).map(Self)
    }

    pub async fn next(&mut self) {
        self.0.recv().await;
    }
}
