//! Whether a site's real answer says that a write succeeded.

use html5gum::{Token, Tokenizer};
use http::{HeaderMap, StatusCode, header};
use serde_json::Value;

use crate::{
    body::{decompress, strict},
    policy::vocabulary::{among, is_sign_in},
    protocol,
    redact::words,
};

const MAX_DECODED_BYTES: usize = 4 << 20;
/// How deep in an answer an error may stand: in a batch, in `data`, and in a mutation's payload.
const MAX_DEPTH: usize = 3;
/// The classes by which frameworks mark the message of a form that failed.
#[rustfmt::skip]
const ERROR_CLASSES: &[&str] = &[
    "alert-danger", "error", "error-message", "errorbox", "errorlist", "errornote", "errors", "field_with_errors",
    "flash-error", "form-error", "mw-message-box-error", "notice-error",
];

/// A site's answer to a write.
pub struct Heard {
    /// `None` on a socket.
    pub status: Option<StatusCode>,
    pub headers: HeaderMap,
    pub results: Value,
    page: Option<Vec<u8>>,
}

/// The parts of a write that its answer may echo, and that are then no sign of failure.
#[derive(Default)]
pub struct Sent {
    pub json: Value,
    pub has_password: bool,
}

/// Why an answer is a failure.
#[derive(Debug, PartialEq)]
pub struct Failed {
    pub cause: String,
    /// The site's own words, which may quote a secret.
    pub message: Option<String>,
}

pub(super) fn media_type(headers: &HeaderMap) -> String {
    let header = headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
    header.and_then(strict::split_header).unwrap_or_default().0
}

impl Heard {
    /// `body` is as it came, and may be only its start.
    pub fn http(status: StatusCode, headers: HeaderMap, body: &[u8]) -> Self {
        let coding = headers.get(header::CONTENT_ENCODING).and_then(|coding| coding.to_str().ok());
        let body = decompress::decode(coding.unwrap_or("identity"), body, MAX_DECODED_BYTES)
            .unwrap_or_default()
            .bytes;
        let media_type = media_type(&headers);
        let results = protocol::results(&media_type, &body);
        Self {
            status: Some(status),
            headers,
            page: (media_type.contains("html") && results.is_null()).then_some(body),
            results,
        }
    }

    /// The results of a message's calls, in order.
    pub fn on_a_socket(results: Vec<Value>) -> Self {
        Self { status: None, headers: HeaderMap::new(), results: results.into(), page: None }
    }

    pub fn failure(&self, sent: &Sent) -> Option<Failed> {
        let header = |name: &str| self.headers.get(name).and_then(|value| value.to_str().ok());
        let failed = |cause: String, message| Some(Failed { cause, message });
        match self.status {
            Some(status) if status.as_u16() >= 400 => {
                return failed(format!("it answered {}", status.as_u16()), message_in(&self.results, 0));
            }
            Some(StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT) => {
                return failed("it asked for the request at another address".into(), None);
            }
            Some(status) if status.is_redirection() && header("location").is_some_and(leads_to_a_sign_in) => {
                return failed("it redirected to its sign-in".into(), None);
            }
            _ => {}
        }
        if let Some(code) = header("grpc-status").filter(|code| *code != "0") {
            return failed(format!("it answered with the gRPC status {code:.4}"), None);
        }
        if let Some(error) = error_in(&self.results, &sent.json, 0) {
            return failed("its answer holds an error".into(), message_in(error, 0));
        }
        error_on(self.page.as_ref()?, sent.has_password)
    }
}

fn leads_to_a_sign_in(location: &str) -> bool {
    let (place, query) = location.split_once('?').unwrap_or((location, ""));
    let is_named = |name: &str| {
        let words = words(name);
        let is_plain = |word: &String| among(&["authorize", "login", "logon", "signin", "sso"], word);
        words.iter().any(is_plain) || (words.len() > 1 && is_sign_in(name) && !name.contains("session"))
    };
    // A page to come back to may have any name.
    let pages = form_urlencoded::parse(query.as_bytes())
        .filter(|(name, _)| among(&["action", "page", "title"], name));
    place.split('/').any(is_named)
        || pages.into_iter().any(|(_, page)| is_named(&page))
        || ["/auth", "/session/new", "/sessions/new"]
            .iter()
            .any(|end| place.trim_end_matches('/').ends_with(end))
}

/// The object that says that it failed.
fn error_in<'a>(answer: &'a Value, sent: &Value, depth: usize) -> Option<&'a Value> {
    let says_so = |(key, value): (&String, &Value)| match &*key.to_ascii_lowercase().replace('_', "") {
        _ if sent.get(key) == Some(value) => false,
        "error" | "errors" | "usererrors" | "errormessage" | "fault" => is_filled(value),
        "ok" | "success" => *value == false,
        "status" | "type" | "result" => {
            depth < 2
                && value
                    .as_str()
                    .is_some_and(|word| among(&["error", "fail", "failure"], &word.to_lowercase()))
        }
        "typename" => value.as_str().is_some_and(|name| name.ends_with("Error")),
        _ => false,
    };
    match answer {
        Value::Array(items) => items.iter().find_map(|item| error_in(item, sent, depth)),
        Value::Object(keys) if keys.iter().any(says_so) => Some(answer),
        Value::Object(keys) if depth < MAX_DEPTH => {
            let is_a_wrapper = |key: &str| depth > 0 || among(&["data", "result", "json", "response"], key);
            let inner = keys.iter().filter(|(key, value)| is_a_wrapper(key) && sent.get(key) != Some(value));
            inner
                .filter(|(_, value)| value.is_object())
                .find_map(|(_, value)| error_in(value, sent, depth + 1))
        }
        _ => None,
    }
}

