//! The control API under `/v1`, and a client of it. The command line does all its work through it.

mod auth;
mod client;
mod console;
mod events;
mod host;
mod operating;
mod problem;
mod receipts;
mod sessions;
mod tickets;
mod writes;

use std::{net::SocketAddr, sync::Arc};

use axum::{
    Router,
    extract::{FromRequest, Request},
    middleware,
    response::IntoResponse,
    routing::{MethodRouter, delete, get, post, put},
};
use http::StatusCode;
use serde::de::DeserializeOwned;
use tokio::{net::TcpListener, task::JoinHandle};
use tokio_util::{
    io::{ReaderStream, SyncIoBridge},
    sync::CancellationToken,
};

pub use self::{
    auth::Caller,
    client::Client,
    problem::Problem,
    sessions::{may_open, open_as},
};
use super::{daemon, daemon::Daemon, settings::Settings};

type Api = axum::extract::State<Arc<Daemon>>;
type Reply<T> = Result<axum::Json<T>, Problem>;

fn routes() -> Vec<(&'static str, MethodRouter<Arc<Daemon>>)> {
    vec![
        ("/v1/openapi.json", get(host::openapi)),
        ("/v1/health", get(operating::health)),
        ("/metrics", get(operating::metrics)),
        ("/v1/status", get(host::status)),
        ("/v1/tokens", post(host::create_token)),
        ("/v1/tokens/{agent}", delete(host::revoke_tokens)),
        ("/v1/ca", get(host::ca)),
        ("/v1/ca/rotate", post(host::rotate_ca)),
        ("/v1/receipts", get(receipts::export)),
        ("/v1/receipts/keys", get(receipts::keys)),
        ("/v1/receipts/rotate", post(receipts::rotate)),
        ("/v1/receipts/prune", post(receipts::prune)),
        ("/v1/console/tickets", post(console::ticket)),
        ("/v1/console/keys", post(console::key)),
        ("/v1/console/sessions", get(console::sessions)),
        ("/v1/console/writes/{id}", get(console::card)),
        ("/v1/events", get(events::stream)),
        ("/v1/pending", get(writes::pending)),
        ("/v1/unknown", get(writes::unknown)),
        ("/v1/writes/{id}", get(writes::show)),
        ("/v1/writes/{id}/approve", post(writes::approve)),
        ("/v1/writes/{id}/deny", post(writes::deny)),
        ("/v1/writes/{id}/resolve", post(writes::resolve)),
        ("/v1/sessions", get(sessions::list).post(sessions::open)),
        ("/v1/sessions/{id}/tokens", post(sessions::token)),
        ("/v1/sessions/{id}/attach", post(sessions::attach)),
        ("/v1/sessions/{id}/gate", post(sessions::hand_over)),
        ("/v1/sessions/{id}", get(sessions::show)),
        ("/v1/sessions/{id}/mark", put(sessions::mark)),
        ("/v1/sessions/{id}/collect", post(sessions::collect)),
        ("/v1/sessions/{id}/report", get(sessions::report)),
        ("/v1/sessions/{id}/close", post(sessions::close)),
    ]
}

fn router(daemon: Arc<Daemon>) -> Router {
    let router =
        routes().into_iter().fold(console::files(), |router, (path, methods)| router.route(path, methods));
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

impl<T: DeserializeOwned, S: Sync> FromRequest<S> for Body<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self, Problem> {
        let bytes = axum::body::to_bytes(request.into_body(), 64 << 20).await.map_err(Problem::invalid)?;
        serde_json::from_slice(if bytes.is_empty() { b"{}" } else { &bytes })
            .map(Self)
            .map_err(Problem::invalid)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use hyper::service::Service;
    use hyper_util::service::TowerToHyperService;

    use super::*;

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
        for ((path, _), method) in routes().iter().flat_map(|route| methods.map(|method| (route, method))) {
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

        let file: serde_json::Value = serde_json::from_str(host::OPENAPI).unwrap();
        let described = file["paths"].as_object().unwrap().iter().flat_map(|(path, item)| {
            methods
                .iter()
                .filter(|method| item.get(method).is_some())
                .map(move |method| format!("{method} {path}"))
        });
        assert_eq!(described.collect::<BTreeSet<_>>(), served);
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
