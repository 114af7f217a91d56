//! `writegate hook`, given what Goose and Claude Code put on a PreToolUse hook's stdin.

use std::{fs, os::unix::fs::symlink, process::Stdio};

use tokio::io::AsyncWriteExt;

use crate::support::*;

const SAVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/rigs/saver.mjs");

/// Each agent, with how its names for the tools of a server start.
const AGENTS: [(&str, &str); 2] = [("goose", ""), ("claude", "mcp__")];

fn event(tool: &str, input: Value) -> String {
    json!({"session_id": "s", "tool_name": tool, "tool_input": input}).to_string()
}

async fn hook(home: &Home, arguments: &[&str], stdin: &str) -> Done {
    let mut process = home.spawn(&[&["hook"], arguments].concat());
    // A hook that can't start may end before it reads.
    process.child.stdin.as_mut().unwrap().write_all(stdin.as_bytes()).await.ok();
    process.finish().await
}

/// An agent reads stdout as a decision, and shows stderr as the reason for a denial.
#[track_caller]
fn passed(done: Done) -> bool {
    let passed = done.code == Some(0);
    done.exits(if passed { 0 } else { 2 });
    assert_eq!((&*done.stdout, done.stderr.is_empty()), ("", passed), "{}", done.output());
    passed
}

#[tokio::test]
async fn a_deny_rule_binds_built_in_tools_and_a_servers_by_either_name() {
    for (agent, mcp) in AGENTS {
        let home = Home::new();
        let policy = home.policy(&format!(
            "[[deny]]\ntool = 'shell'\nfields = {{ command = 'rm *' }}\n\
             [[deny]]\ntool = ['delete_*', 'drop__all', '{mcp}bank__*']"
        ));
        for (tool, command, passes) in [
            ("shell".into(), "ls", true),
            ("shell".into(), "rm -r /srv/notes", false),
            (format!("{mcp}remote__shell"), "rm -r /srv/notes", false),
            (format!("{mcp}notes__write_file"), "", true),
            (format!("{mcp}notes__delete_file"), "", false),
            (format!("{mcp}my__notes__delete_file"), "", false),
            (format!("{mcp}notes___delete_file"), "", false),
            (format!("{mcp}notes__drop__all"), "", false),
            (format!("{mcp}bank__balance"), "", false),
        ] {
            let call = event(&tool, json!({"command": command}));
            assert_eq!(passed(hook(&home, &[agent, "--policy", &policy], &call).await), passes, "{call}");
        }
    }
}

