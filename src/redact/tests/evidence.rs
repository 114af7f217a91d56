//! Secrets that their neighbours or their form give away, and values that only look like secrets.

use serde_json::json;

use super::*;

/// The values of a JSON body's fields, as they are shown.
fn shown(body: serde_json::Value) -> Vec<String> {
    post("/", &[JSON], body.to_string()).body.fields.into_iter().map(|field| field.value).collect()
}

#[test]
fn a_value_is_masked_by_its_label() {
    let scim = "urn:ietf:params:scim:schemas:core:2.0:User:password";
    for pair in [
        json!([{"op": "replace", "path": "/users/3/password", "value": "Zq"}]),
        json!({"Operations": [{"op": "replace", "path": scim, "value": "Zq"}]}),
        json!({"id": "new-password", "property": "value", "value": "Zq"}),
        json!({"ParameterKey": "DbPassword", "value": ["Zq"]}),
    ] {
        for body in [pair.to_string(), json!({"nested": pair.to_string()}).to_string()] {
            let write = format!("{:?}", post("/", &[JSON], body));
            assert!(!write.contains("Zq"), "{write}");
        }
    }
    assert_eq!(
        shown(json!({"id": {"type": "password", "index": 1}, "value": "Zq"})),
        ["password", "1", MASK]
    );
    assert_eq!(
        shown(
            json!([{"path": "/pin", "newValue": 12}, {"path": "/title", "value": "a"}, {"id": "show-pwd", "value": true}])
        ),
        ["/pin", MASK, "/title", "a", "show-pwd", "true"]
    );
}

#[test]
fn a_member_of_xml_rpc_is_masked_by_its_name() {
    let member =
        |name: &str, value: &str| format!("<member><name>{name}</name>\n <value>{value}</value></member>");
    let nested = format!("<struct>{}{}</struct>", member("a", "Zq"), member("b", "Zq"));
    for (value, masked) in [
        ("<string>Zq &amp; q</string>", "<string>***</string>"),
        ("Zq", MASK),
        ("<int>12</int>", MASK),
        (&nested, MASK),
        ("<boolean>1</boolean>", "<boolean>1</boolean>"),
    ] {
        let body = |value| member("user_password", value) + &member("title", "Pears");
        assert_eq!(post("/", &[("content-type", "text/xml")], body(value)).body.text, Some(body(masked)));
    }
}

#[test]
fn a_code_is_masked_only_where_it_is_oauth_s() {
    for (form, masked) in [
        ("grant_type=authorization_code&code=Zq1", "grant_type=authorization_code&code=***"),
        ("code=Zq7otter4417&state=x", "code=***&state=x"),
        ("device_code=Zq", "device_code=***"),
        ("code=94103&state=CA", "code=94103&state=CA"),
        ("code=SUMMER-SALE-2031", "code=SUMMER-SALE-2031"),
    ] {
        assert_eq!(post("/", &[FORM], form).body.text.unwrap(), masked);
    }
}

#[test]
fn a_link_into_an_account_loses_its_token() {
    const TOKEN: &str = "c3k1zq-5f2e9a7b41d08c6e93aa";
    for path in ["/reset/@", "/accounts/reset/MQ/@/", "/verify-email/@?a=1", "/invite/@"] {
        let [url, masked] = [TOKEN, MASK].map(|token| format!("https://a.test{}", path.replace('@', token)));
        assert_eq!(masker(&[], &[]).url(&url), masked);
        assert_eq!(shown(json!({"mail": format!("Open {url} today")})), [format!("Open {masked} today")]);
    }
    for url in [format!("https://a.test/orders/confirm/{TOKEN}"), "https://a.test/reset/41/all".into()] {
        assert_eq!(masker(&[], &[]).url(&url), url);
    }
}

#[test]
fn a_key_is_masked_by_its_form() {
    // In pieces, so that no scanner takes these for real ones.
    let random = "Zq7otter4417Wv9kYp6mouse";
    let keys = ["sk_live_", "ghp_", "sk-proj-", "xoxb-12-", "eyJhbGciOiJub25lIn0.eyJhIjoxfQ."];
    for key in keys
        .map(|prefix| [prefix, random].concat())
        .into_iter()
        .chain([["AKIA", "ZQ7OTTER4417WV9K"].concat()])
    {
        assert_eq!(shown(json!({"note": format!("Use {key}.")})), ["Use ***."]);
    }
    let pem = |content| format!("-----BEGIN RSA {0}-----{content}-----END RSA {0}-----", "PRIVATE KEY");
    let write = post("/", &[JSON], json!({"a": pem("\nZq7\nZq8\n"), "b": "kept"}).to_string());
    assert_eq!(write.body.text, Some(json!({"a": pem(MASK), "b": "kept"}).to_string()));
    for text in ["sk-learn-tutorial-part-2024", "npm_config_registry_url", &["pk_live_", random].concat()] {
        assert_eq!(masker(&[], &[]).text(text), text);
    }
}

