//! Makes a browser send a test write, and waits for the proxy to receive it.

use std::{collections::HashSet, sync::Arc, time::Duration};

use serde_json::json;
use tokio::sync::oneshot;

use super::{Cdp, Error, cdp::Event};
use crate::{gate::Gate, proxy::Proxy};

pub const PATIENCE: Duration = Duration::from_secs(20);

/// Chromium cuts loads short when it rebuilds its network stack, as it does for a new extension. That says nothing of
/// the proxy.
const INTERRUPTED: [&str; 4] = [
    "net::ERR_ABORTED",
    "net::ERR_NETWORK_CHANGED",
    "net::ERR_CERT_VERIFIER_CHANGED",
    "net::ERR_CERT_DATABASE_CHANGED",
];

/// The inner error says how the canary failed.
pub async fn check(proxy: &Proxy, cdp: &Cdp, context: Option<&str>) -> Result<Result<(), String>, Error> {
    let (url, caught) = proxy.canaries.expect();
    let page = cdp.hidden_page(context).await?;
    let failed = async {
        let mut last = "it timed out".to_owned();
        // The write of a page that did load can be cut short too, and then nothing says so.
        for wait in [3, 4, 5, 8].map(|share| PATIENCE * share / 20) {
            match page.go_to(&url).await {
                Ok(None) => tokio::time::sleep(wait).await,
                Ok(Some(error)) if INTERRUPTED.contains(&error.as_str()) => last = error,
                Ok(Some(error)) => return error,
                Err(error) => return error.to_string(),
            }
        }
        last
    };
    let verdict = verdict(caught, failed).await;
    page.close().await.map(|()| verdict)
}

/// Whether the canary is `caught` on its way through the proxy, before its page has `failed`.
pub async fn verdict(
    caught: oneshot::Receiver<bool>,
    failed: impl Future<Output = String>,
) -> Result<(), String> {
    tokio::select! {
        Ok(is_proxied) = caught => is_proxied.then_some(()).ok_or_else(|| "its write did not use the proxy".to_owned()),
        error = failed => Err(format!("its write never reached the gate ({error})")),
    }
}

/// Checks each context that a driver makes, since that can have a proxy of its own, or none.
pub(super) struct Contexts {
    cdp: Cdp,
    gate: Arc<Gate>,
    proxy: Arc<Proxy>,
    seen: HashSet<String>,
}

impl Contexts {
    pub fn new(cdp: Cdp, gate: Arc<Gate>, proxy: Arc<Proxy>) -> Self {
        Self { cdp, gate, proxy, seen: HashSet::new() }
    }

    pub fn handle(&mut self, event: &Event) {
        let context = event.params["targetInfo"]["browserContextId"].as_str();
        let Some(context) = context.filter(|&it| self.seen.insert(it.into())).map(str::to_owned) else {
            return;
        };
        let (cdp, gate, proxy) = (self.cdp.clone(), self.gate.clone(), self.proxy.clone());
        tokio::spawn(async move {
            // The browser lists neither the default context, which has had its canary, nor one that has been
            // closed.
            let is_listed = async || {
                let all = cdp.call(None, "Target.getBrowserContexts", json!({})).await.unwrap_or_default();
                all["browserContextIds"].as_array().is_some_and(|all| all.iter().any(|it| *it == context))
            };
            if is_listed().await
                && let Err(cause) =
                    check(&proxy, &cdp, Some(&context)).await.unwrap_or_else(|it| Err(it.to_string()))
                && is_listed().await
            {
                gate.session.note_gap(&format!(
                    "a browser context failed the canary, and may go round the gate: {cause}"
                ));
            }
        });
    }
}
