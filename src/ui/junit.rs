//! A report as JUnit XML, which CI systems show as a list of passed and failed cases.

use super::html::Text;
use crate::{
    model::{Mode, Outcome, State, Write},
    report::Report,
};

#[derive(Default)]
struct Suite {
    xml: String,
    cases: usize,
    failures: usize,
    skipped: usize,
}

enum Verdict {
    Passed,
    Failed(String),
    Skipped,
}

impl Suite {
    fn add(&mut self, class: &str, name: &str, verdict: Verdict, output: &str) {
        self.cases += 1;
        self.xml += &format!(r#"    <testcase classname="{}" name="{}">"#, xml(class), xml(name));
        match verdict {
            Verdict::Passed => {}
            Verdict::Failed(why) => {
                self.failures += 1;
                self.xml += &format!(r#"<failure message="{}"/>"#, xml(&why));
            }
            Verdict::Skipped => {
                self.skipped += 1;
                self.xml += "<skipped/>";
            }
        }
        if !output.is_empty() {
            self.xml += &format!("<system-out>{}</system-out>", xml(output));
        }
        self.xml += "</testcase>\n";
    }
}

pub fn report(report: &Report) -> String {
    let mut suite = Suite::default();
    let verdict =
        |has_failed: bool, why: &str| if has_failed { Verdict::Failed(why.into()) } else { Verdict::Passed };
    let is_lost = report.outcome == Outcome::WriteGateLost;
    suite.add("writegate", "the gate held", verdict(is_lost, &report.summary), &report.summary);
    let notes = report.coverage.notes.join("\n");
    suite.add("writegate", "the coverage is complete", verdict(!report.coverage.complete, &notes), "");
    for operation in &report.operations {
        let why = operation
            .exit_code
            .map_or("it did not run to its end".into(), |code| format!("exit code {code}"));
        suite.add("operations", &operation.name, verdict(operation.exit_code != Some(0), &why), "");
    }
    report.not_run.iter().for_each(|name| suite.add("operations", name, Verdict::Skipped, ""));
    let mut number = 0;
    report.writes.for_each(|write| {
        if write.is_work() && write.retry_of.is_none() {
            number += 1;
            // The number keeps two equal writes from being shown as one case.
            let (name, state) = (format!("{number}. {}", write.request.place()), standing(&write));
            let fields = write.request.shown_fields();
            let lines = fields.iter().map(|field| format!("\n{} = {}", field.name, field.value));
            let output = format!("{state}\n{}{}", write.request.url, lines.collect::<String>());
            let failed = !went_as_meant(&write, report.mode);
            suite.add(write.mark.as_deref().unwrap_or("writes"), &name, verdict(failed, &state), &output);
        }
    });
    let Suite { xml, cases, failures, skipped } = suite;
    let counts =
        format!(r#"name="writegate" tests="{cases}" failures="{failures}" errors="0" skipped="{skipped}""#);
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {counts}>\n  <testsuite {counts}>\n{xml}  </testsuite>\n</testsuites>\n"
    )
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
