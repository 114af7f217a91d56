//! Scores many inputs, and keeps each score in a file, so that none is paid for twice.

use std::{
    collections::{HashMap, HashSet},
    fs::File,
    io::{IsTerminal, Read, Write},
    path::Path,
    time::{Duration, Instant},
};

use futures_util::{StreamExt, stream};
use serde::{Deserialize, Serialize};

use crate::{
    gate::judge::{Client, Score, question},
    model::Finding,
    service::{calibration::failed, failure::Failure},
    ui::terminal,
};

#[derive(Serialize, Deserialize)]
struct Line {
    /// A digest of the format, the model, the prompt's version and the input.
    of: String,
    /// `None` if the model refused, or gave no answer that can be read.
    score: Option<Score>,
}

/// A score for each input, in order. Any failure that is not about one input ends the run.
pub async fn all(
    client: &Client,
    inputs: &[Option<&str>],
    path: &Path,
    at_once: usize,
) -> Result<Vec<Option<Score>>, Failure> {
    let cannot = |error: std::io::Error| Failure::failed(format!("can't use {}: {error}", path.display()));
    let (mut file, mut text) =
        (File::options().read(true).append(true).create(true).open(path).map_err(cannot)?, Vec::new());
    file.read_to_end(&mut text).map_err(cannot)?;
    let lines =
        text.split(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice::<Line>(line).ok());
    let mut known: HashMap<_, _> = lines.map(|line| (line.of, line.score)).collect();
    let name = |input: &str| {
        let whole = serde_json::json!([client.model.format, client.model.name, question::VERSION, input]);
        blake3::hash(whole.to_string().as_bytes()).to_hex().to_string()
    };
    let mut seen = HashSet::new();
    let due: Vec<_> = inputs
        .iter()
        .flatten()
        .filter(|input| !known.contains_key(&name(input)) && seen.insert(**input))
        .collect();
    let mut progress = Progress::new(inputs.len() - due.len(), inputs.len());
    let mut answers =
        stream::iter(due).map(async |input| (input, client.score(input).await)).buffer_unordered(at_once);
    while let Some((input, answer)) = answers.next().await {
        let score = match answer {
            Ok(score) => Some(score),
            Err(failure) if matches!(failure.finding, Finding::Refusal | Finding::Malformed) => None,
            Err(failure) => {
                let message = failed(client, &failure).message;
                return Err(Failure::failed(format!(
                    "{message}. The scores so far are kept: run it again to go on"
                )));
            }
        };
        let line = Line { of: name(input), score };
        // A run that was killed may have left half a line.
        write!(file, "\n{}", serde_json::to_string(&line).unwrap_or_default()).map_err(cannot)?;
        known.insert(line.of, score);
        progress.step();
    }
    Ok(inputs.iter().map(|input| *known.get(&name((*input)?))?).collect())
}

struct Progress {
    before: usize,
    done: usize,
    all: usize,
    start: Instant,
    shown: Instant,
}

impl Progress {
    fn new(before: usize, all: usize) -> Self {
        terminal::progress(format_args!("{all} cases, of which {} are still to be scored", all - before));
        Self { before, done: before, all, start: Instant::now(), shown: Instant::now() }
    }

    fn step(&mut self) {
        self.done += 1;
        let interval = Duration::from_secs(if std::io::stderr().is_terminal() { 2 } else { 15 });
        if self.shown.elapsed() >= interval || self.done == self.all {
            let left = self.start.elapsed().as_secs() * (self.all - self.done) as u64
                / (self.done - self.before) as u64;
            let left = if left > 0 {
                format!(", about {} left", humantime::format_duration(Duration::from_secs(left)))
            } else {
                String::new()
            };
            terminal::progress(format_args!("  scored {} of {}{left}", self.done, self.all));
            self.shown = Instant::now();
        }
    }
}
