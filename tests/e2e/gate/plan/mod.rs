//! A rehearsal's report is a plan: each of its writes may be sent once, and no other.

mod exact;
mod user;
mod vary;

use super::{Held, asking, told};
use crate::support::*;

/// Rehearses `writes`, and leaves the report in `plan.json`.
async fn plan(home: &Home, writes: &[Request]) -> Value {
    let gate = Gate::start(home, "rehearse", "").await;
    for write in writes {
        assert_eq!(gate.send(write).await.status, 403);
    }
    keep(home, gate.finish().await.exits(3).json())
}

fn keep(home: &Home, report: Value) -> Value {
    home.write("plan.json", report.to_string());
    report
}

/// Commits `plan.json`, with nobody to ask.
async fn commit(home: &Home) -> Gate {
    asking(home, "", &["--commit", "plan.json", "--ask-timeout", "0"]).await
}

fn points(states: &[&str], rerun_safe: bool) -> Value {
    json!({"points": Vec::from_iter(states.iter().map(|state| json!({"state": state}))), "rerun_safe": rerun_safe})
}

/// Shows that none of `others` is sent, each for a difference in these words, and that `same` is.
async fn tells_apart(origin: &Origin, planned: Request, same: Request, others: &[(Request, &str)]) {
    let home = Home::new();
    plan(&home, &[planned]).await;
    let gate = commit(&home).await;

    let requests: Vec<_> = others.iter().map(|(request, _)| request.clone()).collect();
    blocked(&gate.client(), origin, "nobody_to_ask", &requests).await;
    arrives(&gate.client(), origin, &[same]).await;

    let done = gate.finish().await;
    for (write, (_, words)) in done.writes().iter().zip(others) {
        says(&write["plan"]["differences"].to_string().replace("\\\"", "'"), words);
    }
    has(&done.writes()[others.len()], json!({"state": "sent", "reason": "plan", "plan": {"used": true}}));
    has(&done.json()["commit"], points(&["passed"], false));
    assert!(!done.output().contains("hunter"), "a secret is in the report");
}

#[tokio::test]
async fn method_url_and_every_field_must_be_the_same() {
    let (origin, elsewhere) = (Origin::new(Wire::Both).await, "/rows/2?v=1");
    let (url, form) = (origin.url("/rows/1?v=1"), "city=Ely&tag=a&tag=b&password=hunter2");
    let edit = |from: &str, to: &str| post(&url).form(form.replace(from, to));
    let others = [
        (request("PUT", &url).form(form), "method is 'PUT'"),
        (post(origin.url(elsewhere)).form(form), "/rows/2"),
        (post(origin.url_at("localhost", "/rows/1?v=1")).form(form), "nothing like it"),
        (post(origin.url("/rows/1?v=2")).form(form), "query v is '2', and the plan has '1'"),
        (post(origin.url("/rows/1")).form(form), "query v is missing"),
        (edit("Ely", "Rye"), "field city is 'Rye', and the plan has 'Ely'"),
        (edit("city=Ely&", ""), "field city is missing"),
        (edit("Ely", "Ely&admin=1"), "field admin is '1', and the plan has none"),
        (edit("Ely", "Ely&city=Ely"), "field city"),
        (edit("tag=a&tag=b", "tag=b&tag=a"), "field tag"),
        (edit("hunter2", "hunter3"), "field password differs"),
        (post(&url).form(form).header("x-http-method-override", "DELETE"), "header x-http-method-override"),
        (post(&url).body("text/plain", form), "header content-type"),
    ];
    tells_apart(&origin, post(&url).form(form), post(&url).form(form), &others).await;
}

