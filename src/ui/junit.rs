//! A report as JUnit XML, which CI systems show as a list of passed and failed cases.

use std::fmt::{self, Display};

use super::html::Text;
use crate::{
    model::{Mode, Outcome, State, Write},
    report::Report,
};

struct Case {
    class: String,
    name: String,
    verdict: Verdict,
    output: String,
}

enum Verdict {
    Passed,
    Failed(String),
    Skipped,
}

impl Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, r#"    <testcase classname="{}" name="{}">"#, xml(&self.class), xml(&self.name))?;
        match &self.verdict {
            Verdict::Passed => {}
            Verdict::Failed(why) => write!(f, r#"<failure message="{}"/>"#, xml(why))?,
            Verdict::Skipped => f.write_str("<skipped/>")?,
        }
        if !self.output.is_empty() {
            write!(f, "<system-out>{}</system-out>", xml(&self.output))?;
        }
        f.write_str("</testcase>\n")
    }
}

pub fn report(report: &Report) -> impl Display {
    let (mut all, mut failures, mut skipped) = (0, 0, 0);
    for Case { verdict, .. } in cases(report) {
        all += 1;
        failures += usize::from(matches!(verdict, Verdict::Failed(_)));
        skipped += usize::from(matches!(verdict, Verdict::Skipped));
    }
    let counts =
        format!(r#"name="writegate" tests="{all}" failures="{failures}" errors="0" skipped="{skipped}""#);
    fmt::from_fn(move |f| {
        writeln!(
            f,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {counts}>\n  <testsuite {counts}>"
        )?;
        cases(report).try_for_each(|case| case.fmt(f))?;
        f.write_str("  </testsuite>\n</testsuites>\n")
    })
}

fn cases(report: &Report) -> impl Iterator<Item = Case> {
    let case = |class: &str, name: &str, verdict, output: &str| Case {
        class: class.into(),
        name: name.into(),
        verdict,
        output: output.into(),
    };
    let verdict =
        |has_failed: bool, why: &str| if has_failed { Verdict::Failed(why.into()) } else { Verdict::Passed };
    let (is_lost, notes) = (report.outcome == Outcome::WriteGateLost, report.coverage.notes.join("\n"));
    let own = [
        case("writegate", "the gate held", verdict(is_lost, &report.summary), &report.summary),
        case("writegate", "the coverage is complete", verdict(!report.coverage.complete, &notes), ""),
    ];
    let operations = report.operations.iter().map(move |operation| {
        let why = operation
            .exit_code
            .map_or("it did not run to its end".into(), |code| format!("exit code {code}"));
        case("operations", &operation.name, verdict(operation.exit_code != Some(0), &why), "")
    });
    let not_run = report.not_run.iter().map(move |name| case("operations", name, Verdict::Skipped, ""));
    let work = report.writes.iter().filter(|write| write.is_work() && write.retry_of.is_none());
    let writes = work.zip(1..).map(move |(write, number)| {
        // The number keeps two equal writes from being shown as one case.
        let (name, state) = (format!("{number}. {}", write.request.place()), standing(&write));
        let fields = write.request.shown_fields();
        let lines = fields.iter().map(|field| format!("\n{} = {}", field.name, field.value));
        let output = format!("{state}\n{}{}", write.request.url, lines.collect::<String>());
        let failed = !went_as_meant(&write, report.mode);
        case(write.mark.as_deref().unwrap_or("writes"), &name, verdict(failed, &state), &output)
    });
    own.into_iter().chain(operations).chain(not_run).chain(writes)
}

/// A rehearsal is meant to block its writes, and any other mode to send them.
fn went_as_meant(write: &Write, mode: Mode) -> bool {
    match write.state {
        State::Blocked => mode == Mode::Rehearse,
        State::Replayed => true,
        State::Unseen => false,
        _ => write.took_effect() && !write.was_refused() && write.status < Some(400),
    }
}

fn standing(write: &Write) -> String {
    let status = write.status.map(|status| format!(", answered {status}")).unwrap_or_default();
    format!("{}{status}: {}", write.state, write.why())
}

/// XML forbids two characters beside the control ones, which [`Text`] spells out.
fn xml(text: &str) -> String {
    Text(&text.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")).to_string()
}
