//! The retry of an unknown write is refused, however it is masked or built anew. Another write is not.

use super::{becomes, in_state};
use crate::support::{body::MIB, *};

pub const ORDER: &str = "3f2b8c1e-7a4d-4e9b-9c55-0d1e2f3a4b5c";

pub fn text(name: &str, value: &str) -> String {
    format!("Content-Disposition: form-data; name=\"{name}\"\r\n\r\n{value}")
}

pub fn typed(name: &str, content_type: &str, value: &str) -> String {
    format!("Content-Type: {content_type}\r\n{}", text(name, value))
}

pub fn file(name: &str, content: &str) -> String {
    let disposition = format!("Content-Disposition: form-data; name=\"{name}\"; filename=\"a.png\"");
    format!("{disposition}\r\nContent-Type: image/png\r\n\r\n{content}")
}

/// The content of a file that is too large for the gate to hold in memory.
pub fn large() -> String {
    "0123456789abcdef".repeat(2 * MIB as usize / 16)
}

fn joined(boundary: &str, parts: &[String]) -> String {
    let parts: String = parts.iter().map(|part| format!("--{boundary}\r\n{part}\r\n")).collect();
    format!("{parts}--{boundary}--\r\n")
}

pub fn multipart(request: Request, boundary: &str, parts: &[String]) -> Request {
    request.body(&format!("multipart/form-data; boundary={boundary}"), joined(boundary, parts))
}

/// The write arrives, and its answer is lost.
async fn lose(gate: &Gate, origin: &Origin, write: &Request) {
    origin.hangs_up(write.url.path());
    gate.send(write).await.failed("answer_lost");
    origin.only();
    origin.answers(write.url.path(), 200, &[], "ok");
}

async fn tells_apart(origin: &Origin, lost: Request, retries: &[Request], others: &[Request]) {
    let gate = Gate::start(&Home::new(), "record", "").await;
    lose(&gate, origin, &lost).await;
    blocked(&gate.client(), origin, "twin_of_unknown", retries).await;
    arrives(&gate.client(), origin, others).await;
}

/// Each write names an order: in a form, in JSON, in its path or in its query.
fn about(origin: &Origin, order: &str) -> [Request; 4] {
    [
        post(origin.url("/pay")).form(format!("order={order}&sum=5")),
        post(origin.url("/refund")).json(json!({"order": order, "sum": 5})),
        post(origin.url(&format!("/orders/{order}/ship"))).form("sum=5"),
        post(origin.url(&format!("/cancel?order={order}&sum=5"))),
    ]
}

fn with_cookie(request: &Request) -> Request {
    request.clone().header("cookie", format!("session={ORDER}"))
}

#[tokio::test]
async fn a_cookie_that_masks_part_of_a_write_does_not_make_it_new() {
    let origin = Origin::new(Wire::Both).await;
    for (write, other) in about(&origin, ORDER).into_iter().zip(about(&origin, &ORDER.replace('3', "4"))) {
        tells_apart(&origin, write.clone(), &[with_cookie(&write), write], &[with_cookie(&other)]).await;
    }
}

#[tokio::test]
async fn a_change_of_secret_fields_does_not_make_it_new() {
    let (origin, secret) = (Origin::new(Wire::Both).await, "secret_fields = ['order', 'sum']");
    for (before, after) in [("", secret), (secret, "")] {
        let (home, writes) = (Home::new(), about(&origin, ORDER));
        let gate = Gate::start(&home, "record", before).await;
        for write in &writes {
            lose(&gate, &origin, write).await;
        }
        gate.finish().await;

        let gate = Gate::start(&home, "record", after).await;

        blocked(&gate.client(), &origin, "twin_of_unknown", &writes).await;
        arrives(&gate.client(), &origin, &about(&origin, &ORDER.replace('3', "4"))).await;
    }
}