#[tokio::test]
async fn a_call_with_no_arguments_or_half_a_character_is_decided_like_any_other() {
    let home = Home::new();
    let policy = home.policy("[[deny]]\ntool = 'wipe'");
    for input in ["", r#", "tool_input": null"#, r#", "tool_input": {"text": "saved \ud83d"}"#] {
        for (tool, passes) in [("list", true), ("wipe", false)] {
            let call = format!(r#"{{"tool_name": "notes__{tool}"{input}}}"#);
            assert_eq!(passed(hook(&home, &["goose", "--policy", &policy], &call).await), passes, "{call}");
        }
    }
}

#[tokio::test]
async fn permits_bind_only_mcp_tools_and_only_one_servers_if_it_is_named() {
    for (agent, mcp) in AGENTS {
        let home = Home::new();
        let policy = home.policy("[[permits]]\ntool = 'read_*'");
        for (tool, options, passes) in [
            ("write".into(), &[][..], true),
            (format!("{mcp}notes__read_file"), &[], true),
            (format!("{mcp}notes__write_file"), &[], false),
            (format!("{mcp}notes__write__read_file"), &[], false),
            (format!("{mcp}notes__read_file"), &["--server", "notes"], true),
            (format!("{mcp}notes__write_file"), &["--server", "notes"], false),
            (format!("{mcp}notes2__write_file"), &["--server", "notes"], true),
            (format!("{mcp}my__notes__read_file"), &["--server", "my__notes"], true),
            (format!("{mcp}my__notes__write_file"), &["--server", "my__notes"], false),
        ] {
            let arguments = [&[agent, "--policy", &policy], options].concat();
            let done = hook(&home, &arguments, &event(&tool, json!({}))).await;
            assert_eq!(passed(done), passes, "{tool} with {options:?}");
        }
    }
}

#[tokio::test]
async fn a_server_may_be_named_as_in_the_agents_configuration() {
    let home = Home::new();
    let policy = home.policy("[[permits]]\ntool = 'read_*'");
    for (agent, prefix) in [("goose", "mynotes_v2__"), ("claude", "mcp__My_Notes_v2__")] {
        for (tool, passes) in [("read_file", true), ("write_file", false)] {
            let call = event(&format!("{prefix}{tool}"), json!({}));
            let done = hook(&home, &[agent, "--policy", &policy, "--server", "My Notes.v2"], &call).await;
            assert_eq!(passed(done), passes, "{call}");
        }
    }
}

#[tokio::test]
async fn a_permit_is_for_its_caller_and_its_folders() {
    let home = Home::new();
    let root = home.path("").canonicalize().unwrap().display().to_string();
    fs::create_dir(home.path("notes")).unwrap();
    symlink(&root, home.path("notes/up")).unwrap();
    let permit = "[[permits]]\ntool = 'write_file'\ncaller = 'goose'";
    let policy = home.policy(&format!("{permit}\npaths = {{ path = ['{root}/notes'] }}"));
    let passes = async |arguments: &[&str], tool, path: &str| {
        let call = event(tool, json!({"path": path.replace('~', &root)}));
        passed(hook(&home, &[arguments, &["--policy", &policy]].concat(), &call).await)
    };

    assert!(passes(&["goose"], "notes__write_file", "~/notes/a").await);
    assert!(!passes(&["claude"], "mcp__notes__write_file", "~/notes/a").await);
    assert!(passes(&["claude", "--caller", "goose"], "mcp__notes__write_file", "~/notes/a").await);
    for path in ["~/notes2/a", "~/notes/../a", "~/notes/up/a", "notes/a"] {
        assert!(!passes(&["goose"], "notes__write_file", path).await, "{path}");
    }
}

#[tokio::test]
async fn the_hosts_policy_binds_too_and_the_mode_does_not() {
    let home = Home::new().with("WRITEGATE_FLOOR", "rehearse");
    let home = home.with("WRITEGATE_POLICY", &home.policy("[[deny]]\ntool = 'delete_*'"));
    let own = home.policy("[[permits]]\ntool = '*'\n[[ask]]\ntool = '*'");
    for arguments in [&["goose"][..], &["goose", "--policy", &own]] {
        assert!(passed(hook(&home, arguments, &event("notes__write_file", json!({}))).await));
        assert!(!passed(hook(&home, arguments, &event("notes__delete_file", json!({}))).await));
    }
}

#[tokio::test]
async fn what_it_cannot_read_is_denied() {
    let (home, call) = (Home::new(), event("shell", json!({})));
    for (agent, _) in AGENTS {
        assert!(passed(hook(&home, &[agent], &call).await));
        for stdin in [
            "",
            &call[..call.len() - 1],
            &call.repeat(2),
            "[]",
            r#"{"tool_input": {}}"#,
            r#"{"tool_name": 7, "tool_input": {}}"#,
            r#"{"tool_name": "shell", "tool_input": "rm"}"#,
        ] {
            assert!(!passed(hook(&home, &[agent], stdin).await), "{stdin}");
        }
        for policy in ["missing.toml", &home.policy("[[deny]"), &home.policy("[[deny]]\ntol = 'x'")] {
            says(&hook(&home, &[agent, "--policy", policy], &call).await.exits(2).stderr, policy);
            assert!(!passed(hook(&home.with("WRITEGATE_POLICY", policy), &[agent], &call).await));
        }
        assert!(!passed(hook(&home.with("WRITEGATE_FLOOR", "lax"), &[agent], &call).await));
    }
}

#[tokio::test]
async fn the_shipped_configurations_deny_when_writegate_is_missing() {
    for (file, key) in
        [("goose-plugin/hooks/hooks.json", "on_failure"), ("claude-settings.json", "onFailure")]
    {
        let text = fs::read_to_string(format!("{}/docs/recipes/{file}", env!("CARGO_MANIFEST_DIR"))).unwrap();
        let rules = &text.parse::<Value>().unwrap()["hooks"]["PreToolUse"];
        has(rules, json!([{"matcher": null, "hooks": [{"type": "command", key: "block"}]}]));
        let home = Home::new();
        fs::create_dir(home.path(".config")).unwrap();
        home.write(".config/agent-tools.toml", "[[deny]]\ntool = 'erase'");
        let run = async |tool| {
            home.write("event", event(tool, json!({})));
            let mut shell = tokio::process::Command::new("/bin/sh");
            shell.args(["-c", rules[0]["hooks"][0]["command"].as_str().unwrap()]).env_clear();
            shell.env("HOME", home.path("")).env("PATH", home.path("")).stderr(Stdio::null());
            shell.stdin(fs::File::open(home.path("event")).unwrap()).status().await.unwrap().code()
        };

        assert_eq!(run("look").await, Some(2));
        symlink(env!("CARGO_BIN_EXE_writegate"), home.path("writegate")).unwrap();
        assert_eq!([run("look").await, run("erase").await], [Some(0), Some(2)]);
    }
}

#[tokio::test]
async fn the_gate_still_refuses_what_a_hook_passed() {
    let home = Home::new();
    let root = home.path("").canonicalize().unwrap().display().to_string();
    for folder in ["notes/drafts", "private"] {
        fs::create_dir_all(home.path(folder)).unwrap();
    }
    let policy = home.policy(&format!("[[permits]]\ntool = 'save'\npaths = {{ path = ['{root}/notes'] }}"));
    let input = json!({"path": format!("{root}/notes/drafts/a")});
    let call = async |mode| {
        let mut gate = home.spawn(&["mcp", "--mode", mode, "--policy", &policy, "--", "node", SAVER]);
        let hello = json!({
            "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}
        });
        for mut message in [
            json!({"id": 1, "method": "initialize", "params": hello}),
            json!({"method": "notifications/initialized"}),
            json!({"id": 2, "method": "tools/call", "params": {"name": "save", "arguments": input}}),
        ] {
            message["jsonrpc"] = "2.0".into();
            gate.child.stdin.as_mut().unwrap().write_all(format!("{message}\n").as_bytes()).await.unwrap();
        }
        let mut answer = until("an answer", || gate.lines().into_iter().find(|line| line["id"] == 2)).await;
        gate.finish().await.exits(0);
        answer["result"]["_meta"]["writegate"]["reason"].take()
    };
    assert!(passed(hook(&home, &["goose", "--policy", &policy], &event("notes__save", input.clone())).await));

    assert_eq!(call("rehearse").await, "rehearse");
    fs::remove_dir(home.path("notes/drafts")).expect("the rehearsal left it empty");
    symlink(home.path("private"), home.path("notes/drafts")).unwrap();
    assert_eq!(call("record").await, "no_permit");
    assert!(!home.has("private/a"));

    fs::remove_file(home.path("notes/drafts")).unwrap();
    fs::create_dir(home.path("notes/drafts")).unwrap();
    call("record").await;
    assert!(home.has("notes/drafts/a"));
}
