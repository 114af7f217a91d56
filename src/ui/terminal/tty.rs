//! The terminal that a run asks on. It stays in line mode, so its settings are never changed, and no
//! way of ending can leave them wrong.

use std::{
    fs::File,
    io::{self, IsTerminal, Read, Write},
    os::{
        fd::{AsFd, BorrowedFd, OwnedFd},
        unix::fs::OpenOptionsExt,
    },
};

use nix::{
    sys::termios::{FlushArg, tcflush},
    unistd,
};
use tokio::{
    io::{AsyncReadExt, unix::AsyncFd},
    net::unix::pipe,
};

/// An operation that prints more than this during a question waits for the answer.
const MAX_KEPT: usize = 4 << 20;

pub struct Keyboard {
    /// Opened anew, since stdin is shared with the shell and must stay blocking.
    device: AsyncFd<File>,
    typed: Vec<u8>,
}

impl Keyboard {
    #[expect(unsafe_code, reason = "tokio can't tell that a `File` keeps its descriptor")]
    pub fn open() -> Option<Self> {
        let open =
            |path| File::options().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(path);
        let path = unistd::ttyname(io::stdin()).ok().filter(|_| io::stderr().is_terminal())?;
        // After `su`, the device belongs to another user.
        let device = open(path).or_else(|_| open("/dev/tty".into())).ok()?;
        // SAFETY: the file owns its descriptor, and is never replaced.
        let device = unsafe { AsyncFd::register(device) }.ok()?;
        Some(Self { device, typed: Vec::new() })
    }

    /// False in a background job, which would be stopped for touching the keyboard.
    pub fn is_ours(&self) -> bool {
        unistd::tcgetpgrp(&self.device).is_ok_and(|group| group == unistd::getpgrp())
    }

    /// Forgets all that has been typed, half a line too.
    pub fn discard(&mut self) {
        self.typed.clear();
        if self.is_ours() {
            let _ = tcflush(&self.device, FlushArg::TCIFLUSH);
        }
    }

    /// `None` at Ctrl-D, or if the keyboard is no longer ours. Safe to cancel.
    pub async fn line(&mut self) -> Option<String> {
        while !matches!(self.typed.last(), Some(b'\n' | b'\r')) {
            let (mut ready, mut byte) = (self.device.readable().await.ok()?, [0]);
            if !self.is_ours() {
                return None;
            }
            match ready.try_io(|device| device.get_ref().read(&mut byte)) {
                Ok(Ok(1)) => self.typed.extend(byte),
                Ok(_) => return None,
                Err(_nothing_yet) => {}
            }
        }
        Some(String::from_utf8_lossy(&std::mem::take(&mut self.typed)).trim().to_lowercase())
    }
}

/// What operations print. It passes through the run, so that it can't land on top of a question.
pub struct Relay {
    inlet: OwnedFd,
    outlet: pipe::Receiver,
    kept: Vec<u8>,
}

impl Relay {
    pub fn open() -> io::Result<Self> {
        let (inlet, outlet) = pipe::pipe()?;
        Ok(Self { inlet: inlet.into_blocking_fd()?, outlet, kept: Vec::new() })
    }

    pub fn inlet(&self) -> BorrowedFd<'_> {
        self.inlet.as_fd()
    }

    /// Ends when there is more to print. Safe to cancel.
    pub async fn fill(&mut self) {
        self.kept.reserve(16 << 10);
        if self.kept.len() >= MAX_KEPT || self.outlet.read_buf(&mut self.kept).await.is_err() {
            std::future::pending().await
        }
    }

    /// Prints all that has come so far.
    pub fn print(&mut self) {
        let mut rest = vec![0; 64 << 10];
        let count = unistd::read(&self.outlet, &mut rest).unwrap_or(0);
        self.kept.extend(&rest[..count]);
        let _ = io::stderr().write_all(&std::mem::take(&mut self.kept));
    }
}
