//! The executable that an operation can give its driver in place of a browser.

use std::{
    io,
    path::{Path, PathBuf},
};

use tempfile::TempDir;

use super::Connection;
use crate::sys::platform;

/// A private folder with an executable that is `writegate chrome` for one session. It is removed when this is dropped.
pub struct StandIn(TempDir);

impl StandIn {
    /// It names its session itself, since drivers often start a browser with no environment.
    pub fn new(connection: &Connection) -> io::Result<Self> {
        let stand_in = Self(tempfile::Builder::new().prefix("writegate-chrome-").tempdir()?);
        platform::make_private_dir(stand_in.folder())?;
        let browser = connection.browser.as_deref().map(Path::to_string_lossy);
        let mut variables = vec![
            ("WRITEGATE_SESSION", &*connection.session),
            ("WRITEGATE_URL", &connection.url),
            ("WRITEGATE_TOKEN", &connection.token),
        ];
        variables.extend(browser.as_deref().map(|browser| ("WRITEGATE_BROWSER", browser)));
        platform::write_stand_in(&stand_in.path(), &variables)?;
        Ok(stand_in)
    }

    pub fn folder(&self) -> &Path {
        self.0.path()
    }

    pub fn path(&self) -> PathBuf {
        self.folder().join("chrome").with_extension(std::env::consts::EXE_EXTENSION)
    }
}
