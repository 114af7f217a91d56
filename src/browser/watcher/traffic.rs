//! Tells the gate who sends each request, and notices one that the proxy did not get.

use std::{collections::HashMap, sync::Arc, time::Instant};

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};

use super::{
    Cdp,
    cdp::Event,
    seen::Seen,
    shorten,
    targets::{Targets, Watched},
    usage::Cause,
};
use crate::{
    gate::{
        Gate,
        session::{MessageSightings, Sighting, Sightings, Worker},
    },
    model::{Channel, Reason, Source, SourceType, Trigger, Verdict},
    policy::Request,
    proxy::Proxy,
    sys::random,
};

/// A closed page never reports how its requests ended, so the oldest entries are dropped.
const GENERATION: usize = 2048;
const TEXT_OPCODE: u64 = 1;

pub struct Traffic {
    cdp: Cdp,
    gate: Arc<Gate>,
    proxy_port: u16,
    worker: Option<Arc<Worker>>,
    /// Keeps one browser's request ids apart from another's.
    prefix: String,
    /// The requests that await an answer: the newer, and the older.
    open: [HashMap<String, Seen>; 2],
    /// The open sockets, in the same way.
    sockets: [HashMap<String, Seen>; 2],
}

impl Traffic {
    pub fn new(cdp: Cdp, gate: Arc<Gate>, proxy: &Proxy) -> Self {
        Self {
            cdp,
            gate,
            proxy_port: proxy.address.port(),
            worker: proxy.worker.clone(),
            prefix: random::id("b"),
            open: Default::default(),
            sockets: Default::default(),
        }
    }

    pub fn handle(&mut self, event: &Event, targets: &Targets) {
        let params = &event.params;
        let id = params["networkId"].as_str().or(params["requestId"].as_str()).unwrap_or_default();
        let id = format!("{}.{id}", self.prefix);
        let target = targets.of(event);
        let source = |cause: Option<&Cause>| target.map(|it| source(it, params, cause)).unwrap_or_default();
        let cause = || cause(target?, params);
        let url = params["url"].as_str().unwrap_or_default();
        match event.method.as_str() {
            "Network.requestWillBeSent" => {
                let first =
                    self.open.iter().find_map(|open| open.get(&id)).and_then(|seen| seen.cause.clone());
                if params["redirectResponse"].is_object() {
                    self.answered(&id, &params["redirectResponse"]);
                }
                // A redirect has the cause of the request that it answers.
                let cause = first.or_else(cause);
                let seen = Seen::of(&params["request"], source(cause.as_ref()));
                self.opened(id, seen.map(|seen| seen.caused_by(cause)), params["type"] == "Ping");
            }
            // A driver's extension talks to its own browser, and to no site.
            "Network.webSocketCreated" if url == self.cdp.url.as_str() => {}
            "Network.webSocketCreated" => {
                let seen = Seen::new(Channel::Socket, "GET", url, source(cause().as_ref()));
                if let Some(seen) = seen.clone().filter(|seen| seen.source.trigger.is_some()) {
                    keep(&mut self.sockets, id.clone(), seen);
                }
                self.opened(id, seen, false)
            }
            "Network.webSocketFrameSent" => self.message(&id, &params["response"], source(cause().as_ref())),
            "Network.webTransportCreated" => {
                self.web_transport(Seen::new(Channel::Webtransport, "CONNECT", url, source(cause().as_ref())))
            }
            "Fetch.requestPaused" => self.paused(event, &id, Seen::of(&params["request"], source(None))),
            "Network.responseReceivedExtraInfo" => {
                self.open
                    .iter_mut()
                    .filter_map(|open| open.get_mut(&id))
                    .for_each(|seen| seen.was_answered = true);
            }
            "Network.responseReceived" => {
                self.continue_chain(&id, target, params);
                self.answered(&id, &params["response"]);
            }
            "Network.webSocketHandshakeResponseReceived" => {
                let seen = self.take(&id);
                self.check_proxy_saw(seen);
            }
            "Network.loadingFailed" | "Network.webSocketClosed" => {
                self.continue_chain(&id, target, params);
                self.sockets.iter_mut().for_each(|sockets| drop(sockets.remove(&id)));
                // A response that CORS hides from the page has still arrived. After a failed
                // preflight, nothing was sent.
                let unreadable = params["corsErrorStatus"]["corsError"]
                    .as_str()
                    .is_some_and(|error| error.contains("Allow") && !error.contains("Preflight"));
                let seen = self.take(&id).filter(|seen| unreadable && seen.was_answered);
                self.check_proxy_saw(seen);
            }
            _ => {}
        }
    }

