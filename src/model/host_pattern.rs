use std::net::IpAddr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;

use super::{Host, Target};

/// A name, `*.name` or an address, on any port unless it has one.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct HostPattern {
    host: Host,
    below: bool,
    port: Option<u16>,
}

impl JsonSchema for HostPattern {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "host".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "A name, *.name or an address, on any port unless it has one.",
            "type": "string",
            "pattern": "^[^/]+$",
        })
    }
}

impl HostPattern {
    pub fn matches(&self, target: &Target) -> bool {
        let host = match &self.host {
            Host::Name(name) if self.below => target.host != self.host && target.host.is_within(name),
            host => *host == target.host,
        };
        host && self.port.is_none_or(|port| port == target.port)
    }

    /// Whether all that matches `other` matches this.
    pub fn covers(&self, other: &Self) -> bool {
        self.covers_hosts(other) && (self.port.is_none() || self.port == other.port)
    }

    /// Whether something matches both.
    pub fn overlaps(&self, other: &Self) -> bool {
        (self.covers_hosts(other) || other.covers_hosts(self))
            && self.port.zip(other.port).is_none_or(|(ours, theirs)| ours == theirs)
    }

    fn covers_hosts(&self, other: &Self) -> bool {
        match &self.host {
            Host::Name(name) if self.below => {
                other.host.is_within(name) && (other.below || other.host != self.host)
            }
            host => *host == other.host && !other.below,
        }
    }

    /// The name that a host must be, or be below.
    pub fn name(&self) -> Option<&str> {
        match &self.host {
            Host::Name(name) => Some(name),
            Host::Ip(_) => None,
        }
    }

    pub fn is_link_local(&self) -> bool {
        matches!(self.host, Host::Ip(ip) if crate::model::is_link_local(ip))
    }

    pub fn names(&self, ip: IpAddr) -> bool {
        self.host == Host::Ip(ip)
    }
}

impl TryFrom<String> for HostPattern {
    type Error = String;

    fn try_from(typed: String) -> Result<Self, String> {
        let text = typed.trim();
        if text.contains('/') {
            // A scheme or a path would be dropped in silence, and the rule would match more than it says.
            let rest = text.split_once("://").map_or(text, |(_, rest)| rest);
            let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
            let host = authority.rsplit('@').next().unwrap_or_default();
            return Err(format!("a host has no scheme or path: write {host:?}, and give a path as `path`"));
        }
        if text == "*" {
            return Err(
                "\"*\" is not a host: name each host, or use \"*.example.com\" for those below one".into()
            );
        }
        let (below, name) = text.strip_prefix("*.").map_or((false, text), |name| (true, name));
        let parsed = match name.parse::<IpAddr>() {
            Ok(ip) => Ok((Host::Ip(ip.to_canonical()), None)),
            Err(_) => Host::parse_with_port(name),
        };
        match parsed {
            Ok((host, port)) if !below || matches!(host, Host::Name(_)) => Ok(Self { host, below, port }),
            _ => Err(format!(
                "{text:?} is not a host: write a name, \"*.name\" or an address, with a port or without"
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Scheme;

    #[test]
    fn a_pattern_matches_whole_labels_and_its_port() {
        for (pattern, authority, expected) in [
            (" Shop.Test ", "shop.test:8443", true),
            ("shop.test", "www.shop.test", false),
            ("*.shop.test", "a.b.shop.test", true),
            ("*.shop.test", "shop.test", false),
            ("*.shop.test", "evilshop.test", false),
            ("shop.test:443", "shop.test", true),
            ("shop.test:443", "shop.test:444", false),
            ("::1", "[::1]:80", true),
        ] {
            let matches = HostPattern::try_from(pattern.to_owned()).unwrap();
            let target = Target::parse(Scheme::Https, authority).unwrap();
            assert_eq!(matches.matches(&target), expected, "{pattern} on {authority}");
        }
    }
}
