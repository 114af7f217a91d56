//! Since 2026-07-28, a client is asked a question by a result, and answers by making its request again. Behind the gate
//! that is one request, which is paused meanwhile. So a tool call is one write, however many rounds it has.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{
    sync::{mpsc, oneshot},
    task::JoinHandle,
};

use super::Request;
use crate::{
    mcp::{
        message::{self, Answer, Fault, Object},
        tool::canonical,
    },
    sys::random,
};

/// How long a client has to come back with its answers.
const PATIENCE: Duration = Duration::from_secs(600);
const MAX_PAUSED: usize = 1000;

pub struct Questions {
    asked: Object,
    reply: oneshot::Sender<Object>,
}

impl Questions {
    pub async fn put(asked: Object, to: &mpsc::Sender<Self>) -> Result<Object, Fault> {
        let (reply, answers) = oneshot::channel();
        let _ = to.send(Self { asked, reply }).await;
        answers
            .await
            .map_err(|_| Fault::new(Fault::INTERNAL, "the client did not come back with its answers"))
    }
}

pub struct Running {
    pub request: Arc<Request>,
    pub task: JoinHandle<Answer>,
    pub questions: mpsc::Receiver<Questions>,
    /// Those that its client has come back without answering.
    pub unanswered: Option<Questions>,
    /// Equal for the rounds of one request.
    pub digest: Option<blake3::Hash>,
}

/// The paused requests, by the `requestState` that each client was given. The server's own state never leaves
/// the gate.
#[derive(Default)]
pub struct Paused(Mutex<HashMap<String, (Running, Questions)>>);

/// What a request that resumes none needs in order to start: its digest, and its own questions.
type NotPaused = (Option<blake3::Hash>, mpsc::Receiver<Questions>);

impl Paused {
    /// Answers that belong to no paused request are dropped, since nobody has decided on them.
    pub fn resume(
        &self,
        again: &Request,
        params: &mut Value,
        own: mpsc::Receiver<Questions>,
    ) -> Result<Running, NotPaused> {
        let (state, answers) =
            (message::remove(params, "requestState"), message::remove(params, "inputResponses"));
        if !again.may_have_rounds() {
            return Err((None, own));
        }
        let about = [&params["name"], &params["uri"], &params["arguments"]].map(canonical);
        let whole = json!([again.client.caller, again.agent_session, again.method, about]);
        let (digest, mut paused) = (Some(blake3::hash(whole.to_string().as_bytes())), self.0.lock());
        // A client that has dropped its questions starts anew, and is asked them again.
        let is_its = |token: &String| state.as_ref().is_none_or(|state| state == token);
        let found = paused.extract_if(|token, (running, _)| running.digest == digest && is_its(token)).next();
        let Some((_, (mut running, questions))) = found else { return Err((digest, own)) };
        *running.request.round.lock() = again.round.lock().clone();
        match answers {
            Some(Value::Object(answers)) if state.is_some() => drop(questions.reply.send(answers)),
            _ => running.unanswered = Some(questions),
        }
        Ok(running)
    }

    /// Gives the request's answer, or the result that asks its next questions.
    pub async fn finish_round(self: &Arc<Self>, mut running: Running) -> Answer {
        let next = async {
            match running.unanswered.take().filter(|questions| !questions.reply.is_closed()) {
                Some(questions) => Some(questions),
                None => running.questions.recv().await,
            }
        };
        let questions = tokio::select! {
            biased;
            ended = &mut running.task => return ended.unwrap_or_else(|error| Err(Fault::new(Fault::INTERNAL, error))),
            Some(questions) = next => questions,
        };
        let (token, mut paused) = (hex::encode(random::bytes::<16>()), self.0.lock());
        if paused.len() >= MAX_PAUSED {
            return Err(Fault::new(
                Fault::INTERNAL,
                format!("{MAX_PAUSED} requests are already waiting for their clients' answers"),
            ));
        }
        let result =
            json!({"resultType": "input_required", "inputRequests": questions.asked, "requestState": token});
        paused.insert(token.clone(), (running, questions));
        let all = self.clone();
        tokio::spawn(async move {
            tokio::time::sleep(PATIENCE).await;
            if let Some((running, _)) = all.0.lock().remove(&token) {
                running.request.unwanted.cancel();
            }
        });
        Ok(result)
    }
}
