//! The ways in which a request asks an origin to take it for another method.

use http::{HeaderMap, header};

use super::{
    cutter::{Cut, Kind},
    strict::{Fields, parameter, split_header},
};
use crate::model::{Action, Channel};

/// Names as origins compare them at their most lenient: letters alone, in lower case.
const NAMES: [&str; 7] = [
    "httpmethod",
    "httpmethodoverride",
    "methodoverride",
    "xhttpmethod",
    "xhttpmethodoverride",
    "xmethodoverride",
    "xtunneledmethod",
];
/// These are also ordinary names, so they override only in a query and with such a value.
const PLAIN_NAMES: [&str; 2] = ["method", "httpmethod"];
const WRITING_METHODS: [&str; 5] = ["POST", "PUT", "PATCH", "DELETE", "MERGE"];
const MAX_LISTED: usize = 8;
const MAX_METHOD_LENGTH: usize = 24;

/// The methods that a request, or a part of it, names as overrides.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Overrides {
    methods: Vec<String>,
    /// Part of the request can't be read, and may name any method.
    is_unknown: bool,
}

impl Overrides {
    pub fn unknown() -> Self {
        Self { methods: Vec::new(), is_unknown: true }
    }

    pub fn in_headers(headers: &HeaderMap) -> Self {
        let mut found = Self::default();
        for (_, value) in headers.iter().filter(|(name, _)| is_override_header(name.as_str())) {
            found.add(value.as_bytes());
        }
        found
    }

    pub fn in_fields(fields: &Fields) -> Self {
        let mut found = Self::default();
        fields.iter().for_each(|(name, value)| found.add_field(name.as_bytes(), value.as_bytes()));
        found
    }

    /// The pairs such as `method=delete`, which only some APIs obey.
    pub fn in_plain_names<'a>(query: impl Iterator<Item = &'a (String, String)>) -> Self {
        let mut found = Self::default();
        let is_one_of =
            |list: &[&str], text: &str| list.iter().any(|it| it.eq_ignore_ascii_case(text.trim()));
        for (_, value) in
            query.filter(|(name, value)| is_one_of(&PLAIN_NAMES, name) && is_one_of(&WRITING_METHODS, value))
        {
            found.add(value.as_bytes());
        }
        found
    }

    pub fn add_field(&mut self, name: &[u8], value: &[u8]) {
        if is_override_name(name) {
            self.add(value);
        }
    }

    /// Some origins take a file's content for the value of its field.
    pub fn add_file(&mut self, name: &[u8]) {
        self.is_unknown |= is_override_name(name);
    }

    /// Notes a name of which only the `start` is known. It may be an override, unless it has already ended or
    /// has too many letters to be one.
    pub fn add_cut_name(&mut self, start: &[u8]) {
        let has_ended = start.contains(&0) || start.iter().skip(1).any(|&byte| byte == b'[');
        let letters = start.iter().filter(|byte| byte.is_ascii_alphanumeric()).count();
        self.is_unknown |= !has_ended && NAMES.iter().any(|name| name.len() >= letters);
    }

    pub fn add_unknown(&mut self) {
        self.is_unknown = true;
    }

    pub fn extend(&mut self, other: &Self) {
        self.is_unknown |= other.is_unknown;
        other.methods.iter().for_each(|method| self.add(method.as_bytes()));
    }

    fn add(&mut self, value: &[u8]) {
        let method = String::from_utf8_lossy(value).trim().to_ascii_uppercase();
        // Origins differ on what they make of a list, an escape or a stray byte.
        if self.methods.len() == MAX_LISTED
            || !method.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
        {
            self.is_unknown = true;
        } else if !self.methods.contains(&method) {
            self.methods.push(method);
        }
    }

    /// Whether the request may be taken for another method than its `own`.
    pub fn changes(&self, own: &str) -> bool {
        self.may_be(|method| !method.eq_ignore_ascii_case(own))
    }

    pub fn may_be(&self, fits: impl Fn(&str) -> bool) -> bool {
        self.is_unknown || self.methods.iter().any(|method| fits(method))
    }
}

