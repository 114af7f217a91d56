//! Going out through a parent proxy.

use std::{
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::Arc,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

use super::PAIRINGS;
use crate::support::*;

const USER: &str = "ann:open%40sesame";

/// A proxy that wants a password, and reaches loopback only.
struct Parent {
    scheme: &'static str,
    address: SocketAddr,
    /// The first request line of each connection.
    lines: Arc<Mutex<Vec<String>>>,
}

impl Parent {
    async fn new(scheme: &'static str) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
        let parent = Self { scheme, address: listener.local_addr().unwrap(), lines: Arc::default() };
        let (lines, tls) = (parent.lines.clone(), tls::server(tls::Leaf::Valid, &["http/1.1"]));
        tokio::spawn(async move {
            while let Ok((tcp, _)) = listener.accept().await {
                let peer = match scheme {
                    "https" => Raw::new(TlsAcceptor::from(tls.clone()).accept(tcp).await.unwrap()),
                    _ => Raw::new(tcp),
                };
                tokio::spawn(relay(peer, lines.clone()));
            }
        });
        parent
    }

    async fn gate(&self, user: &str, bypass: &str) -> Gate {
        gate(&format!("{}://{user}@{}", self.scheme, self.address), bypass).await
    }

    fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.lines.lock())
    }
}

async fn gate(url: &str, bypass: &str) -> Gate {
    let home = Home::new().with("WRITEGATE_UPSTREAM_PROXY", url).with("WRITEGATE_UPSTREAM_BYPASS", bypass);
    Gate::start(&home, "rehearse", SIGN_IN).await
}

async fn relay(mut peer: Raw, lines: Arc<Mutex<Vec<String>>>) -> Option<()> {
    let head = peer.try_head().await?;
    let (line, _) = head.split_once(" HTTP/1.1")?;
    lines.lock().push(line.into());
    let proof = format!("Proxy-Authorization: Basic {}\r\n", BASE64_STANDARD.encode("ann:open@sesame"));
    if !head.contains(&proof) {
        peer.send("HTTP/1.1 407 Who\r\nProxy-Authenticate: Basic\r\nContent-Length: 0\r\n\r\n").await;
        peer.rest().await;
        return None;
    }
    let uri: http::Uri = line.split_once(' ')?.1.parse().ok()?;
    let address: SocketAddr = uri.authority()?.as_str().parse().ok()?;
    assert!(address.ip().is_loopback());
    let Ok(mut origin) = TcpStream::connect(address).await.map(Raw::new) else {
        return peer.try_send(b"HTTP/1.1 503 No\r\n\r\n").await.ok();
    };
    if line.starts_with("CONNECT") {
        peer.send("HTTP/1.0 200 Connected\r\n\r\n").await;
    } else {
        origin.send(head.replace(&proof, "")).await;
    }
    tokio::io::copy_bidirectional(&mut peer.0, &mut origin.0).await.ok().map(drop)
}

#[tokio::test]
async fn a_write_goes_once_through_either_kind_of_parent_in_every_pairing() {
    for scheme in ["http", "https"] {
        let parent = Parent::new(scheme).await;
        let gate = parent.gate(USER, "<-loopback>").await;
        for (via, wire) in PAIRINGS {
            let origin = Origin::new(wire).await;
            let url = origin.url("/session?a=%20");

            gate.client().via(via).send(&post(&url).form("a=1")).await.ok();

            let seen = origin.only();
            assert!(seen.body == b"a=1" && !seen.headers.contains_key("proxy-authorization"));
            let line = match wire {
                Wire::Plain => format!("POST {url}"),
                _ => format!("CONNECT {}", origin.address),
            };
            assert_eq!(parent.take().last(), Some(&line));
        }
        let origin = Origin::with(Wire::Both, Ipv6Addr::LOCALHOST.into(), tls::Leaf::Valid).await;
        gate.send(&get(origin.url("/"))).await.ok();
        assert_eq!(parent.take(), [format!("CONNECT [::1]:{}", origin.address.port())]);
    }
}

