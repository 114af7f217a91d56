//! What every system must do. The children are this test program again, in one of the parts of `child`.

use std::{
    env,
    io::{Read, Write},
    process::Stdio,
    time::Duration,
};

use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
};

use super::*;
use crate::{model::Process, sys::home::Home};

const PART: &str = "WRITEGATE_TEST_PART";

fn part(name: &str) -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", "sys::platform::tests::child", "--ignored", "--nocapture", "--"]);
    command.env(PART, name).stdout(Stdio::piped()).kill_on_drop(true);
    command
}

#[tokio::test]
#[ignore = "it is the child of the other tests"]
async fn child() {
    let _kept = match env::var(PART).unwrap().as_str() {
        "echo" => {
            let handles =
                env::args().find_map(|it| Some(it.strip_prefix("--remote-debugging-io-pipes=")?.to_owned()));
            let ([mut commands, mut answers], mut word) = (take_pipe(handles.as_deref()).unwrap(), [0; 4]);
            commands.read_exact(&mut word).unwrap();
            return answers.write_all(&word.to_ascii_uppercase()).unwrap();
        }
        "parent" => Some(part("sleeper").stdout(Stdio::inherit()).spawn().unwrap()),
        "gate" => Some(spawn(part("sleeper").stdout(Stdio::inherit()), Apart::Group).unwrap().0),
        _ => {
            let home = env::var_os("HOME_TO_LOCK").map(|home| Home::open(home.as_ref()).unwrap());
            std::mem::forget(home.map(|home| home.hold_lock("mine").unwrap()));
            println!("\npid {}", std::process::id());
            None
        }
    };
    tokio::time::sleep(Duration::from_secs(120)).await;
}

/// The sleeper that the child is, or has started.
async fn sleeper(child: &mut Child) -> Process {
    let mut lines = BufReader::new(child.stdout.as_mut().unwrap()).lines();
    loop {
        if let Some(pid) = lines.next_line().await.unwrap().unwrap().strip_prefix("pid ") {
            return Process::find(pid.parse().unwrap()).unwrap();
        }
    }
}

async fn until(what: &str, holds: impl Fn() -> bool) {
    let held = async {
        while !holds() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), held).await.expect(what);
}

#[tokio::test]
async fn a_grandchild_is_found_and_ends_with_its_group() {
    let (mut child, group) = spawn(&mut part("parent"), Apart::Group).unwrap();
    let (grandchild, pid) = (sleeper(&mut child).await, child.id().unwrap());
    assert!(Process::find(pid).unwrap().family().contains(&grandchild));
    until("the child's child", || Running(pid).children().iter().any(|it| it.0 == grandchild.pid)).await;
    assert!(Running(grandchild.pid).command_line().contains("--ignored --nocapture"));
    assert!(Running(grandchild.pid).environment().contains(&format!("{PART}=sleeper")));
    // A later process with the same number is another one.
    assert!(!Process { started: grandchild.started + 100, ..grandchild.clone() }.is_alive());

    group.stop(Stop::Kill);
    assert_eq!(exit_code(child.wait().await.unwrap()), Some(137));
    until("the grandchild's end", || !grandchild.is_alive()).await;
}

#[cfg(not(target_os = "macos"))]
#[tokio::test]
async fn a_child_ends_with_a_gate_that_is_killed_and_a_plain_child_does_not() {
    let [mut plain, mut gate] = ["parent", "gate"].map(|name| part(name).spawn().unwrap());
    let (orphan, tied) = (sleeper(&mut plain).await, sleeper(&mut gate).await);
    plain.kill().await.unwrap();
    gate.kill().await.unwrap();
    until("the child's end", || !tied.is_alive()).await;
    assert!(orphan.is_alive());
    orphan.stop(Stop::Kill);
    until("the orphan's end", || !orphan.is_alive()).await;
}

#[tokio::test]
async fn a_lock_is_free_once_its_holder_is_killed() {
    let folder = tempfile::tempdir().unwrap();
    let (home, mut child) = (
        Home::open(folder.path()).unwrap(),
        part("sleeper").env("HOME_TO_LOCK", folder.path()).spawn().unwrap(),
    );
    sleeper(&mut child).await;
    assert!(home.try_is_locked("mine").unwrap());
    child.kill().await.unwrap();
    until("the lock to be free", || !home.is_locked("mine")).await;
    assert!(home.has_lock_file("mine"));
}

#[tokio::test]
async fn a_devtools_pipe_reaches_the_child_and_closes_with_it() {
    let ((commands, mut our_commands), (mut our_answers, answers)) =
        (std::io::pipe().unwrap(), std::io::pipe().unwrap());
    let (mut command, mut said) = (part("echo"), String::new());
    let passed = pass_pipe(&mut command, commands, answers).unwrap();
    let _child = spawn(&mut command, Apart::Group).unwrap();
    drop((command, passed));
    our_commands.write_all(b"ping").unwrap();
    our_answers.read_to_string(&mut said).unwrap();
    assert_eq!(said, "PING");
}

#[tokio::test]
async fn the_shell_reads_a_script_as_it_was_typed() {
    let (reader, writer) = std::io::pipe().unwrap();
    let (mut outlet, mut said) = (Outlet::new(reader).unwrap(), Vec::new());
    let words = [SHELL, &[r#"echo "a & b"&& exit 7"#]].concat();
    let mut command = Command::from(command(words[0], &words[1..]));
    let (mut child, _) = spawn(command.stdout(writer), Apart::Session).unwrap();
    assert_eq!(exit_code(child.wait().await.unwrap()), Some(7));
    outlet.read(&mut said).await.unwrap();
    // cmd.exe prints the quotes too.
    assert_eq!(String::from_utf8(said).unwrap().trim().trim_matches('"'), "a & b");
}

#[test]
fn a_file_is_known_by_any_name_until_it_is_replaced() {
    let folder = tempfile::tempdir().unwrap();
    let [file, link] = ["file", "link"].map(|name| folder.path().join(name));
    std::fs::write(&file, "old").unwrap();
    std::fs::hard_link(&file, &link).unwrap();
    assert!(is_same_file(&file, &link));
    let _lock = lock_folder(folder.path()).unwrap();
    crate::sys::home::replace(&file, b"new").unwrap();
    assert!(!is_same_file(&file, &link));
    assert_eq!([file, link].map(|it| std::fs::read_to_string(it).unwrap()), ["new", "old"]);
}
