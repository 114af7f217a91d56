//! Other processes, on the systems that have no `/proc`.

use std::{
    ffi::{OsStr, OsString},
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind::Always};

use super::Epoch;

/// Listing all processes is costly, so the list is kept, and brought up to date once for a whole walk down a tree.
const FRESH: Duration = Duration::from_millis(100);

/// These systems note the time of day at which a process starts, and never change the note.
pub fn epoch() -> Option<Epoch> {
    Some(Epoch { name: machine()?, time: 0 })
}

/// A Mac changes its name with its network, but not the id of its boot.
#[cfg(target_os = "macos")]
fn machine() -> Option<String> {
    let (mut id, mut size) = ([0_u8; 64], 64);
    // SAFETY: `size` is that of the buffer, and no new value is given.
    let failed = unsafe {
        libc::sysctlbyname(
            c"kern.bootsessionuuid".as_ptr(),
            id.as_mut_ptr().cast(),
            &mut size,
            std::ptr::null_mut(),
            0,
        )
    };
    let id = std::ffi::CStr::from_bytes_until_nul(&id).ok().filter(|_| failed == 0)?;
    Some(id.to_string_lossy().into_owned())
}

#[cfg(not(target_os = "macos"))]
fn machine() -> Option<String> {
    System::host_name().ok()
}

/// What a process runs. Once it has ended, all is empty.
#[derive(Clone, Copy)]
pub struct Running(pub u32);

impl Running {
    /// Its arguments, joined by spaces.
    pub fn command_line(self) -> String {
        self.read(ProcessRefreshKind::nothing().with_cmd(Always), |it| Some(joined(it.cmd(), " ")))
    }

    /// The name of its executable, with no `.exe`.
    pub fn program(self) -> String {
        self.read(ProcessRefreshKind::nothing().with_exe(Always), |it| {
            let name = it.exe()?.file_name()?.to_str()?;
            Some(name.strip_suffix(".exe").unwrap_or(name).to_owned())
        })
    }

    /// The variables that it was started with, as `NAME=VALUE`, with NULs between.
    pub fn environment(self) -> String {
        self.read(ProcessRefreshKind::nothing().with_environ(Always), |it| Some(joined(it.environ(), "\0")))
    }

    pub fn children(self) -> Vec<Self> {
        static ALL: Mutex<Option<(Option<Instant>, System)>> = Mutex::new(None);
        let mut all = ALL.lock();
        if all.is_none() {
            *all = System::new().ok().map(|system| (None, system));
        }
        let Some((taken, all)) = &mut *all else { return Vec::new() };
        if taken.is_none_or(|taken| taken.elapsed() > FRESH) {
            all.refresh_processes_specifics(ProcessesToUpdate::All, true, ProcessRefreshKind::nothing());
            *taken = Some(Instant::now());
        }
        let Some(own) = all.process(Pid::from_u32(self.0)) else { return Vec::new() };
        // Windows goes on naming a dead parent, whose number another process may have by now.
        let is_child = |it: &&Process| it.parent() == Some(own.pid()) && it.start_time() >= own.start_time();
        all.processes().values().filter(is_child).map(|it| Self(it.pid().as_u32())).collect()
    }

    fn read(self, what: ProcessRefreshKind, pick: impl FnOnce(&Process) -> Option<String>) -> String {
        let (pid, Ok(mut system)) = (Pid::from_u32(self.0), System::new()) else { return String::new() };
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), true, what);
        system.process(pid).and_then(pick).unwrap_or_default()
    }
}

fn joined(words: &[OsString], between: &str) -> String {
    words.join(OsStr::new(between)).to_string_lossy().into_owned()
}
