use std::path::{Path, PathBuf};

use super::Error;

const USUAL: [&str; 11] = [
    "google-chrome",
    "google-chrome-stable",
    "chromium",
    "chromium-browser",
    "microsoft-edge",
    "microsoft-edge-stable",
    "/opt/google/chrome/chrome",
    "/usr/bin/chromium",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/Applications/Microsoft Edge.app/Contents/MacOS/Microsoft Edge",
];

/// A package manager, and how it installs a browser.
const INSTALLS: [(&str, &str); 5] = [
    ("apt-get", "sudo apt-get install chromium"),
    ("dnf", "sudo dnf install chromium"),
    ("pacman", "sudo pacman -S chromium"),
    ("apk", "sudo apk add chromium"),
    ("brew", "brew install --cask google-chrome"),
];

/// The browser that the host's settings name, or else one from where they usually are.
pub fn find_browser(chosen: Option<&Path>) -> Result<PathBuf, Error> {
    let found = match chosen {
        Some(path) => which::which(path).map_err(|_| {
            format!("WRITEGATE_BROWSER is {}, which is not a browser that can be run", path.display())
        }),
        None => USUAL
            .iter()
            .find_map(|name| which::which(name).ok())
            .ok_or_else(|| "no Chrome, Chromium or Edge was found".into()),
    };
    found.map_err(|what| {
        let known = INSTALLS.iter().find(|(manager, _)| which::which(manager).is_ok());
        Error::NoBrowser { what, install: known.unwrap_or(&INSTALLS[0]).1 }
    })
}

/// The same, for a `command` that speaks the DevTools protocol.
pub fn find_chromium(chosen: Option<&Path>, command: &str) -> Result<PathBuf, Error> {
    let program = find_browser(chosen)?;
    if super::firefox::is_firefox(&program) {
        return Err(Error::Firefox(format!(
            "is what WRITEGATE_BROWSER names, but `writegate {command}` needs a Chromium: Chrome, Chromium or Edge"
        )));
    }
    Ok(program)
}
