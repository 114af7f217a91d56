//! The file that a run leaves its report in.

use std::{
    fs::{self, File},
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
};

use crate::{
    model::{Outcome, format::visible},
    report::Report,
    service::{
        control::{Client, Problem},
        discovery,
        failure::Failure,
        settings,
    },
    sys::platform::is_same_file,
    sys::{home, platform, random, text},
    ui::terminal,
};

/// Finds out before the run what would otherwise fail after it.
pub fn check(path: &Path) -> Result<(), Failure> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let probe = if path.is_dir() {
        Err(io::ErrorKind::IsADirectory.into())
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

/// Where the report goes: `path`, or another name beside it if that is the plan.
pub fn spare_plan(path: PathBuf, plan: Option<&Path>) -> PathBuf {
    let is_plan = |path: &Path| path.is_file() && plan.is_some_and(|plan| is_same_file(plan, path));
    let mut spare = path.clone();
    while is_plan(&spare) {
        let has_json = spare.extension().is_some_and(|extension| extension == "json");
        let mut name = if has_json { spare.with_extension("") } else { spare }.into_os_string();
        name.push(".commit.json");
        spare = name.into();
    }
    if spare != path {
        let words = format!("{} is the plan, so the report goes to {}", path.display(), spare.display());
        terminal::progress(visible(&words));
    }
    spare
}

/// An earlier run's report, which would pass for this one's if this one were killed.
pub struct Earlier(Option<File>);

impl Earlier {
    /// A link stays, and the provisional report is written through it.
    pub fn remove(path: &Path) -> Result<Self, Failure> {
        if is_device(path) || !path.exists() {
            return Ok(Self(None));
        }
        // It is renamed first, since some file systems keep a removed file's name for as long as it is open.
        let (file, aside) = (File::open(path).ok(), path.with_file_name(random::id(".writegate")));
        fs::rename(path, &aside)
            .and_then(|()| fs::remove_file(&aside))
            .map(|()| Self(file))
            .map_err(|error| Failure::usage(format!("can't replace the report {}: {error}", path.display())))
    }

    /// Some usage checks are the gate's. If one fails, nothing was started, so the report is put back.
    pub fn restore_after(self, failure: &Failure, path: &Path) {
        if let Some(mut earlier) = self.0.filter(|_| failure.code == 2 && !path.exists()) {
            let restored = home::replace_with(path, |file| io::copy(&mut earlier, file).map(drop));
            let _ = restored.inspect_err(|error| terminal::warn(&error.to_string()));
        }
    }
}

/// Saves the report of a session that is still open, in words that stay true if this process is killed.
pub async fn save_provisional(path: &Path, client: &Client, id: &str) -> Result<(), Problem> {
    // The reader of a pipe or a terminal must get one report.
    if path.exists() && !path.is_file() {
        return Ok(());
    }
    let mut report: Report = client.get(&discovery::route("sessions", id, "report")).await?;
    let note = format!(
        "the session was still running when this was written, so later writes may be missing; \
         `writegate session report {id}` prints them all"
    );
    if report.writes.is_empty() {
        report.summary.clone_from(&note);
    }
    if let Some(commit) = &mut report.commit {
        (commit.rerun_safe, commit.rerun) = (false, "Some of the work may have been sent since.".into());
    }
    report.outcome = report.outcome.max(Outcome::Failed);
    report.coverage.complete = false;
    report.coverage.notes.push(note);
    let _ = save(path, &report).inspect_err(|failure| terminal::warn(&failure.message));
    Ok(())
}

pub fn save(path: &Path, report: &Report) -> Result<(), Failure> {
    let fill = |file: &mut File| write(file, report);
    let saved = if is_device(path) {
        File::create(path).and_then(|mut file| fill(&mut file)).map_err(home::at(path))
    } else {
        home::replace_with(path, fill)
    };
    saved.map_err(|error| {
        Failure::failed(format!("{error}; `writegate session report {}` prints the report", report.session))
    })
}

fn write(file: &mut File, report: &Report) -> io::Result<()> {
    let mut file = BufWriter::with_capacity(64 << 10, file);
    serde_json::to_writer_pretty(&mut file, report)?;
    file.write_all(b"\n")?;
    file.flush()
}

/// Changes a plan in place: wholly, or not at all. A link to it stays a link.
pub fn edit<T>(path: &Path, change: impl FnOnce(&mut Report) -> Result<T, Failure>) -> Result<T, Failure> {
    let unreadable = |source| Failure::from(settings::Error::Unreadable { path: path.into(), source });
    let target = path.canonicalize().map_err(unreadable)?;
    let Some(folder) = target.parent().filter(|_| target.is_file()) else {
        return Err(Failure::usage(format!("{} is not a file, so it can't be changed", path.display())));
    };
    // One edit must not undo another. The file is replaced, so the lock is on its folder.
    let _lock = platform::lock_folder(folder).map_err(unreadable)?;
    let (mut report, permissions) = (read_plan(path)?, target.metadata().map_err(unreadable)?.permissions());
    let changed = change(&mut report)?;
    home::replace_with(&target, |file| file.set_permissions(permissions).and_then(|()| write(file, &report)))
        .map_err(Failure::failed)?;
    Ok(changed)
}

/// A newer report may hold what this release would neither show nor keep.
pub fn read_plan(path: &Path) -> Result<Report, Failure> {
    Some(read(path)?)
        .filter(|report| report.version <= Report::VERSION)
        .ok_or_else(|| Failure::usage(format!("{} is from a newer writegate", path.display())))
}

pub fn read(path: &Path) -> Result<Report, Failure> {
    let unreadable = |source| Failure::from(settings::Error::Unreadable { path: path.into(), source });
    serde_json::from_reader(text::open(path).map_err(unreadable)?).map_err(|error| {
        if error.is_io() {
            unreadable(error.into())
        } else {
            Failure::usage(format!("{} is not a report: {error}", path.display()))
        }
    })
}
