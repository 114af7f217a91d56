//! Once a policy has a permit, each call needs one.

use std::os::unix::fs::symlink;

use super::*;
use crate::support::*;

pub fn within_folder(folder: &str) -> String {
    format!("[[permits]]\ntool = 'write'\npaths = {{ path = ['{folder}'] }}\n")
}

/// Of calls to `write` under these rules, the first runs and the others have no permit.
async fn only_the_first(rig: &Rig, rules: &str, calls: &[Value]) {
    let client = rig.gate("record", rules, &[]).await;
    for refused in &calls[1..] {
        println!("{:.200}", refused.to_string());
        client.call("write", refused.clone()).await.blocked("no_permit");
    }
    client.call("write", calls[0].clone()).await.ran();
    assert_eq!(rig.runs(), calls[..1]);
}

#[tokio::test]
async fn every_call_needs_a_permit_in_every_mode_and_the_mode_still_decides() {
    let rig = Rig::new();
    rig.control("click", note("a")).await;
    let rules = format!("{READS}[[permits]]\ntool = ['wr*', 'slow']");
    for mode in ["off", "record", "ask", "rehearse"] {
        let client = rig.gate(mode, &rules, &[]).await;
        client.call("click", note("a")).await.blocked("no_permit");
        assert!(client.call("read", note("a")).await.blocked("no_permit").mark()["id"].is_null());
        let permitted = client.call("write", note(mode)).await;
        assert_eq!(permitted.is_fresh(), ["off", "record"].contains(&mode), "{permitted:?}");
    }
    assert_eq!(rig.runs(), [note("off"), note("record")]);
}

#[tokio::test]
async fn a_permit_may_name_its_caller() {
    let rig = Rig::new();
    let gate = rig.listen("record", "[[permits]]\ntool = 'write'\ncaller = 'ann'", NAMED).await;
    gate.client(Era::Modern, "anna").await.call("write", note("a")).await.blocked("no_permit");
    gate.client(Era::Modern, "ann").await.call("write", note("a")).await.ran();
    rig.ran(1);
}

#[tokio::test]
async fn a_permit_limits_fields() {
    let rules = "[[permits]]\ntool = 'write'\nfields = { encoding = 'utf-*' }\nwithout = ['force']";
    let calls = [
        json!({"encoding": "utf-8", "free": 1}),
        json!({"encoding": "latin-1"}),
        json!({}),
        json!({"encoding": "utf-8", "force": false}),
        json!({"encoding": "utf-8", "text": "x".repeat(1 << 20)}),
    ];
    only_the_first(&Rig::new(), rules, &calls).await;
}

#[tokio::test]
async fn a_permit_limits_numbers_and_size() {
    let rules = "[[permits]]\ntool = 'write'\nmax = { lines = 500 }\nmax_bytes = 100";
    let lines = [json!(500), json!(501), json!(500.5), json!(u64::MAX), json!("5"), json!([5]), Value::Null];
    let others = [json!({}), json!({"lines": 1, "Lines": 501}), json!({"lines": 1, "text": "x".repeat(100)})];
    let calls = lines.iter().map(|lines| json!({"lines": lines})).chain(others);
    only_the_first(&Rig::new(), rules, &calls.collect::<Vec<_>>()).await;
}

#[tokio::test]
async fn a_permit_expires() {
    let permit = |text, year| {
        format!(
            "[[permits]]\ntool = 'write'\nfields = {{ text = '{text}' }}\nexpires = {year}-01-01T00:00:00Z\n"
        )
    };
    only_the_first(&Rig::new(), &(permit("old", 2020) + &permit("new", 2999)), &[note("new"), note("old")])
        .await;
}

#[tokio::test]
async fn a_call_needs_a_permit_of_the_host_and_one_of_the_session() {
    let mut rig = Rig::new();
    let permit = |glob| format!("[[permits]]\ntool = 'write'\nfields = {{ text = '{glob}' }}");
    rig.home = rig.home.with("WRITEGATE_POLICY", &rig.home.policy(&permit("a*")));
    only_the_first(&rig, &permit("*z"), &[note("az"), note("a"), note("z")]).await;
}

