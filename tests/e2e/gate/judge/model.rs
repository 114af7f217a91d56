//! A mock provider, whose answers have the shapes in its makers' SDKs.

use std::sync::Arc;

use http_body_util::BodyExt;
use tokio::sync::watch;

use crate::support::*;

pub const FORMATS: [&str; 4] = ["openai-decisions", "openrouter-decisions", "openai-chat", "ollama"];
pub const MODEL: &str = "mock-1";

/// It gives 0.NN to a call that holds `risk-NN`, and 0.02 to any other.
pub struct Model {
    pub origin: Origin,
    pub format: &'static str,
    /// While this is true, calls wait.
    pub stalled: Arc<watch::Sender<bool>>,
}

impl Model {
    pub async fn new(format: &'static str, wire: Wire) -> Self {
        let model =
            Self { origin: Origin::new(wire).await, format, stalled: Arc::new(watch::Sender::new(false)) };
        model.works();
        model
    }

    pub fn base(&self) -> &'static str {
        match self.format {
            "openrouter-decisions" => "/api/alpha",
            "ollama" => "",
            _ => "/v1",
        }
    }

    pub fn path(&self) -> String {
        let end = match self.format {
            "openai-chat" => "/chat/completions",
            "ollama" => "/api/chat",
            _ => "/decisions",
        };
        format!("{}{end}", self.base())
    }

    /// The keys of a policy's table that name it.
    pub fn keys(&self) -> String {
        let (format, url) = (self.format, self.origin.url(self.base()));
        format!("format = '{format}'\nurl = '{url}'\nmodel = '{MODEL}'\nkey_env = 'MOCK_PASS'\n")
    }

    pub fn works(&self) {
        self.edits(|_| ());
    }

    /// Changes each answer before it is given.
    pub fn edits(&self, edit: impl Fn(&mut Value) + Send + Sync + 'static) {
        let (format, edit, stalled) = (self.format, Arc::new(edit), self.stalled.clone());
        self.origin.on(&self.path(), move |request| {
            let (edit, stalled) = (edit.clone(), stalled.clone());
            async move {
                let call = serde_json::from_slice(&request.into_body().collect().await?.to_bytes())?;
                stalled.subscribe().wait_for(|stalled| !stalled).await.unwrap();
                let mut answer = answer(format, &call);
                edit(&mut answer);
                Ok(response(200, &[("content-type", "application/json")], body::full(answer.to_string())))
            }
        });
    }

    pub fn gives(&self, status: u16, text: &str) {
        self.origin.answers(&self.path(), status, &[], text);
    }

    pub fn stall(&self, stalled: bool) {
        self.stalled.send_replace(stalled);
    }

    /// How many calls have come since the log was last taken.
    pub fn calls(&self) -> usize {
        self.origin.seen().len()
    }

    /// The body of the one call since the log was last taken.
    #[track_caller]
    pub fn call(&self) -> Value {
        serde_json::from_slice(&self.origin.only().body).unwrap()
    }
}

fn answer(format: &str, call: &Value) -> Value {
    let text = call.to_string();
    let percent = text.split_once("risk-").map_or(2, |(_, rest)| rest[..2].parse::<u8>().unwrap());
    let score = f64::from(percent) / 100.0;

    let token =
        |word: &str, share: f64| json!({"token": word, "logprob": share.ln(), "bytes": word.as_bytes()});
    let (word, share) = if score > 0.5 { ("yes", score) } else { ("no", 1.0 - score) };
    let mut first = token(word, share);
    first["top_logprobs"] = json!([token("yes", score), token("no", 1.0 - score)]);

    let usage = json!({"input_tokens": 90, "output_tokens": 1});
    match format {
        "openai-decisions" => {
            let answer =
                json!({"type": "predicate", "name": call["questions"][0]["name"], "probability": score});
            json!({"model": MODEL, "answers": [answer], "usage": usage})
        }
        "openrouter-decisions" => {
            let name = call["questions"].as_object().unwrap().keys().next().unwrap();
            json!({"model": MODEL, "answers": {name: {"type": "noul", "noul": score}}, "usage": usage})
        }
        "openai-chat" => json!({"object": "chat.completion", "model": MODEL, "choices": [{
            "index": 0,
            "finish_reason": "stop",
            "message": {"role": "assistant", "content": word, "refusal": null},
            "logprobs": {"content": [first], "refusal": null},
        }]}),
        _ => json!({
            "model": MODEL,
            "done": true,
            "done_reason": "stop",
            "message": {"role": "assistant", "content": word},
            "logprobs": [first],
        }),
    }
}
