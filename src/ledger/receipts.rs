//! The receipt of each event: made with it, exported, and pruned.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Error, Ledger, receipt,
    receipt::{ChainLink, Heads, Listed, Signer},
    row::{Row, params},
    tx::Tx,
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
                   WHERE seq > $1 AND seq <= $2 ORDER BY seq LIMIT $3";
        let (after, last) = (self.after, self.last);
        let page = self.ledger.read(async move |tx| {
            let mut lines = String::new();
            let seqs = tx.rows(sql, params![after, last, PAGE], |row| {
                let payload: Option<String> = row.get(5)?;
                heads.add(row.get(1)?, link(row, 2)?, payload.is_none());
                lines += &receipt::line(&row.get::<String>(4)?, payload.as_deref());
                row.get::<i64>(0)
            });
            let seqs = seqs.await?;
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
        if self.is_shared() {
            self.transact(async |tx| tx.publish_keys()).await?;
        }
        let (began, last) = (timestamp(SystemTime::now()), self.last_receipt().await?);
        Ok(Export { ledger: self.clone(), signer, began, after: 0, last, heads: Some(Heads::default()) })
    }

    /// The public keys of `signer`'s home, then those of the other homes that have signed in this ledger.
    pub async fn keys(&self, signer: &Signer) -> Result<Vec<Listed>, Error> {
        let mut keys = signer.keys();
        if self.is_shared() {
            let listed = |row: &Row| Ok(Listed { id: row.get(0)?, pem: row.get(1)?, current: false });
            let mut others = self
                .read(async move |tx| tx.rows("SELECT id, pem FROM keys ORDER BY id", &[], listed).await)
                .await?;
            others.retain(|other| keys.iter().all(|own| own.id != other.id));
            keys.extend(others);
        }
        Ok(keys)
    }

    /// Erases the contents of the writes that ended before `before`. The receipts' envelopes stay.
    pub async fn prune(&self, before: SystemTime) -> Result<Pruned, Error> {
        let (now, mut all) = (SystemTime::now(), Pruned::default());
        // Only old receipts that are not pruned yet are visited under the write lock.
        let sql = "SELECT seq - 1 FROM receipts WHERE seq > $1 AND time < $2 AND payload IS NOT NULL ORDER BY seq LIMIT 1";
        let (limit, mut done) = (timestamp(before.min(now)), 0);
        while let Some(after) = {
            let limit = limit.clone();
            self.read(async move |tx| tx.column::<i64>(sql, params![done, limit]).await).await?.pop()
        } {
            done = after + STRIDE;
            let some = self
                .transact(async move |tx| tx.prune(after, &timestamp(before.min(now)), &timestamp(now)).await)
                .await?;
            all.writes += some.writes;
            all.receipts += some.receipts;
        }
        let sql =
            "SELECT id FROM sessions WHERE state <> 'open' AND opened < $1 AND json LIKE '%\"plan\":[%'";
        let before = timestamp(before.min(now));
        for session in self.read(async move |tx| tx.column::<String>(sql, params![before]).await).await? {
            self.transact(async move |tx| tx.prune_plan(&session).await).await?;
        }
        self.forget_old_rows().await?;
        if all.writes > 0 {
            *self.owner.search_index.lock().await = None;
        }
        Ok(all)
    }

    async fn last_receipt(&self) -> Result<i64, Error> {
        let (sql, settled) =
            ("SELECT coalesce(max(seq), 0) FROM receipts WHERE seq <= $1", self.settled().await?);
        self.read(async move |tx| Ok(tx.column(sql, params![settled]).await?.pop().unwrap_or(0))).await
    }
}

