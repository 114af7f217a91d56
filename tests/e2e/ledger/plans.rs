//! The plan and the unknown writes of format 2, which have no identity, still tell writes apart.

use std::fs;

use super::{fleet, formats::fixture};
use crate::{
    gate::repeats::{ORDER, file, multipart, text},
    support::*,
};

const OPAQUE: &[u8] = b"\0\x01\x02opaque";

fn to(path: &str) -> Request {
    post(format!("http://shop.localhost:8014{path}"))
}

fn logo(path: &str, content: &str) -> Request {
    multipart(to(path), "new", &[text("title", "Logo"), file("file", content)])
}

/// The origin is the gate's parent proxy, so it gets what is sent to the fixture's host and port.
fn behind(origin: &Origin, home: &Home) -> Home {
    home.with("WRITEGATE_UPSTREAM_PROXY", &origin.url("")).with("WRITEGATE_UPSTREAM_BYPASS", "<-loopback>")
}

async fn refuses(gate: &Gate, origin: &Origin, reason: &str, requests: &[Request]) {
    for request in requests {
        Client::through(origin.address, String::new()).send(request).await.ok();
        origin.only();
        let reply = gate.send(request).await;
        assert!(origin.lines().is_empty(), "it arrived: {request:?}");
        reply.refused(403, reason);
    }
}

async fn the_plan_commits_once(home: Home) {
    let origin = Origin::new(Wire::Plain).await;
    let home = behind(&origin, &home);
    let commit = ["--mode", "ask", "--commit", "plan.json", "--ask-timeout", "0"];
    let arguments = [&commit[..], &["--keep-going", "--json", "--do", WAIT]].concat();
    let (account, form) = ("/account?tab=1&view=2", "csrf_token=new&id=1&drop=1&id=2&password=hunter2");
    let row = |from: &str, by: &str| {
        let planned = r#"{"id":7,"tags":["a","b"],"to":{"city":"Ely"}}"#;
        to("/rows").body("application/json", planned.replace(from, by))
    };
    let blob = |bytes: &[u8]| to("/blob").body("application/octet-stream", bytes);
    let planned = [to(account).form(form), row("", ""), logo("/files", "pixels"), blob(OPAQUE)];
    let others = [
        to(account).form(form.replace("drop=1&id=2", "id=2&drop=1")),
        to("/account?view=2&tab=1").form(form),
        to(account).form(form.replace("hunter2", "hunter3")),
        row(r#""a","b""#, r#""b","a""#),
        row("7", r#""7""#),
        logo("/files", "pixelz"),
        blob(b"\0\x01\x03opaque"),
    ];
    let gate = Gate::run(&home, "", &arguments).await;

    refuses(&gate, &origin, "nobody_to_ask", &others).await;
    arrives(&gate.client(), &origin, &planned).await;
    refuses(&gate, &origin, "nobody_to_ask", &planned).await;

    has(&gate.finish().await.json()["commit"], json!({"points": vec![json!({"state": "passed"}); 4]}));
}

async fn the_unknown_writes_stay_closed(home: Home) {
    let origin = Origin::new(Wire::Plain).await;
    let (home, report) = (behind(&origin, &home), home.read("report.json").parse::<Value>().unwrap());
    assert_eq!(fleet::told(&home, &["session", "report", report["session"].as_str().unwrap()]).await, report);
    assert_eq!(fleet::told(&home, &["pending", "--unknown"]).await.as_array().unwrap().len(), 5);
    let pay = |sum: u8| to("/pay").form(format!("csrf_token=new&order={ORDER}&sum={sum}"));
    let ship = |body: &str| to(&format!("/orders/{ORDER}/ship")).body("application/json", body);
    let raw = |bytes: &[u8]| to("/raw").body("application/octet-stream", bytes);
    let retries = [
        pay(5),
        ship(r#"{"by":"air","boxes":2}"#),
        ship(r#"{"boxes":2,"by":"air"}"#),
        to("/users").form("name=ann&password=hunter2"),
        logo("/uploads", "pixels"),
        raw(OPAQUE),
    ];
    let others = [
        pay(6),
        ship(r#"{"by":"sea","boxes":2}"#),
        to("/users").form("name=ann&password=hunter3"),
        logo("/uploads", "pixelz"),
        raw(b"\0\x01\x03opaque"),
    ];
    let gate = Gate::start(&home, "record", "").await;

    refuses(&gate, &origin, "twin_of_unknown", &retries).await;
    arrives(&gate.client(), &origin, &others).await;
    let with_cookie = retries.clone().map(|retry| retry.header("cookie", format!("session={ORDER}")));
    refuses(&gate, &origin, "twin_of_unknown", &with_cookie).await;
    gate.finish().await;
    let gate = Gate::start(&home, "record", "secret_fields = ['sum', 'by', 'name', 'title']").await;
    refuses(&gate, &origin, "twin_of_unknown", &retries).await;
    gate.finish().await;

    home.run(&["receipts", "verify", "receipts.jsonl", "--key", "key.pem"]).await.exits(0);
    let mut then = json_lines(&home.read("receipts.jsonl"));
    then.pop();
    let now = fleet::receipts(&home).await;
    assert!(now.len() > then.len() && now.starts_with(&then));
}

async fn on_postgres() -> (Postgres, Home) {
    let (database, home) = (Postgres::new().await, fixture("format-2-plans"));
    fs::remove_file(home.path("home/ledger.db")).unwrap();
    database.restore(&home.path("postgres.sql"));
    let home = database.serve(&home);
    (database, home)
}

#[tokio::test]
async fn a_plan_of_format_2_commits_once_on_sqlite() {
    the_plan_commits_once(fixture("format-2-plans")).await;
}

#[tokio::test]
async fn a_plan_of_format_2_commits_once_on_postgres() {
    let (_database, home) = on_postgres().await;
    the_plan_commits_once(home).await;
}

#[tokio::test]
async fn unknown_writes_of_format_2_are_not_sent_again_on_sqlite() {
    the_unknown_writes_stay_closed(fixture("format-2-plans")).await;
}

#[tokio::test]
async fn unknown_writes_of_format_2_are_not_sent_again_on_postgres() {
    let (_database, home) = on_postgres().await;
    the_unknown_writes_stay_closed(home).await;
}
