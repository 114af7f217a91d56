//! Where a browser must see a failed connection, and not the gate's page about it. Only a read ends so, since a browser
//! may send again what got no answer.

use http::Response;

use crate::{
    model::{Action, Channel, Scheme},
    proxy::body::Reply,
};

/// Resets the request's stream, or closes its connection.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("the site gave no answer")]
pub struct NetworkError;

/// A page takes any answer as its site's: its offline code would not run, and a probe would find a server.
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

pub fn instead_of(mut response: Response<Reply>) -> Response<Reply> {
    response.extensions_mut().insert(NetworkError);
    response
}

pub fn check(response: Response<Reply>) -> Result<Response<Reply>, NetworkError> {
    let is_marked = !response.status().is_success() && response.extensions().get::<NetworkError>().is_some();
    if is_marked { Err(NetworkError) } else { Ok(response) }
}
