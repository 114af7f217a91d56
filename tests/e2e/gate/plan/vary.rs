//! What a plan must send: the same write with new tokens, boundaries, timestamps and ids.

use std::time::{SystemTime, UNIX_EPOCH};

use super::*;

const IDS: [&str; 4] = [
    "88274fc0-0e53-412a-9b48-ea7d3a8303f0",
    "68f2e428-8f23-43b7-a66a-95b2fd2576b4",
    "7b0c5e1a-93d4-4f6b-8a21-5c9e0d7f3b64",
    "0d1e7c55-2b6a-4c09-b3f8-91a4e6d2c870",
];

fn now() -> u128 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis()
}

/// Rehearses both, and learns from the second what varies in the first.
async fn learn(home: &Home, first: &[Request], second: &[Request]) -> Value {
    home.write("other.json", plan(home, second).await.to_string());
    plan(home, first).await;
    told(home, &["plan", "learn", "plan.json", "other.json"]).await
}

#[tokio::test]
async fn the_tokens_of_frameworks_may_be_new() {
    let (origin, home) = (Origin::new(Wire::Both).await, Home::new());
    let names = ["wpEditToken", "_ajax_nonce", "_inline_edit", "form_key", "atl_token", "Jenkins-Crumb"];
    let saves =
        |token: &str| names.map(|name| post(origin.url("/save")).form(format!("title=A&{name}={token}")));
    plan(&home, &saves("ddc0c4a3c0")).await;
    arrives(&commit(&home).await.client(), &origin, &saves("0b1c2d3e4f")).await;
}

#[tokio::test]
async fn a_field_named_token_may_be_new_only_if_the_sites_page_issued_it() {
    let (origin, home) = (Origin::new(Wire::Both).await, Home::new());
    let save = |token: &str| [post(origin.url("/save")).form(format!("title=A&token={token}"))];
    let open = async |gate: &Gate, tokens: &[&str]| {
        let form =
            |token| format!("<form><input name=title><input type=hidden name=token value='{token}'></form>");
        origin.answers(
            "/edit",
            200,
            &[("content-type", "text/html")],
            &String::from_iter(tokens.iter().map(form)),
        );
        assert_eq!(gate.send(&get(origin.url("/edit"))).await.status, 200);
        origin.take();
    };
    let gate = Gate::start(&home, "rehearse", "").await;
    open(&gate, &["ddc0c4a3c0ddc0c4"]).await;
    gate.send(&save("ddc0c4a3c0ddc0c4")[0]).await;
    keep(&home, gate.finish().await.json());

    let gate = commit(&home).await;
    blocked(&gate.client(), &origin, "nobody_to_ask", &save("0b1c2d3e4f5a6b7c")).await;
    // A list of keys to revoke has a form for each, and there the value says which.
    open(&gate, &["0b1c2d3e4f5a6b7c", "9f8e7d6c5b4a3f2e"]).await;
    blocked(&gate.client(), &origin, "nobody_to_ask", &save("0b1c2d3e4f5a6b7c")).await;
    open(&gate, &["0b1c2d3e4f5a6b7c"]).await;
    arrives(&gate.client(), &origin, &save("0b1c2d3e4f5a6b7c")).await;
}

#[tokio::test]
async fn a_boundary_a_bare_timestamp_and_a_token_among_many_fields_may_be_new() {
    let (origin, home) = (Origin::new(Wire::Both).await, Home::new());
    let writes = |boundary: &str, time: u128, token: &str| {
        let multipart = |kind: &str, head: &str| {
            let body = format!(
                "--{boundary}\r\n{head}Content-Type: application/json\r\n\r\n{{\"a\":1}}\r\n--{boundary}--\r\n"
            );
            post(origin.url("/parts")).body(&format!("multipart/{kind}; boundary={boundary}"), body)
        };
        let many = "a=1&".repeat(1500);
        [
            multipart("form-data", "Content-Disposition: form-data; name=\"meta\"\r\n"),
            multipart("mixed", ""),
            post(origin.url(&format!("/save?{time}"))).form("a=1"),
            post(origin.url("/first")).form(format!("csrf_token={token}&{many}z=1")),
            post(origin.url("/last")).form(format!("{many}csrf_token={token}")),
        ]
    };
    plan(&home, &writes("one", now(), "ddc0c4a3c0")).await;
    arrives(&commit(&home).await.client(), &origin, &writes("another", now() + 1, "0b1c2d3e4f")).await;
}

/// An id in the path, in JSON in a string and in a second write, beside a random key and a timestamp.
fn draft(origin: &Origin, ids: [&str; 3], key: &str, time: u128, title: &str) -> [Request; 2] {
    let doc = json!({"id": ids[1], "blocks": [{"key": key, "text": title}]}).to_string();
    [
        post(origin.url(&format!("/drafts/{}", ids[0]))).json(json!({"doc": doc, "modified": time})),
        post(origin.url("/publish")).json(json!({"draft": ids[2]})),
    ]
}

