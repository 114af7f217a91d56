//! One connection to the server, and one request on it with its progress and cancellation.
#![expect(deprecated, reason = "logging and subscribing are still in use before 2026-07-28")]

use std::{collections::HashMap, pin::pin, sync::Arc, time::Duration};

use parking_lot::Mutex;
use rmcp::{
    ErrorData, RoleClient, RoleServer, ServiceError,
    model::{
        self, CallToolRequest, CallToolRequestParams, ClientCapabilities, ClientNotification, ClientRequest,
        ClientResult, CustomNotification, Implementation, InitializeRequestParams, PingRequest,
        ProgressNotificationParam, ProgressToken, ProtocolVersion, ServerConfig, ServerNotification,
        ServerRequest, ServerResult, SubscribeRequestParams, SubscriptionFilter,
    },
    service::{
        ClientInitializeError, ClientLifecycleMode, ClientServiceExt, NotificationContext,
        PeerRequestOptions, RequestContext, RunningService, Service,
    },
    transport::IntoTransport,
};
use serde_json::json;
use tokio::{
    process::Child,
    sync::{broadcast, mpsc},
    time::{sleep, timeout},
};

use super::{remote, tool::Approved};
use crate::sys::{net::Failure, platform, platform::Signal};

/// How long a server has to end, to answer a ping, or to answer a call that was cancelled.
const GRACE: Duration = Duration::from_secs(3);

pub struct ServerConnection {
    service: RunningService<RoleClient, Listener>,
    child: Mutex<Option<Child>>,
}

pub enum Error {
    /// An error returned by the server itself.
    Answered(ErrorData),
    /// There is proof that the request did not leave.
    Unsent(String),
    Lost(String),
}

/// A request that needs no decision. Tool calls don't implement this, so they need a proof to be sent.
pub trait Undecided: Into<ClientRequest> {}

impl Undecided for model::CompleteRequest {}
impl Undecided for model::CustomRequest {}
impl Undecided for model::GetPromptRequest {}
impl Undecided for model::ListPromptsRequest {}
impl Undecided for model::ListResourceTemplatesRequest {}
impl Undecided for model::ListResourcesRequest {}
impl Undecided for model::ListToolsRequest {}
impl Undecided for model::ReadResourceRequest {}
impl Undecided for model::SetLevelRequest {}

/// Receives the server's notifications.
struct Listener {
    /// Locked from before a request leaves until its token is here, so that no progress is missed.
    progress: tokio::sync::Mutex<HashMap<ProgressToken, mpsc::Sender<ProgressNotificationParam>>>,
    notices: broadcast::Sender<ServerNotification>,
}

