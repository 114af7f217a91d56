//! What a plan must not send: anything that differs from what was reviewed, or was refused there.

use proptest::{prelude::*, strategy::ValueTree, test_runner::TestRunner};

use super::*;

#[tokio::test]
async fn a_header_that_carries_meaning_must_be_the_same() {
    let origin = Origin::new(Wire::Both).await;
    let planned = [
        ("x-tenant-id", "acme"),
        ("stripe-account", "acct_1"),
        ("dropbox-api-arg", r#"{"path":"/a.txt"}"#),
        ("x-amz-acl", "private"),
        ("if-match", "\"v1\""),
        ("x-dry-run", "true"),
        ("x-webhook-secret", "hunter2"),
        ("content-type", "application/soap+xml; action=\"urn:Read\""),
    ];
    let with = |name: &str, value: Option<&str>| {
        let kept = planned.iter().filter(|(own, _)| *own != name).copied().chain(value.map(|it| (name, it)));
        let bare = Request { body: "<a/>".into(), ..post(origin.url("/soap")) };
        kept.fold(bare, |request, (name, value)| request.header(name, value))
    };
    let others = [
        (with("x-tenant-id", Some("rival")), "header x-tenant-id is 'rival', and the plan has 'acme'"),
        (with("stripe-account", Some("acct_2")), "header stripe-account"),
        (with("dropbox-api-arg", Some(r#"{"path":"/b.txt"}"#)), "header dropbox-api-arg"),
        (with("x-amz-acl", Some("public-read")), "header x-amz-acl"),
        (with("if-match", None), "header if-match is missing"),
        (with("x-dry-run", None), "header x-dry-run is missing"),
        (with("x-webhook-secret", Some("hunter3")), "header x-webhook-secret differs"),
        (with("content-type", Some("application/soap+xml; action=\"urn:Delete\"")), "urn:Delete"),
        (with("x-never-heard-of", Some("1")), "and the plan has none"),
    ];
    let harmless = ["traceparent", "x-request-id", "idempotency-key", "x-csrftoken", "user-agent", "cookie"];
    let stamped = |value| harmless.iter().fold(with("", None), |request, name| request.header(name, value));
    tells_apart(&origin, stamped("a1"), stamped("b2"), &others).await;
}

#[tokio::test]
async fn data_under_a_name_like_a_tokens_does_not_vary() {
    let origin = Origin::new(Wire::Both).await;
    let planned = r#"{"csrf_protection":true,"CSRF_TRUSTED_ORIGINS":"a.test","payment":{"_token":"tok_1N3T4gLkdIwHu7ix"},"csrf_token":"ddc0c4a3c0"}"#;
    let edit = |from: &str, to: &str| {
        let url = origin.url(&"/settings?rand=150.00".replace(from, to));
        post(url).body("application/json", planned.replace(from, to))
    };
    let others = [
        (edit("true", "false"), "field csrf_protection"),
        (edit("a.test", "b.test"), "field CSRF_TRUSTED_ORIGINS"),
        (edit("1N3T4g", "9Z8Y7x"), "field payment._token"),
        (edit("150.00", "999.99"), "query rand"),
        (edit("ddc0c4a3c0", "pay all of it"), "field csrf_token"),
        (edit(r#""ddc0c4a3c0""#, "false"), "field csrf_token"),
    ];
    tells_apart(&origin, edit("true", "true"), edit("ddc0c4a3c0", "0b1c2d3e4f"), &others).await;
}

#[tokio::test]
async fn a_write_that_a_rule_denied_is_no_point() {
    let ((origin, save), home) = (shop().await, Home::new());
    let gate = Gate::start(&home, "rehearse", &rule("deny", "path = '/save'")).await;
    gate.send(&save).await.refused(403, "deny_rule");
    keep(&home, gate.finish().await.exits(3).json());

    let gate = commit(&home).await;
    blocked(&gate.client(), &origin, "nobody_to_ask", &[save]).await;
    assert_eq!(gate.finish().await.json()["commit"]["points"], json!([]));
}

#[tokio::test]
async fn a_used_point_stays_used_in_every_report_that_derives_from_its_plan() {
    let ((origin, save), home) = (shop().await, Home::new());
    plan(&home, std::slice::from_ref(&save)).await;
    for _ in 0..5 {
        let gate = commit(&home).await;
        gate.send(&save).await;
        keep(&home, gate.finish().await.json());
    }
    origin.only();
}

#[tokio::test]
async fn a_plan_from_another_home_is_refused_with_the_way_to_share_one() {
    let ((_origin, save), own, other) = (shop().await, Home::new(), Home::new());
    keep(&other, plan(&own, &[save]).await);

    let run = ["run", "--no-browser", "--mode", "ask", "--commit", "plan.json", "--do", "touch ran"];
    let done = other.run(&run).await;

    says(&done.exits(2).stderr, "another home");
    says(&done.stderr, "WRITEGATE_LEDGER");
    assert!(!other.has("ran"));
}

/// Requests of each encoding. What stands between `«` and `»` carries meaning.
fn templates(origin: &Origin) -> Vec<(String, &'static str, String)> {
    let long = format!("«{}»", "lorem ipsum ".repeat(200));
    let part = |name: &str, rest: &str| {
        format!("--b\r\nContent-Disposition: form-data; name=\"«{name}»\"{rest}\r\n")
    };
    let bodies = [
        (
            "application/x-www-form-urlencoded",
            format!(
                "«to»=«ann»&«sum»=«12»&«password»=«hunter2»&«text»={}&csrf_token=ddc0c4a3c0",
                long.replace(' ', "+")
            ),
        ),
        (
            "application/x-www-form-urlencoded",
            format!("{}«z»=«last»&_wpnonce=ddc0c4a3c0", "«a»=«1»&".repeat(1100)),
        ),
        (
            "application/json",
            format!(
                r#"{{"«id»":«9007199254740992»,"«doc»":"{{\"«k»\":\"«v»\"}}","«l»":[«1»,{{"«secret»":"«s3»"}}],"«text»":"{long}"}}"#
            ),
        ),
        (
            "multipart/form-data; boundary=b",
            [
                part("title", "\r\n\r\n«Plan»"),
                part("meta", "\r\nContent-Type: «application»/«json»\r\n\r\n{\"«a»\":«1»}"),
                part("file", &format!("; filename=\"«a».«txt»\"\r\n\r\n{long}")),
                "--b--\r\n".into(),
            ]
            .concat(),
        ),
        (
            "multipart/mixed; boundary=b",
            "--b\r\nContent-Type: «application»/«http»\r\n\r\n«DELETE» /«rows»/«7»\r\n--b--\r\n".into(),
        ),
        ("application/xml", "<«pay» «to»=\"«ann»\">«12»</pay>".into()),
        ("application/octet-stream", long),
    ];
    let head = format!("{}\n«acme»\n«hunter2»\n", origin.url("/«rows»/«41»?«v»=«1»&«api_key»=«k3y»"));
    bodies.into_iter().map(|(content_type, body)| (head.clone(), content_type, body)).collect()
}

#[tokio::test]
async fn no_write_is_sent_that_differs_in_a_byte_that_carries_meaning() {
    let (origin, home) = (Origin::new(Wire::Both).await, Home::new());
    let templates = templates(&origin);
    let build = |content_type: &str, text: &str| {
        let plain = text.replace(['«', '»'], "");
        let [url, tenant, key, body] = Vec::from_iter(plain.splitn(4, '\n'))[..] else { unreachable!() };
        post(url).header("x-tenant", tenant).header("x-api-key", key).body(content_type, body)
    };
    let planned =
        Vec::from_iter(templates.iter().map(|(head, kind, body)| build(kind, &format!("{head}{body}"))));
    plan(&home, &planned).await;
    let (gate, mut runner) = (commit(&home).await, TestRunner::deterministic());

    for (head, content_type, body) in &templates {
        let text = format!("{head}{body}");
        let spans =
            text.match_indices('«').map(|(at, mark)| at + mark.len()..at + text[at..].find('»').unwrap());
        let spans = Vec::from_iter(spans);
        // Every marked word is changed, but of a thousand only the first and the last.
        let chosen = spans.iter().enumerate().filter(|(at, _)| *at < 24 || at + 8 > spans.len());
        for (_, span) in chosen {
            let (at, symbol) = (span.clone(), "[a-z0-9]").new_tree(&mut runner).unwrap().current();
            let mut changed = text.clone();
            changed.replace_range(
                at..=at,
                if text[at..=at].eq_ignore_ascii_case(&symbol) { "Q" } else { &symbol },
            );
            let request = build(content_type, &changed);
            assert_eq!(gate.send(&request).await.status, 403, "{content_type}: {}", &text[span.clone()]);
        }
    }

    origin.saw_nothing();
    arrives(&gate.client(), &origin, &planned).await;
}
