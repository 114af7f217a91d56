use http::HeaderMap;

use super::{Channel, Scheme, Target};

/// Something that a client wants to do, less its body. It borrows, so that a read costs no copy.
#[derive(Clone, Copy, Debug)]
pub struct Action<'a> {
    pub channel: Channel,
    pub method: &'a str,
    pub target: &'a Target,
    /// As it was sent: not decoded and not normalised.
    pub path: &'a str,
    pub query: Option<&'a str>,
    pub headers: &'a HeaderMap,
    pub has_body: bool,
}

impl<'a> Action<'a> {
    /// The first value of a header, if it is text.
    pub fn header(&self, name: &str) -> Option<&'a str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// The scheme, host and port as a page would write them: `ws` and `wss` for a WebSocket.
    pub fn origin(&self) -> String {
        let authority = self.target.authority();
        match (self.is_websocket(), self.target.scheme) {
            _ if self.channel == Channel::Tool => format!("mcp://{authority}"),
            (true, Scheme::Http) => format!("ws://{authority}"),
            (true, Scheme::Https) => format!("wss://{authority}"),
            (false, scheme) => format!("{}://{authority}", scheme.as_str()),
        }
    }

    /// The whole URL, with its secrets still in it.
    pub fn url(&self) -> String {
        match self.query {
            Some(query) => format!("{}{}?{query}", self.origin(), self.path),
            None => format!("{}{}", self.origin(), self.path),
        }
    }

    pub fn is_websocket(&self) -> bool {
        match self.channel {
            Channel::Message => true,
            Channel::Socket => self.header("upgrade").is_some_and(|to| to.eq_ignore_ascii_case("websocket")),
            _ => false,
        }
    }

    pub fn has_safe_method(&self) -> bool {
        matches!(self.method, "GET" | "HEAD" | "OPTIONS")
    }

    pub fn is_from_a_browser(&self) -> bool {
        self.headers.contains_key("sec-fetch-site")
            || self.header("user-agent").is_some_and(|agent| agent.starts_with("Mozilla/"))
    }

    /// Whether a person will see the answer as a page.
    pub fn is_navigation(&self) -> bool {
        match self.header("sec-fetch-mode") {
            Some(mode) => mode == "navigate",
            // Plain http off loopback has no fetch metadata.
            None => self.headers.contains_key("upgrade-insecure-requests"),
        }
    }
}
