//! GraphQL over HTTP: a read only where the whole request proves it.

use std::io::Write;

use flate2::{Compression, write::GzEncoder};
use sha2::{Digest, Sha256};

use crate::support::*;

const READ: &str = "query Find { products { id } }";
const DROP: &str = "mutation Drop { dropProduct(id: 1) { id } }";

fn reads() -> String {
    rule("reads", "path = '/graphql'\nprotocol = 'graphql'")
}

fn encoded(name: &str, value: &str) -> String {
    form_urlencoded::Serializer::new(String::new()).append_pair(name, value).finish()
}

fn gzip(body: &Value) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(body.to_string().as_bytes()).unwrap();
    encoder.finish().unwrap()
}

fn document(origin: &Origin, text: &str) -> Request {
    post(origin.url("/graphql")).json(json!({"query": text}))
}

/// Each way in which a client may carry `text`.
fn carriers(origin: &Origin, text: &str) -> Vec<Request> {
    let to = || post(origin.url("/graphql"));
    let in_query = origin.url(&format!("/graphql?{}", encoded("query", text)));
    vec![
        document(origin, text),
        get(&in_query),
        post(&in_query).json(json!({"query": READ})),
        to().body("application/graphql", text),
        to().form(encoded("query", text)),
        to().json(json!([{"query": READ}, {"query": text}])),
        to().json(json!({"query": format!("query First {{ a }} {text}"), "operationName": "First"})),
        to().json(json!({"variables": {"pad": "x".repeat(100_000)}, "query": text})),
        document(origin, &format!("query First {{ a }} #{}\n{text}", "x".repeat(100_000))),
        document(origin, &format!("query First {{ a }} # a comment ends here too:\r{text}")),
        to().body("application/json", gzip(&json!({"query": text}))).header("content-encoding", "gzip"),
    ]
}

#[tokio::test]
async fn a_query_passes_and_a_mutation_does_not_however_it_is_carried() {
    let (origin, gate) = (Origin::new(Wire::Both).await, Gate::rehearse(&reads()).await);

    arrives(&gate.client(), &origin, &carriers(&origin, READ)).await;
    let mutations = carriers(&origin, DROP);
    blocked(&gate.client(), &origin, "rehearse", &mutations).await;

    let writes = gate.finish().await.exits(3).writes();
    assert_eq!(writes.len(), mutations.len());
}

#[tokio::test]
async fn the_word_mutation_alone_makes_no_write() {
    let (origin, gate) = (Origin::new(Wire::Both).await, Gate::rehearse(&reads()).await);
    let texts = [
        r#"{ find(text: "mutation { drop }") }"#,
        "# mutation { drop }\n{ a }",
        "query mutation { mutation }",
        "subscription { news { ...N } } fragment N on News { id }",
    ];

    arrives(&gate.client(), &origin, &texts.map(|text| document(&origin, text))).await;
}

