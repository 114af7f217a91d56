//! Each matcher and section, and which rule wins.

use crate::support::*;

#[tokio::test]
async fn a_reads_rule_needs_every_matcher_to_hold() {
    let origin = Origin::new(Wire::Both).await;
    let matchers = "path = '/{shop}/*/find/**'\nmethod = ['POST', 'PUT']\nquery = { view = 'l?st*' }\n\
                    fields = { 'by.keys[0]' = '[a-c]*', page = '1?' }\nwithout = ['save']";
    let gate = Gate::rehearse(&rule("reads", matchers)).await;
    let body = |key: &str, page: u32| json!({"by": {"keys": [key]}, "page": page});
    let at = |method: &str, path: &str| request(method, origin.url(path)).json(body("cup", 12));
    let with = |body: Value| post(origin.url("/a/b/find?view=list")).json(body);

    let hits = [at("POST", "/a/b/find?view=list"), at("PUT", "/a/b/find/c/d/?view=lastly&more=1")];
    arrives(&gate.client(), &origin, &hits).await;
    let misses = [
        post(origin.url_at("other.localhost", "/a/b/find?view=list")).json(body("cup", 12)),
        at("POST", "/a/find?view=list"),
        at("POST", "/a/b/find/../drop?view=list"),
        at("DELETE", "/a/b/find?view=list"),
        at("POST", "/a/b/find?view=list").header("x-http-method-override", "DELETE"),
        at("POST", "/a/b/find"),
        at("POST", "/a/b/find?view=list&view=drop"),
        with(body("mug", 12)),
        with(body("cup", 2)),
        with(json!({"by": {"keys": ["cup"]}, "page": 12, "save": null})),
        with(json!({"by": {"keys": ["cup"]}, "page": 12, "save": {}})),
    ];
    blocked(&gate.client(), &origin, "rehearse", &misses).await;

    assert_eq!(gate.finish().await.writes().len(), misses.len());
}

#[tokio::test]
async fn a_final_slash_must_agree_only_to_loosen() {
    let origin = Origin::new(Wire::Both).await;
    let gate = Gate::rehearse(&(rule("reads", "path = '/find/'") + "[[deny]]\npath = '/admin/'")).await;

    arrives(&gate.client(), &origin, &[post(origin.url("/find/"))]).await;
    blocked(&gate.client(), &origin, "rehearse", &[post(origin.url("/find"))]).await;
    blocked(&gate.client(), &origin, "deny_rule", &[post(origin.url("/admin"))]).await;
}

#[tokio::test]
async fn a_rule_for_a_tool_matches_no_request() {
    let origin = Origin::new(Wire::Both).await;
    let gate = Gate::rehearse("[[reads]]\ntool = '*'\n[[deny]]\ntool = '*'").await;

    arrives(&gate.client(), &origin, &[get(origin.url("/"))]).await;
    blocked(&gate.client(), &origin, "rehearse", &[post(origin.url("/"))]).await;
}

#[tokio::test]
async fn deny_binds_every_mode_and_a_person_and_beats_what_loosens() {
    let (origin, daemon) = (Origin::new(Wire::Both).await, Daemon::new().await);
    let rules = format!("[[deny]]\npath = '/admin/**'\n{}{}", rule("sign_in", ""), rule("reads", ""));
    let writes = ["/admin/drop", "/x/../ADMIN/drop", "//%61dmin;v=1"].map(|path| post(origin.url(path)));
    for (mode, holder) in [("off", "guard"), ("rehearse", "guard"), ("rehearse", "person")] {
        let open = daemon.open(mode, &rules).await;
        daemon.api().post(&open.path("/gate"), json!({"holder": holder})).await.data();

        blocked(&open.client(), &origin, "deny_rule", &writes).await;
        blocked(&open.client(), &origin, "deny_rule", &[get(origin.url("/admin/"))]).await;
        arrives(&open.client(), &origin, &[post(origin.url("/other"))]).await;
    }
}

#[tokio::test]
async fn a_denied_write_is_reported_with_its_rule_and_a_denied_read_is_only_counted() {
    let origin = Origin::new(Wire::Both).await;
    for (method, code, writes) in [("GET", 0, 0), ("POST", 3, 1)] {
        let gate = Gate::rehearse("[[deny]]\npath = '/admin'").await;

        blocked(&gate.client(), &origin, "deny_rule", &[request(method, origin.url("/admin"))]).await;

        let done = gate.finish().await;
        assert_eq!(done.exits(code).writes().len(), writes);
        match done.writes().first() {
            Some(write) => says(write["rule"].as_str().unwrap(), ".toml:2"),
            None => says(&done.json()["refused_reads"].to_string(), "127.0.0.1"),
        }
    }
}

