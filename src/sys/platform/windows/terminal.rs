//! The console that a run asks on. Its mode is never changed. A pending read of a line could be neither cancelled nor
//! emptied, so keys are taken one by one and echoed here.

use std::{
    io::{self, IsTerminal, PipeReader, Read, Write},
    os::windows::io::AsRawHandle,
    ptr::null_mut,
    time::Duration,
};

use same_file::Handle;
use windows_sys::Win32::System::{
    Console::{FlushConsoleInputBuffer, INPUT_RECORD, KEY_EVENT, PeekConsoleInputW, ReadConsoleInputW},
    Pipes::PeekNamedPipe,
};

use super::check;

/// Neither a console nor an anonymous pipe can wake the runtime.
const POLL: Duration = Duration::from_millis(20);

pub struct Keyboard {
    typed: String,
}

impl Keyboard {
    pub fn open() -> Option<Self> {
        (io::stderr().is_terminal() && has_event().is_ok()).then(|| Self { typed: String::new() })
    }

    /// A console has no background jobs.
    pub fn is_ours(&self) -> bool {
        true
    }

    /// Forgets all that has been typed, half a line too.
    pub fn discard(&mut self) {
        self.typed.clear();
        // SAFETY: it takes no pointer.
        unsafe { FlushConsoleInputBuffer(io::stdin().as_raw_handle()) };
    }

    /// `None` at Ctrl-D or Ctrl-Z. Safe to cancel.
    pub async fn line(&mut self) -> Option<String> {
        let echo = |text: &str| drop(io::stderr().write_all(text.as_bytes()));
        loop {
            if !has_event().ok()? {
                tokio::time::sleep(POLL).await;
                continue;
            }
            match next_key().ok()? {
                Some('\r' | '\n') => {
                    echo("\n");
                    return Some(std::mem::take(&mut self.typed).trim().to_lowercase());
                }
                Some('\x04' | '\x1a') => return None,
                Some('\x08') if self.typed.pop().is_some() => echo("\x08 \x08"),
                Some(key) if !key.is_control() => {
                    self.typed.push(key);
                    echo(&key.to_string());
                }
                _ => {}
            }
        }
    }
}

/// Fails unless stdin is a console.
fn has_event() -> io::Result<bool> {
    let (mut event, mut count) = (INPUT_RECORD::default(), 0);
    // SAFETY: there is room for one event.
    check(unsafe { PeekConsoleInputW(io::stdin().as_raw_handle(), &mut event, 1, &mut count) })
        .map(|()| count > 0)
}

/// Takes one event, and gives its character if it is the press of a key.
fn next_key() -> io::Result<Option<char>> {
    let mut event = INPUT_RECORD::default();
    // SAFETY: there is room for one event, and its type says which member of the union it holds.
    unsafe {
        check(ReadConsoleInputW(io::stdin().as_raw_handle(), &mut event, 1, &mut 0))?;
        let is_press = u32::from(event.EventType) == KEY_EVENT && event.Event.KeyEvent.bKeyDown != 0;
        Ok(is_press.then(|| char::from_u32(event.Event.KeyEvent.uChar.UnicodeChar.into())).flatten())
    }
}

/// The reading end of a pipe, which never blocks.
pub struct Outlet(PipeReader);

impl Outlet {
    pub fn new(reader: PipeReader) -> io::Result<Self> {
        Ok(Self(reader))
    }

    /// Waits for some bytes. Safe to cancel.
    pub async fn read(&mut self, into: &mut Vec<u8>) -> io::Result<usize> {
        let mut bytes = vec![0; 16 << 10];
        loop {
            match self.read_now(&mut bytes)? {
                0 => tokio::time::sleep(POLL).await,
                count => return into.write(&bytes[..count]),
            }
        }
    }

    /// Takes what is there now.
    pub fn read_now(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let mut waiting = 0;
        // SAFETY: only the count is asked for, and the other pointers may be null.
        check(unsafe {
            PeekNamedPipe(self.0.as_raw_handle(), null_mut(), 0, null_mut(), &mut waiting, null_mut())
        })?;
        if waiting == 0 { Ok(0) } else { self.0.read(into) }
    }
}

/// Whether stdout and stderr are one console, pipe or file.
pub fn is_stdout_stderr() -> bool {
    let is_console = io::stdout().is_terminal() && io::stderr().is_terminal();
    is_console || Handle::stdout().is_ok_and(|stdout| Handle::stderr().is_ok_and(|stderr| stdout == stderr))
}
