//! Other processes, as Linux's `/proc` shows them.

use std::fs;

use super::Epoch;

/// The boot. Linux keeps starts as times since then, so they survive a step of the clock.
pub fn epoch() -> Option<Epoch> {
    let name = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?.trim().to_owned();
    Some(Epoch { name, time: sysinfo::System::boot_time().ok()? })
}

/// What a process runs. Once it has ended, all is empty.
#[derive(Clone, Copy)]
pub struct Running(pub u32);

impl Running {
    /// Its arguments, joined by spaces: Chromium rewrites its own that way.
    pub fn command_line(self) -> String {
        self.read("cmdline").replace('\0', " ")
    }

    /// The file name of its executable.
    pub fn program(self) -> String {
        let path = fs::read_link(format!("/proc/{}/exe", self.0)).unwrap_or_default();
        path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// The variables that it was started with, as `NAME=VALUE` and a NUL each.
    pub fn environment(self) -> String {
        self.read("environ")
    }

    /// This reads only its own entries, so it costs the same however many processes the system has.
    pub fn children(self) -> Vec<Self> {
        let threads = fs::read_dir(format!("/proc/{}/task", self.0)).into_iter().flatten().flatten();
        let lists: String =
            threads.filter_map(|it| fs::read_to_string(it.path().join("children")).ok()).collect();
        lists.split_whitespace().filter_map(|pid| pid.parse().ok().map(Self)).collect()
    }

    fn read(self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(format!("/proc/{}/{name}", self.0)).unwrap_or_default())
            .into_owned()
    }
}
