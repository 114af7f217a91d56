//! Streamable HTTP towards clients, each of which shows a bearer token.

use std::{collections::HashMap, pin::Pin, sync::Arc, time::Duration};

use axum::{Router, extract::Request, response::IntoResponse};
use http::{StatusCode, header};
use parking_lot::Mutex;
use rmcp::transport::{
    StreamableHttpServerConfig, StreamableHttpService,
    streamable_http_server::session::local::LocalSessionManager,
};
use tokio::net::TcpListener;

use super::{
    Adapter, MAX_MESSAGE_BYTES,
    front::{Caller, Front},
};

/// A protocol session identifies its caller, so it must outlast the wait for an approval.
const IDLE_SESSION: Duration = Duration::from_secs(24 * 3600);

/// Gives the name of the caller who has a token, or says why there is none.
pub type Callers =
    Arc<dyn Fn(String) -> Pin<Box<dyn Future<Output = Result<String, String>> + Send>> + Send + Sync>;

pub async fn serve_http(
    adapter: Arc<Adapter>,
    listener: TcpListener,
    callers: Callers,
) -> std::io::Result<()> {
    let own = listener.local_addr()?.ip().to_string();
    let config = StreamableHttpServerConfig::default()
        .with_allowed_hosts(["localhost".to_owned(), own])
        .enforce_origin_validation()
        .with_max_request_body_bytes(MAX_MESSAGE_BYTES);
    let new_service = move || {
        let (adapter, mut sessions) = (adapter.clone(), LocalSessionManager::default());
        sessions.session_config.keep_alive = Some(IDLE_SESSION);
        StreamableHttpService::new(
            move || Ok(Front::new(adapter.clone(), None)),
            sessions.into(),
            config.clone(),
        )
    };
    // One for each caller, so that none can read, cancel or end what is in another's session.
    let services = Arc::new(Mutex::new(HashMap::new()));
    let answer = async move |mut request: Request| {
        let credential =
            request.headers().get(header::AUTHORIZATION).and_then(|it| it.to_str().ok()?.split_once(' '));
        let token = credential
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
            .map(|(_, it)| it.to_owned());
        match callers(token.unwrap_or_default()).await {
            Ok(name) => {
                let service = services.lock().entry(name.clone()).or_insert_with(&new_service).clone();
                request.extensions_mut().insert(Caller(name));
                let is_ending = request.method() == http::Method::DELETE;
                match service.handle(request).await {
                    // Python's client takes 202 for a failure.
                    ended if is_ending && ended.status().is_success() => {
                        StatusCode::NO_CONTENT.into_response()
                    }
                    answer => answer.into_response(),
                }
            }
            Err(cause) => {
                (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")], cause).into_response()
            }
        }
    };
    axum::serve(listener, Router::new().fallback(answer)).await
}
