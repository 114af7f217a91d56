use base64::{Engine, engine::general_purpose::STANDARD};
use http::HeaderMap;
use serde_json::{Value, json};

use super::*;
use crate::{
    body::{
        compare::{Read, Save, Syntax},
        cutter::Cutter,
    },
    model::{Channel, Scheme, Target},
    redact::Shape,
};

const JSON: &str = "application/json";

/// A write to `path`, which saves the document `read` if there is one.
fn describe(path: &str, content_type: &str, body: &[u8], read: Option<&str>) -> Description {
    let headers = HeaderMap::from_iter([(http::header::CONTENT_TYPE, content_type.parse().unwrap())]);
    let target = &Target::parse(Scheme::Https, "shop.test").unwrap();
    let action = Action {
        channel: Channel::Http,
        method: "PUT",
        target,
        path,
        query: None,
        headers: &headers,
        has_body: true,
    };
    let (cut, mut shape) = (Cutter::of(&headers, body).finish(true), Shape::default());
    shape.background.comparison = read.map(|text| {
        let read =
            Read { url: "https://shop.test/?token=Zq7-url", syntax: Syntax::saved_by(&cut).unwrap(), text };
        let save = Save { url: &action.url().parse().unwrap(), is_put: true, cut: &cut, content: body };
        Arc::new(save.compare(&read, true).unwrap())
    });
    let masker = Masker::new(&[7; 32], &["iban".into(), "args[1]".into()], &["Zq7-from-the-policy".into()]);
    let write = (*masker.redact(&action, &cut, &shape)).clone();
    let all = serde_json::to_string(&write).unwrap();
    assert!(!all.contains("Zq7"), "{all}");
    assert!(write.body.fields.iter().zip(&cut.fields).all(|(shown, raw)| masker.is_field(shown, raw)));
    write
}

fn send(content_type: &str, body: impl AsRef<[u8]>) -> Description {
    describe("/save", content_type, body.as_ref(), None)
}

fn shown(write: &Description) -> String {
    write.shown_fields().iter().map(|it| format!("{}={}", it.name, it.value)).collect::<Vec<_>>().join(" ")
}

