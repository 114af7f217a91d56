//! `writegate completions` and `writegate man`.

use std::process::Command;

use crate::support::*;

/// What bash offers for the last of these words.
fn offered(home: &Home, line: &str) -> String {
    let script = r#"source writegate.bash
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        "$(complete -p writegate | sed 's/.*-F \([^ ]*\).*/\1/')" writegate "${@: -1}" "${@: -2:1}"
        echo "${COMPREPLY[*]}""#;
    let mut bash = Command::new("bash");
    bash.args(["-c", script, "bash"]).args(line.split(' ')).current_dir(home.path("."));
    let output = bash.output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    String::from_utf8(output.stdout).unwrap().trim().into()
}

#[tokio::test]
async fn bash_completes_commands_options_and_values() {
    let home = Home::new();
    home.write("writegate.bash", &home.run(&["completions", "bash"]).await.exits(0).stdout);
    assert_eq!(offered(&home, "writegate pend"), "pending");
    assert_eq!(offered(&home, "writegate session open --ask"), "--ask-timeout");
    assert_eq!(offered(&home, "writegate run --mode re"), "record rehearse");
    assert!(!home.has("home"));
}

#[tokio::test]
async fn other_shells_get_a_script_and_an_unknown_one_gets_their_names() {
    let home = Home::new();
    for shell in ["zsh", "fish", "elvish", "powershell"] {
        says(&home.run(&["completions", shell]).await.exits(0).stdout, "keep-going");
        says(&home.run(&["completions", "csh"]).await.exits(2).stderr, shell);
    }
}

#[tokio::test]
async fn every_command_has_a_man_page() {
    let home = Home::new();
    home.run(&["man", "--out", "man/man1"]).await.exits(0);
    assert_eq!(home.run(&["man"]).await.exits(0).stdout, home.read("man/man1/writegate.1"));

    let mut commands = vec![vec!["writegate".to_owned()]];
    while let Some(words) = commands.pop() {
        let name = words.join("-");
        says(&home.read(&format!("man/man1/{name}.1")), &format!(".TH {name} 1"));
        let asking: Vec<_> = ["help"].into_iter().chain(words[1..].iter().map(String::as_str)).collect();
        let done = home.run(&asking).await;
        let listed = done.exits(0).stdout.lines().skip_while(|line| *line != "Commands:").skip(1);
        let below = listed
            .take_while(|line| !line.is_empty())
            .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
            .filter(|word| !["", "help"].contains(word));
        commands.extend(below.map(|word| [&words[..], &[word.to_owned()]].concat()));
    }
    says(&home.read("man/man1/writegate-session-open.1"), r"\-\-ask\-timeout");
    assert!(!home.has("home"));

    home.write("file", "");
    says(&home.run(&["man", "--out", "file"]).await.exits(1).stderr, "can't write the pages to file");
}
