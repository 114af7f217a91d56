//! The server actions of Next.js. A header names each by an id, which may change with each build.

use super::{About, Answer, Caller, Protocol, Reading, Refusal, Request};

const HEADER: &str = "next-action";

pub struct NextAction;

impl Protocol for NextAction {
    fn about(&self) -> &'static About {
        &About { name: "next-action", needs_names: true, ..About::USUAL }
    }

    fn read(&self, request: &Request) -> Reading {
        if !self.recognises_head(request) {
            return Reading::Absent;
        }
        let is_id = |id: &&str| !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_alphanumeric());
        Reading::named(request.only_header(HEADER).filter(is_id).map(|id| vec![id.to_owned()]))
    }

    fn recognises_head(&self, request: &Request) -> bool {
        request.is_post() && request.action.headers.contains_key(HEADER)
    }

    fn caller(&self, request: &Request) -> Option<Box<dyn Caller>> {
        self.recognises_head(request).then(|| Box::new(Self) as _)
    }
}

impl Caller for NextAction {
    /// The client throws the text only if its type is exactly this, with no charset.
    fn refusal(&self, refusal: &Refusal) -> Answer {
        Answer::bytes(refusal.status, "text/plain", refusal.sentence)
    }
}
