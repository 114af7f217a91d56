//! The proxy through which the gate itself goes out, if the host has one.

use std::io;

use base64::{Engine, prelude::BASE64_STANDARD};
use http::{HeaderValue, StatusCode};
use percent_encoding::percent_decode_str;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use crate::model::{Host, HostPattern, Target};

const MAX_ANSWER_LENGTH: usize = 32 << 10;
pub const UNAUTHORIZED: &str = "it wants other credentials (407); give them in WRITEGATE_UPSTREAM_PROXY";

/// None of these quotes the parent, which could echo the credentials.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{UNAUTHORIZED}")]
    Unauthorized,
    #[error("it answered CONNECT with {0}")]
    Declined(StatusCode),
    #[error("its answer to CONNECT is not HTTP")]
    NotHttp,
    #[error("it hung up on CONNECT: {0}")]
    Io(#[from] io::Error),
}

/// Not `Debug`, since it holds a password.
#[derive(Clone)]
pub struct Parent {
    pub(super) target: Target,
    /// The value of `Proxy-Authorization`.
    pub(super) credentials: Option<HeaderValue>,
    bypass: Bypass,
}

/// The hosts that are dialled directly.
#[derive(Clone, Default)]
pub struct Bypass {
    hosts: Vec<HostPattern>,
    hands_over_loopback: bool,
}

impl Parent {
    /// An error never quotes `text`.
    pub fn parse(text: &str, bypass: Bypass) -> Result<Self, String> {
        let bad = |cause: &str| format!("{cause}; write http://HOST:PORT or https://USER:PASSWORD@HOST:PORT");
        let url = url::Url::parse(text).map_err(|error| bad(&format!("it is not a URL ({error})")))?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err(bad("its scheme is neither http nor https"));
        }
        if url.path() != "/" || url.query().is_some() || url.fragment().is_some() {
            return Err(bad("it goes on after the port (percent-encode / ? and # in a password)"));
        }
        let target = Target::of_url(&url).ok_or_else(|| bad("its host is not a name or an address"))?;
        let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
        let basic = format!("Basic {}", BASE64_STANDARD.encode(Vec::from_iter(percent_decode_str(&pair))));
        let mut credentials = HeaderValue::try_from(basic).ok().filter(|_| pair != ":");
        credentials.iter_mut().for_each(|value| value.set_sensitive(true));
        Ok(Self { target, credentials, bypass })
    }

    pub(super) fn serves(&self, target: &Target) -> bool {
        // To the parent these would mean its own machine.
        let is_here = match &target.host {
            Host::Ip(ip) => ip.is_loopback() || ip.is_unspecified(),
            name => name.is_within("localhost"),
        };
        (!is_here || self.bypass.hands_over_loopback)
            && !self.bypass.hosts.iter().any(|host| host.matches(target))
    }

    /// Asks for a tunnel to `target` on a connection to the parent.
    pub(super) async fn tunnel(
        &self,
        io: &mut (impl AsyncRead + AsyncWrite + Unpin),
        target: &Target,
    ) -> Result<(), Error> {
        let place = format!("{}:{}", target.host, target.port);
        let credentials = self.credentials.as_ref().and_then(|value| value.to_str().ok());
        let line = credentials.map(|value| format!("Proxy-Authorization: {value}\r\n")).unwrap_or_default();
        io.write_all(format!("CONNECT {place} HTTP/1.1\r\nHost: {place}\r\n{line}\r\n").as_bytes()).await?;
        io.flush().await?;
        loop {
            match read_status(io).await? {
                status if status.is_informational() => {}
                status if status.is_success() => return Ok(()),
                StatusCode::PROXY_AUTHENTICATION_REQUIRED => return Err(Error::Unauthorized),
                status => return Err(Error::Declined(status)),
            }
        }
    }
}

/// Reads a head byte by byte, since what follows it belongs to the origin.
async fn read_status(io: &mut (impl AsyncRead + Unpin)) -> Result<StatusCode, Error> {
    let mut head = Vec::new();
    while !head.ends_with(b"\n\r\n") && !head.ends_with(b"\n\n") {
        head.push(io.read_u8().await?);
        if head.len() > MAX_ANSWER_LENGTH || head.iter().zip(b"HTTP/1.").any(|(got, wanted)| got != wanted) {
            return Err(Error::NotHttp);
        }
    }
    let code = head.split(u8::is_ascii_whitespace).nth(1);
    code.and_then(|code| StatusCode::from_bytes(code).ok()).ok_or(Error::NotHttp)
}

impl Bypass {
    /// Hosts as a policy spells them, or `.name` as `NO_PROXY` does, between commas or spaces.
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut bypass = Self::default();
        for entry in text.split(|c: char| c == ',' || c.is_whitespace()).filter(|entry| !entry.is_empty()) {
            match entry {
                "<-loopback>" => bypass.hands_over_loopback = true,
                _ if entry.contains('/') => {
                    return Err("it takes hosts, not URLs or ranges of addresses".into());
                }
                _ if entry.starts_with('.') => bypass.hosts.push(format!("*{entry}").try_into()?),
                _ => bypass.hosts.push(entry.to_owned().try_into()?),
            }
        }
        Ok(bypass)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Scheme;

    #[test]
    fn all_but_this_machine_and_the_bypass_list_goes_to_the_parent() {
        let bypass = Bypass::parse("a.test, .b.test c.test:8443").unwrap();
        let parent = Parent::parse("http://proxy.test:3128", bypass).unwrap();
        let serves = |host| parent.serves(&Target::parse(Scheme::Https, host).unwrap());
        for host in ["shop.test", "x.a.test", "c.test", "192.0.2.1", "[2001:db8::1]"] {
            assert!(serves(host), "{host}");
        }
        for host in ["a.test", "x.b.test", "c.test:8443", "x.localhost", "127.0.0.2", "[::1]", "0.0.0.0"] {
            assert!(!serves(host), "{host}");
        }
    }
}
