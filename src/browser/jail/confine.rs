//! Takes from a process, and from all that it starts, the powers that lead out of namespaces.
#![allow(unsafe_code)]

use std::{
    fs::{self, File},
    io,
    os::fd::{AsRawFd, FromRawFd, OwnedFd},
};

use libc::{c_ulong, sock_filter};
use nix::{errno::Errno, sys::prctl};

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
    shut_out_later_sockets().map_err(cannot("apply Landlock"))?;
    filter_calls().map_err(cannot("filter system calls"))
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
fn shut_out_later_sockets() -> io::Result<()> {
    const GET_VERSION: c_ulong = 1;
    const PATH_BENEATH: c_ulong = 1;
    const REFER: u64 = 1 << 13;
    const RESOLVE_UNIX: u64 = 1 << 16;
    #[repr(C, packed)]
    struct Beneath(u64, i32);

    let none: c_ulong = 0;
    // SAFETY: asked for its version, it reads no memory.
    if unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, none, none, GET_VERSION) } < 9 {
        return Ok(());
    }
    // Landlock forbids moving a file between folders unless a rule allows it.
    let (handled, root) = (RESOLVE_UNIX | REFER, File::open("/")?);
    let moves = Beneath(REFER, root.as_raw_fd());
    // SAFETY: each pointer is to a live value of the kernel's layout, and the new descriptor has no
    // other owner.
    unsafe {
        let made =
            libc::syscall(libc::SYS_landlock_create_ruleset, &raw const handled, size_of::<u64>(), none);
        let rules = OwnedFd::from_raw_fd(Errno::result(made)? as _);
        let rules = rules.as_raw_fd();
        Errno::result(libc::syscall(
            libc::SYS_landlock_add_rule,
            rules,
            PATH_BENEATH,
            &raw const moves,
            none,
        ))?;
        Errno::result(libc::syscall(libc::SYS_landlock_restrict_self, rules, none))?;
    }
    Ok(())
}

/// Refuses what no namespace holds: vsock, which reaches the hypervisor; io_uring, which could open
/// one unseen; and typing into the terminal. Calls of another ABI have other numbers, so all fail.
fn filter_calls() -> io::Result<()> {
    // Offsets in `seccomp_data`. The kernel reads only the low half of these two arguments.
    const CALL: u32 = 0;
    const ABI: u32 = 4;
    const FIRST: u32 = 16;
    const SECOND: u32 = 24;
    const X32: u32 = 0x4000_0000;
    let native = match std::env::consts::ARCH {
        "x86_64" => 0xc000_003e,
        "aarch64" => 0xc000_00b7,
        "riscv64" => 0xc000_00f3,
        other => return Err(io::Error::other(format!("the jail has no filter for {other}"))),
    };
    let step = |code: u32, k, jt, jf| sock_filter { code: code as u16, jt, jf, k };
    let load = |offset| step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, offset, 0, 0);
    let skip_if = |value, count| step(libc::BPF_JMP | libc::BPF_JEQ, value, count, 0);
    let skip_unless = |value, count| step(libc::BPF_JMP | libc::BPF_JEQ, value, 0, count);
    let allow = step(libc::BPF_RET, libc::SECCOMP_RET_ALLOW, 0, 0);
    let refuse = step(libc::BPF_RET, libc::SECCOMP_RET_ERRNO | libc::EPERM as u32, 0, 0);
    let mut steps = [
        &[load(ABI), skip_if(native, 1), refuse][..],
        &[load(CALL), step(libc::BPF_JMP | libc::BPF_JGE, X32, 0, 1), refuse],
        &[skip_unless(libc::SYS_io_uring_setup as u32, 1), refuse],
        &[skip_unless(libc::SYS_socket as u32, 4), load(FIRST)],
        &[skip_unless(libc::AF_VSOCK as u32, 1), refuse, allow],
        &[skip_unless(libc::SYS_ioctl as u32, 4), load(SECOND)],
        &[skip_if(libc::TIOCSTI as u32, 1), skip_unless(libc::TIOCLINUX as u32, 1), refuse, allow],
    ]
    .concat();
    let program = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    let mode = c_ulong::from(libc::SECCOMP_MODE_FILTER);
    // SAFETY: `program` points to that many steps, which the kernel copies.
    Errno::result(unsafe { libc::prctl(libc::PR_SET_SECCOMP, mode, &raw const program) })?;
    Ok(())
}
