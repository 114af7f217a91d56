//! Joins a client to the server. Tool calls go through the gate, and what only reads goes straight on.

use std::{collections::VecDeque, sync::Arc};

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::broadcast::error::RecvError;

use super::{
    Elicitation, Upstream,
    front::{Client, Request, Service},
    key,
    message::{self, Answer, Fault},
    tool::Tools,
    upstream::{Connection, Error, Link, Tool, Undecided, is_part_of},
};
use crate::model::Mode;

/// What only reads, or steers a call that the gate has let through.
const PASSED: [&str; 12] = [
    "completion/complete",
    "prompts/get",
    "prompts/list",
    "resources/list",
    "resources/read",
    "resources/templates/list",
    "tasks/cancel",
    "tasks/get",
    "tasks/list",
    "tasks/result",
    "tasks/update",
    "tools/list",
];
const NOTICES_PASSED: [&str; 3] =
    ["notifications/progress", "notifications/roots/list_changed", "notifications/tasks/status"];
const LISTS: [&str; 3] = ["tools", "prompts", "resources"];
const MAX_TASKS: usize = 10_000;

/// What all the clients of one gate share.
pub struct Adapter {
    pub tools: Tools,
    pub upstream: Upstream,
    /// The session identity of the calls that bring none.
    pub session: Option<String>,
    /// Where the server drives a browser.
    pub notices: Option<Box<dyn Notices>>,
    /// Where a client may approve its own held calls.
    pub elicitation: Option<Elicitation>,
    /// The ids of the latest tasks, each with its caller.
    pub tasks: Mutex<VecDeque<(String, String)>>,
}

/// Tells an agent what became of the writes that its calls caused.
pub trait Notices: Send + Sync {
    /// What has happened since the last notice, in words and as data. `None` if nothing has.
    fn next(&self) -> BoxFuture<'_, Option<(String, Value)>>;
}

impl Service for Arc<Adapter> {
    /// A server that is down is no reason to turn the client away: each call tries it again.
    async fn describe(&self, request: &Arc<Request>) -> Value {
        let link = self.upstream.link_for(request);
        let connection = link.connection().await.ok().or_else(|| link.current());
        let theirs = connection.as_ref().map_or(&Value::Null, |connection| connection.about());
        let member = |name, or| Some(&theirs[name]).filter(|it| it.is_object()).cloned().unwrap_or(or);
        let mut capabilities = member("capabilities", json!({"tools": {}}));
        // Tasks and extensions are not the same in the two eras.
        if connection.as_ref().is_some_and(|it| it.is_modern() != request.greeting.is_modern()) {
            ["tasks", "extensions"]
                .into_iter()
                .for_each(|name| drop(message::remove(&mut capabilities, name)));
        }
        let mut about =
            json!({"capabilities": capabilities, "serverInfo": member("serverInfo", super::own_info())});
        // An agent that drives a browser has no other way to learn what to type.
        let placeholders = self.upstream.credentials().placeholders.iter().map(|(name, placeholder)| {
            format!(
                "\nWhere a site wants {name}, give {placeholder}. The gate puts the real value in its place."
            )
        });
        let instructions: String =
            theirs["instructions"].as_str().map(String::from).into_iter().chain(placeholders).collect();
        if !instructions.is_empty() {
            about["instructions"] = instructions.into();
        }
        about
    }

    async fn answer(&self, request: &Arc<Request>, params: Value) -> Answer {
        let link = self.upstream.link_for(request);
        let uri = || {
            params["uri"]
                .as_str()
                .ok_or_else(|| Fault::new(Fault::INVALID_PARAMS, "this request needs a `uri`"))
        };
        match (&*request.method, request.greeting.is_modern()) {
            ("tools/call", _) => {
                self.call_tool(&link, request, params).await.inspect(|it| self.note_task(request, it))
            }
            ("subscriptions/listen", true) => listen(&link, request, &params["notifications"]).await,
            ("resources/subscribe", false) => {
                let result = link.watch(uri()?).await?;
                request.client.subscribed.lock().insert(uri()?.into());
                Ok(result)
            }
            ("resources/unsubscribe", false) => {
                request.client.subscribed.lock().remove(uri()?);
                if !link.is_own || link.connection().await?.is_modern() {
                    return Ok(json!({}));
                }
                link.unwatch(uri()?);
                pass(&link, request, params).await
            }
            ("logging/setLevel", false) => {
                *request.client.log_level.lock() = params.get("level").cloned();
                if link.connection().await?.is_modern() {
                    Ok(json!({}))
                } else {
                    pass(&link, request, params).await
                }
            }
            (method, _) if method.starts_with("tasks/") && PASSED.contains(&method) => {
                self.pass_task(&link, request, params).await
            }
            ("tools/list", _) => {
                let page = pass(&link, request, params).await?;
                if self.note_definitions(Tool::all_in(&page).collect()).await {
                    link.current().inspect(|connection| connection.forget_tools());
                }
                Ok(page)
            }
            (method, _) if PASSED.contains(&method) || self.is_off() => pass(&link, request, params).await,
            _ => Err(unknown_method()),
        }
    }

