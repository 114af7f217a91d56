//! The batches of Google's APIs, at `/batch` or below it.

use serde_json::json;

use super::{About, Answer, Caller, Protocol, Reading, Refusal, Request, batch};

pub struct GoogleBatch;

impl Protocol for GoogleBatch {
    fn about(&self) -> &'static About {
        &About { name: "google-batch", ..About::USUAL }
    }

    fn read(&self, request: &Request) -> Reading {
        match self.recognises_head(request) {
            false => Reading::Absent,
            true => batch::read(request, batch::requests(request).filter(|_| request.has_plain_folders())),
        }
    }

    fn recognises_head(&self, request: &Request) -> bool {
        request.is_post()
            && request.action.path.split('/').nth(1) == Some("batch")
            && batch::is_multipart(request)
    }

    fn caller(&self, request: &Request) -> Option<Box<dyn Caller>> {
        // The answer to `<id>` is `<response-id>`.
        let answered = |id: String| match id.strip_prefix('<') {
            Some(rest) => format!("<response-{rest}"),
            None => format!("response-{id}"),
        };
        let ids = |parts: Vec<batch::Part>| parts.into_iter().map(|part| part.id.map(answered)).collect();
        self.recognises_head(request).then(|| Box::new(Awaited(batch::parts(request).map(ids))) as _)
    }
}

/// The ids of the answers that a client awaits. If they are not known, the batch fails as a whole.
struct Awaited(Option<Vec<Option<String>>>);

impl Caller for Awaited {
    fn refusal(&self, refusal: &Refusal) -> Answer {
        let status = if refusal.is_forbidden() { "PERMISSION_DENIED" } else { "UNKNOWN" };
        let error = json!({"code": refusal.status.as_u16(), "message": refusal.sentence, "status": status});
        match &self.0 {
            Some(ids) => batch::refusal(ids, refusal, &json!({"error": error})),
            None => Answer::keys(refusal.status, [("error", error)]),
        }
    }
}
