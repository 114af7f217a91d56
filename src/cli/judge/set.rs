//! `writegate judge set`

use std::{fs::File, path::PathBuf};

use serde_json::json;

use crate::{
    cli::Done,
    model::format::{quoted, visible},
    policy::Text,
    service::{failure::Failure, run::rule_file, settings},
    sys::home,
    ui::terminal::Output,
};

#[derive(clap::Args)]
pub struct Arguments {
    /// The policy file to add the [judge] section to
    #[arg(long, value_name = "FILE")]
    policy: PathBuf,
    /// The kind of API that the model's provider offers
    #[arg(long, value_parser = ["openai-decisions", "openrouter-decisions", "openai-chat", "ollama"])]
    format: String,
    /// The base URL of that API
    #[arg(long)]
    url: String,
    /// The model's name, as the provider spells it
    #[arg(long, value_name = "NAME")]
    model: String,
    /// The environment variable that holds the API key, if the provider needs one
    #[arg(long, value_name = "NAME")]
    key_env: Option<String>,
}

pub fn run(Arguments { policy, format, url, model, key_env }: Arguments, output: Output) -> Done {
    let name = policy.to_string_lossy();
    if policy.exists() && settings::load_policy(&policy)?.1.judge().is_some() {
        return Err(Failure::usage(format!("{name} has a [judge] already; change it there")));
    }
    let calibration = format!("{}.judge.json", policy.file_stem().unwrap_or_default().display());
    let keys = [
        ("format", Some(format)),
        ("url", Some(url)),
        ("model", Some(model)),
        ("key_env", key_env),
        ("calibration", Some(calibration)),
    ];
    let lines =
        keys.into_iter().filter_map(|(key, value)| Some(format!("\n{key} = {}", toml::Value::from(value?))));
    let table = format!("[judge]{}", String::from_iter(lines));
    settings::compile_policy(&Text::new(&name, &table))?;
    File::options().append(true).create(true).open(&policy).map_err(home::at(&policy))?;
    rule_file::append(&policy, &table).map_err(Failure::failed)?;
    output.print(&json!({"policy": name}), || {
        let next = format!("writegate judge calibrate --policy {} --from-ledger", quoted(&name));
        format!("Added [judge] to {}. It sends nothing until you run `{}`.\n", visible(&name), visible(&next))
    });
    Ok(0)
}
