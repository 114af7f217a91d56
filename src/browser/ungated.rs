//! Notices a browser or a Playwright that a program has started outside the gate, so that the report does
//! not vouch for it.

use std::time::Duration;

use super::preload;
use crate::sys::running::Running;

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
    if line.contains("--host-resolver-rules=MAP ") && line.contains("--proxy-server=") {
        return None;
    }
    let children = process.children();
    let is_helper =
        |line: &str| ["--type=zygote", "--type=renderer", "-contentproc"].iter().any(|it| line.contains(it));
    let has_helpers =
        |child: &Running| is_helper(&child.command_line()) && child.program() == process.program();
    if children.iter().any(has_helpers) {
        return Some(BROWSER);
    }
    if process.program() == "node" && is_playwright(&line) && !line.contains(preload::NAME) {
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
