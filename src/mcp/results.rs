//! A tool's result, between MCP's form and the gate's.

use rmcp::model::{CallToolResult, ContentBlock, ServerResult};
use serde_json::{Value, json};

use super::{
    connection,
    tool::{CallResult, Ran, Refusal},
};

/// `schema` is that of the tool's output, which a made-up result must fit.
pub fn of(outcome: CallResult, schema: Option<&Value>) -> CallToolResult {
    let read = |result: Option<Value>| serde_json::from_value::<CallToolResult>(result?).ok();
    match outcome {
        CallResult::Done(result) => read(Some(result)).unwrap_or_default(),
        CallResult::Replayed(mark, first) => {
            read(first).map_or_else(|| refused(&mark, None), |first| marked(first, &mark))
        }
        CallResult::Refused(refusal, report) => refused(&refusal, read(report)),
        CallResult::MadeUp(result, id) => {
            let mut result = match schema {
                Some(schema) => CallToolResult::structured(super::fit::fitted(&result, schema)),
                None => CallToolResult::success(vec![ContentBlock::text(result.to_string())]),
            };
            result
                .meta
                .get_or_insert_default()
                .insert("writegate".into(), json!({"id": id, "simulated": true}));
            result
        }
    }
}

pub fn ran(answer: Result<ServerResult, connection::Error>) -> Ran {
    let result = match answer {
        Ok(ServerResult::CallToolResult(result)) => result,
        Ok(_) => return Ran::Lost("the server's answer is no tool's result".into()),
        Err(connection::Error::Answered(error)) => {
            CallToolResult::error(vec![ContentBlock::text(error.message)])
        }
        Err(connection::Error::Unsent(cause)) => return Ran::Unsent(cause),
        Err(connection::Error::Lost(cause)) => return Ran::Lost(cause),
    };
    let json = serde_json::to_value(&result).unwrap_or_default();
    if result.is_error == Some(true) { Ran::Failed(json) } else { Ran::Done(json) }
}

pub fn refused(refusal: &Refusal, report: Option<CallToolResult>) -> CallToolResult {
    let theirs = report.into_iter().flat_map(|report| report.content);
    marked(
        CallToolResult::error([ContentBlock::text(refusal.words())].into_iter().chain(theirs).collect()),
        refusal,
    )
}

fn marked(mut result: CallToolResult, mark: &Refusal) -> CallToolResult {
    result.meta.get_or_insert_default().insert("writegate".into(), mark.data());
    result
}
