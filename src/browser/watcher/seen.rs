use http::HeaderMap;
use serde_json::Value;

use super::usage::Cause;
use crate::model::{Action, Channel, Source, Target};

/// A request as the browser reported it.
#[derive(Clone)]
pub struct Seen {
    channel: Channel,
    method: String,
    target: Target,
    /// As the browser spells it, which is how the proxy will get it.
    path_and_query: String,
    headers: HeaderMap,
    has_body: bool,
    pub source: Source,
    /// Whether headers have come back from the network, even if the page may not read them.
    pub was_answered: bool,
    pub cause: Option<Cause>,
}

impl Seen {
    /// `None` for a URL that never reaches the network, such as `data:`.
    pub fn new(channel: Channel, method: &str, url: &str, source: Source) -> Option<Self> {
        let url = url.split('#').next()?;
        let after_scheme = url.find("://")? + 3;
        let (origin, rest) =
            url.split_at(url[after_scheme..].find('/').map_or(url.len(), |at| after_scheme + at));
        let upgrade = (channel == Channel::Socket)
            .then(|| (http::header::UPGRADE, http::HeaderValue::from_static("websocket")));
        Some(Self {
            channel,
            method: method.to_owned(),
            target: Target::of_url(&origin.parse().ok()?)?,
            path_and_query: rest.to_owned(),
            headers: upgrade.into_iter().collect(),
            has_body: false,
            source,
            was_answered: false,
            cause: None,
        })
    }

    /// From a `Network.Request` of the protocol.
    pub fn of(request: &Value, source: Source) -> Option<Self> {
        let mut seen =
            Self::new(Channel::Http, request["method"].as_str()?, request["url"].as_str()?, source)?;
        for (name, value) in request["headers"].as_object().into_iter().flatten() {
            if let (Ok(name), Some(Ok(value))) =
                (name.parse::<http::HeaderName>(), value.as_str().map(str::parse))
            {
                let _ = seen.headers.try_append(name, value);
            }
        }
        seen.has_body = request["hasPostData"] == true;
        Some(seen)
    }

    pub fn caused_by(self, cause: Option<Cause>) -> Self {
        Self { cause, ..self }
    }

    pub fn action(&self) -> Action<'_> {
        let (path, query) = self
            .path_and_query
            .split_once('?')
            .map_or((&*self.path_and_query, None), |(path, query)| (path, Some(query)));
        Action {
            channel: self.channel,
            method: &self.method,
            target: &self.target,
            path,
            query,
            headers: &self.headers,
            has_body: self.has_body,
        }
    }
}
