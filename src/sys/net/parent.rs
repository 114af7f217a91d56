//! The proxy through which the gate itself goes out, if the host has one.

use std::io;

use base64::{Engine, prelude::BASE64_STANDARD};
use http::{HeaderValue, StatusCode};
use ipnet::IpNet;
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
    /// They match a URL that has an address, not a name that resolves to one.
    ranges: Vec<IpNet>,
    is_everything: bool,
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
            return Err(bad(
                "it has a path, a query or a fragment after the port (percent-encode / ? and # in a password)",
            ));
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
        (!is_here || self.bypass.hands_over_loopback) && !self.bypass.has(target)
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
    /// Hosts as a policy spells them, `.name` and ranges of addresses, between commas or spaces.
    pub fn parse(text: &str) -> Result<Self, String> {
        entries(text).try_fold(Self::default(), |bypass, entry| bypass.with(entry, false))
    }

    /// Adds the entries of `NO_PROXY`. As curl reads those, a name stands for itself and all below it, and `*`
    /// for every host.
    pub fn and_no_proxy(self, text: &str) -> Result<Self, String> {
        entries(text).try_fold(self, |bypass, entry| bypass.with(entry, true))
    }

    fn with(mut self, entry: &str, is_no_proxy: bool) -> Result<Self, String> {
        // It may be the URL of a proxy, with its password.
        let shown = entry.rsplit('@').next().unwrap_or_default();
        let bad = || format!("{shown:?} is neither a host nor a range of addresses such as 10.0.0.0/8");
        let host = |text: String| HostPattern::try_from(text).map_err(|_| bad());
        match entry {
            "<-loopback>" => self.hands_over_loopback = true,
            "*" if is_no_proxy => self.is_everything = true,
            _ if entry.contains('/') => self.ranges.push(entry.parse().map_err(|_| bad())?),
            _ if is_no_proxy => {
                let own = entry.trim_start_matches('*').trim_start_matches('.');
                self.hosts.extend([host(own.into())?].into_iter().chain(host(format!("*.{own}"))));
            }
            _ if entry.starts_with('.') => self.hosts.push(host(format!("*{entry}"))?),
            _ => self.hosts.push(host(entry.into())?),
        }
        Ok(self)
    }

    fn has(&self, target: &Target) -> bool {
        let is_in_range =
            matches!(target.host, Host::Ip(ip) if self.ranges.iter().any(|range| range.contains(&ip)));
        self.is_everything || is_in_range || self.hosts.iter().any(|host| host.matches(target))
    }
}

fn entries(text: &str) -> impl Iterator<Item = &str> {
    text.split(|symbol: char| symbol == ',' || symbol.is_whitespace()).filter(|entry| !entry.is_empty())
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

    #[test]
    fn no_proxy_is_read_as_curl_reads_it() {
        let serves = |list: &str, host| {
            let parent =
                Parent::parse("http://proxy.test", Bypass::default().and_no_proxy(list).unwrap()).unwrap();
            parent.serves(&Target::parse(Scheme::Https, host).unwrap())
        };
        let list = "a.test,.b.test, *.c.test:8443,10.0.0.0/8,2001:db8::/32,192.0.2.7,::1,";
        for host in
            ["a.test", "x.a.test", "b.test", "x.c.test:8443", "10.9.8.7", "[2001:db8::1]", "192.0.2.7"]
        {
            assert!(!serves(list, host), "{host}");
        }
        for host in ["xa.test", "x.c.test", "11.0.0.1", "[2001:db9::1]", "192.0.2.70"] {
            assert!(serves(list, host) && !serves("*", host), "{host}");
        }
    }
}
