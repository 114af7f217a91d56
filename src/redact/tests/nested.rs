//! Secrets inside another syntax: GraphQL, a URL, base64 or a compressed body.

use sha2::{Digest, Sha256};

use super::*;
use crate::body::decompress::tests::gzip;

const GZIP: Header = ("content-encoding", "gzip");

#[track_caller]
fn hides(write: &Description) {
    let shown = format!("{write:?}");
    assert!(!shown.contains("Zq7") && write.body.sha256.is_none(), "{shown}");
}

#[test]
fn graphql_hides_literals_and_the_variables_of_secret_arguments() {
    let long = format!("mutation {{ a({}password: $p) }}", "x: 1, ".repeat(500));
    for query in [r#"mutation { a(in: {password: "Zq7\"Zq7"}) }"#, r#"mutation { a(token: """Zq7""") }"#] {
        hides(&post("/", &[JSON], serde_json::json!({"query": query}).to_string()));
        hides(&post("/", &[("content-type", "application/graphql")], query));
    }
    hides(&post("/", &[JSON], serde_json::json!({"query": long, "variables": {"p": "Zq7"}}).to_string()));
    let form = "query=mutation+%7B+a(password%3A+%24p)+%7D&variables=%7B%22p%22%3A%22Zq7%22%7D";
    hides(&post(&format!("/?{form}"), &[FORM], form));
    assert!(!post(&format!("/?{form}"), &[], "").url.contains("Zq7"));
}

#[test]
fn a_url_in_a_field_is_masked_like_the_request_s_own() {
    let url = "https://ann:Zq7@a.test/token/Zq7a81b92c03d14e25f36?api_key=Zq7&tab=2#access_token=Zq7";
    let write = post("/", &[JSON], serde_json::json!({"hook": url}).to_string());
    hides(&write);
    assert_eq!(write.body.fields[0].value, "https://***@a.test/token/***?api_key=***&tab=2#access_token=***");
    hides(&post(
        "/",
        &[FORM],
        form_urlencoded::Serializer::new(String::new()).append_pair("hook", url).finish(),
    ));
}

#[test]
fn base64_leaves_no_padding() {
    // `hunter2`, alone and after `ab:`.
    let write =
        masker(&[], &["hunter2"]).post("/", &[FORM], "a=aHVudGVyMg==&b=YWI6aHVudGVyMg%3D%3D&hunter2=1");
    assert_eq!(write.body.text.as_deref(), Some("a=***&b=YWI6***&***=1"));
}

#[test]
fn a_compressed_body_is_read_but_measured_as_sent() {
    let packed = gzip(b"amount=12");
    let write = post("/", &[FORM, GZIP], &packed);
    assert_eq!(write.signature, "POST https://shop.test/ {amount}");
    assert_eq!((write.body.size, write.body.cut, write.body.fields_cut), (packed.len() as u64, false, false));
    assert_eq!(write.body.sha256, Some(hex::encode(Sha256::digest(&packed))));

    let write = post("/", &[JSON, GZIP], gzip(br#"{"password":"Zq7"}"#));
    hides(&write);
    assert_eq!(write.body.text.as_deref(), Some(r#"{"password":"***"}"#));
}

#[test]
fn a_compressed_body_that_is_not_all_read_says_so() {
    let bomb = gzip(format!("a={}&password=Zq7", "+".repeat(2 << 20)).as_bytes());
    for packed in [bomb, [gzip(b"a=1"), gzip(b"&password=Zq7")].concat(), b"password=Zq7".to_vec()] {
        let write = post("/", &[FORM, GZIP], packed);
        hides(&write);
        assert!(write.body.fields_cut && write.body.cut == write.body.text.is_some());
    }
}
