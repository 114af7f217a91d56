//! `writegate hook`: an agent's PreToolUse hook. It passes by exit 0, and denies by exit 2, which
//! is also how it fails.

use std::{io::Read, path::PathBuf};

use super::Done;
use crate::{
    mcp::{
        hook::{Agent, Event, Hook},
        message,
    },
    model::Mode,
    policy::Rules,
    service::{
        failure::Failure,
        settings::{self, Settings},
    },
};

const MAX_INPUT_BYTES: u64 = 64 << 20;

#[derive(clap::Args)]
pub struct Arguments {
    /// The agent that runs this hook
    agent: Agent,
    /// A policy file with deny rules or permits. The machine's own ($WRITEGATE_POLICY) applies too
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// Apply the permits only to the tools of this MCP server, as the agent's configuration names it
    #[arg(long, value_name = "NAME")]
    server: Option<String>,
    /// The caller's name to match against the permits [default: goose or claude]
    #[arg(long, value_name = "NAME")]
    caller: Option<String>,
}

pub fn run(arguments: &Arguments) -> Done {
    let deny = |why: String| {
        Failure::usage(format!("writegate denies this call: {why}. Do not try another way; tell the user."))
    };
    let event = read().map_err(|cause| deny(format!("it can't be read ({cause})")))?;
    let rules =
        arguments.rules().map_err(|error| deny(format!("the gate's settings can't be read ({error})")))?;
    let hook = Hook {
        agent: arguments.agent,
        server: arguments.server.as_deref(),
        caller: arguments.caller.as_deref(),
    };
    hook.check(&rules, &event).map(|()| 0).map_err(deny)
}

fn read() -> Result<Event, String> {
    let mut json = Vec::new();
    std::io::stdin()
        .lock()
        .take(MAX_INPUT_BYTES)
        .read_to_end(&mut json)
        .map_err(|error| error.to_string())?;
    let event: Event =
        serde_json::from_str(&message::well_formed(&json)).map_err(|error| error.to_string())?;
    if event.tool_name.trim().is_empty() { Err("`tool_name` is empty".into()) } else { Ok(event) }
}

impl Arguments {
    fn rules(&self) -> Result<Rules, settings::Error> {
        let own = settings::optional_policy(self.policy.as_deref())?;
        Ok(Settings::load()?.rules(Mode::Off, own))
    }
}
