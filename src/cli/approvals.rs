//! `writegate pending`, `approve`, `deny` and `resolve`

use super::Done;
use crate::{
    model::{Reason, State, Write, format::visible},
    service::{
        daemon::wire::{Decided, Decision, Ids, Resolve, StagedJob},
        discovery,
        failure::Failure,
    },
    ui::{
        terminal,
        terminal::{BAD, FAINT, Output, paint},
    },
};

#[derive(clap::Args)]
pub struct Pending {
    /// List the writes whose outcome is unknown, instead of those that wait for approval
    #[arg(long)]
    unknown: bool,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub struct Which {
    /// The writes' ids, as `writegate pending` shows them
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    /// Decide every write that is waiting in this session now, including those kept by --stage
    #[arg(long, value_name = "ID")]
    session: Option<String>,
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("outcome").required(true))]
pub struct Resolution {
    /// The write's id, as `writegate pending --unknown` shows it
    id: String,
    /// The write took effect on the site
    #[arg(long, group = "outcome")]
    applied: bool,
    /// The write did not take effect
    #[arg(long, group = "outcome")]
    not_applied: bool,
    /// Replace an earlier answer for this write, if that was wrong
    #[arg(long)]
    correct: bool,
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

pub async fn approve(which: Which, output: Output) -> Done {
    decide_each(which, "approve", output).await
}

pub async fn deny(which: Which, output: Output) -> Done {
    decide_each(which, "deny", output).await
}

async fn decide_each(Which { ids, session }: Which, action: &str, output: Output) -> Done {
    let decided: Decided = match (session, &ids[..]) {
        (None, [id]) => return decide(id, action, None, output).await,
        (None, _) => {
            discovery::any().await?.post(&format!("/v1/writes/{action}"), &Ids { ids, state: None }).await?
        }
        (Some(id), _) => {
            if action == "approve" {
                warn_of_changes(&id).await;
            }
            discovery::any().await?.post(&discovery::route("sessions", &id, action), &()).await?
        }
    };
    output.print(&decided, || {
        let line = |result: &Decision| {
            let what = match (&result.write, &result.error) {
                // The same sentence would follow every write of a job, so only the last one gets it.
                (Some(write), _)
                    if write.staged && decided.results.last().is_some_and(|it| it.id != write.id) =>
                {
                    terminal::line(write)
                }
                (Some(write), _) => {
                    format!("{}  {}", terminal::line(write), paint(FAINT, what_follows(write)))
                }
                (_, error) => {
                    let message = error.as_ref().map(|error| visible(&error.message)).unwrap_or_default();
                    format!("{} {message}", paint(BAD, "failed  "))
                }
            };
            format!("{}  {what}\n", visible(&result.id))
        };
        match &decided.results[..] {
            [] => "No write of that session is waiting.\n".into(),
            results => results.iter().map(line).collect(),
        }
    });
    match decided.results.iter().filter(|result| result.error.is_some()).count() {
        0 => Ok(0),
        failed => Err(Failure::failed(format!("could not {action} {failed} of {}", decided.results.len()))),
    }
}

/// Warns of each document that the session's job would overwrite and that has since changed on its site. It
/// is silent if the session has no job, or its gate can't be reached.
async fn warn_of_changes(session: &str) {
    let Ok(gate) = discovery::of_session(session).await else { return };
    let job = gate.post::<StagedJob>(&discovery::route("sessions", session, "job"), &()).await;
    job.iter().flat_map(|job| &job.warnings).for_each(|warning| terminal::warn(warning));
}

pub async fn resolve(Resolution { id, applied, correct, .. }: Resolution, output: Output) -> Done {
    decide(&id, "resolve", Some(Resolve { applied, correct }), output).await
}

async fn decide(id: &str, action: &str, body: Option<Resolve>, output: Output) -> Done {
    let write: Write = discovery::any().await?.post(&discovery::route("writes", id, action), &body).await?;
    output.print(&write, || format!("{}\n{}\n", terminal::line(&write), what_follows(&write)));
    Ok(0)
}

fn what_follows(write: &Write) -> &'static str {
    match (write.state, write.reason) {
        (State::Approved, _) if write.staged => {
            "It will be sent in its turn, once every write of its job has been decided."
        }
        (State::Denied, _) if write.staged && !write.made_up.is_empty() => {
            "It will not be sent, and nor will a write that needs an id from it."
        }
        (State::Approved, _) if write.call.is_some() => {
            "The same call will run once, if it is made again within ten minutes. Tell the agent to go on."
        }
        (State::Resolved, _) if write.call.is_some() && write.applied == Some(true) => {
            "If the same call is made again within the replay window, its caller is told that it took effect."
        }
        (State::Approved, Reason::ApprovedForRetry) => {
            "The client that made it is no longer waiting. The same write will pass once, if it is made again within ten minutes."
        }
        (State::Approved, _) => "The gate now sends it, once.",
        (State::Resolved, _) => "The same write is no longer refused.",
        _ => "It will not be sent.",
    }
}
