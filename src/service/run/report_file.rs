//! The file that a run leaves its report in.

use std::path::Path;

use crate::{
    report::Report,
    service::{failure::Failure, settings},
    sys::home,
};

/// Finds out before the run what would otherwise fail after it.
pub fn check(path: &Path) -> Result<(), Failure> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let probe = if path.is_dir() {
        Err(std::io::ErrorKind::IsADirectory.into())
    } else if is_device(path) {
        Ok(())
    } else {
        tempfile::tempfile_in(folder).map(drop)
    };
    probe.map_err(|error| Failure::usage(format!("can't write the report to {}: {error}", path.display())))
}

/// Such as `/dev/null` or a link, which is written to and not replaced.
fn is_device(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| !found.is_file())
}

pub fn save(path: &Path, report: &Report) -> Result<(), Failure> {
    let json = serde_json::to_string_pretty(report).map_err(Failure::failed)? + "\n";
    let saved = if is_device(path) {
        std::fs::write(path, json).map_err(home::at(path))
    } else {
        home::replace(path, json.as_bytes())
    };
    saved.map_err(|error| {
        Failure::failed(format!("{error}; `writegate session report {}` prints the report", report.session))
    })
}

pub fn read(path: &Path) -> Result<Report, Failure> {
    let bytes =
        std::fs::read(path).map_err(|source| settings::Error::Unreadable { path: path.into(), source })?;
    // A shell may have saved it as UTF-16.
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    serde_json::from_str(&text)
        .map_err(|error| Failure::usage(format!("{} is not a report: {error}", path.display())))
}