impl ServerConnection {
    pub async fn open<E: std::error::Error + Send + Sync + 'static, A>(
        transport: impl IntoTransport<RoleClient, E, A>,
        lifecycle: ClientLifecycleMode,
        child: Option<Child>,
        notices: broadcast::Sender<ServerNotification>,
    ) -> Result<Self, ClientInitializeError> {
        let listener = Listener { progress: Default::default(), notices };
        Ok(Self { service: listener.serve_with_lifecycle(transport, lifecycle).await?, child: child.into() })
    }

    pub fn is_closed(&self) -> bool {
        let has_ended = |child: &mut Child| !matches!(child.try_wait(), Ok(None));
        self.service.is_transport_closed() || self.child.lock().as_mut().is_some_and(has_ended)
    }

    /// Whether the server still knows this connection's session. Always true if there is no session.
    pub async fn is_alive(&self) -> bool {
        let ping = self.service.send_request(ClientRequest::PingRequest(PingRequest::default()));
        !self.has_session()
            || matches!(timeout(GRACE, ping).await, Ok(Ok(_) | Err(ServiceError::McpError(_))))
    }

    fn has_session(&self) -> bool {
        self.service.peer_info().is_none_or(|info| info.protocol_version.has_initialize())
    }

    /// Copies the server's own description into `info`, for the parts that the gate relays.
    pub fn describe(&self, info: &mut ServerConfig) {
        let Some(theirs) = self.service.peer_info() else { return };
        let (offered, ours) = (theirs.capabilities.clone(), &mut info.capabilities);
        (ours.tools, ours.prompts, ours.resources) = (offered.tools, offered.prompts, offered.resources);
        (ours.completions, ours.logging) = (offered.completions, offered.logging);
        info.instructions = theirs.instructions.clone();
        info.server_info = theirs.server_info.clone().unwrap_or_else(|| info.server_info.clone());
    }

    /// Since 2026-07-28 a server tells of changes only when it is asked to.
    pub async fn follow_lists(&self) {
        let Some(info) = self.service.peer_info().filter(|_| !self.has_session()) else { return };
        let mut all = SubscriptionFilter::default();
        (all.tools_list_changed, all.prompts_list_changed, all.resources_list_changed) =
            (Some(true), Some(true), Some(true));
        let offered = all.supported_by(&info.capabilities);
        if offered != SubscriptionFilter::default() {
            let _ = self.listen(offered).await;
        }
    }

    pub async fn follow(&self, uri: String) -> Result<(), String> {
        if self.has_session() {
            return self
                .service
                .subscribe(SubscribeRequestParams::new(uri))
                .await
                .map_err(|error| error.to_string());
        }
        let mut one = SubscriptionFilter::default();
        one.resource_subscriptions = Some(vec![uri]);
        self.listen(one).await
    }

    async fn listen(&self, filter: SubscriptionFilter) -> Result<(), String> {
        let listening =
            timeout(GRACE, self.service.listen(filter)).await.map_err(|error| error.to_string())?;
        let (mut subscription, notices) =
            (listening.map_err(|error| error.to_string())?, self.service.service().notices.clone());
        tokio::spawn(async move {
            while let Ok(Some(notice)) = subscription.next().await {
                let _ = notices.send(notice);
            }
        });
        Ok(())
    }

    /// Forwards a tool call once, with the arguments that the gate approved.
    pub async fn call_tool(
        &self,
        call: CallToolRequestParams,
        arguments: Approved,
        from: &RequestContext<RoleServer>,
        cancelled: impl Future<Output = ()>,
    ) -> Result<ServerResult, Error> {
        self.send(
            CallToolRequest::new(call.with_arguments(arguments.into_arguments())).into(),
            from,
            cancelled,
        )
        .await
    }

    pub async fn pass(
        &self,
        request: impl Undecided,
        from: &RequestContext<RoleServer>,
    ) -> Result<ServerResult, Error> {
        self.send(request.into(), from, from.ct.cancelled()).await
    }

    /// Sends a client's request on, once. When `cancelled` ends the server is told, and its answer
    /// is still taken for a moment, since it may have finished already.
    async fn send(
        &self,
        request: ClientRequest,
        from: &RequestContext<RoleServer>,
        cancelled: impl Future<Output = ()>,
    ) -> Result<ServerResult, Error> {
        let (mut meta, listener) = (from.meta.clone(), self.service.service());
        // The protocol version and the progress token belong to one hop, so they are not forwarded.
        meta.0.0.retain(|key, _| key != "progressToken" && !key.starts_with("io.modelcontextprotocol/"));
        let (reports, mut progress) = mpsc::channel(64);
        let mut handle = {
            let mut waiting = listener.progress.lock().await;
            waiting.retain(|_, reports| !reports.is_closed());
            let sent = self
                .service
                .send_cancellable_request(request, PeerRequestOptions::no_options().with_meta(meta));
            let handle = sent.await.map_err(|error| Error::Unsent(error.to_string()))?;
            waiting.insert(handle.progress_token.clone(), reports);
            handle
        };
        let notice =
            CustomNotification::new("notifications/cancelled", Some(json!({"requestId": handle.id})));
        let mut given_up = pin!(async {
            cancelled.await;
            let _ = timeout(
                GRACE,
                self.service.send_notification(ClientNotification::CustomNotification(notice)),
            )
            .await;
            sleep(GRACE).await;
        });
        loop {
            tokio::select! {
                biased;
                Some(mut report) = progress.recv() => {
                    if let Some(token) = from.meta.get_progress_token() {
                        report.progress_token = token;
                        let _ = from.peer.notify_progress(report).await;
                    }
                }
                answer = &mut handle.rx => return answer.unwrap_or(Err(ServiceError::TransportClosed)).map_err(Error::of),
                () = &mut given_up => {
                    tokio::spawn(handle.cancel(None));
                    return Err(Error::Lost("it was cancelled".into()));
                }
            }
        }
    }

    /// Closes the server's stdin. If the server does not exit in time, ends its whole process group.
    pub async fn close(self: Arc<Self>) {
        self.service.cancellation_token().cancel();
        let Some(mut child) = self.child.lock().take() else { return };
        for signal in [Signal::SIGTERM, Signal::SIGKILL] {
            // Until the child has been waited for, its pid and group id can't be reused, so
            // signalling is safe.
            if timeout(GRACE, child.wait()).await.is_err()
                && let Some(leader) = child.id()
            {
                platform::signal_group(leader, signal);
            }
        }
    }
}

impl Error {
    fn of(error: ServiceError) -> Self {
        match error {
            ServiceError::McpError(error) => Self::Answered(error),
            ServiceError::TransportSend(error) => match error.error.downcast_ref() {
                Some(remote::Error::Client(Failure::Unsent(cause))) => Self::Unsent(cause.to_string()),
                _ => Self::Lost(error.error.to_string()),
            },
            ServiceError::TransportClosed => Self::Lost("the server closed the connection".into()),
            other => Self::Lost(other.to_string()),
        }
    }
}

/// Why a connection did not come up, in words.
pub fn not_started(error: &ClientInitializeError) -> String {
    match error {
        ClientInitializeError::ConnectionClosed(_) => "it ended before it had answered".into(),
        ClientInitializeError::TransportError { error, .. } => match error.error.downcast_ref() {
            Some(remote::Error::Client(failure)) => failure.to_string(),
            _ => error.error.to_string(),
        },
        other => other.to_string(),
    }
}

impl Service<RoleClient> for Listener {
    async fn handle_request(
        &self,
        request: ServerRequest,
        _: RequestContext<RoleClient>,
    ) -> Result<ClientResult, ErrorData> {
        match request {
            ServerRequest::PingRequest(_) => Ok(ClientResult::empty(())),
            _ => Err(ErrorData::new(
                rmcp::model::ErrorCode::METHOD_NOT_FOUND,
                "the gate does not offer that",
                None,
            )),
        }
    }

    async fn handle_notification(
        &self,
        notice: ServerNotification,
        _: NotificationContext<RoleClient>,
    ) -> Result<(), ErrorData> {
        match notice {
            ServerNotification::ProgressNotification(report) => {
                let waiting = self.progress.lock().await;
                if let Some(reports) = waiting.get(&report.params.progress_token) {
                    let _ = reports.try_send(report.params);
                }
            }
            other => drop(self.notices.send(other)),
        }
        Ok(())
    }

    fn get_info(&self) -> InitializeRequestParams {
        let name = Implementation::new("writegate", env!("CARGO_PKG_VERSION"));
        InitializeRequestParams::new(ClientCapabilities::default(), name)
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }
}
