//! Notices a peer that has vanished. No time-out can: a long poll is silent for as long as it likes.

use std::{io, time::Duration};

use socket2::{SockRef, TcpKeepalive};
use tokio::net::TcpStream;

/// As in Chromium, and short enough to keep a NAT's mapping.
const PROBE: Duration = Duration::from_secs(45);

pub fn keep_alive(tcp: &TcpStream) -> io::Result<()> {
    SockRef::from(tcp).set_tcp_keepalive(&TcpKeepalive::new().with_time(PROBE).with_interval(PROBE))
}
