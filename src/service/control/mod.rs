//! The control API under `/v1`, and a client of it. The command line does all its work through it.

mod auth;
mod client;
mod console;
mod events;
mod host;
mod openapi;
mod operating;
mod problem;
mod receipts;
mod sessions;
mod tickets;
mod writes;

use std::{marker::PhantomData, net::SocketAddr, sync::Arc};

use axum::{
    Router,
    extract::{FromRequest, Request},
    middleware,
    response::IntoResponse,
};
use http::{Method, StatusCode};
use serde::de::DeserializeOwned;
use tokio::{net::TcpListener, task::JoinHandle};
use tokio_util::{
    io::{ReaderStream, SyncIoBridge},
    sync::CancellationToken,
};

use self::openapi::Route;
pub use self::{
    auth::Caller,
    client::Client,
    problem::Problem,
    sessions::{may_open, open_as},
};
use super::{daemon, daemon::Daemon, settings::Settings};

type Api = axum::extract::State<Arc<Daemon>>;
type Reply<T> = Result<axum::Json<T>, Problem>;
/// A JSON object whose members the OpenAPI document does not list.
type Object = serde_json::Map<String, serde_json::Value>;

const EACH: &str = "Takes an approver. A write that fails has an `error` in its result, and stops no other.";

/// Each with its id and summary in the OpenAPI document. The handler's signature gives the rest.
fn routes() -> Vec<Route> {
    vec![
        Route::new(Method::GET, "/v1/openapi.json", host::openapi, "openapi", "This file"),
        Route::new(
            Method::GET,
            "/v1/health",
            operating::health,
            "health",
            "Whether the ledger takes a transaction",
        ),
        Route::new(
            Method::GET,
            "/metrics",
            operating::metrics,
            "metrics",
            "This process's counters, for Prometheus",
        ),
        Route::new(Method::GET, "/v1/status", host::status, "status", "What this gate is and can do"),
        Route::new(Method::POST, "/v1/tokens", host::create_token, "createToken", "Make an agent's token")
            .note("Takes an approver."),
        Route::new(
            Method::DELETE,
            "/v1/tokens/{agent}",
            host::revoke_tokens,
            "revokeTokens",
            "Revoke an agent's tokens",
        )
        .note("Takes an approver."),
        Route::new(Method::GET, "/v1/ca", host::ca, "ca", "The CA's certificate"),
        Route::new(Method::POST, "/v1/ca/rotate", host::rotate_ca, "rotateCa", "Make a new CA")
            .note("Takes an approver."),
        Route::new(
            Method::GET,
            "/v1/receipts",
            receipts::export,
            "exportReceipts",
            "Export a receipt a line, and then the signed heads",
        )
        .note("Takes an approver. docs/receipts.md has the format."),
        Route::new(
            Method::GET,
            "/v1/receipts/keys",
            receipts::keys,
            "receiptKeys",
            "List the public keys of receipts",
        )
        .note("Oldest first."),
        Route::new(
            Method::POST,
            "/v1/receipts/rotate",
            receipts::rotate,
            "rotateReceiptKey",
            "Sign with a new key",
        )
        .note("Takes an approver. Running gates keep the old key."),
        Route::new(
            Method::POST,
            "/v1/receipts/prune",
            receipts::prune,
            "pruneReceipts",
            "Forget what was in old writes",
        )
        .note("Takes an approver. Writes that are open or unknown are left as they are."),
        Route::new(
            Method::POST,
            "/v1/console/tickets",
            console::ticket,
            "createTicket",
            "A ticket for the console",
        )
        .note(
            "Takes an approver. The console is at /#ticket=TICKET. A ticket works once, within five \
                 minutes, at this gate.",
        ),
        Route::new(
            Method::POST,
            "/v1/console/keys",
            console::key,
            "redeemTicket",
            "Trade a ticket for the console's key",
        )
        .note(
            "The ticket is the bearer token. The key reads, decides writes, hands sessions over and \
                 makes tickets, until this gate ends.",
        ),
        Route::new(
            Method::GET,
            "/v1/console/sessions",
            console::sessions,
            "consoleSessions",
            "The sessions, as the console lists them",
        )
        .note("Each View also has `here`: whether this gate hosts it."),
        Route::new(
            Method::GET,
            "/v1/console/writes/{id}",
            console::card,
            "consoleCard",
            "A write in the words of its card",
        )
        .note("For the console. Its shape may change; programs read /v1/writes/{id}."),
        Route::new(
            Method::GET,
            "/v1/events",
            events::stream,
            "events",
            "A write per line, at each change of state",
        )
        .note("Blank lines are heartbeats. Following one session ends when it ends."),
        Route::new(
            Method::GET,
            "/v1/pending",
            writes::pending,
            "pending",
            "The writes that may be approved, oldest first",
        )
        .note(
            "Held and staged ones, and abandoned ones that may be approved for a retry, of the sessions that \
                 the token reaches. A staged one has only the start of its body's text.",
        ),
        Route::new(
            Method::GET,
            "/v1/unknown",
            writes::unknown,
            "unknown",
            "The writes whose outcome is unknown, oldest first",
        )
        .note("Of the sessions that the token reaches."),
        Route::new(
            Method::GET,
            "/v1/writes/{id}",
            writes::show,
            "showWrite",
            "One write, in its latest state",
        ),
        Route::new(
            Method::POST,
            "/v1/writes/{id}/approve",
            writes::approve,
            "approve",
            "Send a held write, or let an abandoned one pass once when it is made again",
        )
        .note("Takes an approver. 409 wrong_state if it is not pending."),
        Route::new(
            Method::POST,
            "/v1/writes/{id}/deny",
            writes::deny,
            "deny",
            "Refuse a pending write, or take back an approval for a retry",
        )
        .note("Takes an approver. 409 wrong_state if it is neither."),
        Route::new(
            Method::POST,
            "/v1/writes/approve",
            writes::approve_each,
            "approveEach",
            "Approve several writes",
        )
        .note(EACH),
        Route::new(Method::POST, "/v1/writes/deny", writes::deny_each, "denyEach", "Deny several writes")
            .note(EACH),
        Route::new(
            Method::POST,
            "/v1/sessions/{id}/approve",
            writes::approve_session,
            "approveSession",
            "Approve the session's writes that are pending now, oldest first",
        )
        .note(EACH),
        Route::new(
            Method::POST,
            "/v1/sessions/{id}/deny",
            writes::deny_session,
            "denySession",
            "Deny the session's writes that are pending now",
        )
        .note(EACH),
        Route::new(
            Method::POST,
            "/v1/writes/{id}/resolve",
            writes::resolve,
            "resolve",
            "Settle an unknown outcome, so that its twin is no longer refused",
        )
        .note("Takes an approver. 409 wrong_state if its outcome is not unknown."),
        Route::new(
            Method::GET,
            "/v1/sessions",
            sessions::list,
            "listSessions",
            "The open sessions and the 20 latest ended, of those that the token reaches",
        ),
        Route::new(Method::POST, "/v1/sessions", sessions::open, "openSession", "Open a session").note(
            "An agent may not ask for mode off or record, a plan, a policy that loosens, a profile, \
                 browser arguments, a port or a person's turn. A session's token opens none.",
        ),
        Route::new(
            Method::POST,
            "/v1/sessions/{id}/tokens",
            sessions::token,
            "createSessionToken",
            "Another token for this session alone",
        ),
        Route::new(
            Method::POST,
            "/v1/sessions/{id}/attach",
            sessions::attach,
            "attach",
            "Pair a watcher with a browser launched by hand",
        )
        .note("409 canary_failed if the browser does not use the session's proxy."),
        Route::new(
            Method::POST,
            "/v1/sessions/{id}/gate",
            sessions::hand_over,
            "turn",
            "Hand the browser to a person, or take it back",
        )
        .note("Handing it to a person takes an approver, and warns if work was blocked earlier."),
        Route::new(
            Method::POST,
            "/v1/sessions/{id}/proposals",
            sessions::answer_proposal,
            "answerProposal",
            "Accept or refuse a rule that the gate has drafted",
        )
        .note("Takes an approver. The session lists its proposals. 409 wrong_state if this one is not open."),
        Route::new(
            Method::POST,
            "/v1/sessions/{id}/job",
            sessions::job,
            "reviewJob",
            "The staged writes, with a warning for each document that has changed on its site",
        )
        .note("It reads those documents again. The session's approve and deny routes decide the job."),
        Route::new(Method::GET, "/v1/sessions/{id}", sessions::show, "showSession", "One session"),
        Route::new(
            Method::PUT,
            "/v1/sessions/{id}/mark",
            sessions::mark,
            "mark",
            "Name the action that is about to happen",
        ),
        Route::new(
            Method::POST,
            "/v1/sessions/{id}/scopes",
            sessions::begin_scope,
            "beginScope",
            "Begin a scope on a worker's own proxy port, and end its last",
        )
        .note("It answers once the last scope's writes are on record."),
        Route::new(
            Method::POST,
            "/v1/sessions/{id}/collect",
            sessions::collect,
            "collect",
            "The writes that have changed",
        ),
        Route::new(Method::GET, "/v1/sessions/{id}/report", sessions::report, "report", "The report so far"),
        Route::new(
            Method::POST,
            "/v1/sessions/{id}/close",
            sessions::close,
            "closeSession",
            "End the session and its browser",
        ),
    ]
}

