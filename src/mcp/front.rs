//! What a client talks to. Tool calls go through the gate, and what only reads goes straight on.
#![expect(deprecated, reason = "logging and subscribing are still in use before 2026-07-28")]

use std::{
    collections::{HashSet, VecDeque},
    sync::Arc,
};

use http::request::Parts;
use parking_lot::Mutex;
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::*,
    service::{NotificationContext, RequestContext, SubscriptionContext},
};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::{broadcast::error::RecvError, watch};

use super::{
    Adapter, connection,
    connection::{ServerConnection, Undecided},
    results,
    tool::{self, ToolRequest},
};
use crate::{
    gate::{Clearance, Proof, ReadPermit},
    model::{Call, Mode},
};

type Context = RequestContext<RoleServer>;

const AGENT_SESSION: &str = "agent-session-id";
const MAX_TOOL_NAME_LENGTH: usize = 200;
const MAX_CANCELLED: usize = 256;

/// Serves one client's connection, or a single request of a client that has no session.
pub struct Front {
    adapter: Arc<Adapter>,
    stdio: Option<Stdio>,
    subscribed: Arc<Mutex<HashSet<String>>>,
    /// The latest requests that the client has said it cancels.
    cancelled: watch::Sender<VecDeque<RequestId>>,
}

/// The authenticated caller's name, in the extensions of each accepted HTTP request.
#[derive(Clone)]
pub struct Caller(pub String);

pub struct Stdio {
    pub caller: String,
    pub connection: String,
}

impl Front {
    pub fn new(adapter: Arc<Adapter>, stdio: Option<Stdio>) -> Self {
        Self { adapter, stdio, subscribed: Arc::default(), cancelled: Default::default() }
    }

    fn is_sessionless(&self, context: &Context) -> bool {
        self.stdio.is_none() && context.protocol_version().is_some_and(|it| !it.has_initialize())
    }

    fn who(&self, tool: &str, context: &Context) -> Result<Call, ErrorData> {
        let head = context.extensions.get::<Parts>();
        let header = |name| head?.headers.get(name)?.to_str().ok();
        let caller = self
            .stdio
            .as_ref()
            .map(|stdio| &stdio.caller)
            .or_else(|| Some(&head?.extensions.get::<Caller>()?.0));
        let sessions = [
            context.meta.get(AGENT_SESSION).and_then(Value::as_str),
            header(AGENT_SESSION),
            header("mcp-session-id").filter(|_| !self.is_sessionless(context)),
            self.adapter.session.as_deref(),
            self.stdio.as_ref().map(|stdio| &*stdio.connection),
        ];
        Ok(Call {
            tool: tool.to_owned(),
            caller: caller
                .cloned()
                .ok_or_else(|| ErrorData::invalid_request("the caller is not known", None))?,
            session: sessions.into_iter().flatten().find(|name| !name.trim().is_empty()).map(str::to_owned),
            request_id: Some(context.id.to_string()),
            read_only_hint: self.adapter.upstream.read_only.lock().contains(tool),
        })
    }

    /// Forwards a request that needs no decision.
    async fn pass(&self, request: impl Undecided, context: &Context) -> Result<ServerResult, ErrorData> {
        let connection = self.adapter.upstream.connection().await.map_err(server_failed)?;
        self.answer(connection.pass(request, context).await, &connection, context).await
    }

    async fn read(
        &self,
        permit: ReadPermit<ToolRequest>,
        call: CallToolRequestParams,
        context: &Context,
    ) -> Result<CallToolResponse, ErrorData> {
        let connection = self.adapter.upstream.connection().await.map_err(server_failed)?;
        let answer = connection.call_tool(call, permit.into(), context, context.ct.cancelled()).await;
        match self.answer(answer, &connection, context).await? {
            ServerResult::CallToolResult(result) => Ok(result.into()),
            ServerResult::InputRequiredResult(more) => Ok(CallToolResponse::InputRequired(more)),
            _ => Err(ErrorData::internal_error("writegate: the server's answer is no tool's result", None)),
        }
    }

    /// What the client gets for a request that has no record. A connection that has died is dropped.
    async fn answer(
        &self,
        answer: Result<ServerResult, connection::Error>,
        connection: &Arc<ServerConnection>,
        context: &Context,
    ) -> Result<ServerResult, ErrorData> {
        match answer {
            Ok(result) => Ok(result),
            Err(connection::Error::Answered(error)) => Err(error),
            Err(connection::Error::Unsent(cause) | connection::Error::Lost(cause)) => {
                if !context.ct.is_cancelled() && !connection.is_alive().await {
                    self.adapter.upstream.forget(connection).await;
                }
                Err(server_failed(cause))
            }
        }
    }

