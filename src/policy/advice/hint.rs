//! The rule that would let a blocked request pass, where it looks harmless.

use super::{Replay, draft::Draft, vocabulary};
use crate::{
    model::{Call, Channel, Description, Hint, Kind, Reason, Write},
    protocol::graphql::Reading,
    redact::is_password_name,
};

const SIGN_IN: &str = "This looks like a sign-in. To let it pass";
const SAFE_METHODS: [&str; 4] = ["PROPFIND", "QUERY", "REPORT", "SEARCH"];
/// Fields whose value says what a request does.
const SELECTORS: [&str; 8] = ["_method", "action", "cmd", "command", "do", "intent", "op", "operation"];

impl Hint {
    /// A write that a rule or a list of hosts refused was refused on purpose, and gets none.
    pub fn for_write(write: &Write) -> Option<Self> {
        let by_default = matches!(write.reason, Reason::Rehearse | Reason::SocketRefused);
        if !by_default || write.rule.is_some() || write.kind != Kind::Work {
            return None;
        }
        let blocked = Blocked { shown: &write.request, replay: Replay::of(write).ok()? };
        match write.channel {
            Channel::Http => blocked.http(),
            Channel::Socket => blocked.socket(),
            Channel::Tool => blocked.tool(write.call.as_ref()?),
            Channel::Message if blocked.replay.is_bare_event() => blocked.getters("socket.io"),
            _ => None,
        }
    }
}

struct Blocked<'a> {
    shown: &'a Description,
    replay: Replay,
}

impl Blocked<'_> {
    fn tool(&self, call: &Call) -> Option<Hint> {
        let is_plain = !call.tool.contains(['*', '?', '[']);
        (call.read_only_hint && is_plain).then_some(())?;
        let why = "Its server says that this tool only reads. If you trust that";
        Draft::new("reads").with("tool", &*call.tool).proved(&self.replay, why)
    }

    /// Where one URL carries many actions, its path says nothing, and only the body is asked.
    fn http(&self) -> Option<Hint> {
        if self.is_socket_io() {
            let why = "This is Socket.IO's polling. To let the page connect while its events stay writes";
            return self.getters("socket.io").or_else(|| self.sockets("socket.io", why));
        }
        let request = self.replay.request();
        if request.names_its_protocol() {
            return self.getters("json-rpc");
        }
        let reads = || {
            let why = "This is a GraphQL query. To let queries pass while mutations stay writes";
            self.draft("reads").with("protocol", "graphql").proved(&self.replay, why)
        };
        match request.graphql() {
            Reading::Clear(calls) if calls.is_read => reads(),
            Reading::Clear(calls) => match &calls.roots[..] {
                [root] if vocabulary::is_sign_in(root) => {
                    self.draft("sign_in").with("graphql", root.as_str()).proved(&self.replay, SIGN_IN)
                }
                _ => None,
            },
            Reading::HashOnly(_) => reads(),
            Reading::Unclear { may_mutate: true } => None,
            Reading::Absent | Reading::Unclear { .. } => self.by_head(),
        }
    }

    fn by_head(&self) -> Option<Hint> {
        let (method, path) = (self.shown.method.as_str(), self.replay.action().path);
        let (section, why) = if SAFE_METHODS.contains(&method) {
            ("reads", "This method only reads, by its specification. To let it pass")
        } else if method != "POST" {
            return None;
        } else if self.looks_like_sign_in() {
            ("sign_in", SIGN_IN)
        } else if vocabulary::is_read_path(path) && !self.tells_of_change() {
            ("reads", "This looks like a search or a preview. If it changes nothing on the site")
        } else if vocabulary::is_noise_path(path) && !self.tells_of_change() {
            ("noise", "This looks like analytics or a heartbeat. To block it without stopping the run")
        } else {
            return None;
        };
        self.draft(section).with("method", method).proved(&self.replay, why)
    }

    fn socket(&self) -> Option<Hint> {
        let action = self.replay.action();
        let mut offered = action.header("sec-websocket-protocol").unwrap_or_default().split(',');
        if !action.is_websocket() {
            None
        } else if offered.any(|name| matches!(name.trim(), "graphql-ws" | "graphql-transport-ws")) {
            let why = "This socket speaks GraphQL. To let subscriptions run while mutations stay writes";
            self.sockets("graphql-ws", why)
        } else if self.is_socket_io() {
            self.sockets("socket.io", "This socket speaks Socket.IO. To open it while its events stay writes")
        } else {
            let why = "The gate can't tell reads from writes on this socket, so the site can't be rehearsed \
                past it. With `listen` the page only receives, and its first message closes the socket. With \
                `unguarded` every message is sent unseen, writes too. If the page only needs to receive";
            self.sockets("listen", why)
        }
    }

    fn sockets(&self, protocol: &str, why: &str) -> Option<Hint> {
        self.draft("sockets").with("protocol", protocol).proved(&self.replay, why)
    }

    fn getters(&self, protocol: &str) -> Option<Hint> {
        let mut calls = self.replay.calls();
        calls.sort_unstable();
        calls.dedup();
        // In a rule a name is a glob, so one that a client chose must hold no wildcard.
        let is_plain = |call: &str| {
            call.chars().all(|symbol| symbol.is_ascii_alphanumeric() || "._-/: ".contains(symbol))
        };
        if calls.is_empty() || !calls.iter().all(|call| is_plain(call) && vocabulary::is_getter(call)) {
            return None;
        }
        let why = "By its name, this call only reads. If it changes nothing on the site";
        self.draft("reads").with("protocol", protocol).with("calls", calls).proved(&self.replay, why)
    }

    fn draft(&self, section: &str) -> Draft {
        Draft::at(section, &self.replay)
    }

    fn is_socket_io(&self) -> bool {
        ["EIO", "transport"].iter().all(|name| self.shown.query.iter().any(|field| field.name == *name))
    }

    /// A password is also asked for to make, change or delete an account, so the place must say so too.
    fn looks_like_sign_in(&self) -> bool {
        let action = self.replay.action();
        let passwords: Vec<_> =
            self.shown.body.fields.iter().filter(|field| is_password_name(&field.name)).collect();
        matches!(passwords[..], [only] if !vocabulary::tells_of_change(&only.name))
            && (vocabulary::is_sign_in(action.path)
                || vocabulary::is_sign_in(&action.target.host.to_string()) && action.path == "/")
    }

    /// In the path, a field's name or a selector's value. What is not listed may tell of one too.
    fn tells_of_change(&self) -> bool {
        let Description { query, body, .. } = self.shown;
        body.cut
            || vocabulary::tells_of_change(self.replay.action().path)
            || query.iter().chain(&body.fields).any(|field| {
                field.file.is_some()
                    || vocabulary::tells_of_change(&field.name)
                    || SELECTORS.contains(&field.name.as_str()) && vocabulary::tells_of_change(&field.value)
            })
    }
}
