//! The receipt of each event: made with it, exported, and pruned.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Error, Ledger,
    database::{Row, params},
    receipt,
    receipt::{ChainLink, Heads, Listed, Signer},
    store::Tx,
};
use crate::model::{SessionRecord, Write, timestamp};

/// An export is read in pages of this many, since each receipt can hold 64 KiB of a body.
const PAGE: u32 = 64;
/// Pruning takes this many receipts in one transaction, so that writes go on between.
const STRIDE: i64 = 256;

/// Large fields that a receipt omits when an earlier receipt of the same write has them.
const BULKY: &[&str] = &["/query", "/headers", "/hint", "/identity", "/body/text", "/body/fields"];
/// Further fields removed by pruning, since they quote the request or could confirm a guess at it.
const REVEALING: &[&str] =
    &["/body/sha256", "/body/hmac", "/source/url", "/header_digests", "/vary_values", "/user"];

/// Whether an event is the first to show its write's request as it now is.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum RequestChange {
    New,
    Unchanged,
}

#[derive(Default, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Pruned {
    pub writes: u64,
    pub receipts: u64,
}

/// Yields the receipts that existed when the export began, and then their signed heads.
pub struct Export {
    ledger: Ledger,
    signer: Signer,
    began: String,
    after: i64,
    last: i64,
    /// `None` once they have been given out.
    heads: Option<Heads>,
}

impl Export {
    /// Some whole lines, or `None` at the end.
    pub async fn next(&mut self) -> Result<Option<String>, Error> {
        let Some(mut heads) = self.heads.take() else { return Ok(None) };
        let sql = "SELECT seq, chain, n, hash, signed, payload FROM receipts
                   WHERE seq > ? AND seq <= ? ORDER BY seq LIMIT ?";
        let (after, last) = (self.after, self.last);
        let page = self.ledger.read(move |tx| {
            let mut lines = String::new();
            let seqs = tx.rows(sql, params![after, last, PAGE], |row| {
                let payload: Option<String> = row.get(5)?;
                heads.add(row.get(1)?, link(row, 2)?, payload.is_none());
                lines += &receipt::line(&row.get::<String>(4)?, payload.as_deref());
                row.get::<i64>(0)
            })?;
            Ok((lines, seqs.last().copied(), heads))
        });
        match page.await? {
            (lines, Some(seq), heads) => {
                (self.after, self.heads) = (seq, Some(heads));
                Ok(Some(lines))
            }
            (_, None, heads) => Ok(Some(heads.line(&self.signer, &self.began))),
        }
    }
}

impl Ledger {
    pub async fn export(&self, signer: Signer) -> Result<Export, Error> {
        if self.owner.is_shared {
            self.transact(|tx| tx.publish_keys()).await?;
        }
        let (began, last) = (timestamp(SystemTime::now()), self.last_receipt().await?);
        Ok(Export { ledger: self.clone(), signer, began, after: 0, last, heads: Some(Heads::default()) })
    }

    /// The public keys of `signer`'s home, then those of the other homes that have signed in this ledger.
    pub async fn keys(&self, signer: &Signer) -> Result<Vec<Listed>, Error> {
        let mut keys = signer.keys();
        if self.owner.is_shared {
            let listed = |row: &Row| Ok(Listed { id: row.get(0)?, pem: row.get(1)?, current: false });
            let mut others =
                self.read(move |tx| tx.rows("SELECT id, pem FROM keys ORDER BY id", &[], listed)).await?;
            others.retain(|other| keys.iter().all(|own| own.id != other.id));
            keys.extend(others);
        }
        Ok(keys)
    }

    /// Erases the contents of the writes that ended before `before`. The receipts' envelopes stay.
    pub async fn prune(&self, before: SystemTime) -> Result<Pruned, Error> {
        let (now, mut all) = (SystemTime::now(), Pruned::default());
        // Only old receipts that are not pruned yet are visited under the write lock.
        let sql = "SELECT seq - 1 FROM receipts WHERE seq > ? AND time < ? AND payload IS NOT NULL ORDER BY seq LIMIT 1";
        let (limit, mut done) = (timestamp(before.min(now)), 0);
        while let Some(after) = {
            let limit = limit.clone();
            self.read(move |tx| tx.rows(sql, params![done, limit], |row| row.get::<i64>(0))).await?.pop()
        } {
            done = after + STRIDE;
            let some = self
                .transact(move |tx| tx.prune(after, &timestamp(before.min(now)), &timestamp(now)))
                .await?;
            all.writes += some.writes;
            all.receipts += some.receipts;
        }
        let sql = "SELECT id FROM sessions WHERE state <> 'open' AND opened < ? AND json LIKE '%\"plan\":[%'";
        let before = timestamp(before.min(now));
        for session in self.read(move |tx| tx.rows(sql, params![before], |row| row.get::<String>(0))).await? {
            self.transact(move |tx| tx.prune_plan(&session)).await?;
        }
        self.forget_old_rows().await?;
        if all.writes > 0 {
            let owner = self.owner.clone();
            tokio::task::spawn_blocking(move || *owner.search_index.lock() = None).await?;
        }
        Ok(all)
    }

