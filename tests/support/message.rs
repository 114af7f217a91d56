//! What a test sends, and what it gets back.

use bytes::Bytes;
use http::{HeaderMap, HeaderName, Uri, Version};
use http_body_util::BodyExt;

use super::{Value, body::Body, within};

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub url: Uri,
    pub headers: HeaderMap,
    pub body: Bytes,
}

pub fn request(method: &str, url: impl AsRef<str>) -> Request {
    let url = url.as_ref().parse().unwrap();
    Request { method: method.into(), url, headers: HeaderMap::new(), body: Bytes::new() }
}

pub fn get(url: impl AsRef<str>) -> Request {
    request("GET", url)
}

pub fn post(url: impl AsRef<str>) -> Request {
    request("POST", url)
}

impl Request {
    pub fn header(mut self, name: &str, value: impl AsRef<str>) -> Self {
        self.headers.append(name.parse::<HeaderName>().unwrap(), value.as_ref().parse().unwrap());
        self
    }

    pub fn body(self, content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        Self { body: body.into().into(), ..self }.header("content-type", content_type)
    }

    pub fn form(self, body: impl Into<Vec<u8>>) -> Self {
        self.body("application/x-www-form-urlencoded", body)
    }

    pub fn json(self, body: Value) -> Self {
        self.body("application/json", body.to_string())
    }
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub version: Version,
    pub headers: HeaderMap,
    pub body: Bytes,
    pub trailers: HeaderMap,
}

impl Reply {
    pub async fn read(response: http::Response<Body>) -> Self {
        let (head, body) = response.into_parts();
        let body = within("the end of an answer", body.collect()).await.unwrap();
        Self {
            status: head.status.as_u16(),
            version: head.version,
            headers: head.headers,
            trailers: body.trailers().cloned().unwrap_or_default(),
            body: body.to_bytes(),
        }
    }

    #[track_caller]
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).unwrap_or_else(|| panic!("no {name} in {self:?}")).to_str().unwrap()
    }

    pub fn text(&self) -> &str {
        str::from_utf8(&self.body).unwrap()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_else(|_| panic!("not JSON: {self:?}"))
    }

    /// The JSON of a request to the control API that succeeded.
    #[track_caller]
    pub fn data(&self) -> Value {
        assert!((200..300).contains(&self.status), "{self:?}");
        self.json()
    }

    /// Asserts that the control API refused, and gives its message.
    #[track_caller]
    pub fn problem(&self, status: u16, code: &str) -> String {
        assert!(self.status == status && self.json()["code"] == code, "not {status} {code}: {self:?}");
        self.json()["message"].as_str().unwrap().into()
    }

    /// Asserts that this is a test origin's default answer.
    #[track_caller]
    pub fn ok(&self) {
        assert!(self.status == 200 && self.body == "ok", "not the origin's answer: {self:?}");
    }

    /// Asserts that this is the gate's own answer, with its reason wherever apps look for one.
    #[track_caller]
    pub fn refused(&self, status: u16, reason: &str) {
        assert_eq!(self.status, status, "{self:?}");
        let json = self.json();
        assert_eq!(json["reason"], reason, "{json:#}");
        for place in [&json["message"], &json["error"], &json["errorMessage"], &json["errors"][0]] {
            assert!(!place.is_null(), "{json:#}");
        }
        let code = if reason == "answer_lost" { "WRITEGATE_UNKNOWN" } else { "WRITEGATE_NOT_SENT" };
        assert_eq!(json["errors"][0]["extensions"]["code"], code);
    }

    /// Asserts that the gate says the origin failed.
    #[track_caller]
    pub fn failed(&self, reason: &str) {
        self.refused(if self.status == 504 { 504 } else { 502 }, reason);
    }
}
