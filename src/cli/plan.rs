//! `writegate plan`

use std::{
    collections::{BTreeSet, HashMap},
    path::{Path, PathBuf},
};

use serde::Serialize;
use serde_json::json;

use super::Done;
use crate::{
    model::{Write, format::visible},
    plan,
    service::{failure::Failure, run::report_file},
    ui::{table, table::Outlier, terminal, terminal::Output},
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print every write in a plan, with its URL and values
    Show {
        /// A rehearsal's report, such as write-gate.json
        plan: PathBuf,
    },
    /// Remove writes from a plan's file, along with any that need an id from their answers
    Drop {
        /// A rehearsal's report, such as write-gate.json
        plan: PathBuf,
        /// The ids of the writes to remove, as `writegate plan show` prints them
        #[arg(value_name = "ID", required = true)]
        ids: Vec<String>,
    },
    /// Compare a plan with a second rehearsal, and edit the plan so that the timestamps and random ids that
    /// differ may take any value
    Learn {
        /// A rehearsal's report, such as write-gate.json
        plan: PathBuf,
        /// The report of a second rehearsal of the same commands
        other: PathBuf,
    },
}

pub fn run(command: Command, output: Output) -> Done {
    match command {
        Command::Show { plan } => show(&plan, output),
        Command::Drop { plan, ids } => drop_points(&plan, &BTreeSet::from_iter(ids), output),
        Command::Learn { plan, other } => learn(&plan, &other, output),
    }
}

#[derive(Serialize)]
struct Shown<'a> {
    /// Whether every point is bound to a user.
    bound: bool,
    points: Vec<ShownPoint<'a>>,
}

#[derive(Serialize)]
struct ShownPoint<'a> {
    #[serde(flatten)]
    write: &'a Write,
    outliers: &'a [Outlier],
}

fn show(path: &Path, output: Output) -> Done {
    let report = report_file::read_plan(path)?;
    let points = plan::points(&report);
    let tables = table::tables(&points);
    let rows = tables.iter().flat_map(|table| &table.rows);
    let outliers: HashMap<_, _> = rows.map(|row| (&row.write.id, &row.outliers[..])).collect();
    let shown = Shown {
        bound: !points.is_empty() && points.iter().all(|point| point.user.is_some()),
        points: points.iter().map(|write| ShownPoint { write, outliers: outliers[&write.id] }).collect(),
    };
    output.print(&shown, || terminal::plan(&points, &tables));
    report.coverage.notes.iter().for_each(|note| terminal::warn(note));
    Ok(0)
}

fn drop_points(path: &Path, ids: &BTreeSet<String>, output: Output) -> Done {
    let (before, gone) = report_file::edit(path, |report| {
        let before = plan::points(report);
        let known: BTreeSet<_> = before.iter().map(|point| point.id.clone()).collect();
        let unknown: Vec<_> = ids.difference(&known).map(|id| format!("{id:?}")).collect();
        if !unknown.is_empty() {
            return Err(Failure::usage(format!(
                "{} has no point {}, so nothing was dropped; `writegate plan show` lists its points",
                path.display(),
                unknown.join(" or ")
            )));
        }
        Ok((before, plan::rewrite(report, |point| (!ids.contains(&point.id)).then_some(point))))
    })?;
    let left = before.len() - gone.len();
    output.print(&json!({"dropped": gone, "left": left}), || {
        let gone: BTreeSet<_> = gone.iter().collect();
        let lines = before.iter().filter(|point| gone.contains(&point.id)).map(|point| {
            let why = match point.needs.iter().any(|need| gone.contains(&need.from)) {
                _ if ids.contains(&point.id) => "",
                true => ", which needs an id from a dropped point",
                false => ", which only repeats a dropped point",
            };
            let line = format!("dropped {} {} {}{why}", point.id, point.request.method, point.request.url);
            format!("{}\n", visible(&line))
        });
        format!(
            "{}{left} {} left.\n",
            lines.collect::<String>(),
            if left == 1 { "point is" } else { "points are" }
        )
    });
    Ok(0)
}

fn learn(path: &Path, other_path: &Path, output: Output) -> Done {
    let other = report_file::read_plan(other_path)?;
    let learnt = report_file::edit(path, |report| {
        if report.session == other.session {
            return Err(Failure::usage(format!(
                "{} and {} are reports of the same run; rehearse again with another --report, and compare those",
                path.display(),
                other_path.display()
            )));
        }
        let mut points = plan::points(report);
        let learnt = plan::learn(&mut points, &plan::points(&other));
        let mut by_id: HashMap<_, _> = points.into_iter().map(|point| (point.id.clone(), point)).collect();
        plan::rewrite(report, |point| by_id.remove(&point.id));
        Ok(learnt)
    })?;
    output.print(&learnt, || describe(&learnt));
    Ok(0)
}

fn describe(learnt: &plan::Learnt) -> String {
    if learnt.points.is_empty() {
        return "The two rehearsals differ in nothing but tokens, so the plan is as it was.\n".into();
    }
    let mut lines = Vec::new();
    for lesson in &learnt.points {
        lines.push(format!("{} {}", lesson.point, lesson.place));
        lines.extend(lesson.varies.iter().map(|name| format!("  may now vary: {name}")));
        lines.extend(
            lesson.differs.iter().map(|what| format!("  not learnt, since it may be real data: {what}")),
        );
    }
    if learnt.points.iter().any(|lesson| !lesson.differs.is_empty()) {
        lines.push(String::new());
        lines.push("A point that was not learnt will ask when it differs. To let a value vary, name it in a [[vary]] rule.".into());
    }
    if !learnt.rules.is_empty() {
        lines.extend([
            String::new(),
            "To keep this for later plans, add to your policy:".into(),
            String::new(),
        ]);
        lines.extend(learnt.rules.lines().map(str::to_owned));
    }
    lines.iter().map(|line| format!("{}\n", visible(line))).collect()
}
