//! The executable that an operation can give its driver in place of a browser.

use std::{
    io,
    path::{Path, PathBuf},
};

use tempfile::TempDir;

use super::Connection;
use crate::{model::format::quoted, sys::platform};

/// A private folder with a script that is `writegate chrome` for one session. It is removed when this is dropped.
pub struct StandIn(TempDir);

impl StandIn {
    /// The script names its session itself, since drivers often start a browser with no environment.
    pub fn new(connection: &Connection) -> io::Result<Self> {
        let stand_in = Self(tempfile::Builder::new().prefix("writegate-chrome-").tempdir()?);
        platform::make_private_dir(stand_in.folder())?;
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let session =
            [("SESSION", &connection.session), ("URL", &connection.url), ("TOKEN", &connection.token)];
        let browser = connection.browser.as_deref().map(text);
        let exports: String = session
            .into_iter()
            .chain(browser.iter().map(|browser| ("BROWSER", browser)))
            .map(|(name, value)| format!("export WRITEGATE_{name}={}\n", quoted(value)))
            .collect();
        let own = quoted(&text(&std::env::current_exe()?));
        platform::write_script(&stand_in.path(), &format!("{exports}exec {own} chrome \"$@\""))?;
        Ok(stand_in)
    }

    pub fn folder(&self) -> &Path {
        self.0.path()
    }

    pub fn path(&self) -> PathBuf {
        self.folder().join("chrome")
    }
}
