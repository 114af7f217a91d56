//! A policy's `[judge]` table, which names the model that clears writes in mode `auto`.

use std::{num::NonZeroUsize, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

const MAX_WAIT: f64 = 600.0;
const MAX_AT_ONCE: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(inline)]
pub enum Format {
    OpenaiDecisions,
    OpenrouterDecisions,
    OpenaiChat,
    Ollama,
}

impl Format {
    pub fn name(self) -> &'static str {
        ["openai-decisions", "openrouter-decisions", "openai-chat", "ollama"][self as usize]
    }
}

#[derive(Clone)]
pub struct Model {
    pub format: Format,
    pub url: Url,
    pub name: String,
    pub key_env: Option<String>,
}

#[derive(Clone)]
pub struct Config {
    /// The model that is called: the main one if it is named, or else the fallback.
    pub model: Option<Model>,
    /// Where the models are listed, even before one is chosen.
    pub catalogue: Option<Model>,
    /// The variables that hold the API keys of the main model and the fallback.
    pub key_variables: Vec<String>,
    pub calibration: Option<String>,
    pub timeout: Duration,
    pub concurrency: usize,
    pub max_input: usize,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
pub(super) struct JudgeTable {
    format: Option<Format>,
    /// The API's base.
    url: Option<String>,
    model: Option<String>,
    /// The variable that holds the key.
    key_env: Option<String>,
    /// A format, url, model and key_env that serve when `model` is not set.
    fallback: Option<Source>,
    /// What `writegate judge calibrate` wrote, from the policy's folder.
    calibration: Option<String>,
    /// Seconds.
    #[schemars(extend("exclusiveMinimum" = 0, "maximum" = MAX_WAIT))]
    timeout: Option<f64>,
    concurrency: Option<NonZeroUsize>,
    /// The bytes of task and write that it is given.
    max_input: Option<NonZeroUsize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table of format, url, model and key_env")]
#[schemars(inline)]
struct Source {
    format: Option<Format>,
    /// The API's base.
    url: Option<String>,
    model: Option<String>,
    /// The variable that holds the key.
    key_env: Option<String>,
}

impl JudgeTable {
    pub fn check(self) -> Result<Config, String> {
        let Self { format, url, model, key_env, fallback, calibration, timeout, concurrency, max_input } =
            self;
        let sources: Vec<_> = [Source { format, url, model, key_env }].into_iter().chain(fallback).collect();
        let models: Vec<_> =
            sources.iter().map(Source::check).filter_map(Result::transpose).collect::<Result<_, _>>()?;
        let seconds = Some(timeout.unwrap_or(10.0)).filter(|&seconds| seconds > 0.0 && seconds <= MAX_WAIT);
        let model = models.iter().find(|model| !model.name.is_empty()).cloned();
        Ok(Config {
            catalogue: model.clone().or_else(|| models.first().cloned()),
            model,
            key_variables: sources
                .iter()
                .filter_map(|source| Some(source.key_env.as_ref()?.trim().to_owned()))
                .collect(),
            calibration,
            timeout: Duration::from_secs_f64(
                seconds.ok_or("`timeout` must be a number of seconds, above 0 and at most 600")?,
            ),
            concurrency: concurrency.map_or(4, NonZeroUsize::get).min(MAX_AT_ONCE),
            max_input: max_input.map_or(8000, NonZeroUsize::get),
        })
    }
}

impl Source {
    /// The model's name is empty if none is set. No error quotes a value, which may be a key.
    fn check(&self) -> Result<Option<Model>, String> {
        let name = self.model.as_deref().unwrap_or_default().trim().to_owned();
        let key_env = self.key_env.as_ref().map(|name| name.trim().to_owned());
        let is_variable = |name: &String| {
            !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        };
        if !key_env.as_ref().is_none_or(is_variable) {
            return Err("`key_env` takes the name of a variable, such as \"OPENAI_API_KEY\"".into());
        }
        let Some((format, url)) = self.format.zip(self.url.as_ref()) else {
            return if name.is_empty() {
                Ok(None)
            } else {
                Err("a judge's `model` needs a `format` and a `url`".into())
            };
        };
        let is_plain = |url: &Url| {
            matches!(url.scheme(), "http" | "https") && url.username().is_empty() && url.password().is_none()
        };
        let url = Url::parse(url.trim()).ok().filter(is_plain);
        let url =
            url.ok_or("a judge's `url` must be a full http or https URL with no user name or password, such as \"http://127.0.0.1:11434\"")?;
        Ok(Some(Model { format, url, name, key_env }))
    }
}
