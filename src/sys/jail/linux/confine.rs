//! Takes from a process, and from all that it starts, the powers that lead out of namespaces.
#![allow(unsafe_code)]

use std::{collections::BTreeMap, error::Error, fs, io};

use landlock::{
    AccessFs, CompatLevel, Compatible, PathBeneath, PathFd, Ruleset, RulesetAttr, RulesetCreatedAttr,
};
use libc::c_ulong;
use nix::{errno::Errno, sys::prctl};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
    sock_filter,
};

use super::cannot;

/// Lets only the first `count` descriptors outlive the next `exec`.
pub fn keep_descriptors(count: u32) -> io::Result<()> {
    for entry in fs::read_dir("/proc/self/fd")? {
        let number = entry?.file_name().to_str().and_then(|name| name.parse::<u32>().ok());
        if let Some(number) = number.filter(|&number| number >= count) {
            // SAFETY: it sets a flag, and only fails on a descriptor that is not open.
            unsafe { libc::fcntl(number.cast_signed(), libc::F_SETFD, libc::FD_CLOEXEC) };
        }
    }
    Ok(())
}

pub fn for_good() -> io::Result<()> {
    prctl::set_no_new_privs()?;
    drop_capabilities().map_err(cannot("drop capabilities"))?;
    shut_out_later_sockets().map_err(io::Error::other).map_err(cannot("apply Landlock"))?;
    filter_calls().map_err(io::Error::other).map_err(cannot("filter system calls"))
}

/// With the bounding set empty, not even root gets one back by `exec`.
fn drop_capabilities() -> nix::Result<()> {
    for capability in 0..c_ulong::MAX {
        // SAFETY: it takes only numbers.
        match Errno::result(unsafe { libc::prctl(libc::PR_CAPBSET_DROP, capability) }) {
            Err(Errno::EINVAL) if capability > 0 => break,
            dropped => dropped?,
        };
    }
    const VERSION_3: u32 = 0x2008_0522;
    let (mut header, none) = ([VERSION_3, 0], [0u32; 6]);
    // SAFETY: version 3 takes a header of two words, and two sets of three.
    Errno::result(unsafe { libc::syscall(libc::SYS_capset, header.as_mut_ptr(), none.as_ptr()) }).map(drop)
}

/// Refuses every Unix socket that was bound by another than this process and those it starts. A
/// kernel whose Landlock is too old for that leaves only the covers of `hide`.
fn shut_out_later_sockets() -> Result<(), Box<dyn Error + Send + Sync>> {
    Ruleset::default()
        .set_compatibility(CompatLevel::SoftRequirement)
        .handle_access(AccessFs::ResolveUnix | AccessFs::Refer)?
        .create()?
        // Landlock forbids moving a file between folders unless a rule allows it.
        .add_rule(PathBeneath::new(PathFd::new("/")?, AccessFs::Refer))?
        .restrict_self()?;
    Ok(())
}

/// Refuses what no namespace holds: vsock, which reaches the hypervisor; io_uring, which could open
/// one unseen; and typing into the terminal. Another ABI has other numbers, so its calls kill the process.
fn filter_calls() -> Result<(), Box<dyn Error + Send + Sync>> {
    // The kernel reads only the low half of these arguments.
    let argument_is = |index, value| {
        SeccompRule::new(vec![SeccompCondition::new(
            index,
            SeccompCmpArgLen::Dword,
            SeccompCmpOp::Eq,
            value,
        )?])
    };
    let refused = BTreeMap::from([
        (libc::SYS_io_uring_setup, vec![]),
        (libc::SYS_socket, vec![argument_is(0, libc::AF_VSOCK as _)?]),
        (libc::SYS_ioctl, vec![argument_is(1, libc::TIOCSTI as _)?, argument_is(1, libc::TIOCLINUX as _)?]),
    ]);
    let refuse = SeccompAction::Errno(libc::EPERM as u32);
    let filter = SeccompFilter::new(
        refused,
        SeccompAction::Allow,
        refuse.clone(),
        std::env::consts::ARCH.try_into()?,
    )?;
    Ok(seccompiler::apply_filter(&[x32_guard(refuse), BpfProgram::try_from(filter)?].concat())?)
}

/// x32 passes for the native ABI, with a high bit set in each call's number. seccompiler has no rule
/// for a range of numbers.
fn x32_guard(refuse: SeccompAction) -> BpfProgram {
    const NUMBER_OFFSET: u32 = 0;
    const X32_BIT: u32 = 0x4000_0000;
    let step = |code: u32, k, jf| sock_filter { code: code as u16, jt: 0, jf, k };
    vec![
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, NUMBER_OFFSET, 0),
        step(libc::BPF_JMP | libc::BPF_JGE, X32_BIT, 1),
        step(libc::BPF_RET, refuse.into(), 0),
    ]
}
