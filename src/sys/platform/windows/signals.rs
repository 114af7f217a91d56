//! The console's events, which stand for signals.

use std::io;

use tokio::signal::windows::{CtrlBreak, CtrlC, CtrlClose, ctrl_break, ctrl_c, ctrl_close};

use crate::sys::signals::{HUNG_UP, INTERRUPTED, TERMINATED};

/// The events that ask a command to end. From its making, they no longer end the process at once.
pub struct Signals(CtrlC, CtrlBreak, CtrlClose);

impl Signals {
    pub fn catch() -> io::Result<Self> {
        Ok(Self(ctrl_c()?, ctrl_break()?, ctrl_close()?))
    }

    /// The exit code for the next of them.
    pub async fn next(&mut self) -> u8 {
        tokio::select! {
            _ = self.0.recv() => INTERRUPTED,
            _ = self.1.recv() => TERMINATED,
            _ = self.2.recv() => HUNG_UP,
        }
    }
}

/// No event asks for a reload.
pub struct Reload;

impl Reload {
    pub fn catch() -> io::Result<Self> {
        Ok(Self)
    }

    pub async fn next(&mut self) {
        std::future::pending().await
    }
}