#[tokio::test]
async fn the_usual_variables_are_used_when_asked_for_and_named_when_not() {
    let (parent, origin) = (Parent::new("http").await, Origin::new(Wire::Both).await);
    let office = Home::new()
        .with("HTTPS_PROXY", &format!("{USER}@{}", parent.address))
        .with("WRITEGATE_UPSTREAM_BYPASS", "<-loopback>");
    let using = office.with("WRITEGATE_UPSTREAM_PROXY", "env");
    let ranged = using.with("NO_PROXY", ".corp.test, 127.0.0.0/8");
    for (home, through, is_named) in [(&office, 0, true), (&using, 1, false), (&ranged, 0, false)] {
        let gate = Gate::start(home, "rehearse", "").await;
        gate.send(&get(origin.url("/"))).await.ok();
        let said = gate.finish().await.stderr;
        assert_eq!(
            (parent.take().len(), said.contains("HTTPS_PROXY is set, but")),
            (through, is_named),
            "{said}"
        );
    }
    let doctor = office.with("WRITEGATE_BROWSER", "/missing").run(&["doctor"]).await;
    assert!(
        doctor.stdout.contains("set WRITEGATE_UPSTREAM_PROXY=env") && !doctor.output().contains("sesame")
    );
    let bad = using.with("NO_PROXY", "a.test,10.0.0.0/33").run(&["run", "--no-browser", "--", "true"]).await;
    says(&bad.exits(2).stderr, r#"NO_PROXY: "10.0.0.0/33" is neither a host"#);
}

#[tokio::test]
async fn loopback_and_the_bypass_list_go_direct() {
    let (parent, origin) = (Parent::new("http").await, Origin::new(Wire::Both).await);
    for bypass in ["", "<-loopback>, .localhost, 127.0.0.1"] {
        let gate = parent.gate(USER, bypass).await;
        for host in ["127.0.0.1", "shop.localhost"] {
            gate.send(&get(origin.url_at(host, "/"))).await.ok();
        }
    }
    assert!(parent.take().is_empty());
}

#[tokio::test]
async fn a_parent_is_no_way_to_the_ports_of_the_gate() {
    let parent = Parent::new("http").await;
    let gate = parent.gate(USER, "<-loopback>").await;
    for host in ["127.0.0.1", "shop.localhost"] {
        let url = gate.env["WRITEGATE_URL"].replace("127.0.0.1", host);
        gate.send(&get(url)).await.refused(403, "address_refused");
    }
    assert!(parent.take().is_empty());
}

#[tokio::test]
async fn a_failure_of_the_parent_is_named() {
    let (parent, (_held, closed)) = (Parent::new("http").await, closed_port());
    let request = get(format!("https://{closed}/"));
    for (gate, cause) in [
        (parent.gate(USER, "<-loopback>").await, "answered CONNECT with 503"),
        (gate(&format!("http://{closed}"), "<-loopback>").await, "the parent proxy failed: can't connect"),
    ] {
        let reply = gate.send(&request).await;
        reply.failed("origin_unreachable");
        says(reply.text(), cause);
    }
}

#[tokio::test]
async fn the_password_is_shown_nowhere() {
    let gate = Parent::new("http").await.gate("ann:hunter22", "<-loopback>").await;
    let mut shown = format!("{:?}", gate.env);
    for wire in [Wire::Both, Wire::Plain] {
        let origin = Origin::new(wire).await;
        let reply = gate.send(&post(origin.url("/session"))).await;
        assert_eq!(reply.status, 502);
        says(reply.text(), "407");
        origin.saw_nothing();
        shown += reply.text();
    }
    let done = gate.finish().await;
    // Only a tunnel that was never opened proves that nothing left.
    has(&done.json(), json!({"writes": [{"state": "not_sent"}, {"state": "unknown"}]}));
    shown += &done.output();

    let run = ["run", "--no-browser", "--do", "true"];
    for url in ["socks5://ann:hunter22@localhost", "ann:hunter22@localhost", "http://ann:hunter22/@localhost"]
    {
        let done = Home::new().with("WRITEGATE_UPSTREAM_PROXY", url).run(&run).await;
        says(&done.exits(2).stderr, "WRITEGATE_UPSTREAM_PROXY");
        shown += &done.output();
    }
    let home = Home::new();
    std::fs::create_dir(home.path("home")).unwrap();
    home.write("home/config.toml", "upstream_proxy = http://ann:hunter22@localhost\n");
    let done = home.run(&run).await;
    says(&done.exits(2).stderr, "config.toml");
    shown += &done.output();
    assert!(!shown.contains("hunter22"), "{shown}");
}