    async fn pass_for<T: DeserializeOwned>(
        &self,
        request: impl Undecided,
        context: &Context,
    ) -> Result<T, ErrorData> {
        let result =
            serde_json::to_value(self.pass(request, context).await?).and_then(serde_json::from_value);
        result.map_err(|error| {
            ErrorData::internal_error(format!("writegate can't read the server's answer: {error}"), None)
        })
    }

    /// Returns when the client explicitly cancels the request. If the client only disconnects, the write runs
    /// to its end, and a retry gets the result. Over HTTP with no session, the two look the same.
    async fn withdrawn(&self, context: &Context) {
        context.ct.cancelled().await;
        // The token alone proves nothing: it is also cancelled when the connection or the gate ends.
        let _ = self.cancelled.subscribe().wait_for(|ids| ids.contains(&context.id)).await;
    }

    async fn write(
        &self,
        clearance: Clearance<ToolRequest>,
        request: CallToolRequestParams,
        context: &Context,
    ) -> CallToolResult {
        let ready = async {
            let connection = self.adapter.upstream.connect_for_write().await?;
            if self.cancelled.borrow().contains(&context.id) {
                return Err("the call was cancelled before the server was up".into());
            }
            Ok(move |arguments| async move {
                let call = CallToolRequestParams::new(request.name);
                results::ran(connection.call_tool(call, arguments, context, self.withdrawn(context)).await)
            })
        };
        results::of(tool::invoke(clearance, ready).await, None)
    }
}

/// Handlers that pass a request for a page of a list on.
macro_rules! lists {
    ($($method:ident: $request:ident -> $result:ty),+) => {$(
        async fn $method(&self, params: Option<PaginatedRequestParams>, context: Context) -> Result<$result, ErrorData> {
            self.pass_for($request::with_param(params.unwrap_or_default()), &context).await
        }
    )+};
}

impl ServerHandler for Front {
    fn get_info(&self) -> ServerConfig {
        self.adapter.upstream.info()
    }

    /// A server that is down is no reason to turn the client away: each call tries it again.
    async fn initialize(
        &self,
        request: InitializeRequestParams,
        context: Context,
    ) -> Result<InitializeResult, ErrorData> {
        let _ = self.adapter.upstream.connection().await;
        context.peer.set_peer_info(request.clone());
        self.negotiate_initialize(&request)
    }

    async fn discover(&self, _: Context) -> Result<DiscoverResult, ErrorData> {
        let _ = self.adapter.upstream.connection().await;
        Ok(DiscoverResult::from_server_info(self.supported_protocol_versions().into_owned(), self.get_info()))
    }

    async fn call_tool(
        &self,
        mut request: CallToolRequestParams,
        context: Context,
    ) -> Result<CallToolResponse, ErrorData> {
        if request.name.len() > MAX_TOOL_NAME_LENGTH {
            return Err(ErrorData::invalid_params(
                format!("a tool's name has at most {MAX_TOOL_NAME_LENGTH} bytes"),
                None,
            ));
        }
        let who = self.who(&request.name, &context)?;
        let mut response = match self
            .adapter
            .tools
            .admit(who, request.arguments.take().unwrap_or_default(), context.ct.cancelled())
            .await
        {
            Ok(Proof::Read(permit)) => self.read(permit, request, &context).await,
            Ok(Proof::Write(clearance)) => Ok(self.write(clearance, request, &context).await.into()),
            Err(result) => {
                Ok(results::of(result, self.adapter.upstream.output_schemas.lock().get(&*request.name))
                    .into())
            }
        };
        // A cancelled call's result is not read, so it must not use up a notice.
        if let (Some(notices), Ok(CallToolResponse::Complete(result))) =
            (&self.adapter.notices, &mut response)
            && let Some(Some((words, data))) = context.ct.run_until_cancelled(notices.next()).await
        {
            result.content.push(ContentBlock::text(words));
            result.meta.get_or_insert_default().insert("writegate/browser".into(), data);
        }
        response
    }

    async fn on_cancelled(&self, notice: CancelledNotificationParam, _: NotificationContext<RoleServer>) {
        self.cancelled.send_modify(|ids| {
            ids.truncate(MAX_CANCELLED - 1);
            notice.request_id.into_iter().for_each(|id| ids.push_front(id));
        });
    }

    async fn list_tools(
        &self,
        params: Option<PaginatedRequestParams>,
        context: Context,
    ) -> Result<ListToolsResult, ErrorData> {
        let list: ListToolsResult =
            self.pass_for(ListToolsRequest::with_param(params.unwrap_or_default()), &context).await?;
        let hinted = list
            .tools
            .iter()
            .filter(|tool| tool.annotations.as_ref().is_some_and(|it| it.read_only_hint == Some(true)));
        self.adapter.upstream.read_only.lock().extend(hinted.map(|tool| tool.name.to_string()));
        let schema = |tool: &Tool| {
            Some((tool.name.to_string(), Value::Object(JsonObject::clone(tool.output_schema.as_ref()?))))
        };
        self.adapter.upstream.output_schemas.lock().extend(list.tools.iter().filter_map(schema));
        Ok(list)
    }

