//! Dash's callbacks. The gate can't tell which of them only read, so Dash is no `Protocol` that a rule could
//! name. The gate can still make up an answer to one.

use serde_json::{Value, json};

use super::{Invent, Request, Success, invent::each};

/// An output that is drawn is left as it is. A store that a callback fills gets a made-up value, which
/// later callbacks send back.
pub fn success(request: &Request, invent: &mut dyn Invent) -> Option<Success> {
    let call = request.json().filter(|_| request.segments().next() == Some("_dash-update-component"))?;
    let mut response = serde_json::Map::new();
    for output in each(call.get("outputs")?).iter().filter(|output| output["property"] == "data") {
        let name = output["id"].as_str().unwrap_or_default();
        // A table or a figure has `data` too.
        if name.split(['-', '_']).any(|word| word == "id") || name.ends_with("Id") {
            response.insert(name.into(), json!({"data": invent.id(name)}));
        }
    }
    response.retain(|_, output| output["data"] != Value::Null);
    Some(Success::json(&json!({"multi": true, "response": response})))
}
