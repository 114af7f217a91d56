mod evidence;
mod masking;
mod nested;
mod signatures;
mod typed;

use http::HeaderMap;

use super::*;
use crate::{
    body::cutter::Cutter,
    model::{Channel, Scheme, Target},
};

type Header<'a> = (&'static str, &'a str);

const JSON: Header = ("content-type", "application/json");
const FORM: Header = ("content-type", "application/x-www-form-urlencoded");
const MULTIPART: Header = ("content-type", "multipart/form-data; boundary=xx");
const TEXT: Header = ("content-type", "text/plain");

fn masker(names: &[&str], values: &[&str]) -> Masker {
    let owned = |list: &[&str]| list.iter().map(|&item| item.to_owned()).collect::<Vec<_>>();
    Masker::new(&[7; 32], &owned(names), &owned(values))
}

fn describe(masker: &Masker, uri: &str, headers: &[Header], body: &[u8], shape: &Shape) -> Description {
    let headers: HeaderMap = headers
        .iter()
        .map(|(name, value)| (name.parse().unwrap(), value.as_bytes().try_into().unwrap()))
        .collect();
    let (path, query) = uri.split_once('?').map_or((uri, None), |(path, query)| (path, Some(query)));
    let target = &Target::parse(Scheme::Https, "shop.test").unwrap();
    let action = Action {
        channel: Channel::Http,
        method: "POST",
        target,
        path,
        query,
        headers: &headers,
        has_body: true,
    };
    let mut cutter = Cutter::new(&headers);
    cutter.feed(body);
    (*masker.redact(&action, &cutter.finish(true), shape)).clone()
}

impl Masker {
    fn post(&self, uri: &str, headers: &[Header], body: impl AsRef<[u8]>) -> Description {
        describe(self, uri, headers, body.as_ref(), &Shape::default())
    }
}

fn post(uri: &str, headers: &[Header], body: impl AsRef<[u8]>) -> Description {
    masker(&[], &[]).post(uri, headers, body)
}

/// Takes each part's disposition parameters and its content.
fn multipart(boundary: &str, parts: &[(&str, &str)]) -> String {
    let part = |(parameters, content): &(&str, &str)| {
        format!("--{boundary}\r\nContent-Disposition: form-data; {parameters}\r\n\r\n{content}\r\n")
    };
    parts.iter().map(part).chain([format!("--{boundary}--\r\n")]).collect()
}
