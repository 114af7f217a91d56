//! Gives each of the server's messages to the request or the clients that it is for.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use serde_json::{Value, json};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::{Connection, Error, connection::GRACE};
use crate::mcp::{
    front::Request,
    key,
    message::{self, Fault, Message, Packet},
    outline::Role,
};

const MAX_QUESTIONS: usize = 1000;

/// The requests that the server has yet to answer, and the server's questions that a client has yet to
/// answer.
#[derive(Default)]
pub struct Flights {
    last_id: u64,
    all: BTreeMap<u64, Flight>,
    questions: HashMap<Value, CancellationToken>,
    acknowledged: CancellationToken,
}

pub struct Flight {
    /// `None` for one of the gate's own.
    pub from: Option<Arc<Request>>,
    /// Set at a sign that the server has begun its work.
    pub has_begun: Arc<AtomicBool>,
    pub end: oneshot::Sender<Result<Value, Error>>,
}

impl Flights {
    pub fn add(&mut self, flight: Flight) -> u64 {
        self.last_id += 1;
        self.all.insert(self.last_id, flight);
        self.last_id
    }

    pub fn is_open(&self, id: u64) -> bool {
        self.all.contains_key(&id)
    }

    pub fn end(&mut self, id: u64, outcome: Result<Value, Error>) {
        if let Some(flight) = self.all.remove(&id) {
            let _ = flight.end.send(outcome);
        }
    }

    pub fn next_acknowledgement(&mut self) -> CancellationToken {
        self.acknowledged = CancellationToken::new();
        self.acknowledged.clone()
    }

    fn begun(&self, id: u64) -> Option<Arc<Request>> {
        let flight = self.all.get(&id)?;
        flight.has_begun.store(true, Relaxed);
        flight.from.clone()
    }
}

impl Connection {
    /// `on` is the request on whose own stream the packet came.
    pub(super) fn take(self: &Arc<Self>, packet: Packet, on: Option<u64>) {
        for message in packet.messages {
            match message {
                Message::Request { id, method, params } => self.take_question(id, method, params, on),
                Message::Notice { method, params } => self.take_notice(method, params, on),
                Message::Response { id, answer } => match (id.as_u64().or(on), answer) {
                    (Some(id), answer) => self.flights.lock().end(id, answer.map_err(Error::Answered)),
                    (None, Err(fault)) if fault.code == Fault::PARSE => self.give_up_soon(fault.message),
                    _ => {}
                },
                Message::Unreadable { id, role: Role::Response, fault } => match id.as_u64().or(on) {
                    Some(id) => self.flights.lock().end(id, Err(Error::Lost(fault.message))),
                    None => self.give_up_soon(fault.message),
                },
                Message::Unreadable { id, role: Role::Request, fault } if !id.is_null() => {
                    let connection = self.clone();
                    self.spawn(async move { connection.tell(message::response(id, Err(fault))).await });
                }
                Message::Unreadable { .. } => {}
            }
        }
    }

    /// An answer has come that names no request. Each request that is open now gets a moment to end, and is
    /// then given up as lost.
    fn give_up_soon(self: &Arc<Self>, cause: String) {
        let (connection, flights) = (self.clone(), self.flights.lock());
        let ids: Vec<_> =
            flights.all.iter().filter(|(_, flight)| flight.from.is_some()).map(|(id, _)| *id).collect();
        self.spawn(async move {
            tokio::time::sleep(GRACE).await;
            ids.into_iter().for_each(|id| connection.flights.lock().end(id, Err(Error::Lost(cause.clone()))));
        });
    }

    /// On a shared stream nothing says which request a message is about, so it is taken to be the latest.
    fn request_for(&self, on: Option<u64>, fits: impl Fn(&Request) -> bool) -> Option<Arc<Request>> {
        let flights = self.flights.lock();
        let ids = flights.all.keys().copied().filter(|id| on.is_none_or(|on| on == *id));
        let requests: Vec<_> = ids.filter_map(|id| flights.begun(id)).collect();
        requests
            .into_iter()
            .rfind(|request| fits(request))
            .filter(|_| on.is_some() || self.audience.is_private())
    }

    fn take_notice(&self, method: String, mut params: Value, on: Option<u64>) {
        message::take_meta(&mut params, key::SUBSCRIPTION);
        match &*method {
            "notifications/progress" => {
                let from = params[key::PROGRESS].as_u64().and_then(|id| self.flights.lock().begun(id));
                from.inspect(|request| request.report_progress(params));
            }
            "notifications/cancelled" => {
                self.flights.lock().questions.get(&params["requestId"]).inspect(|question| question.cancel());
            }
            "notifications/subscriptions/acknowledged" => self.flights.lock().acknowledged.cancel(),
            "notifications/message" if let Some(request) = self.request_for(on, |_| true) => {
                request.log(params)
            }
            _ => {
                if method == "notifications/tools/list_changed" {
                    self.catalog.forget();
                }
                self.audience.tell(method, params);
            }
        }
    }

    fn take_question(self: &Arc<Self>, id: Value, method: String, params: Value, on: Option<u64>) {
        let (connection, withdrawn) = (self.clone(), CancellationToken::new());
        let request = (method != "ping").then(|| self.request_for(on, Request::takes_questions)).flatten();
        let questions = &mut self.flights.lock().questions;
        let has_room = questions.len() < MAX_QUESTIONS;
        questions.insert(id.clone(), withdrawn.clone());
        self.spawn(async move {
            let asked = async {
                match (request, connection.audience.respondent()) {
                    _ if method == "ping" => Ok(json!({})),
                    (Some(request), _) if has_room => request.ask(&method, params).await,
                    (_, Some(client)) if has_room => client.ask(&method, params).await,
                    _ => Err(Fault::new(
                        Fault::NO_METHOD,
                        "writegate has no client that can answer this request now",
                    )),
                }
            };
            let answer = withdrawn.run_until_cancelled(asked).await;
            connection.flights.lock().questions.remove(&id);
            if let Some(answer) = answer {
                connection.tell(message::response(id, answer)).await;
            }
        });
    }
}
