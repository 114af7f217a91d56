//! The `[[credentials]]` and `[[client_certs]]` rules: where a secret comes from, and where it may go.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use http::HeaderName;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Match, path::PathPattern, readings::Readings};
use crate::{
    model::{HostPattern, Target},
    sys::platform::SHELL,
};

/// It needs one of `header`, `field` and `query`, and may have several.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
pub(super) struct CredentialTable {
    /// The variable in which operations get the placeholder. Without `file` or `command`, the gate's own holds the value.
    env: String,
    /// A file that holds the value, relative to this one.
    file: Option<PathBuf>,
    /// A command that prints the value: a line for the shell, or a list of words.
    command: Option<Command>,
    /// The value is a TOTP seed, in base32 or as an otpauth:// URL, and the site gets the current code.
    #[serde(default)]
    totp: bool,
    host: HostPattern,
    #[schemars(with = "Option<String>")]
    path: Option<PathPattern>,
    /// The header that may hold it, also inside Basic credentials.
    header: Option<String>,
    /// The field of a form, JSON, multipart body or socket message that may hold it. A nested name is "a.b[0]".
    field: Option<String>,
    /// The query name that may hold it.
    query: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a command is a line for the shell, or a list of words")]
#[schemars(inline)]
enum Command {
    Line(String),
    Words(Vec<String>),
}

/// Where a value comes from.
#[derive(PartialEq)]
pub enum Origin {
    Environment,
    File(PathBuf),
    /// With the folder in which it runs.
    Command(Vec<String>, PathBuf),
}

pub struct CredentialRule {
    /// Where it stands, as `FILE:LINE`.
    pub label: Arc<str>,
    pub env: String,
    pub origin: Origin,
    pub is_totp: bool,
    pub host: HostPattern,
    path: Option<PathPattern>,
    pub header: Option<HeaderName>,
    pub field: Option<String>,
    pub query: Option<String>,
}

impl CredentialTable {
    /// `folder` is that of the policy's file.
    pub fn check(self, label: Arc<str>, folder: &Path) -> Result<CredentialRule, String> {
        let trimmed = |name: Option<String>| name.map(|name| name.trim().to_owned());
        let not_a_header = |name: &str| format!("{name:?} is not the name of a header");
        let header = trimmed(self.header).map(|name| name.parse().map_err(|_| not_a_header(&name)));
        let (header, field, query) = (header.transpose()?, trimmed(self.field), trimmed(self.query));
        if header.is_none() && field.is_none() && query.is_none() {
            return Err("a credential needs its place: `header`, `field` or `query`".into());
        }
        let origin = match (self.file, self.command) {
            (Some(_), Some(_)) => return Err("a credential has a `file` or a `command`, not both".into()),
            (Some(file), None) => Origin::File(folder.join(file)),
            (None, Some(Command::Words(words))) if words.is_empty() => {
                return Err("`command` is empty".into());
            }
            (None, Some(Command::Words(words))) => Origin::Command(words, folder.into()),
            (None, Some(Command::Line(line))) => {
                Origin::Command(SHELL.iter().map(|&word| word.into()).chain([line]).collect(), folder.into())
            }
            (None, None) => Origin::Environment,
        };
        let (env, is_totp) = (variable("env", &self.env)?.to_owned(), self.totp);
        Ok(CredentialRule {
            label,
            env,
            origin,
            is_totp,
            host: self.host,
            path: self.path,
            header,
            field,
            query,
        })
    }
}

impl CredentialRule {
    /// A path that some site might read as another is not the rule's.
    pub fn applies_to(&self, target: &Target, path: &str) -> bool {
        self.host.matches(target)
            && self.path.as_ref().is_none_or(|own| own.matches(&Readings::of(path)) == Match::Yes)
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
pub(super) struct ClientCertTable {
    host: HostPattern,
    /// The certificate with its chain, relative to this file: PEM, or PKCS#12 if its name ends in .p12 or .pfx.
    cert: PathBuf,
    /// The private key in PEM, unless it is in `cert`.
    key: Option<PathBuf>,
    /// The variable that holds the password of a PKCS#12 file.
    password_env: Option<String>,
}

pub struct ClientCertRule {
    pub label: Arc<str>,
    pub host: HostPattern,
    pub cert: PathBuf,
    pub key: Option<PathBuf>,
    pub password_env: Option<String>,
}

impl ClientCertTable {
    pub fn check(self, label: Arc<str>, folder: &Path) -> Result<ClientCertRule, String> {
        let password_env = self.password_env.map(|name| variable("password_env", &name).map(str::to_owned));
        let (cert, key) = (folder.join(self.cert), self.key.map(|key| folder.join(key)));
        Ok(ClientCertRule { label, host: self.host, cert, key, password_env: password_env.transpose()? })
    }
}

/// What is not a name may well be the secret itself, so the error does not repeat it.
pub(super) fn variable<'a>(key: &str, typed: &'a str) -> Result<&'a str, String> {
    let name = typed.trim();
    let is_a_name = !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    is_a_name
        .then_some(name)
        .ok_or_else(|| format!("`{key}` takes the name of a variable, such as \"SHOP_PASSWORD\""))
}
