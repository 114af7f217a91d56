//! Tells the gate who sends each request, and notices one that the proxy did not get.

use std::{collections::HashMap, sync::Arc};

use serde_json::{Value, json};

use super::{
    Cdp,
    cdp::Event,
    seen::Seen,
    shorten,
    targets::{Targets, Watched},
};
use crate::{
    gate::{
        Gate,
        session::{Sighting, Sightings},
    },
    model::{Channel, Reason, Source, SourceType, Verdict},
    policy::Request,
    sys::random,
};

/// A closed page never reports how its requests ended, so the oldest entries are dropped.
const GENERATION: usize = 2048;

pub struct Traffic {
    cdp: Cdp,
    gate: Arc<Gate>,
    proxy_port: u16,
    /// Keeps one browser's request ids apart from another's.
    prefix: String,
    /// The requests that await an answer: the newer, and the older.
    open: [HashMap<String, Seen>; 2],
}

impl Traffic {
    pub fn new(cdp: Cdp, gate: Arc<Gate>, proxy_port: u16) -> Self {
        Self { cdp, gate, proxy_port, prefix: random::id("b"), open: Default::default() }
    }

    pub fn handle(&mut self, event: &Event, targets: &Targets) {
        let params = &event.params;
        let id = params["networkId"].as_str().or(params["requestId"].as_str()).unwrap_or_default();
        let id = format!("{}.{id}", self.prefix);
        let source = |traffic: &Self| {
            targets.of(event).map(|target| traffic.source(target, params)).unwrap_or_default()
        };
        let url = params["url"].as_str().unwrap_or_default();
        match event.method.as_str() {
            "Network.requestWillBeSent" => {
                if params["redirectResponse"].is_object() {
                    self.answered(&id, &params["redirectResponse"]);
                }
                self.opened(id, Seen::of(&params["request"], source(self)), params["type"] == "Ping");
            }
            "Network.webSocketCreated" => {
                self.opened(id, Seen::new(Channel::Socket, "GET", url, source(self)), false)
            }
            "Network.webTransportCreated" => {
                self.web_transport(Seen::new(Channel::Webtransport, "CONNECT", url, source(self)))
            }
            "Fetch.requestPaused" => self.paused(event, &id, Seen::of(&params["request"], source(self))),
            "Network.responseReceivedExtraInfo" => {
                self.open
                    .iter_mut()
                    .filter_map(|open| open.get_mut(&id))
                    .for_each(|seen| seen.was_answered = true);
            }
            "Network.responseReceived" => self.answered(&id, &params["response"]),
            "Network.webSocketHandshakeResponseReceived" => {
                let seen = self.take(&id);
                self.check_proxy_saw(seen);
            }
            "Network.loadingFailed" | "Network.webSocketClosed" => {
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

    fn source(&self, target: &Watched, params: &Value) -> Source {
        let is_subframe = params["frameId"].as_str().is_some_and(|frame| frame != target.id);
        let kind =
            if target.kind == SourceType::Page && is_subframe { SourceType::Frame } else { target.kind };
        // For a navigation, the browser reports the destination document, not the one that started it.
        let document = match kind {
            SourceType::Page | SourceType::Frame if params["type"] == "Document" => {
                params["request"]["headers"]["Referer"].as_str()
            }
            SourceType::Page | SourceType::Frame => params["documentURL"].as_str(),
            _ => None,
        };
        let url = Some(document.filter(|url| !url.is_empty()).unwrap_or(&target.url).to_owned());
        Source { kind, url, ..Source::default() }
    }

    fn opened(&mut self, id: String, seen: Option<Seen>, is_beacon: bool) {
        let Some(seen) = seen else { return };
        self.gate.session.sightings.add(
            &id,
            &seen.action(),
            Sighting { source: seen.source.clone(), is_beacon },
        );
        if self.open[0].len() >= GENERATION {
            self.open[1] = std::mem::take(&mut self.open[0]);
        }
        self.open[0].insert(id, seen);
    }

    /// Always resumes the paused request at once. Only a likely write gets the identifying header.
    fn paused(&self, event: &Event, id: &str, seen: Option<Seen>) {
        let mut params = json!({"requestId": event.params["requestId"]});
        if let Some(seen) = seen {
            self.gate.session.sightings.add(
                id,
                &seen.action(),
                Sighting { source: seen.source.clone(), is_beacon: false },
            );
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

    /// For answers that come with no address.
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
        let arrival = gate.arrive();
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
        let (gate, arrival) = (self.gate.clone(), self.gate.arrive());
        tokio::spawn(async move {
            gate.report_unread(arrival, seen.action(), seen.source.clone(), Reason::Webtransport, Some(0))
                .await;
        });
    }
}
