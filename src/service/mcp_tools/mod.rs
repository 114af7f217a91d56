//! `writegate mcp-tools`: an MCP server from which an agent learns what became of its writes.
//!
//! It may hold the approver's token, so no tool may do more than read.

pub(super) mod answer;
mod observer;

use std::{sync::Arc, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use self::{answer::Answer, observer::Observer};
use super::{discovery, failure::Failure, settings::Settings};
use crate::{
    mcp::{
        front::{self, Request, Service},
        message::{self, Fault},
        own_info,
    },
    service::failure::Done,
};

const INSTRUCTIONS: &str = "The browser works behind writegate, which may block a write (a save, send or \
    delete) or hold it for a person. The page may not show that. After each action that should change \
    something, call list_writes before you try again or say that it is done.";

/// In seconds. Clients commonly give up on a call after 60.
const MAX_WAIT: u32 = 50;
const USUAL_WAIT: u32 = 30;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Nothing {}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Wait {
    /// The write's id, from list_writes.
    id: String,
    /// How long to wait: 30 by default, and 50 at most.
    seconds: Option<u32>,
}

pub async fn serve(session: Option<String>) -> Done {
    Settings::load()?;
    let server = Server(Observer::of(session.or_else(|| discovery::variable("WRITEGATE_SESSION"))));
    front::serve_stdio(server, String::new()).await.map(|()| 0).map_err(Failure::failed)
}

struct Server(Observer);

impl Server {
    /// `None` if there is no such tool.
    async fn call(&self, name: &str, given: Value) -> Result<Option<Answer>, Failure> {
        Ok(Some(match name {
            "list_writes" => {
                let Nothing {} = read(given)?;
                self.0.news().await?
            }
            "wait_for_approval" => {
                let Wait { id, seconds } = read(given)?;
                let seconds = seconds.unwrap_or(USUAL_WAIT).min(MAX_WAIT);
                self.0.wait(&id, Duration::from_secs(seconds.into())).await?
            }
            "get_report" => {
                let Nothing {} = read(given)?;
                self.0.report().await?
            }
            _ => return Ok(None),
        }))
    }
}

impl Service for Server {
    async fn describe(&self, _: &Arc<Request>) -> Value {
        json!({"capabilities": {"tools": {}}, "serverInfo": own_info(), "instructions": INSTRUCTIONS})
    }

    async fn answer(&self, request: &Arc<Request>, params: Value) -> message::Answer {
        match &*request.method {
            "tools/list" => return Ok(json!({"tools": tools()})),
            "tools/call" => {}
            other => return Err(Fault::new(Fault::NO_METHOD, format!("there is no method {other:?}"))),
        }
        let name = params["name"].as_str().unwrap_or_default();
        let call = self
            .call(name, Some(&params["arguments"]).filter(|it| !it.is_null()).cloned().unwrap_or(json!({})));
        let content = |text: String| json!([{"type": "text", "text": text}]);
        // A cancelled call is dropped, so it does not use up writes that nobody will read.
        match request.unwanted.run_until_cancelled(call).await {
            Some(Ok(Some(Answer { words, data }))) => {
                Ok(json!({"content": content(words), "structuredContent": data, "isError": false}))
            }
            Some(Err(failure)) => Ok(json!({"content": content(failure.message), "isError": true})),
            Some(Ok(None)) => Err(Fault::new(Fault::INVALID_PARAMS, format!("there is no tool {name:?}"))),
            None => Err(Fault::new(Fault::INTERNAL, "the call was cancelled")),
        }
    }
}

fn tools() -> [Value; 3] {
    [
        tool::<Nothing>(
            "list_writes",
            "Lists the browser's writes that are new or have changed since the last call: whether each \
                 was sent, blocked or held, and what to do next. Call it after each action that should save, \
                 send or delete, and after a click that timed out.",
        ),
        tool::<Wait>(
            "wait_for_approval",
            "Waits for a person to decide one held write, and says whether it was sent, was refused, \
                 must be made again or still waits. It can't approve anything.",
        ),
        tool::<Nothing>(
            "get_report",
            "Gives the session's report so far: its outcome, its latest writes, and what it can't vouch \
                 for. Call it before you tell the user what was done.",
        ),
    ]
}

fn tool<T: JsonSchema>(name: &str, description: &str) -> Value {
    let mut schema = schemars::schema_for!(T);
    schema.remove("title");
    // Some models' APIs refuse an object's schema that has no such key.
    schema.ensure_object().entry("properties").or_insert(json!({}));
    let annotations = json!({"readOnlyHint": true, "destructiveHint": false, "openWorldHint": false});
    json!({"name": name, "description": description, "inputSchema": schema, "annotations": annotations})
}

fn read<T: DeserializeOwned>(given: Value) -> Result<T, Failure> {
    serde_json::from_value(given).map_err(|error| Failure::usage(format!("bad arguments: {error}")))
}
