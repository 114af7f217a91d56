//! Permits: who may call which tool, with which arguments, until when.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
    time::SystemTime,
};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{
    Match, Matcher, Rules, ToolCall,
    names::{Names, one_or_more},
    values::Values,
};
use crate::{body::strict::fold, model::Holder};

pub type Arguments = serde_json::Map<String, Value>;
/// Gives an absolute path with its links resolved, or says why it can't.
pub type Resolve<'a> = &'a dyn Fn(&Path) -> Result<PathBuf, String>;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
pub(super) struct PermitTable {
    /// A glob, or a list.
    tool: Names,
    /// A name, or a list.
    #[schemars(with = "Option<Names>")]
    caller: Option<Callers>,
    /// Arguments that are paths, each with the folders that it must be in.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, Names>")]
    paths: BTreeMap<String, Folders>,
    /// Arguments, each with a glob for its value.
    #[serde(default)]
    fields: BTreeMap<String, Values>,
    /// Arguments that must be absent.
    #[serde(default)]
    without: Vec<String>,
    /// Numeric arguments, each with the most that it may be.
    #[serde(default)]
    max: BTreeMap<String, serde_json::Number>,
    /// The size of all arguments, as JSON.
    max_bytes: Option<usize>,
    /// A moment, such as 2030-01-01T00:00:00Z.
    #[schemars(with = "Option<Value>")]
    expires: Option<Expiry>,
}

pub(super) struct Permit {
    label: Arc<str>,
    /// The conditions on the tool's name and on its arguments.
    matcher: Matcher,
    callers: Option<Callers>,
    paths: BTreeMap<String, Folders>,
    max: BTreeMap<String, serde_json::Number>,
    max_bytes: Option<usize>,
    expires: Option<Expiry>,
}

/// A call that its permits cover.
pub struct Permitted {
    /// The call's arguments, with the links in each path resolved.
    pub arguments: Arguments,
    /// The resolved paths among the arguments.
    pub resources: Vec<PathBuf>,
}

impl Rules {
    /// Each policy that has permits must have one for the call. An error says why none does.
    pub fn permit(
        &self,
        caller: &str,
        tool: &str,
        arguments: &Arguments,
        now: SystemTime,
        resolve: Resolve,
    ) -> Result<Permitted, String> {
        let mut permitted = Permitted { arguments: arguments.clone(), resources: Vec::new() };
        let named = ToolCall::new("", tool, None);
        for policy in self.policies.iter().filter(|policy| !policy.permits.is_empty()) {
            let mut causes = Vec::new();
            let mut for_the_tool =
                policy.permits.iter().filter(|permit| permit.matcher.place(&named.request()) == Match::Yes);
            let found = for_the_tool.find_map(|permit| {
                let covered = permit.cover(caller, tool, &permitted.arguments, now, resolve);
                covered.map_err(|cause| causes.push(format!("{}: {cause}", permit.label))).ok()
            });
            let none = || {
                if causes.is_empty() { "there is no permit for this tool".into() } else { causes.join("; ") }
            };
            let Permitted { arguments, resources } = found.ok_or_else(none)?;
            permitted.arguments = arguments;
            permitted.resources.extend(resources);
        }
        Ok(permitted)
    }

    /// Each folder in which a permit lets a tool write, with the place of that permit.
    pub fn writable_folders(&self, resolve: Resolve) -> Result<Vec<(&str, &Path)>, String> {
        let mut found = Vec::new();
        for permit in self.policies.iter().flat_map(|policy| &policy.permits) {
            let writes = permit.matcher.tools.iter().any(|tool| {
                self.decide(&ToolCall::new("", tool.pattern(), None).request(), Holder::Guard).kind.is_some()
            });
            for folders in permit.paths.values() {
                let folders =
                    folders.resolved(resolve).map_err(|cause| format!("{}: {cause}", permit.label))?;
                found.extend(folders.iter().filter(|_| writes).map(|folder| (&*permit.label, &**folder)));
            }
        }
        Ok(found)
    }
}

impl Permit {
    pub fn new(label: Arc<str>, entry: PermitTable) -> Self {
        let PermitTable { tool, caller, paths, fields, without, max, max_bytes, expires } = entry;
        let matcher = Matcher { tools: tool.0, fields, without, ..Matcher::default() };
        Self { label, matcher, callers: caller, paths, max, max_bytes, expires }
    }

