//! Real browsers on the sessions of one daemon.

use std::net::{Ipv6Addr, TcpListener};

use futures_util::future::join_all;
use url::Url;

use super::rig::Rig;
use crate::support::{Daemon, Session, Value, has, json, says};

fn chrome_args(session: &Session) -> &[Value] {
    session.opened["chrome_args"].as_array().unwrap()
}

fn cdp_url(session: &Session) -> &str {
    session.opened["cdp_url"].as_str().unwrap()
}

#[tokio::test]
async fn browsers_launched_by_hand_share_a_standing_session() {
    let rig = Rig::start().await;
    rig.control(&["post", "plain", "1"]).await;

    let daemon = Daemon::start(rig.home(), &["--proxy", "127.0.0.1:0", "--policy", "policy.toml"]).await;
    let session = daemon.standing();
    let browsers = join_all([(); 2].map(|()| rig.browser.by_hand(chrome_args(&session)))).await;
    let urls = [rig.url("plain", "first"), rig.url("A", "second")];
    for (browser, url) in browsers.iter().zip(&urls) {
        let mut tab = rig.browser.tab(&browser.cdp_url).await;
        assert_eq!(tab.send("GET", url).await, 200);
        assert_eq!(tab.send("POST", url).await, "rehearse");
    }
    join_all(browsers.into_iter().map(|browser| browser.close())).await;

    assert_eq!(rig.take_arrivals(), [].into());
    let writes = urls.map(|url| json!({"url": url, "state": "blocked"}));
    has(&daemon.report(&session).await, json!({"writes": writes, "coverage": {"complete": false}}));
}

#[tokio::test]
async fn attaching_covers_a_loaded_page_and_its_port_outlasts_the_session() {
    let rig = Rig::start().await;
    let daemon = Daemon::start(rig.home(), &[]).await;
    let session = daemon.open("rehearse", "").await;
    let url = rig.url("plain", "loaded");

    let ungated = rig.browser.by_hand(&[]).await;
    let refused = rig.home().run(&["session", "attach", &session.id, "--cdp", &ungated.cdp_url]).await;
    says(&refused.exits(1).stderr, "canary");
    has(&daemon.api().get(&session.path("")).await.data(), json!({"state": "open", "watchers": 0}));
    assert_eq!(rig.browser.tab(&ungated.cdp_url).await.send("POST", &url).await, 200);
    assert_eq!(rig.take_arrivals(), ["loaded".into()].into(), "with no gate");
    ungated.close().await;

    let browser = rig.browser.by_hand(chrome_args(&session)).await;
    let mut tab = rig.browser.tab(&browser.cdp_url).await;
    let attach = ["session", "attach", &session.id, "--cdp", &browser.cdp_url, "--json"];
    has(&rig.home().run(&attach).await.exits(0).json(), json!({"watchers": 1}));
    assert_eq!(tab.send("POST", &url).await, "rehearse");
    let source = json!({"type": "page", "url": tab.eval("location.href").await});
    let report = rig.home().run(&["session", "close", &session.id, "--json"]).await.exits(0).json();
    has(&report, json!({"writes": [{"url": url, "state": "blocked", "source": source}]}));

    // Long enough for the watchdog to have freed the port, were it going to.
    tab.eval("new Promise((done) => setTimeout(done, 2500))").await;
    assert_eq!(tab.send("POST", &url).await, "session_ended");
    assert!(TcpListener::bind(session.proxy()).is_err(), "a looser session could take the port");
    browser.close().await;
    assert_eq!(rig.take_arrivals(), [].into());
}