#[tokio::test]
async fn what_a_server_could_read_another_way_is_a_write() {
    let (origin, gate) = (Origin::new(Wire::Both).await, Gate::rehearse(&reads()).await);
    let to = || post(origin.url("/graphql"));
    let raw = |body: String| to().body("application/json", body);
    let zipped =
        |body: Vec<u8>, coding| to().body("application/json", body).header("content-encoding", coding);
    let (read, drop) = (json!({"query": READ}), json!({"query": DROP}));
    let doubtful = [
        raw(format!(r#"{{"query": "{READ}", "query": "{DROP}"}}"#)),
        raw(format!(r#"{{"query": "{DROP}", "query": "{READ}"}}"#)),
        raw(format!(r#"{{"query": "{READ}", "qu\u0065ry": "{DROP}"}}"#)),
        raw(format!(r#"{{"query": "{READ}", "Query": "{DROP}"}}"#)),
        raw(format!("{read}{drop}")),
        to().form(format!("{}&{}", encoded("query", READ), encoded("query", DROP))),
        to().form(json!({"query": READ, "pad": format!("&{}&", encoded("query", DROP))}).to_string()),
        to().json(json!([read, [drop]])),
        to().json(json!([read, {"id": "stored-7"}])),
        to().json(json!({"query": [READ, DROP]})),
        to().json(json!({"query": READ, "variables": {"pad": "x".repeat(2 << 20)}})),
        to().json(json!([])),
        to(),
        post(origin.url(&format!("/graphql?{}", encoded("query", READ)))).json(drop.clone()),
        post(origin.url("/graphql?query=%7Ba%7D")).json(json!({"id": "stored-7"})),
        post(origin.url("/graphql?query=%7Ba%7D")).json(json!([[drop]])),
        post(origin.url("/graphql?id=stored-7")).json(read.clone()),
        to().json(json!({"query": READ, "extensions": {"persistedQuery": {"sha256Hash": "ab".repeat(32)}}})),
        document(&origin, "{ a "),
        document(&origin, &"{ a ".repeat(50_000)),
        zipped([gzip(&read), gzip(&drop)].concat(), "gzip"),
        zipped(read.to_string().into(), "made-up"),
    ];

    blocked(&gate.client(), &origin, "rehearse", &doubtful).await;
}

#[tokio::test]
async fn with_no_rule_a_mutation_by_get_is_a_write_and_a_search_is_not() {
    let (origin, gate) = (Origin::new(Wire::Both).await, Gate::rehearse("").await);
    let ask = |text: &str| get(origin.url(&format!("/api?{}", encoded("query", text))));

    arrives(&gate.client(), &origin, &[ask(READ), ask("mutation"), ask("mutation testing")]).await;
    let escaped = get(origin.url("/api?qu%65ry=%6Dutation%7Bdrop%7D"));
    let second = get(origin.url("/api?query=%7Ba%7D&query=mutation%7Bdrop%7D"));
    blocked(&gate.client(), &origin, "rehearse", &[ask(DROP), escaped, second, document(&origin, READ)])
        .await;
}

#[tokio::test]
async fn a_root_field_is_known_behind_an_alias_or_a_fragment() {
    let origin = Origin::new(Wire::Both).await;
    let rules = rule("reads", "graphql = ['preview*', 'check']") + "[[deny]]\ngraphql = 'drop*'";
    let gate = Gate::rehearse(&rules).await;
    let all = |texts: &[&str]| texts.iter().map(|text| document(&origin, text)).collect::<Vec<_>>();

    arrives(&gate.client(), &origin, &all(&["mutation { previewMail check }"])).await;
    let others = all(&["mutation { check send }", "mutation { check: send }"]);
    blocked(&gate.client(), &origin, "rehearse", &others).await;
    let denied = all(&[
        "mutation { check: dropAll }",
        "mutation { check ... on Mutation { dropAll } }",
        "mutation { ...A } fragment A on Mutation { ...B } fragment B on Mutation { ...A dropAll }",
    ]);
    blocked(&gate.client(), &origin, "deny_rule", &denied).await;
}

#[tokio::test]
async fn a_sign_in_opens_one_root_field_and_nothing_beside_it() {
    const LOGIN: &str = r#"mutation { login(password: "open sesame") { token } }"#;
    let (origin, home) = (Origin::new(Wire::Both).await, Home::new().with("PASSWORD", "open sesame"));
    let by_variable = json!({
        "query": "mutation($p: String!) { login(password: $p) }",
        "variables": {"p": "open sesame"},
    });
    let sign_ins = [document(&origin, LOGIN), post(origin.url("/graphql")).json(by_variable)];
    let riders = [
        document(&origin, DROP),
        document(&origin, r#"mutation { login(password: "open sesame") drop }"#),
        document(&origin, r#"mutation { login(password: "open sesame") ...F } fragment F on M { drop }"#),
        document(&origin, &format!("{LOGIN} {DROP}")),
        post(origin.url("/graphql")).json(json!([{"query": LOGIN}, {"query": DROP}])),
        post(origin.url(&format!("/graphql?{}", encoded("query", DROP)))).json(json!({"query": LOGIN})),
    ];
    for matcher in ["graphql = 'login'", "secret_env = 'PASSWORD'"] {
        let gate = Gate::start(&home, "rehearse", &rule("sign_in", matcher)).await;

        arrives(&gate.client(), &origin, &sign_ins).await;
        blocked(&gate.client(), &origin, "rehearse", &riders).await;

        let done = gate.finish().await;
        has(&done.writes()[0], json!({"kind": "sign_in", "state": "sent"}));
        assert!(!done.output().contains("sesame"), "{}", done.output());
    }

    let gate = Gate::rehearse(&rule("sign_in", "path = '/graphql'")).await;
    blocked(&gate.client(), &origin, "rehearse", &sign_ins).await;
}

#[tokio::test]
async fn a_persisted_query_is_asked_for_its_text() {
    let origin = Origin::new(Wire::Both).await;
    let extensions =
        json!({"persistedQuery": {"version": 1, "sha256Hash": hex::encode(Sha256::digest(READ))}});
    let by_post = post(origin.url("/graphql")).json(json!({"extensions": extensions}));
    let by_get = get(origin.url(&format!("/graphql?{}", encoded("extensions", &extensions.to_string()))));
    let with_text = [post(origin.url("/graphql")).json(json!({"query": READ, "extensions": extensions}))];
    for (hash_only, follows) in [(&by_post, true), (&by_post, false), (&by_get, true)] {
        control(&origin, hash_only).await;
        let gate = Gate::rehearse(&reads()).await;

        let reply = gate.send(hash_only).await;
        origin.saw_nothing();
        has(&reply.data(), json!({"errors": [{"message": "PersistedQueryNotFound"}]}));
        if follows {
            arrives(&gate.client(), &origin, &with_text).await;
        }

        let noise = json!({"kind": "noise", "state": "blocked", "reason": "persisted_query"});
        has(
            &gate.finish().await.exits(0).json(),
            json!({"writes": [noise], "coverage": {"complete": follows}}),
        );
    }
}

#[tokio::test]
async fn an_id_beside_the_text_is_harmless_only_if_it_names_that_text() {
    let (origin, gate) = (Origin::new(Wire::Both).await, Gate::rehearse(&reads()).await);
    let relay = |id: &str, text: &str| post(origin.url("/graphql")).json(json!({"id": id, "query": text}));

    arrives(&gate.client(), &origin, &[relay("Find", READ), relay(&hex::encode(Sha256::digest(READ)), READ)])
        .await;
    blocked(
        &gate.client(),
        &origin,
        "rehearse",
        &[relay("Drop", READ), relay("Drop", DROP), relay("7", READ)],
    )
    .await;
}

#[tokio::test]
async fn a_description_changes_no_verdict() {
    let (origin, gate) = (Origin::new(Wire::Both).await, Gate::rehearse(&reads()).await);
    let described = |kind: &str| {
        let texts = [
            format!(r#""Déjà vu" {kind} A {{ a }}"#),
            format!(
                r#"query A {{ ...F }} """ }} mutation {{ """ fragment F on Q {{ a }} "é" {kind} B {{ b }}"#
            ),
            format!(r#"{kind} A("first" $a: String = "x" "second" $b: ID = "y" $c: ID) {{ a(a: $a) }}"#),
        ];
        texts.map(|text| document(&origin, &text))
    };

    arrives(&gate.client(), &origin, &described("query")).await;
    blocked(&gate.client(), &origin, "rehearse", &described("mutation")).await;
}
