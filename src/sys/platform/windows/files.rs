//! Private files, and locks on folders.

use std::{
    fs::{self, File, OpenOptions},
    io,
    os::windows::{
        ffi::OsStrExt,
        io::{AsRawHandle, FromRawHandle, OwnedHandle},
    },
    path::Path,
    ptr::{null, null_mut},
};

use windows_sys::Win32::{
    Foundation::LocalFree,
    Security::{
        ACCESS_ALLOWED_ACE, ACL, ACL_REVISION, AddAccessAllowedAceEx,
        Authorization::{GetNamedSecurityInfoW, SE_FILE_OBJECT, SetNamedSecurityInfoW},
        CONTAINER_INHERIT_ACE, DACL_SECURITY_INFORMATION, EqualSid, GetAce, GetTokenInformation,
        InitializeAcl, IsWellKnownSid, OBJECT_INHERIT_ACE, PROTECTED_DACL_SECURITY_INFORMATION, PSID,
        TOKEN_QUERY, TOKEN_USER, TokenUser, WinBuiltinAdministratorsSid, WinLocalSystemSid,
    },
    Storage::FileSystem::FILE_ALL_ACCESS,
    System::Threading::{GetCurrentProcess, OpenProcessToken},
};

use super::check;

/// Room for a user's id, or for an access list that names one. `u64` aligns both.
type Space = [u64; 32];

/// Leaves the folder, and all that is made in it, to this user. The system and its administrators may keep their access.
pub fn make_private_dir(path: &Path) -> io::Result<()> {
    fs::create_dir_all(path)?;
    let (path, mut space) = (Vec::from_iter(path.as_os_str().encode_wide().chain([0])), Space::default());
    let user = own_user(&mut space)?;
    if is_private(&path, user)? {
        return Ok(());
    }
    give_to(&path, user)?;
    let cause = "its file system can't keep other users out, and the gate's keys need a private folder";
    is_private(&path, user)?.then_some(()).ok_or_else(|| io::Error::other(cause))
}

/// The result points into `space`.
fn own_user(space: &mut Space) -> io::Result<PSID> {
    let (mut token, size) = (null_mut(), size_of::<Space>() as u32);
    // SAFETY: the token is new and owned here, and `space` is large and aligned enough for a `TOKEN_USER` with its id.
    unsafe {
        check(OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &mut token))?;
        let token = OwnedHandle::from_raw_handle(token);
        check(GetTokenInformation(
            token.as_raw_handle(),
            TokenUser,
            space.as_mut_ptr().cast(),
            size,
            &mut 0,
        ))?;
        Ok((*space.as_ptr().cast::<TOKEN_USER>()).User.Sid)
    }
}

fn give_to(path: &[u16], user: PSID) -> io::Result<()> {
    let mut space = Space::default();
    let (list, inherited) = (space.as_mut_ptr().cast::<ACL>(), CONTAINER_INHERIT_ACE | OBJECT_INHERIT_ACE);
    let what = DACL_SECURITY_INFORMATION | PROTECTED_DACL_SECURITY_INFORMATION;
    // SAFETY: the list has the size that it is told, `path` ends in a NUL, and `user` is an id.
    unsafe {
        check(InitializeAcl(list, size_of::<Space>() as u32, ACL_REVISION))?;
        check(AddAccessAllowedAceEx(list, ACL_REVISION, inherited, FILE_ALL_ACCESS, user))?;
        status(SetNamedSecurityInfoW(
            path.as_ptr(),
            SE_FILE_OBJECT,
            what,
            null_mut(),
            null_mut(),
            list,
            null(),
        ))
    }
}

fn is_private(path: &[u16], user: PSID) -> io::Result<bool> {
    const ALLOWS: u8 = 0;
    const DENIES: u8 = 1;
    let (mut list, mut descriptor, none) = (null_mut(), null_mut(), null_mut());
    // SAFETY: `path` ends in a NUL. The list and its entries lie in the descriptor, which is freed last.
    unsafe {
        let what = DACL_SECURITY_INFORMATION;
        status(GetNamedSecurityInfoW(
            path.as_ptr(),
            SE_FILE_OBJECT,
            what,
            none,
            none,
            &mut list,
            null_mut(),
            &mut descriptor,
        ))?;
        let is_harmless = |index| {
            let mut entry = null_mut();
            if GetAce(list, index, &mut entry) == 0 {
                return false;
            }
            let entry = entry.cast::<ACCESS_ALLOWED_ACE>();
            let who: PSID = (&raw mut (*entry).SidStart).cast();
            let is_system = || {
                [WinLocalSystemSid, WinBuiltinAdministratorsSid]
                    .iter()
                    .any(|&it| IsWellKnownSid(who, it) != 0)
            };
            match (*entry).Header.AceType {
                ALLOWS => EqualSid(who, user) != 0 || is_system(),
                other => other == DENIES,
            }
        };
        // With no list, everybody has every right.
        let is_private = !list.is_null() && (0..(*list).AceCount.into()).all(is_harmless);
        LocalFree(descriptor);
        Ok(is_private)
    }
}

fn status(code: u32) -> io::Result<()> {
    if code == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(code.cast_signed())) }
}

/// Opens a file for writing. A new one is as private as its folder.
pub fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.read(true).write(true).create(true).truncate(false);
    options
}

/// A folder's read-only mark means nothing here, so it is tried.
pub fn is_read_only(folder: &Path) -> bool {
    let refusals = [io::ErrorKind::PermissionDenied, io::ErrorKind::ReadOnlyFilesystem];
    folder.exists() && tempfile::tempfile_in(folder).is_err_and(|error| refusals.contains(&error.kind()))
}

pub fn is_same_file(one: &Path, other: &Path) -> bool {
    same_file::is_same_file(one, other).unwrap_or(false)
}

/// NTFS journals a folder's names by itself.
pub fn sync_folder(_folder: &Path) -> io::Result<()> {
    Ok(())
}

/// Waits until no other process of this user has locked the folder. Only a file takes a lock, so one stands for it.
pub fn lock_folder(folder: &Path) -> io::Result<File> {
    let name = blake3::hash(folder.canonicalize()?.as_os_str().as_encoded_bytes()).to_hex();
    let file = private_file().open(std::env::temp_dir().join(format!("writegate-{}.lock", &name[..16])))?;
    file.lock().map(|()| file)
}

#[cfg(test)]
mod tests {
    use windows_sys::Win32::Security::{CreateWellKnownSid, WinWorldSid};

    use super::*;

    #[test]
    fn a_folder_that_is_open_to_everybody_is_made_private() {
        let (folder, mut own, mut space) = (tempfile::tempdir().unwrap(), Space::default(), Space::default());
        let path = Vec::from_iter(folder.path().as_os_str().encode_wide().chain([0]));
        let (user, everybody) = (own_user(&mut own).unwrap(), space.as_mut_ptr().cast());
        // SAFETY: the space has the size that is named.
        check(unsafe {
            CreateWellKnownSid(WinWorldSid, null_mut(), everybody, &mut (size_of::<Space>() as u32))
        })
        .unwrap();
        give_to(&path, everybody).unwrap();
        assert!(!is_private(&path, user).unwrap());
        make_private_dir(folder.path()).unwrap();
        assert!(is_private(&path, user).unwrap());
    }
}
