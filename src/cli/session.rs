//! `writegate session`

use std::ffi::OsString;

use http::Method;
use serde_json::{Value, json};

use super::{Done, options::SessionOptions};
use crate::{
    browser::Operation,
    model::{Holder, Opened, Outcome, SessionState, View},
    report::Report,
    service::{
        control::Client,
        daemon::wire::{Attach, Close, Collect, Collected, HandOver, HandedOver, Mark, Token},
        discovery,
        failure::Failure,
        run,
    },
    sys::signals::Signals,
    ui::{terminal, terminal::Output},
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Open a session in the daemon
    Open(SessionOptions),
    /// Connect a session to a browser that you started yourself, and check that it uses the gate
    Attach {
        /// The session's id, as `writegate session list` shows it
        id: String,
        /// The browser's DevTools address: its ws:// endpoint, or http://127.0.0.1:PORT
        #[arg(long, value_name = "URL")]
        cdp: String,
    },
    /// List the open sessions, and those that ended most recently
    List,
    /// Run a command in a session, and print the writes that are new since the previous `session do`
    Do {
        /// The session's id, as `writegate session list` shows it
        id: String,
        /// A label for this command's writes in the report
        #[arg(long, value_name = "NAME")]
        mark: Option<String>,
        /// The program to run, and its arguments
        #[arg(last = true, required = true)]
        command: Vec<OsString>,
    },
    /// Label the writes that follow, so that the report shows which action made them
    Mark {
        /// The session's id, as `writegate session list` shows it
        id: String,
        /// The label to show in the report
        name: String,
    },
    /// Let a person use the browser with nothing held or blocked but what the policy forbids, or end that
    #[command(group = clap::ArgGroup::new("holder").required(true))]
    Gate {
        /// The session's id, as `writegate session list` shows it
        id: String,
        /// Hand the browser to a person. Writes are sent unless the policy forbids them, and are still
        /// reported
        #[arg(long, group = "holder")]
        person: bool,
        /// Take the browser back, so that the session's mode decides each write again
        #[arg(long, group = "holder")]
        guard: bool,
        /// With --person: take the browser back automatically after this long [default: 600]
        #[arg(long = "for", value_name = "SECONDS", conflicts_with = "guard")]
        seconds: Option<u32>,
    },
    /// Print a session's report so far
    Report {
        /// The session's id, as `writegate session list` shows it
        id: String,
    },
    /// Close a session, and print its report
    Close {
        /// The session's id, as `writegate session list` shows it
        id: String,
    },
}

/// One session, at its gate.
struct Remote {
    client: Client,
    id: String,
}

impl Remote {
    async fn find(id: String) -> Result<Self, Failure> {
        Ok(Self { client: discovery::of_session(&id).await?, id })
    }

    async fn call<T: serde::de::DeserializeOwned + Send + 'static>(
        &self,
        method: Method,
        action: &str,
        body: &impl serde::Serialize,
    ) -> Result<T, Failure> {
        Ok(self.client.call(method, &discovery::route("sessions", &self.id, action), body).await?)
    }
}

pub async fn run(command: Command, output: Output) -> Done {
    match command {
        Command::Open(options) => {
            let request = options.into_request()?;
            let opened: Opened = discovery::daemon().await?.post("/v1/sessions", &request).await?;
            opened.notices.iter().for_each(|notice| terminal::warn(notice));
            output.print(&opened, || terminal::opened(&opened));
        }
        Command::Attach { id, cdp } => {
            let view: View =
                Remote::find(id).await?.call(Method::POST, "attach", &Attach { cdp, proxy: None }).await?;
            output.print(&view, || {
                format!(
                    "The browser's test write reached the gate, and session {} now watches that browser.\n",
                    view.id
                )
            });
        }
        Command::List => {
            let views: Vec<View> = discovery::any().await?.get("/v1/sessions").await?;
            output.print(&views, || terminal::sessions(&views));
        }
        Command::Do { id, mark, command } => {
            return run_command(&Remote::find(id).await?, mark, &command, output).await;
        }
        Command::Mark { id, name } => {
            let mark: Value =
                Remote::find(id).await?.call(Method::PUT, "mark", &Mark { mark: Some(name) }).await?;
            output.print(&mark, || "Writes from now on carry that label in the report.\n".into());
        }
        Command::Gate { id, person, seconds, .. } => {
            let request = HandOver { holder: if person { Holder::Person } else { Holder::Guard }, seconds };
            let handed: HandedOver = Remote::find(id).await?.call(Method::POST, "gate", &request).await?;
            handed.warnings.iter().for_each(|warning| terminal::warn(warning));
            output.print(&handed, || match request.holder {
                Holder::Person => format!("A person has the browser for {} s, and their writes are sent. Take it back with --guard.\n", request.seconds()),
                Holder::Guard => format!("The gate decides the browser's writes again, in mode {}.\n", handed.session.mode),
            });
        }
        Command::Report { id } => {
            return Ok(print_report(
                &Remote::find(id).await?.call(Method::GET, "report", &()).await?,
                output,
            ));
        }
        Command::Close { id } => {
            return Ok(print_report(
                &Remote::find(id).await?.call(Method::POST, "close", &Close::default()).await?,
                output,
            ));
        }
    }
    Ok(0)
}

fn print_report(report: &Report, output: Output) -> u8 {
    output.report(report, None);
    if report.outcome == Outcome::WriteGateLost { report.outcome.exit_code() } else { 0 }
}

async fn run_command(remote: &Remote, mark: Option<String>, command: &[OsString], output: Output) -> Done {
    let session: View = remote.call(Method::GET, "", &()).await?;
    if session.state == SessionState::WriteGateLost {
        return Err(Failure {
            code: Outcome::WriteGateLost.exit_code(),
            message: format!(
                "session {} has lost its gate, so nothing more can run in it; open another",
                session.id
            ),
        });
    }
    let Token { token } = remote.call(Method::POST, "tokens", &()).await?;
    let _: Mark = remote.call(Method::PUT, "mark", &Mark { mark }).await?;
    let mut signals = Signals::catch().map_err(Failure::failed)?;
    let mut operation = Operation::start(
        &command[0],
        &command[1..],
        &run::connection(session, token, remote.client.url()),
        output.json,
        None,
    )?;
    let ended = tokio::select! {
        status = operation.wait() => Ok(status.map_err(Failure::failed)?),
        code = signals.next() => Err(code),
    };
    operation.end().await;

    // The gate may have died meanwhile, and then the ledger answers.
    let remote = Remote::find(remote.id.clone()).await?;
    let Collected { writes, session, .. } =
        remote.call(Method::POST, "collect", &Collect { settle: true, ..Collect::default() }).await?;
    let _ = remote.call::<Mark>(Method::PUT, "mark", &Mark::default()).await;
    let writes = writes.to_vec();
    output.print(&json!({"writes": writes}), || terminal::writes(&writes));
    let outcome = run::outcome_of_action(ended.is_ok_and(|status| !status.success()), &writes, session.state);
    Ok(ended.err().unwrap_or(outcome.exit_code()))
}