#[test]
fn an_id_is_shown_although_a_cookie_holds_it() {
    const ID: &str = "6f1c2b9e-41d0-4c6e-93aa-5f2e9a7b41d0";
    let path = |cookie: &str, id: &str| {
        let write = post(&format!("/teams/{id}"), &[("cookie", &format!("{cookie}={id}"))], "");
        assert_eq!(write.headers["cookie"], format!("{cookie}=***"));
        write.path().to_owned()
    };
    for (cookie, id) in [("team", ID), ("org", "org_4417Wv9kYp6mouse"), ("lastTeamId", "Zq7otter4417Wv9k")] {
        assert_eq!(path(cookie, id), format!("/teams/{id}"));
    }
    for (cookie, id) in
        [("sid", ID), ("remember_me", ID), ("shop", "Zq7otter4417Wv9k"), ("id", "Zq7otter4417Wv9k")]
    {
        assert_eq!(path(cookie, id), "/teams/***");
    }
}

#[test]
fn a_sentence_after_a_colon_is_shown() {
    for (text, masked) in [
        ("To reset your password: open Settings and choose Security.", None),
        ("Password: must be changed every 90 days", None),
        ("password: Zq7-otter is the new one", Some("password: *** is the new one")),
        ("password: swordfish and the user is ann", Some("password: *** and the user is ann")),
        ("Your password: it is now Zq7otter so use it", Some("Your password: it is now *** so use it")),
        ("password: see the note, token=Zq", Some("password: see the note, ***")),
        ("password: correct horse battery staple", Some("password: ***")),
        ("passphrase: the horse has a staple", Some("passphrase: ***")),
        ("password: it is now \"swordfish\"", Some("password: ***")),
        ("password: it is now 'swordfish'", Some("password: it is now ***")),
        ("Authorization: Bearer ZqOtterWvk in the header", Some("Authorization: Bearer *** in the header")),
        ("password: swordfish", Some("password: ***")),
    ] {
        assert_eq!(shown(json!({"note": text})), [masked.unwrap_or(text)]);
    }
}

#[test]
fn amounts_switches_and_empty_values_are_shown() {
    let transfer = json!({"tokenTransfer": {"amount": "250.5", "to": "ann", "pin": "12", "token": "Zq"}});
    assert_eq!(shown(transfer), ["250.5", "ann", MASK, MASK]);
    let harmless =
        json!({"max_tokens": 9, "password": "", "sendPassword": true, "otp": null, "token": {"amount": 5}});
    assert_eq!(shown(harmless.clone()), ["9", "", "true", "null", "5"]);
    assert_eq!(post("/?token=", &[JSON], harmless.to_string()).body.text, Some(harmless.to_string()));
    assert_eq!(shown(json!({"token": {"name": "Zq", "id": 12}, "max_password": 12})), [MASK; 3]);

    let listed = masker(&["is_ill"], &[]).post("/", &[JSON], r#"{"is_ill":true}"#);
    assert_eq!(listed.body.text.unwrap(), r#"{"is_ill":***}"#);
}

#[test]
fn a_field_is_recognised_under_another_masking() {
    let raw = |body: &str| {
        let headers = HeaderMap::from_iter([(http::header::CONTENT_TYPE, FORM.1.parse().unwrap())]);
        Cutter::of(&headers, body.as_bytes()).finish(true).fields.remove(0)
    };
    let (plain, hiding, typing) = (masker(&[], &[]), masker(&["a"], &[]), masker(&[], &[]));
    typing.note_typed("true", true);
    for planner in [&plain, &hiding, &typing] {
        let planned = &planner.post("/", &[FORM], "a=true").body.fields[0];
        for today in [&plain, &hiding, &typing] {
            assert!(today.is_field(planned, &raw("a=true")) && !today.is_field(planned, &raw("a=false")));
        }
    }
}
