//! A Firefox that the gate starts. Firefox serves one WebDriver BiDi session at a time, and the
//! user's operations need it. So there is no watcher: the gate connects only before the first
//! operation and after the last.

use std::{path::Path, sync::Arc, time::Duration};

use serde_json::{Value, json};

use super::{
    Daemon, Error, Live,
    browsers::{note_browser, profile_for},
    close::{BRIEFLY, CALM},
    live::Launched,
    wire::Open,
};
use crate::{
    browser::watcher::canary,
    browser::{Browser, firefox, watcher, watcher::Cdp},
    sys::{net, platform, platform::Stop},
};

const NO_WATCHER: &str = "Firefox has no watcher, so no write names its source, and one that went round the gate \
                          would not be noticed";
const NOT_UNLOADED: &str = "Firefox's pages could not be closed one by one, so what they would send on unloading \
                            is not known. Have each operation end its BiDi session";
const EXIT: Duration = Duration::from_secs(10);

impl Daemon {
    pub(super) async fn launch_firefox(
        &self,
        live: &Arc<Live>,
        program: &Path,
        request: &Open,
    ) -> Result<(), Error> {
        let (address, ca) = (live.proxy()?.address, self.view(live.gate.session.record()).ca);
        let profile = profile_for(request, move |profile| firefox::prepare(profile, address, &ca)).await?;
        let headless = request.headless || !platform::has_display();
        let browser = firefox::launch(program, profile, headless, &request.browser_args).await?;
        let port = net::guard_port(&self.settings.home, browser.cdp_url.port().unwrap_or_default())?;
        live.gate.session.note_gap(NO_WATCHER);
        live.gate.session.edit(|record| {
            note_browser(record, &browser);
            record.bidi_url = Some(browser.cdp_url.to_string());
        });
        live.gate.save().await?;
        let Launched { browser, .. } = live.launched.get_or_init(|| Launched { browser, cdp: None });

        let watched = live.clone();
        tokio::spawn(async move {
            let Some(Launched { browser, .. }) = watched.launched.get() else { return };
            if let Some(status) = browser.wait(Duration::MAX).await.filter(|status| !status.success()) {
                watched.lose(&format!("the browser died ({status})"));
            }
            drop(port);
        });

        let bidi = Bidi::begin(browser).await?;
        let tab = bidi.tabs().await?.into_iter().next().unwrap_or_default();
        let (page, caught) = live.proxy()?.canaries.expect();
        let failed = async {
            if let Err(error) = bidi.visit(&tab, &page).await {
                return error.to_string();
            }
            tokio::time::sleep(canary::PATIENCE).await;
            "it timed out".into()
        };
        canary::verdict(caught, failed).await.map_err(Error::FirefoxCanary)?;
        match bidi.visit(&tab, request.url.as_deref().unwrap_or("about:blank")).await {
            // If the page fails to load, it shows the error itself.
            Ok(()) | Err(watcher::Error::Refused { .. }) => {}
            Err(error) => return Err(error.into()),
        }
        bidi.call("session.end", json!({})).await?;
        if request.url.is_some() {
            live.settle().await;
        }
        Ok(())
    }
}

impl Live {
    /// Unloads the pages while the gate still listens, then lets Firefox save its profile and exit.
    pub(super) async fn close_firefox(&self, browser: &Browser) {
        let session = &self.gate.session;
        let unload = async {
            let bidi = Bidi::begin(browser).await?;
            bidi.close_tabs().await?;
            session.writing.settle(CALM, BRIEFLY).await;
            // Firefox may exit before it answers.
            let _ = bidi.call("browser.close", json!({})).await;
            Ok::<_, watcher::Error>(())
        };
        if unload.await.is_err() {
            match browser.wait(CALM).await {
                Some(status) if status.success() => {}
                Some(status) => session.lose(&format!("the browser died ({status})")),
                None => {
                    session.note_gap(NOT_UNLOADED);
                    platform::stop(browser.pid, Stop::Ask);
                }
            }
        }
        browser.wait(EXIT).await;
    }
}

/// A BiDi session. Its messages have the shape of DevTools', so one client serves both.
struct Bidi(Cdp);

impl Bidi {
    async fn begin(browser: &Browser) -> Result<Self, watcher::Error> {
        let bidi = Self(Cdp::connect(&browser.cdp_url).await?.0);
        bidi.call("session.new", json!({"capabilities": {}})).await?;
        Ok(bidi)
    }

    async fn call(&self, method: &'static str, params: Value) -> Result<Value, watcher::Error> {
        self.0.call(None, method, params).await
    }

    async fn tabs(&self) -> Result<Vec<Value>, watcher::Error> {
        let tree = self.call("browsingContext.getTree", json!({"maxDepth": 0})).await?;
        Ok(tree["contexts"].as_array().into_iter().flatten().map(|tab| tab["context"].clone()).collect())
    }

    async fn visit(&self, tab: &Value, url: &str) -> Result<(), watcher::Error> {
        let params = json!({"context": tab, "url": url, "wait": "interactive"});
        self.call("browsingContext.navigate", params).await.map(drop)
    }

    /// Leaves one blank tab open, since Firefox exits when its last tab closes.
    async fn close_tabs(&self) -> Result<(), watcher::Error> {
        let tabs = self.tabs().await?;
        self.call("browsingContext.create", json!({"type": "tab"})).await?;
        for tab in tabs {
            let closed =
                self.call("browsingContext.close", json!({"context": tab, "promptUnload": true})).await;
            // A page may have closed itself meanwhile.
            if closed.is_err() && self.tabs().await?.contains(&tab) {
                return closed.map(drop);
            }
        }
        Ok(())
    }
}

impl Drop for Bidi {
    fn drop(&mut self) {
        self.0.closed.cancel();
    }
}
