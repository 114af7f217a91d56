use std::path::{Path, PathBuf};

use super::Error;
use crate::sys::platform::{self, BROWSER_INSTALLS};

/// The browser that the host's settings name, or else one from where they usually are.
pub fn find_browser(chosen: Option<&Path>) -> Result<PathBuf, Error> {
    let found = match chosen {
        Some(path) => which::which(path).map_err(|_| {
            format!("WRITEGATE_BROWSER is {}, which is not a browser that can be run", path.display())
        }),
        None => platform::usual_browsers()
            .iter()
            .find_map(|name| which::which(name).ok())
            .ok_or_else(|| "no Chrome, Chromium or Edge was found".into()),
    };
    found.map_err(|what| {
        let known = BROWSER_INSTALLS.iter().find(|(manager, _)| which::which(manager).is_ok());
        Error::NoBrowser { what, install: known.unwrap_or(&BROWSER_INSTALLS[0]).1 }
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
