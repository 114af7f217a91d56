//! The two processes that hold a jail open: one outside its process tree, and the first one inside.
#![allow(unsafe_code)]

use std::{
    env, fs,
    io::{self, IoSlice, Read},
    os::fd::AsRawFd,
    path::{Path, PathBuf},
    process::ExitCode,
};

use nix::{
    errno::Errno,
    sched::{CloneFlags, unshare},
    sys::{
        prctl,
        signal::{SigHandler, Signal, signal},
        socket::{ControlMessage, MsgFlags, sendmsg},
        wait::waitpid,
    },
    unistd::{ForkResult, fork, getegid, geteuid},
};
use socket2::{Domain, Socket, Type};

use super::{cannot, hide};

const MEND: &str = "The jail needs user namespaces. Check that the sysctls user.max_user_namespaces and \
    kernel.unprivileged_userns_clone are not 0. Where kernel.apparmor_restrict_unprivileged_userns is 1, give \
    writegate an AppArmor profile with `userns,`. A container must allow `unshare` and leave /proc unmasked";

pub fn run(home: &Path, secret_files: Vec<PathBuf>) -> io::Result<ExitCode> {
    let home = home.canonicalize().map_err(cannot("find the gate's home"))?;
    if env::current_dir().map_err(cannot("find the working directory"))?.starts_with(&home) {
        return Err(io::Error::other(format!(
            "the working directory is inside the gate's home, {}, which the jail hides. Work elsewhere, or move WRITEGATE_HOME",
            home.display()
        )));
    }
    let mend = |error| io::Error::other(format!("{error}. {MEND}"));
    // The list is of the reader's network, so it is read while that is still the host's.
    let sockets = hide::host_sockets()?;
    leave_the_host().map_err(mend)?;
    // SAFETY: this process has one thread.
    if let ForkResult::Parent { child } = unsafe { fork() }.map_err(cannot("start its first process"))? {
        waitpid(child, None)?;
        return Ok(ExitCode::SUCCESS);
    }
    // When this process ends, the kernel kills all the others inside.
    prctl::set_pdeathsig(Signal::SIGKILL)?;
    prctl::set_dumpable(false)?;
    // SAFETY: no handler is set. Orphans fall to this process, and are now reaped by the kernel.
    unsafe { signal(Signal::SIGCHLD, SigHandler::SigIgn) }?;
    hide::processes().map_err(mend)?;
    hide::secrets(&secret_files)?;
    hide::files(&home, &sockets)?;
    env::set_current_dir("/")?;
    hand_out_sockets()
}

fn leave_the_host() -> io::Result<()> {
    let (user, group) = (geteuid(), getegid());
    let all = CloneFlags::CLONE_NEWUSER
        | CloneFlags::CLONE_NEWNET
        | CloneFlags::CLONE_NEWNS
        | CloneFlags::CLONE_NEWIPC
        | CloneFlags::CLONE_NEWPID;
    unshare(all).map_err(cannot("make namespaces"))?;
    fs::write("/proc/self/setgroups", "deny")
        .and_then(|()| fs::write("/proc/self/uid_map", format!("{user} {user} 1")))
        .and_then(|()| fs::write("/proc/self/gid_map", format!("{group} {group} 1")))
        .map_err(cannot("keep the user's identity"))?;
    raise_loopback().map_err(cannot("bring loopback up"))
}

fn raise_loopback() -> io::Result<()> {
    let socket = Socket::new(Domain::IPV4, Type::DGRAM, None)?;
    // SAFETY: all zeros is a valid `ifreq`.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    request.ifr_name[..2].copy_from_slice(&b"lo".map(|letter| letter as _));
    request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
    // SAFETY: this request reads one `ifreq`.
    Errno::result(unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request) })?;
    Ok(())
}

/// Answers each byte from the gate with a socket, which belongs to this network whoever holds it.
fn hand_out_sockets() -> io::Result<ExitCode> {
    let (mut line, mut is_ipv6) = (io::stdin().lock(), [0]);
    while line.read_exact(&mut is_ipv6).is_ok() {
        let socket =
            Socket::new(if is_ipv6 == [1] { Domain::IPV6 } else { Domain::IPV4 }, Type::STREAM, None);
        let fds: Vec<_> = socket.iter().map(AsRawFd::as_raw_fd).collect();
        let rights = [ControlMessage::ScmRights(&fds)];
        sendmsg::<()>(line.as_raw_fd(), &[IoSlice::new(&[0])], &rights, MsgFlags::empty(), None)?;
    }
    Ok(ExitCode::SUCCESS)
}
