//! `cargo install`, from git and from the packaged crate. Each binary runs the demo far from the checkout.

use std::{env, fs, path::Path, process::Command};

use tempfile::TempDir;

use crate::{
    chromium::Chromium,
    support::{Home, says},
};

const CHECKOUT: &str = env!("CARGO_MANIFEST_DIR");
/// The same on each run, so that cargo keeps one clone.
const KEPT: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/install");
const CRATE: &str = concat!("writegate-", env!("CARGO_PKG_VERSION"));

/// Gives all that it printed.
#[track_caller]
fn succeeds(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{command:?}:\n{said}");
    said
}

/// Shares the dependencies that are built, and leaves its results in `folder`: other tests are
/// running the binary in the checkout's target folder.
fn cargo(folder: &Path) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    // Cargo set these for this test, and a build script that watches one would run again.
    for (name, _) in env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(|start| name.to_string_lossy().starts_with(start)) {
            cargo.env_remove(name);
        }
    }
    cargo.env("CARGO_BUILD_BUILD_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap());
    cargo.env("CARGO_TARGET_DIR", folder.join("target")).current_dir(folder);
    cargo
}

/// Cargo names a build by its profile and not by where its source is. So each source has a number of
/// codegen `units` to itself, or one's build would pass for another's.
fn install(home: &Home, source: &[&str], units: u32) {
    let mut cargo = cargo(&home.path("."));
    cargo.args(["install", "--locked", "--debug", "--root", "installed"]).args(source);
    for setting in ["incremental=false", &format!("codegen-units={units}")] {
        cargo.args(["--config", &format!("profile.dev.package.writegate.{setting}")]);
    }
    says(&succeeds(cargo.args(["--color", "never"])), "Compiling writegate");
}

async fn runs_the_demo(home: &Home) {
    let browser = Chromium::wait_for_turn("").await;
    let usual = browser.home.command();
    let settings = usual.as_std().get_envs().filter_map(|(name, value)| Some((name, value?)));
    let mut demo = Command::new(home.path("installed/bin/writegate"));
    let said = succeeds(demo.arg("demo").env_clear().envs(settings).current_dir(browser.home.path(".")));
    for part in ["the shop is unchanged", "The job: 4 of 4 applied", "each once"] {
        says(&said, part);
    }
}

#[tokio::test]
async fn installed_from_git_it_runs_the_demo() {
    // The checkout's files as one commit, since its own history may be shallow or lack the latest edits.
    let repository = format!("{KEPT}/writegate.git");
    let _ = fs::remove_dir_all(&repository);
    fs::create_dir_all(&repository).unwrap();
    for words in ["init -q", "add --all", "-c user.name=test -c user.email=test@localhost commit -qm test"] {
        let mut git = Command::new("git");
        git.env_clear().env("PATH", env::var_os("PATH").unwrap());
        git.args(["--git-dir", &repository, "--work-tree", CHECKOUT]).current_dir(CHECKOUT);
        succeeds(git.args(words.split(' ')));
    }

    let home = Home::new();
    // Cargo never looks for changes in a clone, so each run needs a number of its own.
    let units = 100 + std::process::id();
    install(&home, &["--git", &format!("file://{repository}"), "writegate"], units);
    runs_the_demo(&home).await;
}

#[tokio::test]
async fn installed_from_its_crate_it_runs_the_demo() {
    let elsewhere = TempDir::new().unwrap();
    let manifest = format!("{CHECKOUT}/Cargo.toml");
    let package = ["package", "--locked", "--no-verify", "--allow-dirty", "--manifest-path", &manifest];
    succeeds(cargo(elsewhere.path()).args(package));
    // With `-m` the files are new, so no earlier build passes for theirs.
    let unpack = ["-xmzf", &format!("target/package/{CRATE}.crate")];
    succeeds(Command::new("tar").args(unpack).current_dir(&elsewhere));

    let home = Home::new();
    install(&home, &["--path", elsewhere.path().join(CRATE).to_str().unwrap()], 18);
    elsewhere.close().unwrap();
    runs_the_demo(&home).await;
}
