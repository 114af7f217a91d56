//! Has every Node program of an operation load `preload.cjs`.

use std::{
    env,
    ffi::OsString,
    fs, io,
    path::{Path, PathBuf},
};

use crate::sys::{home, home::Home, platform};

const SOURCE: &str = include_str!("preload.cjs");
/// The name of its file starts with this.
pub const NAME: &str = "writegate-preload";

/// `folder` is the operation's own. A jail hides the home.
pub fn variables(folder: &Path, is_jailed: bool) -> io::Result<Vec<(&'static str, OsString)>> {
    let name = format!("{NAME}-{}.cjs", &blake3::hash(SOURCE.as_bytes()).to_hex()[..16]);
    let file = match (!is_jailed).then(|| keep_in_home(&name)) {
        Some(Ok(file)) => file,
        _ => fs::write(folder.join(&name), SOURCE).map(|()| folder.join(&name))?,
    };
    let escaped = file.to_string_lossy().replace('\\', r"\\").replace('"', "\\\"");
    let option = format!("--require \"{escaped}\"");
    let options = format!("{option} {}", env::var("NODE_OPTIONS").unwrap_or_default());
    let mut variables = vec![("WRITEGATE_PRELOAD", file.into()), ("NODE_OPTIONS", options.trim_end().into())];
    // Scripts often replace NODE_OPTIONS, to give Node more memory.
    if let Some(path) = env::var_os("PATH").filter(|_| which::which("node").is_ok())
        && let Some(shims) = platform::write_node_shim(folder, &option)?
    {
        let folders = [shims].into_iter().chain(env::split_paths(&path));
        variables.push(("PATH", env::join_paths(folders).map_err(io::Error::other)?));
    }
    Ok(variables)
}

/// There it outlasts the operation, as a server that the operation starts may: Node fails without it.
fn keep_in_home(name: &str) -> Result<PathBuf, home::Error> {
    let file = Home::locate()?.folder("node")?.join(name);
    if !fs::read(&file).is_ok_and(|kept| kept == SOURCE.as_bytes()) {
        home::replace(&file, SOURCE.as_bytes())?;
    }
    Ok(file)
}
