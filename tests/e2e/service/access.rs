//! Who may call which route of the API.

use crate::support::*;

type Route = (&'static str, String, Value);

/// What any token that reaches the session may do. Closing comes last.
fn own_routes(open: &Session) -> Vec<Route> {
    vec![
        ("GET", open.path(""), Value::Null),
        ("GET", open.path("/report"), Value::Null),
        ("GET", format!("/v1/events?session={}", open.id), Value::Null),
        ("PUT", open.path("/mark"), json!({"mark": "a"})),
        ("POST", open.path("/collect"), json!({})),
        ("POST", open.path("/gate"), json!({"holder": "guard"})),
        ("POST", open.path("/tokens"), json!({})),
        ("POST", open.path("/close"), json!({})),
    ]
}

fn common_routes() -> Vec<Route> {
    [
        "/v1/status",
        "/v1/sessions",
        "/v1/events",
        "/v1/ca",
        "/v1/receipts/keys",
        "/v1/pending",
        "/v1/unknown",
        "/v1/console/sessions",
    ]
    .map(|path| ("GET", path.into(), Value::Null))
    .into()
}

fn approvers_routes(open: &Session) -> Vec<Route> {
    vec![
        ("POST", open.path("/gate"), json!({"holder": "person"})),
        ("POST", "/v1/tokens".into(), json!({"agent": "eve"})),
        ("DELETE", "/v1/tokens/eve".into(), Value::Null),
        ("GET", "/v1/receipts".into(), Value::Null),
        ("POST", "/v1/receipts/rotate".into(), json!({})),
        ("POST", "/v1/receipts/prune".into(), json!({"before": "2020-01-01"})),
        ("POST", "/v1/ca/rotate".into(), json!({})),
        ("POST", "/v1/console/tickets".into(), json!({})),
        ("GET", "/v1/console/news".into(), Value::Null),
        ("GET", format!("/v1/console/jobs/{}", open.id), Value::Null),
        ("GET", "/v1/writes?q=pay".into(), Value::Null),
        ("POST", "/v1/approvers/ann/tokens".into(), Value::Null),
        ("DELETE", "/v1/approvers/ann/tokens".into(), Value::Null),
        ("POST", "/v1/writes/approve".into(), json!({"ids": ["w"]})),
        ("POST", "/v1/writes/deny".into(), json!({"ids": ["w"]})),
        ("POST", open.path("/approve"), json!({})),
        ("POST", open.path("/deny"), json!({})),
    ]
}

fn show(write: &str) -> Route {
    ("GET", format!("/v1/writes/{write}"), Value::Null)
}

/// An approver's, too. Each needs a write in a certain state.
fn rulings(write: &str) -> Vec<Route> {
    [("approve", json!({})), ("deny", json!({})), ("resolve", json!({"applied": true}))]
        .map(|(ruling, body)| ("POST", format!("/v1/writes/{write}/{ruling}"), body))
        .into()
}

fn card(write: &str) -> Route {
    ("GET", format!("/v1/console/writes/{write}"), Value::Null)
}

fn attach(open: &Session, to: &Origin) -> Route {
    ("POST", open.path("/attach"), json!({"cdp": to.url("")}))
}

async fn answers(api: &Api, routes: Vec<Route>, status: u16) {
    for (method, path, body) in routes {
        let reply = api.call(method, &path, body).await;
        assert_eq!(reply.status, status, "{method} {path}: {reply:?}");
    }
}

#[tokio::test]
async fn every_route_but_the_description_needs_a_known_token() {
    let (daemon, devtools) = (Daemon::new().await, Origin::new(Wire::Plain).await);
    let (api, open) = (daemon.api(), daemon.api().open("rehearse").await);
    let rest = vec![
        attach(&open, &devtools),
        ("POST", open.path("/proposals"), json!({"number": 1, "answer": "accept"})),
        ("POST", open.path("/job"), json!({})),
        ("GET", "/v1/writes/w/rule?kind=reads".into(), Value::Null),
        ("POST", "/v1/writes/w/rule".into(), json!({"kind": "reads", "rule": ""})),
        ("GET", "/v1/console/writes/w/picture".into(), Value::Null),
        ("POST", "/v1/console/plan/drop".into(), json!({"ids": []})),
        ("POST", open.path("/scopes"), json!({"worker": "a"})),
        ("POST", "/v1/sessions".into(), json!({"no_browser": true})),
        ("POST", "/v1/console/keys".into(), json!({})),
    ];
    let all = [
        common_routes(),
        approvers_routes(&open),
        own_routes(&open),
        rulings("w"),
        vec![show("w"), card("w")],
        rest,
    ]
    .concat();

    for token in ["wrong", &api.token[..api.token.len() - 1], &format!("{}0", api.token)] {
        answers(&api.with(token), all.clone(), 401).await;
    }
    for (method, path, body) in &all {
        let reply =
            Client::direct().send(&request(method, format!("{}{path}", api.url)).json(body.clone())).await;
        says(&reply.problem(401, "unauthorized"), "Bearer");
    }

    has(&api.get("/v1/sessions").await.data(), json!([{"state": "open", "holder": "guard"}]));
    assert_eq!(devtools.connections(), 0);
    let description = Client::direct().send(&get(format!("{}/v1/openapi.json", api.url))).await.data();
    let paths = description["paths"].as_object().unwrap().values();
    let operations =
        paths.flat_map(|path| ["get", "put", "post", "delete"].map(|method| path[method].is_object()));
    // The three that need no token are not among `all`, while `gate` and `events` are there twice.
    assert_eq!(operations.filter(|&is| is).count() - 3, all.len() - 2, "a route is not tested here");
    answers(&api, [common_routes(), approvers_routes(&open), own_routes(&open)].concat(), 200).await;
}

#[tokio::test]
async fn an_agent_and_a_sessions_token_reach_their_own_session_and_loosen_nothing() {
    let (daemon, devtools) = (Daemon::new().await, Origin::new(Wire::Plain).await);
    let (ann, bob, (origin, save)) = (daemon.agent("ann").await, daemon.agent("bob").await, shop().await);
    let others = [bob.open("rehearse").await, daemon.api().open("rehearse").await];
    let blocked = async |open: &Session| {
        let reply = open.send(&save).await;
        reply.refused(403, "rehearse");
        reply.header("writegate-id").to_owned()
    };
    let foreign = [blocked(&others[0]).await, blocked(&others[1]).await];
    let first = ann.open("rehearse").await;
    let sees_only = async |api: &Api, open: &Session| {
        let write = blocked(open).await;
        answers(api, vec![show(&write), card(&write)], 200).await;
        answers(
            api,
            [rulings(&write), foreign.iter().flat_map(|id| [show(id), card(id)]).collect()].concat(),
            403,
        )
        .await;
        has(&api.get("/v1/sessions").await.data(), json!([{"id": open.id, "holder": "guard"}]));
        has(&json!(json_lines(api.get("/v1/events").await.text())), json!([{"session": open.id}]));
    };
    let is_confined = async |api: &Api, open: &Session| {
        answers(api, approvers_routes(open), 403).await;
        for other in &others {
            answers(api, [own_routes(other), vec![attach(other, &devtools)]].concat(), 403).await;
        }
        sees_only(api, open).await;
        answers(api, [common_routes(), own_routes(open)].concat(), 200).await;
    };

    is_confined(&ann, &first).await;
    let second = ann.open("rehearse").await;
    let own = ann.with(&second.token);
    is_confined(&own, &second).await;

    answers(&own, own_routes(&first), 403).await;
    own.post("/v1/sessions", json!({"no_browser": true})).await.problem(403, "forbidden");
    assert_eq!(devtools.connections(), 0);
    origin.saw_nothing();
}

#[tokio::test]
async fn an_agent_opens_only_what_tightens() {
    let (daemon, (held, free)) = (Daemon::new().await, closed_port());
    let agent = daemon.agent("ann").await;
    let policy = |rules: &str| json!({"name": "p.toml", "text": format!("{LOOPBACK}\n{rules}")});
    let open = async |api: &Api, name: &str, value: &Value| {
        api.post("/v1/sessions", json!({"no_browser": true, name: value})).await
    };

    for (name, value) in [
        ("mode", json!("off")),
        ("mode", json!("record")),
        ("policy", policy(SIGN_IN)),
        ("person", json!(true)),
        ("port", json!(free.port())),
    ] {
        says(&open(&agent, name, &value).await.problem(403, "forbidden"), "approver");
    }
    for with_a_browser in
        [json!({"profile": daemon.home.path("")}), json!({"browser_args": ["--mute-audio"]})]
    {
        let mut request = with_a_browser;
        (request["headless"], request["policy"]) = (json!(true), policy(""));
        agent.post("/v1/sessions", request).await.problem(403, "forbidden");
    }

    drop(held);
    assert_eq!(daemon.api().get("/v1/sessions").await.data(), json!([]));
    has(
        &open(&agent, "policy", &policy("[[writes]]\npath = '/a'")).await.data(),
        json!({"opened_by": "ann"}),
    );
    has(&open(&daemon.api(), "person", &json!(true)).await.data(), json!({"holder": "person"}));
}

#[tokio::test]
async fn a_foreign_host_or_origin_is_refused_whatever_the_token() {
    let daemon = Daemon::new().await;
    let (api, port) = (daemon.api(), daemon.api().port());
    let ask = async |path, name, value: &str| {
        Client::direct().send(&api.request("GET", path).header(name, value)).await
    };

    for path in ["/v1/status", "/v1/openapi.json"] {
        for host in ["shop.test", "localhost.shop.test", "127.0.0.1.shop.test"] {
            says(&ask(path, "host", &format!("{host}:{port}")).await.problem(403, "forbidden"), "Host");
        }
        for origin in ["null", "http://shop.test", "http://127.0.0.1", &format!("{}.shop.test", api.url)] {
            says(&ask(path, "origin", origin).await.problem(403, "forbidden"), "Origin");
        }
        ask(path, "host", &format!("localhost:{port}")).await.data();
        ask(path, "origin", &api.url).await.data();
    }
}

#[tokio::test]
async fn a_bad_request_gets_a_problem_that_names_the_cause() {
    let daemon = Daemon::new().await;
    let (api, open) = (daemon.api(), daemon.api().open("rehearse").await);

    for (path, body, cause) in [
        ("/v1/sessions".into(), json!({"mode": "rehears"}), "rehears"),
        ("/v1/sessions".into(), json!({"no_browsre": true}), "no_browsre"),
        ("/v1/sessions".into(), json!({"policy": {"name": "mine.toml", "text": "["}}), "mine.toml"),
        ("/v1/tokens".into(), json!({"agent": "approver"}), "approver"),
        ("/v1/writes/w/resolve".into(), json!({}), "applied"),
        (open.path("/gate"), json!({"holder": "cat"}), "cat"),
        (open.path("/attach"), json!({"cdp": "nonsense"}), "ws://"),
    ] {
        says(&api.post(&path, body).await.problem(400, "invalid"), cause);
    }
    says(&api.get("/v1/sessions/nobody").await.problem(404, "no_such_session"), "nobody");
    for (method, path, body) in [rulings("nothing"), vec![show("nothing")]].concat() {
        says(&api.call(method, &path, body).await.problem(404, "no_such_write"), "nothing");
    }
}