    lists!(
        list_prompts: ListPromptsRequest -> ListPromptsResult,
        list_resources: ListResourcesRequest -> ListResourcesResult,
        list_resource_templates: ListResourceTemplatesRequest -> ListResourceTemplatesResult
    );

    async fn get_prompt(
        &self,
        params: GetPromptRequestParams,
        context: Context,
    ) -> Result<GetPromptResponse, ErrorData> {
        self.pass_for::<GetPromptResult>(GetPromptRequest::new(params), &context).await.map(Into::into)
    }

    async fn read_resource(
        &self,
        params: ReadResourceRequestParams,
        context: Context,
    ) -> Result<ReadResourceResponse, ErrorData> {
        self.pass_for::<ReadResourceResult>(ReadResourceRequest::new(params), &context).await.map(Into::into)
    }

    async fn complete(
        &self,
        params: CompleteRequestParams,
        context: Context,
    ) -> Result<CompleteResult, ErrorData> {
        self.pass_for(CompleteRequest::new(params), &context).await
    }

    async fn set_level(&self, params: SetLevelRequestParams, context: Context) -> Result<(), ErrorData> {
        self.pass(SetLevelRequest::new(params), &context).await.map(drop)
    }

    /// An unknown method may write, so it is refused. A malformed tool call also arrives here.
    async fn on_custom_request(
        &self,
        request: CustomRequest,
        context: Context,
    ) -> Result<CustomResult, ErrorData> {
        if self.adapter.tools.gate.session.rules().mode() != Mode::Off
            || request.method.to_lowercase().contains("tools/call")
        {
            return Err(ErrorData::new(
                ErrorCode::METHOD_NOT_FOUND,
                "writegate does not pass on a method that it does not know",
                None,
            ));
        }
        self.pass_for(CustomRequest::new(request.method, request.params), &context).await
    }

    async fn subscribe(&self, params: SubscribeRequestParams, _: Context) -> Result<(), ErrorData> {
        self.adapter
            .upstream
            .watch(&params.uri)
            .await
            .map_err(|cause| ErrorData::internal_error(cause, None))?;
        self.subscribed.lock().insert(params.uri);
        Ok(())
    }

    async fn unsubscribe(&self, params: UnsubscribeRequestParams, _: Context) -> Result<(), ErrorData> {
        self.subscribed.lock().remove(&params.uri);
        Ok(())
    }

    /// Before 2026-07-28, a client is told of changes unasked. The server's log may be about any
    /// caller, so it goes only to one that has the server to itself.
    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        let (mut notices, subscribed) = (self.adapter.upstream.notices.subscribe(), self.subscribed.clone());
        let is_alone = self.stdio.is_some();
        tokio::spawn(async move {
            while let Some(notice) = next(&mut notices).await {
                let is_wanted = match &notice {
                    ServerNotification::ResourceUpdatedNotification(update) => {
                        subscribed.lock().contains(&update.params.uri)
                    }
                    ServerNotification::LoggingMessageNotification(_) => is_alone,
                    ServerNotification::ToolListChangedNotification(_)
                    | ServerNotification::PromptListChangedNotification(_)
                    | ServerNotification::ResourceListChangedNotification(_) => true,
                    _ => false,
                };
                if context.peer.is_transport_closed()
                    || (is_wanted && context.peer.send_notification(notice).await.is_err())
                {
                    return;
                }
            }
        });
    }

    fn accepted_subscription_filter(&self, requested: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        Some(requested.clone())
    }

    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        let mut notices = self.adapter.upstream.notices.subscribe();
        for uri in context.accepted().resource_subscriptions.iter().flatten() {
            self.adapter.upstream.watch(uri).await.map_err(|cause| ErrorData::internal_error(cause, None))?;
        }
        while let Some(notice) =
            context.request_context().ct.run_until_cancelled(next(&mut notices)).await.flatten()
        {
            // The sink refuses what the client did not ask for.
            let _ = context.sink().send(notice).await;
        }
        Ok(())
    }
}

/// A client that reads too slowly misses notices.
async fn next(
    notices: &mut tokio::sync::broadcast::Receiver<ServerNotification>,
) -> Option<ServerNotification> {
    loop {
        match notices.recv().await {
            Err(RecvError::Lagged(_)) => {}
            received => return received.ok(),
        }
    }
}

fn server_failed(cause: String) -> ErrorData {
    ErrorData::internal_error(format!("writegate: the server failed: {cause}"), None)
}
