//! Chromium's command line.

use std::net::SocketAddr;

use super::Error;

const TRUST: &str = "ignore-certificate-errors-spki-list";

/// Chromium keeps only the last of a repeated flag, so these lists are joined.
const LISTS: [&str; 3] = [TRUST, "disable-features", "enable-features"];

/// Flags that would open a way round the gate, or take the browser out of its hands.
const OWN: [&str; 18] = [
    "",
    "enable-quic",
    "force-webrtc-ip-handling-policy",
    "host-resolver-rules",
    "host-rules",
    "no-proxy-server",
    "origin-to-force-quic-on",
    "proxy-auto-detect",
    "proxy-bypass-list",
    "proxy-pac-url",
    "proxy-server",
    "remote-debugging-address",
    "remote-debugging-io-pipes",
    "remote-debugging-pipe",
    "remote-debugging-port",
    "user-data-dir",
    "webrtc-ip-handling-policy",
    "winhttp-proxy-resolver",
];

/// The flags that leave a browser no way round the proxy.
pub fn gate(proxy: SocketAddr, spki: &str) -> Vec<String> {
    vec![
        // With no fallback: after `direct://`, a held write would be sent direct.
        format!("--proxy-server=http://{proxy}"),
        // Loopback skips the proxy unless it is told not to.
        "--proxy-bypass-list=<-loopback>".into(),
        // A context that sets a proxy of its own, or none, still connects only here.
        format!("--host-resolver-rules=MAP * {proxy}"),
        "--disable-quic".into(),
        // Full Chromium reads the first spelling, and its headless shell only the second.
        "--webrtc-ip-handling-policy=disable_non_proxied_udp".into(),
        "--force-webrtc-ip-handling-policy=disable_non_proxied_udp".into(),
        format!("--{TRUST}={spki}"),
    ]
}

/// A session's flags, for another of its proxies.
pub fn for_proxy(session: &[String], proxy: SocketAddr) -> Vec<String> {
    gate(proxy, value(session, TRUST).unwrap_or_default())
}

/// Lets WebSockets to the browser's own DevTools port, and nothing else, skip the proxy, which refuses them.
/// Chromium asks for the endpoint's secret path there.
pub fn with_own_devtools(gate: Vec<String>, port: u16) -> Vec<String> {
    let own = format!("127.0.0.1:{port}");
    let amend = |flag: String| match parse(&flag) {
        Some(("proxy-bypass-list", list)) => format!("--proxy-bypass-list={list};ws://{own}"),
        Some(("host-resolver-rules", rules)) => format!("--host-resolver-rules=MAP {own} {own}, {rules}"),
        _ => flag,
    };
    gate.into_iter().map(amend).collect()
}

/// The flags of a browser that the gate starts: no first-run questions, and fewer calls home.
pub fn quiet() -> Vec<String> {
    [
        "--no-first-run",
        "--no-default-browser-check",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-breakpad",
        "--disable-sync",
        "--hide-crash-restore-bubble",
        // MediaRouter looks for cast devices by multicast, which no proxy sees.
        "--disable-features=MediaRouter,OptimizationHints,AutofillServerCommunication,Translate",
    ]
    .map(Into::into)
    .into()
}

/// A flag's name and value. Chromium takes one dash as well as two.
fn parse(argument: &str) -> Option<(&str, &str)> {
    let argument = argument.trim();
    let flag = argument.strip_prefix("--").or_else(|| argument.strip_prefix('-'))?;
    Some(flag.split_once('=').unwrap_or((flag, "")))
}

/// The value of the last flag of that name.
pub fn value<'a>(arguments: &'a [String], name: &str) -> Option<&'a str> {
    arguments
        .iter()
        .rev()
        .filter_map(|argument| parse(argument))
        .find(|(own, _)| *own == name)
        .map(|(_, value)| value)
}

/// On Windows, Chromium also takes a flag after a slash, and in any case.
fn is_own(argument: &str) -> bool {
    let argument = argument.trim().to_ascii_lowercase();
    let argument = argument.strip_prefix('/').map_or_else(|| argument.clone(), |flag| format!("--{flag}"));
    parse(&argument).is_some_and(|(name, _)| OWN.contains(&name))
}

/// A driver's arguments, less those that the gate sets itself.
pub fn without_own(arguments: Vec<String>) -> Vec<String> {
    arguments.into_iter().filter(|argument| !is_own(argument)).collect()
}

pub fn check(arguments: &[String]) -> Result<(), Error> {
    arguments
        .iter()
        .find(|argument| is_own(argument))
        .map_or(Ok(()), |argument| Err(Error::UnsafeArgument(argument.clone())))
}

/// Joins the repeats of each flag that holds a list.
pub fn merge(arguments: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut merged: Vec<String> = Vec::new();
    for argument in arguments {
        let list = parse(&argument).filter(|(name, _)| LISTS.contains(name));
        let earlier = list.and_then(|(name, _)| {
            merged.iter_mut().find(|own| parse(own).is_some_and(|(own, _)| own == name))
        });
        match list.zip(earlier) {
            Some(((_, values), earlier)) => *earlier = format!("{earlier},{values}"),
            None => merged.push(argument),
        }
    }
    merged
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flag_of_the_gate_is_refused_in_each_spelling() {
        for flag in [
            "--no-proxy-server",
            "-no-proxy-server",
            "/no-proxy-server",
            "--Proxy-Server=x",
            "/PROXY-SERVER=x",
        ] {
            assert!(check(&[flag.into()]).is_err(), "{flag}");
        }
        assert!(check(&["/srv/page.html".into(), "--lang=de".into()]).is_ok());
    }
}
