//! What a page gets for a write that is not sent.

use sha2::{Digest, Sha256};

use super::rig::Rig;
use crate::support::{Value, has, json, says};

#[tokio::test]
async fn a_30_mb_upload_settles_with_a_403() {
    const SIZE: usize = 30_000_000;
    let rig = Rig::start().await;
    let driver = ["post", "A", &SIZE.to_string()];
    assert_eq!(rig.control(&driver).await["status"], 200);

    rig.rehearse(&[], &driver).await.exits(3);
    assert_eq!(rig.told()["status"], 403);
    let sha256 = hex::encode(Sha256::digest(vec![b'x'; SIZE]));
    let body = json!({"size": SIZE, "complete": true, "cut": true, "sha256": sha256});
    has(&rig.report(), json!({"writes": [{"state": "blocked", "url": rig.url("A", "post"), "body": body}]}));
}

#[tokio::test]
async fn a_page_of_another_origin_can_read_the_403() {
    let rig = Rig::start().await;
    let driver = ["post", "B", "1"];
    assert_eq!(rig.control(&driver).await["status"], 200);

    rig.rehearse(&[], &driver).await.exits(3);
    let answer = rig.told();
    assert_eq!(answer["status"], 403);
    let body: Value = serde_json::from_str(answer["text"].as_str().unwrap()).unwrap();
    says(&body["message"].as_str().unwrap().to_lowercase(), "not sent");
}

#[tokio::test]
async fn a_blocked_form_shows_the_not_sent_page_with_its_values_as_text() {
    let name = "<b class=injected>name</b>";
    let value = "\"></td></pre><img class=injected src=x><script class=injected></script>&amp;";
    let rig = Rig::start().await;
    let driver = ["form", name, value];
    rig.control(&driver).await;

    rig.rehearse(&[], &driver).await.exits(3);
    let page = rig.told();
    has(&page, json!({"status": 200, "injected": 0}));
    for part in ["Not sent", name, value] {
        says(page["text"].as_str().unwrap(), part);
    }
    has(&rig.report(), json!({"writes": [{"body": {"fields": [{"name": name, "value": value}]}}]}));
}
