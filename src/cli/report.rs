//! `writegate report`

use std::{
    collections::BTreeMap,
    fmt::{self, Display},
    fs::File,
    io::{BufWriter, Write},
    path::PathBuf,
};

use serde::{Serialize, Serializer};
use serde_json::json;

use super::Done;
use crate::{
    model::format::visible,
    service::{failure::Failure, run::report_file},
    sys::platform,
    ui::{html, junit, markdown, terminal::Output},
};

#[derive(clap::Args)]
pub struct Arguments {
    /// A saved report, such as write-gate.json
    file: PathBuf,
    /// Print the report as one self-contained HTML page
    #[arg(long, group = "format")]
    html: bool,
    /// Print JUnit XML, with a test case for each command that was run and for each write other than sign-ins
    /// and noise
    #[arg(long, group = "format")]
    junit: bool,
    /// Print a Markdown summary that fits in a comment on a pull request
    #[arg(long, group = "format")]
    markdown: bool,
    /// Save the HTML, XML or Markdown in this file, instead of printing it
    #[arg(long, value_name = "FILE", requires = "format")]
    out: Option<PathBuf>,
}

/// A JSON string that is never whole in memory.
struct AsString<'a>(&'a dyn Display);

impl Serialize for AsString<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self.0)
    }
}

pub fn run(arguments: Arguments, output: Output) -> Done {
    let report = report_file::read(&arguments.file)?;
    let (key, noun, text): (_, _, &dyn Display) = match arguments {
        Arguments { html: true, .. } => {
            ("html", "page", &fmt::from_fn(|f| writeln!(f, "{}", html::report(&report))))
        }
        Arguments { junit: true, .. } => ("junit", "XML", &junit::report(&report)),
        Arguments { markdown: true, .. } => ("markdown", "summary", &markdown::report(&report)),
        _ => {
            output.report(&report, None);
            return Ok(0);
        }
    };
    let Some(path) = arguments.out else {
        output.stream(&BTreeMap::from([(key, AsString(text))]), || text);
        return Ok(0);
    };
    let name = path.to_string_lossy();
    if platform::is_same_file(&path, &arguments.file) {
        return Err(Failure::usage(format!("the {noun} would overwrite the report {name}")));
    }
    let saved =
        File::create(&path).map(BufWriter::new).and_then(|mut file| write!(file, "{text}").and(file.flush()));
    saved.map_err(|error| Failure::failed(format!("can't write {name}: {error}")))?;
    output.print(&json!({"path": name}), || format!("The {noun} is in {}\n", visible(&name)));
    Ok(0)
}