    fn opened(&mut self, id: String, seen: Option<Seen>, is_beacon: bool) {
        let Some(seen) = seen else { return };
        self.tell_gate(&id, &seen, is_beacon);
        keep(&mut self.open, id, seen);
    }

    /// The name of the suite's worker whose browser this is.
    pub fn worker(&self) -> Option<Arc<str>> {
        self.worker.as_ref().map(|worker| worker.scope().worker.clone())
    }

    fn tell_gate(&self, id: &str, seen: &Seen, is_beacon: bool) {
        let sighting = Sighting { source: seen.source.clone(), is_beacon, worker: self.worker() };
        self.gate.session.sightings.add(id, &seen.action(), sighting);
    }

    /// A script may follow an answer or a failure with another request.
    fn continue_chain(&self, id: &str, target: Option<&Watched>, params: &Value) {
        if matches!(params["type"].as_str(), Some("Fetch" | "XHR" | "Script"))
            && let Some(usage) = target.and_then(|target| target.usage.as_ref())
            && let Some(seen) = self.open.iter().find_map(|open| open.get(id))
            && let Some(cause) = seen.cause.clone()
        {
            usage.lock().answered(cause, !seen.action().has_safe_method(), Instant::now());
        }
    }

    fn message(&self, id: &str, frame: &Value, source: Source) {
        let Some(socket) = self.sockets.iter().find_map(|sockets| sockets.get(id)) else { return };
        let data = frame["payloadData"].as_str().unwrap_or_default().as_bytes();
        let start = &data[..data.len().min(MessageSightings::COMPARED.div_ceil(3) * 4)];
        let content = match frame["opcode"].as_u64() {
            Some(TEXT_OPCODE) => Some(start.to_vec()),
            _ => STANDARD.decode(start).ok().filter(|content| !content.is_empty()),
        };
        self.gate.session.messages.add(&socket.action(), content.as_deref(), source);
    }

    /// Always resumes the paused request at once. Only a likely write gets the identifying header.
    fn paused(&self, event: &Event, id: &str, seen: Option<Seen>) {
        let mut params = json!({"requestId": event.params["requestId"]});
        if let Some(seen) = seen {
            self.tell_gate(id, &seen, false);
            let headers = event.params["request"]["headers"].as_object().into_iter().flatten();
            let mut headers: Vec<_> = headers
                .filter(|(name, _)| Sightings::HEADER != name.as_str())
                .map(|(name, value)| (name.as_str(), value.as_str().unwrap_or_default()))
                .collect();
            // All headers are replaced at once, so one that was shortened must not be sent back.
            if !seen.action().has_safe_method()
                && headers.iter().all(|(_, value)| !value.ends_with(shorten::MARK))
            {
                let name = Sightings::HEADER;
                headers.push((name.as_str(), id));
                params["headers"] =
                    headers.iter().map(|(name, value)| json!({"name": name, "value": value})).collect();
            }
            // Fetch turns the Origin of a redirected POST into `null`, unless it is given the URL anew.
            let url = event.params["request"]["url"].as_str().filter(|url| !url.ends_with(shorten::MARK));
            let is_redirected = event.params["redirectedRequestId"].is_string();
            if let Some(url) = url.filter(|_| is_redirected && !seen.action().has_safe_method()) {
                params["url"] = url.into();
            }
        }
        self.cdp.send(event.session.as_deref(), "Fetch.continueRequest", params);
    }

    /// Behind a proxy, the browser gives the proxy's address as the one that answered. A cache, a
    /// service worker and a driver's mock are not the network.
    fn answered(&mut self, id: &str, response: &Value) {
        let is_local = ["fromServiceWorker", "fromDiskCache", "fromPrefetchCache"]
            .iter()
            .any(|flag| response[flag] == true);
        let from_elsewhere = response["remotePort"]
            .as_u64()
            .is_some_and(|port| port != 0 && port != u64::from(self.proxy_port));
        if let Some(seen) = self.take(id).filter(|_| from_elsewhere && !is_local) {
            self.went_round(seen);
        }
    }

