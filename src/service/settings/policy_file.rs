//! Loads a policy from its file, with the secrets and the other files that it names.

use std::path::Path;

use super::Error;
use crate::{
    body::decode::Schemas,
    policy::{Policy, Text},
    sys::text,
};

pub fn read_toml(path: &Path) -> Result<Text, Error> {
    let text = text::read(path).map_err(|source| Error::Unreadable { path: path.to_owned(), source })?;
    Ok(Text::new(&path.to_string_lossy(), &text))
}

/// Reads and checks a policy, with its secrets from this process's environment.
pub fn load_policy(path: &Path) -> Result<(Text, Policy), Error> {
    let text = read_toml(path)?;
    let policy = compile_policy(&text)?;
    Ok((text, policy))
}

/// The policy in this file, or an empty one if no file is named.
pub fn optional_policy(path: Option<&Path>) -> Result<Policy, Error> {
    path.map_or_else(|| Ok(Policy::default()), |path| Ok(load_policy(path)?.1))
}

/// Also reads the schemas and the calibration that the policy names, from the folder of the file that
/// `text.name` names. A calibration that does not exist yet is not an error.
pub fn compile_policy(text: &Text) -> Result<Policy, Error> {
    let mut policy = Policy::compile(text, &|name| std::env::var(name).ok())?;
    policy.schemas = Schemas::load(Path::new(&text.name), &policy.protobuf)
        .map_err(|cause| Error::Bad { origin: text.name.clone(), cause })?;
    if let Some(name) = policy.judge().and_then(|judge| judge.calibration.as_ref()) {
        let path = Path::new(&text.name).with_file_name("").join(name);
        policy.calibration = match text::read(&path) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => None,
            read => Some(read.map_err(|source| Error::Unreadable { path, source })?),
        };
    }
    Ok(policy)
}
