//! Runs a program in a jail. Only a child can join the jail's process tree, so this process stays
//! outside it and stands for the program: it takes its signals, and ends as it ends.
#![allow(unsafe_code)]

use std::{
    env,
    ffi::OsString,
    fs::File,
    io,
    os::unix::process::{CommandExt, ExitStatusExt},
    process::{Child, Command, ExitCode, ExitStatus},
};

use nix::{
    sched::{CloneFlags, setns},
    sys::{
        prctl,
        signal::{SigSet, SigmaskHow, Signal, kill, raise},
        signalfd::{SfdFlags, SignalFd},
    },
    unistd::Pid,
};

use super::{cannot, confine};

const PASSED_ON: [Signal; 6] =
    [Signal::SIGHUP, Signal::SIGINT, Signal::SIGQUIT, Signal::SIGTERM, Signal::SIGUSR1, Signal::SIGUSR2];

pub fn run(keeper: u32, descriptors: u32, mut words: impl Iterator<Item = OsString>) -> io::Result<ExitCode> {
    let folder = env::current_dir().map_err(cannot("find the working directory"))?;
    confine::keep_descriptors(descriptors).map_err(cannot("close inherited descriptors"))?;
    join(keeper).map_err(cannot("enter the jail"))?;
    confine::for_good()?;
    // By name, since a handle on the old folder would lead under the covers.
    env::set_current_dir(&folder).map_err(cannot(format!("work in {} inside the jail", folder.display())))?;
    let Some(program) = words.next() else { return Ok(ExitCode::SUCCESS) };

    let awaited: SigSet = PASSED_ON.into_iter().chain([Signal::SIGCHLD]).collect();
    let before = awaited.thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
    let signals = SignalFd::with_flags(&awaited, SfdFlags::SFD_CLOEXEC)?;
    let prepare =
        move || Ok(before.thread_set_mask().and_then(|()| prctl::set_pdeathsig(Signal::SIGKILL))?);
    let mut command = Command::new(&program);
    // SAFETY: the hook makes two system calls that are safe after `fork`, and allocates nothing.
    unsafe { command.args(words).pre_exec(prepare) };
    let child = command.spawn().map_err(cannot(format!("start {} in the jail", program.display())))?;
    end_as(wait(child, &signals)?)
}

fn join(keeper: u32) -> io::Result<()> {
    // All are opened first, while `/proc` is still the host's. The first gives the right to the rest.
    let spaces = ["user", "net", "ipc", "pid_for_children", "mnt"]
        .map(|name| File::open(format!("/proc/{keeper}/ns/{name}")));
    spaces.into_iter().try_for_each(|space| Ok(setns(space?, CloneFlags::empty())?))
}

fn wait(mut child: Child, signals: &SignalFd) -> io::Result<ExitStatus> {
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        // A terminal's signal has reached the child by itself.
        if let Some(caught) = signals.read_signal()?.filter(|caught| caught.ssi_code == libc::SI_USER) {
            let _ = kill(
                Pid::from_raw(child.id().cast_signed()),
                Signal::try_from(caught.ssi_signo.cast_signed())?,
            );
        }
    }
}

fn end_as(status: ExitStatus) -> io::Result<ExitCode> {
    if let Some(signal) = status.signal().and_then(|signal| Signal::try_from(signal).ok()) {
        // A core of this process would tell nothing.
        prctl::set_dumpable(false)?;
        SigSet::from(signal).thread_unblock()?;
        raise(signal)?;
    }
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    Ok(ExitCode::from(code.and_then(|code| code.try_into().ok()).unwrap_or(1)))
}
