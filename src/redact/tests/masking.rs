use base64::{Engine, engine::general_purpose as b64};
use proptest::{
    collection::vec,
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed},
};
use serde_json::json;

use super::*;
use crate::body::cutter::{TEXT_LIMIT, VALUE_LIMIT};

const SECRET: &str = "Zq7 &\"é/+%41\\n<😀Wv9";

#[track_caller]
fn assert_hidden(write: &Description, secret: &str) {
    let shown = serde_json::to_string(write).unwrap();
    assert!(!shown.contains(secret), "{secret} is in {}", shown.replace("..", ""));
}

fn encode(how: u8, char: char) -> String {
    match how {
        0 => char.to_string().bytes().map(|byte| format!("%{byte:02x}")).collect(),
        1 => char.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04X}")).collect(),
        2 => format!("&#{};", u32::from(char)),
        3 => form_urlencoded::byte_serialize(char.to_string().as_bytes()).collect(),
        // A bare backslash before an escape would read as an escaped backslash.
        _ => char.to_string().replace('\\', "\\\\"),
    }
}

#[test]
fn names_are_secret_by_kind() {
    let names = Names::new(&["Data[0]".into(), "x_*".into(), "rows[*].code".into()]);
    let secret = "Password1 user[passwd] apiKey api-key X-API-KEY _xsrf otp userOTPCode __VIEWSTATE JSESSIONID \
        __EVENTVALIDATION card[number] passphrase user_pass pin_code credentials.user[2] ctl00$txtPwd \
        data[0] data[0].a X_y a.x_y rows[3].code";
    for name in secret.split(' ') {
        assert!(names.is_secret(name), "{name}");
    }
    for name in
        "author passenger footprint className shipping session[email] key code data[1] box_y".split(' ')
    {
        assert!(!names.is_secret(name), "{name}");
    }
    assert!(["user[password]", "pwd", "txtPass"].into_iter().all(is_password_name));
    assert!(!["passenger", "csrf_token"].into_iter().any(is_password_name));
}

