//! `writegate mcp-tools`: an MCP server from which an agent learns what became of its writes.
//!
//! It may hold the approver's token, so no tool may do more than read.

pub(super) mod answer;
mod observer;

use std::time::Duration;

use rmcp::{
    ErrorData, RoleServer, ServerHandler, ServiceExt,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, JsonObject,
        ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool, ToolAnnotations,
    },
    service::{RequestContext, ServerInitializeError},
};
use schemars::JsonSchema;
use serde::{Deserialize, de::DeserializeOwned};

use self::{answer::Answer, observer::Observer};
use super::{discovery, failure::Failure, settings::Settings};
use crate::service::failure::Done;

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
    match server.serve((tokio::io::stdin(), tokio::io::stdout())).await {
        Ok(service) => service.waiting().await.map(|_| 0).map_err(Failure::failed),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(0),
        Err(error) => Err(Failure::failed(format!("the client does not speak MCP: {error}"))),
    }
}

struct Server(Observer);

impl Server {
    /// `None` if there is no such tool.
    async fn call(&self, name: &str, given: JsonObject) -> Result<Option<Answer>, Failure> {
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

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("writegate", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(vec![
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
        ]))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let call = self.call(&request.name, request.arguments.unwrap_or_default());
        // A cancelled call is dropped, so it does not use up writes that nobody will read.
        let result = match context.ct.run_until_cancelled(call).await {
            Some(Ok(Some(Answer { words, data }))) => {
                let mut result = CallToolResult::success(vec![ContentBlock::text(words)]);
                result.structured_content = Some(data);
                result
            }
            Some(Err(failure)) => CallToolResult::error(vec![ContentBlock::text(failure.message)]),
            Some(Ok(None)) => {
                return Err(ErrorData::invalid_params(format!("there is no tool {:?}", request.name), None));
            }
            None => return Err(ErrorData::internal_error("the call was cancelled", None)),
        };
        Ok(result.into())
    }
}

fn tool<T: JsonSchema + 'static>(name: &'static str, description: &'static str) -> Tool {
    let mut tool = Tool::new(name, description, JsonObject::new()).with_input_schema::<T>();
    // Some models' APIs refuse an object's schema that has no such key.
    std::sync::Arc::make_mut(&mut tool.input_schema).entry("properties").or_insert(JsonObject::new().into());
    tool.with_annotations(ToolAnnotations::new().read_only(true).destructive(false).open_world(false))
}

fn read<T: DeserializeOwned>(given: JsonObject) -> Result<T, Failure> {
    serde_json::from_value(given.into()).map_err(|error| Failure::usage(format!("bad arguments: {error}")))
}
