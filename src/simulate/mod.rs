//! Makes up the answers to writes that are not sent, and to the reads of what those made. It does no I/O.

mod ids;
mod inventor;
mod names;
mod outcome;
mod places;
mod records;
mod rest;
mod sample;
mod signed;
mod stale;
mod template;

use std::collections::HashMap;

use http::{HeaderMap, HeaderValue, StatusCode, header};
use parking_lot::Mutex;
use serde_json::Value;

pub use self::{
    ids::{Context, Ids, RealId},
    names::document_of,
    outcome::{Failed, Heard, Sent},
    places::real_id,
    signed::signature_in,
};
use self::{inventor::Inventor, records::Records, sample::Sample, stale::Written};
use crate::{
    model::{Action, Kind, MadeUpId, Write},
    policy::{AnswerRule, Request},
    protocol::{self, Invent, Success},
};

/// What a site has shown to this session.
pub trait Site {
    /// The text of each remembered answer that `is_wanted`, the latest first. `is_wanted` gets the path and
    /// query that were read, which are empty for the answer to a POST, and whether the answer is JSON.
    fn answers(&self, is_wanted: &dyn Fn(&str, bool) -> bool) -> Box<dyn Iterator<Item = Vec<u8>>>;
}

/// A made-up answer, for whichever channel the request came by.
#[derive(Default)]
pub struct Answer {
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// For a tool call, its result as JSON.
    pub body: Vec<u8>,
    /// For a socket's message.
    pub replies: Vec<String>,
    /// Whether a rule gave it, so that a navigation gets it too.
    pub is_by_rule: bool,
    /// Whether the request speaks a protocol that this plain answer does not, so that its client can't read
    /// it.
    pub is_foreign: bool,
}

/// One session's made-up world.
#[derive(Default)]
pub struct Simulation {
    pub ids: Ids,
    records: Mutex<Records>,
    /// What the site has shown of each kind of thing.
    samples: Mutex<HashMap<String, Sample>>,
    written: Written,
}

impl Simulation {
    /// Makes up the answer to a write, and lists the made-up ids in it. `None` if no more ids can be made up.
    pub fn answer_write(
        &self,
        request: &Request,
        write: &Write,
        rule: Option<&AnswerRule>,
        site: &dyn Site,
    ) -> Option<(Answer, Vec<MadeUpId>)> {
        let mut inventor = Inventor::for_write(self, site, write);
        let method = write.request.effective_method.as_deref().unwrap_or(request.action.method);
        let is_a_call = request.message.is_some() || request.tool.is_some();
        let is_a_result = |json: &Value| {
            is_a_call || (rule.is_some_and(|rule| rule.names_calls) && json.get("result").is_none())
        };
        let json = rule.and_then(|rule| rule.json.as_ref());
        inventor.result = json.filter(|json| is_a_result(json));
        let mut answer = match json.filter(|json| !is_a_result(json)) {
            Some(json) => template::answer(json, request, &mut inventor),
            None => in_protocol(request, &mut inventor).unwrap_or_else(|| Answer {
                is_foreign: request.calls().any(|calls| calls.is_declared),
                ..rest::write(method, request, &mut inventor)
            }),
        };
        if let Some(rule) = rule {
            template::amend(&mut answer, rule, request, &mut inventor);
        }
        if write.kind == Kind::Work {
            self.written.note(&request.action);
        }
        let made_up = places::of(&inventor.issued()?, &answer.results(request), &answer.headers);
        Some((answer, made_up))
    }

    /// Makes up the answer to a read that holds a made-up id. The flag says whether what was written accounts
    /// for all of that answer.
    pub fn answer_read(&self, request: &Request, site: &dyn Site) -> (Answer, bool) {
        let mut inventor = Inventor::for_read(self, site);
        let answer =
            in_protocol(request, &mut inventor).unwrap_or_else(|| rest::read(request, &mut inventor));
        let is_a_page = request.action.is_navigation();
        let is_a_subscription =
            request.message.is_some_and(|message| message.is_control || answer.replies.is_empty());
        (answer, inventor.knows_all && !is_a_page && !is_a_subscription)
    }

    /// Whether the site's answer to this read might be different if an earlier write had been sent.
    pub fn misses_a_write(&self, read: &Action) -> bool {
        self.written.bears_on(read)
    }
}

fn in_protocol(request: &Request, inventor: &mut Inventor) -> Option<Answer> {
    if let Some(message) = request.message {
        return Some(Answer { replies: message.acknowledge(inventor), ..Answer::default() });
    }
    let by_tool = |tool| Success::json(&inventor.result(tool, request.json().unwrap_or(&Value::Null)));
    request.tool.map(by_tool).or_else(|| request.success(inventor)).map(Answer::from)
}

impl Answer {
    fn json(status: StatusCode, json: &Value) -> Self {
        Self { status, ..Success::json(json).into() }
    }

    /// What it says, in the form in which the real answer is read.
    fn results(&self, request: &Request) -> Value {
        match request.message {
            Some(message) => {
                message.results_in(&self.replies).into_iter().map(|(_, result)| result).collect()
            }
            None => protocol::results(&outcome::media_type(&self.headers), &self.body),
        }
    }
}

impl From<Success> for Answer {
    fn from(Success { status, content_type, body }: Success) -> Self {
        let content_type = (header::CONTENT_TYPE, HeaderValue::from_static(content_type));
        let headers = (status != StatusCode::NO_CONTENT).then_some(content_type).into_iter().collect();
        Self { status, headers, body, ..Self::default() }
    }
}
