//! `writegate token`

use http::Method;
use serde_json::{Value, json};

use super::Done;
use crate::{
    service::{daemon::wire::Agent, discovery, settings::Settings},
    ui::{terminal, terminal::Output},
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make a token that may open sessions, read them and tighten them, but never loosen
    Create {
        /// The agent's name, as the record and permits know it
        #[arg(long, value_name = "NAME")]
        agent: String,
    },
    /// Print the token that commands use here: $WRITEGATE_TOKEN, or else the approver's. With --json, the
    /// URL of the running gate too
    Show,
    /// Revoke all of an agent's tokens, those of its sessions too
    Revoke {
        /// The agent's name, as the record and permits know it
        #[arg(long, value_name = "NAME")]
        agent: String,
    },
}

pub async fn run(command: Command, output: Output) -> Done {
    let client = discovery::any().await?;
    match command {
        Command::Create { agent } => {
            let made: Value = client.post("/v1/tokens", &Agent { agent }).await?;
            terminal::progress("Give this to the agent as WRITEGATE_TOKEN. It is not shown again.");
            output.print(&made, || format!("{}\n", made["token"].as_str().unwrap_or_default()))
        }
        Command::Show => {
            let token = discovery::token(&Settings::load()?.home)?;
            let url = discovery::running().await?.map(|gate| gate.url());
            output.print(&json!({"token": token, "url": url}), || format!("{token}\n"))
        }
        Command::Revoke { agent } => {
            let done: Value =
                client.call(Method::DELETE, &discovery::route("tokens", &agent, ""), &()).await?;
            output.print(&done, || format!("Tokens revoked: {}\n", done["revoked"]))
        }
    };
    Ok(0)
}
