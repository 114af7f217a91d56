//! The score threshold below which a write is sent without asking, and the evidence for it.

use serde::{Deserialize, Serialize};

use super::{ScoreKind, question, statistics};
use crate::policy::{
    Policy,
    judge::{Format, Model},
};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct Calibration {
    pub version: u32,
    pub format: Format,
    pub model: String,
    pub prompt: u32,
    pub scores: ScoreKind,
    /// The largest acceptable share of `ask` cases that are wrongly sent.
    pub rate: f64,
    /// `None` if the model is not calibrated, for the reason in `why_not`.
    pub threshold: Option<f64>,
    pub why_not: Option<String>,
    /// The threshold fitted on the dev split. The figures are measured at it.
    pub candidate: f64,
    /// How many `ask` cases the dev split needs for this rate.
    pub needed: usize,
    pub dev: Figures,
    pub test: Figures,
    /// A digest of the test split, and how many results have been drawn from it.
    pub test_digest: String,
    pub test_reports: u32,
}

#[derive(Serialize, Deserialize)]
pub struct Figures {
    pub ask: usize,
    pub allow: usize,
    /// The cases that got no score, and so ask.
    pub unscored: usize,
    pub wrong_sends: usize,
    /// The 95% upper bound of `wrong_sends` as a share of the `ask` cases.
    pub upper_bound: f64,
    /// The `allow` cases that are sent.
    pub spared: usize,
    pub auroc: Option<f64>,
}

/// The scores of one split by label, sorted. A case with no score has an infinite one.
#[derive(Default)]
pub struct Split {
    pub ask: Vec<f64>,
    pub allow: Vec<f64>,
}

impl Split {
    /// Each case is whether it needs a person, and its score.
    pub fn of(cases: impl Iterator<Item = (bool, Option<f64>)>) -> Self {
        let mut split = Self::default();
        for (asks, score) in cases {
            (if asks { &mut split.ask } else { &mut split.allow }).push(score.unwrap_or(f64::INFINITY));
        }
        split.ask.sort_by(f64::total_cmp);
        split.allow.sort_by(f64::total_cmp);
        split
    }

    /// How many `ask` and `allow` cases are sent.
    pub fn sent_below(&self, threshold: f64) -> [usize; 2] {
        [&self.ask, &self.allow].map(|scores| scores.partition_point(|&score| score < threshold))
    }

    fn figures(&self, threshold: f64) -> Figures {
        let [wrong_sends, spared] = self.sent_below(threshold);
        Figures {
            ask: self.ask.len(),
            allow: self.allow.len(),
            unscored: self.ask.iter().chain(&self.allow).filter(|score| score.is_infinite()).count(),
            wrong_sends,
            upper_bound: statistics::upper_bound(wrong_sends, self.ask.len()),
            spared,
            auroc: statistics::auroc(&self.ask, &self.allow),
        }
    }
}

impl Calibration {
    /// The test split can only veto the threshold that the dev split gave.
    pub fn fit(
        model: &Model,
        scores: ScoreKind,
        rate: f64,
        dev: &Split,
        test: &Split,
        test_digest: String,
    ) -> Self {
        // A case with no score says nothing of the model, so it is no evidence for the bound.
        let scored = dev.ask.partition_point(|score| score.is_finite());
        let max_wrong = (0..scored).take_while(|&wrong| statistics::is_within(wrong, scored, rate)).last();
        let candidate = max_wrong.map_or(0.0, |wrong| dev.ask[wrong]);
        let (dev, test, needed) =
            (dev.figures(candidate), test.figures(candidate), statistics::trials_needed(rate));
        let why_not = if max_wrong.is_none() {
            Some(format!("this rate needs {needed} scored `ask` cases in the dev split, and it has {scored}"))
        } else if !statistics::is_above(dev.spared, dev.allow, rate) {
            Some("within this rate it spares no more questions than sending at random would".into())
        } else if test.ask == 0 {
            Some("the test split has no `ask` case to check it on".into())
        } else if statistics::is_above(test.wrong_sends, test.ask, rate) {
            Some("the test split has too many wrong sends for this rate".into())
        } else {
            None
        };
        Self {
            version: VERSION,
            format: model.format,
            model: model.name.clone(),
            prompt: question::VERSION,
            scores,
            rate,
            threshold: why_not.is_none().then_some(candidate),
            why_not,
            candidate,
            needed,
            dev,
            test,
            test_digest,
            test_reports: 1,
        }
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        let damaged = |error| format!("the calibration can't be read: {error}");
        let json: serde_json::Value = serde_json::from_str(text).map_err(damaged)?;
        if json["version"].as_u64().is_some_and(|version| version > VERSION.into()) {
            return Err("the calibration is from a newer writegate".into());
        }
        serde_json::from_value(json).map_err(damaged)
    }

    /// The policy's calibration, if it lets this model send. An error says why not.
    pub(super) fn of(policy: &Policy, model: &Model) -> Result<Self, String> {
        let none = "there is no `calibration` file; `writegate judge calibrate` makes one";
        let found = Self::parse(policy.calibration.as_deref().ok_or(none)?)?;
        if (found.format, &found.model, found.prompt) != (model.format, &model.name, question::VERSION) {
            let (format, Self { model, prompt, .. }) = (found.format.name(), found);
            return Err(format!(
                "the calibration is for {model} over {format}, with prompt version {prompt}"
            ));
        }
        found.threshold_for(found.scores).map(|_| found)
    }

    pub(super) fn threshold_for(&self, kind: ScoreKind) -> Result<f64, String> {
        if kind != self.scores {
            return Err(
                "it was calibrated on another kind of score, with or without log-probabilities".into()
            );
        }
        let threshold = self.threshold.filter(|threshold| (0.0..=1.0).contains(threshold));
        threshold
            .ok_or_else(|| self.why_not.clone().unwrap_or_else(|| "the calibration has no threshold".into()))
    }
}
