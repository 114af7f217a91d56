//! Guesses about sockets, and about requests whose protocol names their calls.

use super::{Case, Guess};
use crate::{
    policy::{
        Request,
        advice::draft::Draft,
        vocabulary::{self, among},
    },
    protocol::{Effect, ProtocolId, Reading},
    redact::words,
};

/// A socket with one of these words in its path may start something as it opens, or carry code to run.
#[rustfmt::skip]
const RUNS_CODE: &[&str] = &[
    "attach", "channels", "console", "exec", "kernel", "kernels", "pty", "run", "shell", "ssh", "stream", "terminal",
    "terminals", "tty", "vnc",
];

impl Case<'_> {
    /// `Some` if the request is of a protocol in which one URL carries many actions. The path is then no
    /// evidence, so the inner value is final even if it is `None`.
    pub(super) fn by_protocol(&self) -> Option<Option<Guess>> {
        for (protocol, reading) in self.request.readings() {
            let about = protocol.about();
            let at = |section| Draft::at(section, self.replay);
            match (reading, reading.effect()) {
                (Reading::HashOnly(_), _) | (_, Some(Effect::Read)) => {
                    let evidence = format!(
                        "It speaks {}, and says that it only reads. Writes there stay blocked.",
                        about.name
                    );
                    let by_rule = || self.prove(at("reads").with("protocol", about.name), evidence);
                    return Some(self.open(protocol).or_else(by_rule));
                }
                (_, Some(Effect::Control)) => return Some(self.open(protocol)),
                (Reading::Clear(calls), _) if calls.is_declared => {
                    let sign_in = || match &calls.names[..] {
                        [name] if is_plain(name) && vocabulary::is_sign_in(name) => {
                            let draft = at("sign_in").with(about.key.name(), name.as_str());
                            let has_secret = !calls.literals.is_empty() || !self.passwords().is_empty();
                            Some(
                                self.prove(draft, format!("This looks like a sign-in: it calls {name}."))?
                                    .doubted_if(!has_secret),
                            )
                        }
                        _ => None,
                    };
                    return Some(sign_in().or_else(|| self.getters(protocol, reading)));
                }
                _ if reading.shows_a_write() => return Some(None),
                _ => {}
            }
        }
        None
    }

    pub(super) fn message(&self) -> Option<Guess> {
        let protocol = self.replay.socket_protocol()?;
        let message = self.replay.message(Some(protocol));
        self.getters(protocol, Request::message(self.replay.action(), &message).reading(protocol))
    }

    pub(super) fn socket(&self) -> Option<Guess> {
        self.request.action.is_websocket().then_some(())?;
        if let Some(protocol) = self.replay.protocol_by_head() {
            return self.open(protocol);
        }
        let may_run = words(self.request.action.path)
            .iter()
            .any(|word| among(RUNS_CODE, word) || vocabulary::is_verb(word) && word != "subscribe");
        let is_foreign =
            self.request.action.header("sec-websocket-protocol").is_some_and(|name| name != "json");
        let at = |protocol| Draft::at("sockets", self.replay).with("protocol", protocol);
        if !may_run && !is_foreign {
            let evidence = "The gate does not know this socket's protocol. As `json`, it passes the messages that \
                only subscribe, sign in or keep it alive, and takes any other for a write.";
            return self.prove(at("json"), evidence);
        }
        let evidence = "The gate can't tell reads from writes on this socket, so the site can't be rehearsed past it. \
            With `listen` the page only receives, and its first message closes the socket. With `unguarded` every \
            message is sent unseen, writes too.";
        Some(self.prove(at("listen"), evidence)?.doubted_if(true))
    }

    fn open(&self, protocol: ProtocolId) -> Option<Guess> {
        let name = protocol.about().socket_name?;
        let evidence = format!("This socket speaks {name}, so the gate can decide each of its messages.");
        self.prove(Draft::at("sockets", self.replay).with("protocol", name), evidence)
    }

    fn getters(&self, protocol: ProtocolId, reading: &Reading) -> Option<Guess> {
        let mut calls = reading.calls().filter(|calls| calls.effect == Effect::Unknown)?.names.clone();
        calls.sort_unstable();
        calls.dedup();
        if calls.is_empty() || !calls.iter().all(|call| is_plain(call) && vocabulary::read_in(call).is_some())
        {
            return None;
        }
        let evidence = format!("By its name, {} only reads.", calls.join(" and "));
        let draft = Draft::at("reads", self.replay).with("protocol", protocol.about().name);
        self.prove(draft.with(protocol.about().key.name(), calls), evidence)
    }
}

/// In a rule a name is a glob, so one that a client chose must hold no wildcard.
fn is_plain(call: &str) -> bool {
    call.chars().all(|symbol| symbol.is_ascii_alphanumeric() || "._-/:# ".contains(symbol))
}
