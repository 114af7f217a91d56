//! JSON-RPC, over HTTP and on any socket that carries JSON.

use serde_json::{Value, json};

use super::{
    About, Calls, Effect, Invent, Protocol, Reading, Request, Success,
    invent::{each, in_form_of},
};
use crate::body::strict::{Fields, fold};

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
        let entries = request.json().map(each).unwrap_or_default();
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

    fn success(&self, request: &Request, invent: &mut dyn Invent) -> Option<Success> {
        let calls = request.json()?;
        // Any JSON can have a `method`, as a payment has.
        let is_a_call = |call: &Value| {
            let has = |key| call.get(key).is_some();
            call["method"].is_string() && (has("jsonrpc") || (has("params") && has("id")))
        };
        each(calls).first().filter(|_| each(calls).iter().all(is_a_call))?;
        Some(answers(calls, invent).map_or_else(Success::empty, |answers| Success::json(&answers)))
    }

    /// A server may answer the calls of a batch in any order.
    fn results(&self, _: &str, answer: &[u8]) -> Option<Value> {
        let mut answers: Vec<Value> = serde_json::from_slice(answer).ok()?;
        answers.iter().all(|answer| answer.get("jsonrpc").is_some()).then_some(())?;
        answers.sort_by_cached_key(|answer| (answer["id"].to_string().len(), answer["id"].to_string()));
        Some(answers.into())
    }
}

/// `None` if all the calls are notifications.
pub(super) fn answers(calls: &Value, invent: &mut dyn Invent) -> Option<Value> {
    let answer = |call: &Value| {
        let result = invent.result(call["method"].as_str()?, &call["params"]);
        Some(json!({"jsonrpc": "2.0", "id": call.get("id")?, "result": result}))
    };
    let answers: Vec<_> = each(calls).iter().filter_map(answer).collect();
    (!answers.is_empty()).then(|| in_form_of(calls, answers))?
}
