//! The few things that the gate does with a browser's pages.

use std::time::Duration;

use serde_json::{Value, json};

use super::{Cdp, Error, cdp::text};

const POLL: Duration = Duration::from_millis(25);

/// One page, with a DevTools session of its own.
pub struct Page<'a> {
    cdp: &'a Cdp,
    tab: String,
    session: String,
}

impl Cdp {
    /// Opens a tab behind the others, and returns its id.
    async fn open_tab(&self) -> Result<String, Error> {
        Ok(text(
            &self
                .call(None, "Target.createTarget", json!({"url": "about:blank", "background": true}))
                .await?["targetId"],
        ))
    }

    /// Closes tabs, and says whether they went within `polls`. Each runs its unload handlers.
    async fn close_tabs(&self, tabs: &[String], polls: u32) -> Result<bool, Error> {
        tabs.iter().for_each(|tab| self.send(None, "Target.closeTarget", json!({"targetId": tab})));
        for _ in 0..polls {
            // Targets of every type, since a hidden page is not of the type `page`.
            let left = self.targets(json!([{}]), |_| true).await?;
            if left.iter().all(|target| !tabs.contains(target)) {
                return Ok(true);
            }
            tokio::time::sleep(POLL).await;
        }
        Ok(false)
    }

    /// Runs every page's unload handlers. A blank tab keeps the browser running while their requests go out.
    pub async fn unload_all(&self) -> Result<(), Error> {
        let tabs = self.tabs().await?;
        self.open_tab().await?;
        self.close_tabs(&tabs, 200).await.map(drop)
    }

    pub async fn first_page(&self) -> Result<Page<'_>, Error> {
        let tab = match self.tabs().await?.pop() {
            Some(tab) => tab,
            None => self.open_tab().await?,
        };
        self.page(tab).await
    }

    /// In the default context, unless one is named.
    pub(super) async fn hidden_page(&self, context: Option<&str>) -> Result<Page<'_>, Error> {
        // Hidden, since a driver would mistake a visible tab for its own. Browsers before 2025
        // can't hide one.
        let mut hidden = json!({"url": "about:blank", "background": true, "hidden": true});
        if let Some(context) = context {
            hidden["browserContextId"] = context.into();
        }
        match self.call(None, "Target.createTarget", hidden).await {
            Ok(made) => self.page(text(&made["targetId"])).await,
            Err(_) if context.is_none() => self.page(self.open_tab().await?).await,
            Err(error) => Err(error),
        }
    }

    /// A tab that closes meanwhile is left out.
    pub(super) async fn all_pages(&self) -> Result<Vec<Page<'_>>, Error> {
        let pages = self.tabs().await?.into_iter().map(|tab| self.page(tab));
        Ok(futures_util::future::join_all(pages).await.into_iter().flatten().collect())
    }

    /// What the tab at a URL shows, as a JPEG in base64. `None` unless there is exactly one such tab.
    pub async fn picture(&self, is_its_url: impl Fn(&str) -> bool) -> Result<Option<String>, Error> {
        let tabs = self.targets(json!([{"type": "page"}]), is_its_url).await?;
        let [tab] = &tabs[..] else { return Ok(None) };
        let (page, format) = (self.page(tab.clone()).await?, json!({"format": "jpeg", "quality": 60}));
        Ok(Some(text(&self.call(Some(&page.session), "Page.captureScreenshot", format).await?["data"])))
    }

    async fn page(&self, tab: String) -> Result<Page<'_>, Error> {
        let attached =
            self.call(None, "Target.attachToTarget", json!({"targetId": tab, "flatten": true})).await?;
        Ok(Page { cdp: self, tab, session: text(&attached["sessionId"]) })
    }

    async fn tabs(&self) -> Result<Vec<String>, Error> {
        self.targets(json!([{"type": "page"}]), |_| true).await
    }

    async fn targets(&self, filter: Value, is_its_url: impl Fn(&str) -> bool) -> Result<Vec<String>, Error> {
        let found = self.call(None, "Target.getTargets", json!({"filter": filter})).await?;
        Ok(found["targetInfos"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(|target| is_its_url(target["url"].as_str().unwrap_or_default()))
            .map(|target| text(&target["targetId"]))
            .collect())
    }
}

impl Page<'_> {
    /// Goes to `url`, and waits for it to load, though not for ever.
    pub async fn visit(&self, url: &str) -> Result<(), Error> {
        self.go_to(url).await?;
        self.until("document.readyState === 'complete'").await.map(drop)
    }

    /// Starts to load `url`, and returns the browser's error if it can't.
    pub async fn go_to(&self, url: &str) -> Result<Option<String>, Error> {
        let started = self.cdp.call(Some(&self.session), "Page.navigate", json!({"url": url})).await?;
        Ok(started.get("errorText").map(text))
    }

    /// Runs a script in an isolated world of this document, and of each that follows until this is dropped.
    pub(super) fn run_in_each_document(&self, source: &str) {
        let script = json!({"source": source, "worldName": "writegate-notice", "runImmediately": true});
        self.cdp.send(Some(&self.session), "Page.enable", json!({}));
        self.cdp.send(Some(&self.session), "Page.addScriptToEvaluateOnNewDocument", script);
    }

    /// Asks until the page has gone, since Chromium forgets the request if a navigation commits meanwhile. chromedriver
    /// would take a hidden page that is left for its window.
    pub async fn close(self) -> Result<(), Error> {
        for _ in 0..40 {
            if self.cdp.close_tabs(std::slice::from_ref(&self.tab), 10).await? {
                return Ok(());
            }
        }
        Err(Error::Timeout("Target.closeTarget"))
    }

    pub async fn evaluate(&self, expression: &str) -> Result<Value, Error> {
        let params = json!({"expression": expression, "awaitPromise": true, "returnByValue": true, "userGesture": true});
        Ok(self.cdp.call(Some(&self.session), "Runtime.evaluate", params).await?["result"]["value"].take())
    }

    /// Whether `condition` came to hold within about 20 s.
    pub async fn until(&self, condition: &str) -> Result<bool, Error> {
        for _ in 0..800 {
            match self.evaluate(condition).await {
                Ok(Value::Bool(true)) => return Ok(true),
                // A page that is being replaced refuses to evaluate.
                Ok(_) | Err(Error::Refused { .. }) => tokio::time::sleep(POLL).await,
                Err(error) => return Err(error),
            }
        }
        Ok(false)
    }
}

impl Drop for Page<'_> {
    fn drop(&mut self) {
        self.cdp.send(None, "Target.detachFromTarget", json!({"sessionId": self.session}));
    }
}
