//! The pages, frames and workers of a browser. Each is paused as it starts, watched, and resumed.

use std::{collections::HashMap, sync::Arc, time::Instant};

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{
    Cdp, Error, Watch,
    cdp::{Event, text},
    observer,
    usage::Usage,
};
use crate::model::SourceType;

pub struct Targets {
    cdp: Cdp,
    how: Watch,
    /// By DevTools session.
    watched: HashMap<String, Watched>,
}

pub struct Watched {
    pub id: String,
    pub kind: SourceType,
    pub url: String,
    /// Shared by a page and its frames. A worker has none.
    pub usage: Option<Arc<Mutex<Usage>>>,
}

/// Attaches to every new target but those of the `excluded` types.
fn auto_attach(excluded: &[&str]) -> Value {
    let mut filter: Vec<_> = ["browser", "tab"]
        .iter()
        .chain(excluded)
        .map(|kind| json!({"type": kind, "exclude": true}))
        .collect();
    filter.push(json!({}));
    json!({"autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true, "filter": filter})
}

impl Targets {
    pub fn new(cdp: Cdp, how: Watch) -> Self {
        Self { cdp, how, watched: HashMap::new() }
    }

    /// Covers the targets that are there already, too.
    pub fn attach_to_all(&self) -> impl Future<Output = Result<Value, Error>> + use<> {
        self.cdp.send(None, "Target.setDiscoverTargets", json!({"discover": true}));
        self.cdp.call(None, "Target.setAutoAttach", auto_attach(&[]))
    }

    pub fn of(&self, event: &Event) -> Option<&Watched> {
        self.watched.get(event.session.as_ref()?)
    }

    pub fn handle(&mut self, event: &Event) {
        let (params, info) = (&event.params, &event.params["targetInfo"]);
        match event.method.as_str() {
            "Target.attachedToTarget" => self.attached(text(&params["sessionId"]), info, event),
            "Target.detachedFromTarget" => drop(self.watched.remove(&text(&params["sessionId"]))),
            "Target.targetInfoChanged" => {
                let same = self.watched.values_mut().filter(|target| info["targetId"] == *target.id);
                same.for_each(|target| target.url = text(&info["url"]));
            }
            // A worker that is started again keeps its session, and is paused again.
            "Inspector.targetReloadedAfterCrash" => self.resume(event.session.as_deref()),
            _ => {}
        }
    }

    /// A paused worker answers nothing until it is resumed, so no answer is waited for. The browser
    /// applies the commands in order.
    fn attached(&mut self, session: String, info: &Value, event: &Event) {
        let is_top_level = event.session.is_none();
        let kind = match info["type"].as_str().unwrap_or_default() {
            "page" | "background_page" | "webview" => Some(SourceType::Page),
            "iframe" => Some(SourceType::Frame),
            "worker" => Some(SourceType::Worker),
            "shared_worker" if is_top_level => Some(SourceType::SharedWorker),
            "service_worker" if is_top_level => Some(SourceType::ServiceWorker),
            _ => None,
        };
        let send = |method, params| self.cdp.send(Some(&session), method, params);
        let usage = match kind {
            Some(SourceType::Page) => Some(self.new_usage(info)),
            Some(SourceType::Frame) => self.of(event).and_then(|parent| parent.usage.clone()),
            _ => None,
        };
        if usage.is_some() {
            observer::install(&self.cdp, &session);
        }
        if let Some(kind) = kind {
            // The browser need keep no response for the watcher, nor send it any body.
            if self.how != Watch::Light {
                send(
                    "Network.enable",
                    json!({"maxPostDataSize": 1, "maxTotalBufferSize": 1, "maxResourceBufferSize": 1}),
                );
            }
            if self.how == Watch::Fetch
                && matches!(kind, SourceType::SharedWorker | SourceType::ServiceWorker)
            {
                // Scripts and images are left alone: they are most of a worker's traffic, and only read.
                send(
                    "Fetch.enable",
                    json!({"patterns": [{"resourceType": "Fetch"}, {"resourceType": "XHR"}]}),
                );
            }
            // Shared and service workers belong to no page, so they are attached to at the browser level.
            send("Target.setAutoAttach", auto_attach(&["shared_worker", "service_worker"]));
        }
        self.resume(Some(&session));
        self.watched.extend(kind.map(|kind| {
            (session, Watched { id: text(&info["targetId"]), kind, url: text(&info["url"]), usage })
        }));
    }

    /// What came before the watcher is unknown, so it counts as a gesture: the opener's, if there is one.
    fn new_usage(&self, info: &Value) -> Arc<Mutex<Usage>> {
        let (mut usage, now) = (Usage::default(), Instant::now());
        let opener = self.watched.values().find(|target| info["openerId"] == *target.id);
        usage.gesture(opener.and_then(|it| it.usage.as_ref()?.lock().cause(false, now).control), now);
        Arc::new(Mutex::new(usage))
    }

    fn resume(&self, session: Option<&str>) {
        self.cdp.send(session, "Runtime.runIfWaitingForDebugger", json!({}));
    }
}
