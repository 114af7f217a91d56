//! Proves which processes are the gate's own, by when and where each started.

use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};

use super::platform::{self, Epoch, Stop};
use crate::model::Process;

/// A start is stored in hundredths of a second, as Linux counts it, and compared in whole seconds.
const TICKS_PER_SECOND: u64 = 100;

struct Snapshot {
    system: System,
    epoch: Epoch,
}

impl Snapshot {
    fn take(which: ProcessesToUpdate) -> Option<Self> {
        loop {
            let (epoch, mut system) = (platform::epoch()?, System::new().ok()?);
            system.refresh_processes_specifics(which, true, ProcessRefreshKind::nothing().without_tasks());
            // Otherwise the clock was stepped meanwhile.
            if platform::epoch()? == epoch {
                return Some(Self { system, epoch });
            }
        }
    }

    fn living(&self, pid: u32) -> Option<Process> {
        // The start is 0 where the system does not tell it to this user.
        let is_known = |it: &&sysinfo::Process| it.status() != ProcessStatus::Zombie && it.start_time() > 0;
        let found = self.system.process(Pid::from_u32(pid)).filter(is_known)?;
        let started = found.start_time().checked_sub(self.epoch.time)? * TICKS_PER_SECOND;
        Some(Process { pid, boot: self.epoch.name.clone(), started })
    }

    fn children(&self, parent: &Process) -> Vec<Process> {
        let all =
            self.system.processes().values().filter(|it| it.parent() == Some(Pid::from_u32(parent.pid)));
        // Windows goes on naming a dead parent, whose number another process may have by now.
        let is_later =
            |child: &Process| child.started / TICKS_PER_SECOND >= parent.started / TICKS_PER_SECOND;
        all.filter_map(|it| self.living(it.pid().as_u32())).filter(is_later).collect()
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

    pub fn stop(&self, how: Stop) {
        if self.is_alive() {
            platform::stop(self.pid, how);
        }
    }

    /// This process and all that descend from it. The children of a later holder of its number are not its own.
    pub fn family(self) -> Vec<Self> {
        let all = Snapshot::take(ProcessesToUpdate::All)
            .filter(|all| all.living(self.pid).is_some_and(|found| self.is(&found)));
        let (mut family, mut next) = (vec![self], 0);
        while let Some((all, parent)) = all.as_ref().zip(family.get(next)) {
            let mut children = all.children(parent);
            children.retain(|child| !family.contains(child));
            family.extend(children);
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
