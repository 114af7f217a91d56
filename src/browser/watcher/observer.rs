//! Puts `observer.js` into each document, and takes in what it and the Page domain tell.
//!
//! The Runtime domain stays off, since a page can detect it. Chromium then gives a binding only to the
//! documents that exist, so it is added again for each new one.

use std::time::Instant;

use serde::Deserialize;
use serde_json::json;

use super::{Cdp, cdp::Event, targets::Watched};
use crate::{
    gate::session::Session,
    model::{Source, SourceType, Trigger},
};

const WORLD: &str = "writegate";
const BINDING: &str = "writegateNotice";

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Notice {
    Gesture { control: Option<String> },
    Typing,
    Password { text: String, is_settled: bool },
}

pub fn install(cdp: &Cdp, target: &str) {
    let script = json!({"source": include_str!("observer.js"), "worldName": WORLD, "runImmediately": true});
    cdp.send(Some(target), "Page.enable", json!({}));
    cdp.send(Some(target), "Page.addScriptToEvaluateOnNewDocument", script);
    bind(cdp, Some(target));
}

fn bind(cdp: &Cdp, target: Option<&str>) {
    cdp.send(target, "Runtime.addBinding", json!({"name": BINDING, "executionContextName": WORLD}));
}

/// If the event is a gesture, gives the source of a write that it may cause.
pub fn handle(cdp: &Cdp, event: &Event, target: &Watched, session: &Session) -> Option<Source> {
    let usage = target.usage.as_ref()?;
    let (params, now) = (&event.params, Instant::now());
    let is_page = target.kind == SourceType::Page;
    match event.method.as_str() {
        "Page.frameAttached" | "Page.documentOpened" => bind(cdp, event.session.as_deref()),
        "Page.frameNavigated" => {
            bind(cdp, event.session.as_deref());
            // A popup is blank before it goes where its opener's gesture sent it.
            if is_page && params["frame"]["parentId"].is_null() && params["frame"]["url"] != "about:blank" {
                usage.lock().navigated();
            }
        }
        "Page.loadEventFired" if is_page => usage.lock().loaded(now),
        "Page.javascriptDialogOpening" => usage.lock().dialog_opened(now),
        "Page.javascriptDialogClosed" => usage.lock().dialog_closed(now),
        "Runtime.bindingCalled" => match serde_json::from_str(params["payload"].as_str().unwrap_or_default())
        {
            Ok(Notice::Gesture { control }) => {
                usage.lock().gesture(control.clone(), now);
                let (kind, url) = (target.kind, Some(target.url.clone()));
                return Some(Source { kind, url, control, trigger: Some(Trigger::Gesture) });
            }
            Ok(Notice::Typing) => usage.lock().typing(now),
            Ok(Notice::Password { text, is_settled }) => session.masker().note_typed(&text, is_settled),
            Err(_) => usage.lock().gesture(None, now),
        },
        _ => {}
    }
    None
}