    async fn last_receipt(&self) -> Result<i64, Error> {
        let sql = "SELECT coalesce(max(seq), 0) FROM receipts";
        self.read(|tx| Ok(tx.rows(sql, &[], |row| row.get(0))?.pop().unwrap_or(0))).await
    }
}

impl Tx<'_> {
    /// Lets any host of a fleet verify what this home signs.
    pub(super) fn publish_keys(&self) -> Result<(), Error> {
        if self.owner.is_shared {
            for key in Signer::open(&self.owner.home)?.keys() {
                self.execute(
                    "INSERT INTO keys (id, pem) VALUES (?, ?) ON CONFLICT DO NOTHING",
                    params![key.id, key.pem],
                )?;
            }
        }
        Ok(())
    }

    /// Signs the event that `write.seq` names. The head is read in the same transaction, so a
    /// rollback leaves no gap.
    pub(super) fn add_receipt(&self, write: &Write, request: RequestChange) -> Result<(), Error> {
        let mut payload = serde_json::to_value(write)?;
        if request == RequestChange::Unchanged {
            remove(&mut payload, BULKY);
        }
        let (payload, time) = (receipt::canonical(&payload), timestamp(SystemTime::now()));
        let sql = "SELECT n, hash FROM receipts WHERE chain = ? ORDER BY n DESC LIMIT 1";
        let head = self.rows(sql, params![self.owner.chain.id], |row| link(row, 0))?.pop();
        // An approving command also signs, and its home may never have run a gate to publish its keys.
        if head.is_none() {
            self.publish_keys()?;
        }
        let (ChainLink { n, hash }, signed) = self.owner.chain.extend(head, write.seq, &time, &payload);
        let sql = "INSERT INTO receipts (seq, chain, n, hash, write_id, time, signed, payload)
                   VALUES (?, ?, ?, ?, ?, ?, ?, ?)";
        let (seq, n) = (write.seq.cast_signed(), n.cast_signed());
        self.execute(sql, params![seq, self.owner.chain.id, n, hash, write.id, time, signed, payload])
            .map(drop)
    }

    /// A write is scrubbed with its last receipt, so a prune that was cut short can be run again.
    fn prune(&self, after: i64, before: &str, now: &str) -> Result<Pruned, Error> {
        let sql = "SELECT r.seq, r.write_id FROM receipts r JOIN writes w ON w.id = r.write_id
                   WHERE r.seq > ? AND r.seq <= ? AND r.payload IS NOT NULL
                   AND w.state NOT IN ('held', 'staged', 'sending', 'unknown')
                   AND coalesce(w.expires <= ?, w.state <> 'approved')";
        let ended: Vec<(i64, String)> =
            self.rows(sql, params![after, after + STRIDE, now], |row| Ok((row.get(0)?, row.get(1)?)))?;
        let mut pruned = Pruned::default();
        for (seq, id) in ended {
            let write = self.write(&id)?;
            let last = write.seq.cast_signed();
            if !self.exists("SELECT seq FROM receipts WHERE seq = ? AND time < ?", params![last, before])? {
                continue;
            }
            self.execute("UPDATE receipts SET payload = NULL WHERE seq = ?", params![seq])?;
            pruned.receipts += 1;
            if seq == last {
                let sql =
                    "UPDATE writes SET place = NULL, fingerprint = NULL, head = NULL, json = ? WHERE id = ?";
                self.execute(sql, params![serde_json::to_string(&scrubbed(write)?)?, id])?;
                pruned.writes += 1;
            }
        }
        Ok(pruned)
    }

    /// A session keeps its own copy of the writes that it planned.
    fn prune_plan(&self, id: &str) -> Result<(), Error> {
        for mut session in self.all::<SessionRecord>("SELECT json FROM sessions WHERE id = ?", params![id])? {
            session.plan =
                session.plan.map(|plan| plan.iter().cloned().map(scrubbed).collect()).transpose()?;
            session.spent_points =
                session.spent_points.iter().cloned().map(scrubbed).collect::<Result<_, _>>()?;
            self.execute(
                "UPDATE sessions SET json = ? WHERE id = ?",
                params![serde_json::to_string(&session)?, id],
            )?;
        }
        Ok(())
    }
}

/// Reads a link of the chain from columns `at` and `at + 1`.
fn link(row: &Row, at: usize) -> Result<ChainLink, Error> {
    Ok(ChainLink { n: row.get::<i64>(at)?.cast_unsigned(), hash: row.get(at + 1)? })
}

/// What is left of a pruned write. Its body is marked incomplete, so in a plan it matches nothing.
fn scrubbed(mut write: Write) -> Result<Write, Error> {
    if let Some(plan) = &mut write.plan {
        plan.differences.clear();
        plan.remedies.clear();
    }
    let mut json = serde_json::to_value(&write)?;
    remove(&mut json, BULKY);
    remove(&mut json, REVEALING);
    json["url"] = json!(write.request.url.split('?').next());
    for (name, value) in [("complete", false), ("cut", true), ("fields_cut", true)] {
        json["body"][name] = value.into();
    }
    Ok(serde_json::from_value(json)?)
}

fn remove(json: &mut Value, pointers: &[&str]) {
    for (parent, name) in pointers.iter().filter_map(|pointer| pointer.rsplit_once('/')) {
        if let Some(Value::Object(members)) = json.pointer_mut(parent) {
            members.remove(name);
        }
    }
}