#[test]
fn pairs_are_masked_in_any_syntax() {
    for (text, masked) in [
        ("a=1&pwd=x y&b=2", "a=1&pwd=***&b=2"),
        (r#"{"token": "a\"b", "n": 1"#, r#"{"token": "***", "n": 1"#),
        (r#"{"secret":{"a":["}"]},"n":1}"#, r#"{"secret":***,"n":1}"#),
        (r#""{\"otp\":\"12\"}""#, r#""{\"otp\":\"***\"}""#),
        (r#"f(pin: 12, password: """a"b""") { id }"#, r#"f(pin: ***, password: """***""") { id }"#),
        (r#"($pin: String!, $otp: Int = 12)"#, r#"($pin: String!, $otp: Int = ***)"#),
        ("<w:Password T=\"x\">a<b/></w:Password><n>1</n>", "<w:Password T=\"x\">***</w:Password><n>1</n>"),
        (r#"<input name="csrf" value="ab">"#, r#"<input name="csrf" value="***">"#),
        (r#"<user password='ab'/>"#, r#"<user password='***'/>"#),
        ("sent Bearer abc.def.ghi.jkl twice", "sent Bearer *** twice"),
        ("https://token.test:8443/?otp=1 failed", "https://token.test:8443/?otp=*** failed"),
    ] {
        assert_eq!(masker(&[], &[]).text(text), masked);
    }
}

#[test]
fn urls_are_masked_in_every_part() {
    for (url, masked) in [
        ("https://ann:p@ss@a.test/#access_token=x&b=1", "https://***@a.test/#access_token=***&b=1"),
        ("http://a.test/?next=%2Fb%3Ftoken%3Dx&c=1", "http://a.test/?next=%2Fb%3Ftoken%3D***&c=1"),
        ("http://a.test/?api+key=x&code=DE", "http://a.test/?api+key=***&code=DE"),
        ("http://a.test/?code=0123456789abcdef", "http://a.test/?code=***"),
        ("http://a.test/token/0123456789abcdef/x", "http://a.test/token/***/x"),
        ("http://a.test/x;jsessionid=AB12?q=1", "http://a.test/x;jsessionid=***?q=1"),
    ] {
        assert_eq!(masker(&[], &[]).url(url), masked);
    }
}

#[test]
fn a_known_value_is_masked_in_base64_hex_and_utf16() {
    let masker = masker(&[], &[SECRET]);
    for (prefix, engine) in [("", b64::STANDARD), ("a", b64::URL_SAFE), ("ab", b64::STANDARD)] {
        let masked = masker.text(&engine.encode(format!("{prefix}{SECRET}!")));
        assert!(masked.contains(MASK) && masked.len() <= 11, "{masked}");
    }
    assert_eq!(masker.text(&hex::encode_upper(SECRET)), MASK);
    let wide: Vec<u8> = SECRET.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let write = masker.post("/", &[], wide);
    assert!(write.body.text.is_none() && write.body.sha256.is_none() && write.body.hmac.is_some());
}

#[test]
fn a_known_value_is_masked_wherever_it_stands() {
    let parts =
        [("name=\"plum-4417\"", "a plum-4417"), ("name=\"f\"; filename=\"plum-4417.txt\"", "plum-4417")];
    let headers = [MULTIPART, ("x-note", "plum-4417"), ("referer", "http://a.test/plum-4417")];
    let uri = "/plum-4417?plum-4417=1&operationName=plum-4417";
    let by_policy = masker(&[], &["plum-4417"]).post(uri, &headers, multipart("xx", &parts));
    let by_name = post(&format!("{uri}&token=plum-4417"), &headers, multipart("xx", &parts));
    for write in [by_policy, by_name] {
        assert_hidden(&write, "plum");
        assert!(write.path_digest.is_some() && write.body.hmac.is_some() && write.body.sha256.is_none());
    }
}

#[test]
fn a_value_that_straddles_a_cut_is_masked() {
    let long: String = (0..1500).map(|n| format!("Zq{n}")).collect();
    for secret in ["Zq7-Otter-4417", &long] {
        let masker = masker(&[], &[secret]);
        let encoded: String = secret.chars().map(|char| encode(1, char)).collect();
        for (limit, spelling) in
            [(TEXT_LIMIT - 2, secret), (VALUE_LIMIT, secret), (TEXT_LIMIT - 12, &encoded)]
        {
            let write = masker.post("/", &[FORM], format!("a={}{spelling}.", ".".repeat(limit - 3)));
            assert_hidden(&write, "Zq");
            assert_hidden(&write, "u005A");
        }
    }
    let write = post("/", &[FORM], format!("a={}&password={long}", ".".repeat(TEXT_LIMIT - 16)));
    assert!(write.body.cut && write.body.text.unwrap().ends_with("&password=***"));
}

#[test]
fn secret_names_are_masked_in_every_format() {
    let many = "\"a\":1,".repeat(1100);
    for (header, body) in [
        (JSON, r#"{"credentials":{"a":["Zq"]}}"#.to_owned()),
        (JSON, r#"{"pass\u0077ord":"Zq"#.to_owned()),
        (JSON, r#"{oops "password":"Zq"}"#.to_owned()),
        (JSON, r#"[{"value":"Zq","name":"password"}]"#.to_owned()),
        (JSON, r#"[{"id":"supplier-password","property":"value","value":"Zq"}]"#.to_owned()),
        (JSON, format!(r#"{{{many}"token":{{"a":"Zq"}}}}"#)),
        (JSON, json!({"query": "mutation { f(password: \"a\\\"Zq\") }"}).to_string()),
        (JSON, json!({"query": "mutation($p: P) { f(password: $p) }", "variables": {"p": "Zq"}}).to_string()),
        (FORM, "data=%7B%22password%22%3A+%22a%2CZq%22%7D".to_owned()),
        (FORM, "{ \"password\": \"a&Zq=1\"".to_owned()),
        (FORM, "<login><password>Zq</password></login>".to_owned()),
        (FORM, "<login v=\"1\"><password>a&amp;Zq</password></login>".to_owned()),
        (TEXT, "user=ann\r\npassword=a Zq\r\n".to_owned()),
        (MULTIPART, multipart("xx", &[("name=\"pin\"", "Zq")])),
        (MULTIPART, multipart("other", &[("name=\"pin\"", "Zq")])),
    ] {
        let write = post("/", &[header], &body);
        assert_hidden(&write, "Zq");
        assert!(write.body.sha256.is_none(), "{body}");
    }
    assert_hidden(&masker(&["data[0]"], &[]).post("/", &[JSON], format!(r#"{{{many}"data":["Zq"]}}"#)), "Zq");
}

#[test]
fn headers_lose_their_credentials_and_boilerplate() {
    let headers = [
        ("authorization", "Basic YW5uOlpxLW90dGVy"),
        ("cookie", "lang=english-uk; sid=Zq345678"),
        ("cookie", "Zq"),
        ("x-csrftoken", "Zq"),
        ("sec-websocket-protocol", "graphql-ws, Zq"),
        ("referer", "https://shop.test/?token=Zq"),
        ("user-agent", "Chrome"),
        ("sec-ch-ua", "Chrome"),
    ];
    let write = post("/", &headers, "Zq-otter Zq345678 english-uk");
    let expected = json!({
        "authorization": "Basic ***", "cookie": "lang=***; sid=***; =***", "x-csrftoken": "***",
        "sec-websocket-protocol": "graphql-ws, ***", "referer": "https://shop.test/?token=***",
    });
    assert_eq!(json!(write.headers), expected);
    assert_eq!(write.body.text.unwrap(), "*** *** english-uk");
}

#[test]
fn a_digest_follows_the_value_and_the_key_but_not_the_encoding() {
    let digest = |write: Description| write.body.fields[0].digest.clone().unwrap();
    for (name, value) in [("pin", "a b".to_owned()), ("note", "a b".repeat(9000))] {
        let form = format!("{name}={}", value.replace(' ', "+"));
        let expected = digest(post("/", &[FORM], &form));
        assert_eq!(expected, digest(post("/", &[JSON], json!({name: value}).to_string())));
        assert_eq!(
            expected,
            digest(post("/", &[MULTIPART], multipart("xx", &[(&format!("name={name}"), &value)])))
        );
        assert_ne!(expected, digest(post("/", &[FORM], format!("{form}c"))));
        assert_ne!(expected, digest(Masker::new(&[8; 32], &[], &[]).post("/", &[FORM], &form)));
    }
}

#[test]
fn what_is_not_shown_still_tells_fields_apart() {
    let masker = masker(&[], &["plum-1", "plum-2"]);
    let fields = |body: &str| masker.post("/", &[FORM], body).body.fields;
    assert_ne!(fields("a=%fe"), fields("a=%ff"));
    assert_ne!(fields("plum-1=a"), fields("plum-2=a"));
    let query = |last| masker.post(&format!("/?{}{last}", "a=1&".repeat(1000)), &[], "").query;
    assert_ne!(query("b"), query("c"));
}

#[test]
fn only_text_is_shown() {
    let binary = post("/", &[], [0, 159, 146]).body;
    assert!(binary.text.is_none() && binary.sha256.is_some() && binary.hmac.is_none());
    let compressed = post("/", &[("content-encoding", "br")], "abc").body;
    assert!(compressed.text.is_none() && compressed.sha256.is_none() && compressed.fields_cut);
    let upload =
        |content| multipart("xx", &[("name=\"f\"; filename=\"a.png\"", content), ("name=\"n\"", "1")]);
    assert_eq!(post("/", &[MULTIPART], upload("\0\u{1}")).body.text, Some(upload("[binary]")));
}

#[test]
fn too_many_secrets_to_search_for_mask_everything() {
    let tokens: String = (0..100).map(|n| format!("token={n}{}&", "x".repeat(1500))).collect();
    let write = post("/", &[FORM], tokens + "note=hello");
    assert_hidden(&write, "hello");
    assert_hidden(&write, "xxx");
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_known_value_is_masked_under_any_mix_of_escapes(inner in vec(0..4_u8, 32), outer in vec(0..5_u8, 1..9)) {
        let layer = |text: &str, hows: &[u8]| -> String {
            text.chars().zip(hows.iter().cycle()).map(|(char, &how)| encode(how, char)).collect()
        };
        let masker = masker(&[], &[SECRET]);
        let once = layer(SECRET, &inner);
        // A known limit: a backslash that is peeled a layer early pairs with that of the next escape.
        prop_assume!(!["%5c\\u", "%5C\\u", "&#92;\\u"].iter().any(|pair| once.contains(pair)));
        for spelling in [SECRET, &once, &layer(&once, &outer)] {
            prop_assert_eq!(masker.text(&format!("a.{spelling}.b")), "a.***.b");
        }
    }

    #[test]
    fn no_syntax_lets_a_known_value_through(
        tokens in vec(select(&[
            "Zq-otter", "pin", "name", "value", "=", ":", "\"", "'", "\\", "{", "}", "[", "<", ">", "/", "://", "@",
            "%", "&", "$", " ", "é", "\"\"\"", "bearer", "?", "#", "code", ";", "(", "</name>", "<value>",
            "<string>", "<struct>", "</value>", "reset", "the", "BEGIN PRIVATE KEY-----", ".",
        ][..]), 0..24),
        header in select(&[JSON, FORM, MULTIPART][..]),
    ) {
        let (masker, text) = (masker(&["a[0]"], &["Zq-otter"]), tokens.concat());
        assert_hidden(&masker.post(&format!("/{text}"), &[header, ("cookie", &text)], &text), "Zq");
        prop_assert!(!masker.text(&text).contains("Zq") && !masker.url(&text).contains("Zq"));
    }
}
