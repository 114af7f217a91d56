//! A client's request while it runs, and what can be told to that client or asked of it meanwhile.

use std::sync::Arc;

use futures_util::future::try_join_all;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::{Client, Greeting, Outlet, Via, rounds::Questions};
use crate::mcp::{
    LEGACY, MODERN, key,
    message::{self, Answer, Fault, Object, take_meta},
};

const AGENT_SESSION: &str = "agent-session-id";
const LOG_LEVELS: [&str; 8] =
    ["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"];
/// What a server may ask, and the capability by which a client offers it.
const QUESTIONS: [(&str, &str); 3] =
    [("elicitation/create", "elicitation"), ("sampling/createMessage", "sampling"), ("roots/list", "roots")];

pub struct Request {
    pub id: Value,
    pub method: String,
    pub client: Arc<Client>,
    pub greeting: Greeting,
    pub agent_session: Option<String>,
    pub log_level: Option<Value>,
    /// Set when its client says that it cancels it.
    pub cancelled: CancellationToken,
    /// Set when its client cancels it, and also when that client has disconnected.
    pub unwanted: CancellationToken,
    pub(super) round: Mutex<Round>,
    questions: mpsc::Sender<Questions>,
}

/// What is new each time that a client of 2026-07-28 sends a request again with its answers.
#[derive(Clone)]
pub(super) struct Round {
    outlet: Outlet,
    progress_token: Option<Value>,
}

impl Request {
    /// Takes out of `params` what belongs to this hop.
    pub(super) fn read(
        client: &Arc<Client>,
        id: &Value,
        method: String,
        params: &mut Value,
        via: &Via,
    ) -> Result<(Self, mpsc::Receiver<Questions>), Fault> {
        let greeting = greeting(client, &method, params)?;
        let named = [params["_meta"][AGENT_SESSION].as_str(), via.agent_session.as_deref()];
        let agent_session = named.into_iter().flatten().find(|name| !name.trim().is_empty()).map(Into::into);
        let log_level = take_meta(params, key::LOG_LEVEL).or_else(|| client.log_level.lock().clone());
        let round =
            Round { outlet: via.outlet.clone(), progress_token: take_meta(params, key::PROGRESS) }.into();
        let (id, client, (questions, asked)) = (id.clone(), client.clone(), mpsc::channel(1));
        let (cancelled, unwanted) = (CancellationToken::new(), client.gone.child_token());
        let request = Self {
            id,
            method,
            client,
            greeting,
            agent_session,
            log_level,
            cancelled,
            unwanted,
            round,
            questions,
        };
        Ok((request, asked))
    }

    pub fn notify(&self, method: &str, params: Value) {
        let _ = self.round.lock().outlet.try_send(message::notice(method, params));
    }

    pub fn wants_progress(&self) -> bool {
        self.round.lock().progress_token.is_some()
    }

    pub fn report_progress(&self, mut params: Value) {
        let Some(token) = self.round.lock().progress_token.clone() else { return };
        params[key::PROGRESS] = token;
        self.notify("notifications/progress", params);
    }

    /// Since 2026-07-28, a client gets only the log that it asks for.
    pub fn log(&self, params: Value) {
        let rank = |level: &Value| LOG_LEVELS.iter().position(|known| level == known);
        if !self.greeting.is_modern()
            || self.log_level.as_ref().is_some_and(|least| rank(&params["level"]) >= rank(least))
        {
            self.notify("notifications/message", params);
        }
    }

    /// Whether its client can be asked a question while it runs.
    pub fn takes_questions(&self) -> bool {
        !self.greeting.is_modern() || self.may_have_rounds()
    }

    pub(super) fn may_have_rounds(&self) -> bool {
        self.greeting.is_modern() && matches!(&*self.method, "tools/call" | "prompts/get" | "resources/read")
    }

    pub async fn ask(&self, method: &str, params: Value) -> Answer {
        if !self.greeting.is_modern() {
            let outlet = self.round.lock().outlet.clone();
            return self.client.ask_by(&outlet, method, params).await;
        }
        let question = Object::from_iter([("question".into(), json!({"method": method, "params": params}))]);
        Ok(self.ask_all(question).await?.remove("question").unwrap_or_else(|| json!({})))
    }

    /// Each question has a `method` and `params`. The answers have the same keys.
    pub async fn ask_all(&self, questions: Object) -> Result<Object, Fault> {
        for question in questions.values() {
            let capability = QUESTIONS.iter().find(|(method, _)| question["method"] == *method);
            if !capability.is_some_and(|(_, name)| self.greeting.capabilities[name].is_object()) {
                return Err(Fault::new(
                    Fault::NO_METHOD,
                    format!("the client does not offer {}", question["method"]),
                ));
            }
        }
        if self.greeting.is_modern() {
            return Questions::put(questions, &self.questions).await;
        }
        let outlet = &self.round.lock().outlet.clone();
        let each = questions.into_iter().map(async |(name, question)| {
            let params = question.get("params").cloned().unwrap_or_else(|| json!({}));
            let answer =
                self.client.ask_by(outlet, question["method"].as_str().unwrap_or_default(), params).await?;
            Ok((name, answer))
        });
        try_join_all(each).await.map(Object::from_iter)
    }

    /// Gives a result the members that its client's revision expects, and no others of the kind.
    pub(super) fn shaped(&self, answer: Answer) -> Answer {
        let mut result = answer?;
        if !self.greeting.is_modern() {
            take_meta(&mut result, key::SERVER);
            ["resultType", "ttlMs", "cacheScope"]
                .into_iter()
                .for_each(|name| drop(message::remove(&mut result, name)));
        } else if let Some(members) = result.as_object_mut() {
            let is_complete = *members.entry("resultType").or_insert("complete".into()) == "complete";
            let is_listed = self.method.ends_with("/list")
                || matches!(&*self.method, "resources/read" | "server/discover");
            if is_complete && is_listed {
                members.entry("ttlMs").or_insert(0.into());
                members.entry("cacheScope").or_insert("private".into());
            }
        }
        Ok(result)
    }
}

fn greeting(client: &Client, method: &str, params: &mut Value) -> Result<Greeting, Fault> {
    let [version, capabilities, info] =
        [key::VERSION, key::CAPABILITIES, key::CLIENT].map(|key| take_meta(params, key));
    let of = |version, capabilities: Option<Value>, info: Option<Value>| Greeting {
        version,
        capabilities: capabilities.filter(Value::is_object).unwrap_or_else(|| json!({})),
        info: info.unwrap_or_else(crate::mcp::own_info),
    };
    match (version, client.greeting.get()) {
        (Some(version), _) if version == MODERN && method != "initialize" => {
            Ok(of(MODERN, capabilities, info))
        }
        (_, Some(greeting)) => Ok(greeting.clone()),
        _ if method == "initialize" => {
            let version =
                LEGACY.into_iter().find(|known| params["protocolVersion"] == *known).unwrap_or(LEGACY[0]);
            let greeting =
                of(version, message::remove(params, "capabilities"), message::remove(params, "clientInfo"));
            Ok(client.greeting.get_or_init(|| greeting).clone())
        }
        (Some(version), None) => Err(Fault {
            data: json!({"supported": super::versions(), "requested": version}),
            ..Fault::new(Fault::NO_VERSION, "Unsupported protocol version")
        }),
        (None, None) if method == "ping" => Ok(of(LEGACY[0], None, None)),
        (None, None) => Err(Fault::new(
            Fault::INVALID_PARAMS,
            format!("send `initialize` first, or {} in `_meta`", key::VERSION),
        )),
    }
}