#[tokio::test]
async fn what_two_rehearsals_differ_in_may_vary_but_keeps_its_form() {
    let (origin, home) = (Origin::new(Wire::Both).await, Home::new());
    let run = |id: usize, key, title| draft(&origin, [IDS[id]; 3], key, now() + id as u128, title);
    let learnt = learn(&home, &run(0, "3k9fa", "Pick"), &run(1, "d01vq", "Pick")).await;
    has(&learnt, json!({"points": [{"varies": [":path", "doc", "modified"]}, {"varies": ["draft"]}]}));

    let (gate, [save, publish]) = (commit(&home).await, run(2, "x7c2m", "Pick"));
    let [split, _] = draft(&origin, [IDS[2], IDS[3], IDS[2]], "x7c2m", now(), "Pick");
    let [backdated, _] = draft(&origin, [IDS[2]; 3], "x7c2m", now() - 86_400_000, "Pick");
    let [named, _] = draft(&origin, ["admin"; 3], "x7c2m", now(), "Pick");
    let [retitled, _] = run(2, "x7c2m", "Burn");
    blocked(&gate.client(), &origin, "nobody_to_ask", &[split, backdated, named, retitled]).await;
    arrives(&gate.client(), &origin, &[save]).await;
    blocked(&gate.client(), &origin, "nobody_to_ask", &run(3, "x7c2m", "Pick")[1..]).await;
    arrives(&gate.client(), &origin, &[publish]).await;
}

#[tokio::test]
async fn the_rules_that_learning_prints_keep_it_for_a_later_plan() {
    let (origin, home) = (Origin::new(Wire::Both).await, Home::new());
    let run = |id: usize, key, title| draft(&origin, [IDS[id]; 3], key, now() + id as u128, title);
    let learnt = learn(&home, &run(0, "3k9fa", "Pick"), &run(1, "d01vq", "Pick")).await;
    plan(&home, &run(2, "p4w8e", "Prune")).await;
    let later = run(3, "x7c2m", "Prune");

    let gate = commit(&home).await;
    blocked(&gate.client(), &origin, "nobody_to_ask", &later).await;
    says(&gate.finish().await.writes()[1]["plan"]["remedies"].to_string(), "writegate plan learn");

    let rules = learnt["rules"].as_str().unwrap();
    let gate = asking(&home, rules, &["--commit", "plan.json", "--ask-timeout", "0"]).await;
    blocked(&gate.client(), &origin, "nobody_to_ask", &run(3, "x7c2m", "Burn")[..1]).await;
    arrives(&gate.client(), &origin, &later).await;
}

#[tokio::test]
async fn in_a_long_document_or_a_sentence_only_the_generated_parts_vary() {
    let (origin, home) = (Origin::new(Wire::Both).await, Home::new());
    let save = |id: usize, end: &str, length: usize| {
        let doc = json!([{"key": IDS[id], "text": "a".repeat(length)}, {"key": IDS[id], "text": end}]);
        let encoded: String = form_urlencoded::byte_serialize(doc.to_string().as_bytes()).collect();
        [
            post(origin.url("/form")).form(format!("csrf_token=ddc0c4a3c{id}&doc={encoded}")),
            post(origin.url("/json")).json(json!({"password": "hunter2", "doc": doc.to_string()})),
            post(origin.url("/note")).form(format!("note={end}+as+{}", IDS[id])),
        ]
    };
    let learnt = learn(&home, &save(0, "keep", 5000), &save(1, "keep", 5000)).await;
    let (rules, options) =
        (learnt["rules"].as_str().unwrap(), ["--commit", "plan.json", "--ask-timeout", "0"]);

    for rules in ["", rules] {
        let gate = asking(&home, rules, &options).await;
        blocked(&gate.client(), &origin, "nobody_to_ask", &save(2, "burn", 5000)).await;
        arrives(&gate.client(), &origin, &save(2, "keep", 5000)).await;
        plan(&home, &save(3, "keep", 5000)).await;
    }

    // Past the text that a report keeps, nothing can show that the rest is the same.
    plan(&home, &save(0, "keep", 100_000)).await;
    let gate = asking(&home, rules, &options).await;
    blocked(&gate.client(), &origin, "nobody_to_ask", &save(2, "burn", 100_000)[..2]).await;
}

#[tokio::test]
async fn nothing_is_learnt_of_a_pair_that_differs_in_real_data_or_of_one_run() {
    let (origin, home) = (Origin::new(Wire::Both).await, Home::new());
    let pay = |id: usize, sum: u32| [post(origin.url("/pay")).json(json!({"id": IDS[id], "sum": sum}))];

    let learnt = learn(&home, &pay(0, 12), &pay(1, 12_000)).await;

    has(&learnt, json!({"points": [{"varies": [], "differs": ["sum: 12 and 12000"]}], "rules": ""}));
    let others = [pay(0, 12_000), pay(2, 12)].concat();
    blocked(&commit(&home).await.client(), &origin, "nobody_to_ask", &others).await;
    says(&home.run(&["plan", "learn", "plan.json", "plan.json"]).await.exits(2).stderr, "the same run");
}

#[tokio::test]
async fn three_hundred_planned_writes_go_at_once() {
    let (origin, home) = (Origin::new(Wire::Both).await, Home::new());
    let saves = Vec::from_iter((0..300).map(|row| post(origin.url("/save")).form(format!("row={row}"))));
    plan(&home, &saves).await;

    let gate = asking(&home, "", &["--commit", "plan.json"]).await;
    let replies = futures_util::future::join_all(saves.iter().map(|save| gate.send(save))).await;

    replies.iter().for_each(Reply::ok);
    assert_eq!(origin.take().len(), 300);
}
