//! Where browsers are, their DevTools pipe, and the executable that stands in for one.

use std::{
    fs::{self, File},
    io::{self, PipeReader, PipeWriter},
    os::{
        fd::{FromRawFd, OwnedFd},
        unix::fs::PermissionsExt,
    },
    path::{Path, PathBuf},
};

use command_fds::{CommandFdExt, FdMapping};
use tokio::process::Command;

use crate::model::format::quoted;

/// A package manager, and how it installs a browser.
pub const BROWSER_INSTALLS: &[(&str, &str)] = &[
    #[cfg(not(target_os = "macos"))]
    ("apt-get", "sudo apt-get install chromium"),
    ("brew", "brew install --cask google-chrome"),
    ("dnf", "sudo dnf install chromium"),
    ("pacman", "sudo pacman -S chromium"),
    ("apk", "sudo apk add chromium"),
];

/// Whether `--version` has a browser print that, and exit.
pub const BROWSER_TELLS_VERSION: bool = true;

/// Why Firefox can't be gated here, if it can't.
pub const NO_FIREFOX: Option<&str> = None;

/// How a person starts a browser with a new profile.
pub const BROWSER_BY_HAND: &str = if cfg!(target_os = "macos") {
    r#"open -na 'Google Chrome' --args --user-data-dir="$(mktemp -d)""#
} else {
    r#"chromium --user-data-dir="$(mktemp -d)""#
};

/// One more argument of that command, on a line of its own.
pub fn next_argument(word: &str) -> String {
    format!(" \\\n    {}", quoted(word))
}

/// Names to look for on the PATH, and whole paths.
pub fn usual_browsers() -> Vec<PathBuf> {
    let linux = [
        "google-chrome",
        "google-chrome-stable",
        "chromium",
        "chromium-browser",
        "microsoft-edge",
        "microsoft-edge-stable",
        "/opt/google/chrome/chrome",
        "/usr/bin/chromium",
    ];
    let folders = ["/".into()].into_iter().chain(dirs::home_dir());
    let macos = folders.flat_map(|folder: PathBuf| {
        ["Google Chrome", "Chromium", "Microsoft Edge"]
            .map(|name| folder.join(format!("Applications/{name}.app/Contents/MacOS/{name}")))
    });
    linux.into_iter().map(PathBuf::from).chain(macos).collect()
}

/// Hands a link to the user's own browser, which outlives this process and its Ctrl-C.
pub fn opener(url: &str) -> Command {
    let mut command = Command::new(if cfg!(target_os = "macos") { "open" } else { "xdg-open" });
    command.arg(url).process_group(0);
    command
}

/// The browser's ends of its DevTools pipe. Keep this until the browser has started.
pub struct PassedPipe;

/// Chromium looks for the pipe at its descriptors 3 and 4.
pub fn pass_pipe(command: &mut Command, commands: PipeReader, answers: PipeWriter) -> io::Result<PassedPipe> {
    let fds: [OwnedFd; 2] = [commands.into(), answers.into()];
    let mappings = fds.into_iter().zip(3..).map(|(parent_fd, child_fd)| FdMapping { parent_fd, child_fd });
    command.fd_mappings(mappings.collect()).map(|_| PassedPipe).map_err(io::Error::other)
}

/// The DevTools pipe that this process was started with, as its own and blocking. Call it before any file is opened.
pub fn take_pipe(_handles: Option<&str>) -> Option<[File; 2]> {
    let take = |fd| {
        // SAFETY: `fcntl` only fails on a descriptor that is not open.
        let is_open = unsafe {
            libc::fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC) == 0 && libc::fcntl(fd, libc::F_SETFL, 0) == 0
        };
        // SAFETY: it is open, and the caller has opened nothing yet, so nothing else owns it.
        is_open.then(|| unsafe { File::from_raw_fd(fd) })
    };
    Some([take(3)?, take(4)?])
}

/// Makes `path` an executable that is `writegate chrome` with these variables.
pub fn write_stand_in(path: &Path, variables: &[(&str, &str)]) -> io::Result<()> {
    let exports: String =
        variables.iter().map(|(name, value)| format!("export {name}={}\n", quoted(value))).collect();
    let own = quoted(&std::env::current_exe()?.to_string_lossy());
    write_script(path, &format!("{exports}exec {own} chrome \"$@\""))
}

/// The script has set them already.
pub fn load_stand_in_variables() {}

/// Writes a `node` that puts `option` back into NODE_OPTIONS, and returns its folder. It leaves the PATH first, or a
/// version manager's shim would find it again.
pub fn write_node_shim(folder: &Path, option: &str) -> io::Result<Option<PathBuf>> {
    let shims = folder.join("bin");
    fs::create_dir(&shims)?;
    let (option, own) = (quoted(option), quoted(&format!("{}:", shims.display())));
    let commands = format!(
        r#"option={option} own={own}
case ${{NODE_OPTIONS-}} in *"$option"*) ;; *) export NODE_OPTIONS="$option ${{NODE_OPTIONS-}}" ;; esac
case $PATH in *"$own"*) PATH=${{PATH%%"$own"*}}${{PATH#*"$own"}} ;; esac
exec node "$@""#
    );
    write_script(&shims.join("node"), &commands)?;
    Ok(Some(shims))
}

/// Only this user may run it.
fn write_script(path: &Path, commands: &str) -> io::Result<()> {
    fs::write(path, format!("#!/bin/sh\n{commands}\n"))?;
    fs::set_permissions(path, fs::Permissions::from_mode(0o700))
}
