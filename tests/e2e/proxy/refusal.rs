//! The answer to a write that is not sent, and its place in the report.

use sha2::{Digest, Sha256};

use super::ENTRANCES;
use crate::support::*;

#[tokio::test]
async fn a_write_is_blocked_and_reported_whichever_way_it_comes() {
    for (via, wire) in ENTRANCES {
        let origin = Origin::new(wire).await;
        let url = origin.url("/orders/41/refund?why=late");
        let refund = post(&url).form("amount=12&note=a+b");
        control(&origin, &refund).await;
        let gate = Gate::rehearse("").await;

        let reply = gate.client().via(via).send(&refund).await;

        reply.refused(403, "rehearse");
        assert_eq!(reply.header("proxy-status"), "writegate; error=http_request_denied");
        let session = gate.env["WRITEGATE_SESSION"].clone();
        let report = gate.finish().await.exits(3).json();
        origin.saw_nothing();
        let body = json!({
            "size": 18, "complete": true, "cut": false, "text": "amount=12&note=a+b",
            "sha256": hex::encode(Sha256::digest(&refund.body)),
            "fields": [{"name": "amount", "value": "12"}, {"name": "note", "value": "a b"}],
        });
        let write = json!({
            "id": reply.header("writegate-id"), "session": session, "kind": "work", "channel": "http",
            "state": "blocked", "reason": "rehearse", "mark": "do[0]", "method": "POST", "url": url, "body": body,
        });
        has(&report, json!({"version": 1, "session": session, "mode": "rehearse", "writes": [write]}));
    }
}

#[tokio::test]
async fn a_refusal_drains_the_body_and_keeps_the_connection() {
    for (via, wire) in ENTRANCES {
        let origin = Origin::new(wire).await;
        let upload = post(origin.url("/")).body("application/octet-stream", vec![0; 8 << 20]);
        control(&origin, &upload).await;
        let gate = Gate::rehearse("").await;
        let mut connection = gate.client().via(via).open(&origin.url("/")).await;

        connection.send(&upload).await.refused(403, "rehearse");
        connection.send(&get(origin.url("/next"))).await.ok();

        assert_eq!(origin.lines(), ["GET /next"]);
    }
}

#[tokio::test]
async fn a_write_pipelined_behind_a_read_is_decided_by_itself() {
    let origin = Origin::new(Wire::Plain).await;
    let host = format!("HTTP/1.1\r\nHost: {}\r\n", origin.address);
    let statuses = async |client: Client| {
        let mut raw = client.raw(&origin.url("/")).await;
        raw.send(format!("GET /a {host}\r\nPOST /b {host}Content-Length: 1\r\n\r\nxGET /c {host}\r\n")).await;
        [raw.reply().await.status, raw.reply().await.status, raw.reply().await.status]
    };
    assert_eq!((statuses(Client::direct()).await, origin.take().len()), ([200; 3], 3));

    let gate = Gate::rehearse("").await;
    assert_eq!(statuses(gate.client()).await, [200, 403, 200]);
    assert_eq!(origin.lines(), ["GET /a", "GET /c"]);
}

#[tokio::test]
async fn a_page_of_another_origin_may_read_the_refusal() {
    let origin = Origin::new(Wire::Both).await;
    let save = post(origin.url("/")).header("origin", "https://other.localhost").json(json!({}));
    control(&origin, &save).await;

    let reply = Gate::rehearse("").await.send(&save).await;

    reply.refused(403, "rehearse");
    assert_eq!(reply.header("access-control-allow-origin"), "https://other.localhost");
    assert_eq!(reply.header("access-control-allow-credentials"), "true");
    origin.saw_nothing();
}

#[tokio::test]
async fn a_navigation_gets_a_page_on_which_its_fields_stay_text() {
    let origin = Origin::new(Wire::Both).await;
    let submit = (post(origin.url("/save"))
        .form("<b+id%3Dname>=<script>alert(1)</script>&password=hunter2hunter2"))
    .header("sec-fetch-mode", "navigate")
    .header("sec-fetch-dest", "document")
    .header("accept", "text/html");
    control(&origin, &submit).await;

    let page = Gate::rehearse("").await.send(&submit).await;

    assert_eq!(page.status, 200);
    says(page.header("content-type"), "text/html");
    says(page.text(), "Not sent");
    for markup in ["<script>alert", "<b id=name>", "hunter2"] {
        assert!(!page.text().contains(markup), "{markup} is in {}", page.text());
    }
    origin.saw_nothing();
}

#[tokio::test]
async fn a_blocked_body_that_breaks_off_is_reported_as_incomplete() {
    let origin = Origin::new(Wire::Plain).await;
    let break_off = async |client: Client| {
        let mut raw = client.raw(&origin.url("/")).await;
        raw.send(format!("POST / HTTP/1.1\r\nHost: {}\r\nContent-Length: 9\r\n\r\nhalf", origin.address))
            .await;
        tokio::io::AsyncWriteExt::shutdown(&mut raw.0).await.unwrap();
        raw.rest().await;
    };
    break_off(Client::direct()).await;
    assert_eq!(origin.only().method, "POST");
    let gate = Gate::rehearse("").await;

    break_off(gate.client()).await;

    let write = json!({"state": "blocked", "body": {"size": 4, "complete": false}});
    has(&gate.finish().await.exits(3).json(), json!({"writes": [write]}));
    origin.saw_nothing();
}
