//! The npm and PyPI packages, built around this build's executable and installed as a user would.

use std::{fs, os::unix::fs::symlink, path::Path, process::Command, sync::OnceLock};

use super::{Project, ROOT, finish};
use crate::support::{has, json, says};

const INSTALLED: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/packages");

/// Without any folder that has Rust or this build.
fn path() -> String {
    let path = std::env::var("PATH").unwrap();
    let is_plain =
        |folder: &&str| ["cargo", "rustc", "writegate"].iter().all(|it| !Path::new(folder).join(it).exists());
    path.split(':').filter(is_plain).collect::<Vec<_>>().join(":")
}

fn install() {
    let _ = fs::remove_dir_all(INSTALLED);
    fs::create_dir_all(format!("{INSTALLED}/user")).unwrap();
    let script = format!(
        "make -C '{ROOT}/clients' WRITEGATE_BIN='{}' OUT='{INSTALLED}'
        echo '{{}}' >package.json
        npm install --save-dev --offline --no-audit --no-fund ../*.tgz
        python3 -m venv venv
        venv/bin/pip install --quiet --no-index ../*.whl
        echo '{ROOT}'/.tools/pip/drivers/lib/*/site-packages >\"$(echo venv/lib/*/site-packages)/drivers.pth\"",
        env!("CARGO_BIN_EXE_writegate")
    );
    let mut shell = Command::new("sh");
    let done = shell
        .args(["-ec", &script])
        .env("PATH", path())
        .current_dir(format!("{INSTALLED}/user"))
        .output()
        .unwrap();
    assert!(done.status.success(), "{}", String::from_utf8_lossy(&[done.stdout, done.stderr].concat()));
    let runner = format!("{INSTALLED}/user/node_modules/@playwright");
    symlink(format!("{ROOT}/.tools/npm/drivers/node_modules/@playwright"), runner).unwrap();
}

impl Project {
    /// With the suites, both packages and their test runners, and no other `writegate`.
    pub(super) async fn with_packages() -> Self {
        static DONE: OnceLock<()> = OnceLock::new();
        DONE.get_or_init(install);
        let project = Self::with_suites().await.using(&format!("{INSTALLED}/user/node_modules"), "");
        let path = format!("{INSTALLED}/user/venv/bin:{}", path());
        Self { home: project.home.with("PATH", &path), ..project }
    }
}

#[tokio::test]
async fn each_package_runs_the_demo_with_no_rust() {
    let project = Project::with_packages().await;
    for demo in [&["npx", "writegate", "demo"][..], &["writegate", "demo"]] {
        says(&finish(project.command(demo)).await.exits(0).output(), "The job: 4 of 4 applied");
    }
    for launcher in [&["npx", "writegate"][..], &["python", "-m", "writegate"]] {
        let run = ["run", "--no-browser", "--exit-code", "command", "--do", "exit 7"];
        finish(project.command(&[launcher, &run].concat())).await.exits(7);
    }
}

#[tokio::test]
async fn each_client_finds_the_approvers_token_and_applies_a_staged_job() {
    for client in [["node", "client.mjs"], ["python", "client.py"]] {
        let project = Project::with_packages().await;
        let seen = json!({
            "absent": "unreachable", "collected": ["first staged", "second staged"], "pending": 2,
            "summary": "2 writes sent", "again": "wrong_state",
        });
        has(&finish(project.command(&client)).await.exits(0).json(), seen);
        assert_eq!(project.take_writes(), ["/first", "/second"]);
    }
}
