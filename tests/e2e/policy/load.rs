//! Policy files as people write them, mistakes and all.

use crate::support::*;

#[tokio::test]
async fn a_bad_policy_is_named_by_file_line_and_cause_before_anything_starts() {
    for (policy, lines, cause) in [
        ("# mine\n\nalowed_hosts = []", 3..=3, "`alowed_hosts`; did you mean `allowed_hosts`?"),
        ("[deny]\npath = '/a'", 1..=1, "double brackets: [[deny]]"),
        ("\nuse = 'graphql'", 2..=2, "expected a list such as"),
        ("[[sign_in]]\nhost = 'localhost'\npaht = '/'", 3..=3, "`paht`; did you mean `path`?"),
        ("\n[[writes]]\npath = '/a'\nsecret_env = 'PATH'", 2..=4, "secret_env"),
        ("\nsecret_env = ['NEVER_SET']", 2..=2, "NEVER_SET"),
        ("[[sign_in]]\nhost = 'localhost'\nsecret_env = 'NEVER_SET'", 3..=3, "NEVER_SET"),
        ("\n[[sign_in]]\npath = '/session'", 2..=3, "host"),
        ("\n\nallowed_hosts = ['a b']", 3..=3, "a b"),
        ("\nallowed_hosts = 7", 2..=2, "integer"),
        ("\n[[reads]]\npath = '/find'", 2..=2, "host"),
        ("\n[[sockets]]\nprotocol = 'listen'", 2..=2, "host"),
        ("\n[[sockets]]\nhost = 'localhost'", 2..=2, "protocol"),
        ("[[sockets]]\nhost = 'localhost'\nprotocol = 'mqtt'", 1..=3, "mqtt"),
        ("[[reads]]\nhost = 'localhost'\nprotocol = 'listen'", 1..=3, "listen"),
        ("[[reads]]\nhost = 'localhost'\nprotocol = 'json-rpc'", 1..=3, "calls"),
        ("[[deny]]\nprotocol = 'graphql'", 1..=2, "protocol"),
        ("[[noise]]\nvalues = ['action']", 1..=2, "values"),
        ("\nuse = ['grapql']", 2..=2, "graphql"),
        ("[[deny]]\npath = '/a'\nuse = ['graphql']", 3..=3, "move it above"),
        ("[[deny]]\npath = '/a'\nhold_cookies = ['shop.test']", 3..=3, "move it above"),
        ("[[deny]]\npath = '/a'\nprotobuf = ['api.proto']", 3..=3, "move it above"),
        ("[[deny]]\nhost = 'https://shop.test/admin'", 2..=2, "write \"shop.test\""),
        ("[[deny]]\npath = “/admin”", 2..=2, "curly quotes"),
        ("```toml\n[[deny]]\npath = '/admin'\n```", 1..=1, "code fence"),
        ("[[deny]]\npath\u{a0}= '/admin'", 2..=2, "no-break"),
        ("[[deny]]\nmethod = 'ＰＯＳＴ'", 2..=2, "not a method"),
    ] {
        let home = Home::new();
        home.write("bad.toml", policy);
        let run = ["run", "--no-browser", "--do", "touch started"];

        for done in [
            home.run(&[&run[..], &["--policy", "bad.toml"]].concat()).await,
            home.with("WRITEGATE_POLICY", "bad.toml").run(&run).await,
        ] {
            says(&done.exits(2).stderr, cause);
            let names = |line| done.stderr.contains(&format!("bad.toml:{line}: "));
            assert!(lines.clone().any(names), "no line in {lines:?} is named:\n{}", done.stderr);
        }
        assert!(!home.has("started") && !home.has("write-gate.json"));
    }
}

#[tokio::test]
async fn a_bom_crlf_and_capitals_in_a_host_do_no_harm() {
    let origin = Origin::new(Wire::Both).await;
    let policy = "\u{feff}allowed_hosts = ['*.LocalHost']\r\n[[sign_in]]\r\nhost = 'Shop.LOCALHOST'\r\n";
    let gate = Gate::rehearse(policy).await;

    gate.send(&post(origin.url_at("shop.localhost", "/"))).await.ok();
    gate.send(&post(origin.url_at("other.localhost", "/"))).await.refused(403, "rehearse");

    origin.only();
}

#[tokio::test]
async fn a_policy_reads_the_same_however_it_was_saved() {
    let policy = format!(
        "# café\n{LOOPBACK}\nuse = ['webdav']\n{}[[deny]]\ngraphql = 'secrets'\n",
        rule("reads", "path = '/graphql'\nprotocol = 'graphql'")
    );
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let origin = Origin::new(Wire::Both).await;
    let ask = |text: &str| post(origin.url("/graphql")).json(json!({"query": text}));
    for bytes in [
        utf16(&format!("\u{feff}{}", policy.replace('\n', "\r\n"))),
        policy.replace('\n', "\r").into(),
        policy.replace('\n', " \t\n\n  ").into(),
        policy.replace("= '", "= ' ").replace("['", "[' ").replace("'\n", " '\n").into(),
        policy.replace("'graphql'", "'GraphQL'").replace("webdav", "WebDAV").into(),
    ] {
        let home = Home::new().with("WRITEGATE_POLICY", "saved.toml");
        home.write("saved.toml", bytes);
        let gate = Gate::start(&home, "rehearse", "").await;

        arrives(&gate.client(), &origin, &[ask("{ news }"), request("PROPFIND", origin.url("/"))]).await;
        blocked(&gate.client(), &origin, "deny_rule", &[ask("{ secrets }")]).await;
    }
}

#[tokio::test]
async fn an_encoding_is_never_guessed() {
    let unmarked: Vec<u8> = "use = []".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (bytes, line) in [(&unmarked[..], 1), (b"\n# caf\xe9", 2)] {
        let home = Home::new();
        home.write("saved.toml", bytes);
        let done = home.run(&["policy", "check", "saved.toml"]).await;
        says(&done.exits(2).stderr, &format!("saved.toml: line {line} is not UTF-8"));
    }
}
