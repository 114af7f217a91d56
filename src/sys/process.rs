//! Proves which processes are the gate's own. That takes a boot id, which only Linux has.

use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};

use super::platform::{Signal, signal_child};
use crate::model::Process;

/// A start is stored in the kernel's ticks since boot, and compared in whole seconds.
const TICKS_PER_SECOND: u64 = 100;

struct Snapshot {
    system: System,
    boot: String,
    /// By the wall clock, as the starts in `system` are. Their difference survives a step of the clock.
    boot_time: u64,
}

impl Snapshot {
    fn take(which: ProcessesToUpdate) -> Option<Self> {
        let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?.trim().to_owned();
        loop {
            let (boot_time, mut system) = (System::boot_time().ok()?, System::new().ok()?);
            system.refresh_processes_specifics(which, true, ProcessRefreshKind::nothing().without_tasks());
            // Otherwise the clock was stepped meanwhile.
            if System::boot_time().ok()? == boot_time {
                return Some(Self { system, boot, boot_time });
            }
        }
    }

    fn living(&self, pid: u32) -> Option<Process> {
        let found =
            self.system.process(Pid::from_u32(pid)).filter(|it| it.status() != ProcessStatus::Zombie)?;
        let started = found.start_time().checked_sub(self.boot_time)? * TICKS_PER_SECOND;
        Some(Process { pid, boot: self.boot.clone(), started })
    }

    fn children(&self, parent: u32) -> impl Iterator<Item = Process> {
        let all = self.system.processes().values();
        all.filter(move |it| it.parent() == Some(Pid::from_u32(parent)))
            .filter_map(|it| self.living(it.pid().as_u32()))
    }
}

impl Process {
    pub fn find(pid: u32) -> Option<Self> {
        Snapshot::take(ProcessesToUpdate::Some(&[Pid::from_u32(pid)]))?.living(pid)
    }

    pub fn is_alive(&self) -> bool {
        Self::find(self.pid).is_some_and(|found| self.is(&found))
    }

    fn is(&self, other: &Self) -> bool {
        self.boot == other.boot && self.started / TICKS_PER_SECOND == other.started / TICKS_PER_SECOND
    }

    pub fn signal(&self, signal: Signal) {
        if self.is_alive() {
            signal_child(self.pid, signal);
        }
    }

    /// This process and all that descend from it. The children of a later holder of its number are not its own.
    pub fn family(self) -> Vec<Self> {
        let all = Snapshot::take(ProcessesToUpdate::All)
            .filter(|all| all.living(self.pid).is_some_and(|found| self.is(&found)));
        let (mut family, mut next) = (vec![self], 0);
        while let Some((all, parent)) = all.as_ref().zip(family.get(next).map(|process| process.pid)) {
            family.extend(all.children(parent));
            next += 1;
        }
        family
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn a_process_is_known_by_its_boot_and_its_start_since_boot() {
        let mut child =
            std::process::Command::new("cat").stdin(std::process::Stdio::piped()).spawn().unwrap();
        let (own, found) = (Process::find(std::process::id()).unwrap(), Process::find(child.id()).unwrap());
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", child.id())).unwrap();
        let ticks = stat.split(' ').nth(21).unwrap().parse().unwrap();

        assert!(Process { started: ticks, ..found.clone() }.is_alive());
        assert!(!Process { boot: "another".into(), ..found.clone() }.is_alive());
        assert!(own.clone().family().contains(&found));
        assert_eq!(Process { started: own.started + TICKS_PER_SECOND, ..own }.family().len(), 1);
        child.wait().unwrap();
        assert!(!found.is_alive());
    }
}
