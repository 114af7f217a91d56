//! The control API under `/v1`, and a client of it. The command line does all its work through it.

mod auth;
mod client;
mod console;
mod events;
mod history;
mod host;
mod openapi;
mod operating;
mod problem;
mod receipts;
mod remote;
mod routes;
mod rules;
mod server;
mod sessions;
mod tickets;
mod writes;

use std::{marker::PhantomData, sync::Arc};

use axum::{
    Router,
    extract::{FromRequest, Request},
    middleware,
    response::IntoResponse,
};
use http::StatusCode;
use serde::de::DeserializeOwned;
use tokio_util::io::{ReaderStream, SyncIoBridge};

use self::routes::routes;
pub use self::{
    auth::Caller,
    client::Client,
    problem::Problem,
    server::Server,
    sessions::{may_open, open_as},
};
use super::daemon::Daemon;

type Api = axum::extract::State<Arc<Daemon>>;
type Reply<T> = Result<axum::Json<T>, Problem>;
/// A query, which the handler turns into a problem if it is bad.
type Asked<T> = Result<axum::extract::Query<T>, axum::extract::rejection::QueryRejection>;
/// A JSON object whose members the OpenAPI document does not list.
type Object = serde_json::Map<String, serde_json::Value>;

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

    use super::{openapi::Route, *};
    use crate::{
        model::schema::assert_committed,
        service::{daemon::wire::Open, settings::Settings},
    };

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
