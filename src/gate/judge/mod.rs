//! The client of the model that clears harmless writes in mode `auto`. On any failure, a person is asked.

pub mod calibration;
mod formats;
mod limits;
pub mod question;
pub mod statistics;

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use http::{HeaderValue, Method, Request, header};
use http_body_util::{BodyExt, Limited};
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::limits::Providers;
use self::{calibration::Calibration, limits::Limits};
use crate::{
    model::{Description, Finding, Judgement, Masked},
    policy::{Policy, judge::Model},
    sys::net::{Dialer, Endpoint},
};

const MAX_ANSWER_BYTES: usize = 8 << 20;

/// How likely it is that a person should see a write first.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Score {
    pub value: f64,
    pub kind: ScoreKind,
}

/// How a score was obtained. A threshold calibrated for one kind is not valid for another.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ScoreKind {
    Probability,
    /// A bare yes or no.
    Word,
}

/// Its cause never quotes the provider, which could echo the key.
#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", finding.explain())]
pub struct Failure {
    pub finding: Finding,
    cause: String,
}

impl Failure {
    fn new(finding: Finding, cause: impl ToString) -> Self {
        Self { finding, cause: cause.to_string() }
    }
}

/// One model at one provider.
pub struct Client {
    pub model: Model,
    key: Option<String>,
    base: Endpoint,
    timeout: Duration,
    pub max_input: usize,
    dialer: Arc<Dialer>,
    limits: Arc<Limits>,
}

impl Client {
    /// `model` is one of the `policy`'s.
    pub fn new(
        policy: &Policy,
        model: &Model,
        dialer: Arc<Dialer>,
        providers: &Providers,
    ) -> Result<Self, String> {
        let config = policy.judge().ok_or(Finding::NoModel.explain())?;
        Ok(Self {
            key: model.key_env.as_ref().and_then(|name| policy.secrets().get(name)).cloned(),
            base: Endpoint::parse(model.url.as_str()).map_err(|cause| format!("the judge's url: {cause}"))?,
            limits: providers.limits(model, config.concurrency),
            model: model.clone(),
            timeout: config.timeout,
            max_input: config.max_input,
            dialer,
        })
    }

    pub fn host(&self) -> String {
        self.base.target.authority()
    }

    /// A notice of what data will leave the machine. `None` for a local model.
    pub fn notice(&self) -> Option<String> {
        let clear = if self.model.url.scheme() == "http" { ", unencrypted" } else { "" };
        (!self.dialer.is_local(&self.base.target)).then(|| {
            format!("the task, and each judged write with its URL and masked body, will leave this machine for {}{clear}", self.host())
        })
    }

    pub async fn score(&self, input: &str) -> Result<Score, Failure> {
        self.bearer()?;
        let (path, body) = formats::request(&self.model, input, self.max_input);
        let call = async {
            formats::score(
                self.model.format,
                &self.fetch(Method::POST, &path, body.to_string().into()).await?,
            )
        };
        self.limits.within(self.timeout, call).await
    }

    pub async fn models(&self) -> Result<Vec<String>, Failure> {
        let call = async {
            let list = self.fetch(Method::GET, &formats::models_path(&self.model), Bytes::new()).await?;
            formats::models(self.model.format, &list)
        };
        self.limits.within(self.timeout, call).await
    }

    fn bearer(&self) -> Result<Option<HeaderValue>, Failure> {
        let Some(name) = &self.model.key_env else { return Ok(None) };
        let bearer = self.key.as_ref().and_then(|key| HeaderValue::try_from(format!("Bearer {key}")).ok());
        bearer
            .map(Some)
            .ok_or_else(|| Failure::new(Finding::MissingKey, format!("the variable {name} holds no key")))
    }

