//! `writegate judge calibrate`

use std::path::PathBuf;

use super::{Which, no_model};
use crate::{
    cli::Done,
    service::calibration,
    ui::terminal::{self, Output, calibration::summary},
};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    which: Which,
    /// The cases, one a line
    #[arg(long, value_name = "FILE")]
    data: PathBuf,
    /// Where to write the calibration; its plot and scores go beside it
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// The share of the writes that need a person which may be sent, by its 95% upper bound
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

pub async fn run(Arguments { which, data, out, rate }: Arguments, output: Output) -> Done {
    let (judge, rules) = which.judge()?;
    let client = judge.client().ok_or_else(no_model)?;
    let (result, picture) = calibration::calibrate(client, &rules, &data, &out, rate).await?;
    output.print(&result, || summary(&result, &out, &picture));
    if result.threshold.is_some() && result.test.wrong_sends as f64 > rate * result.test.ask as f64 {
        terminal::warn(
            "the test split has more wrong sends than the rate, though too few to refute it; add cases",
        );
    }
    if result.test_reports > 1 {
        terminal::warn(&format!(
            "this test split has now been reported for {} choices, so the best of them flatters",
            result.test_reports
        ));
    }
    Ok(u8::from(result.threshold.is_none()))
}