#[tokio::test]
async fn json_is_compared_by_type_shape_and_every_digit() {
    let origin = Origin::new(Wire::Both).await;
    let (long, planned) =
        ("x".repeat(100_000), r#"{"id":9007199254740992,"to":{"a":1},"l":[],"text":"LONG."}"#);
    let edit = |from: &str, to: &str| {
        post(origin.url("/rows")).body("application/json", planned.replace(from, to).replace("LONG", &long))
    };
    let others = [
        (edit("992", "993"), "field id"),
        (edit(":1}", r#":"1"}"#), "field to.a is '1', and the plan has 1"),
        (edit("LONG.", "LONG!"), "field text differs"),
        (edit("[]", "{}"), "field l"),
        (edit(r#""l":[],"#, ""), "field l"),
        (edit(r#""to":{"a":1}"#, r#""to.a":1"#), ""),
        (edit(r#"."}"#, r#"."} {"id":1}"#), ""),
    ];
    tells_apart(&origin, edit("", ""), edit("", ""), &others).await;
}

#[tokio::test]
async fn a_difference_late_in_a_long_value_is_the_part_that_is_quoted() {
    let origin = Origin::new(Wire::Both).await;
    let note = |end: &str| post(origin.url("/notes")).form(format!("text={}{end}", "a".repeat(500)));
    tells_apart(&origin, note("keep"), note("keep"), &[(note("burn"), "aaburn', and the plan has '…aa")])
        .await;
}

#[tokio::test]
async fn a_file_is_compared_by_name_and_content_whatever_the_boundary() {
    let origin = Origin::new(Wire::Both).await;
    let file = |boundary: &str, name: &str, end: &str| {
        let head = format!("Content-Disposition: form-data; name=\"doc\"; filename=\"{name}\"");
        let body =
            format!("--{boundary}\r\n{head}\r\n\r\n{}{end}\r\n--{boundary}--\r\n", "x".repeat(200_000));
        post(origin.url("/files")).body(&format!("multipart/form-data; boundary={boundary}"), body)
    };
    let others = [(file("one", "a.txt", "!"), "field doc differs"), (file("one", "b.txt", "."), "b.txt")];
    tells_apart(&origin, file("one", "a.txt", "."), file("two", "a.txt", "."), &others).await;
}

#[tokio::test]
async fn a_body_that_its_fields_do_not_account_for_is_compared_whole() {
    let origin = Origin::new(Wire::Both).await;
    let blob = |last: u8| post(origin.url("/blob")).body("application/octet-stream", [0, 255, last]);
    tells_apart(&origin, blob(1), blob(1), &[(blob(2), "body differs")]).await;
    let many = |last: u8| post(origin.url("/many")).form(format!("{}z={last}", "a=1&".repeat(1500)));
    tells_apart(&origin, many(1), many(1), &[(many(2), "body differs")]).await;
}

#[tokio::test]
async fn only_the_names_under_the_plans_vary_may_differ() {
    let ((origin, _), home) = (shop().await, Home::new());
    let save = |body: &str| post(origin.url("/save")).form(body);
    let mut report = plan(&home, &[save("title=A&at=1&csrf_token=a")]).await;
    assert_eq!(report["writes"][0]["vary"], json!(["csrf_token"]));
    let later = [save("title=A&at=2&csrf_token=b")];
    blocked(&commit(&home).await.client(), &origin, "nobody_to_ask", &later).await;

    report["writes"][0]["vary"] = json!(["csrf_token", "at"]);
    keep(&home, report);

    let gate = commit(&home).await;
    let others = [save("title=B&at=2&csrf_token=b"), save("title=A&at=1&csrf_token=a&xsrf=c")];
    blocked(&gate.client(), &origin, "nobody_to_ask", &others).await;
    arrives(&gate.client(), &origin, &later).await;
}

#[tokio::test]
async fn each_point_is_used_once_also_by_runs_that_race() {
    let ((origin, save), home) = (shop().await, Home::new());
    plan(&home, &["1", "2"].map(|key| save.clone().header("idempotency-key", key))).await;
    let gates = [commit(&home).await, commit(&home).await];

    futures_util::future::join_all(gates.iter().cycle().take(8).map(|gate| gate.send(&save))).await;

    assert_eq!(origin.take().len(), 2);
    let again = commit(&home).await;
    blocked(&again.client(), &origin, "nobody_to_ask", std::slice::from_ref(&save)).await;
    let report = keep(&home, again.finish().await.exits(3).json());
    has(&report["commit"], points(&["used_before"; 2], false));
    // Nor does the refused repeat become a point of the new report.
    blocked(&commit(&home).await.client(), &origin, "nobody_to_ask", &[save]).await;
}

#[tokio::test]
async fn the_new_report_is_a_plan_of_what_is_left() {
    let ((origin, _), home) = (shop().await, Home::new());
    let [first, second, third] = ["/1", "/2", "/3"].map(|path| [post(origin.url(path)).form("a=1")]);
    plan(&home, &[first.clone(), second.clone()].concat()).await;
    let idle = keep(&home, commit(&home).await.finish().await.json());
    has(&idle["commit"], points(&["not_reached"; 2], true));

    let gate = commit(&home).await;
    arrives(&gate.client(), &origin, &first).await;
    blocked(&gate.client(), &origin, "nobody_to_ask", &third).await;
    let report = keep(&home, gate.finish().await.exits(3).json());
    has(&report["commit"], points(&["passed", "not_reached"], false));
    assert_eq!(report["commit"]["points"][0]["write"], report["writes"][0]["id"]);

    let gate = commit(&home).await;
    arrives(&gate.client(), &origin, &[third, second].concat()).await;
    blocked(&gate.client(), &origin, "nobody_to_ask", &first).await;
    has(&gate.finish().await.json()["commit"], points(&["passed"; 2], false));
}

#[tokio::test]
async fn a_point_is_given_back_only_if_its_write_had_no_effect() {
    let (yes, no) = ("--applied", "--not-applied");
    for (outcomes, is_given_back) in
        [(&[yes][..], false), (&[no], true), (&[no, yes], false), (&[yes, no], true)]
    {
        let ((origin, save), home) = (shop().await, Home::new());
        plan(&home, std::slice::from_ref(&save)).await;
        origin.hangs_up("/save");
        let gate = commit(&home).await;
        let lost = gate.send(&save).await;
        has(&gate.finish().await.exits(3).json()["commit"], points(&["unknown"], false));
        origin.only();

        told(&home, &["resolve", lost.header("writegate-id"), outcomes[0]]).await;
        for outcome in &outcomes[1..] {
            told(&home, &["resolve", lost.header("writegate-id"), outcome, "--correct"]).await;
        }

        commit(&home).await.send(&save).await;
        assert_eq!(origin.take().len(), usize::from(is_given_back));
    }

    let ((_held, address), home) = (closed_port(), Home::new());
    let save = post(format!("http://{address}/save")).form("a=1");
    plan(&home, std::slice::from_ref(&save)).await;
    let gate = commit(&home).await;
    for _ in 0..2 {
        gate.send(&save).await.failed("origin_unreachable");
    }
    has(&gate.finish().await.exits(3).json()["commit"], points(&["not_reached"], true));
}

#[tokio::test]
async fn another_write_asks_and_so_does_a_planned_one_under_an_ask_rule() {
    let ((origin, save), home) = (shop().await, Home::new());
    let pay = post(origin.url("/pay")).form("sum=5");
    plan(&home, &[save, pay.clone()]).await;
    let gate = asking(&home, &rule("ask", "path = '/pay'"), &["--commit", "plan.json"]).await;

    let other = Held::new(&home, &gate.client(), &post(origin.url("/save")).form("title=Old")).await;
    let planned = Held::new(&home, &gate.client(), &pay).await;

    says(&home.run(&["pending"]).await.exits(0).stdout, r#"field title is "Old", and the plan has "New""#);
    other.rule("deny").await.refused(403, "denied");
    origin.saw_nothing();
    planned.rule("approve").await.ok();
    origin.only();
    commit(&home).await.send(&pay).await.refused(403, "nobody_to_ask");
    origin.saw_nothing();
    // Approved by hand, it is done all the same, and the new report must not plan it again.
    has(&keep(&home, gate.finish().await.json())["commit"], points(&["not_reached", "passed"], false));
    blocked(&commit(&home).await.client(), &origin, "nobody_to_ask", &[pay]).await;
}

#[tokio::test]
async fn committing_takes_an_approver_mode_ask_and_a_report() {
    let ((origin, save), daemon) = (shop().await, Daemon::new().await);
    let (home, ann) = (&daemon.home, daemon.agent("ann").await);
    let report = plan(home, std::slice::from_ref(&save)).await;
    let run = async |home: &Home, mode, plan| {
        home.run(&["run", "--no-browser", "--mode", mode, "--commit", plan, "--do", "touch ran"]).await
    };
    home.write("other.json", "{}");

    says(
        &run(&home.with("WRITEGATE_TOKEN", &ann.token), "ask", "plan.json").await.exits(1).stderr,
        "approver",
    );
    let open = json!({"mode": "ask", "no_browser": true, "commit": report});
    says(&ann.post("/v1/sessions", open).await.problem(403, "forbidden"), "approver");
    for mode in ["off", "record", "rehearse"] {
        says(&run(home, mode, "plan.json").await.exits(2).stderr, "ask");
    }
    for file in ["other.json", "missing.json"] {
        says(&run(home, "ask", file).await.exits(2).stderr, file);
    }

    assert!(!home.has("ran"));
    let session = daemon.open_with("", &["--no-browser", "--mode", "ask", "--commit", "plan.json"]).await;
    arrives(&session.client(), &origin, &[save]).await;
}