#[tokio::test]
async fn no_path_outside_the_folder_gets_a_permit() {
    let rig = Rig::new();
    let (notes, sibling) = (rig.folder("notes"), rig.folder("notes-old"));
    symlink(&sibling, format!("{notes}/out")).unwrap();
    symlink(format!("{sibling}/new"), format!("{notes}/dangling")).unwrap();
    symlink("loop", format!("{notes}/loop")).unwrap();
    let inside = format!("{notes}/a");
    let paths = [
        json!(inside),
        json!(format!("{sibling}/a")),
        json!(format!("{notes}/../notes-old/a")),
        json!(format!("{notes}/../notes/a")),
        json!(format!("{notes}/missing/../../a")),
        json!(format!("{notes}/out/a")),
        json!(format!("{notes}/out/new/a")),
        json!(format!("{notes}/dangling")),
        json!(format!("{notes}/dangling/a")),
        json!(format!("{notes}/loop")),
        json!(format!("{notes}/a\0b")),
        json!("notes/a"),
        json!("~/notes/a"),
        json!(""),
        json!([inside, format!("{sibling}/a")]),
        json!({"path": inside}),
        json!(7),
    ];
    let others =
        [json!({}), json!({"Path": inside}), json!({"path": inside, "PATH": format!("{sibling}/a")})];
    let calls = paths.iter().map(|path| json!({"path": path})).chain(others);

    only_the_first(&rig, &within_folder(&notes), &calls.collect::<Vec<_>>()).await;

    assert_eq!(rig.receipts().await.iter().filter(|state| *state == "blocked").count(), 19);
}

#[tokio::test]
async fn the_server_gets_the_resolved_path() {
    let rig = Rig::new();
    let (notes, top) = (rig.folder("notes"), rig.folder(""));
    symlink(&notes, format!("{top}/link")).unwrap();
    let client = rig.gate("record", &within_folder(&format!("{top}/link")), &[]).await;

    let first = client.call("write", json!({"path": format!("{top}/link/./new//a")})).await.ran();
    client.call("write", json!({"path": format!("{notes}/new/a")})).await.replays(&first);
    client.call("write", json!({"path": [format!("{top}/link/b"), notes]})).await.ran();

    let resolved = [json!(format!("{notes}/new/a")), json!([format!("{notes}/b"), notes])];
    assert_eq!(rig.runs(), resolved.map(|path| json!({"path": path})));
}

#[tokio::test]
async fn of_a_repeated_argument_the_server_gets_only_the_one_that_was_checked() {
    let rig = Rig::new();
    let (notes, other) = (rig.folder("notes"), rig.folder("other"));
    let client = rig.gate("record", &within_folder(&notes), &[]).await;
    let twice = |first, last| format!(r#"{{"path": "{first}/a", "path": "{last}/a"}}"#);
    client.call_spelled("write", &twice(&notes, &other)).await.blocked("no_permit");
    client.call_spelled("write", &twice(&other, &notes)).await.ran();
    assert!(!rig.home.read("heard").contains(&other));
}

#[tokio::test]
async fn the_gate_does_not_start_where_a_tool_could_write_its_home_or_policy() {
    let mut rig = Rig::new();
    let (top, notes) = (rig.folder(""), rig.folder("notes"));
    rig.gate("record", &within_folder(&notes), &[]).await.finish().await;
    symlink(format!("{top}/home"), format!("{top}/link")).unwrap();
    for folder in [top.clone(), format!("{top}/home"), format!("{top}/home/keys"), format!("{top}/link")] {
        says(&rig.process("record", &within_folder(&folder), &[]).finish().await.exits(2).stderr, "permit");
    }

    let only_reads = within_folder(&top) + "[[reads]]\ntool = 'write'";
    rig.gate("record", &only_reads, &[]).await.finish().await;

    rig.home.write("notes/own.toml", format!("{LOOPBACK}\n{}", within_folder(&notes)));
    let own = rig.home.run(&["mcp", "--policy", "notes/own.toml", "--", "node", &rig.server[1]]).await;
    says(&own.exits(2).stderr, "own.toml");
    rig.home.write("notes/host.toml", LOOPBACK);
    rig.home = rig.home.with("WRITEGATE_POLICY", "notes/host.toml");
    says(&rig.process("record", &within_folder(&notes), &[]).finish().await.exits(2).stderr, "host.toml");
}

#[tokio::test]
async fn a_permit_that_makes_no_sense_is_a_bad_policy() {
    let home = Home::new();
    for keys in ["caller = 'ann'", "tool = 'a'\npaths = { path = ['notes'] }", "tool = 'a'\nexpires = 'soon'"]
    {
        home.run(&["policy", "check", &home.policy(&format!("[[permits]]\n{keys}"))]).await.exits(2);
    }
}
