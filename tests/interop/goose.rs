//! Real Goose sessions with a scripted model, through the shipped plugin and `writegate mcp`.

use std::{fs, os::unix::fs::symlink};

use crate::{
    chromium::rig,
    filesystem::{READS, SERVER, beside, notes, receipts, states},
    support::*,
};

/// Installs the plugin and its policy as docs/mcp.md#hooks says.
fn install_hook(home: &Home, rules: &str) {
    for folder in [".agents/plugins", ".config"] {
        fs::create_dir_all(home.path(folder)).unwrap();
    }
    let plugin = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/recipes/goose-plugin");
    symlink(plugin, home.path(".agents/plugins/writegate")).unwrap();
    fs::rename(home.path(&home.policy(rules)), home.path(".config/agent-tools.toml")).unwrap();
}

/// A home whose `PATH` has `bin/writegate`.
fn home() -> Home {
    let home = Home::new();
    fs::create_dir(home.path("bin")).unwrap();
    symlink(env!("CARGO_BIN_EXE_writegate"), home.path("bin/writegate")).unwrap();
    home.with("PATH", &format!("{}:{}", home.path("bin").display(), std::env::var("PATH").unwrap()))
}

/// Gives what the model was told of each call. `server` is the command of the extension `notes`.
async fn session<const N: usize>(home: &Home, server: &str, calls: [&Value; N]) -> [String; N] {
    let mut node = beside(home, "node");
    node.arg(rig("goose/session.mjs")).arg(json!(calls[..]).to_string());
    node.args(["--with-builtin", "developer", "--with-extension", &format!("notes:{server}")]);
    let done = within("Goose", node.output()).await.unwrap();
    let log = String::from_utf8_lossy(&done.stderr);
    assert!(done.status.success(), "{log}");
    let told: Vec<String> = serde_json::from_slice(&done.stdout).unwrap();
    told.try_into().unwrap_or_else(|told| panic!("the model was told {told:?}:\n{log}"))
}

fn write(path: String) -> Value {
    json!({"name": "notes__write_file", "arguments": {"path": path, "content": "milk"}})
}

fn shell(command: &str) -> Value {
    json!({"name": "shell", "arguments": {"command": command}})
}

#[tokio::test]
async fn a_session_passes_the_hook_and_then_the_gate() {
    let home = home();
    let notes = notes(&home);
    fs::create_dir(home.path("notes/drafts")).unwrap();
    let read = json!({"name": "notes__read_text_file", "arguments": {"path": format!("{notes}/list.txt")}});
    let (draft, stray) = (write(format!("{notes}/drafts/a.txt")), write(format!("{notes}/b.txt")));
    let (touch, remove) = (shell("touch touched"), shell("rm notes/list.txt"));

    session(&home, &format!("node '{SERVER}' notes"), [&draft, &stray, &remove]).await;
    assert!(!home.has("notes/list.txt"));
    fs::remove_file(home.path("notes/drafts/a.txt")).unwrap();
    fs::remove_file(home.path("notes/b.txt")).unwrap();
    home.write("notes/list.txt", "eggs");

    let rules = format!(
        "{READS}[[deny]]\ntool = 'shell'\nfields = {{ command = 'rm *' }}\n\
         [[permits]]\ntool = 'read_*'\n\
         [[permits]]\ntool = 'write_file'\ncaller = 'goose'\npaths = {{ path = ['{notes}/drafts'] }}"
    );
    install_hook(&home, &rules);
    let gate = |mode| {
        let options = "--policy .config/agent-tools.toml --caller goose";
        format!("writegate mcp --mode {mode} {options} -- node '{SERVER}' notes")
    };

    let [was_read, rehearsed, _, unpermitted, denied] =
        session(&home, &gate("rehearse"), [&read, &draft, &touch, &stray, &remove]).await;
    assert_eq!(was_read, "eggs");
    says(&rehearsed, "rehears");
    says(&unpermitted, "denied by policy hook `writegate`");
    says(&denied, "denied by policy hook `writegate`");
    assert!(home.has("touched") && home.has("notes/list.txt"));
    assert!(!home.has("notes/drafts/a.txt") && !home.has("notes/b.txt"));

    session(&home, &gate("record"), [&draft, &draft]).await;
    assert_eq!(home.read("notes/drafts/a.txt"), "milk");
    assert_eq!(states(&receipts(&home).await), ["blocked", "sending", "sent", "replayed"]);
}

#[tokio::test]
async fn a_hook_that_fails_stops_the_call() {
    let home = home();
    let (server, touch) = (format!("node '{SERVER}' {}", notes(&home)), shell("touch touched"));
    install_hook(&home, "");
    session(&home, &server, [&touch]).await;
    fs::remove_file(home.path("touched")).unwrap();

    home.write(".config/agent-tools.toml", "[[deny]");
    says(&session(&home, &server, [&touch]).await[0], "agent-tools.toml");

    // This one exits 0 with words that are no decision, so only `on_failure` can block.
    fs::remove_file(home.path("bin/writegate")).unwrap();
    symlink("/bin/echo", home.path("bin/writegate")).unwrap();
    says(&session(&home, &server, [&touch]).await[0], "configured to block on failure");
    assert!(!home.has("touched"));
}
