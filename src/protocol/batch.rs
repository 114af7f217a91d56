//! What OData and Google's APIs share: HTTP requests inside one POST, usually as `multipart/mixed`.

use http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use serde_json::Value;

use super::{Answer, Calls, Effect, Reading, Refusal, Request, call::MAX_CALLS};
use crate::{
    body::{
        overrides::Overrides,
        strict::{parameter, split_header},
    },
    model::Action,
};

pub const MAX_HEADERS: usize = 64;
const BOUNDARY: &str = "writegate_batch";
const ANSWER_TYPE: &str = "multipart/mixed; boundary=writegate_batch";

/// One request of a batch.
pub struct Inner<'a> {
    pub method: &'a str,
    pub url: &'a str,
    pub headers: HeaderMap,
    pub has_body: bool,
}

impl Inner<'_> {
    /// Whether it would be a read if it came alone, with no rule.
    fn is_plain_read(&self, outer: &Request) -> bool {
        let (path, query) =
            self.url.split_once('?').map_or((self.url, None), |(path, query)| (path, Some(query)));
        let action =
            Action { method: "GET", path, query, headers: &self.headers, has_body: false, ..outer.action };
        let alone = Request::new(action, None, None);
        let overrides = [
            Overrides::in_headers(&self.headers),
            Overrides::in_fields(alone.query()),
            Overrides::in_plain_names(alone.query().iter()),
        ];
        ["GET", "HEAD"].iter().any(|safe| safe.eq_ignore_ascii_case(self.method))
            && !self.has_body
            && !self.url.contains(char::is_control)
            && !self.headers.contains_key(header::TRANSFER_ENCODING)
            && self.headers.get_all(header::CONTENT_LENGTH).iter().all(|length| length == "0")
            && !overrides.iter().any(|found| found.changes(self.method))
            && !alone.telling_readings().any(|(_, reading)| reading.shows_a_write())
    }
}

/// Each inner request is a call, named by its method. `None` stands for a batch that can't be read.
pub fn read(outer: &Request, inner: Option<Vec<Inner>>) -> Reading {
    let Some(inner) = inner.filter(|inner| (1..=MAX_CALLS).contains(&inner.len())) else {
        return Reading::UNCLEAR;
    };
    // A server may hand the batch's own query on to each request.
    let is_read = inner.iter().all(|inner| inner.is_plain_read(outer))
        && !Request::new(Action { has_body: false, ..outer.action }, None, None)
            .telling_readings()
            .any(|(_, reading)| reading.shows_a_write());
    let names = inner.iter().map(|inner| inner.method.to_ascii_uppercase()).collect();
    Reading::Clear(Calls::new(names, if is_read { Effect::Read } else { Effect::Write }))
}

/// One part of a multipart batch. The server gives one answer for each part.
pub struct Part<'a> {
    pub id: Option<String>,
    /// A single request, or all the requests of a change set.
    requests: Vec<Inner<'a>>,
}

pub fn is_multipart(request: &Request) -> bool {
    request.media_type() == "multipart/mixed"
}

pub fn parts<'a>(request: &Request<'a>) -> Option<Vec<Part<'a>>> {
    split(request.only_header("content-type")?, request.utf8()?)?
        .into_iter()
        .map(|text| part(text, true))
        .collect()
}

pub fn requests<'a>(request: &Request<'a>) -> Option<Vec<Inner<'a>>> {
    Some(parts(request)?.into_iter().flat_map(|part| part.requests).collect())
}

