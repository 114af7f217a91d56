//! Where a placeholder becomes real, and where it stays one.

use std::io::Write as _;

use base64::{Engine, prelude::BASE64_STANDARD};

use super::*;

fn form(seen: &Seen) -> Vec<(String, String)> {
    form_urlencoded::parse(&seen.body).into_owned().collect()
}

#[tokio::test]
async fn a_header_a_basic_password_and_a_query_name_get_the_real_value() {
    let origin = Origin::new(Wire::Both).await;
    let (gate, own) = start(SECRET, "rehearse", &credential("header = 'Authorization'\nquery = 'key'")).await;
    let basic = |password: &str| format!("Basic {}", BASE64_STANDARD.encode(format!("ann:{password}")));
    for via in [Via::H1, Via::H2] {
        let client = gate.client().via(via);
        client.send(&get(origin.url("/")).header("authorization", format!("Bearer {own}"))).await.ok();
        assert_eq!(origin.only().headers["authorization"].as_bytes(), format!("Bearer {SECRET}").as_bytes());
        client.send(&get(origin.url("/")).header("authorization", basic(&own))).await.ok();
        assert_eq!(origin.only().headers["authorization"], basic(SECRET));
        client.send(&get(origin.url(&format!("/?a=%7e&key={own}&b")))).await.ok();
        assert_eq!(origin.only().path, "/?a=%7e&key=open%20%22sesame%22%26Co%2B%C3%BC%2F9%5Cx&b");
    }
    assert_eq!(finish(gate, SECRET).await["stray_placeholders"], Value::Null);
}

