//! `writegate policy`. Nothing here starts a gate or sends a request.

use std::path::{Path, PathBuf};

use http::{HeaderMap, HeaderName, HeaderValue, Method, header};
use serde_json::{Value, json};

use super::Done;
use crate::{
    model::{Holder, Mode, Verdict, format::visible},
    policy::{
        PRESETS, Policy, Text, advice,
        advice::{Comparison, Replay, Replayed, Treatment},
    },
    service::{failure::Failure, run::report_file, settings, settings::Settings},
    ui::{
        terminal,
        terminal::{BOLD, FAINT, GOOD, Output, STOP, paint},
    },
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Check a policy file for mistakes, and for rules that can never match
    Check {
        /// The policy file, in TOML
        file: PathBuf,
    },
    /// Suggest rules for the requests that a report shows as blocked, as TOML for you to review
    Suggest {
        /// A saved report
        #[arg(default_value = "write-gate.json")]
        report: PathBuf,
    },
    /// Show which requests in a report a policy would decide differently, and exit 1 if there are any
    Test {
        /// The policy file to try
        file: PathBuf,
        /// A saved report
        #[arg(default_value = "write-gate.json")]
        report: PathBuf,
    },
    /// Say which rule decides a request, and why. Nothing is sent
    Explain(Question),
    /// List the built-in presets, which are ready-made sets of rules, or print one
    Presets {
        /// The preset to print
        name: Option<String>,
    },
    /// Print the JSON Schema of a policy, for editors
    Schema,
}

#[derive(clap::Args)]
pub struct Question {
    /// The policy file to apply. The machine's own ($WRITEGATE_POLICY) applies too
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// What to do with a write that no rule of the policy decides
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    mode: Mode,
    /// A header of the request; may be repeated
    #[arg(short = 'H', long = "header", value_name = "NAME: VALUE", value_parser = header)]
    headers: Vec<(HeaderName, HeaderValue)>,
    /// The body of the request. Without a Content-Type header, it counts as JSON if it starts with { or [,
    /// and otherwise as a form
    #[arg(short, long, value_name = "BODY", allow_hyphen_values = true)]
    data: Option<String>,
    /// The request's method, such as POST
    method: Method,
    /// The request's URL. A ws:// or wss:// URL means the request that opens that WebSocket
    url: String,
}

pub fn run(command: Command, output: Output) -> Done {
    match command {
        Command::Check { file } => check(&file, output),
        Command::Suggest { report } => {
            let report = report_file::read(&report)?;
            let suggestions = advice::suggest(report.writes.iter(), &report.doubtful_reads);
            output.print(&suggestions, || suggestions.to_string());
            Ok(0)
        }
        Command::Test { file, report } => test(&file, &report, output),
        Command::Explain(question) => explain(question, output),
        Command::Presets { name } => show_presets(name.as_deref(), output),
        Command::Schema => {
            let schema = advice::schema();
            output.print(&schema, || format!("{schema:#}\n"));
            Ok(0)
        }
    }
}

fn check(file: &Path, output: Output) -> Done {
    let (Text { name, .. }, policy) = settings::load_policy(file)?;
    let (loosening, dead) = (policy.loosening_rules(), policy.dead_rules());
    output.print(&json!({"file": name, "valid": true, "loosening": loosening, "never_match": dead}), || {
        let rules = match loosening.len() {
            0 => "No rule lets a request pass that would otherwise be stopped".into(),
            _ => format!(
                "These rules let requests pass that would otherwise be stopped: {}",
                loosening.join(", ")
            ),
        };
        let dead = dead.iter().map(|dead| {
            format!("{} {}: {}.\n", visible(dead.rule), paint(STOP, "can never match"), visible(&dead.why))
        });
        format!(
            "{} is {}. {}.\n{}",
            visible(&name),
            paint(GOOD, "valid"),
            visible(&rules),
            dead.collect::<String>()
        )
    });
    Ok(0)
}

fn test(file: &Path, report: &Path, output: Output) -> Done {
    let (settings, report) = (Settings::load()?, report_file::read(report)?);
    let own =
        Policy::compile(&settings::read_toml(file)?, &|_| Some("***".into())).map_err(Failure::usage)?;
    let has_secrets = !own.secrets().is_empty();
    let rules = settings.rules(report.mode, own);
    let comparison = advice::compare(report.writes.iter(), &report.doubtful_reads, &rules, has_secrets);
    output.print(&comparison, || compared(&comparison));
    Ok(u8::from(!comparison.changed.is_empty()))
}

