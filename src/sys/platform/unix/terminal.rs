//! The terminal that a run asks on. It stays in line mode, so its settings are never changed, and no
//! way of ending can leave them wrong.

use std::{
    fs::File,
    io::{self, IsTerminal, PipeReader, Read},
    os::unix::fs::OpenOptionsExt,
};

use nix::{
    sys::{
        stat::fstat,
        termios::{FlushArg, tcflush},
    },
    unistd,
};
use tokio::{
    io::{AsyncReadExt, unix::AsyncFd},
    net::unix::pipe,
};

pub struct Keyboard {
    /// Opened anew, since stdin is shared with the shell and must stay blocking.
    device: AsyncFd<File>,
    typed: Vec<u8>,
}

impl Keyboard {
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

/// The reading end of a pipe, which never blocks.
pub struct Outlet(pipe::Receiver);

impl Outlet {
    pub fn new(reader: PipeReader) -> io::Result<Self> {
        pipe::Receiver::from_owned_fd(reader.into()).map(Self)
    }

    /// Waits for some bytes. Safe to cancel.
    pub async fn read(&mut self, into: &mut Vec<u8>) -> io::Result<usize> {
        self.0.read_buf(into).await
    }

    /// Takes what is there now.
    pub fn read_now(&mut self, into: &mut [u8]) -> io::Result<usize> {
        Ok(unistd::read(&self.0, into)?)
    }
}

/// Whether stdout and stderr are one terminal, pipe or file.
pub fn is_stdout_stderr() -> bool {
    let identity = |stat: nix::Result<libc::stat>| stat.ok().map(|stat| (stat.st_dev, stat.st_ino));
    identity(fstat(io::stdout())) == identity(fstat(io::stderr()))
}