#[test]
fn base64_that_holds_a_secret_is_not_shown() {
    for (inner, fields) in [
        (json!({"to": "Ann", "pin": "Zq7"}), "data.to=Ann data.pin=***"),
        (json!({"iban": "Zq7"}), "data.iban=***"),
        (json!({"note": "use Zq7-from-the-policy"}), "data.note=use ***"),
        (json!({"url": "/a?token=Zq7"}), "data.url=/a?token=***"),
        (json!({"name": "password", "value": "[\"Zq7\"]"}), "data.name=password data.value[0]=***"),
        (json!({"fieldName": "password", "value": "Zq7"}), "data.fieldName=password data.value=***"),
    ] {
        let write = send(JSON, json!({"data": STANDARD.encode(inner.to_string())}).to_string());
        assert_eq!(shown(&write), fields);
        assert_eq!(
            (write.body.text.unwrap(), &*write.body.fields[0].value),
            (r#"{"data":"***"}"#.into(), MASK)
        );
        assert!(write.body.sha256.is_none() && write.decoded[0].hides_source);
    }
}

#[test]
fn a_source_stays_if_it_has_no_secret_or_can_be_masked_in_place() {
    let plain = STANDARD.encode(r#"{"to":"Ann"}"#);
    let write = send(JSON, json!({"a": plain, "b": r#"{"pin":"Zq7","to":"Bo"}"#}).to_string());
    assert_eq!(shown(&write), "a.to=Ann b.pin=*** b.to=Bo");
    assert_eq!(
        [&write.body.fields[0].value, &write.body.fields[1].value],
        [&plain, r#"{"pin":"***","to":"Bo"}"#]
    );
}

#[test]
fn a_secret_that_only_decoding_shows_is_taken_from_the_source() {
    let write = send(JSON, json!({"args": r#"["Ann","Zq7"]"#}).to_string());
    assert_eq!((&*shown(&write), &*write.body.fields[0].value), ("args[0]=Ann args[1]=***", MASK));
    let call = "<methodCall><params><param><value><struct><member><name>pin</name><value>Zq7</value></member>\
                </struct></value></param></params></methodCall>";
    let write = send("text/xml", call);
    assert_eq!(shown(&write), "params[0].pin=***");
    assert_eq!(write.body.text, Some(call.replace("Zq7", MASK)));
}

#[test]
fn a_secret_is_sought_both_inside_and_outside() {
    let inner = STANDARD.encode(r#"{"password":"Zq7-inside","note":"Zq7-outside"}"#);
    let write = send(JSON, json!({"data": inner, "token": "Zq7-outside", "note": "Zq7-inside"}).to_string());
    assert_eq!(shown(&write), "data.password=*** data.note=*** token=*** note=***");
    assert_eq!(shown(&send(JSON, json!({"token": STANDARD.encode(r#"["Zq7"]"#)}).to_string())), "token=***");
}

#[test]
fn binary_formats_and_batches_are_masked() {
    assert_eq!(shown(&send("application/msgpack", b"\x82\xa2to\xa3Ann\xa3pin\xa3Zq7")), "to=Ann pin=***");
    let write =
        send("application/grpc-web-text", STANDARD.encode(b"\0\0\0\0\x15\x0a\x13Zq7-from-the-policy"));
    assert_eq!((&*shown(&write), write.body.text), ("1=***", None));
    let batch = "--b\r\nContent-Type: application/http\r\n\r\nPOST /a?token=Zq7 HTTP/1.1\r\nCookie: a=Zq7-c\r\n\r\n\
                 {\"pin\":\"Zq7-p\"}\r\n--b--";
    let write = send("multipart/mixed; boundary=b", batch);
    assert_eq!(shown(&write), "[0].method=POST [0].url=/a?token=*** [0].headers.cookie=*** [0].body.pin=***");
}

#[test]
fn fields_with_no_names_are_masked_where_the_method_takes_credentials() {
    let body = b"\x0a\x03ann\x12\x03Zq7";
    for path in ["/shop.Users/SignIn", "/shop.Users/ChangePassword"] {
        assert_eq!(shown(&describe(path, "application/proto", body, None)), "1=*** 2=***");
    }
}

fn changes(read: Value, sent: Value) -> Value {
    let write = describe("/save", JSON, sent.to_string().as_bytes(), Some(&read.to_string()));
    serde_json::to_value(write.changes.unwrap().fields).unwrap()
}

#[test]
fn old_values_are_masked_as_new_ones_are() {
    let old_data = STANDARD.encode(r#"{"pin":"Zq7"}"#);
    let read = json!({"pin": "Zq7", "key": {"secret": "Zq7-was-read"}, "note": "see Zq7-was-read", "data": old_data});
    let sent = json!({"pin": "Zq7-new", "note": "none", "data": "none"});
    assert_eq!(
        changes(read, sent),
        json!([
            {"change": "changed", "name": "pin", "old": MASK, "new": MASK},
            {"change": "changed", "name": "note", "old": "see ***", "new": "none"},
            {"change": "changed", "name": "data", "old": MASK, "new": MASK},
            {"change": "removed", "name": "key.secret", "old": MASK},
        ])
    );
}

#[test]
fn a_changed_line_inside_a_secret_is_listed_and_masked() {
    let text = |middle: &str| json!({"text": format!("a\npassword: \"Zq7\n{middle}\nZq7\"\nb")});
    let line = |change| json!({"change": change, "number": 3, "text": MASK});
    assert_eq!(changes(text("Zq7-1"), text("Zq7-2"))[0]["lines"], json!([line("removed"), line("added")]));
}

#[test]
fn changes_past_the_limit_are_counted() {
    let write = describe("/save", JSON, json!(vec![1; 300]).to_string().as_bytes(), Some("[1]"));
    let changes = write.changes.unwrap();
    assert_eq!((changes.fields.len(), changes.more, changes.unchanged), (200, 99, 1));
}
