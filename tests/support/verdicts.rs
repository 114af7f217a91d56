//! What a gate does with a list of requests, by the origin's own log.

use sha2::{Digest, Sha256};

use super::{Client, Origin, Request, control};

/// A rule for any test origin.
pub fn rule(section: &str, rest: &str) -> String {
    format!("[[{section}]]\nhost = '127.0.0.1'\n{rest}\n")
}

/// Each request arrives once, unchanged.
pub async fn arrives(client: &Client, origin: &Origin, requests: &[Request]) {
    for request in requests {
        let reply = client.send(request).await;
        assert_eq!(reply.status, 200, "{}\n{reply:?}", brief(request));
        assert!(origin.only().sha256() == hex::encode(Sha256::digest(&request.body)), "{}", brief(request));
    }
}

/// Each request arrives with no gate, and is refused through this one.
pub async fn blocked(client: &Client, origin: &Origin, reason: &str, requests: &[Request]) {
    for request in requests {
        control(origin, request).await;
        let reply = client.send(request).await;
        assert!(origin.lines().is_empty(), "it arrived: {}", brief(request));
        reply.refused(403, reason);
    }
}

fn brief(request: &Request) -> String {
    let body = String::from_utf8_lossy(&request.body);
    format!("{} {} {:?} {body:.300}", request.method, request.url, request.headers)
}