#[tokio::test]
async fn a_deny_rule_matches_a_body_that_it_cannot_read() {
    let origin = Origin::new(Wire::Both).await;
    let gate = Gate::start(&Home::new(), "off", "[[deny]]\nfields = { action = 'drop*' }").await;
    let to = || post(origin.url("/"));

    arrives(&gate.client(), &origin, &[to().form("action=keep"), to().json(json!({"a": 1}))]).await;
    let denied = [
        to().form("action=keep&action=drop_all"),
        to().body("application/json", r#"{"action": "keep", "action": "drop"}"#),
        to().body("application/json", r#"{"action": "keep""#),
        to().form(format!("pad={}&action=drop", "x".repeat(2 << 20))),
    ];
    blocked(&gate.client(), &origin, "deny_rule", &denied).await;
}

#[tokio::test]
async fn writes_beats_reads_and_noise() {
    let origin = Origin::new(Wire::Both).await;
    let rules =
        rule("reads", "path = '/find/**'") + "[[noise]]\npath = '/ui/**'\n[[writes]]\npath = '/*/save'";
    let gate = Gate::rehearse(&rules).await;

    arrives(&gate.client(), &origin, &[post(origin.url("/find/all"))]).await;
    let saves = ["/find/save", "/ui/save"].map(|path| post(origin.url(path)));
    blocked(&gate.client(), &origin, "rehearse", &saves).await;

    has(&gate.finish().await.exits(3).json(), json!({"writes": [{"kind": "work"}, {"kind": "work"}]}));
}

#[tokio::test]
async fn noise_is_blocked_and_listed_but_stops_nothing() {
    let origin = Origin::new(Wire::Both).await;
    let layout = request("PUT", origin.url("/layout/main"));
    control(&origin, &layout).await;
    let gate = Gate::run(&Home::new(), "[[noise]]\npath = '/layout/**'", &["--json", "--do", WAIT]).await;

    assert_eq!(gate.send(&layout).await.status, 403);
    arrives(&gate.client(), &origin, &[get(origin.url("/layout/main"))]).await;

    has(&gate.finish().await.exits(0).json(), json!({"writes": [{"kind": "noise", "state": "blocked"}]}));
}

#[tokio::test]
async fn a_signatures_rule_names_variable_segments_and_telling_values() {
    let origin = Origin::new(Wire::Both).await;
    let gate = Gate::rehearse("[[signatures]]\npath = '/{owner}/issues/**'\nvalues = ['action']").await;
    let sent = [("ann", "close"), ("bob", "close"), ("ann", "open")].map(|(owner, action)| {
        post(origin.url(&format!("/{owner}/issues"))).form(format!("action={action}"))
    });

    blocked(&gate.client(), &origin, "rehearse", &sent).await;

    let writes = gate.finish().await.writes();
    assert_eq!(writes[0]["signature"], writes[1]["signature"]);
    assert_ne!(writes[0]["signature"], writes[2]["signature"]);
}

#[tokio::test]
async fn under_a_rehearse_floor_only_the_hosts_reads_and_sockets_count() {
    let origin = Origin::new(Wire::Both).await;
    let rules = |path: &str| {
        rule("reads", &format!("path = '{path}'"))
            + &rule("sockets", &format!("path = '{path}/live'\nprotocol = 'unguarded'"))
    };
    let home = Home::new().with("WRITEGATE_FLOOR", "rehearse").with("WRITEGATE_POLICY", "host.toml");
    home.write("host.toml", rules("/hosts") + &rule("sockets", "path = '/feed'\nprotocol = 'listen'"));
    let mine = rules("/mine") + &rule("sockets", "path = '/feed'\nprotocol = 'unguarded'");
    let gate = Gate::start(&home, "rehearse", &mine).await;
    let client = gate.client();

    arrives(&client, &origin, &[post(origin.url("/hosts"))]).await;
    blocked(&client, &origin, "rehearse", &[post(origin.url("/mine"))]).await;
    Link::open(&client, &origin, "/hosts/live", &[]).await.up("drop").await;
    assert_eq!(Link::try_open(&client, &origin, "/mine/live", &[]).await.err(), Some(403));
    let mut feed = Link::open(&client, &origin, "/feed", &[]).await;
    feed.page.send("drop").await;
    feed.was_cut().await;

    // The rules that do nothing are named by their place.
    let done = gate.finish().await;
    says(&done.stderr, ".toml:2");
    says(&done.stderr, ".toml:5");
}

#[tokio::test]
async fn an_agent_may_use_no_rule_or_preset_that_loosens() {
    let daemon = Daemon::new().await;
    let open = async |api: &Api, rules: &str| {
        let policy = json!({"name": "p.toml", "text": format!("{LOOPBACK}\n{rules}")});
        api.post("/v1/sessions", json!({"no_browser": true, "policy": policy})).await
    };
    let agent = daemon.agent("ann").await;

    for rules in [
        rule("reads", "path = '/find'"),
        rule("sockets", "protocol = 'listen'"),
        "use = ['graphql']".into(),
        "use = ['webdav']".into(),
    ] {
        open(&agent, &rules).await.problem(403, "forbidden");
        open(&daemon.api(), &rules).await.data();
    }
    open(&agent, "[[deny]]\npath = '/admin'\n[[writes]]\npath = '/drop'").await.data();
}
