//! The addresses that a gated client may not reach, whatever name it uses for them.

use std::{
    io,
    net::{IpAddr, SocketAddr, UdpSocket},
};

use crate::{
    model::{Host, is_link_local},
    sys::{
        home,
        home::{Home, LockFile},
    },
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("it is a link-local address, and allowed_hosts does not name it")]
    LinkLocal,
    #[error("it is a port of a gate, or a browser's DevTools port")]
    Guarded,
    #[error(
        "a public page may not reach a local address, unless `local_network_access` names the page's host"
    )]
    LocalNetwork,
}

/// Where a site is, as browsers tell it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Public,
    /// On this machine or its network.
    Local,
    /// Only a parent proxy knows its address.
    Unknown,
}

impl Space {
    pub fn of(ip: IpAddr) -> Self {
        let is_local = match ip.to_canonical() {
            IpAddr::V4(ip) => {
                // "This network", a carrier's NAT, and the range for benchmarks.
                let is_special = matches!(ip.octets(), [0, ..] | [100, 64..128, ..] | [198, 18 | 19, ..]);
                is_special || ip.is_private()
            }
            IpAddr::V6(ip) => {
                ip.is_unique_local() || ip.is_unspecified() || ip.segments()[0] >> 6 == 0xfec0 >> 6
            }
        };
        if is_local || ip.to_canonical().is_loopback() || is_link_local(ip) {
            Self::Local
        } else {
            Self::Public
        }
    }

    pub(super) fn of_host(host: &Host) -> Self {
        match host {
            Host::Ip(ip) => Self::of(*ip),
            Host::Name(_) if host.is_within("localhost") => Self::Local,
            Host::Name(_) => Self::Unknown,
        }
    }
}

/// Closes a port of this machine to the clients of every gate of `home`, while the flag lives.
pub fn guard_port(home: &Home, port: u16) -> Result<LockFile, home::Error> {
    home.hold_lock(&lock_name(port))
}

fn lock_name(port: u16) -> String {
    format!("port-{port}")
}

/// `is_named` says whether the policy names an address. After an error, it must not be dialled.
pub fn check(
    home: &Home,
    address: SocketAddr,
    is_named: &dyn Fn(IpAddr) -> bool,
) -> io::Result<Option<Refusal>> {
    refusal(address.ip(), is_named, || home.try_is_locked(&lock_name(address.port())), is_own)
}

/// Only an address of this machine can be bound.
fn is_own(ip: IpAddr) -> io::Result<bool> {
    match UdpSocket::bind((ip, 0)) {
        Ok(_) => Ok(true),
        Err(error) if error.kind() == io::ErrorKind::AddrNotAvailable => Ok(false),
        Err(error) if error.raw_os_error() == Some(crate::sys::platform::NO_SUCH_FAMILY) => Ok(false),
        Err(error) => Err(error),
    }
}

fn refusal(
    ip: IpAddr,
    is_named: &dyn Fn(IpAddr) -> bool,
    is_guarded: impl Fn() -> io::Result<bool>,
    is_own: impl Fn(IpAddr) -> io::Result<bool>,
) -> io::Result<Option<Refusal>> {
    let ip = ip.to_canonical();
    if is_link_local(ip) && !is_named(ip) {
        return Ok(Some(Refusal::LinkLocal));
    }
    Ok((is_guarded()? && (ip.is_loopback() || ip.is_unspecified() || is_own(ip)?))
        .then_some(Refusal::Guarded))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judged(ip: &str, is_named: bool, is_guarded: bool) -> Option<Refusal> {
        refusal(ip.parse().unwrap(), &|_| is_named, || Ok(is_guarded), |ip| Ok(ip.to_string() == "192.0.2.1"))
            .unwrap()
    }

    #[test]
    fn a_check_that_fails_neither_refuses_nor_allows() {
        let (ip, fail) = ("192.0.2.1".parse().unwrap(), || Err(io::Error::other("too many open files")));
        assert!(refusal(ip, &|_| true, fail, |_| Ok(false)).is_err());
        assert!(refusal(ip, &|_| true, || Ok(true), |_| fail()).is_err());
    }

    #[test]
    fn an_address_is_local_or_public() {
        let space = |ip: &str| Space::of(ip.parse().unwrap());
        for ip in [
            "127.9.9.9",
            "0.0.0.0",
            "10.0.0.1",
            "172.31.0.1",
            "100.127.0.1",
            "::1",
            "fd00::1",
            "::ffff:192.168.0.1",
        ] {
            assert_eq!(space(ip), Space::Local, "{ip}");
        }
        for ip in ["192.0.2.1", "172.32.0.1", "100.128.0.1", "2600::1"] {
            assert_eq!(space(ip), Space::Public, "{ip}");
        }
    }

    #[test]
    fn a_link_local_address_must_be_named() {
        for ip in ["169.254.7.7", "fe80::7", "::ffff:169.254.7.7"] {
            assert_eq!(judged(ip, false, false), Some(Refusal::LinkLocal), "{ip}");
            assert_eq!(judged(ip, true, false), None, "{ip}");
        }
    }

    #[test]
    fn a_guarded_port_is_closed_at_every_address_of_this_machine() {
        for ip in ["127.0.0.1", "127.9.9.9", "0.0.0.0", "::", "::1", "::ffff:127.0.0.1", "192.0.2.1"] {
            assert_eq!(judged(ip, true, true), Some(Refusal::Guarded), "{ip}");
            assert_eq!(judged(ip, true, false), None, "{ip}");
        }
        assert_eq!(judged("192.0.2.2", false, true), None);
    }
}
