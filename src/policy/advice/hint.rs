//! The rule that would let a blocked request pass, where it looks harmless.

use super::{Replay, draft::Draft, vocabulary};
use crate::{
    model::{Call, Channel, Description, Hint, Kind, Reason, Write},
    policy::Request,
    protocol::{Effect, ProtocolId, Reading},
    redact::is_password_name,
};

const SIGN_IN: &str = "This looks like a sign-in. To let it pass";
const SAFE_METHODS: [&str; 4] = ["PROPFIND", "QUERY", "REPORT", "SEARCH"];
/// Fields whose value says what a request does.
const SELECTORS: [&str; 8] = ["_method", "action", "cmd", "command", "do", "intent", "op", "operation"];

impl Hint {
    /// `None` for a write that a rule or a list of hosts refused, since that was on purpose.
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
            Channel::Message => blocked.message(),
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

    /// Where one URL carries many actions, the path is ignored and only the body is examined.
    fn http(&self) -> Option<Hint> {
        let request = self.replay.request();
        if let Some(protocol) =
            self.replay.protocol_by_head().filter(|protocol| !protocol.about().tells_effects)
        {
            let by_name = self.getters(protocol, request.reading(protocol));
            return by_name
                .or_else(|| self.sockets(protocol.about().socket_name?, protocol.about().request_hint));
        }
        for (protocol, reading) in request.readings() {
            let about = protocol.about();
            match (reading, reading.effect()) {
                (Reading::HashOnly(_), _) | (_, Some(Effect::Read)) => {
                    return self
                        .draft("reads")
                        .with("protocol", about.name)
                        .proved(&self.replay, about.request_hint);
                }
                (Reading::Clear(calls), Some(Effect::Write)) => {
                    let [name] = &calls.names[..] else { return None };
                    let draft = self.draft("sign_in").with(about.key.name(), name.as_str());
                    return draft.proved(&self.replay, SIGN_IN).filter(|_| vocabulary::is_sign_in(name));
                }
                (Reading::Clear(calls), _) if calls.is_declared => return self.getters(protocol, reading),
                _ if reading.shows_a_write() => return None,
                _ => {}
            }
        }
        self.by_head()
    }

    fn message(&self) -> Option<Hint> {
        let protocol = self.replay.protocol_by_head()?;
        let message = self.replay.message(Some(protocol));
        self.getters(protocol, Request::message(self.replay.action(), &message).reading(protocol))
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
        if !self.replay.action().is_websocket() {
            None
        } else if let Some(about) = self.replay.protocol_by_head().map(|protocol| protocol.about()) {
            self.sockets(about.socket_name?, about.socket_hint)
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

    fn getters(&self, protocol: ProtocolId, reading: &Reading) -> Option<Hint> {
        let mut calls = reading.calls()?.names.clone();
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
        self.draft("reads")
            .with("protocol", protocol.about().name)
            .with(protocol.about().key.name(), calls)
            .proved(&self.replay, why)
    }

    fn draft(&self, section: &str) -> Draft {
        Draft::at(section, &self.replay)
    }

    /// Forms that create, change or delete an account also have a password, so the path must
    /// suggest a sign-in too.
    fn looks_like_sign_in(&self) -> bool {
        let action = self.replay.action();
        let passwords: Vec<_> =
            self.shown.body.fields.iter().filter(|field| is_password_name(&field.name)).collect();
        matches!(passwords[..], [only] if !vocabulary::tells_of_change(&only.name))
            && (vocabulary::is_sign_in(action.path)
                || vocabulary::is_sign_in(&action.target.host.to_string()) && action.path == "/")
    }

    /// Whether the path, a field's name or a selector's value suggests a change. Fields that are
    /// not listed are assumed to.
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