#[tokio::test]
async fn a_field_gets_it_in_each_kind_of_body_and_no_other_byte_changes() {
    let origin = Origin::new(Wire::Both).await;
    let rules = credential("field = 'password'") + &credential("field = 'user.keys[1]'");
    for mode in ["record", "off"] {
        let (gate, own) = start(SECRET, mode, &rules).await;
        let sent = async |request: Request| {
            gate.send(&request).await.ok();
            origin.only()
        };
        let url = origin.url("/save");
        let seen = sent(post(&url).form(format!("note={own}&password={own}"))).await;
        assert_eq!(form(&seen), [("note".into(), own.clone()), ("password".into(), SECRET.into())]);

        let text =
            |value: &str| format!(r#"{{ "user": {{"keys": ["{own}", {}]}}, "n": 1.50 }}"#, json!(value));
        assert_eq!(sent(post(&url).body("application/json", text(&own))).await.body, text(SECRET).as_bytes());

        let parts = |value: &str| {
            let part = |name: &str, value: &str| {
                format!("--b\r\nContent-Disposition: form-data; name={name}\r\n\r\n{value}\r\n")
            };
            part("\"f\"; filename=\"f\"", &own) + &part("\"password\"", value) + "--b--\r\n"
        };
        assert_eq!(
            sent(post(&url).body("multipart/form-data; boundary=b", parts(&own))).await.body,
            parts(SECRET).as_bytes()
        );

        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        gzip.write_all(format!("password={own}").as_bytes()).unwrap();
        let seen = sent(post(&url).header("content-encoding", "gzip").form(gzip.finish().unwrap())).await;
        assert!(form(&seen)[0].1 == SECRET && !seen.headers.contains_key("content-encoding"));

        let stray = json!([{"env": "SECRET", "method": "POST", "url": url, "count": 3}]);
        has(&finish(gate, SECRET).await["stray_placeholders"], stray);
    }
}

#[tokio::test]
async fn a_socket_message_gets_it_and_the_echo_does_not() {
    let origin = Origin::new(Wire::Both).await;
    for (mode, protocol) in [("record", "json"), ("rehearse", "unguarded"), ("off", "json")] {
        let rules = credential("field = 'token'") + &rule("sockets", &format!("protocol = '{protocol}'"));
        let (gate, own) = start(SECRET, mode, &rules).await;
        let mut link = Link::open(&gate.client(), &origin, "/live", &[]).await;
        link.page.send(json!({"type": "auth", "token": own, "say": own}).to_string()).await;
        assert_eq!(link.site.json().await, json!({"type": "auth", "token": SECRET, "say": own}));
        link.site.send(json!({"hello": SECRET}).to_string()).await;
        assert_eq!(link.page.json().await, json!({"hello": own}));
        link.site.close(1000, SECRET).await;
        assert_eq!(link.page.closed().await, Some((1000, own)));
        has(&finish(gate, SECRET).await["stray_placeholders"], json!([{"method": "MESSAGE"}]));
    }
}

#[tokio::test]
async fn another_host_path_or_place_gets_the_placeholder_and_is_reported() {
    let origin = Origin::new(Wire::Both).await;
    let rules = "[[credentials]]\nenv = 'SECRET'\nhost = 'shop.localhost'\npath = '/api/**'\nheader = 'x-key'\nfield = 'key'\n";
    let (gate, own) = start(KEY, "record", rules).await;
    let url = |path| origin.url_at("shop.localhost", path);
    origin.answers("/api/moved", 307, &[("location", &origin.url_at("other.localhost", "/api/a"))], "");
    let moved = gate.send(&get(url("/api/moved")).header("x-key", &own)).await;
    assert_eq!(origin.only().headers["x-key"], KEY, "at its place");

    let escaped: String = own.chars().map(|it| format!("\\u{:04x}", u32::from(it))).collect();
    let elsewhere = [
        get(moved.header("location")).header("x-key", &own),
        get(origin.url_at("localhost", "/api/b")).header("x-key", &own),
        get(url("/admin")).header("x-key", &own),
        get(url("/api/../admin")).header("x-key", &own),
        get(url("/api/c")).header("x-other", &own),
        get(url("/api/d"))
            .header("authorization", format!("Basic {}", BASE64_STANDARD.encode(format!("a:{own}")))),
        get(url("/api/e") + "?key=" + &own),
        post(url("/api/f")).json(json!({"comment": own, "nested": {"key": own}})),
        post(url("/api/g")).json(json!({"key": format!("my key is {own}")})),
        post(url("/api/h"))
            .body("application/json", format!(r#"{{"key": "{escaped}", "comment": "{own}"}}"#)),
        post(url("/api/i")).body("application/json", format!(r#"{{"key": "{own}", "key": "twice"}}"#)),
        post(url("/api/j")).form(format!("key={own}&large={}", "x".repeat(2 << 20))),
    ];
    let look_alikes = tls::LOOK_ALIKES.map(|host| get(origin.url_at(host, "/api/a")).header("x-key", &own));
    let elsewhere = [&elsewhere[..], &look_alikes].concat();
    for request in &elsewhere {
        gate.send(request).await.ok();
        let seen = origin.only();
        assert!(
            !format!("{:?} {} {}", seen.headers, seen.path, seen.body.escape_ascii()).contains(KEY),
            "{}",
            request.url
        );
    }
    let report = finish(gate, KEY).await;
    assert_eq!(report["stray_placeholders"].as_array().unwrap().len(), elsewhere.len(), "{report:#}");
}

#[tokio::test]
async fn plain_http_that_leaves_the_machine_gets_the_placeholder() {
    // The parent is all that the gate dials, and it stands for the network.
    let parent = Origin::new(Wire::Plain).await;
    let home = Home::new().with("SECRET", KEY).with("WRITEGATE_UPSTREAM_PROXY", &parent.url(""));
    let gate = Gate::start(
        &home.with("WRITEGATE_UPSTREAM_BYPASS", "<-loopback>"),
        "rehearse",
        &credential("header = 'x-key'"),
    )
    .await;
    gate.send(&get("http://127.0.0.1:9/").header("x-key", &gate.env["SECRET"])).await.ok();
    assert_eq!(parent.only().headers["x-key"], gate.env["SECRET"]);
    has(&finish(gate, KEY).await["stray_placeholders"], json!([{"url": "http://127.0.0.1:9/"}]));
}

#[tokio::test]
async fn the_swap_loosens_no_verdict_and_a_sign_in_rule_knows_the_placeholder() {
    let (origin, _) = shop().await;
    let rules =
        credential("field = 'password'") + &rule("sign_in", "path = '/session'\nsecret_env = 'SECRET'");
    let (gate, own) = start(SECRET, "rehearse", &rules).await;
    gate.send(&post(origin.url("/save")).form(format!("password={own}"))).await.refused(403, "rehearse");
    gate.send(&post(origin.url("/session")).form("password=guess")).await.refused(403, "rehearse");
    origin.saw_nothing();
    gate.send(&post(origin.url("/session")).form(format!("password={own}"))).await.ok();
    assert_eq!(form(&origin.only())[0].1, SECRET);
    finish(gate, SECRET).await;
}

#[tokio::test]
async fn a_plan_and_a_staged_job_are_sent_with_the_real_value() {
    let (origin, home) = (Origin::new(Wire::Both).await, Home::new().with("SECRET", KEY));
    let rules = credential("header = 'authorization'\nfield = 'key'");
    let save = |gate: &Gate| {
        let own = &gate.env["SECRET"];
        post(origin.url("/save")).header("authorization", format!("Bearer {own}")).json(json!({"key": own}))
    };
    let is_real = |seen: Seen| {
        seen.headers["authorization"] == format!("Bearer {KEY}")
            && seen.body == json!({"key": KEY}).to_string().as_bytes()
    };
    let rehearsal = Gate::start(&home, "rehearse", &rules).await;
    rehearsal.send(&save(&rehearsal)).await.refused(403, "rehearse");
    home.write("plan.json", finish(rehearsal, KEY).await.to_string());

    let asking = |options: &[&'static str]| [&["--mode", "ask", "--json", "--do", WAIT], options].concat();
    let commit = Gate::run(&home, &rules, &asking(&["--commit", "plan.json", "--ask-timeout", "0"])).await;
    commit.send(&save(&commit)).await.ok();
    assert!(is_real(origin.only()));
    finish(commit, KEY).await;

    let job = Gate::run(&home, &rules, &asking(&["--stage"])).await;
    job.send(&save(&job)).await;
    origin.saw_nothing();
    home.run(&["approve", "--session", &job.env["WRITEGATE_SESSION"]]).await.exits(0);
    finish(job, KEY).await;
    assert!(is_real(origin.only()));
}

#[tokio::test]
async fn a_one_time_code_is_made_from_its_seed() {
    const SEED: &str = "GEZDGNBVGY3TQOJQGEZDGNBVGY3TQOJQ";
    let origin = Origin::new(Wire::Both).await;
    origin.on("/otp", |request| async { Ok(response(200, &[], request.into_body())) });
    let (gate, own) = start(SEED, "record", &credential("field = 'code'\ntotp = true")).await;
    // By another implementation, for this period and the last.
    let script = "const key = Buffer.from('12345678901234567890'); for (const back of [0, 1]) {
        const time = Buffer.alloc(8); time.writeBigUInt64BE(BigInt(Math.floor(Date.now() / 30000) - back));
        const tag = require('crypto').createHmac('sha1', key).update(time).digest();
        console.log('code=' + String((tag.readUInt32BE(tag[19] & 15) & 0x7fffffff) % 1e6).padStart(6, '0')) }";

    assert_eq!(
        gate.send(&post(origin.url("/otp")).form(format!("code={own}"))).await.text(),
        format!("code={own}")
    );
    let codes = tokio::process::Command::new("node").args(["-e", script]).output().await.unwrap().stdout;
    let sent = origin.only().body;
    assert!(own.len() == 6 && codes.split(|&it| it == b'\n').any(|code| code == sent));
    finish(gate, SEED).await;
}