    /// For an answer that does not say which address it came from: asks whether the proxy saw the request.
    fn check_proxy_saw(&self, seen: Option<Seen>) {
        if let Some(seen) = seen.filter(|seen| !self.gate.session.sightings.may_have_crossed(&seen.action()))
        {
            self.went_round(seen);
        }
    }

    fn take(&mut self, id: &str) -> Option<Seen> {
        self.gate.session.sightings.retire(id);
        let [newer, older] = self.open.each_mut().map(|open| open.remove(id));
        newer.or(older)
    }

    fn went_round(&self, seen: Seen) {
        let (gate, action) = (self.gate.clone(), seen.action());
        let decision = gate.preview(&Request::new(action, None));
        if decision.kind.is_none() || decision.verdict == Verdict::Pass {
            return gate.session.note_gap(&format!("a request to {} went round the gate", action.target));
        }
        // At once, so that nothing more is sent while this is recorded.
        gate.session.lose(&format!(
            "{} {} went round the gate",
            action.method,
            gate.session.masker().url(&action.url())
        ));
        let arrival = gate.arrive_from(self.worker.as_deref());
        tokio::spawn(async move {
            let action = seen.action();
            gate.report_unread(
                arrival,
                action,
                seen.source.clone(),
                Reason::WentRound,
                (!action.has_body).then_some(0),
            )
            .await;
        });
    }

    /// With a proxy set, WebTransport fails inside the browser, so only the watcher can report it.
    fn web_transport(&self, seen: Option<Seen>) {
        let Some(seen) = seen else { return };
        let (gate, arrival) = (self.gate.clone(), self.gate.arrive_from(self.worker.as_deref()));
        tokio::spawn(async move {
            gate.report_unread(arrival, seen.action(), seen.source.clone(), Reason::Webtransport, Some(0))
                .await;
        });
    }
}

fn source(target: &Watched, params: &Value, cause: Option<&Cause>) -> Source {
    let is_subframe = params["frameId"].as_str().is_some_and(|frame| frame != target.id);
    let kind = if target.kind == SourceType::Page && is_subframe { SourceType::Frame } else { target.kind };
    // For a navigation, the browser reports the destination document, not the one that started it.
    let document = match kind {
        SourceType::Page | SourceType::Frame if params["type"] == "Document" => {
            params["request"]["headers"]["Referer"].as_str()
        }
        SourceType::Page | SourceType::Frame => params["documentURL"].as_str(),
        _ => None,
    };
    let url = Some(document.filter(|url| !url.is_empty()).unwrap_or(&target.url).to_owned());
    Source {
        kind,
        url,
        control: cause.and_then(|it| it.control.clone()),
        trigger: cause.map(|it| it.trigger),
    }
}

/// What caused a request, a socket or a message. `None` in a worker.
fn cause(target: &Watched, params: &Value) -> Option<Cause> {
    let (request, initiator) = (&params["request"], &params["initiator"]);
    let is_a_write = params["response"].is_object()
        || request["method"].as_str().is_some_and(|method| !matches!(method, "GET" | "HEAD" | "OPTIONS"));
    let cause = target.usage.as_ref()?.lock().cause(is_a_write, Instant::now());
    // A link, a form, the address bar or a driver began it.
    let is_a_visit = params["type"] == "Document" && initiator["type"] == "other";
    let is_from_the_page = params["hasUserGesture"] == true || request["headers"]["Referer"].is_string();
    // Code that a driver evaluates has no URL.
    let outermost = initiator["stack"]["callFrames"].as_array().and_then(|frames| frames.last());
    let is_evaluated = outermost.is_some_and(|frame| frame["url"] == "");
    let is_meant = is_a_visit || is_evaluated;
    let is_unexplained = cause.trigger != Trigger::Gesture || (is_a_visit && !is_from_the_page);
    Some(if is_meant && is_unexplained { Trigger::Gesture.into() } else { cause })
}

fn keep(generations: &mut [HashMap<String, Seen>; 2], id: String, seen: Seen) {
    if generations[0].len() >= GENERATION {
        generations[1] = std::mem::take(&mut generations[0]);
    }
    generations[0].insert(id, seen);
}
