//! Twirp, under its usual prefix or with its own media type.

use super::{About, Answer, Caller, Invent, Protocol, Reading, Refusal, Request, Success, service_path};

pub struct Twirp;

impl Protocol for Twirp {
    fn about(&self) -> &'static About {
        &About { name: "twirp", needs_names: true, ..About::USUAL }
    }

    fn read(&self, request: &Request) -> Reading {
        service_path::read(request, self.recognises_head(request))
    }

    fn recognises_head(&self, request: &Request) -> bool {
        // The media type alone says little, but a service in a package has a dot in its name.
        let is_packaged = || service_path::method(request).is_some_and(|name| name.contains('.'));
        request.is_post()
            && (request.segments().skip(2).any(|segment| segment == "twirp")
                || request.action.headers.contains_key("twirp-version")
                || request.media_type() == "application/protobuf" && is_packaged())
    }

    fn caller(&self, request: &Request) -> Option<Box<dyn Caller>> {
        self.recognises_head(request).then(|| Box::new(Self) as _)
    }

    fn success(&self, request: &Request, invent: &mut dyn Invent) -> Option<Success> {
        self.recognises_head(request).then(|| match request.json() {
            Some(message) => Success::json(&service_path::result(request, message, invent)),
            None => Success::of("application/protobuf", ""),
        })
    }
}

impl Caller for Twirp {
    /// If an error has any other key, Twirp's own client takes it for a proxy's and hides its text.
    fn refusal(&self, refusal: &Refusal) -> Answer {
        let error = serde_json::json!({"code": service_path::code(refusal).1, "msg": refusal.sentence});
        Answer::bytes(refusal.status, "application/json", error.to_string())
    }
}
