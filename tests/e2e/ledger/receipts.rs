//! Receipts. Each export is put to our verifier and to an independent one, which must agree.

use futures_util::future::join_all;

use crate::support::*;

const VERIFIER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/rigs/verify-receipts.mjs");

/// The lines of an export. The keys go to `keys.pem`.
async fn export(home: &Home) -> Vec<String> {
    home.write("keys.pem", &home.run(&["receipts", "key"]).await.exits(0).stdout);
    home.run(&["receipts", "export"]).await.exits(0).stdout.lines().map(str::to_owned).collect()
}

/// The first bad line, if there is one.
async fn first_bad(home: &Home, lines: &[String]) -> Option<usize> {
    home.write("export", lines.join("\n"));
    let homeless = home.with("WRITEGATE_HOME", "nowhere");
    let ours = homeless.run(&["receipts", "verify", "export", "--key", "keys.pem", "--json"]).await;
    let mut node = tokio::process::Command::new("node");
    let theirs =
        node.arg(VERIFIER).args(["export", "keys.pem"]).current_dir(home.path("")).output().await.unwrap();
    let (line, complaint) = (ours.json()["line"].as_u64(), String::from_utf8_lossy(&theirs.stderr));
    assert_eq!(theirs.status.code(), ours.exits(line.is_some().into()).code, "{complaint}");
    assert!(!home.has("nowhere"));
    line.map(|line| {
        says(&ours.stderr, &format!("line {line}:"));
        says(&complaint, &format!("line {line}:"));
        line as usize
    })
}

fn parsed(lines: &[String]) -> Vec<Value> {
    lines.iter().map(|line| line.parse().unwrap()).collect()
}

fn edited(lines: &[String], at: usize, edit: impl FnOnce(&mut Value)) -> Vec<String> {
    let mut values = parsed(lines);
    edit(&mut values[at]);
    values.iter().map(Value::to_string).collect()
}

/// One run, and so one chain, with two receipts for each note.
async fn record(home: &Home, origin: &Origin, notes: &[&str]) {
    let gate = Gate::start(home, "record", "").await;
    for note in notes {
        let save = post(origin.url(&format!("/save?note={note}")));
        gate.send(&save.json(json!({"note": note, "password": "hunter2-hunter2"}))).await.ok();
    }
    gate.finish().await.exits(0);
}

#[tokio::test]
async fn each_event_has_a_masked_receipt_and_an_approval_a_chain_of_its_own() {
    let (home, origin) = (Home::new(), Origin::new(Wire::Plain).await);
    assert_eq!(first_bad(&home, &export(&home).await).await, None);
    let gate = Gate::start(&home, "ask", "").await;
    let text = "Zoë 😀 \u{fb33} \u{2028} \u{9b} \u{7f} \u{1b} \"a\": \\";
    let save = post(origin.url("/save")).json(json!({"note": text, "password": "hunter2-hunter2"}));
    let approve = async {
        let sql = "SELECT id FROM writes";
        let id: String = until("a hold", || home.ledger().query_row(sql, [], |row| row.get(0)).ok()).await;
        home.run(&["approve", &id]).await.exits(0);
    };
    tokio::join!(gate.send(&save), approve).0.ok();
    gate.finish().await.exits(0);

    let lines = export(&home).await;

    let all = parsed(&lines);
    let states: Vec<_> = all.iter().filter_map(|line| line["payload"]["state"].as_str()).collect();
    assert_eq!(states, ["held", "approved", "sending", "sent"]);
    has(&all[0]["payload"]["body"]["fields"][0], json!({"name": "note", "value": text}));
    has(&all[3]["payload"], json!({"url": origin.url("/save"), "status": 200, "by": "approver"}));
    assert!(all[1]["payload"]["approver"].is_string() && all[1]["payload"]["policy"] != "");
    assert_eq!(all[4]["chains"].as_object().unwrap().len(), 2);
    assert!(!lines.concat().contains("hunter2") && !lines.concat().contains(char::is_control));
    assert_eq!(first_bad(&home, &lines).await, None);
    let mut windows: Vec<_> = lines.iter().map(|line| format!("{line}\r")).collect();
    windows[0].insert(0, '\u{feff}');
    assert_eq!(first_bad(&home, &windows).await, None);
}

