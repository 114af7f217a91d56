//! Receipts: Ed25519 over canonical JSON, in hash chains. `docs/receipts.md` is the format.

mod canonical;
mod heads;
mod keys;
mod verify;

use std::sync::Arc;

use aws_lc_rs::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};
use serde_json::json;

pub use self::{
    canonical::canonical,
    heads::Heads,
    keys::{Listed, PublicKey, Signer},
    verify::verify,
};

const VERSION: u64 = 1;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Home(#[from] crate::sys::home::Error),
    #[error("{} is damaged; remove it to have a new key made", .0.display())]
    Damaged(std::path::PathBuf),
    #[error("{} is damaged; restore it, since it lists the keys of earlier receipts", .0.display())]
    DamagedList(std::path::PathBuf),
    #[error("{0}; `writegate receipts key` prints the keys of a home")]
    NoKeys(&'static str),
    #[error("line {line}: {cause}")]
    BadLine { line: u64, cause: String },
}

fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(digest(&SHA256, bytes.as_ref()))
}

/// A receipt's place in its chain.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ChainLink {
    /// Counts from 1.
    pub n: u64,
    /// The digest of its envelope, which the next receipt holds.
    pub hash: String,
}

/// One writer's chain. It remembers no head: the store has that, and so forgets it with a rollback.
pub struct Chain {
    pub id: String,
    signer: Arc<Signer>,
}

impl Chain {
    pub fn new(signer: Arc<Signer>) -> Self {
        Self { id: crate::sys::random::id("c"), signer }
    }

    /// Signs the receipt that follows `head`, for a `payload` in canonical JSON. Returns its place
    /// and its signed envelope.
    pub fn extend(
        &self,
        head: Option<ChainLink>,
        seq: u64,
        time: &str,
        payload: &str,
    ) -> (ChainLink, String) {
        let n = head.as_ref().map_or(1, |head| head.n + 1);
        let (hash, signed) = self.signer.sign(json!({
            "type": "receipt",
            "seq": seq,
            "time": time,
            "chain": self.id,
            "n": n,
            "prev": head.map(|head| head.hash),
            "digest": sha256(payload),
        }));
        (ChainLink { n, hash }, signed)
    }
}

/// A line of an export. The payload is `None` once it has been pruned.
pub fn line(signed: &str, payload: Option<&str>) -> String {
    with_member(signed, "payload", payload.unwrap_or("null")) + "\n"
}

/// Adds a member to the text of an object that has some.
fn with_member(object: &str, name: &str, json: &str) -> String {
    format!("{},\"{name}\":{json}}}", object.strip_suffix('}').unwrap_or(object))
}
