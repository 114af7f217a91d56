//! Watches a browser over DevTools, to attribute requests and to detect those that bypass the
//! proxy. It never decides: Chromium releases a paused request when its DevTools client dies,
//! whereas a dead proxy sends nothing.

pub mod canary;
mod cdp;
mod notice;
mod observer;
mod pages;
mod seen;
mod shorten;
mod socket;
mod targets;
mod traffic;
mod usage;

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;
use url::Url;

use self::{cdp::Event, targets::Targets, traffic::Traffic};
pub use self::{
    cdp::{Cdp, Error},
    notice::Notice,
    socket::Network,
};
#[cfg(fuzzing)]
pub use self::{
    shorten::{MARK, Shortener},
    socket::receive,
};
use crate::{gate::Gate, proxy::Proxy};

/// How much the watcher asks of the browser.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, clap::ValueEnum, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Watch {
    /// Hear of every request, and pause those of shared and service workers for a moment, to name them
    #[default]
    #[value(
        help = "Observe every request, and briefly pause those of shared and service workers to identify them"
    )]
    Fetch,
    /// Only listen, and match requests by method and URL
    #[value(help = "Observe every request but pause none, and identify each by its method and URL")]
    Network,
    /// Hear of no request, so pages load faster; a write is put down to the last gesture
    #[value(
        help = "Observe no requests, so pages load faster; the last click or key counts as a write's cause"
    )]
    Light,
}

const LIGHT: &str = "with --watch light, a write's source is a guess, WebTransport attempts are not listed, and only a \
                     browser context that goes round the gate is noticed, not a single request";

/// Watches every page, frame and worker of the browser at `url`, until the connection closes.
pub async fn watch(
    url: &Url,
    network: &Network,
    gate: Arc<Gate>,
    proxy: &Arc<Proxy>,
    how: Watch,
) -> Result<Cdp, Error> {
    let (cdp, events) = Cdp::connect_in(url, network).await?;
    if how == Watch::Light {
        gate.session.gestures.turn_on();
        gate.session.note_gap(LIGHT);
    }
    let targets = Targets::new(cdp.clone(), how);
    let contexts =
        (how == Watch::Light).then(|| canary::Contexts::new(cdp.clone(), gate.clone(), proxy.clone()));
    let attached = targets.attach_to_all();
    let traffic = Traffic::new(cdp.clone(), gate.clone(), proxy);
    tokio::spawn(listen(cdp.clone(), events, targets, traffic, contexts, gate));
    attached.await.inspect_err(|_| cdp.closed.cancel())?;
    Ok(cdp)
}

/// Never waits on anything but the browser, so that no paused worker or request waits on the gate.
async fn listen(
    cdp: Cdp,
    mut events: mpsc::Receiver<Event>,
    mut targets: Targets,
    mut traffic: Traffic,
    mut contexts: Option<canary::Contexts>,
    gate: Arc<Gate>,
) {
    let _watching = gate.session.sightings.watch();
    while let Some(event) = events.recv().await {
        match event.method.split_once('.') {
            Some(("Target" | "Inspector", _)) => {
                targets.handle(&event);
                contexts.iter_mut().for_each(|contexts| contexts.handle(&event));
            }
            Some(("Network" | "Fetch", _)) => traffic.handle(&event, &targets),
            Some(("Page" | "Runtime", _)) => {
                let used =
                    targets.of(&event).and_then(|it| observer::handle(&cdp, &event, it, &gate.session));
                if let Some(source) = used.filter(|_| contexts.is_some()) {
                    gate.session.gestures.add(source, traffic.worker());
                }
            }
            _ if event.method == Event::UNREADABLE => {
                gate.session.note_gap(
                    "the watcher could not read a DevTools message, so a write's source may be missing",
                );
            }
            _ => {}
        }
    }
}
