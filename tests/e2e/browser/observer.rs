//! The watcher learns what happened in a page: which control was used, and what was typed as a password.

use super::{chromium::finish, rig::Rig};
use crate::support::{Value, has, json, says};

/// Every write is sent and recorded, so that the page goes on as it would with no gate.
const RECORD: &[&str] = &["--mode", "record"];
const RULES: &str = r#"
    sockets = [{ host = "a.localhost", path = "/w/socket", protocol = "listen" }]
    writes = [{ host = "a.localhost", path = "/trash/*" }]"#;

fn writes_to<'a>(report: &'a Value, path: &str) -> Vec<&'a Value> {
    let is_there = |write: &&Value| {
        write["url"].as_str().unwrap().split('?').next().unwrap().ends_with(path)
            && write["channel"] != "socket"
    };
    report["writes"].as_array().unwrap().iter().filter(is_there).collect()
}

#[tokio::test]
async fn each_write_has_its_trigger_and_its_control() {
    let rig = Rig::with_rules(RULES).await;
    finish(rig.spawn(RECORD, &["usage"])).await.exits(0);
    assert_eq!(rig.told(), json!([]), "the page can see the watcher");

    let report = rig.report();
    for (path, count, trigger, control) in [
        ("/w/load", 1, "load", None),
        ("/w/idle", 1, "idle", None),
        ("/w/typing", 1, "typing", None),
        ("/w/enter", 1, "gesture", Some("Note")),
        ("/w/text", 1, "gesture", Some("Save")),
        ("/w/labelledby", 1, "gesture", Some("Archive all")),
        ("/w/confirm", 1, "gesture", Some("Publish")),
        ("/w/chain", 1, "gesture", Some("Sync")),
        ("/w/select", 1, "gesture", Some("Size")),
        ("/w/frame", 1, "gesture", Some("Framed")),
        ("/w/socket", 2, "gesture", Some("Send")),
        ("/trash/popup", 1, "gesture", Some("Trash elsewhere")),
        ("/trash/link", 1, "gesture", Some("Trash")),
        ("/trash/visit", 1, "gesture", None),
        ("/w/evaluated", 1, "gesture", None),
        ("/w/form", 1, "gesture", Some("Order")),
    ] {
        let cause = |write: &Value| json!([write["source"]["trigger"], write["source"]["control"]]);
        let causes: Vec<_> = writes_to(&report, path).into_iter().map(cause).collect();
        assert_eq!(causes, vec![json!([trigger, control]); count], "{path}");
    }
}

#[tokio::test]
async fn a_light_watch_puts_a_write_down_to_the_last_gesture_and_says_so() {
    let rig = Rig::with_rules(RULES).await;
    finish(rig.spawn(&[RECORD, &["--watch", "light"]].concat(), &["usage"])).await.exits(0);

    let report = rig.report();
    has(&writes_to(&report, "/w/text")[0]["source"], json!({"type": "page", "trigger": "gesture"}));
    has(&writes_to(&report, "/w/confirm")[0]["source"], json!({"control": "Publish"}));
    let unasked = &writes_to(&report, "/w/load")[0]["source"];
    assert!(unasked["type"] == "unknown" && unasked["trigger"].is_null() && unasked["url"].is_string());
    assert_eq!(writes_to(&report, "/w/socket").len(), 2);
    has(&report["coverage"], json!({"complete": false}));
    let [note] = &report["coverage"]["notes"].as_array().unwrap()[..] else {
        panic!("{}", report["coverage"])
    };
    says(note.as_str().unwrap(), "--watch light");
}

#[tokio::test]
async fn a_typed_password_is_masked_under_any_name() {
    let passwords = ["Zq7-otter-41", "Wv9 \"é&+heron", "kiwi"];
    let rig = Rig::with_rules(RULES).await;
    finish(rig.spawn(RECORD, &[&["passwords"], &passwords[..]].concat())).await.exits(0);
    assert_eq!(rig.take_arrivals(), ["fetch", "form", "socket"].map(String::from).into());

    let report = rig.report();
    let fields = |write: &Value| -> Value {
        let each = write["body"]["fields"].as_array().unwrap().iter();
        each.map(|field| json!([field["value"], field["masked"] == true])).collect()
    };
    let shown = |path| writes_to(&report, path).into_iter().map(fields).collect::<Vec<_>>();
    assert_eq!(shown("/w/socket"), vec![json!([["\"***\"", true]]); passwords[0].len()]);
    assert_eq!(shown("/w/fetch"), [json!([["***", true], ["***", true], ["apples", false]])]);
    assert_eq!(shown("/w/form"), [json!([["***", true], ["apples", false]])]);
    let text = report.to_string();
    assert!(!["otter", "heron", "kiwi"].iter().any(|piece| text.contains(piece)), "{text}");
}
