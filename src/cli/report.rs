//! `writegate report`

use std::{fs, path::PathBuf};

use serde_json::json;

use super::Done;
use crate::{
    model::format::visible,
    service::{failure::Failure, run::report_file},
    ui::{html, terminal::Output},
};

#[derive(clap::Args)]
pub struct Arguments {
    /// A saved report, such as write-gate.json
    file: PathBuf,
    /// Print one self-contained page to share
    #[arg(long)]
    html: bool,
    /// Save the page here instead
    #[arg(long, value_name = "FILE", requires = "html")]
    out: Option<PathBuf>,
}

pub fn run(arguments: Arguments, output: Output) -> Done {
    let report = report_file::read(&arguments.file)?;
    if !arguments.html {
        output.report(&report, None);
        return Ok(0);
    }
    let page = html::report(&report) + "\n";
    let Some(path) = arguments.out else {
        output.print(&json!({"html": page}), || page.clone());
        return Ok(0);
    };
    let name = path.to_string_lossy();
    if report_file::is_same_file(&path, &arguments.file) {
        return Err(Failure::usage(format!("the page would overwrite the report {name}")));
    }
    fs::write(&path, page).map_err(|error| Failure::failed(format!("can't write {name}: {error}")))?;
    output.print(&json!({"path": name}), || format!("The page is in {}\n", visible(&name)));
    Ok(0)
}