#[tokio::test]
async fn four_browsers_at_once_each_get_their_own_verdicts() {
    let rig = Rig::start().await;
    let daemon = Daemon::start(rig.home(), &[]).await;
    let lets = |section, name| format!("[[{section}]]\nhost = 'a.localhost'\npath = '/w/*/{name}'");
    let (lets_one, lets_two) = (lets("allow", "one"), lets("sign_in", "two"));
    // A mode and its rules; what a page gets for `one` and for `two`; the reasons in its report.
    let cases = [
        ("off", "", json!([200, 200]), json!([])),
        ("record", "", json!([200, 200]), json!(["record", "record"])),
        ("ask", &lets_one, json!([200, "nobody_to_ask"]), json!(["allow_rule", "nobody_to_ask"])),
        ("rehearse", &lets_two, json!(["rehearse", 200]), json!(["rehearse", "sign_in"])),
    ];
    let mut browsers = Vec::new();
    for (mode, rules, ..) in &cases {
        let session = daemon.open_with(rules, &["--headless", "--mode", mode, "--ask-timeout", "0"]).await;
        browsers.push((rig.browser.tab(cdp_url(&session)).await, session));
    }

    let url = |session: &Session, name: &str| rig.url("A", &format!("{}/{name}", session.id));
    let post_both = browsers.iter_mut().map(async |(tab, session)| {
        json!([tab.send("POST", &url(session, "one")).await, tab.send("POST", &url(session, "two")).await])
    });
    let answers = join_all(post_both).await;

    let log = rig.home().read("site/arrivals.jsonl");
    for (((_, session), got), (mode, rules, expected, reasons)) in browsers.iter().zip(answers).zip(&cases) {
        assert_eq!(&got, expected, "{mode} {rules}");
        let sent = got.as_array().unwrap().iter().filter(|&answer| answer == 200).count();
        assert_eq!(log.lines().filter(|line| line.contains(&session.id)).count(), sent, "{mode} {rules}");

        let writes = reasons.as_array().unwrap().iter().zip(["one", "two"]).map(
            |(reason, name)| json!({"url": url(session, name), "reason": reason, "source": {"type": "page"}}),
        );
        let writes: Vec<_> = writes.collect();
        has(&daemon.report(session).await, json!({"writes": writes, "coverage": {"complete": true}}));
    }
    daemon.stop().await.exits(0);
}

#[tokio::test]
async fn a_page_reaches_no_port_of_the_gate_by_any_spelling_of_loopback() {
    const SPELLINGS: [&str; 8] = [
        "127.0.0.1",
        "127.1",
        "2130706433",
        "0x7f.0.0.1",
        "localhost",
        "LocalHost.",
        "gate.localhost",
        "[::ffff:127.0.0.1]",
    ];
    let rig = Rig::start().await;
    let daemon = Daemon::start(rig.home(), &[]).await;
    let other = daemon.open("off", "").await;
    // The loosest session there is, so that nothing but the port is left to refuse.
    let session = daemon.open_with("", &["--headless", "--mode", "off"]).await;
    let mut tab = rig.browser.tab(cdp_url(&session)).await;

    let port_of = |url: &str| Url::parse(url).unwrap().port().unwrap();
    let ports =
        [daemon.api().port(), port_of(cdp_url(&session)), session.proxy().port(), other.proxy().port()];
    // The same ports at `::1` are the test's, so that no request here can reach a stranger.
    let twins = ports.map(|port| TcpListener::bind((Ipv6Addr::LOCALHOST, port)).unwrap());
    let sites = SPELLINGS.map(|host| (host, "ip")).into_iter().chain([("[::1]", "ip6")]);
    for (host, origin) in sites {
        let site = port_of(&rig.url(origin, ""));
        assert_eq!(tab.send("POST", &format!("http://{host}:{site}/w/open")).await, 200, "{host}");
        assert_eq!(rig.take_arrivals(), ["open".into()].into(), "{host}");
        for (port, method) in ports.into_iter().flat_map(|port| [(port, "GET"), (port, "POST")]) {
            let url = format!("http://{host}:{port}/");
            assert_eq!(tab.send(method, &url).await, "address_refused", "{method} {url}");
        }
    }
    for twin in twins {
        twin.set_nonblocking(true).unwrap();
        assert!(twin.accept().is_err(), "{twin:?} was dialled");
    }
    daemon.stop().await.exits(0);
}
