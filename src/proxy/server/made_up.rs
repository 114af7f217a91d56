//! A made-up answer as an HTTP response.

use http::{HeaderName, HeaderValue, Response, StatusCode, header};

use super::{
    answer::{self, OWN_PAGES, ResponseFormat},
    exchange::Exchange,
};
use crate::{gate::MadeUp, model::Write, proxy::body::Reply, ui::html};

const CONTEXT: [HeaderName; 3] =
    [header::REFERER, header::ACCESS_CONTROL_REQUEST_METHOD, header::ACCESS_CONTROL_REQUEST_HEADERS];

impl ResponseFormat {
    pub fn with_context_of(mut self, exchange: &Exchange) -> Self {
        let value = |name: HeaderName| Some((name.clone(), exchange.head.headers.get(name)?.clone()));
        let names = CONTEXT.into_iter().filter(|_| exchange.proxy.gate.makes_answers_up());
        self.context = names.filter_map(value).collect();
        self
    }

    pub fn made_up(&self, MadeUp { write, answer }: MadeUp) -> Response<Reply> {
        let mut response = if self.is_navigation && !answer.is_by_rule {
            self.page(write.as_ref())
        } else {
            let mut response = Response::new(Reply::text(answer.body));
            (*response.status_mut(), *response.headers_mut()) = (answer.status, answer.headers);
            response
        };
        let own = [
            ("cache-control", Some("no-store")),
            ("x-content-type-options", Some("nosniff")),
            ("content-security-policy", Some(OWN_PAGES)),
            ("writegate-made-up", Some("true")),
            ("writegate-id", write.as_ref().map(|write| &*write.id)),
        ];
        let headers = response.headers_mut();
        headers.extend(own.into_iter().filter_map(|(name, value)| {
            Some((HeaderName::from_static(name), HeaderValue::try_from(value?).ok()?))
        }));
        if let Some(origin) = &self.origin {
            let shown = Vec::from_iter(headers.keys().map(HeaderName::as_str)).join(", ");
            let cors = [
                (header::ACCESS_CONTROL_ALLOW_ORIGIN, Some(origin.clone())),
                (header::ACCESS_CONTROL_ALLOW_CREDENTIALS, Some(HeaderValue::from_static("true"))),
                (header::ACCESS_CONTROL_EXPOSE_HEADERS, HeaderValue::try_from(shown).ok()),
                (
                    header::ACCESS_CONTROL_ALLOW_METHODS,
                    self.header(&header::ACCESS_CONTROL_REQUEST_METHOD).cloned(),
                ),
                (
                    header::ACCESS_CONTROL_ALLOW_HEADERS,
                    self.header(&header::ACCESS_CONTROL_REQUEST_HEADERS).cloned(),
                ),
            ];
            headers.extend(cors.into_iter().filter_map(|(name, value)| Some((name, value?))));
        }
        response
    }

    fn header(&self, wanted: &HeaderName) -> Option<&HeaderValue> {
        self.context.iter().find(|(name, _)| name == wanted).map(|(_, value)| value)
    }

    /// The gate can't make up the site's next page, so it says what happened.
    fn page(&self, write: Option<&Write>) -> Response<Reply> {
        let (title, sentence) = match write {
            Some(write) if write.staged => (
                "Staged",
                "writegate has kept this, and sends it with the rest of the job once that is approved.",
            ),
            Some(_) => {
                ("Not sent", "This write was simulated. The site did not receive it, and won't show it.")
            }
            None => (
                "Not on the site",
                "This address holds an id that writegate made up, so the site has no such page.",
            ),
        };
        let back = self.header(&header::REFERER).and_then(|url| url.to_str().ok());
        answer::build(StatusCode::OK, "text/html; charset=utf-8", html::notice(title, sentence, write, back))
    }
}
