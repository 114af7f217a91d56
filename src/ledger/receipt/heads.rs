//! The last line of an export, which says what the others must add up to.

use std::collections::BTreeMap;

use aws_lc_rs::digest::{Context, SHA256};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{ChainLink, Signer};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Head {
    #[serde(flatten)]
    pub link: ChainLink,
    /// How many of the chain's receipts have no payload.
    pub pruned: u64,
}

/// The sum of the receipts so far. Whoever exports and whoever verifies each keep one.
pub struct Heads {
    pub chains: BTreeMap<String, Head>,
    /// Counts alone would let one payload be stripped while another is put back.
    pruned: Context,
}

impl Default for Heads {
    fn default() -> Self {
        Self { chains: BTreeMap::new(), pruned: Context::new(&SHA256) }
    }
}

impl Heads {
    pub fn add(&mut self, chain: String, link: ChainLink, is_pruned: bool) {
        if is_pruned {
            self.pruned.update(link.hash.as_bytes());
        }
        let pruned = self.chains.get(&chain).map_or(0, |head| head.pruned) + u64::from(is_pruned);
        self.chains.insert(chain, Head { link, pruned });
    }

    pub(super) fn pruned_digest(&self) -> String {
        hex::encode(self.pruned.clone().finish())
    }

    pub fn line(&self, signer: &Signer, time: &str) -> String {
        let envelope = json!({
            "type": "heads",
            "time": time,
            "chains": self.chains,
            "pruned_digest": self.pruned_digest(),
        });
        signer.sign(envelope).1 + "\n"
    }
}
