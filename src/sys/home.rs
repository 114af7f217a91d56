//! The folder that holds a user's state, and nobody else's business.

use std::{
    fs::{self, File, TryLockError},
    io::{self, Write},
    path::{Path, PathBuf},
};

use super::{platform, random, text};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("this system has no state folder; set WRITEGATE_HOME")]
    Nowhere,
    #[error("can't use {}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
    #[error("{} is damaged: it should hold 64 hex digits", .0.display())]
    Damaged(PathBuf),
    #[error(
        "{} has format {found}, from a newer writegate; this one reads format {FORMAT}. It was left as it is",
        home.display()
    )]
    TooNew { home: PathBuf, found: u32 },
    #[error("{} is damaged: it should hold one number, the format of the home", .0.display())]
    BadFormat(PathBuf),
}

/// Of the keys, the CA and the folders; the ledger has its own. A release that changes them must
/// first write its number to the file `format`, which a home of format 1 does not need.
const FORMAT: u32 = 1;

/// Names the path in an I/O error.
pub fn at(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |source| Error::Io { path: path.to_owned(), source }
}

#[derive(Clone, Debug)]
pub struct Home(PathBuf);

impl Home {
    /// Finds the home, and makes nothing.
    pub fn locate() -> Result<Self, Error> {
        let path = match std::env::var_os("WRITEGATE_HOME").filter(|path| !path.is_empty()) {
            Some(path) => PathBuf::from(path),
            None => dirs::state_dir().or_else(dirs::data_local_dir).ok_or(Error::Nowhere)?.join("writegate"),
        };
        Self::open(&path)
    }

    /// Refuses a home from a newer release, and makes nothing.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let home = std::path::absolute(path).map_err(at(path))?;
        let file = home.join("format");
        if file.exists() {
            let text = text::read(&file).map_err(at(&file))?;
            let found = text.trim().parse().map_err(|_| Error::BadFormat(file))?;
            if found > FORMAT {
                return Err(Error::TooNew { home, found });
            }
        }
        Ok(Self(home))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Such as a backup, or a volume that an auditor has mounted.
    pub fn is_read_only(&self) -> bool {
        platform::is_read_only(&self.0)
    }

    /// A folder of the home, made private on first use. `""` is the home itself.
    pub fn folder(&self, name: &str) -> Result<PathBuf, Error> {
        let path = self.0.join(name);
        if self.is_read_only() && path.is_dir() {
            return Ok(path);
        }
        platform::make_private_dir(&self.0).map_err(at(&self.0))?;
        platform::make_private_dir(&path).map_err(at(&path))?;
        Ok(path)
    }

    /// Held while a key is made or replaced, so that two processes never each make their own.
    pub fn lock(&self) -> Result<File, Error> {
        let path = self.folder("keys")?.join("lock");
        let file = if self.is_read_only() { File::open(&path) } else { platform::private_file().open(&path) };
        let file = file.map_err(at(&path))?;
        file.lock().map_err(at(&path))?;
        Ok(file)
    }

    /// The key of every keyed digest. A plan is compared under it, so it holds in this home alone.
    pub fn digest_key(&self) -> Result<[u8; 32], Error> {
        self.secret("digest.key")
    }

    pub fn webhook_key(&self) -> Result<[u8; 32], Error> {
        self.secret("webhook.key")
    }

    pub fn approver_token(&self) -> Result<String, Error> {
        Ok(format!("wg_approver_{}", hex::encode(self.secret("approver.key")?)))
    }

    fn secret(&self, name: &str) -> Result<[u8; 32], Error> {
        let path = self.folder("keys")?.join(name);
        let _lock = self.lock()?;
        if !path.exists() {
            replace(&path, hex::encode(random::bytes::<32>()).as_bytes())?;
        }
        let mut key = [0; 32];
        let text = text::read(&path).map_err(at(&path))?;
        hex::decode_to_slice(text.trim(), &mut key).map_err(|_| Error::Damaged(path))?;
        Ok(key)
    }

    /// Announces `name` to the other processes of this home, until the result is dropped or this process dies.
    pub fn hold_lock(&self, name: &str) -> Result<LockFile, Error> {
        let folder = self.folder("live")?;
        let path = folder.join(name);
        // Locked before it has its name, so that nobody finds it unlocked.
        let file = tempfile::NamedTempFile::new_in(&folder).map_err(at(&folder))?;
        file.as_file().lock().map_err(at(&path))?;
        let file = rename(file, &path).map_err(at(&path))?;
        Ok(LockFile { path, _lock: file })
    }

    /// Whether the lock file `name` exists, even if its process has died.
    pub fn has_lock_file(&self, name: &str) -> bool {
        self.0.join("live").join(name).exists()
    }

    /// Whether a living process holds the lock `name`. In doubt, one does.
    pub fn is_locked(&self, name: &str) -> bool {
        self.try_is_locked(name).unwrap_or(true)
    }

    pub fn try_is_locked(&self, name: &str) -> io::Result<bool> {
        match File::open(self.0.join("live").join(name)).map(|file| file.try_lock_shared()) {
            Ok(Ok(())) => Ok(false),
            Ok(Err(TryLockError::WouldBlock)) => Ok(true),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
            Err(error) | Ok(Err(TryLockError::Error(error))) => Err(error),
        }
    }
}

/// A file under a lock, which the system releases when its process dies, however it dies.
#[derive(Debug)]
pub struct LockFile {
    path: PathBuf,
    _lock: File,
}

impl Drop for LockFile {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

/// Writes a private file durably. A reader sees the old content or the new, never a part.
pub fn replace(path: &Path, content: &[u8]) -> Result<(), Error> {
    replace_with(path, |file| file.write_all(content))
}

/// The same, for content that `fill` writes piece by piece.
pub fn replace_with(path: &Path, fill: impl FnOnce(&mut File) -> io::Result<()>) -> Result<(), Error> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let write = || {
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        fill(file.as_file_mut())?;
        file.as_file().sync_all()?;
        rename(file, path)?;
        platform::sync_folder(folder)
    };
    write().map_err(at(path))
}

/// Not `persist`, which on Windows fails while another process reads the old file.
fn rename(file: tempfile::NamedTempFile, path: &Path) -> io::Result<File> {
    let (file, temporary) = file.keep()?;
    fs::rename(&temporary, path).inspect_err(|_| drop(fs::remove_file(&temporary))).map(|()| file)
}
