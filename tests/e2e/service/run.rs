//! `writegate run`, with no browser.

use crate::support::*;

async fn run(home: &Home, arguments: &[&str]) -> Done {
    home.run(&[&["run", "--no-browser"], arguments].concat()).await
}

#[tokio::test]
async fn operations_run_in_order_with_the_command_last_and_its_arguments_untouched() {
    let home = Home::new();
    let command = ["--", "sh", "-c", r#"echo "$0" >> log"#, "$HOME; *"];

    let done =
        run(&home, &[&["--do", "echo 0 >> log", "--do", "echo 1 >> log"], &command[..]].concat()).await;

    done.exits(0);
    assert_eq!(home.read("log"), "0\n1\n$HOME; *\n");
    has(&home.read("write-gate.json").parse().unwrap(), json!({"mode": "rehearse", "outcome": "succeeded"}));
}

#[tokio::test]
async fn with_json_stdout_is_the_report_and_nothing_else() {
    let home = Home::new();

    let done = run(&home, &["--json", "--report", "mine.json", "--do", "echo $((6 * 7))-said"]).await;

    assert_eq!(done.exits(0).json(), home.read("mine.json").parse::<Value>().unwrap());
    says(&done.stderr, "42-said");
    assert!(!home.has("write-gate.json"));
}

#[tokio::test]
async fn the_first_write_ends_its_operation_and_skips_the_rest() {
    let ((origin, save), home) = (shop().await, Home::new());
    let waits = format!("{WAIT}; touch 1");
    let operations = ["--json", "--do", "touch 0", "--do", &waits, "--do", "touch 2", "--do", "touch 3"];
    let gate = Gate::run(&home, "", &operations).await;
    gate.send(&post(origin.url("/ping")).body("text/ping", "PING")).await;

    // The run may end before the answer is read.
    let _sent = gate.client().open(&origin.url("/")).await.start(save.clone(), body::full(save.body));

    let report = gate.process.ends().await.exits(3).json();
    origin.saw_nothing();
    assert_eq!(["0", "1", "2", "3"].map(|file| home.has(file)), [true, false, false, false]);
    let summary =
        format!("would send POST {}; not sent; do[2]–do[3] did not run; 1 noise request blocked", save.url);
    has(
        &report,
        json!({"outcome": "partially_succeeded", "summary": summary, "not_run": ["do[2]", "do[3]"]}),
    );
    has(&report, json!({"writes": [{"kind": "noise"}, {"kind": "work", "mark": "do[1]"}]}));
}

#[tokio::test]
async fn noise_sign_ins_and_refused_reads_stop_nothing() {
    let (origin, home) = (Origin::new(Wire::Both).await, Home::new());
    let rules = format!("allowed_hosts = ['127.0.0.1']\n{SIGN_IN}");
    let gate = Gate::run(&home, &rules, &["--do", WAIT, "--do", "touch last"]).await;

    assert_eq!(gate.send(&post(origin.url("/ping")).body("text/ping", "PING")).await.status, 403);
    gate.send(&post(origin.url("/session"))).await.ok();
    gate.send(&get(origin.url_at("other.localhost", "/"))).await.refused(403, "host_not_allowed");

    gate.finish().await.exits(0);
    assert!(home.has("last"));
}

#[tokio::test]
async fn keep_going_runs_them_all_and_marks_each_write() {
    let (origin, save) = shop().await;
    let mut gate = Gate::run(&Home::new(), "", &["--json", "--keep-going", "--do", WAIT, "--do", WAIT]).await;

    gate.send(&save).await.refused(403, "rehearse");
    gate.next().await;
    gate.send(&save).await.refused(403, "rehearse");

    let report = gate.finish().await.exits(3).json();
    has(&report, json!({"not_run": [], "writes": [{"mark": "do[0]"}, {"mark": "do[1]"}]}));
    origin.saw_nothing();
}

#[tokio::test]
async fn a_failed_operation_gives_1_and_skips_the_rest() {
    let home = Home::new();

    let done = run(&home, &["--json", "--do", "exit 7", "--do", "touch next"]).await;

    has(&done.exits(1).json(), json!({"outcome": "failed", "not_run": ["do[1]"]}));
    assert!(!home.has("next"));
}

#[tokio::test]
async fn a_blocked_write_outranks_a_failed_operation() {
    let (_origin, save) = shop().await;
    let gate = Gate::run(&Home::new(), "", &["--keep-going", "--do", &format!("{WAIT}; exit 7")]).await;

    gate.send(&save).await.refused(403, "rehearse");

    gate.finish().await.exits(3);
}

#[tokio::test]
async fn an_operation_is_told_of_the_gate_but_not_sent_through_it() {
    let home = Home::new().with("MINE", "kept");
    let gate = Gate::start(&home, "rehearse", "").await;

    for name in ["WRITEGATE_SESSION", "WRITEGATE_URL", "WRITEGATE_TOKEN", "MINE"] {
        assert!(gate.env.get(name).is_some_and(|value| !value.is_empty()), "{name} is not set");
    }
    says(&gate.env["WRITEGATE_PROXY"], "http://127.0.0.1:");
    assert_eq!(home.read(&gate.env["WRITEGATE_CA"]), home.read("home/certs/ca.pem"));
    for name in ["WRITEGATE_CDP_URL", "WRITEGATE_LEDGER", "HTTPS_PROXY", "http_proxy", "SSL_CERT_FILE"] {
        assert!(!gate.env.contains_key(name), "{name} is set");
    }
}

#[tokio::test]
async fn proxy_env_sends_an_ordinary_client_through_the_gate() {
    for wire in [Wire::Plain, Wire::Both] {
        let (origin, home) = (Origin::new(wire).await, Home::new());
        let curl = format!("curl -sS {0} && curl -sS -d a=1 {0}", origin.url("/"));
        let mut direct = tokio::process::Command::new("sh");
        direct.args(["-c", &curl]).env("no_proxy", "*").env("CURL_CA_BUNDLE", home.path("origins.pem"));
        assert_eq!((direct.output().await.unwrap().stdout, origin.take().len()), (b"okok".into(), 2));
        home.write("policy.toml", "allowed_hosts = ['127.0.0.1']");
        // The user's own exceptions must not lead round the gate.
        let home = home.with("no_proxy", "127.0.0.1").with("NO_PROXY", "127.0.0.1");

        let done = run(&home, &["--json", "--policy", "policy.toml", "--proxy-env", "--do", &curl]).await;

        has(&done.exits(3).json(), json!({"writes": [{"state": "blocked", "body": {"text": "a=1"}}]}));
        assert_eq!(origin.lines(), ["GET /"]);
    }
}

#[tokio::test]
async fn a_mode_below_the_floor_gets_the_floor_and_is_told() {
    let (origin, save) = shop().await;
    let gate = Gate::start(&Home::new().with("WRITEGATE_FLOOR", "rehearse"), "off", "").await;

    gate.send(&save).await.refused(403, "rehearse");

    let done = gate.finish().await;
    has(&done.exits(3).json(), json!({"mode": "rehearse"}));
    says(&done.stderr.to_lowercase(), "floor");
    origin.saw_nothing();
}

#[tokio::test]
async fn a_run_that_no_request_crossed_gives_no_all_clear() {
    let (origin, save) = shop().await;
    let gate = Gate::rehearse("").await;

    Client::direct().send(&save).await.ok();

    let done = gate.finish().await;
    has(&done.exits(0).json(), json!({"writes": [], "coverage": {"complete": false}}));
    says(&done.stderr, "WRITEGATE_PROXY");

    let gate = Gate::rehearse("").await;
    gate.send(&get(origin.url("/"))).await.ok();
    has(&gate.finish().await.json(), json!({"summary": "no writes", "coverage": {"complete": true}}));
}

#[tokio::test]
async fn ctrl_c_keeps_the_writes_and_gives_130() {
    let ((_origin, save), home) = (shop().await, Home::new());
    let gate = Gate::run(&home, "", &["--keep-going", "--do", WAIT, "--do", "touch next"]).await;
    gate.send(&save).await.refused(403, "rehearse");

    gate.process.signal(Signal::SIGINT);

    gate.process.ends().await.exits(130);
    let report = home.read("write-gate.json").parse().unwrap();
    has(&report, json!({"writes": [{"body": {"text": "title=New"}}], "not_run": ["do[1]"]}));
    assert!(!home.has("next"));
}

#[tokio::test]
async fn a_write_still_arriving_when_the_run_ends_is_reported() {
    let origin = Origin::new(Wire::Plain).await;
    let gate = Gate::rehearse("").await;
    let (mut raw, host) = (gate.client().raw(&origin.url("/")).await, origin.address);
    raw.send(format!("PUT / HTTP/1.1\r\nHost: {host}\r\nExpect: 100-continue\r\nContent-Length: 9\r\n\r\n"))
        .await;
    raw.head().await;

    let report = gate.finish().await.exits(3).json();

    has(&report, json!({"writes": [{"method": "PUT", "state": "blocked", "body": {"complete": false}}]}));
    origin.saw_nothing();
}

#[tokio::test]
async fn writes_appear_as_they_happen_and_control_characters_stay_text() {
    let origin = Origin::new(Wire::Plain).await;
    // With colour off, a library may strip the very escapes that this looks for.
    let home = Home::new().with("CLICOLOR_FORCE", "1");
    let gate = Gate::run(&home, "", &["--keep-going", "--do", WAIT]).await;
    let form = "a%1B[2J=%1B]0;owned%07%0Dforged%C2%9B2J%E2%80%AE";

    gate.send(&post(origin.url("/shown%1B[2J")).form(form)).await.refused(403, "rehearse");

    until("the write to be shown", || gate.process.stderr().contains("/shown").then_some(())).await;
    let output = gate.finish().await.output();
    for control in ["\x1b[2J", "\x1b]", "\x07", "\rforged", "\u{9b}", "\u{202e}"] {
        assert!(!output.contains(control), "{control:?} reached the terminal: {output:?}");
    }
}

#[tokio::test]
async fn a_bad_flag_or_setting_exits_2_and_names_itself_before_anything_starts() {
    let home = Home::new();
    let squatter = Origin::new(Wire::Plain).await;
    let port = squatter.address.port().to_string();
    for (home, flags, cause) in [
        (home.clone(), &["--mode", "rehears"][..], "rehears"),
        (home.clone(), &["--frobnicate"], "--frobnicate"),
        (home.clone(), &["--policy", "absent.toml"], "absent.toml"),
        (home.clone(), &["--report", "origins.pem/report.json"], "origins.pem/report.json"),
        (home.clone(), &["--port", &port], &port),
        (home.with("WRITEGATE_FLOOR", "strict"), &[], "WRITEGATE_FLOOR"),
        (home.with("WRITEGATE_UPSTREAM_CA", "absent.pem"), &[], "absent.pem"),
        (home.with("WRITEGATE_MAX_BLOCKED", "many"), &[], "WRITEGATE_MAX_BLOCKED"),
    ] {
        let done = run(&home, &[flags, &["--do", "touch started"]].concat()).await;

        says(&done.exits(2).stderr, cause);
        assert!(!home.has("started"));
    }
}

#[tokio::test]
async fn a_missing_browser_gets_the_command_that_installs_one() {
    let home = Home::new().with("WRITEGATE_BROWSER", "/missing");

    let done = home.run(&["run", "--do", "touch started"]).await;

    says(&done.exits(2).stderr, "/missing");
    says(&done.stderr, " install ");
    assert!(!home.has("started"));
}

#[tokio::test]
async fn a_killed_run_leaves_a_true_report_in_place_of_an_earlier_one() {
    let ((_origin, save), home) = (shop().await, Home::new());
    run(&home, &["--do", "true"]).await.exits(0);
    let gate = Gate::start(&home, "rehearse", "").await;
    gate.send(&save).await.refused(403, "rehearse");
    let id = gate.env["WRITEGATE_SESSION"].clone();

    gate.process.signal(Signal::SIGKILL);
    gate.finish().await;

    let left: Value = home.read("write-gate.json").parse().unwrap();
    has(&left, json!({"session": id, "outcome": "failed", "coverage": {"complete": false}}));
    says(left["summary"].as_str().unwrap(), &format!("`writegate session report {id}`"));
    has(&home.run(&["session", "report", &id, "--json"]).await.json(), json!({"session": id}));
}

#[tokio::test]
async fn a_killed_commit_leaves_its_plan_as_it_was() {
    let ((_origin, save), home) = (shop().await, Home::new());
    let rehearsal = Gate::start(&home, "rehearse", "").await;
    rehearsal.send(&save).await.refused(403, "rehearse");
    rehearsal.finish().await.exits(3);
    let plan = home.read("write-gate.json");
    home.write("copy.json", &plan);
    says(&run(&home, &["--commit", "copy.json", "--do", "true"]).await.exits(2).stderr, "--mode ask");
    assert_eq!(home.read("write-gate.json"), plan, "after bad usage");

    let gate = Gate::run(&home, "", &["--mode", "ask", "--commit", "./write-gate.json", "--do", WAIT]).await;
    gate.process.signal(Signal::SIGKILL);
    gate.finish().await;

    assert_eq!(home.read("write-gate.json"), plan);
}

#[tokio::test]
async fn with_no_descriptor_left_an_origin_is_unreachable_and_the_cause_is_named() {
    let (first, second) = (Origin::new(Wire::Both).await, Origin::new(Wire::Both).await);
    let gate = Gate::rehearse("").await;
    let mut raw = Raw::new(tokio::net::TcpStream::connect(gate.proxy()).await.unwrap());
    let mut read = async |origin: &Origin| {
        let url = origin.url("/");
        raw.send(format!("GET {url} HTTP/1.1\r\nHost: {}\r\n\r\n", url.split('/').nth(2).unwrap())).await;
        raw.reply().await
    };
    read(&first).await.ok();
    let limit = [format!("--pid={}", gate.process.child.id().unwrap()), "--nofile=3:".into()];
    assert!(std::process::Command::new("prlimit").args(limit).status().unwrap().success());

    let reply = read(&second).await;

    reply.failed("origin_unreachable");
    says(reply.text(), "Too many open files");
    second.saw_nothing();
}
