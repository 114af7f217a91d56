//! `writegate hook`: an agent's PreToolUse hook. It passes by exit 0, and denies by exit 2, which
//! is also how it fails.

use std::{io::Read, path::PathBuf};

use serde::Deserialize;

use super::{Done, Failure};
use crate::{
    model::{Holder, Mode, Reason},
    policy::{self, Rules, ToolCall},
    settings::{self, Settings},
    tool,
};

const LARGEST_INPUT: u64 = 64 << 20;
/// Stands between a server's name and its tool's.
const JOINT: &str = "__";

#[derive(clap::Args)]
pub struct Arguments {
    agent: Agent,
    /// A policy with deny rules or permits; the host's applies too
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// Apply the permits to this MCP server's tools alone
    #[arg(long, value_name = "NAME")]
    server: Option<String>,
    /// The caller that permits are to take it for [default: the agent's name]
    #[arg(long, value_name = "NAME")]
    caller: Option<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Agent {
    Goose,
    Claude,
}

impl Agent {
    /// A server's configured name, as this agent writes it in the names of its tools.
    fn spell(self, server: &str) -> String {
        let server = match self {
            Self::Goose => server.replace(char::is_whitespace, "").to_ascii_lowercase(),
            Self::Claude => server.into(),
        };
        server.replace(|it: char| !it.is_ascii_alphanumeric() && it != '-', "_")
    }
}

#[derive(Deserialize)]
struct Event {
    tool_name: String,
    tool_input: policy::Arguments,
}

pub fn run(arguments: &Arguments) -> Done {
    let deny = |why: String| {
        Failure::usage(format!("writegate denies this call: {why}. Do not try another way; tell the user."))
    };
    let event = read().map_err(|cause| deny(format!("it can't be read ({cause})")))?;
    let rules =
        arguments.rules().map_err(|error| deny(format!("the gate's settings can't be read ({error})")))?;
    arguments.check(&rules, &event).map(|()| 0).map_err(deny)
}

fn read() -> Result<Event, String> {
    let event: Event = serde_json::from_reader(std::io::stdin().lock().take(LARGEST_INPUT))
        .map_err(|error| error.to_string())?;
    if event.tool_name.trim().is_empty() { Err("`tool_name` is empty".into()) } else { Ok(event) }
}

impl Arguments {
    fn rules(&self) -> Result<Rules, settings::Error> {
        let own = self.policy.as_deref().map(settings::load_policy).transpose()?;
        Ok(Settings::load()?.rules(Mode::Off, own.map(|(_, policy)| policy).unwrap_or_default()))
    }

    fn check(
        &self,
        rules: &Rules,
        Event { tool_name: name, tool_input: input }: &Event,
    ) -> Result<(), String> {
        // A server's name may hold the joint too, so a deny rule sees the name from each of them on.
        // They overlap where that name ends in `_`.
        let tails = name.char_indices().filter_map(|(at, _)| name[at..].strip_prefix(JOINT));
        for name in [&**name].into_iter().chain(tails) {
            let decision = rules.decide(&ToolCall::new("", name, Some(input)).request(), Holder::Guard);
            if decision.reason == Reason::DenyRule {
                return Err(decision.reason.explain_with(decision.rule.as_deref()));
            }
        }
        let (own_name, prefix) = match self.agent {
            Agent::Goose => ("goose", ""),
            Agent::Claude => ("claude", "mcp__"),
        };
        let tool = name.strip_prefix(prefix).and_then(|rest| match &self.server {
            Some(server) => rest.strip_prefix(&self.agent.spell(server))?.strip_prefix(JOINT),
            None => Some(rest.split_once(JOINT)?.1),
        });
        let Some(tool) = tool else { return Ok(()) };
        tool::check(rules, self.caller.as_deref().unwrap_or(own_name), tool, input).map(drop).map_err(
            |(decision, cause)| decision.reason.explain_with(cause.as_deref().or(decision.rule.as_deref())),
        )
    }
}
