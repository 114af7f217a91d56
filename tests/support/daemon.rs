//! A `writegate serve`, its control API and its sessions.

use std::{fs, net::SocketAddr};

use super::{Client, Done, Home, LOOPBACK, Process, Reply, Request, Signal, Value, json, request, until};

/// Dropping it kills the daemon.
pub struct Daemon {
    pub process: Process,
    pub home: Home,
    pub url: String,
    /// The line that it printed when it was ready.
    pub ready: Value,
}

impl Daemon {
    /// With no options, in a home of its own.
    pub async fn new() -> Self {
        Self::start(&Home::new(), &[]).await
    }

    /// `writegate serve --json ARGUMENTS`, once it is ready.
    pub async fn start(home: &Home, arguments: &[&str]) -> Self {
        let mut process = home.spawn(&[&["serve", "--json"], arguments].concat());
        let ready: Value = until("the daemon to be ready", || {
            process.is_running();
            process.lines().into_iter().next()
        })
        .await;
        Self { process, home: home.clone(), url: ready["url"].as_str().unwrap().into(), ready }
    }

    /// The API, called by an approver.
    pub fn api(&self) -> Api {
        Api::new(&self.url, &self.home.approver_token())
    }

    /// The API, called with a new token for this agent.
    pub async fn agent(&self, name: &str) -> Api {
        let made = self.api().post("/v1/tokens", json!({"agent": name})).await.data();
        Api::new(&self.url, made["token"].as_str().unwrap())
    }

    /// A session with no browser. `rules` are as for `Home::policy`.
    pub async fn open(&self, mode: &str, rules: &str) -> Session {
        self.open_with(rules, &["--no-browser", "--mode", mode]).await
    }

    /// `writegate session open ARGUMENTS`.
    pub async fn open_with(&self, rules: &str, arguments: &[&str]) -> Session {
        let policy = self.home.policy(rules);
        let open = [&["session", "open", "--json", "--policy", &policy], arguments].concat();
        Session::new(self.home.run(&open).await.exits(0).json())
    }

    /// The session of `--proxy`.
    pub fn standing(&self) -> Session {
        Session::new(self.ready["session"].clone())
    }

    pub async fn report(&self, session: &Session) -> Value {
        self.api().get(&session.path("/report")).await.data()
    }

    pub async fn stop(self) -> Done {
        self.process.signal(Signal::SIGTERM);
        self.process.ends().await
    }
}

/// A gate's control API, with one token.
#[derive(Clone)]
pub struct Api {
    pub url: String,
    pub token: String,
}

impl Api {
    pub fn new(url: &str, token: &str) -> Self {
        Self { url: url.trim_end_matches('/').into(), token: token.into() }
    }

    pub fn with(&self, token: &str) -> Self {
        Self::new(&self.url, token)
    }

    pub fn port(&self) -> u16 {
        self.url.parse::<http::Uri>().unwrap().port_u16().unwrap()
    }

    pub fn request(&self, method: &str, path: &str) -> Request {
        let bare = request(method, format!("{}{path}", self.url));
        bare.header("authorization", format!("Bearer {}", self.token))
    }

    /// A `null` body is left out.
    pub async fn call(&self, method: &str, path: &str, body: Value) -> Reply {
        let request = self.request(method, path);
        Client::direct().send(&if body.is_null() { request } else { request.json(body) }).await
    }

    pub async fn get(&self, path: &str) -> Reply {
        self.call("GET", path, Value::Null).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Reply {
        self.call("POST", path, body).await
    }

    /// A session with no browser that reaches loopback alone.
    pub async fn open(&self, mode: &str) -> Session {
        let policy = json!({"name": "loopback.toml", "text": LOOPBACK});
        let open = json!({"mode": mode, "policy": policy, "no_browser": true});
        Session::new(self.post("/v1/sessions", open).await.data())
    }
}

pub struct Session {
    pub id: String,
    /// An agent's token for this session alone.
    pub token: String,
    /// All that opening it gave.
    pub opened: Value,
}

impl Session {
    #[track_caller]
    pub fn new(opened: Value) -> Self {
        let text = |name| opened[name].as_str().unwrap_or_else(|| panic!("no {name} in {opened:#}")).into();
        Self { id: text("id"), token: text("token"), opened }
    }

    /// Its route in the API, followed by `rest`.
    pub fn path(&self, rest: &str) -> String {
        format!("/v1/sessions/{}{rest}", self.id)
    }

    pub fn proxy(&self) -> SocketAddr {
        self.opened["proxy"].as_str().unwrap().strip_prefix("http://").unwrap().parse().unwrap()
    }

    pub fn client(&self) -> Client {
        Client::through(self.proxy(), fs::read_to_string(self.opened["ca"].as_str().unwrap()).unwrap())
    }

    pub async fn send(&self, request: &Request) -> Reply {
        self.client().send(request).await
    }
}
