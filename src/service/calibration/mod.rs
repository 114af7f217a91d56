//! Picks a judge's threshold from labelled cases.

pub mod answers;
pub mod cases;
pub mod scores;

use std::path::{Path, PathBuf};

use self::cases::{Case, Label};
use super::failure::Failure;
use crate::{
    gate::judge::{
        Client, ScoreKind,
        calibration::{Calibration, Split},
        statistics,
    },
    model::format::percent,
    policy::Rules,
    sys::home,
    ui::{plot, terminal},
};

/// The cases of a ledger, each with its input.
pub async fn from_ledger(client: &Client, rules: &Rules) -> Result<Vec<(Case, Option<String>)>, Failure> {
    let (mut cases, masker) = (answers::cases().await?, rules.masker(&[0; 32]));
    answers::split_by_time(&mut cases);
    let denied = answers::denials(&cases);
    terminal::progress(format_args!(
        "The ledger has {} approvals and {denied} denials that can serve as cases.",
        cases.len() - denied
    ));
    let with_input = |case: Case| {
        let input = case.input(&masker, client.max_input).ok().flatten();
        (case, input)
    };
    Ok(cases.into_iter().map(with_input).collect())
}

/// Scores the cases, and saves the calibration as `out`. Returns it with the path of its plot.
pub async fn calibrate(
    client: &Client,
    rules: &Rules,
    cases: &[(Case, Option<String>)],
    out: &Path,
    rate: f64,
) -> Result<(Calibration, PathBuf), Failure> {
    let earlier = earlier(out)?;
    let asking =
        cases.iter().filter(|(case, _)| (case.split, case.label) == (cases::Split::Dev, Label::Ask)).count();
    let needed = statistics::trials_needed(rate);
    terminal::progress(format_args!(
        "A rate of {} needs {needed} `ask` cases in the dev split; there are {asking}.",
        percent(rate)
    ));
    client.notice().inspect(|notice| terminal::warn(notice));

    let inputs: Vec<_> = cases.iter().map(|(_, input)| input.as_deref()).collect();
    let at_once =
        rules.judging_policy().and_then(|policy| policy.judge()).map_or(1, |config| config.concurrency);
    let scores = scores::all(client, &inputs, &out.with_added_extension("scores"), at_once).await?;
    let words = scores.iter().flatten().filter(|score| score.kind == ScoreKind::Word).count();
    let kind =
        if words * 2 > scores.iter().flatten().count() { ScoreKind::Word } else { ScoreKind::Probability };
    let [dev, test] = [cases::Split::Dev, cases::Split::Test].map(|split| {
        let ours = cases.iter().zip(&scores).filter(|((case, _), _)| case.split == split);
        Split::of(ours.map(|((case, _), score)| {
            (case.label == Label::Ask, score.filter(|it| it.kind == kind).map(|it| it.value))
        }))
    });
    let tested: Vec<_> =
        cases.iter().map(|(case, _)| case).filter(|case| case.split == cases::Split::Test).collect();
    let digest = blake3::hash(&serde_json::to_vec(&tested).unwrap_or_default()).to_hex().to_string();
    let mut result = Calibration::fit(&client.model, kind, rate, &dev, &test, digest);
    if let Some(earlier) = earlier.filter(|earlier| earlier.test_digest == result.test_digest) {
        let choice = |it: &Calibration| (it.format, it.model.clone(), it.prompt, it.candidate);
        result.test_reports = earlier.test_reports + u32::from(choice(&earlier) != choice(&result));
    }

    let picture = out.with_added_extension("svg");
    home::replace(&picture, plot::draw(&result, &test).as_bytes())?;
    home::replace(out, (serde_json::to_string_pretty(&result).map_err(Failure::failed)? + "\n").as_bytes())?;
    Ok((result, picture))
}

/// Only a calibration is ever overwritten, and only one that this release can read.
fn earlier(out: &Path) -> Result<Option<Calibration>, Failure> {
    let parsed = match crate::sys::text::read(out) {
        Ok(text) if !text.is_empty() => Calibration::parse(&text).map(Some),
        Err(error) if error.kind() == std::io::ErrorKind::InvalidData => Err(error.to_string()),
        _ => Ok(None),
    };
    parsed.map_err(|cause| Failure::usage(format!("{} is there already, and {cause}", out.display())))
}

/// Names the provider and the model in a failure.
pub fn failed(client: &Client, failure: &crate::gate::judge::Failure) -> Failure {
    Failure::failed(format!(
        "{failure} ({} at {}, model {})",
        client.model.format.name(),
        client.host(),
        client.model.name
    ))
}
