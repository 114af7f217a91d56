//! What was typed into a password input.

use std::time::Duration;

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::json;

use super::*;
use crate::redact::typed::Typed;

fn after_typing(password: &str) -> Masker {
    let masker = masker(&[], &[]);
    (1..=password.len())
        .filter_map(|end| password.get(..end))
        .for_each(|text| masker.note_typed(text, false));
    masker
}

#[test]
fn it_is_masked_under_any_name_and_in_any_encoding() {
    let password = "Zq7 &\"é-otter";
    // The rules change after it was typed.
    let masker = masker(&["iban"], &[]).with_typed_of(&after_typing(password));
    let escaped: String = form_urlencoded::byte_serialize(password.as_bytes()).collect();
    let body =
        json!([password, json!(password).to_string(), STANDARD.encode(password), format!("ann:{password}!")]);
    let write = masker.post(&format!("/?q={escaped}"), &[JSON, ("x-note", &escaped)], body.to_string());
    assert_eq!(write.body.text.as_deref(), Some(r#"["***","\"***\"","***","ann:***!"]"#));
    assert!(write.body.fields.iter().chain(&write.query).all(|field| field.masked && field.digest.is_some()));
    assert_eq!((&*write.url, &*write.headers["x-note"]), ("https://shop.test/?q=***", MASK));
}

#[test]
fn each_keystroke_is_masked_but_no_other_text() {
    let password = "apple-Pie-4417";
    let masker = after_typing(password);
    for end in 1..=password.len() {
        let message =
            |typed: &str| json!({"args": [json!(typed).to_string()], "note": "an apple a day"}).to_string();
        let write = masker.post("/a/apple", &[JSON], message(&password[..end]));
        assert_eq!((write.path(), write.body.text.clone()), ("/a/apple", Some(message(MASK))));
    }
}

#[test]
fn a_common_word_is_masked_only_as_a_whole_value() {
    let masker = after_typing("admin");
    let parts = |value| multipart("xx", &[("name=\"admin\"", value), ("name=\"b\"", "the admin")]);
    for (header, body, masked) in [
        (FORM, "admin=admin&b=the+admin".into(), "admin=***&b=the+admin".into()),
        (JSON, r#"{"admin":"admin","b":"YWRtaW4="}"#.into(), r#"{"admin":"***","b":"***"}"#.into()),
        (TEXT, "<admin>admin</admin>".into(), "<admin>***</admin>".into()),
        (MULTIPART, parts("admin"), parts(MASK)),
    ] {
        let write = masker.post("/admin", &[header], body);
        assert_eq!((write.path(), write.body.text.clone()), ("/admin", Some(masked)));
    }
    let write = after_typing("1234").post("/", &[JSON], r#"{"id":1,"n":1234,"sum":12345}"#);
    assert_eq!(write.body.text.unwrap(), r#"{"id":1,"n":***,"sum":12345}"#);
}

#[test]
fn a_common_start_is_forgotten_but_no_password_is() {
    let (typed, now) = (Typed::default(), Instant::now());
    for (text, is_settled) in [("old", true), ("o", false), ("older", false)] {
        typed.note(text, is_settled, now);
    }
    let known = |at| ["o", "old", "older"].map(|text| typed.passwords(at).is_in(text.as_bytes()));
    assert_eq!(known(now), [true; 3]);
    assert_eq!(known(now + Duration::from_secs(3600)), [false, true, true]);

    (0..2000).for_each(|n| typed.note(&format!("draft-{n}-{}", "x".repeat(n % 50)), false, now));
    assert_eq!(known(now), [false, true, false]);
}
