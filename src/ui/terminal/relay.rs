//! What operations print. It passes through the run, so that it can't land on top of a question.

use std::io::{self, PipeWriter, Write};

use crate::sys::platform::Outlet;

/// An operation that prints more than this during a question waits for the answer.
const MAX_KEPT: usize = 4 << 20;

pub struct Relay {
    pub inlet: PipeWriter,
    outlet: Outlet,
    kept: Vec<u8>,
}

impl Relay {
    pub fn open() -> io::Result<Self> {
        let (outlet, inlet) = io::pipe()?;
        Ok(Self { inlet, outlet: Outlet::new(outlet)?, kept: Vec::new() })
    }

    /// Ends when there is more to print. Safe to cancel.
    pub async fn fill(&mut self) {
        self.kept.reserve(16 << 10);
        if self.kept.len() >= MAX_KEPT || self.outlet.read(&mut self.kept).await.is_err() {
            std::future::pending().await
        }
    }

    /// Prints all that has come so far.
    pub fn print(&mut self) {
        let mut rest = vec![0; 64 << 10];
        let count = self.outlet.read_now(&mut rest).unwrap_or(0);
        self.kept.extend(&rest[..count]);
        let _ = io::stderr().write_all(&std::mem::take(&mut self.kept));
    }
}
