//! Secrets reach no output and no file.

use base64::{Engine, engine::general_purpose::STANDARD};

use crate::support::*;

#[tokio::test]
async fn a_secret_is_in_no_answer_output_or_file() {
    // Every secret holds this, which no URL or JSON encoding changes.
    const MARK: &str = "Zq7Zq7";
    const KEY: &str = "Zq7Zq7/key+from&env";
    let origin = Origin::new(Wire::Both).await;
    let save = |query: &str| post(origin.url(&format!("/save{query}")));
    let multipart = "--b\r\nContent-Disposition: form-data; name=\"passwd\"\r\n\r\nZq7Zq7-part\r\n--b--\r\n";
    let basic = STANDARD.encode("ann:Zq7Zq7-basic");
    let writes = [
        save("")
            .form("note=in-plain-sight&Password=Zq7Zq7-1&csrfmiddlewaretoken=Zq7Zq7-2&__VIEWSTATE=Zq7Zq7-3"),
        save("").form("otp=Zq7Zq7-4&note=Zq7Zq7%2Fkey%2Bfrom%26env"),
        save("").form("next=https%3A%2F%2Fshop.localhost%2F%3Ftoken%3DZq7Zq7-5"),
        save("").json(json!({"user": {"api_key": "Zq7Zq7-6"}, "note": format!("use {KEY} here")})),
        save("").body("multipart/form-data; boundary=b", multipart),
        save("").body("text/plain", format!("{}{KEY}", ".".repeat(64 * 1024 - MARK.len() - 2))),
        save("?access_token=Zq7Zq7-7&q=Zq7Zq7%2Fkey%2Bfrom%26env"),
        save("").header("authorization", format!("Basic {basic}")).header("cookie", "sid=Zq7Zq7-8"),
        save("")
            .header("x-csrf-token", "Zq7Zq7-9")
            .header("referer", "https://shop.localhost/?token=Zq7Zq7-10"),
    ];
    for write in &writes {
        control(&origin, write).await;
    }
    let home = Home::new().with("API_KEY", KEY);
    let rules = format!("secret_fields = ['otp']\nsecret_env = ['API_KEY']\n{SIGN_IN}");
    let gate = Gate::run(&home, &rules, &["--keep-going", "--do", WAIT]).await;

    let mut places = Vec::new();
    for write in &writes {
        places.push(("an answer".into(), gate.send(write).await.body.to_vec()));
    }
    gate.send(&post(origin.url("/session")).form("password=Zq7Zq7-sent")).await.ok();

    assert_eq!(origin.only().body, b"password=Zq7Zq7-sent");
    // The write-ahead log is there only while the gate runs.
    places.extend(home.state());
    places.push(("the terminal".into(), gate.finish().await.exits(3).output().into()));
    places.extend(home.state());
    let report = home.read("write-gate.json");
    says(&report, "in-plain-sight");
    places.push(("the report".into(), report.into()));
    for (place, bytes) in places {
        for secret in [MARK, &basic] {
            if let Some(at) = memchr::memmem::find(&bytes, secret.as_bytes()) {
                let around = &bytes[at.saturating_sub(60)..bytes.len().min(at + 40)];
                panic!("a secret is in {}: {}", place.display(), around.escape_ascii());
            }
        }
    }
}

#[tokio::test]
async fn a_masked_body_has_no_digest_to_guess_from_and_a_stable_signature() {
    let origin = Origin::new(Wire::Both).await;
    let mut writes = Vec::new();
    for (path, form) in [
        ("/orders/41/refund?token=a1", "amount=12&csrf=b1"),
        ("/orders/7/refund?token=a2", "csrf=b2&amount=3"),
    ] {
        let gate = Gate::rehearse("").await;
        gate.send(&post(origin.url(path)).form(form)).await.refused(403, "rehearse");
        writes.extend(gate.finish().await.writes());
    }

    let body =
        json!({"text": "amount=12&csrf=***", "sha256": null, "fields": [{"value": "12"}, {"value": "***"}]});
    has(&writes[0], json!({"url": origin.url("/orders/41/refund?token=***"), "body": body}));
    assert!(writes[0]["body"]["hmac"].is_string());
    assert_eq!(writes[0]["signature"].as_str().unwrap(), writes[1]["signature"]);
}
