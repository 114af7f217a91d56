//! `writegate serve`

use std::{net::SocketAddr, path::PathBuf};

use serde_json::json;

use super::{Done, options};
use crate::{
    credentials::Loaded,
    model::Mode,
    service::{
        control,
        control::Caller,
        daemon::wire::Open,
        discovery,
        failure::Failure,
        settings::{Settings, address},
    },
    sys::signals::{Reload, Signals},
    ui::{
        terminal,
        terminal::{BOLD, Output, paint},
    },
};

#[derive(clap::Args)]
pub struct Arguments {
    /// The loopback address of the control API. With port 0, it takes its last port if that is free
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:0", value_parser = address)]
    listen: SocketAddr,
    /// Also open a session with its proxy at this address, which any number of browsers may share
    #[arg(long, value_name = "ADDR", value_parser = address)]
    proxy: Option<SocketAddr>,
    /// The mode of the --proxy session [default: rehearse]
    #[arg(long, value_enum, requires = "proxy", ignore_case = true)]
    mode: Option<Mode>,
    /// The policy file of the --proxy session
    #[arg(long, value_name = "FILE", requires = "proxy")]
    policy: Option<PathBuf>,
}

pub async fn run(arguments: Arguments, output: Output) -> Done {
    let settings = Settings::load()?;
    let standing = Open {
        mode: arguments.mode.unwrap_or_default(),
        no_browser: true,
        listen: arguments.proxy,
        ..options::with_policy(arguments.policy.as_deref())?
    };
    // Each session loads them anew, but a mistake should show now.
    Loaded::of(&settings.policy.load()).map_err(Failure::usage)?;
    settings.unused_proxy().inspect(|unused| terminal::warn(unused));
    let token = discovery::token(&settings.home)?;
    if arguments.proxy.is_some_and(|proxy| !proxy.ip().is_loopback()) {
        terminal::warn("the proxy asks for no password, and whoever can reach its address can use it");
    }
    let (mut signals, mut reload) =
        (Signals::catch().map_err(Failure::failed)?, Reload::catch().map_err(Failure::failed)?);
    let server = control::Server::start(settings, arguments.listen, true).await?;
    let (daemon, address) = (&server.daemon, server.address);
    let served = async {
        let session = match arguments.proxy {
            Some(_) => {
                Some(control::open_as(daemon.clone(), Caller::with(daemon, &token).await?, standing).await?)
            }
            None => None,
        };
        session.iter().flat_map(|opened| &opened.notices).for_each(|notice| terminal::warn(notice));
        let url = format!("http://{address}");
        output.print(&json!({"url": url, "session": session}), || {
            let rest = session
                .as_ref()
                .map_or_else(|| "Open a session with `writegate session open`.\n".into(), terminal::opened);
            let remote = daemon.settings.remote_console.iter();
            let remote: String = remote
                .map(|it| format!("Named approvers reach it at {}, by way of {}\n", it.url, it.listen))
                .collect();
            format!("{} is ready. Its control API is at {url}\n{remote}\n{rest}", paint(BOLD, "writegate"))
        });
        loop {
            tokio::select! {
                _ = signals.next() => return Ok(0),
                () = reload.next() => daemon.reload_policy(),
            }
        }
    };
    let done = served.await;
    server.shut_down().await;
    done
}