    fn cover(
        &self,
        caller: &str,
        tool: &str,
        arguments: &Arguments,
        now: SystemTime,
        resolve: Resolve,
    ) -> Result<Permitted, String> {
        if self.callers.as_ref().is_some_and(|Callers(names)| names.iter().all(|name| name != caller)) {
            return Err(format!("it is not for the caller {caller}"));
        }
        if self.expires.as_ref().is_some_and(|Expiry(end)| *end <= now) {
            return Err("it has expired".into());
        }
        for (name, most) in &self.max {
            if !unambiguous(arguments, name)?.as_number().is_some_and(|number| is_at_most(number, most)) {
                return Err(format!("`{name}` must be a number of at most {most}"));
            }
        }
        let mut permitted = Permitted { arguments: arguments.clone(), resources: Vec::new() };
        for (name, folders) in &self.paths {
            let mut value = unambiguous(arguments, name)?.clone();
            let paths = match &mut value {
                Value::Array(paths) if !paths.is_empty() => &mut paths[..],
                one => std::slice::from_mut(one),
            };
            for path in paths {
                let inside = folders.holding(path, resolve).map_err(|cause| format!("`{name}` {cause}"))?;
                *path = inside
                    .to_str()
                    .ok_or_else(|| format!("`{name}` leads to a name that is not UTF-8"))?
                    .into();
                permitted.resources.push(inside);
            }
            permitted.arguments.insert(name.clone(), value);
        }
        let call = ToolCall::new("", tool, Some(&permitted.arguments));
        match self.max_bytes {
            Some(most) if call.bytes().len() > most => {
                Err(format!("the arguments are larger than its limit of {most} bytes"))
            }
            _ if self.matcher.matches(&call.request()) != Match::Yes => {
                Err("the arguments do not fit its `fields` or `without`".into())
            }
            _ => Ok(permitted),
        }
    }
}

/// The argument of this name. Some servers take `Path` for `path`, so a second spelling is an error.
fn unambiguous<'a>(arguments: &'a Arguments, name: &str) -> Result<&'a Value, String> {
    if arguments.keys().any(|other| other != name && fold(other) == fold(name)) {
        return Err(format!("`{name}` is given with different letter case, which is ambiguous"));
    }
    arguments.get(name).ok_or_else(|| format!("`{name}` is missing"))
}

fn is_at_most(number: &serde_json::Number, most: &serde_json::Number) -> bool {
    number.as_i128().zip(most.as_i128()).map_or_else(|| number.as_f64() <= most.as_f64(), |(a, b)| a <= b)
}

#[derive(Deserialize)]
#[serde(try_from = "toml::Value")]
struct Folders {
    written: Vec<PathBuf>,
    /// Resolved once, at first use, so that a symbolic link made later can't move the folder.
    resolved: OnceLock<Result<Vec<PathBuf>, String>>,
}

impl Folders {
    fn resolved(&self, resolve: Resolve) -> Result<&[PathBuf], String> {
        let one = |folder: &PathBuf| resolve(folder).map_err(|cause| format!("{} {cause}", folder.display()));
        self.resolved.get_or_init(|| self.written.iter().map(one).collect()).as_deref().map_err(Clone::clone)
    }

    /// The path, resolved, if it is in one of them.
    fn holding(&self, path: &Value, resolve: Resolve) -> Result<PathBuf, String> {
        let path = resolve(Path::new(path.as_str().ok_or("is not a path")?))?;
        let folders = self.resolved(resolve)?;
        if folders.iter().any(|folder| path.starts_with(folder)) {
            return Ok(path);
        }
        let names: Vec<_> = folders.iter().map(|folder| folder.to_string_lossy()).collect();
        Err(format!("is not in {}", names.join(" or ")))
    }
}

impl TryFrom<toml::Value> for Folders {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        let one = |value: &toml::Value| {
            let folder = value.as_str().map(PathBuf::from).filter(|folder| folder.is_absolute());
            folder.ok_or_else(|| format!("{value} is not an absolute path, such as \"/srv/notes\""))
        };
        Ok(Self { written: one_or_more(&value, one)?, resolved: OnceLock::new() })
    }
}

#[derive(Deserialize)]
#[serde(try_from = "toml::Value")]
struct Callers(Vec<String>);

impl TryFrom<toml::Value> for Callers {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        let one = |value: &toml::Value| {
            let name = value.as_str().map(|name| name.trim().to_owned());
            name.ok_or_else(|| format!("{value} is not a name: write one in quotes, or a list of them"))
        };
        one_or_more(&value, one).map(Self)
    }
}

#[derive(Deserialize)]
#[serde(try_from = "toml::Value")]
struct Expiry(SystemTime);

impl TryFrom<toml::Value> for Expiry {
    type Error = String;

    /// A date alone, or a time with no offset, is in UTC.
    fn try_from(value: toml::Value) -> Result<Self, String> {
        let read = || {
            let given: toml::value::Datetime = match &value {
                toml::Value::String(text) => text.trim().parse().ok()?,
                other => *other.as_datetime()?,
            };
            let (hour, minute, second) =
                given.time.map_or((0, 0, 0), |time| (time.hour, time.minute, time.second.unwrap_or(0)));
            let text = format!("{}T{hour:02}:{minute:02}:{second:02}Z", given.date?);
            let as_if_utc = time::OffsetDateTime::from(humantime::parse_rfc3339(&text).ok()?);
            let east =
                if let Some(toml::value::Offset::Custom { minutes }) = given.offset { minutes } else { 0 };
            Some(as_if_utc.checked_sub(time::Duration::minutes(east.into()))?.into())
        };
        read()
            .map(Self)
            .ok_or_else(|| format!("{value} is not a date and time: write one such as 2030-01-01T00:00:00Z"))
    }
}