fn router(daemon: Arc<Daemon>) -> Router {
    let router =
        routes().into_iter().fold(console::files(), |router, route| router.route(route.path, route.handler));
    router
        .fallback(async || {
            Problem::new(
                StatusCode::NOT_FOUND,
                "no_such_route",
                "there is no such route; see /v1/openapi.json",
            )
        })
        .layer(middleware::from_fn(auth::only_from_this_host))
        .with_state(daemon)
}

/// A gate with its API.
pub struct Server {
    pub daemon: Arc<Daemon>,
    pub address: SocketAddr,
    stop: CancellationToken,
    serving: JoinHandle<std::io::Result<()>>,
}

impl Server {
    pub async fn start(
        settings: Settings,
        address: SocketAddr,
        is_daemon: bool,
    ) -> Result<Self, daemon::Error> {
        if !address.ip().is_loopback() {
            return Err(daemon::Error::Invalid(format!(
                "the control API listens on loopback alone, and {address} is not that"
            )));
        }
        let cannot = |error| daemon::Error::Invalid(format!("can't listen on {address}: {error}"));
        let listener = TcpListener::bind(address).await.map_err(cannot)?;
        let address = listener.local_addr().map_err(cannot)?;
        let (daemon, stop) = (Daemon::host(settings, address, is_daemon).await?, CancellationToken::new());
        let serving = axum::serve(listener, router(daemon.clone()))
            .with_graceful_shutdown(stop.clone().cancelled_owned());
        Ok(Self { daemon, address, stop, serving: tokio::spawn(serving.into_future()) })
    }

