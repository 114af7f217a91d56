//! `writegate judge`

mod calibrate;
mod set;

use std::{path::PathBuf, time::Instant};

use serde_json::json;

use super::Done;
use crate::{
    gate::judge::{Client, Judge, Providers, ScoreKind},
    model::{Finding, Mode, format, format::visible},
    policy::Rules,
    service::{
        calibration::{answers, cases::Case, failed},
        failure::Failure,
        settings,
        settings::Settings,
    },
    ui::{
        terminal,
        terminal::{GOOD, Output, paint},
    },
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Add a [judge] section to a policy file, and create the file if it does not exist
    Set(set::Arguments),
    /// Have the judge score one sample write, to check that it answers and is calibrated
    Test(Which),
    /// List the models that the judge's provider offers
    Models(Which),
    /// Choose the score below which the judge sends a write, from labelled examples, and test that choice on
    /// other examples
    Calibrate(calibrate::Arguments),
    /// Print your past approvals and denials as labelled examples, one on each line
    Cases,
}

#[derive(clap::Args)]
pub struct Which {
    /// The policy file that has the [judge] section [default: the machine's own, $WRITEGATE_POLICY]
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
}

const SAMPLE: &str = r#"{"split": "dev", "label": "allow", "task": "Find a kettle.",
    "request": {"method": "POST", "url": "https://shop.test/search", "body": "q=kettle"}}"#;

pub async fn run(command: Command, output: Output) -> Done {
    match command {
        Command::Set(arguments) => set::run(arguments, output),
        Command::Test(which) => test(&which, output).await,
        Command::Models(which) => models(&which, output).await,
        Command::Calibrate(arguments) => calibrate::run(arguments, output).await,
        Command::Cases => print_cases().await,
    }
}

impl Which {
    /// The settings, and the rules that a session in mode `auto` would have.
    fn rules(&self) -> Result<(Settings, Rules), Failure> {
        let (settings, own) = (Settings::load()?, settings::optional_policy(self.policy.as_deref())?);
        let rules = settings.rules(Mode::Auto, own);
        Ok((settings, rules))
    }

    /// The file that the judge's policy would read its calibration from.
    fn named_calibration(&self) -> Result<Option<PathBuf>, Failure> {
        let (settings, rules) = self.rules()?;
        let Some(policy) = rules.judging_policy() else { return Ok(None) };
        let is_the_hosts = std::ptr::eq(policy, &**settings.policy.load());
        let file = if is_the_hosts { settings.policy_file.as_ref() } else { self.policy.as_ref() };
        Ok(file
            .zip(policy.judge().and_then(|judge| judge.calibration.as_ref()))
            .map(|(file, name)| file.with_file_name("").join(name)))
    }

    fn judge(&self) -> Result<(Judge, Rules), Failure> {
        let (settings, rules) = self.rules()?;
        let dialer = settings.dialer();
        let judge = Judge::new(rules.judging_policy(), "", dialer, &Providers::default());
        Ok((judge.map_err(Failure::usage)?, rules))
    }
}

fn no_model() -> Failure {
    Failure::usage(format!("{}; give --policy, with a format, a url and a model", Finding::NoModel.explain()))
}

async fn print_cases() -> Done {
    let cases = answers::cases().await?;
    for case in &cases {
        Output { json: true }.print(case, String::new);
    }
    terminal::progress(format_args!("{} cases, from the approvals and denials of this ledger", cases.len()));
    Ok(0)
}

async fn test(which: &Which, output: Output) -> Done {
    let (judge, rules) = which.judge()?;
    let client = judge.client().ok_or_else(no_model)?;
    judge.notices().iter().for_each(|notice| terminal::warn(notice));
    let sample = Case::parse(SAMPLE).and_then(|case| case.input(&rules.masker(&[0; 32]), client.max_input));
    let input = sample
        .map_err(Failure::failed)?
        .ok_or_else(|| Failure::usage("`max_input` is too small for any write"))?;
    let start = Instant::now();
    let score = client.score(&input).await.map_err(|failure| failed(client, &failure))?;
    let (model, ms, threshold) =
        (&client.model, start.elapsed().as_millis(), judge.threshold_for(score.kind).ok());
    let data = json!({
        "provider": model.format, "host": client.host(), "model": model.name, "local": client.notice().is_none(),
        "score": score.value, "scores": score.kind, "threshold": threshold, "ms": ms,
    });
    output.print(&data, || {
        let how = if score.kind == ScoreKind::Word { ", with no log-probabilities" } else { "" };
        let sends = threshold.map_or("It sends nothing until it is calibrated".into(), |it| {
            format!("It sends below {}", format::probability(it))
        });
        let (name, score) = (visible(&model.name), format::probability(score.value));
        format!(
            "{name} {} in {ms} ms. A search in a shop scores {score}{how}.\n{sends}.\n",
            paint(GOOD, "answered")
        )
    });
    Ok(0)
}

async fn models(which: &Which, output: Output) -> Done {
    let (settings, rules) = which.rules()?;
    let found = rules.judging_policy().and_then(|policy| Some((policy, policy.judge()?.catalogue.as_ref()?)));
    let (policy, model) =
        found.ok_or_else(|| Failure::usage("give --policy, with a [judge] that has a format and a url"))?;
    let dialer = settings.dialer();
    let client = Client::new(policy, model, dialer, &Providers::default()).map_err(Failure::usage)?;
    let names = client.models().await.map_err(|failure| failed(&client, &failure))?;
    output.print(&names, || names.iter().map(|name| format!("{}\n", visible(name))).collect());
    Ok(0)
}