#[tokio::test]
async fn each_kind_of_tampering_is_found_at_its_line() {
    let (home, origin) = (Home::new(), Origin::new(Wire::Plain).await);
    record(&home, &origin, &["a", "b"]).await;
    record(&home, &origin, &["c"]).await;
    let lines = export(&home).await;
    let pick = |order: &[usize]| order.iter().map(|at| lines[*at].clone()).collect::<Vec<_>>();
    let edit =
        |at, pointer: &str, value| edited(&lines, at, |line| *line.pointer_mut(pointer).unwrap() = value);
    let first = |text: String| [vec![text], pick(&[1, 2, 3, 4, 5, 6])].concat();
    assert_eq!((lines.len(), first_bad(&home, &lines).await), (7, None));

    for (what, tampered, line) in [
        ("a payload", edit(2, "/payload/method", json!("PUT")), 3),
        ("an envelope", edit(1, "/time", json!("2020-01-01T00:00:00.000Z")), 2),
        ("a signature", edit(1, "/sig", parsed(&lines)[0]["sig"].clone()), 2),
        ("the heads", edit(6, "/chains", json!({})), 7),
        ("a payload passed off as pruned", edit(2, "/payload", Value::Null), 7),
        ("no payload", edited(&lines, 2, |line| drop(line.as_object_mut().unwrap().remove("payload"))), 3),
        ("a new member", edited(&lines, 3, |line| line["note"] = json!(1)), 4),
        ("a repeated name", first(lines[0].replacen('{', r#"{"payload":{},"#, 1)), 1),
        ("half a line", first(lines[0][..100].into()), 1),
        ("a dropped line", pick(&[0, 2, 3, 4, 5, 6]), 2),
        ("a repeated line", pick(&[0, 1, 1, 2, 3, 4, 5, 6]), 3),
        ("swapped lines", pick(&[0, 2, 1, 3, 4, 5, 6]), 2),
        ("swapped chains", pick(&[4, 5, 0, 1, 2, 3, 6]), 3),
        ("a dropped chain", pick(&[4, 5, 6]), 3),
        ("a chain's tail", pick(&[0, 1, 2, 3, 4, 6]), 6),
        ("the file's tail", pick(&[0, 1, 2, 3]), 5),
        ("a line after the heads", pick(&[0, 1, 2, 3, 4, 5, 6, 6]), 8),
        ("nothing", pick(&[]), 1),
    ] {
        assert_eq!(first_bad(&home, &tampered).await, Some(line), "{what}");
    }
}

#[tokio::test]
async fn rotation_keeps_old_receipts_good() {
    let (home, origin) = (Home::new(), Origin::new(Wire::Plain).await);
    let running = Gate::start(&home, "record", "").await;
    let old = home.run(&["receipts", "key"]).await.stdout;
    home.run(&["receipts", "rotate"]).await.exits(0);
    running.send(&post(origin.url("/save"))).await.ok();
    running.finish().await.exits(0);
    record(&home, &origin, &["a"]).await;

    let lines = export(&home).await;

    assert_eq!(first_bad(&home, &lines).await, None);
    home.write("keys.pem", old);
    assert_eq!(first_bad(&home, &lines).await, Some(3));
    says(
        &home.run(&["receipts", "verify", "export", "--key", "export"]).await.exits(1).stderr,
        "no public key",
    );
}

#[tokio::test]
async fn pruning_forgets_ended_writes_and_no_others() {
    let (home, origin) = (Home::new(), Origin::new(Wire::Plain).await);
    let holds = |text: &str| {
        home.state().iter().any(|(_, bytes)| memchr::memmem::find(bytes, text.as_bytes()).is_some())
    };
    let prune = async |how, when| home.run(&["receipts", "prune", "--json", how, when]).await;
    let rehearsal = Gate::start(&home, "rehearse", "").await;
    let save = post(origin.url("/save?q=forget-me")).form("note=".to_owned() + &"forget-me".repeat(2000));
    rehearsal.send(&save).await.refused(403, "rehearse");
    home.write("plan.json", rehearsal.finish().await.stdout);
    let commit = Gate::run(&home, "", &["--mode", "ask", "--commit", "plan.json", "--do", WAIT]).await;
    commit.send(&save).await.ok();
    commit.finish().await.exits(0);
    let gate = Gate::start(&home, "record", "").await;
    origin.hangs_up("/pay");
    let pay = post(origin.url("/pay")).form("note=keep-me");
    assert_eq!(gate.send(&pay).await.json()["state"], "unknown");
    let whole = export(&home).await;

    assert_eq!(prune("--older-than", "1h").await.json(), json!({"writes": 0, "receipts": 0}));
    says(&prune("--before", "soon").await.exits(2).stderr, "not a date");
    assert!(holds("forget-me"));
    assert_eq!(prune("--before", "2999-01-01").await.json(), json!({"writes": 2, "receipts": 3}));

    assert_eq!((holds("forget-me"), holds("keep-me")), (false, true));
    gate.send(&pay).await.refused(403, "twin_of_unknown");
    assert_eq!(json_lines(&home.run(&["events", "--json"]).await.exits(0).stdout).len(), 6);
    let mut lines = export(&home).await;
    assert_eq!(first_bad(&home, &lines).await, None);
    lines[0] = whole[0].clone();
    assert_eq!(first_bad(&home, &lines).await, Some(7));
}

#[tokio::test]
async fn a_transaction_that_fails_leaves_no_gap() {
    let (home, origin) = (Home::new(), Origin::new(Wire::Plain).await);
    let gate = Gate::start(&home, "record", "").await;
    // It fails after the receipt has been added, in a commit that other writes share.
    let full = "CREATE TRIGGER full BEFORE INSERT ON writes WHEN NEW.json LIKE '%/fails%'
                BEGIN SELECT RAISE(FAIL, 'disk full'); END";
    home.ledger().execute_batch(full).unwrap();
    let requests: Vec<_> = ["/save", "/fails"].repeat(40).iter().map(|path| post(origin.url(path))).collect();
    join_all(requests.iter().map(|request| gate.send(request))).await;
    gate.finish().await;

    let lines = export(&home).await;

    assert_eq!(origin.lines(), ["POST /save"; 40]);
    assert_eq!((lines.len(), first_bad(&home, &lines).await), (81, None));
}

#[tokio::test]
async fn a_read_only_home_is_exported_and_left_as_it_is() {
    use std::os::unix::fs::{PermissionsExt, chown};
    let (home, origin) = (Home::new(), Origin::new(Wire::Plain).await);
    record(&home, &origin, &["a"]).await;
    // Root may write anywhere, so the auditor is another user, with a copy of the program that it can reach.
    let auditor = nix::unistd::Uid::effective().is_root().then_some(65534);
    std::fs::copy(env!("CARGO_BIN_EXE_writegate"), home.path("writegate")).unwrap();
    let all = [home.path("")].into_iter().chain(["home", "home/keys"].map(|name| home.path(name)));
    let all: Vec<_> = all.chain(home.state().into_iter().map(|(path, _)| path)).collect();
    let set = |mode| {
        all.iter().for_each(|path| std::fs::set_permissions(path, PermissionsExt::from_mode(mode)).unwrap())
    };
    all.iter().for_each(|path| chown(path, auditor, None).unwrap());
    set(0o500);
    let before = home.state();

    let told = async |what| {
        let mut command = tokio::process::Command::new(home.path("writegate"));
        auditor.inspect(|&user| _ = command.uid(user));
        let done = command
            .args(["receipts", what])
            .env_clear()
            .env("WRITEGATE_HOME", home.path("home"))
            .output()
            .await
            .unwrap();
        assert!(done.status.success(), "{done:?}");
        String::from_utf8(done.stdout).unwrap()
    };
    let (lines, keys) = (Vec::from_iter(told("export").await.lines().map(String::from)), told("key").await);

    assert!(home.state() == before);
    set(0o700);
    home.write("keys.pem", keys);
    assert_eq!((lines.len(), first_bad(&home, &lines).await), (3, None));
}
