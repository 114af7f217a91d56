//! Windows 10 and later.

mod browser;
mod children;
mod files;
mod signals;
mod terminal;

use std::io;

use windows_sys::{Win32::System::WindowsProgramming::GetUserNameW, core::BOOL};

pub use self::{browser::*, children::*, files::*, signals::*, terminal::*};

/// What this system can't do, the jail aside, for `doctor` to say.
pub const LACKS: &[&str] = &[
    "Firefox is refused",
    "a script that replaces NODE_OPTIONS runs Playwright ungated, which the report then says",
    "the commands that hints suggest are quoted for a Unix shell",
    "there is no SIGUSR1, so a daemon reloads its policy only when the file changes",
];

/// The error of a socket for an address family that the system does not have: WSAEAFNOSUPPORT.
pub const NO_SUCH_FAMILY: i32 = 10047;

/// Here SO_REUSEADDR would let a listener share its port with another.
pub const REUSE_ADDRESS: bool = false;

/// Chromium's sandbox works for an administrator too.
pub fn is_root() -> bool {
    false
}

pub fn user_name() -> String {
    let (mut name, mut size) = ([0; 257], 257);
    // SAFETY: `size` is that of the buffer. It comes back as the name's, with its NUL.
    let found = check(unsafe { GetUserNameW(name.as_mut_ptr(), &mut size) });
    found.map_or_else(|_| "an unnamed user".into(), |()| String::from_utf16_lossy(&name[..size as usize - 1]))
}

pub fn has_display() -> bool {
    true
}

/// Windows has no such limit.
pub fn raise_file_limit() {}

/// Runs the program's main function with as much stack as it has on the other systems.
pub fn run_main<T: Send + 'static>(main: fn() -> T) -> T {
    match std::thread::Builder::new().name("main".into()).stack_size(8 << 20).spawn(main) {
        Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        Err(_) => main(),
    }
}

fn check(succeeded: BOOL) -> io::Result<()> {
    if succeeded == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