impl Tx<'_> {
    /// Lets any host of a fleet verify what this home signs.
    pub(super) fn publish_keys(&self) -> Result<(), Error> {
        if self.owner.is_shared() {
            for key in Signer::open(&self.owner.home)?.keys() {
                self.execute(
                    "INSERT INTO keys (id, pem) VALUES ($1, $2) ON CONFLICT DO NOTHING",
                    params![key.id, key.pem],
                )?;
            }
        }
        Ok(())
    }

    /// Signs the event that `write.seq` names. The head is forgotten with a rollback, so that leaves no gap.
    pub(super) async fn add_receipt(&self, write: &Write, request: RequestChange) -> Result<(), Error> {
        let mut payload = serde_json::to_value(write)?;
        if request == RequestChange::Unchanged {
            remove(&mut payload, BULKY);
        }
        let (payload, time) = (receipt::canonical(&payload), timestamp(SystemTime::now()));
        let sql = "SELECT n, hash FROM receipts WHERE chain = $1 ORDER BY n DESC LIMIT 1";
        let chain =
            self.chain.ok_or_else(|| Error::Store("a transaction that only reads can't sign".into()))?;
        let known = self.done.borrow_mut().head.take();
        let head = match known {
            Some(head) => Some(head),
            None => self.rows(sql, params![chain.id], |row| link(row, 0)).await?.pop(),
        };
        // An approving command also signs, and its home may never have run a gate to publish its keys.
        if head.is_none() {
            self.publish_keys()?;
        }
        let (head, signed) = chain.extend(head, write.seq, &time, &payload);
        let sql = "INSERT INTO receipts (seq, chain, n, hash, write_id, time, signed, payload)
                   VALUES ($1, $2, $3, $4, $5, $6, $7, $8)";
        let (seq, n) = (write.seq.cast_signed(), head.n.cast_signed());
        self.execute(sql, params![seq, chain.id, n, head.hash, write.id, time, signed, payload])?;
        self.done.borrow_mut().head = Some(head);
        Ok(())
    }

    /// A write is scrubbed with its last receipt, so a prune that was cut short can be run again.
    async fn prune(&self, after: i64, before: &str, now: &str) -> Result<Pruned, Error> {
        let sql = "SELECT r.seq, r.write_id FROM receipts r JOIN writes w ON w.id = r.write_id
                   WHERE r.seq > $1 AND r.seq <= $2 AND r.payload IS NOT NULL
                   AND w.state NOT IN ('held', 'staged', 'sending', 'unknown')
                   AND coalesce(w.expires <= $3, w.state <> 'approved')";
        let ended: Vec<(i64, String)> =
            self.rows(sql, params![after, after + STRIDE, now], |row| Ok((row.get(0)?, row.get(1)?))).await?;
        let mut pruned = Pruned::default();
        for (seq, id) in ended {
            let write = self.write(&id).await?;
            let last = write.seq.cast_signed();
            if !self
                .exists("SELECT seq FROM receipts WHERE seq = $1 AND time < $2", params![last, before])
                .await?
            {
                continue;
            }
            self.execute("UPDATE receipts SET payload = NULL WHERE seq = $1", params![seq])?;
            pruned.receipts += 1;
            if seq == last {
                let sql = "UPDATE writes SET place = NULL, fingerprint = NULL, head = NULL, json = $1 WHERE id = $2";
                self.execute(sql, params![serde_json::to_string(&scrubbed(write)?)?, id])?;
                pruned.writes += 1;
            }
        }
        Ok(pruned)
    }

    /// A session keeps its own copy of the writes that it planned.
    async fn prune_plan(&self, id: &str) -> Result<(), Error> {
        for mut session in self
            .all::<SessionRecord>(&self.locking("SELECT json FROM sessions WHERE id = $1"), params![id])
            .await?
        {
            session.plan =
                session.plan.map(|plan| plan.iter().cloned().map(scrubbed).collect()).transpose()?;
            session.spent_points =
                session.spent_points.iter().cloned().map(scrubbed).collect::<Result<_, _>>()?;
            self.execute(
                "UPDATE sessions SET json = $1 WHERE id = $2",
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
