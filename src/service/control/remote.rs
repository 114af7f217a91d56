//! The console as a reverse proxy reaches it. It has a port of its own, where only named approvers are known.

use std::sync::Arc;

use axum::{
    Router,
    extract::{Request, State},
    middleware::{self, Next},
    response::Response,
};
use http::header;
use url::Url;

use super::{Problem, console, routes};
use crate::service::daemon::Daemon;

/// Marks a request that came by this port.
#[derive(Clone)]
pub struct Remote;

/// What the page calls. Each needs a token.
const ROUTES: [&str; 4] = ["/v1/console/", "/v1/writes", "/v1/sessions/{id}/gate", "/v1/sessions/{id}/job"];

pub fn router(daemon: Arc<Daemon>, url: &Url) -> Router {
    let routes =
        routes().into_iter().filter(|route| ROUTES.iter().any(|start| route.path.starts_with(start)));
    routes
        .fold(console::files(), |router, route| router.route(route.path, route.handler))
        .layer(middleware::from_fn_with_state(url.origin().ascii_serialization(), admit))
        .with_state(daemon)
}

/// The `Host` is not checked, since proxies set it in several ways, and no answer with data goes without a token.
async fn admit(State(origin): State<String>, mut request: Request, next: Next) -> Result<Response, Problem> {
    if request.headers().get(header::ORIGIN).is_some_and(|theirs| *theirs != origin) {
        return Err(Problem::forbidden(format!(
            "the Origin header is not {origin}, which `console_url` names"
        )));
    }
    request.extensions_mut().insert(Remote);
    Ok(next.run(request).await)
}
