//! `writegate mcp`

use std::{
    ffi::OsString,
    net::{Ipv4Addr, SocketAddr},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use serde_json::json;
use tokio::net::TcpListener;

use super::{Done, options};
use crate::{
    browser::Environment,
    mcp::{Adapter, Elicitation, Server, Upstream, front, tool::Tools},
    model::Mode,
    policy::Policy,
    service::{
        browser_server::BrowserNotices,
        control,
        control::Caller,
        daemon::{Daemon, wire::Open},
        discovery,
        failure::Failure,
        run,
        settings::{Settings, address},
    },
    sys::{net, signals::Signals},
    ui::{
        terminal,
        terminal::{BOLD, FAINT, Feed, Output, STOP, paint},
    },
};

#[derive(clap::Args)]
pub struct Arguments {
    /// What to do with a write that no rule of the policy decides
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    mode: Mode,
    /// Answer each blocked call with a made-up result, so that the agent goes on and you see its later calls
    #[arg(long)]
    simulate: bool,
    /// Use this for a server that drives a browser. Its tool calls pass, and the gate decides the browser's
    /// writes instead. Each tool result tells the agent which writes were not sent
    #[arg(long)]
    browser: bool,
    /// With --browser and --mode ask: answer each write with a made-up success and keep it, until `writegate
    /// approve --session` sends them all in order
    #[arg(long, requires = "browser")]
    stage: bool,
    /// A policy file, which says which tools only read, who may call which tool, and what is denied
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// Describe what the agent is meant to do. In mode auto, the judge (a model) weighs each write against
    /// this
    #[arg(long, value_name = "TEXT")]
    task: Option<String>,
    /// A session name for calls that carry none. With the same name, the gate still recognises duplicates and
    /// held calls after a restart
    #[arg(long, value_name = "NAME")]
    session: Option<String>,
    /// Serve MCP over Streamable HTTP at this loopback address, instead of over stdio
    #[arg(long, value_name = "ADDR", value_parser = address)]
    listen: Option<SocketAddr>,
    /// The name of the client on stdio. It is recorded with each call, and matched against the policy's
    /// permits
    #[arg(long, value_name = "NAME", default_value = "local", conflicts_with = "listen")]
    caller: String,
    /// The name under which the server's calls are recorded. It also identifies the server when duplicates
    /// are looked for, which its command line does otherwise
    #[arg(long = "server", value_name = "NAME")]
    name: Option<String>,
    /// For this long, a repeat of a call gets the first call's result and is not run again
    #[arg(long, value_name = "SECONDS", default_value_t = 600)]
    replay_window: u32,
    /// How long a held call can still be approved. With 0, it is blocked at once
    #[arg(long, value_name = "SECONDS", default_value_t = 3600)]
    ask_timeout: u32,
    /// Have the MCP client ask its user to approve each held call. Use this only if you trust the client to
    /// ask a person
    #[arg(long, conflicts_with = "browser")]
    approve_by_elicitation: bool,
    /// With --listen: let all clients share one connection to the server. The server then can't use sampling,
    /// elicitation or roots
    #[arg(long, requires = "listen")]
    share_server: bool,
    /// For a server at a URL: the environment variable that holds its bearer token
    #[arg(long, value_name = "NAME")]
    bearer_env: Option<String>,
    /// The command that starts the MCP server, with its arguments, or the server's URL
    #[arg(last = true, required = true, value_name = "SERVER")]
    server: Vec<OsString>,
}

pub async fn run(arguments: Arguments, output: Output) -> Done {
    let settings = Settings::load()?;
    let request = Open {
        mode: arguments.mode,
        no_browser: true,
        simulate: arguments.simulate,
        stage: arguments.stage,
        task: arguments.task.clone(),
        ask_timeout: Some(arguments.ask_timeout),
        ..options::with_policy(arguments.policy.as_deref())?
    };
    let server = arguments.server(&settings, &request)?;
    let listener = match arguments.listen {
        Some(address) => Some(listen(address).await?),
        None => None,
    };
    let (token, mut signals) =
        (discovery::token(&settings.home)?, Signals::catch().map_err(Failure::failed)?);
    let control = control::Server::start(settings, (Ipv4Addr::LOCALHOST, 0).into(), false).await?;
    let daemon = &control.daemon;
    let mut opened = None;
    let served = async {
        let adapter = opened.insert(open(&control, &token, &request, server, &arguments).await?).0.clone();
        let serving = async {
            let Some(listener) = listener else {
                return front::serve_stdio(adapter.clone(), arguments.caller).await.map_err(Failure::failed);
            };
            let address = listener.local_addr().map_err(Failure::failed)?;
            let _guard = net::guard_port(&daemon.settings.home, address.port())?;
            let (url, session) = (format!("http://{address}/mcp"), &adapter.tools.gate.session.id);
            output.print(&json!({"url": url, "session": session}), || {
                format!(
                    "Clients connect to {url}, with a token from `writegate token create --agent NAME`.\n"
                )
            });
            front::serve_http(adapter.clone(), listener, callers(daemon.clone()))
                .await
                .map_err(Failure::failed)
        };
        tokio::select! {
            served = serving => served.map(|()| 0),
            _ = signals.next() => Ok(0),
            () = follow(daemon, &adapter.tools.gate.session.id) => Ok(0),
        }
    };
    let done = served.await;
    // The writes in flight are settled first, so the server must outlast the gate.
    control.shut_down().await;
    if let Some((adapter, _environment)) = opened {
        adapter.upstream.close().await;
    }
    done
}

impl Arguments {
    fn server(&self, settings: &Settings, request: &Open) -> Result<Server, Failure> {
        let is_url = |word: &&str| word.starts_with("http://") || word.starts_with("https://");
        let Some(url) = self.server[0].to_str().filter(is_url) else {
            if self.bearer_env.is_some() {
                return Err(Failure::usage("--bearer-env is for a server at a URL"));
            }
            return Ok(Server::Command(self.server.clone()));
        };
        if self.browser {
            return Err(Failure::usage(
                "--browser needs a server's command: the gate must start it, to gate its browser",
            ));
        }
        if self.server.len() > 1 {
            return Err(Failure::usage("a server at a URL takes no arguments"));
        }
        let unset = |name| Failure::usage(format!("--bearer-env: the variable {name} is not set"));
        let (rules, dialer) = (settings.rules(self.mode, request.check()?), settings.dialer());
        // A variable that a credential rule names is sent only where that rule says, never as a plain bearer
        // token.
        let is_a_credential = |name: &&String| {
            rules.host_and_own().iter().any(|it| it.credentials.iter().any(|rule| rule.env == **name))
        };
        let own = self.bearer_env.as_ref().filter(|name| !is_a_credential(name));
        let token = own.map(|name| discovery::variable(name).ok_or_else(|| unset(name)));
        Server::at_url(url, token.transpose()?, &rules, dialer).map_err(Failure::usage)
    }
}

async fn listen(address: SocketAddr) -> Result<TcpListener, Failure> {
    if !address.ip().is_loopback() {
        return Err(Failure::usage(format!(
            "--listen takes only a loopback address, not {address}, because tokens are sent to it unencrypted"
        )));
    }
    TcpListener::bind(address)
        .await
        .map_err(|error| Failure::usage(format!("can't listen on {address}: {error}")))
}

/// Opens the session and its adapter. A server that uses the proxy also gets an [`Environment`], which must
/// not be dropped while the server runs.
async fn open(
    control: &control::Server,
    token: &str,
    request: &Open,
    server: Server,
    arguments: &Arguments,
) -> Result<(Arc<Adapter>, Option<Environment>), Failure> {
    let (daemon, opener) = (&control.daemon, Caller::with(&control.daemon, token).await?);
    let (policy, files) = (control::may_open(&opener, request)?, Vec::from_iter(arguments.policy.as_deref()));
    if arguments.browser {
        opener.must_approve("let the calls of a browser's server pass")?;
    }
    if arguments.approve_by_elicitation {
        opener.must_approve("let a client approve its own calls")?;
    }
    // A server's placeholders become real only in the proxy.
    let has_secrets = |policy: &Policy| !policy.credentials.is_empty() || !policy.client_certs.is_empty();
    let needs_proxy = matches!(server, Server::Command(_))
        && (has_secrets(&policy) || has_secrets(&daemon.settings.policy.load()));
    let (gate, notices, environment) = if arguments.browser || needs_proxy {
        let request = Open { proxy_env: !arguments.browser, ..request.clone() };
        let (gate, opened) = daemon
            .open_for_tools_with_proxy(&request, policy, opener.name(), &files, arguments.browser)
            .await?;
        let connection = run::connection(opened.session, opened.token, format!("http://{}", control.address));
        (gate, opened.notices, Some(Environment::new(&connection)?))
    } else {
        let (gate, notices) = daemon.open_for_tools(request, policy, opener.name(), &files).await?;
        (gate, notices, None)
    };
    let tools = Tools {
        name: arguments.name.clone().unwrap_or_else(|| server.name()),
        identity: arguments.name.clone().unwrap_or_else(|| {
            json!(arguments.server.iter().map(|word| word.to_string_lossy()).collect::<Vec<_>>()).to_string()
        }),
        window: Duration::from_secs(arguments.replay_window.into()),
        gate,
    };
    let (session, name) = (&tools.gate.session, crate::model::format::visible(&tools.name));
    let facts = paint(FAINT, format!("session {} · server {name}", session.id));
    terminal::progress(format_args!(
        "{} {} {facts}",
        paint(BOLD, "writegate"),
        paint(STOP, session.rules().mode())
    ));
    notices.iter().for_each(|notice| terminal::warn(notice));
    let adapter = Adapter {
        upstream: Upstream::new(
            server,
            environment.iter().flat_map(|it| it.variables.clone()).collect(),
            session.credentials.clone(),
            arguments.share_server || arguments.browser,
        ),
        session: arguments.session.clone(),
        notices: arguments
            .browser
            .then(|| Box::new(BrowserNotices::new(daemon.clone(), tools.gate.clone())) as _),
        elicitation: arguments.approve_by_elicitation.then(|| Elicitation { ledger: daemon.ledger.clone() }),
        tasks: Default::default(),
        tools,
    };
    Ok((Arc::new(adapter), environment))
}

/// Identifies the HTTP clients, which must use an agent's token. A session's token is limited to its own
/// session, and an approver's would let a client approve its own calls.
fn callers(daemon: Arc<Daemon>) -> front::Callers {
    Arc::new(move |token| {
        let daemon = daemon.clone();
        Box::pin(async move {
            let is_agent = |caller: &Caller| matches!(caller, Caller::Agent(_)) && caller.session().is_none();
            let caller = Caller::with(&daemon, &token).await.ok().filter(is_agent);
            let unknown =
                "this needs `Authorization: Bearer TOKEN`, from `writegate token create --agent NAME`";
            caller.map(|caller| caller.name().to_owned()).ok_or_else(|| unknown.to_owned())
        })
    })
}

/// Tells of each write on stderr, until the session is closed from outside.
async fn follow(daemon: &Daemon, id: &str) {
    let (mut feed, mut follower) = (Feed::default(), daemon.ledger.follow(id));
    while daemon.hosted(id).is_some_and(|live| !live.gate.session.ended.is_cancelled()) {
        follower.next().await.iter().for_each(|write| feed.show(write));
    }
}
