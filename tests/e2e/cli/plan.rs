//! `writegate plan`, and what a commit does with its plan's file.

use std::{fs, os::unix::fs::symlink};

use crate::support::*;

/// Leaves the plan in `write-gate.json`.
async fn rehearse(home: &Home, requests: &[Request]) -> Done {
    let gate = Gate::run(home, "", &["--keep-going", "--do", WAIT, "--do", "exit 7"]).await;
    for request in requests {
        gate.send(request).await.refused(403, "rehearse");
    }
    gate.finish().await
}

async fn commit(home: &Home, plan: &str) -> Gate {
    let options = ["--mode", "ask", "--ask-timeout", "0", "--keep-going", "--commit", plan, "--do", WAIT];
    Gate::run(home, "", &options).await
}

async fn show(home: &Home) -> String {
    home.run(&["plan", "show", "write-gate.json"]).await.exits(0).stdout.clone()
}

async fn points(home: &Home, plan: &str) -> Vec<Value> {
    home.run(&["plan", "show", plan, "--json"]).await.exits(0).json()["points"].as_array().unwrap().clone()
}

fn id(write: &Value) -> &str {
    write["id"].as_str().unwrap()
}

fn saved(home: &Home, name: &str) -> Value {
    home.read(name).parse().unwrap()
}

fn change(origin: &Origin, product: usize, price: &str) -> Request {
    post(origin.url(&format!("/products/{product}/edit")))
        .form(format!("csrf=t0ken{product}&currency=EUR&price={price}"))
}

#[tokio::test]
async fn thirty_price_changes_get_a_row_each_and_the_wrong_one_is_marked() {
    let ((origin, _), home) = (shop().await, Home::new());
    let price = |product| if product == 17 { "2.79".into() } else { format!("{}.90", product + 10) };
    let changes: Vec<_> = (1..=30).map(|product| change(&origin, product, &price(product))).collect();
    let done = rehearse(&home, &changes).await;
    says(&done.exits(3).stdout, "\nrehearsed: ");
    says(&done.stdout, "writegate plan show write-gate.json");
    says(&home.run(&["report", "--html", "write-gate.json"]).await.stdout, "<h1>Rehearsed</h1>");

    let (text, points) = (show(&home).await, points(&home, "write-gate.json").await);

    println!("{text}");
    assert_eq!(points.len(), 30);
    for (product, point) in (1..).zip(&points) {
        let row = text.lines().find(|line| line.contains(id(point))).unwrap();
        says(row, &format!("/products/{product}/edit "));
        says(row, &price(product));
        assert_eq!(row.contains('!'), product == 17, "{row}");
    }
    has(&points[16], json!({"outliers": [{"name": "price", "why": "is far below the others"}]}));
    assert_eq!(text.matches("EUR").count(), 1);
    says(&text, "*** (may vary)");
    says(&text, "not bound to a user");
    origin.saw_nothing();
}

#[tokio::test]
async fn no_difference_is_hidden_and_text_stays_text() {
    let ((origin, _), home) = (shop().await, Home::new());
    let long = |middle: &str| format!("{0}{middle}{0}", "x".repeat(150));
    let note = |text: &str, count: Value, password: &str| {
        post(origin.url("/notes")).json(json!({"text": text, "count": count, "password": password}))
    };
    let notes = [
        note(&long("one"), json!(1), "first-secret"),
        note(&long("two"), json!("1"), "first-secret"),
        note("\u{1b}[2J\n\u{202e}", json!(1), "other-secret").header("x-tenant", "b"),
        post(origin.url("/notes")).json(json!({"text": "", "password": "first-secret", "admin": true})),
    ];
    rehearse(&home, &notes).await;

    let text = show(&home).await;

    println!("{text}");
    for part in [&long("one"), &long("two"), r"\u{1b}[2J\n\u{202e}"] {
        says(&text, part);
    }
    for odd in
        ["count is unlike", "password is unlike", "x-tenant: is here", "count is missing", "admin is here"]
    {
        says(&text, odd);
    }
    says(&text, "\"1\"");
    let secrets: Vec<_> =
        text.lines().filter_map(|line| line.split_once("*** #")).map(|(_, digest)| digest).collect();
    assert!(secrets[0] == secrets[1] && secrets[1] != secrets[2]);
    assert!(!text.contains(['\u{1b}', '\u{202e}']) && !text.contains("-secret"));
}

#[tokio::test]
async fn ten_thousand_points_are_all_shown_with_their_users() {
    let ((origin, _), home) = (shop().await, Home::new());
    rehearse(&home, &[change(&origin, 1, "5")]).await;
    let mut plan = saved(&home, "write-gate.json");
    let point = |number: usize| {
        let mut point = plan["writes"][0].clone();
        point["id"] = format!("w_{number}").into();
        point["body"]["fields"][2]["name"] = format!("price[{number}]").into();
        point["vary_values"] = json!(["EUR"]);
        if number > 0 {
            point["user"] = json!({"known_by": "sign_in", "name": "ann", "digest": "0"});
        }
        point
    };
    plan["writes"] = (0..10_000).map(point).collect();
    home.write("write-gate.json", plan.to_string());

    let text = show(&home).await;

    assert_eq!(text.lines().filter(|line| line.starts_with("  w_")).count(), 10_000);
    for part in [
        "price[9999]",
        "EUR (may vary)",
        "9999 points are bound to ann",
        "1 point is not bound",
        "1 stands out: w_0",
    ] {
        says(&text, part);
    }
}

