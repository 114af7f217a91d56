//! From a block to a policy: hints, and the `policy` commands.

use crate::support::*;

/// Rehearses the requests, and saves the report as `report.json`.
async fn rehearse(home: &Home, rules: &str, requests: &[Request]) -> Vec<Value> {
    let gate = Gate::start(home, "rehearse", rules).await;
    for request in requests {
        gate.send(request).await;
    }
    let done = gate.finish().await;
    home.write("report.json", &done.stdout);
    done.writes()
}

fn graphql(origin: &Origin, document: &str) -> Request {
    post(origin.url("/gql")).json(json!({"query": document}))
}

fn rpc(origin: &Origin, method: &str) -> Request {
    post(origin.url("/rpc")).json(json!({"jsonrpc": "2.0", "id": 1, "method": method}))
}

fn polling(origin: &Origin, packet: &str) -> Request {
    post(origin.url("/socket.io/?EIO=4&transport=polling")).body("text/plain", packet)
}

fn real_writes(origin: &Origin) -> Vec<Request> {
    vec![
        graphql(origin, "mutation { deleteOrder(id: 1) }"),
        graphql(origin, r#"mutation { login(password: "hunter2hunter2") deleteOrder(id: 1) }"#),
        rpc(origin, "orders.delete"),
        rpc(origin, "getOrCreate"),
        rpc(origin, "get*"),
        polling(origin, r#"42["deleteOrder",1]"#),
        post(origin.url("/saved/search")).form("q=a"),
        post(origin.url("/posts/preview")).form("text=a&action=publish"),
        post(origin.url("/payments/7/collect")),
        post(origin.url("/account/delete")).form("password=hunter2hunter2"),
        post(origin.url("/account/email")).form("email=a@b.test&password=hunter2hunter2"),
        request("DELETE", origin.url("/search")),
    ]
}

#[tokio::test]
async fn suggested_rules_let_the_reads_pass_and_no_write() {
    let (home, origin) = (Home::new(), Origin::new(Wire::Both).await);
    let harmless = [
        graphql(&origin, "{ orders { id } }"),
        graphql(&origin, r#"mutation { login(password: "hunter2hunter2") { id } }"#),
        rpc(&origin, "orders.list"),
        polling(&origin, "40"),
        polling(&origin, r#"42["getOrders"]"#),
        request("PROPFIND", origin.url("/files/")),
        post(origin.url("/shops/41/search")).form("q=a"),
    ];
    let (noise, writes) = (post(origin.url("/analytics/events")), real_writes(&origin));
    for write in &writes {
        control(&origin, write).await;
    }
    let all = [&harmless[..], &[noise.clone(), noise], &writes].concat();
    let blocked = rehearse(&home, "", &all).await;
    origin.saw_nothing();
    assert_eq!(blocked.len(), all.len());
    for (at, write) in blocked.iter().enumerate() {
        assert_eq!(write["hint"].is_object(), at < harmless.len() + 2, "{write}");
    }

    let suggested = home.run(&["policy", "suggest", "report.json"]).await.exits(0).stdout.clone();
    says(&suggested, "2× POST");
    home.write("new.toml", &suggested);
    home.run(&["policy", "check", "new.toml"]).await.exits(0);
    let tested = home.run(&["policy", "test", "new.toml", "report.json", "--json"]).await.exits(1).json();
    let changed = tested["changed"].as_array().unwrap();
    assert_eq!(changed.iter().map(|group| group["count"].as_u64().unwrap()).sum::<u64>(), 9, "{tested}");

    let after = rehearse(&home, &suggested, &all).await;
    assert_eq!(origin.lines().len(), harmless.len(), "{:?}", origin.lines());
    let count = |kind: &str| after.iter().filter(|write| write["kind"] == kind).count();
    assert_eq!([count("sign_in"), count("noise"), count("work")], [1, 2, writes.len()]);
    home.run(&["policy", "test", "new.toml", "report.json"]).await.exits(0);
}

#[tokio::test]
async fn a_refused_socket_is_told_by_its_subprotocol_or_query() {
    let (home, origin) = (Home::new(), Origin::new(Wire::Plain).await);
    let socket = |path| {
        let upgrade = get(origin.url(path)).header("connection", "upgrade").header("upgrade", "websocket");
        upgrade.header("sec-websocket-version", "13").header("sec-websocket-key", "dGhlIHNhbXBsZSBub25jZQ==")
    };
    let sockets = [
        socket("/live").header("sec-websocket-protocol", "graphql-transport-ws"),
        socket("/io/?EIO=4&transport=websocket"),
        socket("/stream"),
    ];

    let writes = rehearse(&home, "", &sockets).await;

    for (at, protocol) in ["graphql-ws", "socket.io", "listen"].into_iter().enumerate() {
        says(writes[at]["hint"]["rule"].as_str().unwrap(), &format!("protocol = \"{protocol}\""));
    }
    says(writes[2]["hint"]["why"].as_str().unwrap(), "can't be rehearsed past it");
}

#[tokio::test]
async fn test_needs_no_secret_and_names_what_it_could_not_replay() {
    let (home, origin) = (Home::new(), Origin::new(Wire::Both).await);
    let rules = format!("{SIGN_IN}secret_env = 'SHOP_PASSWORD'");
    let requests = [
        post(origin.url("/session")).form("password=hunter2hunter2"),
        post(origin.url("/session")).json(json!({"padding": "x".repeat(100_000)})),
    ];
    rehearse(&home.with("SHOP_PASSWORD", "hunter2hunter2"), &rules, &requests).await;
    home.write("same.toml", rules);
    home.write("empty.toml", "");

    let same = home.run(&["policy", "test", "same.toml", "report.json"]).await;
    let empty = home.run(&["policy", "test", "empty.toml", "report.json"]).await;

    says(&same.exits(0).stdout, "does not hold all of that");
    says(&empty.exits(1).stdout, "sent as a sign-in → blocked");
}

#[tokio::test]
async fn a_clients_text_stays_a_comment() {
    let (home, origin) = (Home::new(), Origin::new(Wire::Both).await);
    let name = "\n[[reads]]\nhost = 'localhost'\n#\u{1b}[2J";
    rehearse(&home, "", &[post(origin.url("/notes")).json(json!({name: 1}))]).await;

    let suggested = home.run(&["policy", "suggest", "report.json"]).await.exits(0).stdout.clone();

    says(&suggested, r"\n[[reads]]\n");
    assert!(suggested.parse::<toml::Table>().unwrap().is_empty(), "{suggested}");
}

#[tokio::test]
async fn bad_input_exits_2_with_its_cause() {
    let home = Home::new();
    home.write("bad.toml", "\n[[reads]]\npaht = '/'");
    for (arguments, cause) in [
        (&["check", "bad.toml"][..], "bad.toml:3: unknown key `paht`"),
        (&["suggest", "bad.toml"], "bad.toml is not a report"),
        (&["suggest"], "can't read write-gate.json"),
        (&["explain", "POST", "a.test/b"], "is not a URL"),
        (&["explain", "-H", "plain", "POST", "https://a.test/"], "Name: value"),
        (&["presets", "django"], "django-admin"),
    ] {
        says(&home.run(&[&["policy"], arguments].concat()).await.exits(2).stderr, cause);
    }
}

#[tokio::test]
async fn presets_and_the_schema_are_printed_as_they_are_kept() {
    let home = Home::new();
    let kept = |name: &str| {
        std::fs::read_to_string(format!("{}/policy/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
    };
    let presets = home.run(&["policy", "presets", "--json"]).await.json();

    assert_eq!(presets.as_array().unwrap().len(), 18);
    for name in presets.as_array().unwrap().iter().map(|preset| preset["name"].as_str().unwrap()) {
        assert_eq!(home.run(&["policy", "presets", name]).await.stdout, kept(&format!("{name}.toml")));
    }
    assert_eq!(home.run(&["policy", "schema"]).await.stdout, kept("schema.json"));
}

#[tokio::test]
async fn a_recorded_event_is_replayed_in_its_frame() {
    let (home, origin) = (Home::new(), Origin::new(Wire::Both).await);
    let events = [r#"["getOrders"]"#, r#"["deleteOrder"]"#].map(|event| polling(&origin, event));
    rehearse(&home, "", &events).await;
    // A message is recorded as these are, but for its channel, method and scheme.
    let mut report: Value = serde_json::from_str(&home.read("report.json")).unwrap();
    for write in report["writes"].as_array_mut().unwrap() {
        write["url"] = "wss://a.test/io/?EIO=4&transport=websocket".into();
        (write["channel"], write["method"]) = ("message".into(), "MESSAGE".into());
    }
    home.write("report.json", report.to_string());

    let suggested = home.run(&["policy", "suggest", "report.json"]).await.stdout;
    home.write("new.toml", format!("[[sockets]]\nhost = 'a.test'\nprotocol = 'socket.io'\n{suggested}"));
    let tested = home.run(&["policy", "test", "new.toml", "report.json", "--json"]).await.exits(1).json();

    says(&suggested, r#"calls = ["getOrders"]"#);
    assert_eq!(tested["changed"].as_array().unwrap().len(), 1, "{tested}");
    has(&tested["changed"][0], json!({"count": 1, "after": "read"}));
}
