//! Notices a browser or a Playwright that a program has started outside the gate, so that the report does
//! not vouch for it.

use std::time::Duration;

use super::preload;
use crate::sys::platform::Running;

/// Less than a browser takes to start and load a page.
const INTERVAL: Duration = Duration::from_millis(200);

const BROWSER: &str = "a browser was started outside the gate, so whatever it wrote was sent, and is not in this \
                       report. Give its driver $WRITEGATE_CHROME as the browser's path, or use --jail";
const PLAYWRIGHT: &str = "Playwright ran without the gate's preload, so whatever it wrote was sent, and is not in \
                          this report. Add to NODE_OPTIONS, and don't replace it; or use --jail";

/// Ends with a note for the coverage, once `root` or a descendant of it is such a program.
pub async fn notice(root: u32) -> &'static str {
    loop {
        tokio::time::sleep(INTERVAL).await;
        if let Some(note) = find(Running(root)) {
            return note;
        }
    }
}

fn find(process: Running) -> Option<&'static str> {
    let line = process.command_line();
    let is_helper =
        |line: &str| ["--type=zygote", "--type=renderer", "-contentproc"].iter().any(|it| line.contains(it));
    let is_gated = line.contains("--host-resolver-rules=MAP ") && line.contains("--proxy-server=");
    // A browser that is ending has no command line, and its helpers have helpers of their own.
    if is_gated || line.is_empty() {
        return None;
    }
    let (children, program) = (process.children(), process.program());
    // On macOS a helper's name is the browser's with more words after it.
    let has_helpers = |child: &Running| {
        is_helper(&child.command_line())
            && format!("{} ", child.program()).starts_with(&format!("{program} "))
    };
    // The process may have become a gated browser, or have ended, while it was looked at.
    if !is_helper(&line) && children.iter().any(has_helpers) && process.command_line() == line {
        return Some(BROWSER);
    }
    if program == "node" && is_playwright(&line.replace('\\', "/")) && !line.contains(preload::NAME) {
        let variables = process.environment();
        let has_preload = |it: &str| it.starts_with("NODE_OPTIONS=") && it.contains(preload::NAME);
        if !variables.is_empty() && !variables.split('\0').any(has_preload) {
            return Some(PLAYWRIGHT);
        }
    }
    children.into_iter().find_map(find)
}

/// By the folders of its command line tools, in npm's package and in Python's.
fn is_playwright(line: &str) -> bool {
    ["/.bin/playwright", "node_modules/playwright", "node_modules/@playwright/", "/playwright/driver/"]
        .iter()
        .any(|folder| line.contains(folder))
}

#[cfg(test)]
#[cfg(target_os = "linux")]
mod tests {
    use std::process::{Command, Stdio};

    use super::*;

    /// What is found of a shell with this argument, whose child has that of a renderer.
    fn found_with(argument: &str) -> Option<&'static str> {
        let mut shell = Command::new("sh");
        shell.args(["-c", r#"sh -c 'echo; read line' "$KIND"; :"#, argument]).env("KIND", "--type=renderer");
        let mut shell = shell.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        std::io::Read::read_exact(shell.stdout.as_mut().unwrap(), &mut [0]).unwrap();
        let found = find(Running(shell.id()));
        shell.wait().unwrap();
        found
    }

    #[test]
    fn a_helper_that_has_outlived_its_browser_is_no_browser() {
        assert_eq!(found_with("--headless"), Some(BROWSER));
        assert_eq!(found_with("--type=zygote"), None);
    }
}
