//! The executable that an operation can give its driver in place of a browser.

use std::{
    fs, io,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use tempfile::TempDir;
use tokio::process::Command;

use super::Connection;
use crate::{model::format::quoted, sys::platform};

/// How drivers and their helpers are told which browser to start.
const BROWSER_VARIABLES: [&str; 5] = [
    "PUPPETEER_EXECUTABLE_PATH",
    "SE_BROWSER_PATH",
    "PLAYWRIGHT_MCP_EXECUTABLE_PATH",
    "CHROME_PATH",
    "CHROME_BIN",
];

/// A script that is `writegate chrome` for one session. It is removed when this is dropped.
pub struct StandIn {
    path: PathBuf,
    _folder: TempDir,
}

impl StandIn {
    /// The script names its session itself, since drivers often start a browser with no environment.
    pub fn new(connection: &Connection) -> io::Result<Self> {
        let folder = tempfile::Builder::new().prefix("writegate-chrome-").tempdir()?;
        platform::make_private_dir(folder.path())?;
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let session =
            [("SESSION", &connection.session), ("URL", &connection.url), ("TOKEN", &connection.token)];
        let browser = connection.browser.as_deref().map(text);
        let exports: String = session
            .into_iter()
            .chain(browser.iter().map(|browser| ("BROWSER", browser)))
            .map(|(name, value)| format!("export WRITEGATE_{name}={}\n", quoted(value)))
            .collect();
        let path = folder.path().join("chrome");
        fs::write(
            &path,
            format!("#!/bin/sh\n{exports}exec {} chrome \"$@\"\n", quoted(&text(&std::env::current_exe()?))),
        )?;
        fs::set_permissions(&path, fs::Permissions::from_mode(0o700))?;
        Ok(Self { path, _folder: folder })
    }

    /// Where the session has no browser, drivers are pointed at this one with no change to them.
    pub fn offer(&self, command: &mut Command, connection: &Connection) {
        command.env("WRITEGATE_CHROME", &self.path);
        if connection.cdp_url.is_none() && connection.bidi_url.is_none() {
            command.envs(BROWSER_VARIABLES.map(|name| (name, &self.path)));
            // Playwright sends `page.request` from Node, and through no proxy but its own.
            command
                .env("PLAYWRIGHT_MCP_PROXY_SERVER", &connection.proxy)
                .env("PLAYWRIGHT_MCP_PROXY_BYPASS", "<-loopback>");
        }
    }
}