    fn hear(&self, client: &Arc<Client>, method: String, params: Value) {
        let connection = self.upstream.own_link(client).and_then(|link| link.current());
        if let Some(connection) =
            connection.filter(|it| !it.is_modern() && NOTICES_PASSED.contains(&&*method))
        {
            tokio::spawn(async move { connection.tell(message::notice(&method, params)).await });
        }
    }
}

impl Adapter {
    pub(super) fn is_off(&self) -> bool {
        self.tools.gate.session.rules().mode() == Mode::Off
    }

    fn note_task(&self, request: &Request, result: &Value) {
        if let Some(id) = super::results::task_in(result) {
            let mut tasks = self.tasks.lock();
            tasks.truncate(MAX_TASKS - 1);
            tasks.push_front((id.into(), request.client.caller.clone()));
        }
    }

    /// The server takes all who share a connection for one client, so it would show each the others' tasks.
    async fn pass_task(&self, link: &Link, request: &Arc<Request>, params: Value) -> Answer {
        let is_own = link.is_own && !link.connection().await?.is_modern();
        let may_see = |task: &Value| {
            let is_its =
                |(id, caller): &(String, String)| task["taskId"] == *id && *caller == request.client.caller;
            is_own
                || request.client.transport == super::front::Transport::Stdio
                || self.tasks.lock().iter().any(is_its)
        };
        if request.method != "tasks/list" && !may_see(&params) {
            return Err(Fault::new(Fault::INVALID_PARAMS, "there is no such task"));
        }
        let mut result = pass(link, request, params).await?;
        if let Some(Value::Array(tasks)) = result.get_mut("tasks") {
            tasks.retain(may_see);
        }
        Ok(result)
    }
}

/// An unknown method may write.
fn unknown_method() -> Fault {
    Fault::new(Fault::NO_METHOD, "writegate does not pass on a method that it does not know")
}

async fn pass(link: &Link, request: &Arc<Request>, params: Value) -> Answer {
    let (undecided, connection) =
        (Undecided::of(request).ok_or_else(unknown_method)?, link.connection().await?);
    settle(connection.pass(undecided, params).await, &connection).await
}

/// What the client gets for a request that has no record. A connection that has died is dropped.
pub(super) async fn settle(outcome: Result<Value, Error>, connection: &Arc<Connection>) -> Answer {
    match &outcome {
        Err(Error::Rejected(Fault { code: Fault::HEADER_MISMATCH, .. })) => connection.forget_tools(),
        Err(Error::Refused(_) | Error::Unsent(_) | Error::Lost(_)) => connection.close_if_forgotten().await,
        _ => {}
    }
    Ok(outcome?)
}

/// Tells a client of 2026-07-28 of the changes that it has asked for, until it leaves.
async fn listen(link: &Link, request: &Request, wanted: &Value) -> Answer {
    let mut notices = link.notices();
    let uris: Vec<_> =
        wanted["resourceSubscriptions"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
    link.connection().await?;
    for uri in &uris {
        link.watch(uri).await?;
    }
    let lists = LISTS.into_iter().filter(|list| wanted[format!("{list}ListChanged")] == true);
    let mut accepted: message::Object =
        lists.clone().map(|list| (format!("{list}ListChanged"), true.into())).collect();
    accepted.extend((!uris.is_empty()).then(|| ("resourceSubscriptions".into(), json!(uris))));
    let methods: Vec<_> = lists.map(|list| format!("notifications/{list}/list_changed")).collect();
    let tagged = |mut params| {
        message::put_meta(&mut params, key::SUBSCRIPTION, request.id.clone());
        params
    };
    request.notify("notifications/subscriptions/acknowledged", tagged(json!({"notifications": accepted})));
    loop {
        let next =
            request.unwanted.run_until_cancelled(request.client.left.run_until_cancelled(notices.recv()));
        match next.await.flatten() {
            Some(Ok((method, params))) => {
                let changed = params["uri"].as_str().unwrap_or_default();
                if methods.contains(&method) || uris.iter().any(|whole| is_part_of(changed, whole)) {
                    request.notify(&method, tagged(params));
                }
            }
            Some(Err(RecvError::Lagged(_))) => {}
            _ => return Ok(tagged(json!({}))),
        }
    }
}
