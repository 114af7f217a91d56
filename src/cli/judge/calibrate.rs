//! `writegate judge calibrate`

use std::path::PathBuf;

use serde_json::json;

use super::{Which, no_model};
use crate::{
    cli::Done,
    model::format::percent,
    service::{
        calibration::{self, answers, cases::Case},
        failure::Failure,
    },
    ui::terminal::{self, Output, calibration::summary},
};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    which: Which,
    /// A file of labelled example writes, with one JSON object on each line
    #[arg(long, value_name = "FILE", required_unless_present = "from_ledger")]
    data: Option<PathBuf>,
    /// Use your past approvals and denials as the examples, and keep the latest for the test
    #[arg(long, conflicts_with = "data")]
    from_ledger: bool,
    /// Where to save the calibration. Its plot and scores are saved beside it [default: the file that
    /// `calibration` names in [judge]]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// The error rate that you accept: the share of the writes that need a person which the judge may send
    /// anyway. The 95% upper bound of the measured share must stay within it
    #[arg(long, default_value_t = 0.01, value_parser = rate)]
    rate: f64,
}

fn rate(text: &str) -> Result<f64, String> {
    let parsed = match text.strip_suffix('%') {
        Some(percent) => percent.trim().parse().map(|percent: f64| percent / 100.0),
        None => text.parse(),
    };
    parsed
        .ok()
        .filter(|&rate| rate > 0.0 && rate < 1.0)
        .ok_or_else(|| "write a share between 0 and 1, such as 0.01 or 1%".into())
}

pub async fn run(Arguments { which, data, from_ledger, out, rate }: Arguments, output: Output) -> Done {
    let (judge, rules) = which.judge()?;
    let client = judge.client().ok_or_else(no_model)?;
    let out = out.or(which.named_calibration()?);
    let out = out.ok_or_else(|| Failure::usage("give --out, or name a `calibration` in [judge]"))?;
    let cases = match data {
        Some(data) => Case::read_all(&data, &rules.masker(&[0; 32]), client.max_input)?,
        None => calibration::from_ledger(client, &rules).await?,
    };
    let (result, picture) = calibration::calibrate(client, &rules, &cases, &out, rate).await?;
    let (mut json, mut words) = (json!(result), summary(&result, &out, &picture));
    if from_ledger {
        let more = answers::denials_for(result.needed).saturating_sub(result.dev.ask + result.test.ask);
        json["more_denials_needed"] = more.into();
        if more > 0 {
            words += &format!(
                "For a rate of {}, it needs {more} more denials; a higher --rate needs fewer.\n",
                percent(rate)
            );
        }
    }
    output.print(&json, || words);
    if result.threshold.is_some() && result.test.wrong_sends as f64 > rate * result.test.ask as f64 {
        terminal::warn(
            "on the test split, the share of wrong sends is above --rate, but there are too few to rule out chance; add cases",
        );
    }
    if result.test_reports > 1 {
        terminal::warn(&format!(
            "this test split has now been reported for {} choices of model or threshold, so the best result is likely too optimistic; test on new cases",
            result.test_reports
        ));
    }
    Ok(u8::from(result.threshold.is_none()))
}
