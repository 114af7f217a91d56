//! What a CI job needs of a run: its exit code, and its report as JUnit XML and as Markdown.

use super::curl;
use crate::support::*;

async fn run(home: &Home, options: &[&str], scripts: &[&str]) -> Done {
    let (policy, steps) = (home.policy(""), scripts.iter().flat_map(|script| ["--do", script]));
    let start = ["run", "--no-browser", "--policy", &policy];
    home.run(&[&start, options, &Vec::from_iter(steps)].concat()).await
}

fn report(home: &Home) -> Value {
    home.read("write-gate.json").parse().unwrap()
}

#[tokio::test]
async fn the_exit_code_can_be_the_last_operations_own() {
    let ((origin, _), home) = (shop().await, Home::new());
    let (write, own) = (curl(&origin.url("/save")), ["--exit-code", "command"]);
    for (last, code) in [("true", 0), ("exit 7", 7), ("exit 3", 3), ("kill -TERM $$", 143)] {
        run(&home, &own, &[&write, last]).await.exits(code);
        let operations = json!([{"name": "do[0]", "exit_code": 0}, {"name": "do[1]", "exit_code": code}]);
        has(&report(&home), json!({"operations": operations, "outcome": "partially_succeeded"}));
    }
    run(&home, &own, &["exit 5", "true"]).await.exits(5);
    has(&report(&home), json!({"operations": [{"exit_code": 5}], "not_run": ["do[1]"]}));
    run(&home, &[&own[..], &["--", "./missing"]].concat(), &[]).await.exits(1);
    has(&report(&home)["operations"], json!([{"name": "do[0]", "exit_code": null}]));

    run(&home, &["--keep-going"], &[&format!("{write}; exit 7")]).await.exits(3);
    has(&report(&home)["operations"], json!([{"exit_code": 7}]));
    origin.saw_nothing();
}

#[tokio::test]
async fn a_lost_gate_outranks_the_operations_code() {
    let daemon = Daemon::new().await;
    let script = format!("kill -KILL {}", daemon.process.child.id().unwrap());
    run(&daemon.home.with("WRITEGATE_URL", &daemon.url), &["--exit-code", "command"], &[&script])
        .await
        .exits(4);
}

#[tokio::test]
async fn required_coverage_turns_only_a_0_into_a_1() {
    let ((origin, _), home) = (shop().await, Home::new());
    let required = ["--exit-code", "command", "--require-coverage"];
    run(&home, &required, &[&curl(&origin.url("/save"))]).await.exits(0);
    run(&home, &[], &["true"]).await.exits(0);
    says(&run(&home, &required[2..], &["true"]).await.exits(1).output(), "--proxy-env");
    run(&home, &required, &["exit 7"]).await.exits(7);
}

#[tokio::test]
async fn a_missing_double_dash_is_named() {
    let home = Home::new();
    for words in [
        &["run", "--no-browser", "node", "edit.mjs"][..],
        &["mcp", "node"],
        &["session", "do", "s_1", "node"],
    ] {
        says(&home.run(words).await.exits(2).stderr, "`--` is missing before the program: write `-- node …`");
    }
    for words in [&["run", "--no-brwser"][..], &["pending", "node"]] {
        assert!(!home.run(words).await.exits(2).stderr.contains("is missing"));
    }
}

const HOSTILE: &str = "a|b `@octocat` <img src=x> ]]> \u{1b}[2J \u{ffff}\n# [x](y)";

#[tokio::test]
async fn junit_has_a_case_for_each_write_and_keeps_text_as_text() {
    let (origin, home) = (Origin::new(Wire::Both).await, Home::new());
    origin.answers("/broken", 500, &[], "");
    origin.hangs_up("/lost");
    for (mode, failures) in [("rehearse", vec![]), ("record", vec!["2. POST /broken", "3. POST /lost"])] {
        let gate = Gate::start(&home, mode, "").await;
        for path in ["/save", "/broken", "/lost"] {
            gate.send(&post(origin.url(path)).json(json!({"note": HOSTILE}))).await;
        }
        gate.finish().await;
        let xml = home.run(&["report", "write-gate.json", "--junit"]).await.exits(0).stdout.clone();
        let xml = roxmltree::Document::parse(&xml).unwrap();
        let all = |name| xml.descendants().filter(move |node| node.has_tag_name(name));
        let name = |failure: roxmltree::Node| {
            failure.parent()?.attribute("name").map(|it| it.replace(&origin.url(""), ""))
        };
        assert_eq!(Vec::from_iter(all("failure").filter_map(name)), failures);
        let suite = all("testsuite").next().unwrap();
        assert_eq!((suite.attribute("tests"), all("testcase").count()), (Some("6"), 6));
        assert_eq!(suite.attribute("failures").unwrap(), failures.len().to_string());
        says(
            all("system-out").next_back().unwrap().text().unwrap(),
            "note = a|b `@octocat` <img src=x> ]]> \\u{1b}[2J",
        );
    }
}

#[tokio::test]
async fn markdown_fits_a_comment_and_keeps_text_in_code_spans() {
    let (origin, home) = (Origin::new(Wire::Plain).await, Home::new());
    let gate = Gate::start(&home, "rehearse", "").await;
    gate.send(&post(origin.url("/save")).json(json!({"note": HOSTILE, "password": "hunter2!"}))).await;
    for number in 0..150 {
        let fields = Value::from_iter((0..9).map(|at| (format!("field{at}"), "long text ".repeat(9))));
        gate.send(&post(origin.url(&format!("/{number}"))).json(fields)).await;
    }
    gate.finish().await;

    home.run(&["report", "write-gate.json", "--markdown", "--out", "writes.md"]).await.exits(0);
    let text = home.read("writes.md");
    let first = text.lines().find(|line| line.contains("note=")).unwrap();
    let fields = "`` note=a\\|b `@octocat` <img src=x> ]]> \\u{1b}[2J \u{ffff}\\n# [x](y) `` `password=***`";
    assert_eq!(first, format!("| `do[0]` | blocked | `POST {}` | {fields} |", origin.url("/save")));
    let left_out = 151 - text.matches("| blocked |").count();
    assert!(
        text.len() < 65_536 && text.ends_with(&format!("The report has {left_out} more writes.\n")),
        "{text}"
    );
    home.run(&["report", "write-gate.json", "--markdown", "--junit"]).await.exits(2);
}

#[tokio::test]
async fn token_show_gives_an_operation_only_its_own_token() {
    let home = Home::new();
    let shown = home.run(&["token", "show", "--json"]).await.exits(0).json();
    assert_eq!(shown, json!({"token": home.approver_token(), "url": null}));
    let script = format!("test \"$('{}' token show)\" = $WRITEGATE_TOKEN", env!("CARGO_BIN_EXE_writegate"));
    run(&home, &[], &[&script]).await.exits(0);
}

#[tokio::test]
async fn a_node_program_that_outlives_its_operation_can_still_start_another() {
    let (home, options) =
        (Home::new().with("NODE_OPTIONS", "--no-deprecation"), "echo \"$NODE_OPTIONS\" >options");
    run(
        &home,
        &[],
        &[options, "NODE_OPTIONS=$(cat options) node -e 'process.exit(process.noDeprecation ? 0 : 1)'"],
    )
    .await
    .exits(0);
    let mut node = tokio::process::Command::new("node");
    assert!(
        node.args(["-e", ""])
            .env("NODE_OPTIONS", home.read("options").trim())
            .status()
            .await
            .unwrap()
            .success()
    );
}
