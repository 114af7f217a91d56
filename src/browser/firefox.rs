//! Firefox takes no flags for a proxy or for trust, so its profile holds both.

use std::{
    fs,
    net::SocketAddr,
    path::Path,
    process::{self, Stdio},
};

use serde_json::{Value, json};
use tokio::process::Command;

use super::{Browser, Error, Profile};
use crate::sys::platform;

/// The name of the gate's CA in the profile.
const NICKNAME: &str = "writegate";
/// The only arguments that are passed on. Others could choose another profile, or lift the sandbox.
const HARMLESS: [&str; 4] = ["--width", "--height", "--window-size", "--kiosk"];

/// Goes by the name of the executable, or of what it links to.
pub fn is_firefox(program: &Path) -> bool {
    let says_so = |path: &Path| {
        path.file_name().is_some_and(|name| name.to_string_lossy().to_lowercase().contains("firefox"))
    };
    says_so(program) || program.canonicalize().is_ok_and(|real| says_so(&real))
}

/// Finds every mistake that can be found before Firefox starts.
pub fn check(arguments: &[String], jail: bool) -> Result<(), Error> {
    if let Some(cause) = platform::NO_FIREFOX {
        return Err(Error::Firefox(cause.into()));
    }
    if jail {
        return Err(Error::Firefox("can't run in the jail: leave out --jail, or use a Chromium".into()));
    }
    let is_harmless =
        |argument: &&String| argument.split('=').next().is_some_and(|it| HARMLESS.contains(&it));
    if let Some(argument) = arguments.iter().find(|argument| !is_harmless(argument)) {
        return Err(Error::Firefox(format!(
            "takes no browser argument {argument}, only {}",
            HARMLESS.join(", ")
        )));
    }
    which::which("certutil").map(drop).map_err(|_| {
        Error::Firefox(
            "needs `certutil` to trust the gate. Install libnss3-tools (Debian, Ubuntu), nss-tools (Fedora, \
             Alpine) or nss (Arch, Homebrew)"
                .into(),
        )
    })
}

/// Makes `profile` use the gate at `proxy`, and trust the certificate in the file `ca`. It blocks.
pub fn prepare(profile: &Profile, proxy: SocketAddr, ca: &Path) -> Result<(), Error> {
    let folder = profile.path();
    // Both changes last, and would spoil a profile in daily use.
    if matches!(profile, Profile::Kept(_)) && !profile.is_ours() {
        return Err(Error::Firefox(format!(
            "would keep the gate's proxy and CA in {}, which writegate did not make. Name a new folder",
            folder.display()
        )));
    }
    let blame = |source| Error::Profile { path: folder.to_owned(), source };
    fs::write(folder.join("user.js"), user_js(proxy)).map_err(blame)?;

    let certutil = |arguments: &[&str], file: &[&Path]| {
        let mut command = process::Command::new("certutil");
        // With a file of passwords, even an empty one, it asks nothing on the terminal.
        command.args(["-d", "sql:.", "-f", "/dev/null"]).args(arguments).args(file);
        command.current_dir(folder).stdin(Stdio::null()).output().map_err(blame)
    };
    if folder.join("cert9.db").exists() {
        // The CA may have been rotated since. This fails where there was none.
        certutil(&["-D", "-n", NICKNAME], &[])?;
    } else {
        certutil(&["-N", "--empty-password"], &[])?;
    }
    let added =
        certutil(&["-A", "-n", NICKNAME, "-t", "C,,", "-i"], &[&std::path::absolute(ca).map_err(blame)?])?;
    if added.status.success() {
        return Ok(());
    }
    Err(Error::Firefox(format!(
        "can't be made to trust the gate, perhaps because the profile has a primary password: {}",
        String::from_utf8_lossy(&added.stderr).trim()
    )))
}

/// Starts one on a profile that was prepared. Call it on the main thread, to whose life its own is tied.
pub async fn launch(
    program: &Path,
    profile: Profile,
    headless: bool,
    arguments: &[String],
) -> Result<Browser, Error> {
    let mut command = Command::new(program);
    command.args(["--no-remote", "--remote-debugging-port=0", "--profile"]).arg(profile.path());
    command.args(headless.then_some("--headless")).args(arguments).arg("about:blank");
    // The crash reporter is a program of its own, which knows nothing of the profile's proxy.
    command.env("MOZ_CRASHREPORTER_DISABLE", "1").env_remove("MOZ_REMOTE_ALLOW_SYSTEM_ACCESS");
    let mut browser = Browser::spawn(command, profile, "WebDriver BiDi listening on ").await?;
    browser.cdp_url.set_path("/session");
    Ok(browser)
}

/// Firefox reads this at each start, over what the profile has stored.
fn user_js(proxy: SocketAddr) -> String {
    let groups = [through(proxy), no_way_round(), no_calls_home(), no_past()];
    let preferences = groups.iter().filter_map(Value::as_object).flatten();
    preferences.map(|(name, value)| format!("user_pref({name:?}, {value});\n")).collect()
}

fn through(proxy: SocketAddr) -> Value {
    json!({
        "network.proxy.type": 1,
        "network.proxy.http": proxy.ip(),
        "network.proxy.http_port": proxy.port(),
        "network.proxy.ssl": proxy.ip(),
        "network.proxy.ssl_port": proxy.port(),
        // A WebSocket would prefer a SOCKS proxy.
        "network.proxy.socks": "",
        "network.proxy.no_proxies_on": "",
        "network.proxy.allow_hijacking_localhost": true,
        // Or else a proxy would cost localhost its service workers.
        "network.proxy.testing_localhost_is_secure_when_hijacked": true,
        "network.proxy.allow_bypass": false,
        "network.proxy.failover_direct": false,
    })
}

fn no_way_round() -> Value {
    json!({
        "media.peerconnection.enabled": false,
        "network.http.http3.enable": false,
        "network.http.altsvc.enabled": false,
        "network.webtransport.enabled": false,
        // The gate looks names up, so a connection that skipped it finds none.
        "network.dns.disabled": true,
        "network.trr.mode": 5,
        "network.dns.disablePrefetch": true,
        "network.prefetch-next": false,
        "network.predictor.enabled": false,
        "network.http.speculative-parallel-limit": 0,
    })
}

/// Beside those that Firefox itself turns off under remote control.
fn no_calls_home() -> Value {
    json!({
        "app.normandy.enabled": false,
        "app.update.auto": false,
        "browser.region.network.url": "",
        "browser.safebrowsing.downloads.remote.enabled": false,
        "browser.safebrowsing.malware.enabled": false,
        "browser.safebrowsing.phishing.enabled": false,
        "datareporting.healthreport.uploadEnabled": false,
        "datareporting.policy.dataSubmissionEnabled": false,
        "datareporting.usage.uploadEnabled": false,
        "dom.push.connection.enabled": false,
        "extensions.getAddons.cache.enabled": false,
        "extensions.systemAddon.update.enabled": false,
        "extensions.update.enabled": false,
        "media.gmp-manager.updateEnabled": false,
        "network.captive-portal-service.enabled": false,
        "network.connectivity-service.enabled": false,
        "security.OCSP.enabled": 0,
        // Another program that knows nothing of the proxy.
        "toolkit.telemetry.shutdownPingSender.enabled": false,
    })
}

/// The tabs of another day would send that day's writes.
fn no_past() -> Value {
    json!({
        "browser.startup.page": 0,
        "browser.sessionstore.resume_from_crash": false,
        "browser.sessionstore.resume_session_once": false,
    })
}