    /// Closes every session, and gives the calls that are under way a moment to be answered.
    pub async fn shut_down(self) {
        self.daemon.shut_down().await;
        self.stop.cancel();
        let _ = tokio::time::timeout(std::time::Duration::from_secs(1), self.serving).await;
    }
}

/// A JSON body. None at all stands for `{}`.
struct Body<T>(T);

impl<T: DeserializeOwned> Body<T> {
    /// An error names the field that is wrong.
    fn parse(bytes: &[u8]) -> Result<Self, Problem> {
        let mut json = serde_json::Deserializer::from_slice(if bytes.is_empty() { b"{}" } else { bytes });
        let value = serde_path_to_error::deserialize(&mut json).map_err(Problem::invalid)?;
        json.end().map_err(Problem::invalid)?;
        Ok(Self(value))
    }
}

impl<T: DeserializeOwned, S: Sync> FromRequest<S> for Body<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self, Problem> {
        let bytes = axum::body::to_bytes(request.into_body(), 64 << 20).await.map_err(Problem::invalid)?;
        Self::parse(&bytes)
    }
}

/// JSON that is written as the caller reads it, so that its size does not matter.
pub struct Streamed<T>(T);

impl<T: serde::Serialize + Send + 'static> IntoResponse for Streamed<T> {
    fn into_response(self) -> axum::response::Response {
        let (writer, reader) = tokio::io::duplex(1 << 16);
        let mut writer = std::io::BufWriter::with_capacity(1 << 16, SyncIoBridge::new(writer));
        // After a failure the JSON is cut short, so no caller takes it for whole.
        tokio::task::spawn_blocking(move || serde_json::to_writer(&mut writer, &self.0));
        let body = axum::body::Body::from_stream(ReaderStream::with_capacity(reader, 1 << 16));
        ([(http::header::CONTENT_TYPE, "application/json")], body).into_response()
    }
}

