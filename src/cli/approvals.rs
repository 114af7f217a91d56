//! `writegate pending`, `approve`, `deny` and `resolve`

use super::Done;
use crate::{
    model::{Reason, State, Write},
    service::{daemon::wire::Resolve, discovery},
    ui::{terminal, terminal::Output},
};

#[derive(clap::Args)]
pub struct Pending {
    /// List the writes whose outcome is unknown instead
    #[arg(long)]
    unknown: bool,
}

#[derive(clap::Args)]
pub struct One {
    /// The write's id, as `writegate pending` shows it
    id: String,
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("outcome").required(true))]
pub struct Resolution {
    /// The write's id, as `writegate pending --unknown` shows it
    id: String,
    /// It took effect
    #[arg(long, group = "outcome")]
    applied: bool,
    /// It did not
    #[arg(long, group = "outcome")]
    not_applied: bool,
}

pub async fn pending(Pending { unknown }: Pending, output: Output) -> Done {
    let writes: Vec<Write> =
        discovery::any().await?.get(if unknown { "/v1/unknown" } else { "/v1/pending" }).await?;
    output.print(&writes, || match (&writes[..], unknown) {
        ([], false) => "No write is waiting.\n".into(),
        ([], true) => "No write has an unknown outcome.\n".into(),
        _ => writes.iter().map(|write| terminal::question(write) + "\n").collect::<Vec<_>>().join("\n"),
    });
    Ok(0)
}

pub async fn approve(One { id }: One, output: Output) -> Done {
    decide(&id, "approve", None, output).await
}

pub async fn deny(One { id }: One, output: Output) -> Done {
    decide(&id, "deny", None, output).await
}

pub async fn resolve(Resolution { id, applied, .. }: Resolution, output: Output) -> Done {
    decide(&id, "resolve", Some(Resolve { applied }), output).await
}

async fn decide(id: &str, action: &str, body: Option<Resolve>, output: Output) -> Done {
    let write: Write = discovery::any().await?.post(&discovery::route("writes", id, action), &body).await?;
    let next = match (write.state, write.reason) {
        (State::Approved, _) if write.call.is_some() => {
            "The same call will run once, if it is made again within ten minutes. Tell the agent to go on."
        }
        (State::Resolved, _) if write.call.is_some() && write.applied == Some(true) => {
            "Within its replay window, the same call is told that it took effect."
        }
        (State::Approved, Reason::ApprovedForRetry) => {
            "Its client has gone. The same write will pass once, if it is made again within ten minutes."
        }
        (State::Approved, _) => "Its gate now sends it, once.",
        (State::Resolved, _) => "The same write is no longer refused.",
        _ => "It will not be sent.",
    };
    output.print(&write, || format!("{}\n{next}\n", terminal::line(&write)));
    Ok(0)
}
