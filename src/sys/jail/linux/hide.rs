//! The mounts that cover what the jail must not see. Those inside lack the power to lift one, and in
//! a namespace of their own making the kernel locks them all in place.

use std::{
    collections::BTreeSet,
    ffi::OsStr,
    fs, io,
    os::unix::{ffi::OsStrExt, fs::FileTypeExt},
    path::{Path, PathBuf},
};

use nix::{
    errno::Errno,
    mount::{MsFlags, mount},
};

use super::cannot;

const NONE: Option<&str> = None;
const PLAIN: MsFlags = MsFlags::MS_NOSUID.union(MsFlags::MS_NODEV).union(MsFlags::MS_NOEXEC);

/// The paths to which Unix sockets are bound. Abstract ones stay behind with the host's network.
pub fn host_sockets() -> io::Result<BTreeSet<PathBuf>> {
    let table = fs::read("/proc/net/unix").map_err(cannot("list the host's Unix sockets"))?;
    let path = |line: &[u8]| {
        let start = line.windows(2).position(|pair| pair == b" /")? + 1;
        Some(OsStr::from_bytes(&line[start..]).into())
    };
    Ok(table.split(|&byte| byte == b'\n').filter_map(path).collect())
}

/// Call it from inside the new process tree, which is then all that `/proc` shows.
pub fn processes() -> io::Result<()> {
    mount(NONE, "/", NONE, MsFlags::MS_REC | MsFlags::MS_PRIVATE, NONE)
        .map_err(cannot("part its mounts from the host's"))?;
    mount(Some("proc"), "/proc", Some("proc"), PLAIN, NONE).map_err(cannot("mount a /proc of its own"))
}

pub fn files(home: &Path, sockets: &BTreeSet<PathBuf>) -> io::Result<()> {
    let ca = home.join("certs/ca.pem");
    let certificate = fs::read(&ca).ok();
    if Path::new("/run").is_dir() {
        cover(Path::new("/run")).map_err(cannot("hide /run"))?;
    }
    let hide_home = || {
        // It may have been under /run.
        fs::create_dir_all(home)?;
        cover(home)?;
        fs::create_dir(home.join("certs"))?;
        certificate.map_or(Ok(()), |certificate| fs::write(&ca, certificate))?;
        io::Result::Ok(mount(NONE, home, NONE, PLAIN | MsFlags::MS_REMOUNT | MsFlags::MS_RDONLY, NONE)?)
    };
    hide_home().map_err(cannot("hide the gate's home"))?;
    // What this process can't find, nobody inside can.
    for path in sockets.iter().filter(|path| path.metadata().is_ok_and(|it| it.file_type().is_socket())) {
        match mount(Some("/dev/null"), path, NONE, MsFlags::MS_BIND, NONE) {
            Ok(()) | Err(Errno::ENOENT) => {}
            Err(error) => return Err(cannot(format!("hide the socket {}", path.display()))(error)),
        }
    }
    Ok(())
}

/// Each then reads as empty. A pipe, such as a shell's `<(…)`, has been read to its end already.
pub fn secrets(files: &[PathBuf]) -> io::Result<()> {
    files.iter().filter(|path| path.is_file()).try_for_each(|path| {
        mount(Some("/dev/null"), path, NONE, MsFlags::MS_BIND, NONE)
            .map_err(cannot(format!("hide {}", path.display())))
    })
}

fn cover(folder: &Path) -> io::Result<()> {
    Ok(mount(Some("tmpfs"), folder, Some("tmpfs"), PLAIN, Some("mode=700,size=16m"))?)
}