    async fn fetch(&self, method: Method, path: &str, body: Bytes) -> Result<Value, Failure> {
        let unreachable = |cause: &dyn std::fmt::Display| Failure::new(Finding::Unreachable, cause);
        let mut url = self.model.url.clone();
        let (path, query) = path.split_once('?').unwrap_or((path, ""));
        url.set_path(path);
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(url::form_urlencoded::parse(query.as_bytes()));
        }
        let endpoint = Endpoint::parse(url.as_str()).map_err(|cause| unreachable(&cause))?;
        let mut request = Request::new(body);
        *request.method_mut() = method;
        request.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
        request.headers_mut().extend(self.bearer()?.map(|bearer| (header::AUTHORIZATION, bearer)));
        let response = endpoint.send(&self.dialer, request).await.map_err(|error| unreachable(&error))?;
        if !response.status().is_success() {
            return Err(Failure::new(Finding::ErrorStatus, response.status()));
        }
        let body = Limited::new(response.into_body(), MAX_ANSWER_BYTES).collect().await;
        let body = body.map_err(|error| Failure::new(Finding::Malformed, error))?.to_bytes();
        serde_json::from_slice(&body).map_err(|_| Failure::new(Finding::Malformed, "it is not JSON"))
    }
}

/// One session's judge.
pub struct Judge {
    client: Option<Client>,
    /// The calibration, or why there is none.
    calibration: Result<Calibration, String>,
    task: String,
}

impl Judge {
    /// `task` is masked already.
    pub fn new(
        policy: Option<&Policy>,
        task: &str,
        dialer: Arc<Dialer>,
        providers: &Providers,
    ) -> Result<Self, String> {
        let chosen = policy.and_then(|policy| Some((policy, policy.judge()?.model.as_ref()?)));
        Ok(Self {
            client: chosen
                .map(|(policy, model)| Client::new(policy, model, dialer, providers))
                .transpose()?,
            calibration: chosen
                .ok_or_else(String::new)
                .and_then(|(policy, model)| Calibration::of(policy, model)),
            task: task.to_owned(),
        })
    }

    pub fn client(&self) -> Option<&Client> {
        self.client.as_ref()
    }

    /// The threshold for this kind of score, or why no such score can clear a write.
    pub fn threshold_for(&self, kind: ScoreKind) -> Result<f64, String> {
        self.calibration.as_ref().map_err(Clone::clone)?.threshold_for(kind)
    }

    /// Warnings for the caller who opens the session.
    pub fn notices(&self) -> Vec<String> {
        let asks =
            |finding: Finding| format!("{}, so each write that no rule decides will ask", finding.explain());
        let Some(client) = &self.client else { return vec![asks(Finding::NoModel)] };
        let idle = match (client.bearer(), &self.calibration) {
            (Err(failure), _) => Some(format!("{}: {}", asks(failure.finding), failure.cause)),
            (_, Err(cause)) => Some(format!("{}: {cause}", asks(Finding::Uncalibrated))),
            _ => None,
        };
        client.notice().into_iter().chain(idle).collect()
    }

    pub async fn judge(&self, write: &Masked<Description>) -> Judgement {
        let client = self.client.as_ref();
        let mut judgement = Judgement {
            outcome: Finding::NoModel,
            provider: client.map(|client| client.model.format.name().into()),
            host: client.map(Client::host),
            model: client.map(|client| client.model.name.clone()),
            prompt: question::VERSION,
            score: None,
            threshold: None,
            detail: None,
        };
        let Some(client) = client else { return judgement };
        let Some(input) = question::input(&self.task, write, client.max_input) else {
            return Judgement { outcome: Finding::TooLarge, ..judgement };
        };
        let score = match client.score(&input).await {
            Ok(score) => score,
            Err(failure) => {
                let Model { format, name, .. } = &client.model;
                tracing::warn!(
                    "{failure} ({} at {}, model {name}), so the write asks",
                    format.name(),
                    client.host()
                );
                return Judgement { outcome: failure.finding, detail: Some(failure.cause), ..judgement };
            }
        };
        judgement.score = Some(score.value);
        match self.threshold_for(score.kind) {
            Ok(threshold) => {
                let outcome = if score.value < threshold { Finding::Cleared } else { Finding::Asks };
                Judgement { outcome, threshold: Some(threshold), ..judgement }
            }
            Err(cause) => Judgement { outcome: Finding::Uncalibrated, detail: Some(cause), ..judgement },
        }
    }
}
