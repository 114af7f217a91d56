//! The jail is made of namespaces.
//!
//! `keeper` makes the namespaces, has `hide` cover what must not be seen, and hands the gate sockets.
//! `enter` runs a program in them, once `confine` has taken its powers. Both are this executable,
//! started again with a hidden first word, since only a process of one thread can change namespace.

mod confine;
mod enter;
mod hide;
mod keeper;

use std::{
    io::{self, IoSliceMut, Read, Write},
    net::{Shutdown, SocketAddr, TcpStream},
    os::{
        fd::{AsRawFd, FromRawFd, OwnedFd, RawFd},
        unix::{net::UnixStream, process::CommandExt},
    },
    path::{Path, PathBuf},
    process::{Child, ExitCode, Stdio},
    time::Duration,
};

use nix::sys::socket::{ControlMessageOwned, MsgFlags, recvmsg};
use parking_lot::Mutex;
use tokio::{
    net::{TcpListener, TcpSocket},
    process::Command,
};

use super::Error;

const KEEP: &str = "__keep-jail";
const ENTER: &str = "__enter-jail";
/// Still this program after an upgrade has replaced its file.
const SELF: &str = "/proc/self/exe";
const PATIENCE: Duration = Duration::from_secs(30);

/// Everything in it is killed when it is closed or dropped, or when this process dies.
pub struct Jail {
    /// The keeper's, whose namespaces are the jail.
    pub pid: u32,
    keeper: Option<Child>,
    /// The keeper lives for as long as this is open.
    line: Mutex<UnixStream>,
}

impl Jail {
    /// Makes one that hides `home` and `files`. It blocks for some milliseconds.
    pub fn start(home: &Path, files: &[PathBuf]) -> Result<Self, Error> {
        let (line, theirs) = UnixStream::pair()?;
        line.set_read_timeout(Some(PATIENCE))?;
        let mut keeper = std::process::Command::new(SELF)
            .arg0("writegate")
            .arg(KEEP)
            .arg(home)
            .args(files)
            .env_clear()
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .process_group(0)
            .spawn()?;
        let stderr = keeper.stderr.take();
        let jail = Self { pid: keeper.id(), keeper: Some(keeper), line: Mutex::new(line) };
        if let Err(error) = jail.ask(false) {
            jail.close();
            let mut said = String::new();
            stderr.map(|mut stderr| stderr.read_to_string(&mut said));
            return Err(if said.is_empty() { error.into() } else { Error::Refused(said.trim().into()) });
        }
        // With no program, it goes in and comes out again.
        let tried = entrance(jail.pid, 3).as_std_mut().output()?;
        if !tried.status.success() {
            return Err(Error::Refused(String::from_utf8_lossy(&tried.stderr).trim().into()));
        }
        Ok(jail)
    }

    /// A new socket of the jail's network, of the family of `address`.
    pub fn socket(&self, address: SocketAddr) -> io::Result<TcpSocket> {
        let socket = TcpStream::from(self.ask(address.is_ipv6())?);
        socket.set_nonblocking(true)?;
        Ok(TcpSocket::from_std_stream(socket))
    }

    pub fn listen(&self, address: SocketAddr) -> io::Result<TcpListener> {
        let socket = self.socket(address)?;
        socket.bind(address)?;
        socket.listen(4096)
    }

    pub fn close(&self) {
        let _ = self.line.lock().shutdown(Shutdown::Both);
    }

    #[expect(unsafe_code, reason = "a received descriptor comes as a number")]
    fn ask(&self, is_ipv6: bool) -> io::Result<OwnedFd> {
        let mut line = self.line.lock();
        line.write_all(&[is_ipv6.into()])?;
        let (mut byte, mut space) = ([0], nix::cmsg_space!(RawFd));
        let mut data = [IoSliceMut::new(&mut byte)];
        let answer =
            recvmsg::<()>(line.as_raw_fd(), &mut data, Some(&mut space), MsgFlags::MSG_CMSG_CLOEXEC)?;
        match answer.cmsgs()?.next() {
            Some(ControlMessageOwned::ScmRights(fds)) if let [fd] = fds[..] => {
                // SAFETY: the kernel has just opened it for this process, so nothing else owns it.
                Ok(unsafe { OwnedFd::from_raw_fd(fd) })
            }
            _ => Err(io::Error::other("the jail gave no socket")),
        }
    }
}

impl Drop for Jail {
    fn drop(&mut self) {
        self.close();
        // It ends after the last process inside, which may take a while.
        if let Some(mut keeper) = self.keeper.take() {
            let _ = std::thread::Builder::new().spawn(move || keeper.wait());
        }
    }
}

pub(super) fn entrance(keeper: u32, descriptors: u32) -> Command {
    let mut command = Command::new(SELF);
    command.arg0("writegate").args([ENTER, &keeper.to_string(), &descriptors.to_string()]);
    command
}

/// Plays the part that a hidden first word names, if there is one. Call it before any thread starts.
pub fn play_part() -> Option<ExitCode> {
    let mut words = std::env::args_os().skip(1);
    let played = match words.next()?.to_str()? {
        KEEP => keeper::run(Path::new(&words.next()?), words.map(PathBuf::from).collect()),
        ENTER => {
            let mut number = || words.next()?.to_str()?.parse().ok();
            enter::run(number()?, number()?, words)
        }
        _ => return None,
    };
    Some(played.unwrap_or_else(|error| {
        let _ = writeln!(io::stderr(), "{error}");
        ExitCode::from(127)
    }))
}

/// Names the step that failed.
fn cannot<E: Into<io::Error>>(step: impl std::fmt::Display) -> impl FnOnce(E) -> io::Error {
    move |error| io::Error::other(format!("can't {step}: {}", error.into()))
}
