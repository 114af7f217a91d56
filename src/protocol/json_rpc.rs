//! JSON-RPC, over HTTP and on any socket that carries JSON.

use super::{About, Calls, Effect, Protocol, Reading, Request};
use crate::body::strict::{Fields, SealedBody, fold};

pub struct JsonRpc;

impl Protocol for JsonRpc {
    fn about(&self) -> &'static About {
        &About { name: "json-rpc", is_assumed: true, needs_names: true, ..About::USUAL }
    }

    fn read(&self, request: &Request) -> Reading {
        // Some servers take the method from a form or the query, too.
        let names_a_method =
            |fields: &Fields| fields.iter().any(|(name, _)| fold(name).rsplit("].").next() == Some("method"));
        let Some(fields) = request.fields().filter(|_| !names_a_method(request.query())) else {
            return Reading::UNCLEAR;
        };
        let json = request.body.filter(|_| request.action.has_body).and_then(SealedBody::json);
        let entries =
            json.map_or(&[][..], |json| json.as_array().map_or(std::slice::from_ref(json), Vec::as_slice));
        let names: Vec<_> =
            entries.iter().filter_map(|entry| entry.get("method")?.as_str()).map(str::to_owned).collect();
        match names.len() {
            0 if !names_a_method(fields) => Reading::Absent,
            named if named == 0 || named < entries.len() => Reading::UNCLEAR,
            _ => {
                let is_declared = entries.iter().all(|entry| entry.get("jsonrpc").is_some());
                Reading::Clear(Calls { is_declared, ..Calls::new(names, Effect::Unknown) })
            }
        }
    }
}
