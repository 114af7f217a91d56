//! The cases in which a browser must see a failed connection, and not the gate's page about it. A browser may resend
//! a request that got no answer, so this is only for a read, or a request that the site turned away unprocessed.

use h2::Reason;
use http::Response;

use crate::{
    model::{Action, Channel, Scheme},
    proxy::body::Reply,
};

/// Resets the request's stream, or closes its connection.
#[derive(Debug, thiserror::Error)]
#[error("the site gave no answer")]
pub struct NetworkError(#[source] h2::Error);

/// Whether a page's script or markup made the request. A page takes any answer for its site's, so with the gate's
/// answer its offline code would not run, and a probe would seem to find a server.
pub fn is_for_a_page(action: &Action) -> bool {
    action.channel == Channel::Http && action.is_from_a_browser() && !action.is_navigation()
}

/// Chromium tries an `http` address as `https` first, and goes back only after a network error. It does not do so on a
/// reload, which therefore gets the gate's page.
pub fn may_be_an_upgrade(action: &Action) -> bool {
    let target = action.target;
    (target.scheme, target.port, action.method) == (Scheme::Https, 443, "GET")
        && action.header("sec-fetch-dest") == Some("document")
        && !action.headers.contains_key(http::header::CACHE_CONTROL)
}

pub fn instead_of(response: Response<Reply>) -> Response<Reply> {
    marked(response, Reason::INTERNAL_ERROR)
}

/// Tells an h2 client what the site has told the gate: that it may send its request again.
pub fn refusal_instead_of(response: Response<Reply>) -> Response<Reply> {
    marked(response, Reason::REFUSED_STREAM)
}

fn marked(mut response: Response<Reply>, reason: Reason) -> Response<Reply> {
    response.extensions_mut().insert(reason);
    response
}

pub fn check(response: Response<Reply>) -> Result<Response<Reply>, NetworkError> {
    match (!response.status().is_success()).then(|| response.extensions().get::<Reason>()).flatten() {
        Some(&reason) => Err(NetworkError(reason.into())),
        None => Ok(response),
    }
}