/// The methods other than its own that a request names, joined by ` or `. It is for display: rules
/// reckon with more, such as what a part that can't be read may name.
pub fn effective_method(action: &Action, cut: &Cut) -> Option<String> {
    let mut found = Overrides::in_headers(action.headers);
    for (name, value) in form_urlencoded::parse(action.query.unwrap_or_default().as_bytes()) {
        found.add_field(name.as_bytes(), value.as_bytes());
    }
    let texts = cut.fields.iter().filter(|field| field.kind == Kind::Text);
    texts.for_each(|field| found.add_field(&field.name, &field.value));
    found.methods.retain(|method| (1..=MAX_METHOD_LENGTH).contains(&method.len()) && method != action.method);
    (action.channel == Channel::Http && !found.methods.is_empty()).then(|| found.methods.join(" or "))
}

/// CGI treats `X-HTTP-Method` and `X_HTTP_Method` as one name.
pub fn is_override_header(name: &str) -> bool {
    (name.ends_with("method") || name.ends_with("override")) && is_override_name(name.as_bytes())
}

/// PHP ends a name at a zero byte, reads `.method` as `_method`, and `_method[]` as a list of them.
fn is_override_name(name: &[u8]) -> bool {
    let name = name.split(|&byte| byte == 0).next().unwrap_or_default();
    let name = &name[..name.iter().skip(1).position(|&byte| byte == b'[').map_or(name.len(), |at| at + 1)];
    let name = name.trim_ascii();
    if !name.iter().any(|byte| byte.eq_ignore_ascii_case(&b'h')) {
        return false;
    }
    let letters = || name.iter().filter(|byte| byte.is_ascii_alphanumeric()).map(u8::to_ascii_lowercase);
    let is_plain = PLAIN_NAMES.iter().any(|plain| name.eq_ignore_ascii_case(plain.as_bytes()));
    let is_marked = !name[0].is_ascii_alphanumeric() && letters().eq(*b"method");
    !is_plain && (is_marked || NAMES.iter().any(|known| letters().eq(known.bytes())))
}

/// How an origin may read a body with these headers, as far as overrides go.
#[derive(PartialEq)]
pub enum BodyKind {
    /// Its type is one from which no framework takes fields.
    Opaque,
    /// It may hold fields, which a scan of its bytes finds.
    Fields,
    /// It may hold fields that the gate can't find.
    Unreadable,
}

impl BodyKind {
    pub fn of(headers: &HeaderMap) -> Self {
        let mut types = headers.get_all(header::CONTENT_TYPE).iter();
        let text = match (types.next(), types.next()) {
            (None, _) => return Self::Fields,
            (Some(only), None) => String::from_utf8_lossy(only.as_bytes()).to_ascii_lowercase(),
            (Some(_), Some(_)) => return Self::Unreadable,
        };
        if !text.trim().is_empty()
            && !["urlencoded", "multipart", "/json", "+json"].iter().any(|it| text.contains(it))
        {
            return Self::Opaque;
        }
        let Some((media_type, parameters)) = split_header(&text) else { return Self::Unreadable };
        let keeps_ascii = |charset: &str| {
            charset == "utf8"
                || encoding_rs::Encoding::for_label(charset.as_bytes())
                    .is_some_and(|it| it.is_ascii_compatible())
        };
        let lacks_boundary = media_type.starts_with("multipart/")
            && parameter(&parameters, "boundary").is_none_or(str::is_empty);
        if parameter(&parameters, "charset").is_none_or(keeps_ascii) && !lacks_boundary {
            Self::Fields
        } else {
            Self::Unreadable
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_is_cut_is_in_doubt_only_while_it_could_become_an_override() {
        for (start, is_in_doubt) in
            [("___", true), ("  x-http-", true), ("\0\0", false), (&"aB3".repeat(9), false)]
        {
            let mut found = Overrides::default();
            found.add_cut_name(start.as_bytes());
            assert_eq!(found.changes("POST"), is_in_doubt, "{start:?}");
        }
    }

    #[test]
    fn a_name_counts_in_each_spelling_that_an_origin_folds() {
        for name in [
            "_method",
            " _METHOD",
            "_method\0x",
            ".method",
            "[method",
            "_method[]",
            "__method",
            "_HttpMethod",
            "$httpMethod",
            "X_HTTP_Method_Override",
        ] {
            assert!(is_override_name(name.as_bytes()), "{name:?}");
        }
        for name in [
            "",
            "method",
            "httpMethod",
            "payment_method",
            "order._method",
            "_methods",
            "a[_method]",
            "[0].method",
        ] {
            assert!(!is_override_name(name.as_bytes()), "{name:?}");
        }
    }
}
