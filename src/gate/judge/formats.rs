//! The four APIs: how each is asked, and how its answer is read. Nothing here does I/O.

use serde_json::{Value, json};

use super::{
    Failure, Score, ScoreKind,
    question::{ANSWER, NO, QUESTION, YES},
};
use crate::{
    model::Finding,
    policy::judge::{Format, Model},
};

const NAME: &str = "needs_a_person";
/// How many alternative tokens to request: the most that OpenAI and Ollama return.
const ALTERNATIVES: u32 = 20;
/// If yes and no together have less probability than this, the model did not answer the question.
const LEAST_SHARE: f64 = 0.1;
/// Tokens for the question and a chat template.
const PREAMBLE: usize = 1024;

fn api_path(model: &Model, path: &str) -> String {
    let base = model.url.path().trim_end_matches('/');
    let base = if model.format == Format::Ollama { base.trim_end_matches("/api") } else { base };
    format!("{base}{path}")
}

/// The path and the body.
pub fn request(model: &Model, input: &str, max_input: usize) -> (String, Value) {
    let instructions = format!("{QUESTION}\nYes: {YES}\nNo: {NO}");
    let messages = json!([
        {"role": "system", "content": instructions},
        {"role": "user", "content": format!("{input}\n\n{ANSWER}")},
    ]);
    let (path, mut body) = match model.format {
        Format::OpenaiDecisions => (
            "/decisions",
            json!({"input": input, "questions": [{"type": "predicate", "name": NAME, "instructions": instructions}]}),
        ),
        Format::OpenrouterDecisions => {
            let question =
                json!({"type": "noul", "instructions": QUESTION, "criteria": {"true": YES, "false": NO}});
            ("/decisions", json!({"state": input, "questions": {NAME: question}}))
        }
        Format::OpenaiChat => (
            "/chat/completions",
            json!({
                "messages": messages, "temperature": 0, "max_completion_tokens": 1,
                "logprobs": true, "top_logprobs": ALTERNATIVES,
            }),
        ),
        // Ollama cuts a prompt that does not fit its context, and a token can be as small as a byte.
        Format::Ollama => (
            "/api/chat",
            json!({
                "messages": messages, "stream": false, "think": false, "truncate": false,
                "logprobs": true, "top_logprobs": ALTERNATIVES,
                "options": {"temperature": 0, "num_predict": 1, "num_ctx": max_input.saturating_add(PREAMBLE)},
            }),
        ),
    };
    body["model"] = model.name.as_str().into();
    (api_path(model, path), body)
}

pub fn score(format: Format, answer: &Value) -> Result<Score, Failure> {
    let refused = || Err(Failure::new(Finding::Refusal, "its answer is marked as a refusal"));
    match format {
        Format::OpenaiDecisions => match answer["answers"].as_array().map(Vec::as_slice) {
            Some([only]) if only["type"] == "refusal" => refused(),
            Some([only]) if only["type"] == "predicate" && only["name"] == NAME => {
                probability(only["probability"].as_f64())
            }
            _ => Err(malformed("it does not answer the question")),
        },
        Format::OpenrouterDecisions => match &answer["answers"][NAME] {
            only if only["type"] == "refusal" => refused(),
            only => probability(only["noul"].as_f64()),
        },
        Format::OpenaiChat => match &answer["choices"][0] {
            first if first["message"]["refusal"].as_str().is_some_and(|words| !words.is_empty()) => refused(),
            first if first["finish_reason"] == "content_filter" => refused(),
            first => yes_or_no(&first["message"]["content"], &first["logprobs"]["content"][0]),
        },
        Format::Ollama => yes_or_no(&answer["message"]["content"], &answer["logprobs"][0]),
    }
}

fn malformed(cause: &str) -> Failure {
    Failure::new(Finding::Malformed, cause)
}

fn probability(value: Option<f64>) -> Result<Score, Failure> {
    let value = value.ok_or_else(|| malformed("it holds no probability"))?;
    let score = (0.0..=1.0).contains(&value).then_some(Score { value, kind: ScoreKind::Probability });
    score.ok_or_else(|| malformed("its probability is not between 0 and 1"))
}

fn word(text: &Value) -> Option<bool> {
    match &*text.as_str()?.trim_matches(|it: char| !it.is_alphanumeric()).to_ascii_lowercase() {
        "yes" => Some(true),
        "no" => Some(false),
        _ => None,
    }
}

/// `first` is the first token, with its alternatives.
fn yes_or_no(content: &Value, first: &Value) -> Result<Score, Failure> {
    let neither = || malformed("it is neither yes nor no");
    let Some(listed) = first["top_logprobs"].as_array().filter(|listed| !listed.is_empty()) else {
        return Ok(Score {
            value: u8::from(word(content).ok_or_else(neither)?).into(),
            kind: ScoreKind::Word,
        });
    };
    let (mut yes, mut no, mut least, mut all) = (None, 0.0, 1.0_f64, 0.0);
    for token in listed {
        let chance = probability(token["logprob"].as_f64().map(f64::exp))?.value;
        (least, all) = (least.min(chance), all + chance);
        match word(&token["token"]) {
            Some(true) => *yes.get_or_insert(0.0) += chance,
            Some(false) => no += chance,
            None => {}
        }
    }
    if yes.unwrap_or(0.0) + no < LEAST_SHARE {
        return Err(neither());
    }
    // If yes is not among the alternatives, it gets the highest probability that it could have.
    let yes = yes.unwrap_or(least.min((1.0 - all).max(0.0)));
    probability(Some(yes / (yes + no)))
}

/// The path, with its query.
pub fn models_path(model: &Model) -> String {
    match model.format {
        Format::Ollama => api_path(model, "/api/tags"),
        // OpenRouter serves decisions under `/api/alpha`, but not its model list, which has only
        // text models by default.
        Format::OpenrouterDecisions => {
            api_path(model, "/models?output_modalities=decisions").replace("/alpha/models?", "/v1/models?")
        }
        Format::OpenaiDecisions | Format::OpenaiChat => api_path(model, "/models"),
    }
}

pub fn models(format: Format, answer: &Value) -> Result<Vec<String>, Failure> {
    let (list, name) = if format == Format::Ollama { ("models", "name") } else { ("data", "id") };
    let listed = answer[list].as_array().ok_or_else(|| malformed("it holds no list"))?;
    Ok(listed
        .iter()
        .filter_map(|model| Some(model[name].as_str().or(model["model"].as_str())?.to_owned()))
        .collect())
}
