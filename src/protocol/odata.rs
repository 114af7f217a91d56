//! OData's `$batch`, in multipart and in JSON. Microsoft Graph speaks the second.

use http::{HeaderName, HeaderValue, StatusCode};
use serde_json::{Value, json};

use super::{
    About, Answer, Caller, Protocol, Reading, Refusal, Request,
    batch::{self, Inner},
    call::MAX_CALLS,
};

const REQUEST_KEYS: [&str; 8] =
    ["id", "method", "url", "headers", "body", "atomicityGroup", "dependsOn", "if"];

pub struct OData;

impl Protocol for OData {
    fn about(&self) -> &'static About {
        &About { name: "odata", ..About::USUAL }
    }

    fn read(&self, request: &Request) -> Reading {
        match self.recognises_head(request) {
            false => Reading::Absent,
            true if batch::is_multipart(request) => batch::read(request, batch::requests(request)),
            true => {
                batch::read(request, entries(request).and_then(|entries| entries.iter().map(inner).collect()))
            }
        }
    }

    fn recognises_head(&self, request: &Request) -> bool {
        request.is_post() && matches!(request.segments().next(), Some("$batch" | "%24batch"))
    }

    fn caller(&self, request: &Request) -> Option<Box<dyn Caller>> {
        self.recognises_head(request).then(|| {
            let awaited = match batch::parts(request) {
                Some(parts) => Some(Awaited::Parts(parts.into_iter().map(|part| part.id).collect())),
                None => entries(request)
                    .map(|all| Awaited::Json(all.iter().map(|entry| entry["id"].clone()).collect())),
            };
            Box::new(awaited.unwrap_or(Awaited::Whole)) as _
        })
    }
}

/// The requests of a JSON batch.
fn entries<'a>(request: &Request<'a>) -> Option<&'a Vec<Value>> {
    let batch = request.body?.json()?.as_object().filter(|batch| batch.len() == 1)?;
    batch.get("requests")?.as_array().filter(|entries| entries.len() <= MAX_CALLS)
}

fn inner(entry: &Value) -> Option<Inner<'_>> {
    entry.as_object()?.keys().all(|key| REQUEST_KEYS.contains(&key.as_str())).then_some(())?;
    let header = |(name, value): (&String, &Value)| {
        Some((HeaderName::try_from(name).ok()?, HeaderValue::try_from(value.as_str()?).ok()?))
    };
    let headers = match &entry["headers"] {
        Value::Null => Default::default(),
        listed => listed
            .as_object()
            .filter(|listed| listed.len() <= batch::MAX_HEADERS)?
            .iter()
            .map(header)
            .collect::<Option<_>>()?,
    };
    let (method, url) = (entry["method"].as_str()?, entry["url"].as_str()?);
    Some(Inner { method, url, headers, has_body: !entry["body"].is_null() })
}

/// The ids of the answers that a client awaits.
enum Awaited {
    Parts(Vec<Option<String>>),
    Json(Vec<Value>),
    /// They are not known, so the batch fails as a whole.
    Whole,
}

impl Caller for Awaited {
    fn refusal(&self, refusal: &Refusal) -> Answer {
        let error = json!({"code": refusal.code, "message": refusal.sentence});
        let body = json!({"error": error});
        match self {
            Self::Whole => Answer::keys(refusal.status, [("error", error)]),
            Self::Parts(ids) => batch::refusal(ids, refusal, &body),
            Self::Json(ids) => {
                let (status, headers) =
                    (refusal.status.as_u16(), json!({"content-type": "application/json"}));
                let each = ids
                    .iter()
                    .map(|id| json!({"id": id, "status": status, "headers": headers, "body": body}));
                Answer::bytes(
                    StatusCode::OK,
                    "application/json",
                    json!({"responses": Value::from_iter(each)}).to_string(),
                )
            }
        }
    }
}
