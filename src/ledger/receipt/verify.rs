//! Checks an export, a line at a time.

use std::{
    collections::BTreeMap,
    io::{BufRead, Read},
};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{ChainLink, Error, Heads, PublicKey, VERSION, canonical, heads::Head, sha256};

const MAX_LINE_LENGTH: u64 = 256 << 20;

/// What a good export holds.
#[derive(Serialize)]
pub struct Verified {
    pub receipts: u64,
    pub chains: usize,
    pub pruned: u64,
    /// When it was made. It says nothing of later writes.
    pub exported: String,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Envelope {
    Receipt { seq: u64, chain: String, n: u64, prev: Option<String>, digest: String },
    Heads { time: String, chains: BTreeMap<String, Head>, pruned_digest: String },
}

struct Verifier<'a> {
    keys: &'a [PublicKey],
    heads: Heads,
    seq: u64,
    /// Set by the line of heads.
    verified: Option<Verified>,
}

pub fn verify(mut export: impl BufRead, keys: &[PublicKey]) -> Result<Verified, Error> {
    let mut verifier = Verifier { keys, heads: Heads::default(), seq: 0, verified: None };
    let (mut text, mut line) = (String::new(), 0);
    loop {
        line += 1;
        text.clear();
        let bad = |cause: String| Error::BadLine { line, cause };
        let size = export.by_ref().take(MAX_LINE_LENGTH).read_line(&mut text);
        match size.map_err(|error| bad(format!("it can't be read: {error}")))? as u64 {
            0 => {
                let cut = "the export is cut off: it does not end with its signed heads";
                return verifier.verified.ok_or_else(|| bad(cut.into()));
            }
            MAX_LINE_LENGTH => return Err(bad("it is too long to be a receipt".into())),
            _ => verifier.check(text.trim_ascii()).map_err(bad)?,
        }
    }
}

impl Verifier<'_> {
    fn check(&mut self, text: &str) -> Result<(), String> {
        if text.is_empty() {
            return Ok(());
        }
        if self.verified.is_some() {
            return Err("it comes after the signed heads, which end an export".into());
        }
        let mut members = parse(text)?;
        let payload = members.remove("payload");
        let (envelope, hash) = self.open(members)?;
        match (envelope, payload) {
            (Envelope::Receipt { seq, chain, n, prev, digest }, Some(payload)) => {
                if !payload.is_null() && sha256(canonical(&payload)) != digest {
                    return Err("its payload is not the one that was signed".into());
                }
                self.follow(seq, &chain, n, prev.as_ref())?;
                self.heads.add(chain, ChainLink { n, hash }, payload.is_null());
            }
            (Envelope::Heads { time, chains, pruned_digest }, None) => {
                self.compare(&chains, &pruned_digest)?;
                self.verified = Some(Verified {
                    receipts: chains.values().map(|head| head.link.n).sum(),
                    chains: chains.len(),
                    pruned: chains.values().map(|head| head.pruned).sum(),
                    exported: time,
                });
            }
            (Envelope::Receipt { .. }, None) => return Err("its payload was removed".into()),
            (Envelope::Heads { .. }, Some(_)) => return Err("a payload was added to the heads".into()),
        }
        Ok(())
    }

    /// Checks the signature, and returns the envelope with its hash.
    fn open(&self, mut members: Map<String, Value>) -> Result<(Envelope, String), String> {
        let Some(Value::String(signature)) = members.remove("sig") else {
            return Err("it has no signature".into());
        };
        let envelope = Value::Object(members);
        if envelope["version"] != VERSION {
            return Err(format!("it is not of version {VERSION}, the one that this writegate reads"));
        }
        let Some(key) = self.keys.iter().find(|key| envelope["key"] == key.id) else {
            return Err(format!("its key, {:.40}, is not among those given", envelope["key"].to_string()));
        };
        let text = canonical(&envelope);
        if !key.signed(&text, &signature) {
            return Err("its signature does not match".into());
        }
        let envelope =
            Envelope::deserialize(envelope).map_err(|error| format!("it is not a receipt: {error}"))?;
        Ok((envelope, sha256(text)))
    }

    fn follow(&mut self, seq: u64, chain: &str, n: u64, prev: Option<&String>) -> Result<(), String> {
        let head = self.heads.chains.get(chain).map(|head| &head.link);
        let due = head.map_or(1, |head| head.n + 1);
        if n != due {
            return Err(format!("it is receipt {n} of chain {chain}, where {due} is due"));
        }
        if prev != head.map(|head| &head.hash) {
            return Err(format!("it does not follow from the receipt before it in chain {chain}"));
        }
        if seq <= self.seq {
            return Err(format!("it is out of order: event {seq} comes after event {}", self.seq));
        }
        self.seq = seq;
        Ok(())
    }

    fn compare(&self, signed: &BTreeMap<String, Head>, pruned_digest: &str) -> Result<(), String> {
        let found = &self.heads.chains;
        for chain in signed.keys().chain(found.keys()) {
            let fault = match (signed.get(chain), found.get(chain)) {
                (Some(signed), Some(found)) if signed == found => continue,
                (Some(signed), Some(found)) if signed.link == found.link => {
                    format!("lacks {} payloads, and {} were pruned", found.pruned, signed.pruned)
                }
                (Some(signed), Some(found)) => {
                    format!("ends at receipt {}, not at its signed head, {}", found.link.n, signed.link.n)
                }
                (Some(_), None) => "is missing".into(),
                (None, _) => "is not among the signed heads".into(),
            };
            return Err(format!("chain {chain} {fault}"));
        }
        if self.heads.pruned_digest() != pruned_digest {
            return Err("the payloads that are missing are not those that were pruned".into());
        }
        Ok(())
    }
}

fn parse(text: &str) -> Result<Map<String, Value>, String> {
    let value: Value = serde_json::from_str(text)
        .map_err(|error| format!("it is not JSON, from column {} on", error.column()))?;
    // Of a repeated name the parser keeps the last value, and a reader may believe the first.
    if members_in(text) != members_in(&value.to_string()) {
        return Err("it repeats a name in one object".into());
    }
    match value {
        Value::Object(members) => Ok(members),
        _ => Err("it is not a JSON object".into()),
    }
}

/// In valid JSON, each colon outside a string is one member.
fn members_in(json: &str) -> usize {
    let (mut bytes, mut in_string, mut count) = (json.bytes(), false, 0);
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()),
            b'"' => in_string = !in_string,
            b':' if !in_string => count += 1,
            _ => {}
        }
    }
    count
}
