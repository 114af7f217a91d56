//! `writegate token`

use http::Method;
use serde_json::{Value, json};

use super::Done;
use crate::{
    service::{daemon::wire::Agent, discovery, notice, settings::Settings},
    ui::{terminal, terminal::Output},
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Create a token for an agent, or for a person who approves writes
    Create(Whose),
    /// Print the token that your commands use: $WRITEGATE_TOKEN, or else this machine's approver token. With
    /// --json, also print the URL of the running gate
    Show,
    /// Revoke every token of an agent, including those of its sessions, or of an approver
    Revoke(Whose),
    /// Print the secret with which a webhook's receiver checks the gate's signature
    Webhook,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub struct Whose {
    /// The agent's name. An agent may open and read sessions and make them stricter, but may never approve a
    /// write or loosen a rule
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// The approver's name. An approver may do all that the console offers, and their decisions are recorded
    /// under this name
    #[arg(long, value_name = "NAME")]
    approver: Option<String>,
}

pub async fn run(command: Command, output: Output) -> Done {
    let client = discovery::any().await?;
    match command {
        Command::Create(Whose { agent, approver }) => {
            let (made, use_it): (Value, _) = match approver {
                Some(name) => (
                    client.post(&discovery::route("approvers", &name, "tokens"), &()).await?,
                    "The approver signs in to the console with this.",
                ),
                None => (
                    client.post("/v1/tokens", &Agent { agent: agent.unwrap_or_default() }).await?,
                    "Give this to the agent as WRITEGATE_TOKEN.",
                ),
            };
            terminal::progress(format!("{use_it} It is not shown again."));
            output.print(&made, || format!("{}\n", made["token"].as_str().unwrap_or_default()))
        }
        Command::Show => {
            let token = discovery::token(&Settings::load()?.home)?;
            let url = discovery::running().await?.map(|gate| gate.url());
            output.print(&json!({"token": token, "url": url}), || format!("{token}\n"))
        }
        Command::Revoke(Whose { agent, approver }) => {
            let route = match approver {
                Some(name) => discovery::route("approvers", &name, "tokens"),
                None => discovery::route("tokens", &agent.unwrap_or_default(), ""),
            };
            let done: Value = client.call(Method::DELETE, &route, &()).await?;
            output.print(&done, || format!("Tokens revoked: {}\n", done["revoked"]))
        }
        Command::Webhook => {
            let secret = notice::spell_secret(&Settings::load()?.webhook_key()?);
            output.print(&json!({"secret": secret}), || format!("{secret}\n"))
        }
    };
    Ok(0)
}
