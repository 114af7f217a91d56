use super::*;

#[test]
fn a_write_reads_as_documented() {
    let write = post("/orders/41/refund?token=abc", &[FORM], "csrf=xyz&amount=12");
    assert_eq!(write.signature, "POST https://shop.test/orders/{id}/refund ?token {amount,csrf}");
    assert_eq!(write.url, "https://shop.test/orders/41/refund?token=***");
    assert_eq!(write.body.text.as_deref(), Some("csrf=***&amount=12"));
    assert_eq!(write.vary, ["csrf"]);
}

#[test]
fn ids_are_templated_and_words_are_not() {
    #[rustfmt::skip]
    let ids = [
        "7", "-3", "2026-12-25", "2026-12-25T10%3A00%3A00Z", "a7be9b06-8a7d-406e-8ee9-bf41d82b638e", "9f2c1ab",
        "01ARZ3NDEKTSV4RRFFQ69G5FAV", "cus_NffrFeUfNV2Hib", "dQw4w9WgXcQ", "ORD-2041", "ann%40shop.test", "***",
    ];
    for id in ids {
        assert_eq!(template_path(&format!("/a/{id}/b")), "/a/{id}/b", "{id}");
    }
    for path in
        ["/api/v2/oauth2/s3/", "/1.1/getUserByEmailAddress", "/v1beta1/sha256/Default.aspx", "/add-to-cart"]
    {
        assert_eq!(template_path(path), path);
    }
    assert_eq!(template_path("/41.json/42:cancel/Orders(7)/x;v=1"), "/{id}.json/{id}:cancel/Orders({id})/x");
}

#[test]
fn json_keeps_its_signature_whatever_the_order_and_lengths() {
    let one = post("/a?1798184796644", &[JSON], r#"{"tags":[],"items":[{"id":1}]}"#);
    let two = post("/a?1798184820714", &[TEXT], r#"{"items":[{"id":2},{"id":3}],"tags":["x"]}"#);
    assert_eq!(one.signature, "POST https://shop.test/a {items[].id,tags[]}");
    assert_eq!(one.signature, two.signature);
}

#[test]
fn multipart_keeps_its_signature_whatever_the_boundary_and_file() {
    let one = post("/a", &[MULTIPART], multipart("xx", &[("name=\"f\"; filename=\"a.txt\"", "1")]));
    let header = ("content-type", "multipart/form-data; boundary=\"y y\"");
    let two = post("/a", &[header], multipart("y y", &[("name=\"f\"; filename=\"b.txt\"", "22")]));
    assert_eq!([one.signature, two.signature], ["POST https://shop.test/a {f}"; 2]);
}

#[test]
fn postbacks_and_operations_are_told_apart() {
    let postback =
        |target, state| post("/", &[FORM], format!("__EVENTTARGET={target}&__VIEWSTATE={state}")).signature;
    assert_eq!(postback("ctl00%24Save", "dDwtMTA4"), postback("ctl00%24Save", "ZZwtMTA4Mw"));
    assert_ne!(postback("ctl00%24Save", "dDwtMTA4"), postback("ctl00%24Delete", "dDwtMTA4"));
    let batch =
        |name, id| post("/", &[JSON], format!(r#"[{{"operationName":"{name}","variables":{{"id":{id}}}}}]"#));
    assert_eq!(batch("Rename", 1).signature, batch("Rename", 2).signature);
    assert_ne!(batch("Rename", 1).signature, batch("Drop", 1).signature);
}

#[test]
fn a_shape_names_the_path_and_values_but_shows_no_secret() {
    let shape = Shape {
        path: Some("/{owner}".into()),
        values: vec!["do".into(), "token".into()],
        ..Shape::default()
    };
    let write = describe(&masker(&[], &[]), "/ann?do=close", &[FORM], b"token=abc&x=1", &shape);
    assert_eq!(write.signature, "POST https://shop.test/{owner} ?do=close {token=***,x}");
}

#[test]
fn only_anti_forgery_tokens_and_cache_busters_vary() {
    let body = "authenticity_token=a&password=b&access_token=c&__VIEWSTATE=d&when=1798184796644";
    assert_eq!(post("/?_=1798184796644&t=1798184796644", &[FORM], body).vary, ["_", "authenticity_token"]);
}

/// What a form's signature has after the origin.
fn form(uri: &str, body: &str) -> String {
    post(uri, &[FORM], body).signature.replace("POST https://shop.test", "")
}

#[test]
fn rows_collapse_as_each_framework_names_them() {
    for (body, names) in [
        ("note_set-0-id=1&note_set-12-id=2&note_set-__prefix__-id=", "note_set-#-id"),
        (
            "order[lines_attributes][0][sku]=a&order[lines_attributes][1798184796644][sku]=b",
            "order[lines_attributes][][sku]",
        ),
        ("Lines[0].Sku=a&Lines[a7be9b06-8a7d-4061-8ee9-bf41d82b638e].Sku=b", "Lines[].Sku"),
        ("ctl00$Grid$ctl02$Qty=1&ctl00$Grid$ctl117$Qty=2&ctl00$ctl05=", "ctl00$Grid$ctl#$Qty,ctl00$ctl05"),
        ("qty_41=1&qty_7=2&password1=&sha256=&1798184796644=", "password1,qty_#,sha256"),
    ] {
        assert_eq!(form("/", body), format!("/ {{{names}}}"));
    }
}

#[test]
fn file_names_are_ignored_and_endpoints_are_not() {
    for (path, template) in [
        ("/bucket/Q3%20plan.PDF", "/bucket/{file}"),
        ("/api/contents/a/b/c.json/checkpoints", "/api/contents/{file}/checkpoints"),
        ("/ann/site/_edit/main/src/app.js", "/ann/site/_edit/{file}"),
    ] {
        assert_eq!(form(path, ""), template);
    }
    for path in ["/cart/add.js", "/orders.json", "/api/chat.delete", "/dav/save.php", "/Default.aspx"] {
        assert_eq!(form(path, ""), path);
    }
    let keys = r#"{"files":{"a.md":{"text":""},"b [2].py":{"text":""}},"editor:c.txt":1,"ui.theme":2}"#;
    assert_eq!(form("/", keys), r#"/ {["editor:{file}"],["ui.theme"],files["{file}"].text}"#);
    let upload = multipart("xx", &[("name=\"Makefile\"; filename=\"Makefile\"", "1")]);
    assert_eq!(post("/", &[MULTIPART], upload).signature, "POST https://shop.test/ {{file}}");
}

#[test]
fn navigation_is_left_out() {
    assert_eq!(form("/a?next=/b&ReturnUrl=%2F&_changelist_filters=q&utm_source=x&force=1", ""), "/a ?force");
}

#[test]
fn a_selector_shows_its_value_only_if_that_is_a_word() {
    assert_eq!(
        form("/?handler=Delete", "_method=patch&action=close"),
        "/ ?handler=Delete {_method=patch,action=close}"
    );
    assert_eq!(form("/", r#"{"fn_index":12,"data":["x"]}"#), "/ {data[],fn_index=12}");
    assert_eq!(form("/", "action=Call+Ann+back&op=4711&rule[action]=drop"), "/ {action,op,rule[action]}");
}

#[test]
fn calls_are_sorted_and_masked() {
    let calls = ["rename", "drop", "rename", "hunter2-hunter2"].map(String::from).into();
    let write =
        describe(&masker(&[], &["hunter2-hunter2"]), "/", &[], b"", &Shape { calls, ..Shape::default() });
    assert_eq!(write.signature, "POST https://shop.test/ (***,drop,rename)");
}
