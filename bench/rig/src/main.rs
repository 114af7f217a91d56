//! Measures intercepting proxies side by side, on loopback. `bench/README.md` gives the method.

mod body;
mod captured;
mod client;
mod cookies;
mod delay;
mod gate;
mod load;
mod machine;
mod memory;
mod meter;
mod options;
mod origin;
mod planned;
mod process;
mod relay;
mod report;
mod saved;
mod scenario;
mod socket;
mod stored;
mod subject;
mod target;
mod trial;

use std::{
    fs,
    process::{Command, ExitCode},
};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};

use crate::{
    options::{Options, Role},
    report::{Report, Row},
    scenario::{Case, Scenario},
    subject::Subject,
};

// One thread each for the load and the origin leaves the most room for the proxy.
#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    run(Options::parse()).await.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}

async fn run(options: Options) -> Result<ExitCode> {
    if let Some(Role::Origin { port, http, ca, kind }) = &options.role {
        return origin::run(*port, *http, ca, *kind).await.map(|never| match never {});
    }
    // Idle connections need many descriptors, here and in the children, which inherit the limit.
    let (_, most) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(Resource::RLIMIT_NOFILE, most, most)?;

    // Dropping `compare` ends its children and removes their folders.
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    tokio::select! {
        result = compare(&options) => result.map(|()| ExitCode::SUCCESS),
        _ = interrupt.recv() => Ok(ExitCode::from(130)),
        _ = terminate.recv() => Ok(ExitCode::from(143)),
    }
}

async fn compare(options: &Options) -> Result<()> {
    let groups = plan(options)?;
    let mut report = Report::new(options)?;
    if groups.iter().flatten().any(|row| row.subject == Subject::Mitmproxy) {
        let mut command = Command::new(&options.mitmdump);
        command.arg("--version");
        report.mitmproxy = process::output(command).await?.split_whitespace().nth(1).map(str::to_owned);
    }
    fs::create_dir_all(&options.out).with_context(|| format!("can't create {}", options.out.display()))?;
    let (mut failures, mut stored, mut saved) = (0, None, None);
    for mut rows in groups {
        let is_stored = rows.iter().any(|row| row.case.scenario == Scenario::Stored);
        if is_stored && stored.is_none() {
            eprintln!("filling a ledger with {} writes", options.stored);
            stored = Some(stored::fill(options).await?);
        }
        let is_saved = rows.iter().any(|row| saved::command(row.case.scenario).is_some());
        if is_saved && saved.is_none() {
            eprintln!("making a report of {} writes", saved::WRITES);
            saved = Some(saved::make(options).await?);
        }
        let prepared = stored.as_ref().filter(|_| is_stored).or(saved.as_ref().filter(|_| is_saved));
        measure(&mut rows, prepared.map(|dir| dir.path()), options).await;
        failures += rows.iter().map(|row| row.errors.len()).sum::<usize>();
        report.add(rows);
        // After each case, so that a run which is cut off keeps what it has.
        for (name, text) in
            [("results.md", report.to_string()), ("results.json", serde_json::to_string_pretty(&report)?)]
        {
            let path = options.out.join(name);
            fs::write(&path, text).with_context(|| format!("can't write {}", path.display()))?;
        }
    }
    print!("{report}");
    eprintln!("wrote results.md and results.json to {}", options.out.display());
    ensure!(failures == 0, "{failures} of the trials failed");
    Ok(())
}

async fn measure(rows: &mut [Row], prepared: Option<&std::path::Path>, options: &Options) {
    for repeat in 0..options.repeats.get() {
        // A different subject goes first each time, so that drift favours none.
        for turn in 0..rows.len() {
            let row = &mut rows[(turn + repeat) % rows.len()];
            eprintln!("[{}/{}] {} {}", repeat + 1, options.repeats, row.case, row.subject);
            match trial::run(row.case, row.subject, prepared, options).await {
                Ok(sample) => row.samples.push(sample),
                Err(error) => {
                    eprintln!("  failed: {error:#}");
                    row.errors.push(format!("{error:#}"));
                }
            }
        }
    }
}

/// For each chosen case, an empty row per subject that takes part in it.
fn plan(options: &Options) -> Result<Vec<Vec<Row>>> {
    let rows = |case: Case| -> Vec<Row> {
        let subjects = options.subjects().filter(|subject| subject.takes_part(case.scenario));
        subjects.map(|subject| Row::new(case, subject)).collect()
    };
    let groups: Vec<_> = options.cases().map(rows).filter(|rows| !rows.is_empty()).collect();
    ensure!(!groups.is_empty(), "none of these proxies takes part in these scenarios");
    for row in groups.iter().flatten() {
        if let Some(program) = row.subject.program(options)? {
            ensure!(program.is_file(), "{} is not at {}; `make` builds it", row.subject, program.display());
            process::drop_from_cache(&program)?;
        }
    }
    Ok(groups)
}
