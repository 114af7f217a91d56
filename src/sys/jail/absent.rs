//! On macOS and Windows, a jail is refused.

use std::{
    convert::Infallible,
    io,
    net::SocketAddr,
    path::{Path, PathBuf},
    process::ExitCode,
};

use tokio::{
    net::{TcpListener, TcpSocket},
    process::Command,
};

use super::Error;

/// There is no value of this type.
pub struct Jail {
    pub pid: u32,
    never: Infallible,
}

impl Jail {
    pub fn start(_home: &Path, _files: &[PathBuf]) -> Result<Self, Error> {
        Err(Error::Refused("--jail needs Linux. Elsewhere, use a container or a second user".into()))
    }

    pub fn socket(&self, _address: SocketAddr) -> io::Result<TcpSocket> {
        match self.never {}
    }

    pub fn listen(&self, _address: SocketAddr) -> io::Result<TcpListener> {
        match self.never {}
    }

    pub fn close(&self) {
        match self.never {}
    }
}

/// A command that can't be started, for a session that a gate on Linux has jailed.
pub(super) fn entrance(_keeper: u32, _descriptors: u32) -> Command {
    Command::new("")
}

pub fn play_part() -> Option<ExitCode> {
    None
}
