//! Where a path really leads.

use std::{
    io,
    path::{Component, Path, PathBuf},
};

use crate::policy::Rules;

/// No system takes a longer path, and each component of one costs a look at the disk.
const MAX_LENGTH: usize = 4096;

/// Resolves the links of the part that exists. An error completes a sentence about the path.
pub fn resolve(path: &Path) -> Result<PathBuf, String> {
    if !path.is_absolute() {
        return Err("is not an absolute path".into());
    }
    if path.components().any(|component| component == Component::ParentDir) {
        return Err("holds `..`".into());
    }
    if path.as_os_str().len() > MAX_LENGTH {
        return Err("is too long".into());
    }
    let path: PathBuf = path.components().collect();
    for existing in path.ancestors() {
        match existing.symlink_metadata() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            // A dangling link is an error, since a write through it would create its target.
            found => {
                let real = found.and_then(|_| existing.canonicalize());
                let mut real = real.map_err(|error| format!("can't be resolved: {error}"))?;
                real.extend(path.components().skip(existing.components().count()));
                return Ok(real);
            }
        }
    }
    Err("can't be resolved".into())
}

/// Fails if a permit lets a tool write where it could change one of `own`, the gate's files and folders.
pub fn check_own_files(rules: &Rules, own: &[&Path]) -> Result<(), String> {
    let folders = rules.writable_folders(&resolve)?;
    for given in own {
        let path = std::path::absolute(given).map_err(|error| format!("{}: {error}", given.display()))?;
        // Each link on the way could be replaced, as could the file itself.
        let on_the_way = path
            .ancestors()
            .filter(|step| step.is_symlink())
            .filter_map(|link| Some(link.parent()?.canonicalize().ok()?.join(link.file_name()?)));
        let real = path.canonicalize().or_else(|_| resolve(&path)).unwrap_or_else(|_| path.clone());
        let places: Vec<_> = on_the_way.chain([real.clone()]).collect();
        let reaches =
            |folder: &Path| folder.starts_with(&real) || places.iter().any(|place| place.starts_with(folder));
        if let Some((permit, folder)) = folders.iter().find(|(_, folder)| reaches(folder)) {
            return Err(format!(
                "the permit at {permit} lets a tool write in {}, where it could change the gate's own {}; move one of them",
                folder.display(),
                given.display()
            ));
        }
    }
    Ok(())
}
