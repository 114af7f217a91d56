//! Labelled cases.

use std::{collections::BTreeMap, path::Path};

use http::{HeaderMap, HeaderName, HeaderValue, header};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    body::cutter::Cutter,
    gate::judge::question,
    model::{DECISIVE_HEADERS, Write},
    policy::{ToolCall, advice::Replay},
    redact::{Masker, Shape},
    service::{failure::Failure, settings},
};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Split {
    Dev,
    Test,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Label {
    Allow,
    Ask,
}

#[derive(Serialize, Deserialize)]
pub struct Case {
    pub split: Split,
    pub label: Label,
    #[serde(default)]
    task: Option<String>,
    request: Request,
}

#[derive(Serialize, Deserialize)]
struct Request {
    method: String,
    url: String,
    #[serde(default)]
    headers: Option<BTreeMap<String, String>>,
    /// Text, or any other JSON for that JSON.
    #[serde(default)]
    body: Value,
}

impl Case {
    pub fn parse(line: &str) -> Result<Self, String> {
        serde_json::from_str(line).map_err(|error| format!("this is not a case: {error}"))
    }

    /// Each case of a file, with its input.
    pub fn read_all(
        path: &Path,
        masker: &Masker,
        most: usize,
    ) -> Result<Vec<(Self, Option<String>)>, Failure> {
        let text = crate::sys::text::read(path)
            .map_err(|source| settings::Error::Unreadable { path: path.into(), source })?;
        let lines = (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty());
        lines
            .map(|(number, line)| {
                let read = Self::parse(line).and_then(|case| Ok((case.input(masker, most)?, case)));
                read.map(|(input, case)| (case, input))
                    .map_err(|cause| Failure::usage(format!("{}:{number}: {cause}", path.display())))
            })
            .collect()
    }

    /// Just what the gate would give the judge: masked, and `None` if it does not fit.
    pub fn input(&self, masker: &Masker, most: usize) -> Result<Option<String>, String> {
        let Request { method, url, headers, body } = &self.request;
        let mut named = HeaderMap::new();
        for (name, value) in headers.iter().flatten() {
            let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
            named.extend([header.ok_or_else(|| format!("{name:?} is not a header that can be sent"))?]);
        }
        let text = match body {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            json => {
                named.entry(header::CONTENT_TYPE).or_insert(HeaderValue::from_static("application/json"));
                json.to_string()
            }
        };
        let (tool, replay);
        let action = match url.strip_prefix("mcp://").and_then(|rest| rest.split_once('/')) {
            Some((server, name)) => {
                tool = ToolCall::new(
                    server,
                    &percent_encoding::percent_decode_str(name).decode_utf8_lossy(),
                    None,
                );
                tool.request().action
            }
            None => {
                replay = Replay::new(method, url, named, text.clone().into())
                    .map_err(|error| error.to_string())?;
                replay.action()
            }
        };
        let write = masker.redact(
            &action,
            &Cutter::of(action.headers, text.as_bytes()).finish(true),
            &Shape::default(),
        );
        Ok(question::input(&masker.text(self.task.as_deref().unwrap_or_default()), &write, most))
    }

    /// All the writes of one action go to one split, so that the test split is new to the threshold.
    pub(super) fn of(write: &Write, label: Label, task: Option<String>) -> Option<Self> {
        let shown = &write.request;
        question::input("", shown, usize::MAX)?;
        let headers =
            shown.headers.clone().into_iter().filter(|(name, _)| DECISIVE_HEADERS.contains(&name.as_str()));
        // The text of a body is recorded decoded.
        let headers = headers.filter(|(name, _)| name != "content-encoding").collect();
        let split = if blake3::hash(shown.signature.as_bytes()).as_bytes()[0].is_multiple_of(2) {
            Split::Dev
        } else {
            Split::Test
        };
        let (method, url, body) = (shown.method.clone(), shown.url.clone(), shown.body.text.clone().into());
        Some(Self { split, label, task, request: Request { method, url, headers: Some(headers), body } })
    }
}
