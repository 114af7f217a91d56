//! The server's side of MCP, in each revision. A [`Service`] behind it answers in one way, whatever its client speaks.

mod client;
mod http;
mod request;
mod rounds;
mod stdio;

use std::sync::Arc;

use futures_util::{FutureExt, future::BoxFuture};
use serde_json::{Value, json};

use self::rounds::{Paused, Running};
pub use self::{
    client::{Client, Greeting, Outlet, Transport},
    http::{Callers, serve_http},
    request::Request,
    stdio::serve_stdio,
};
use super::{
    LEGACY, MODERN, key,
    message::{self, Answer, Fault, Message, Packet},
    outline::Role,
};

const MAX_IN_BATCH: usize = 100;

pub trait Service: Send + Sync + 'static {
    /// Its `capabilities`, its `serverInfo`, and any `instructions`.
    fn describe(&self, request: &Arc<Request>) -> impl Future<Output = Value> + Send;

    /// A result is an object.
    fn answer(&self, request: &Arc<Request>, params: Value) -> impl Future<Output = Answer> + Send;

    fn hear(&self, _client: &Arc<Client>, _method: String, _params: Value) {}
}

struct Front<S> {
    service: S,
    paused: Arc<Paused>,
}

/// Gives a request's response, or nothing if it was cancelled.
type Reply = BoxFuture<'static, Option<Value>>;

/// How a packet came.
#[derive(Clone)]
struct Via {
    /// Takes what belongs to its requests.
    outlet: Outlet,
    /// The header `agent-session-id`.
    agent_session: Option<String>,
}

impl<S: Service> Front<S> {
    fn new(service: S) -> Arc<Self> {
        Arc::new(Self { service, paused: Arc::default() })
    }

    /// Each message takes effect before this returns, so that a cancellation finds its request.
    fn take(self: &Arc<Self>, client: &Arc<Client>, packet: Packet, via: &Via) -> Vec<Reply> {
        let refusal = match packet.is_batch {
            true if !client.takes_batches() => Some("this revision of MCP has no batches".to_owned()),
            _ => (packet.messages.len() > MAX_IN_BATCH)
                .then(|| format!("a batch has at most {MAX_IN_BATCH} messages")),
        };
        let at_once = |id, fault| Some(std::future::ready(Some(message::response(id, Err(fault)))).boxed());
        let take = |message| match (message, &refusal) {
            (Message::Request { id, .. }, Some(why)) => at_once(id, Fault::new(Fault::INVALID_REQUEST, why)),
            (Message::Request { id, method, params }, None) => self
                .start(client, id.clone(), method, params, via)
                .map_or_else(|fault| at_once(id, fault), Some),
            (Message::Notice { method, params }, _) => {
                self.hear(client, method, params);
                None
            }
            (Message::Response { id, answer }, _) => {
                client.take_answer(&id, answer);
                None
            }
            (Message::Unreadable { id, role: Role::Response, fault }, _) => {
                client.take_answer(&id, Err(fault));
                None
            }
            (Message::Unreadable { id, fault, .. }, _) => at_once(id, fault),
        };
        packet.messages.into_iter().filter_map(take).collect()
    }

    fn hear(&self, client: &Arc<Client>, method: String, params: Value) {
        match &*method {
            "notifications/cancelled" => client.cancel(&params["requestId"]),
            "notifications/initialized" => client.ready.cancel(),
            _ => self.service.hear(client, method, params),
        }
    }

    fn start(
        self: &Arc<Self>,
        client: &Arc<Client>,
        id: Value,
        method: String,
        mut params: Value,
        via: &Via,
    ) -> Result<Reply, Fault> {
        let (request, questions) = Request::read(client, &id, method, &mut params, via)?;
        let place = client.make_room()?;
        let running =
            self.paused.resume(&request, &mut params, questions).unwrap_or_else(|(digest, questions)| {
                let (front, request) = (self.clone(), Arc::new(request));
                let ours = request.clone();
                let task = tokio::spawn(async move { front.answer(&ours, params).await });
                Running { request, task, questions, unanswered: None, digest }
            });
        let (request, paused, outlet) = (running.request.clone(), self.paused.clone(), via.outlet.clone());
        let (registered, is_sessionless) =
            (client.register(&id, &request, place), client.transport == Transport::Sessionless);
        Ok(Box::pin(async move {
            let _registered = registered;
            tokio::select! {
                biased;
                () = request.cancelled.cancelled() => None,
                answer = paused.finish_round(running) => Some(message::response(id, request.shaped(answer))),
                () = outlet.closed(), if is_sessionless => {
                    request.unwanted.cancel();
                    None
                }
            }
        }))
    }

    async fn answer(&self, request: &Arc<Request>, params: Value) -> Answer {
        match (&*request.method, request.greeting.is_modern()) {
            ("ping", _) => Ok(json!({})),
            ("initialize", false) => {
                let mut about = self.service.describe(request).await;
                about["protocolVersion"] = request.greeting.version.into();
                Ok(about)
            }
            ("server/discover", true) => {
                let mut about = self.service.describe(request).await;
                let server = message::remove(&mut about, "serverInfo");
                message::put_meta(&mut about, key::SERVER, server.unwrap_or_else(super::own_info));
                about["supportedVersions"] = versions();
                Ok(about)
            }
            ("initialize" | "server/discover", _) => {
                Err(Fault::new(Fault::NO_METHOD, "this method belongs to another revision of MCP"))
            }
            _ => self.service.answer(request, params).await,
        }
    }
}

fn versions() -> Value {
    [MODERN].into_iter().chain(LEGACY).collect()
}
