//! A session's browsers: one that the gate starts, or any that were started by hand. Each gets a
//! watcher, and must pass the canary.

use std::{path::Path, sync::Arc, time::Duration};

use url::Url;

use super::{
    Daemon, Error, Live,
    live::Launched,
    wire::{Attach, Open},
};
use crate::{
    browser,
    browser::{Browser, Profile, firefox, watcher, watcher::Cdp},
    model::{Process, SessionRecord, Target},
    proxy::Proxy,
    sys::{net, platform},
};

/// How long a browser may take to exit once it has closed its DevTools.
const EXIT: Duration = Duration::from_secs(5);

impl Daemon {
    pub(super) async fn launch(&self, live: &Arc<Live>, program: &Path, request: &Open) -> Result<(), Error> {
        if firefox::is_firefox(program) {
            return self.launch_firefox(live, program, request).await;
        }
        let session = &live.gate.session;
        let profile = profile_for(request, |_| Ok(())).await?;
        let arguments = [session.record().chrome_args, request.browser_args.clone()].concat();
        let jail = live.jail.as_ref().map(|jail| jail.pid);
        let headless = request.headless || jail.is_some() || !platform::has_display();
        let browser = Browser::launch(program, profile, headless, arguments, jail).await?;
        session.edit(|record| {
            note_browser(record, &browser);
            record.cdp_url = Some(browser.cdp_url.to_string());
        });
        live.gate.save().await?;
        let cdp = self.pair(live, live.proxy()?, &browser.cdp_url).await?;
        live.launched.get_or_init(|| Launched { browser, cdp: Some(cdp.clone()) });

        let watched = live.clone();
        tokio::spawn(async move {
            let Some(Launched { browser, cdp: Some(cdp) }) = watched.launched.get() else { return };
            cdp.closed.cancelled().await;
            match browser.wait(EXIT).await {
                Some(status) if status.success() => {}
                Some(status) => watched.lose(&format!("the browser died ({status})")),
                None => watched.lose("the gate's DevTools connection to the browser was lost"),
            }
        });
        if let Some(url) = &request.url {
            cdp.first_page().await?.visit(url).await?;
            live.settle().await;
        }
        Ok(())
    }

    /// Pairs a watcher with a browser that was started by hand, unless it has one.
    pub async fn attach(&self, live: &Arc<Live>, request: &Attach) -> Result<(), Error> {
        let is_local = |url: &Url| {
            matches!(url.scheme(), "ws" | "http")
                && Target::of_url(url).is_some_and(|target| target.host.is_loopback())
        };
        let url = Url::parse(&request.cdp).ok().filter(is_local);
        let url = url.ok_or_else(|| {
            Error::Invalid(
                "DevTools must be a ws:// or http:// URL on loopback, such as http://127.0.0.1:9222".into(),
            )
        })?;
        if live.watchers().iter().any(|cdp| is_same_endpoint(&cdp.url, &url)) {
            return Ok(());
        }
        let proxy = match &request.proxy {
            Some(wanted) => live.proxies().into_iter().find(|proxy| proxy.url() == *wanted),
            None => Some(live.proxy()?.clone()),
        };
        let proxy =
            proxy.ok_or_else(|| Error::Invalid("`proxy` is not one of this session's proxies".into()))?;
        let cdp = self.pair(live, &proxy, &url).await?;
        live.attached.lock().retain(|cdp| !cdp.closed.is_cancelled());
        live.attached.lock().push(cdp.clone());
        let live = live.clone();
        tokio::spawn(async move {
            cdp.closed.cancelled().await;
            tokio::time::sleep(Duration::from_secs(1)).await;
            // The gate did not start this browser, so it can only check whether it still accepts connections.
            if let Ok((again, _)) = Cdp::connect_in(&cdp.url, &live.network()).await {
                again.closed.cancel();
                live.lose(
                    "the gate's DevTools connection to a browser was lost, and that browser is still running",
                );
            }
        });
        Ok(())
    }

    async fn pair(&self, live: &Live, proxy: &Arc<Proxy>, url: &Url) -> Result<Cdp, Error> {
        let cdp = watcher::watch(url, &live.network(), live.gate.clone(), proxy, live.watch).await?;
        let checked = async {
            // The proxy connects from the host's network, where a jailed browser's port number
            // means something else.
            let port = url.port_or_known_default().filter(|_| live.jail.is_none());
            let devtools_port = port.map(|port| net::guard_port(&self.settings.home, port)).transpose()?;
            let closed = cdp.closed.clone();
            tokio::spawn(async move {
                closed.cancelled().await;
                drop(devtools_port);
            });
            watcher::canary::check(proxy, &cdp, None).await?.map_err(Error::Canary)
        };
        checked.await.inspect_err(|_| cdp.closed.cancel())?;
        Ok(cdp)
    }
}

/// Both are on loopback, where `localhost` is taken for whichever address the browser has.
fn is_same_endpoint(watched: &Url, asked: &Url) -> bool {
    let is_same_host = watched.host() == asked.host() || asked.host_str() == Some("localhost");
    is_same_host
        && watched.port() == asked.port()
        && (asked.scheme() == "http" || watched.path() == asked.path())
}

/// The profile that the request asks for, once `prepare` has been over it.
pub(super) async fn profile_for(
    request: &Open,
    prepare: impl FnOnce(&Profile) -> Result<(), browser::Error> + Send + 'static,
) -> Result<Profile, Error> {
    let (folder, keep) = (request.profile.clone(), request.keep_profile);
    let profile = tokio::task::spawn_blocking(move || {
        let profile = match folder {
            Some(folder) if keep => Profile::kept(&folder),
            original => Profile::throwaway(original.as_deref()),
        }?;
        prepare(&profile).map(|()| profile)
    });
    Ok(profile.await.map_err(|error| Error::Start(error.to_string()))??)
}

/// Notes what to end and remove if the gate dies.
pub(super) fn note_browser(record: &mut SessionRecord, browser: &Browser) {
    (record.browser, record.browser_pid) = (Process::find(browser.pid), Some(browser.pid));
    record.scratch =
        matches!(browser.profile, Profile::Throwaway(_)).then(|| browser.profile.path().to_owned());
}
