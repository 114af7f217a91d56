//! tRPC, Connect, gRPC-web, Twirp and Next.js actions: calls that a request's head names.

use base64::{Engine, prelude::BASE64_STANDARD};

use super::stopped;
use crate::support::*;

const SENTENCE: &str = "Not sent by writegate";

/// A call of `name` in each protocol, with the pattern by which a rule names those that start with `get`.
fn calls(origin: &Origin, name: &str) -> [(&'static str, &'static str, Request); 5] {
    let to = |path: &str| post(origin.url(&format!("{path}{name}")));
    let service = "shop.v1.Notes/get*";
    [
        ("trpc", "get*", to("/api/trpc/").json(json!({"id": 7}))),
        ("connect", service, to("/shop.v1.Notes/").header("connect-protocol-version", "1").json(json!({}))),
        ("grpc-web", service, to("/shop.v1.Notes/").body("application/grpc-web+proto", [0; 5])),
        ("twirp", service, to("/twirp/shop.v1.Notes/").json(json!({}))),
        ("next-action", "get*", post(origin.url("/")).header("next-action", name).body("text/plain", "[]")),
    ]
}

fn requests(origin: &Origin, name: &str) -> [Request; 5] {
    calls(origin, name).map(|(.., request)| request)
}

async fn opening_getters(origin: &Origin) -> Gate {
    let rules = calls(origin, "")
        .map(|(name, glob, _)| rule("reads", &format!("protocol = '{name}'\ncalls = '{glob}'")));
    Gate::rehearse(&rules.concat()).await
}

#[tokio::test]
async fn a_rule_opens_just_the_calls_that_it_names() {
    let origin = Origin::new(Wire::Both).await;
    let gate = opening_getters(&origin).await;
    let trpc = |path: &str| post(origin.url(path)).json(json!({}));

    arrives(&gate.client(), &origin, &requests(&origin, "getAll")).await;
    arrives(&gate.client(), &origin, &[trpc("/api/getA,getB?batch=1"), trpc("/trpc/getA%2CgetB")]).await;
    for name in ["drop", "GetAll", "getAll/../drop", "getAll%2F..%2Fdrop", "getAll;x"] {
        stopped(&gate, &origin, &requests(&origin, name)).await;
    }
    let [.., action] = requests(&origin, "getAll");
    let writes = [
        trpc("/trpc/getA,drop?batch=1"),
        trpc("/trpc/getA%2Cdrop?batch=1"),
        trpc("/trpc/drop,x/getA?batch=1"),
        trpc("/trpc/getA?_method=DELETE"),
        trpc("/notes/getA"),
        post(origin.url("/trpc/drop")).json(json!({"method": "getA"})),
        action.header("next-action", "drop"),
    ];
    stopped(&gate, &origin, &writes).await;
}

#[tokio::test]
async fn a_rule_that_names_no_protocol_denies_these_calls_but_opens_none() {
    let origin = Origin::new(Wire::Both).await;
    let gate = Gate::rehearse(&rule("reads", "calls = '*get*'")).await;
    stopped(&gate, &origin, &requests(&origin, "getAll")).await;

    let gate = Gate::start(&Home::new(), "off", "[[deny]]\ncalls = '*drop*'").await;
    stopped(&gate, &origin, &requests(&origin, "dropAll")).await;
    let [trpc, connect, _, twirp, action] = requests(&origin, "save");
    let others = [trpc, connect, twirp, action, get(origin.url("/trpc/dropdown")), post(origin.url("/drop"))];
    arrives(&gate.client(), &origin, &others).await;
}

#[tokio::test]
async fn a_sign_in_rule_on_a_path_holds_whatever_protocol_is_spoken_there() {
    let origin = Origin::new(Wire::Both).await;
    let gate =
        Gate::rehearse(&(rule("sign_in", "path = '/**/login'") + &rule("sign_in", "path = '/'"))).await;

    arrives(&gate.client(), &origin, &requests(&origin, "login")).await;
}

#[tokio::test]
async fn each_is_refused_in_its_own_form() {
    let (origin, gate) = (Origin::new(Wire::Both).await, Gate::rehearse("").await);
    let answers = stopped(&gate, &origin, &requests(&origin, "drop")).await;
    let [trpc, connect, grpc, twirp, action] = &answers[..] else { panic!() };
    let others = [
        post(origin.url("/trpc/a,b?batch=1")).json(json!({})),
        post(origin.url("/a.B/C")).body("application/connect+proto", [0; 5]),
        post(origin.url("/a.B/C")).body("application/grpc-web-text", "AAAAAAA="),
    ];
    let others = stopped(&gate, &origin, &others).await;
    let [batch, stream, text] = &others[..] else { panic!() };

    let error = json!({"error": {"code": -32003, "data": {"code": "FORBIDDEN"}, "json": {"code": -32003}}});
    has(&trpc.json(), error.clone());
    assert_eq!(trpc.json()["reason"], "rehearse");
    has(&batch.json(), json!([error, error]));
    connect.refused(403, "rehearse");
    assert_eq!(connect.json()["code"], "permission_denied");
    assert_eq!(twirp.json(), json!({"code": "permission_denied", "msg": connect.json()["message"]}));
    assert_eq!((action.status, action.header("content-type")), (403, "text/plain"));
    says(action.text(), SENTENCE);
    let decoded = BASE64_STANDARD.decode(&text.body).unwrap();
    for (frame, flags, code) in [
        (&grpc.body[..], 0x80, "grpc-status: 7"),
        (&decoded, 0x80, "grpc-status: 7"),
        (&stream.body, 2, "permission_denied"),
    ] {
        assert_eq!(frame[..5], [&[flags][..], &(frame.len() as u32 - 5).to_be_bytes()].concat());
        says(str::from_utf8(&frame[5..]).unwrap(), code);
        says(str::from_utf8(&frame[5..]).unwrap(), SENTENCE);
    }
}

#[tokio::test]
async fn a_lost_answer_gets_no_code_that_invites_a_retry() {
    let (origin, gate) = (Origin::new(Wire::Both).await, Gate::start(&Home::new(), "record", "").await);
    origin.hangs_up("/shop.v1.Notes/drop");
    let [_, connect, ..] = requests(&origin, "drop");

    let reply = gate.send(&connect).await;

    reply.failed("answer_lost");
    assert_eq!(reply.json()["code"], "unknown");
}