fn compared(Comparison { writes, doubtful_reads, changed, unsure }: &Comparison) -> String {
    let entry = |group: &Replayed| {
        let times = if group.count > 1 { format!("  ×{}", group.count) } else { String::new() };
        let outcome = if group.before == group.after {
            format!("still {}", group.after.words())
        } else {
            format!("{} → {}", group.before.words(), paint(STOP, group.after.words()))
        };
        let rule = group.rule.as_deref().map(|rule| format!(", by {}", visible(rule))).unwrap_or_default();
        let doubt =
            group.doubt.map(|doubt| format!("\n  could not be tested fully: {doubt}")).unwrap_or_default();
        format!("{}{times}\n  {outcome}{rule}{doubt}\n\n", paint(BOLD, visible(&group.signature)))
    };
    let count: usize = changed.iter().map(|group| group.count).sum();
    let entries: String = changed.iter().chain(unsure).map(entry).collect();
    let caveat =
        paint(FAINT, "A report lists only the reads that looked like writes, so other reads are not tested.");
    format!("{entries}{count} of {} verdicts would change. {caveat}\n", writes + doubtful_reads)
}

fn explain(question: Question, output: Output) -> Done {
    let settings = Settings::load()?;
    let own = settings::optional_policy(question.policy.as_deref())?;
    let rules = settings.rules(question.mode, own);
    let (mut headers, body) = (HeaderMap::from_iter(question.headers), question.data.unwrap_or_default());
    if !body.is_empty() {
        let is_json = body.trim_start().starts_with(['{', '[']);
        let guess = if is_json { "application/json" } else { "application/x-www-form-urlencoded" };
        headers.entry(header::CONTENT_TYPE).or_insert(HeaderValue::from_static(guess));
    }
    let method = question.method.as_str().to_ascii_uppercase();
    let request = Replay::new(&method, &question.url, headers, body.into()).map_err(Failure::usage)?;
    let decision = request.decide(&rules, Holder::Guard);
    let (outcome, rule) = (Treatment::of(&decision), decision.rule.as_deref());
    let why =
        decision.reason.explain_with(request.request().link().cause().filter(|_| rule.is_none()).as_deref());
    let answer = json!({"verdict": outcome, "reason": decision.reason, "why": why, "rule": rule, "mode": rules.mode()});
    output.print(&answer, || {
        let style = if decision.verdict == Verdict::Block { STOP } else { GOOD };
        let by =
            rule.map_or_else(|| "No rule decides it".into(), |rule| format!("The rule is {}", visible(rule)));
        format!("{}: {why}.\n{by}; the mode is {}.\n", paint(style, outcome.words()), rules.mode())
    });
    if rules.mode() != question.mode {
        terminal::warn(&format!(
            "this host's floor (the loosest mode that its settings allow) raises the mode to {}",
            rules.mode()
        ));
    }
    Ok(0)
}

fn show_presets(name: Option<&str>, output: Output) -> Done {
    let Some(name) = name else {
        // A preset's first line says what it is.
        let about = |text: &'static str| text.lines().next().unwrap_or_default().trim_start_matches("# ");
        let list: Value =
            PRESETS.iter().map(|(name, text)| json!({"name": name, "about": about(text)})).collect();
        output.print(&list, || {
            let lines = PRESETS
                .iter()
                .map(|(name, text)| format!("{}{}\n", paint(BOLD, format!("{name:14}")), about(text)));
            lines.collect::<String>() + "\nName them at the top of a policy: use = [\"graphql\"]\n"
        });
        return Ok(0);
    };
    let &(_, text) = PRESETS.iter().find(|(own, _)| *own == name).ok_or_else(|| {
        let names = PRESETS.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ");
        Failure::usage(format!("there is no preset {name:?}; the presets are {names}"))
    })?;
    output.print(&json!({"name": name, "text": text}), || text.into());
    Ok(0)
}

fn header(text: &str) -> Result<(HeaderName, HeaderValue), String> {
    let parsed = text
        .split_once(':')
        .and_then(|(name, value)| name.trim().parse().ok().zip(value.trim().parse().ok()));
    parsed.ok_or_else(|| "write a header as 'Name: value'".into())
}
