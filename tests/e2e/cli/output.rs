//! What every command does with its stdout.

use std::{fs, fs::File, process::Stdio};

use tokio::io::AsyncReadExt;

use crate::support::*;

/// A home whose ledger and `write-gate.json` hold one write.
async fn used_home() -> Home {
    let ((_origin, save), home) = (shop().await, Home::new());
    let gate = Gate::start(&home, "rehearse", "").await;
    gate.send(&save).await.refused(403, "rehearse");
    gate.finish().await.exits(3);
    home
}

#[tokio::test]
async fn a_full_disk_fails_a_command_and_a_closed_pipe_does_not() {
    let home = used_home().await;
    for line in [
        "report write-gate.json",
        "report write-gate.json --json",
        "events",
        "receipts key",
        "session list",
        "completions bash",
        "man",
        "--version",
    ] {
        let into = async |stdout: Stdio| {
            let child = home.command().args(line.split(' ')).stdout(stdout).stderr(Stdio::piped()).spawn();
            let done = within(line, child.unwrap().wait_with_output()).await.unwrap();
            (done.status.code(), String::from_utf8(done.stderr).unwrap())
        };
        let (code, said) = into(File::options().write(true).open("/dev/full").unwrap().into()).await;
        assert_eq!((code, said.matches("can't write to stdout").count()), (Some(1), 1), "{line}: {said}");
        let (_, closed) = std::io::pipe().unwrap();
        assert_eq!(into(closed.into()).await, (Some(0), String::new()), "{line}");
    }
}

#[tokio::test]
async fn a_report_is_read_and_printed_with_no_copy_in_memory() {
    let home = used_home().await;
    let mut report: Value = home.read("write-gate.json").parse().unwrap();
    report["writes"][0]["url"] = format!("http://localhost/{}", "a".repeat(64 << 10)).into();
    report["writes"] = vec![report["writes"][0].clone(); 512].into();
    home.write("32-mib.json", report.to_string());
    report["writes"].as_array_mut().unwrap().truncate(4);
    home.write("small.json", report.to_string());

    // It stays alive at its first byte, since the rest does not fit the pipe.
    let peak_kib = async |file| {
        let mut child =
            home.command().args(["report", file, "--json"]).stdout(Stdio::piped()).spawn().unwrap();
        child.stdout.as_mut().unwrap().read_u8().await.unwrap();
        let status = fs::read_to_string(format!("/proc/{}/status", child.id().unwrap())).unwrap();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        peak.trim_end_matches("kB").trim().parse::<u64>().unwrap()
    };
    let (small, large) = (peak_kib("small.json").await, peak_kib("32-mib.json").await);
    assert!(large < small + (24 << 10), "{small} KiB grew to {large} KiB");
}

#[tokio::test]
async fn a_report_in_utf16_shows_its_invisible_characters() {
    let home = used_home().await;
    let mut report: Value = home.read("write-gate.json").parse().unwrap();
    report["writes"][0]["url"] = "http://localhost/a\u{e0041}👩\u{200d}💻".into();
    let text = format!("\u{feff}{report}");
    home.write("saved.json", text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());

    for arguments in [&["report", "saved.json"][..], &["report", "saved.json", "--html"]] {
        let done = home.run(arguments).await;
        says(&done.exits(0).stdout, "/a\\u{e0041}👩\u{200d}💻");
        assert!(!done.stdout.contains('\u{e0041}'));
    }
}
