//! Fetches the values that a policy names. Whoever brings the policy does that: a gate reads no file and runs no
//! command for a caller.

use std::{
    collections::BTreeMap,
    io::Read,
    path::{Path, PathBuf},
    process::Stdio,
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::certificate::ClientCertificate;
use crate::{
    policy::{CredentialRule, Origin, Policy},
    sys::{platform, text},
};

/// The real values of one policy's `credentials` and `client_certs`.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "CredentialValues")]
pub struct Loaded {
    /// By variable.
    pub values: BTreeMap<String, String>,
    /// By the rule's `FILE:LINE`.
    pub certificates: BTreeMap<String, ClientCertificate>,
    /// The files that they came from, which a jail hides.
    pub files: Vec<PathBuf>,
}

impl Loaded {
    /// Blocks for as long as a command runs. An error never quotes a value.
    pub fn of(policy: &Policy) -> Result<Self, String> {
        let mut all = Self::default();
        for rule in &policy.credentials {
            if !all.values.contains_key(&rule.env) {
                let value = value(rule).map_err(|cause| format!("{}: {cause}", rule.label))?;
                all.values.insert(rule.env.clone(), value);
            }
            all.files.extend(if let Origin::File(file) = &rule.origin {
                file.canonicalize().ok()
            } else {
                None
            });
        }
        for rule in &policy.client_certs {
            let read = ClientCertificate::read(rule).map_err(|cause| format!("{}: {cause}", rule.label))?;
            all.certificates.insert(rule.label.to_string(), read);
            all.files.extend(rule.key.as_ref().unwrap_or(&rule.cert).canonicalize());
        }
        Ok(all)
    }

    pub fn is_empty(&self) -> bool {
        self.values.is_empty() && self.certificates.is_empty()
    }
}

pub(super) fn variable(name: &str) -> Result<String, String> {
    match std::env::var(name) {
        Ok(value) if value.is_empty() => Err(format!("the variable {name} is empty")),
        Ok(value) => Ok(value),
        Err(std::env::VarError::NotPresent) => Err(format!("the variable {name} is not set")),
        Err(_) => Err(format!("the variable {name} is not UTF-8")),
    }
}

fn value(rule: &CredentialRule) -> Result<String, String> {
    let (text, origin) = match &rule.origin {
        Origin::Environment => return variable(&rule.env),
        Origin::File(file) => {
            let name = file.display().to_string();
            (text::read(file).map_err(|error| format!("can't read {name}: {error}"))?, name)
        }
        Origin::Command(words, folder) => {
            let name = format!("the command for {}", rule.env);
            (
                output(words, folder).map_err(|cause| format!("{name} {cause}"))?,
                format!("the output of {name}"),
            )
        }
    };
    match Vec::from_iter(text.trim().lines())[..] {
        [only] => Ok(only.into()),
        [] => Err(format!("{origin} is empty")),
        _ => Err(format!("{origin} has several lines, and must be the value alone")),
    }
}

/// Its stderr and the terminal stay its own, so that a password manager can ask.
fn output(words: &[String], folder: &Path) -> Result<String, String> {
    let mut command = platform::command(&words[0], &words[1..]);
    command.current_dir(Path::new(".").join(folder)).stdin(Stdio::null()).stderr(Stdio::inherit());
    let done = command.output().map_err(|error| format!("can't start {}: {error}", words[0]))?;
    if !done.status.success() {
        return Err(format!("failed ({})", done.status));
    }
    let mut value = String::new();
    text::stream(&done.stdout[..]).read_to_string(&mut value).map_err(|_| "printed what is not UTF-8")?;
    Ok(value)
}