/// A stream with one `T` a line, as JSON.
pub struct Lines<T>(axum::body::Body, PhantomData<T>);

impl<T> Lines<T> {
    fn new(lines: axum::body::Body) -> Self {
        Self(lines, PhantomData)
    }
}

impl<T> IntoResponse for Lines<T> {
    fn into_response(self) -> axum::response::Response {
        ([(http::header::CONTENT_TYPE, openapi::JSON_LINES)], self.0).into_response()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use hyper::service::Service;
    use hyper_util::service::TowerToHyperService;

    use super::*;
    use crate::{model::schema::assert_committed, service::daemon::wire::Open};

    #[test]
    fn the_committed_schema_is_the_generated_one() {
        let document = serde_json::Value::from(openapi::document(&routes()));
        assert_committed("docs/openapi.json", &format!("{document:#}\n"));
    }

    #[test]
    fn a_default_is_optional_in_a_request_and_certain_in_an_answer() {
        let schemas = &openapi::document(&routes())["components"]["schemas"];
        let requires = |name: &str| schemas[name]["required"].as_array().unwrap().contains(&"not_run".into());
        assert!(requires("Report") && !requires("ReportInput"));
        assert!(schemas["Open"]["properties"]["commit"].to_string().contains("/ReportInput"));
        assert_eq!(schemas["Open"].get("required"), None);
        // Generators take a property with a `default` for one that is always there.
        assert!(!schemas.to_string().contains(r#""default":"#));
        assert_eq!(schemas["Open"]["properties"]["mode"]["description"], r#"Default: `"rehearse"`."#);
    }

    #[test]
    fn the_error_of_a_bad_body_names_the_field() {
        for (body, start) in [
            (r#"{"port": "80"}"#, "port: invalid type"),
            (r#"{"policy": {"name": 1}}"#, "policy.name: invalid type"),
            (r#"{"browser_args": ["a", 2]}"#, "browser_args[1]: invalid type"),
            ("{} {}", "trailing characters"),
        ] {
            let message = Body::<Open>::parse(body.as_bytes()).err().unwrap().message;
            assert!(message.starts_with(start), "{message}");
        }
    }

    #[tokio::test]
    async fn the_openapi_file_lists_exactly_the_routes() {
        let home = tempfile::tempdir().unwrap();
        let daemon =
            Daemon::without_sessions(Settings::of(crate::sys::home::Home::open(home.path()).unwrap()))
                .await
                .unwrap();
        let service = TowerToHyperService::new(router(daemon));
        let methods = ["get", "post", "put", "patch", "delete"];
        let mut served = BTreeSet::new();
        for (Route { path, .. }, method) in
            routes().iter().flat_map(|route| methods.map(|method| (route, method)))
        {
            let request = Request::builder()
                .method(&*method.to_uppercase())
                .uri(path.replace(['{', '}'], ""))
                .header("host", "localhost");
            let status =
                service.call(request.body(axum::body::Body::empty()).unwrap()).await.unwrap().status();
            if status != StatusCode::METHOD_NOT_ALLOWED {
                assert!(
                    status == StatusCode::UNAUTHORIZED
                        || ["/v1/openapi.json", "/v1/health", "/metrics"].contains(path),
                    "{method} {path} needs no token"
                );
                served.insert(format!("{method} {path}"));
            }
        }

        let file = openapi::document(&routes());
        let described = file["paths"].as_object().unwrap().iter().flat_map(|(path, item)| {
            methods
                .iter()
                .filter(|method| item.get(method).is_some())
                .map(move |method| format!("{method} {path}"))
        });
        assert_eq!(described.collect::<BTreeSet<_>>(), served);
    }
}
