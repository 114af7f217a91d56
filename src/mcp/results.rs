//! A tool's result, between MCP's form and the gate's.

use serde_json::{Value, json};

use super::{
    message::{Answer, Fault, put_meta},
    tool::{CallResult, Ran, Refusal},
    upstream::Error,
};

/// `schema` is that of the tool's output, which a made-up result must fit. A client that `wants_task` can't read any
/// other result, so the gate's own words reach it as an error.
pub fn of(outcome: CallResult, schema: Option<&Value>, wants_task: bool) -> Answer {
    let own = match outcome {
        CallResult::Done(result) => return Ok(result),
        CallResult::Replayed(mark, Some(mut first)) if first["task"].is_object() == wants_task => {
            let id = mark.write.as_ref().and_then(|write| write.duplicate_of.as_deref()).unwrap_or_default();
            add_text(
                &mut first,
                format!("writegate: This call was not run again. That is the earlier result of {id}."),
            );
            put_meta(&mut first, "writegate", mark.data());
            return Ok(first);
        }
        CallResult::Replayed(mark, _) => refused(&mark, &Value::Null),
        CallResult::Refused(refusal, report) => {
            let report = report.unwrap_or_default();
            // The client itself acts on these, and then makes the call again.
            match serde_json::from_value::<Fault>(report["error"].clone()) {
                Ok(fault) if matches!(fault.code, Fault::NEEDS_URL_VISIT | Fault::NO_CAPABILITY) => {
                    return Err(fault);
                }
                _ => refused(&refusal, &report),
            }
        }
        CallResult::MadeUp(result, id) => {
            let fitted = schema.map(|schema| super::fit::fitted(&result, schema));
            let mut made =
                json!({"content": [text(fitted.as_ref().unwrap_or(&result).to_string())], "isError": false});
            if let Some(fitted) = fitted {
                made["structuredContent"] = fitted;
            }
            put_meta(&mut made, "writegate", json!({"id": id, "simulated": true}));
            made
        }
    };
    match own["content"][0]["text"].as_str().filter(|_| wants_task) {
        Some(words) => Err(Fault { data: own["_meta"].clone(), ..Fault::new(Fault::INTERNAL, words) }),
        None => Ok(own),
    }
}

pub fn ran(outcome: Result<Value, Error>) -> Ran {
    let report = |fault: &Fault| json!({"content": [text(fault.message.clone())], "error": fault});
    match outcome {
        Ok(result) if result["isError"] == true => Ran::Failed(json!({"content": result["content"]})),
        Ok(result) => Ran::Done(result),
        Err(Error::Answered(fault)) => Ran::Failed(report(&fault)),
        Err(ref error @ Error::Rejected(ref fault)) => Ran::Refused(error.to_string(), Some(report(fault))),
        Err(error @ Error::Refused(_)) => Ran::Refused(error.to_string(), None),
        Err(Error::Unsent(cause)) => Ran::Unsent(cause),
        Err(Error::Lost(cause)) => Ran::Lost(cause),
    }
}

/// The id of the task that a result stands for, in either era.
pub fn task_in(result: &Value) -> Option<&str> {
    result["task"]["taskId"].as_str().or(result["taskId"].as_str().filter(|_| result["resultType"] == "task"))
}

pub fn add_text(result: &mut Value, words: String) {
    let is_a_task = task_in(result).is_some();
    match result.get_mut("content") {
        Some(Value::Array(content)) => content.push(text(words)),
        _ if !is_a_task => result["content"] = json!([text(words)]),
        _ => {}
    }
}

fn text(words: String) -> Value {
    json!({"type": "text", "text": words})
}

/// The server's own words follow the gate's.
fn refused(refusal: &Refusal, report: &Value) -> Value {
    let theirs = report["content"].as_array().into_iter().flatten().cloned();
    let content: Value = [text(refusal.words())].into_iter().chain(theirs).collect();
    json!({"content": content, "isError": true, "_meta": {"writegate": refusal.data()}})
}
