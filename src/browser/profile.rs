//! The folder in which a browser keeps its cookies, storage and workers.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use tempfile::TempDir;

use super::Error;
use crate::sys::platform;

/// How the name of a throwaway profile starts.
const THROWAWAY: &str = "writegate-";

/// Left out of a copy. A service worker's queue holds writes from another day, which a background
/// sync would fire into this run's report; `Sessions` would reopen that day's tabs.
const LEFT_OUT: [&str; 18] = [
    "Service Worker",
    "Sessions",
    "DevToolsActivePort",
    "Cache",
    "Code Cache",
    "GPUCache",
    "GrShaderCache",
    "ShaderCache",
    "Crashpad",
    "component_crx_cache",
    "optimization_guide_model_store",
    // Firefox's. An extension of its may choose a proxy for each request.
    "serviceworker.txt",
    "sessionstore.jsonlz4",
    "sessionstore-backups",
    "cache2",
    "extensions",
    "addonStartup.json.lz4",
    "WebDriverBiDiServer.json",
];

/// Marks a profile whose cookies are not locked with the desktop's keyring.
const NO_KEYRING: &str = "writegate-profile";

pub enum Profile {
    /// Removed when dropped.
    Throwaway(TempDir),
    Kept(PathBuf),
    /// A driver's own, used as it is.
    Driver(PathBuf),
}

impl Profile {
    /// An empty profile, or a copy of `original`.
    pub fn throwaway(original: Option<&Path>) -> Result<Self, Error> {
        let blame = |source| Error::Profile {
            path: original.map_or_else(std::env::temp_dir, Path::to_owned),
            source,
        };
        let folder = tempfile::Builder::new().prefix(THROWAWAY).tempdir().map_err(blame)?;
        platform::make_private_dir(folder.path()).map_err(blame)?;
        match original {
            Some(original) => copy(original, folder.path(), folder.path()),
            None => fs::write(folder.path().join(NO_KEYRING), ""),
        }
        .map_err(blame)?;
        Ok(Self::Throwaway(folder))
    }

    /// Removes the throwaway profile that a dead gate left. The path is from the ledger, to which
    /// other hosts may write, so no other folder is touched.
    pub async fn remove_left(path: &Path) {
        let is_ours = path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(THROWAWAY));
        if is_ours {
            let _ = tokio::fs::remove_dir_all(path).await;
        }
    }

    /// The profile itself, made if it is not there.
    pub fn kept(path: &Path) -> Result<Self, Error> {
        let make = || {
            if fs::read_dir(path).map_or(true, |mut entries| entries.next().is_none()) {
                platform::make_private_dir(path)?;
                fs::write(path.join(NO_KEYRING), "")?;
            }
            path.canonicalize()
        };
        make().map(Self::Kept).map_err(|source| Error::Profile { path: path.to_owned(), source })
    }

    pub fn path(&self) -> &Path {
        match self {
            Self::Throwaway(folder) => folder.path(),
            Self::Kept(path) | Self::Driver(path) => path,
        }
    }

    /// Whether it began as an empty folder of the gate's.
    pub(super) fn is_ours(&self) -> bool {
        self.path().join(NO_KEYRING).exists()
    }

    pub fn flags(&self) -> Vec<String> {
        let mut flags = vec![format!("--user-data-dir={}", self.path().display())];
        if matches!(self, Self::Driver(_)) {
            return flags;
        }
        if self.is_ours() {
            flags.extend(["--password-store=basic".into(), "--use-mock-keychain".into()]);
        }
        // Many sign-ins are a session cookie, which only this keeps from one start to the next.
        if self.path().join("Local State").exists() {
            flags.push("--restore-last-session".into());
        }
        flags
    }
}

/// Links, such as the lock of a running browser, are not copied.
fn copy(from: &Path, to: &Path, root: &Path) -> io::Result<()> {
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let (kind, duplicate) = (entry.file_type()?, to.join(entry.file_name()));
        if LEFT_OUT.iter().any(|name| entry.file_name() == *name) || entry.path() == root {
            continue;
        }
        if kind.is_dir() {
            fs::create_dir(&duplicate)?;
            copy(&entry.path(), &duplicate, root)?;
        } else if kind.is_file() {
            fs::copy(entry.path(), duplicate)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_a_throwaway_profile_is_removed_after_a_death() {
        let (throwaway, other) = (Profile::throwaway(None).unwrap(), TempDir::new().unwrap());
        Profile::remove_left(throwaway.path()).await;
        Profile::remove_left(other.path()).await;
        assert!(!throwaway.path().exists() && other.path().exists());
    }
}
