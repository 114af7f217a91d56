//! A call of a tool, in the shape of a request, so that one set of rules decides both.

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, header};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::{Arguments, Request};
use crate::{
    body::strict::SealedBody,
    model::{Action, Channel, Host, Scheme, Target},
};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-').remove(b'.');

pub struct ToolCall {
    tool: String,
    target: Target,
    path: String,
    headers: HeaderMap,
    /// `None` if the arguments are not known.
    body: Option<SealedBody>,
}

impl ToolCall {
    pub fn new(server: &str, tool: &str, arguments: Option<&Arguments>) -> Self {
        let headers =
            HeaderMap::from_iter([(header::CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
        let host = Host::Name(utf8_percent_encode(server, ESCAPED).to_string().into());
        let json = arguments.and_then(|arguments| serde_json::to_vec(arguments).ok());
        Self {
            tool: tool.to_owned(),
            target: Target { scheme: Scheme::Http, host, port: Scheme::Http.default_port() },
            path: format!("/{}", utf8_percent_encode(tool, ESCAPED)),
            body: json.map(|json| SealedBody::new(&headers, json.into())),
            headers,
        }
    }

    /// The arguments, as JSON.
    pub fn bytes(&self) -> Bytes {
        self.body.as_ref().map(|body| body.bytes().clone()).unwrap_or_default()
    }

    pub fn request(&self) -> Request<'_> {
        let action = Action {
            channel: Channel::Tool,
            method: "CALL",
            target: &self.target,
            path: &self.path,
            query: None,
            headers: &self.headers,
            has_body: true,
        };
        let mut request = Request::new(action, self.body.as_ref());
        request.tool = Some(&self.tool);
        request
    }
}