#[tokio::test]
async fn json_may_be_built_anew_with_a_new_token() {
    let origin = Origin::new(Wire::Both).await;
    let pay = |body: &str| post(origin.url("/pay")).body("application/json", body);
    let lost = pay(r#"{"csrf":"a","sum":5,"to":{"bank":"x","ids":[1,2]}}"#);
    let retries = [
        pay(r#"{"to":{"ids":[1,2],"bank":"x"},"sum":5,"csrf":"a"}"#),
        pay(r#"{ "csrf": "longer", "sum": 5, "to": {"bank": "\u0078", "ids": [1, 2]} }"#),
        lost.clone().header("x-csrf-token", "new"),
    ];
    let others = [
        pay(r#"{"csrf":"a","sum":6,"to":{"bank":"x","ids":[1,2]}}"#),
        pay(r#"{"csrf":"a","sum":5,"to":{"bank":"x","ids":[2,1]}}"#),
    ];
    tells_apart(&origin, lost, &retries, &others).await;
}

/// `parts` is given a boundary for what it nests, and a value by which two writes differ.
async fn survives_a_new_boundary(parts: impl Fn(&str, &str) -> Vec<String>) {
    let origin = Origin::new(Wire::Both).await;
    let upload = |boundary: &str, value| {
        let parts = [vec![text("csrf_token", boundary)], parts(&format!("inner{boundary}"), value)].concat();
        multipart(post(origin.url("/upload")), boundary, &parts)
    };
    let retries = [upload("two", "a"), upload("----a-much-longer-boundary", "a")];
    tells_apart(&origin, upload("one", "a"), &retries, &[upload("two", "b")]).await;
}

#[tokio::test]
async fn a_new_boundary_round_typed_parts() {
    survives_a_new_boundary(|_, value| {
        let data = json!({"title": value}).to_string();
        vec![typed("note", "text/plain; charset=ISO-8859-1", "x"), typed("data", "application/json", &data)]
    })
    .await;
}

#[tokio::test]
async fn a_new_boundary_round_nested_parts() {
    survives_a_new_boundary(|inner, value| {
        let part = format!("Content-Disposition: file; filename=\"a.txt\"\r\n\r\n{value}");
        vec![typed("files", &format!("multipart/mixed; boundary={inner}"), &joined(inner, &[part]))]
    })
    .await;
}

#[tokio::test]
async fn a_new_boundary_round_a_large_file() {
    survives_a_new_boundary(|_, value| vec![file("file", &(large() + value))]).await;
}

#[tokio::test]
async fn a_new_boundary_round_very_many_fields() {
    survives_a_new_boundary(|_, value| {
        (0..1500).map(|n| text(&format!("f{n}"), if n == 1499 { value } else { "x" })).collect()
    })
    .await;
}

#[cfg(unix)]
#[tokio::test]
async fn another_home_on_the_same_database_refuses_the_retry() {
    let (database, origin) = (Postgres::new().await, Origin::new(Wire::Both).await);
    let (here, there) = (database.home(), database.home());
    let (first, second) = (Gate::start(&here, "record", "").await, Gate::start(&there, "record", "").await);
    assert_ne!(here.read("home/keys/digest.key"), there.read("home/keys/digest.key"));
    let writes = |order: &str, boundary| {
        let upload = multipart(post(origin.url("/upload")), boundary, &[text("for", order), file("f", "x")]);
        let user = post(origin.url("/users")).form(format!("csrf={boundary}&for={order}&password=hunter2"));
        let blob = post(origin.url("/blob")).body("application/octet-stream", format!("\0{order}"));
        [&about(&origin, order)[..], &[upload, user, blob]].concat()
    };
    for write in writes(ORDER, "one") {
        lose(&first, &origin, &write).await;
    }

    let retries = writes(ORDER, "two");
    blocked(&second.client(), &origin, "twin_of_unknown", &retries).await;
    arrives(&second.client(), &origin, &writes("17", "two")).await;
    blocked(&second.client(), &origin, "twin_of_unknown", &Vec::from_iter(retries.iter().map(with_cookie)))
        .await;
}

/// The client declares the whole of `upload`, and breaks off after three quarters of it.
async fn is_cancelled(origin: &Origin, upload: Request, retries: &[Request], others: &[Request]) {
    let home = Home::new();
    let (gate, (feed, body)) = (Gate::start(&home, "record", "").await, body::fed());
    let (start, length) = (upload.body.slice(..upload.body.len() / 4 * 3), upload.body.len().to_string());
    let _sent =
        gate.client().open(&origin.url("/")).await.start(upload.header("content-length", length), body);
    feed.data(start);
    origin.sees("the start", |seen| seen.size > 0).await;
    let id = in_state(&home, "sending").remove(0);
    feed.break_off();
    becomes(&home, &id, "unknown").await;
    origin.sees("the upload to break off", |seen| seen.whole == Some(false)).await;
    origin.only();

    blocked(&gate.client(), origin, "twin_of_unknown", retries).await;
    arrives(&gate.client(), origin, others).await;
}

#[tokio::test]
async fn a_cancelled_upload_blocks_its_own_retry_alone() {
    let origin = Origin::new(Wire::H1).await;
    let upload = |content: String| post(origin.url("/upload")).body("application/octet-stream", content);
    let others = [upload(large() + "x"), upload(large().replacen('0', "x", 1)), upload("small".into())];
    is_cancelled(&origin, upload(large()), &[upload(large())], &others).await;
}

#[tokio::test]
async fn a_cancelled_form_blocks_its_own_retry_alone() {
    let origin = Origin::new(Wire::H1).await;
    let upload = |boundary, title, content: String| {
        let parts = [text("csrf_token", boundary), text("title", title), file("file", &content)];
        multipart(post(origin.url("/upload")), boundary, &parts)
    };
    let retries = [upload("one", "a", large()), upload("another", "a", large())];
    let others = [
        upload("one", "b", large()),
        upload("one", "a", large().replacen('0', "x", 1)),
        upload("one", "a", large() + &"x".repeat(100_000)),
        upload("one", "a", "small".into()),
    ];
    is_cancelled(&origin, upload("one", "a", large()), &retries, &others).await;
}