#[tokio::test]
async fn a_dropped_point_is_not_sent_and_the_report_stays_true() {
    let ((origin, _), home) = (shop().await, Home::new());
    let changes = [1, 2, 3].map(|product| change(&origin, product, "5"));
    rehearse(&home, &changes).await;
    let (before, all) = (home.read("write-gate.json"), points(&home, "write-gate.json").await);
    symlink("write-gate.json", home.path("link.json")).unwrap();

    says(&home.run(&["plan", "drop", "link.json", id(&all[0]), "w_none"]).await.exits(2).stderr, "w_none");
    assert_eq!(home.read("write-gate.json"), before);
    for (point, left) in [(&all[0], 2), (&all[2], 1)] {
        let done = home.run(&["plan", "drop", "link.json", id(point), "--json"]).await;
        assert_eq!(done.exits(0).json(), json!({"dropped": [id(point)], "left": left}));
    }

    let summary = format!(
        "would send POST {}; not sent; do[1] failed (exit status: 7); 2 points dropped from this plan",
        changes[1].url
    );
    has(&saved(&home, "write-gate.json"), json!({"summary": summary, "coverage": {"complete": false}}));
    let gate = commit(&home, "link.json").await;
    blocked(&gate.client(), &origin, "nobody_to_ask", &[changes[0].clone(), changes[2].clone()]).await;
    arrives(&gate.client(), &origin, &changes[1..2]).await;
}

#[tokio::test]
async fn a_dropped_point_takes_its_repeats_with_it() {
    let ((origin, _), home) = (shop().await, Home::new());
    rehearse(&home, &[change(&origin, 1, "5")]).await;
    let mut plan = saved(&home, "write-gate.json");
    let write = |id: &str, twin: Option<&str>| {
        let mut write = plan["writes"][0].clone();
        (write["id"], write["twin_of"]) = (id.into(), twin.into());
        write
    };
    plan["writes"] =
        json!([write("a", None), write("b", Some("a")), write("c", Some("b")), write("d", None)]);
    home.write("write-gate.json", plan.to_string());

    home.run(&["plan", "drop", "write-gate.json", "a"]).await.exits(0);

    has(&saved(&home, "write-gate.json")["writes"], json!([{"id": "d"}]));
}

#[tokio::test]
async fn a_commit_that_leaves_points_is_incomplete_and_they_can_be_dropped_from_its_report() {
    let ((origin, _), home) = (shop().await, Home::new());
    let changes = [1, 2].map(|product| change(&origin, product, "5"));
    rehearse(&home, &changes).await;
    let gate = commit(&home, "write-gate.json").await;
    arrives(&gate.client(), &origin, &changes[..1]).await;

    let (done, name) = (gate.finish().await, "write-gate.commit.json");

    let report = saved(&home, name);
    assert_eq!(report["outcome"], "succeeded");
    says(
        done.exits(0).stdout.split_once("\nincomplete: ").unwrap().1,
        report["commit"]["rerun"].as_str().unwrap(),
    );
    says(&home.run(&["report", "--html", name]).await.stdout, "<h1>Incomplete</h1>");
    home.run(&["plan", "drop", name, id(&points(&home, name).await[0])]).await.exits(0);
    assert_eq!(points(&home, name).await, [] as [Value; 0]);
    says(saved(&home, name)["summary"].as_str().unwrap(), "1 of 1 commit points passed");
}

#[tokio::test]
async fn a_commit_never_writes_onto_its_plan_under_any_name() {
    let ((origin, _), home) = (shop().await, Home::new());
    rehearse(&home, &[change(&origin, 1, "12")]).await;
    let plan = home.read("write-gate.json");
    fs::hard_link(home.path("write-gate.json"), home.path("hard.json")).unwrap();
    symlink("write-gate.json", home.path("write-gate.commit.json")).unwrap();

    for name in ["write-gate.json", "hard.json", "./write-gate.commit.json"] {
        let gate = commit(&home, name).await;
        blocked(&gate.client(), &origin, "nobody_to_ask", &[change(&origin, 1, "12000")]).await;
        assert_eq!(home.read("write-gate.json"), plan);

        let done = gate.finish().await;

        says(&done.exits(3).stderr, "is the plan, so the report goes to write-gate.commit.commit.json");
        assert_eq!(home.read("write-gate.json"), plan);
        has(&saved(&home, "write-gate.commit.commit.json"), json!({"mode": "ask", "writes": [{}]}));
    }
}
