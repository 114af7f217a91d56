//! Starting and ending other programs. A job object holds each child with all that it starts.

use std::{
    ffi::OsStr,
    io,
    os::windows::{
        io::{AsRawHandle, FromRawHandle, OwnedHandle},
        process::CommandExt,
    },
    process::{self, ExitStatus},
    ptr::null,
    sync::LazyLock,
};

use tokio::process::{Child, Command};
use windows_sys::Win32::{
    Foundation::{HANDLE, INVALID_HANDLE_VALUE},
    System::{
        Console::{CTRL_BREAK_EVENT, GenerateConsoleCtrlEvent},
        Diagnostics::ToolHelp::{
            CreateToolhelp32Snapshot, TH32CS_SNAPTHREAD, THREADENTRY32, Thread32First, Thread32Next,
        },
        JobObjects::{
            AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
            JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JobObjectExtendedLimitInformation, SetInformationJobObject,
            TerminateJobObject,
        },
        Threading::{
            CREATE_NEW_PROCESS_GROUP, CREATE_NO_WINDOW, CREATE_SUSPENDED, OpenProcess, OpenThread,
            PROCESS_TERMINATE, ResumeThread, THREAD_SUSPEND_RESUME, TerminateProcess,
        },
    },
};

use super::check;
use crate::{
    model::Process,
    sys::platform::{Apart, Stop},
};

/// With a script after them, these words run it.
pub const SHELL: &[&str] = &["cmd.exe", "/d", "/s", "/c"];
/// The exit code of a process that is killed, as a Unix shell would give it.
const KILLED: u32 = 137;

/// Holds every child. Windows kills them when its handle closes, however this process ends.
static ALL: LazyLock<io::Result<OwnedHandle>> = LazyLock::new(|| {
    let (job, mut limits) = (new_job()?, JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default());
    limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE;
    let (kind, size) = (JobObjectExtendedLimitInformation, size_of_val(&limits) as u32);
    // SAFETY: the limits are of the kind and the size that are named.
    check(unsafe { SetInformationJobObject(job.as_raw_handle(), kind, (&raw const limits).cast(), size) })?;
    Ok(job)
});

/// Also finds a program that is a `.cmd` file, as `npx` is.
pub fn command(program: impl AsRef<OsStr>, arguments: &[impl AsRef<OsStr>]) -> process::Command {
    let mut command =
        process::Command::new(which::which(&program).unwrap_or_else(|_| program.as_ref().into()));
    match arguments.split_last() {
        // cmd.exe has its own rules for quotes. With `/s` it takes off one pair, and reads the rest as typed.
        Some((script, flags))
            if [program.as_ref()]
                .into_iter()
                .chain(flags.iter().map(AsRef::as_ref))
                .eq(SHELL.iter().map(OsStr::new)) =>
        {
            command.args(flags).raw_arg(["\"".as_ref(), script.as_ref(), "\"".as_ref()].join(OsStr::new("")))
        }
        _ => command.args(arguments),
    };
    command
}

/// A child and all that it starts.
pub struct Group {
    job: OwnedHandle,
    /// Its process group, if it has one of its own on this console.
    leader: Option<u32>,
}

impl Group {
    pub fn stop(&self, how: Stop) {
        // SAFETY: neither call takes a pointer, and the handle is open.
        unsafe {
            match how {
                Stop::Ask => self.leader.map(|leader| GenerateConsoleCtrlEvent(CTRL_BREAK_EVENT, leader)),
                Stop::Kill => Some(TerminateJobObject(self.job.as_raw_handle(), KILLED)),
            }
        };
    }
}

/// The child, and all that it starts, is killed when this process ends.
pub fn spawn(command: &mut Command, apart: Apart) -> io::Result<(Child, Group)> {
    let flags = match apart {
        Apart::No => 0,
        Apart::Group => CREATE_NEW_PROCESS_GROUP,
        Apart::Session => CREATE_NO_WINDOW,
    };
    let (all, job) = (ALL.as_ref().map_err(|error| io::Error::other(error.to_string()))?, new_job()?);
    // Suspended, so that it starts nothing before it is in its jobs.
    let mut child = command.creation_flags(flags | CREATE_SUSPENDED).spawn()?;
    let (pid, handle) = child.id().zip(child.raw_handle()).ok_or(io::ErrorKind::NotFound)?;
    // SAFETY: both handles are open.
    let assign = |job: &OwnedHandle| check(unsafe { AssignProcessToJobObject(job.as_raw_handle(), handle) });
    if let Err(error) = assign(all).and_then(|()| assign(&job)).and_then(|()| resume(pid)) {
        let _ = child.start_kill();
        return Err(error);
    }
    Ok((child, Group { job, leader: (apart == Apart::Group).then_some(pid) }))
}

fn new_job() -> io::Result<OwnedHandle> {
    // SAFETY: both pointers may be null, and the handle is new.
    unsafe { own(CreateJobObjectW(null(), null())) }
}

/// The standard library keeps no handle of the child's thread, so it is looked up.
fn resume(pid: u32) -> io::Result<()> {
    let mut thread = THREADENTRY32 { dwSize: size_of::<THREADENTRY32>() as u32, ..THREADENTRY32::default() };
    // SAFETY: the entry has the size that it names, and each handle is new.
    unsafe {
        let threads = own(CreateToolhelp32Snapshot(TH32CS_SNAPTHREAD, 0))?;
        check(Thread32First(threads.as_raw_handle(), &mut thread))?;
        while thread.th32OwnerProcessID != pid {
            check(Thread32Next(threads.as_raw_handle(), &mut thread))?;
        }
        let thread = own(OpenThread(THREAD_SUSPEND_RESUME, 0, thread.th32ThreadID))?;
        check((ResumeThread(thread.as_raw_handle()) != u32::MAX).into())
    }
}

/// # Safety
/// `handle` is what a call that opens one has just returned.
unsafe fn own(handle: HANDLE) -> io::Result<OwnedHandle> {
    check((!handle.is_null() && handle != INVALID_HANDLE_VALUE).into())?;
    // SAFETY: it is open, and nothing else owns it.
    Ok(unsafe { OwnedHandle::from_raw_handle(handle) })
}

/// Ends one process, which the caller knows to be its own. Only a group can be asked, so this one is just killed later.
pub fn stop(pid: u32, how: Stop) {
    if how == Stop::Kill {
        // SAFETY: the handle is new, and stays open for the second call.
        let _ = unsafe {
            own(OpenProcess(PROCESS_TERMINATE, 0, pid)).map(|it| TerminateProcess(it.as_raw_handle(), KILLED))
        };
    }
}

/// A code above 255, such as that of a crash, counts as 255.
pub fn exit_code(status: ExitStatus) -> Option<u8> {
    status.code().map(|code| code.try_into().unwrap_or(u8::MAX))
}

/// It is 0 once the parent has died.
pub fn parent_id() -> u32 {
    static PARENT: LazyLock<Option<Process>> = LazyLock::new(|| {
        let (own, mut system) = (sysinfo::Pid::from_u32(process::id()), sysinfo::System::new().ok()?);
        let nothing = sysinfo::ProcessRefreshKind::nothing();
        system.refresh_processes_specifics(sysinfo::ProcessesToUpdate::Some(&[own]), true, nothing);
        Process::find(system.process(own)?.parent()?.as_u32())
    });
    PARENT.as_ref().filter(|parent| parent.is_alive()).map_or(0, |parent| parent.pid)
}