fn is_filled(value: &Value) -> bool {
    match value {
        Value::Array(items) => !items.is_empty(),
        Value::Object(keys) => !keys.is_empty(),
        Value::String(text) => !text.is_empty(),
        other => *other == true || other.as_i64().is_some_and(|code| code != 0),
    }
}

fn message_in(error: &Value, depth: usize) -> Option<String> {
    let keys = ["message", "msg", "detail", "error", "errors", "userErrors", "reason", "response"];
    match error {
        Value::String(text) => Some(text.clone()),
        Value::Array(items) => message_in(items.first()?, depth),
        _ => keys.iter().filter(|_| depth < MAX_DEPTH).find_map(|key| message_in(error.get(key)?, depth + 1)),
    }
}

/// Finds a failure in a page. A form that failed comes back with a message, and a session that has ended gets
/// the sign-in page.
fn error_on(page: &[u8], sent_a_password: bool) -> Option<Failed> {
    let (mut marked, mut passwords) = (None, 0);
    for token in Tokenizer::new(page).flatten() {
        match token {
            Token::StartTag(tag) => {
                let value =
                    |name: &str| tag.attributes.get(name.as_bytes()).map(|it| String::from_utf8_lossy(it));
                let (class, style) = (value("class").unwrap_or_default(), value("style").unwrap_or_default());
                let is_hidden = value("hidden").is_some() || class.contains("hid") || style.contains("none");
                let is_an_error = class.split_whitespace().any(|name| among(ERROR_CLASSES, name));
                marked = marked.or((is_an_error && !is_hidden).then(|| tag.name.clone()));
                passwords +=
                    usize::from(value("type").is_some_and(|kind| kind.eq_ignore_ascii_case("password")));
            }
            Token::EndTag(tag) => drop(marked.take_if(|name| *name == tag.name)),
            Token::String(text) if marked.is_some() && !text.trim_ascii().is_empty() => {
                let message = Some(String::from_utf8_lossy(text.trim_ascii()).into());
                return Some(Failed { cause: "its page shows an error".into(), message });
            }
            _ => {}
        }
    }
    (passwords == 1 && !sent_a_password)
        .then(|| Failed { cause: "its page asks to sign in".into(), message: None })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn cause(status: u16, header: (&'static str, &str), body: &str) -> Option<String> {
        let headers = HeaderMap::from_iter([(header.0.parse().unwrap(), header.1.parse().unwrap())]);
        let sent = Sent { json: json!({"error": "disk full"}), has_password: false };
        Heard::http(status.try_into().unwrap(), headers, body.as_bytes()).failure(&sent).map(|it| it.cause)
    }

    #[test]
    fn an_error_in_a_200_is_a_failure_and_data_that_looks_like_one_is_not() {
        let is_an_error =
            |body: Value| cause(200, ("content-type", "application/json"), &body.to_string()).is_some();
        for body in [
            json!({"error": "no stock"}),
            json!({"ok": false}),
            json!({"status": "error"}),
            json!({"data": null, "errors": [{"message": "no"}]}),
            json!({"data": {"addLine": {"userErrors": [{"message": "no"}]}}}),
            json!([{"jsonrpc": "2.0", "id": 1, "result": 1}, {"jsonrpc": "2.0", "id": 2, "error": {"code": 1}}]),
        ] {
            assert!(is_an_error(body.clone()), "{body}");
        }
        for body in [
            json!({"id": 1, "error": null, "errors": []}),
            json!({"id": 1, "error": "disk full"}),
            json!({"id": 1, "last_run": {"error": "timeout"}}),
        ] {
            assert!(!is_an_error(body.clone()), "{body}");
        }
    }

    #[test]
    fn a_redirect_fails_only_if_it_leads_to_a_sign_in() {
        for to in ["/login?next=/a", "/users/sign_in", "/wp-login.php", "/index.php?title=Special:UserLogin"]
        {
            assert!(cause(302, ("location", to), "").is_some(), "{to}");
        }
        for to in ["/orders/41", "/sessions/41", "/blog?from=login", "/authors"] {
            assert_eq!(cause(303, ("location", to), ""), None, "{to}");
        }
    }

    #[test]
    fn a_page_fails_by_a_visible_message_or_a_password_input() {
        let page = |html| cause(200, ("content-type", "text/html"), html);
        assert_eq!(page("<ul class='errorlist'><li>Too long</ul>").unwrap(), "its page shows an error");
        assert_eq!(page("<form><input type=password></form>").unwrap(), "its page asks to sign in");
        assert_eq!(page("<p class=error></p><p class=error hidden>No</p><p>Saved"), None);
    }
}
