//! What a rule can see of a body, and what a report lists of one. Past a limit it is no read.

use super::Trial;
use crate::support::{body::MIB, *};

const FIND: &str = r#"{"op":"find"}"#;

/// Under this `reads` rule the first request passes, and the second is blocked and reported.
async fn only_the_first_is_a_read(reads: &str, make: impl Fn(Request) -> [Request; 2]) {
    let (origin, trial) =
        (Origin::new(Wire::Plain).await, Trial::new("rehearse", &rule("reads", reads)).await);
    let [below, above] = make(post(origin.url("/api")));
    let size = above.body.len();
    trial
        .run(async |client| {
            arrives(&client, &origin, &[below]).await;
            blocked(&client, &origin, "rehearse", &[above]).await;
        })
        .await;
    has(&trial.report().await, json!({"writes": [{"state": "blocked", "body": {"size": size}}]}));
}

async fn only_the_first_is_a_find(bodies: [String; 2]) {
    let make = |to: Request| bodies.clone().map(|body| to.clone().body("application/json", body));
    only_the_first_is_a_read("path = '/api'\nfields = { op = 'find' }", make).await;
}

fn nested(depth: usize) -> String {
    format!(r#"{{"op":"find","a":{}1{}}}"#, "[".repeat(depth - 1), "]".repeat(depth - 1))
}

fn wide(fields: usize) -> String {
    format!(r#"{{"op":"find","a":[{}1]}}"#, "1,".repeat(fields - 2))
}

/// `FIND` in zstd, followed by runs of spaces up to `size`.
fn packed(size: u64) -> Vec<u8> {
    let block = |size: u64, kind: u64| (size << 3 | kind << 1).to_le_bytes()[..3].to_vec();
    let mut left = size - FIND.len() as u64;
    let mut frame = [b"\x28\xB5\x2F\xFD\x00\x38", &block(FIND.len() as u64, 0)[..], FIND.as_bytes()].concat();
    while left > 0 {
        let run = left.min(128 << 10);
        frame.extend(block(run, 1));
        frame.push(b' ');
        left -= run;
    }
    // An empty last block.
    frame.extend([1, 0, 0]);
    frame
}

#[tokio::test]
async fn a_rule_sees_a_body_of_one_mebibyte() {
    only_the_first_is_a_find(
        [1 << 20, 16 << 20].map(|size| FIND.to_owned() + &" ".repeat(size - FIND.len())),
    )
    .await;
}

#[tokio::test]
async fn a_rule_sees_json_127_levels_deep() {
    only_the_first_is_a_find([127, 500_000].map(nested)).await;
}

#[tokio::test]
async fn a_rule_sees_as_many_fields_as_fit_its_budget() {
    only_the_first_is_a_find([140_000, 500_000].map(wide)).await;
}

#[tokio::test]
async fn a_rule_sees_graphql_200_levels_deep() {
    let query = |depth| json!({"query": "{a".repeat(depth) + &"}".repeat(depth)});
    let make = |to: Request| [199, 100_000].map(|depth| to.clone().json(query(depth)));
    only_the_first_is_a_read("path = '/api'\nprotocol = 'graphql'", make).await;
}

#[tokio::test]
async fn one_mebibyte_is_decompressed() {
    let make = |to: Request| {
        let to = to.header("content-encoding", "zstd");
        [MIB, 16_384 * MIB].map(|size| to.clone().body("application/json", packed(size)))
    };
    only_the_first_is_a_read("path = '/api'\nfields = { op = 'find' }", make).await;
}

#[tokio::test]
async fn a_report_lists_a_thousand_fields_64_levels_deep_and_says_when_there_is_more() {
    let (origin, trial) = (Origin::new(Wire::Plain).await, Trial::new("record", "").await);
    let bodies = [wide(1000), wide(2_000_000), nested(64), nested(2_000_000)];
    trial
        .run(async |client| {
            for body in &bodies {
                client.send(&post(origin.url("/save")).body("application/json", &**body)).await.ok();
                assert_eq!(origin.only().size, body.len() as u64);
            }
        })
        .await;

    let report = trial.report().await;
    let listed = |write: &Value| {
        (write["body"]["fields"].as_array().unwrap().len(), write["body"]["fields_cut"] == true)
    };
    let listed: Vec<_> = report["writes"].as_array().unwrap().iter().map(listed).collect();
    assert_eq!(listed, [(1000, false), (1000, true), (2, false), (1, true)]);
}
