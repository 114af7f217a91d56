//! Recognises a browser's own calls and noise, without any rule.

use crate::model::{Action, Channel, Host};

/// Hosts that serve the browser itself and no page.
const BROWSER_HOSTS: [&str; 21] = [
    "android.clients.google.com",
    "clients2.google.com",
    "clientservices.googleapis.com",
    "content-autofill.googleapis.com",
    "edgedl.me.gvt1.com",
    "mtalk.google.com",
    "optimizationguide-pa.googleapis.com",
    "passwordsleakcheck-pa.googleapis.com",
    "redirector.gvt1.com",
    "safebrowsing.googleapis.com",
    "update.googleapis.com",
    "edge.microsoft.com",
    "aus5.mozilla.org",
    "content-signature-2.cdn.mozilla.net",
    "detectportal.firefox.com",
    "firefox-settings-attachments.cdn.mozilla.net",
    "firefox.settings.services.mozilla.com",
    "incoming.telemetry.mozilla.org",
    "normandy.cdn.mozilla.net",
    "push.services.mozilla.com",
    "shavar.services.mozilla.com",
];

/// Domains that serve the browser as well as pages.
const VENDOR_DOMAINS: [&str; 6] =
    ["google.com", "googleapis.com", "gstatic.com", "googleusercontent.com", "gvt1.com", "gvt2.com"];

/// Whether the browser sent this on its own account. No page can make a request look so, since it
/// can't set `Sec-Fetch-Site` or hide its `Origin`.
pub fn is_browser_call(action: &Action) -> bool {
    let host = &action.target.host;
    if !is_vendor_host(host) {
        return false;
    }
    match (action.header("sec-fetch-site"), action.header("origin")) {
        (_, Some(origin)) if origin.contains("-extension://") => false,
        (Some("none"), _) => action.header("sec-fetch-mode") == Some("no-cors"),
        (None, None) => is_browser_host(host) && !action.headers.contains_key("referer"),
        _ => false,
    }
}

/// Whether the browser may call this host on its own account.
pub fn is_vendor_host(host: &Host) -> bool {
    is_browser_host(host) || VENDOR_DOMAINS.iter().any(|name| host.is_within(name))
}

pub fn is_browser_host(host: &Host) -> bool {
    BROWSER_HOSTS.iter().any(|name| host.is_within(name))
}

/// A beacon, a ping, or a report that the browser sends for a page.
pub fn is_noise(action: &Action) -> bool {
    let priority = action.header("priority").and_then(|value| value.split(',').next());
    // The headers that identify a beacon in Chromium are on every `fetch` in Firefox.
    let is_firefox = action.header("user-agent").is_some_and(|agent| agent.contains(" Firefox/"));
    let idle = if is_firefox { "u=6" } else { "u=4" };
    let is_beacon = action.header("sec-fetch-mode") == Some("no-cors") && priority == Some(idle);
    action.channel == Channel::Http
        && action.method == "POST"
        && (is_beacon || is_ping(action) || is_report(action))
}

fn is_ping(action: &Action) -> bool {
    media_type(action) == Some("text/ping")
}

pub fn is_report(action: &Action) -> bool {
    matches!(media_type(action), Some("application/csp-report" | "application/reports+json"))
}

fn media_type<'a>(action: &Action<'a>) -> Option<&'a str> {
    action.header("content-type")?.split(';').next()
}
