//! `writegate judge calibrate`

use std::path::{Path, PathBuf};

use super::{
    Which,
    cases::{self, Case, Label},
    no_model, plot, scores,
};
use crate::{
    cli::{
        Done, Failure, Output,
        show::{self, BOLD, GOOD, STOP, paint},
    },
    home,
    judge::{
        ScoreKind,
        calibration::{Calibration, Figures, Split},
        statistics,
    },
    words::{self, visible},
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
    let cases = Case::read_all(&data, &rules.masker(&[0; 32]), client.max_input)?;
    let earlier = earlier(&out)?;
    let asking =
        cases.iter().filter(|(case, _)| (case.split, case.label) == (cases::Split::Dev, Label::Ask)).count();
    let needed = statistics::trials_needed(rate);
    show::progress(format_args!(
        "A rate of {} needs {needed} `ask` cases in the dev split; there are {asking}.",
        percent(rate)
    ));
    client.notice().inspect(|notice| show::warn(notice));

    let inputs: Vec<_> = cases.iter().map(|(_, input)| input.as_deref()).collect();
    let at_once =
        rules.judging_policy().and_then(|policy| policy.judge()).map_or(1, |config| config.concurrency);
    let scores = scores::all(client, &inputs, &beside(&out, "scores"), at_once).await?;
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

    let picture = beside(&out, "svg");
    home::replace(&picture, plot::draw(&result, &test).as_bytes())?;
    home::replace(&out, (serde_json::to_string_pretty(&result).map_err(Failure::failed)? + "\n").as_bytes())?;
    output.print(&result, || summary(&result, &out, &picture));
    if result.threshold.is_some() && result.test.wrong_sends as f64 > rate * result.test.ask as f64 {
        show::warn(
            "the test split has more wrong sends than the rate, though too few to refute it; add cases",
        );
    }
    if result.test_reports > 1 {
        show::warn(&format!(
            "this test split has now been reported for {} choices, so the best of them flatters",
            result.test_reports
        ));
    }
    Ok(u8::from(result.threshold.is_none()))
}

/// Only a calibration is ever overwritten, and only one that this release can read.
fn earlier(out: &Path) -> Result<Option<Calibration>, Failure> {
    let text = std::fs::read(out).ok().filter(|bytes| !bytes.is_empty());
    let parsed = text.map(|bytes| Calibration::parse(&String::from_utf8_lossy(&bytes))).transpose();
    parsed.map_err(|cause| Failure::usage(format!("{} is there already, and {cause}", out.display())))
}

fn beside(out: &Path, extension: &str) -> PathBuf {
    out.with_added_extension(extension)
}

fn percent(share: f64) -> String {
    format!("{}%", (share * 10_000.0).round() / 100.0)
}

fn summary(result: &Calibration, out: &Path, picture: &Path) -> String {
    let row = |cells: [String; 6]| {
        let [split, wrong, bound, spared, auroc, unscored] = cells;
        format!("{split:<7}{wrong:<22}{bound:<12}{spared:<22}{auroc:<8}{unscored}")
    };
    let of = |count: usize, all: usize| {
        format!("{count} of {all} ({})", percent(count as f64 / all.max(1) as f64))
    };
    let figures = |name: &str, it: &Figures| {
        let auroc = it.auroc.map_or("-".into(), |auroc| format!("{auroc:.3}"));
        row([
            name.into(),
            of(it.wrong_sends, it.ask),
            percent(it.upper_bound),
            of(it.spared, it.allow),
            auroc,
            it.unscored.to_string(),
        ])
    };
    let (model, candidate) = (visible(&result.model), words::probability(result.candidate));
    let verdict = match &result.why_not {
        None => format!("{model} {}: it sends what scores below {candidate}.", paint(GOOD, "is calibrated")),
        Some(why) => format!(
            "{model} {}, and sends nothing: {why}.\nBelow {candidate}, it would do this:",
            paint(STOP, "is not calibrated")
        ),
    };
    format!(
        "{verdict}\n\n{}\n{}\n{}\n\nThe result is in {}, for `calibration` in [judge]. The plot is {}.\n",
        paint(
            BOLD,
            row(["SPLIT", "WRONG SENDS", "95% BOUND", "QUESTIONS SPARED", "AUROC", "UNSCORED"]
                .map(Into::into))
        ),
        figures("dev", &result.dev),
        figures("test", &result.test),
        visible(&out.to_string_lossy()),
        visible(&picture.to_string_lossy()),
    )
}
