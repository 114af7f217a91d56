//! An agent's PreToolUse hook: the deny rules and permits, applied to a call that the gate does not carry.

use serde::Deserialize;

use super::tool;
use crate::policy::{self, Rules};

/// Stands between a server's name and its tool's.
const SEPARATOR: &str = "__";

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Agent {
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
pub struct Event {
    pub tool_name: String,
    /// Goose leaves it out of a call that has no arguments.
    tool_input: Option<policy::Arguments>,
}

pub struct Hook<'a> {
    pub agent: Agent,
    /// The one MCP server whose tools the permits are for.
    pub server: Option<&'a str>,
    pub caller: Option<&'a str>,
}

impl Hook<'_> {
    /// An error says why the call is denied.
    pub fn check(&self, rules: &Rules, event: &Event) -> Result<(), String> {
        let none = policy::Arguments::new();
        let (name, input) = (&event.tool_name, event.tool_input.as_ref().unwrap_or(&none));
        // A server's name may contain the separator, so deny rules see every suffix that follows one.
        let suffixes = name.char_indices().filter_map(|(at, _)| name[at..].strip_prefix(SEPARATOR));
        for name in [&**name].into_iter().chain(suffixes) {
            tool::check_deny_rules(rules, name, input).map_err(|denial| denial.to_string())?;
        }
        let (own_name, prefix) = match self.agent {
            Agent::Goose => ("goose", ""),
            Agent::Claude => ("claude", "mcp__"),
        };
        let tool = name.strip_prefix(prefix).and_then(|rest| match self.server {
            Some(server) => rest.strip_prefix(&self.agent.spell(server))?.strip_prefix(SEPARATOR),
            None => Some(rest.split_once(SEPARATOR)?.1),
        });
        let Some(tool) = tool else { return Ok(()) };
        let permitted = tool::check(rules, self.caller.unwrap_or(own_name), tool, input);
        permitted.map(drop).map_err(|denial| denial.to_string())
    }
}
