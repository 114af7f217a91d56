//! Chromium sends a POST again when its connection drops. Through a gate the site gets it once.

use std::sync::Arc;

use http::Version;
use parking_lot::Mutex;
use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
    task::JoinSet,
};

use super::rig::Rig;
use crate::support::*;

const CORS: &[(&str, &str)] = &[("access-control-allow-origin", "*")];

/// A site that takes the first POST to `/pay` whole, then drops every connection. Gives its URL.
async fn commits_and_drops(origin: &Origin) -> String {
    let (front, back) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), origin.address);
    let url = origin.url("").replace(&back.to_string(), &front.local_addr().unwrap().to_string());
    let connections = Arc::new(Mutex::new(JoinSet::new()));
    let to_drop = Mutex::new(Some(connections.clone()));
    tokio::spawn(async move {
        while let Ok((mut tcp, _)) = front.accept().await {
            connections.lock().spawn(async move {
                copy_bidirectional(&mut tcp, &mut TcpStream::connect(back).await?).await
            });
        }
    });
    origin.on("/pay", move |request| {
        let connections = to_drop.lock().take();
        async move {
            body::drain(request.into_body()).await?;
            if let Some(connections) = connections {
                connections.lock().abort_all();
                std::future::pending::<()>().await;
            }
            Ok(response(200, CORS, body::full("ok")))
        }
    });
    url
}

/// What a page gets for one payment on a connection that it has used, and how many the site gets.
async fn pay(rig: &Rig, cdp_url: &str, wire: Wire) -> (Value, usize) {
    let origin = Origin::new(wire).await;
    let url = commits_and_drops(&origin).await;
    origin.answers("/warm", 200, CORS, "ok");
    let mut tab = rig.browser.tab(cdp_url).await;
    assert_eq!(tab.send("GET", &format!("{url}/warm")).await, 200);

    let answer = tab.send("POST", &format!("{url}/pay")).await;

    let payments: Vec<_> = origin.seen().into_iter().filter(|seen| seen.method == "POST").collect();
    assert_eq!(payments[0].version == Version::HTTP_2, wire == Wire::H2);
    (answer, payments.len())
}

#[tokio::test]
async fn a_site_that_commits_and_drops_the_connection_sees_one_request() {
    let rig = Rig::start().await;
    // The test origins' authority is not the browser's.
    let bare = rig.browser.by_hand(&[json!("--ignore-certificate-errors")]).await;
    for wire in [Wire::Plain, Wire::H1, Wire::H2] {
        // Chromium sends it again only on a connection that it has used before, and at times it takes a new one.
        let mut paid = pay(&rig, &bare.cdp_url, wire).await;
        for _ in 0..3 {
            if paid.1 == 1 {
                paid = pay(&rig, &bare.cdp_url, wire).await;
            }
        }
        assert_eq!(paid, (json!(200), 2), "{wire:?} with no gate");
    }
    bare.close().await;
    let home = rig.home().with("WRITEGATE_UPSTREAM_CA", "origins.pem");
    let daemon = Daemon::start(&home, &[]).await;
    let session = daemon.open_with("", &["--headless", "--mode", "record"]).await;

    // The browser speaks HTTP/1 to the gate for the first, and h2 for the others.
    for wire in [Wire::Plain, Wire::H1, Wire::H2] {
        let cdp_url = session.opened["cdp_url"].as_str().unwrap();
        assert_eq!(pay(&rig, cdp_url, wire).await, (json!(502), 1), "{wire:?}");
    }

    let unknown = json!({"state": "unknown", "reason": "answer_lost", "source": {"type": "page"}});
    has(&daemon.report(&session).await, json!({"writes": [unknown, unknown, unknown]}));
    daemon.stop().await.exits(0);
}