/// The boundary may stand only on lines of its own, so that every server finds the same parts.
fn split<'a>(content_type: &str, body: &'a str) -> Option<Vec<&'a str>> {
    let (_, parameters) = split_header(content_type).filter(|(kind, _)| kind == "multipart/mixed")?;
    let boundary = parameter(&parameters, "boundary").filter(|boundary| !boundary.is_empty())?;
    let pieces: Vec<_> = body.splitn(MAX_CALLS + 3, &format!("--{boundary}")).collect();
    let [before, parts @ .., after] = &pieces[..] else { return None };
    // OpenUI5 ends with a note of one line.
    let after = after.strip_prefix("--")?.trim_ascii();
    let is_bare = before.trim_ascii().is_empty()
        && (after.is_empty() || after.starts_with("Group ID: ") && !after.contains(['\r', '\n']));
    let content = |part: &&'a str| {
        part.strip_prefix("\r\n").or(part.strip_prefix('\n')).filter(|part| part.ends_with('\n'))
    };
    (is_bare && (1..=MAX_CALLS).contains(&parts.len())).then(|| parts.iter().map(content).collect())?
}

fn part(text: &str, may_nest: bool) -> Option<Part<'_>> {
    let (own, content) = headers(text)?;
    let only = |name| own.get(name)?.to_str().ok().filter(|_| own.get_all(name).iter().count() == 1);
    let is_verbatim = |coding: &HeaderValue| {
        ["binary", "8bit", "7bit"].iter().any(|it| coding.as_bytes().eq_ignore_ascii_case(it.as_bytes()))
    };
    if !own.get_all("content-transfer-encoding").iter().all(is_verbatim)
        || Overrides::in_headers(&own).changes("GET")
    {
        return None;
    }
    let content_type = only("content-type")?;
    let requests = match split_header(content_type)? {
        (kind, parameters)
            if kind == "application/http" && parameters.iter().all(|(name, _)| name != "charset") =>
        {
            vec![inner(content)?]
        }
        _ if may_nest => {
            let parts = split(content_type, content)?.into_iter().map(|text| part(text, false));
            parts.collect::<Option<Vec<_>>>()?.into_iter().flat_map(|part| part.requests).collect()
        }
        _ => return None,
    };
    Some(Part { id: only("content-id").map(str::to_owned), requests })
}

/// Clients leave out the version, the escapes in the URL and the blank line after the last header.
fn inner(text: &str) -> Option<Inner<'_>> {
    let (line, rest) = text.split_once('\n')?;
    let line = line.strip_suffix('\r').unwrap_or(line);
    let (method, url) = line.strip_suffix(" HTTP/1.1").unwrap_or(line).split_once(' ')?;
    let rest = format!("{rest}\n");
    let (headers, body) = headers(&rest).filter(|_| method.bytes().all(|byte| byte.is_ascii_alphabetic()))?;
    Some(Inner { method, url, headers, has_body: !body.trim_ascii().is_empty() })
}

/// The headers that `text` starts with, and what follows their blank line.
fn headers(text: &str) -> Option<(HeaderMap, &str)> {
    let mut room = [httparse::EMPTY_HEADER; MAX_HEADERS];
    let httparse::Status::Complete((length, found)) =
        httparse::parse_headers(text.as_bytes(), &mut room).ok()?
    else {
        return None;
    };
    let pair = |it: &httparse::Header| {
        Some((HeaderName::try_from(it.name).ok()?, HeaderValue::from_bytes(it.value).ok()?))
    };
    Some((found.iter().map(pair).collect::<Option<_>>()?, text.get(length..)?))
}

/// An answer with the same error in each part. `ids` are their `Content-ID`s.
pub fn refusal(ids: &[Option<String>], refusal: &Refusal, error: &Value) -> Answer {
    let part = |id: &Option<String>| {
        let id = id.as_ref().map(|id| format!("Content-ID: {id}\r\n")).unwrap_or_default();
        format!(
            "--{BOUNDARY}\r\nContent-Type: application/http\r\nContent-Transfer-Encoding: binary\r\n{id}\r\n\
             HTTP/1.1 {}\r\nContent-Type: application/json\r\n\r\n{error}\r\n",
            refusal.status
        )
    };
    let parts: String = ids.iter().map(part).collect();
    Answer::bytes(StatusCode::OK, ANSWER_TYPE, format!("{parts}--{BOUNDARY}--\r\n"))
}
