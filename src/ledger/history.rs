//! Reads the ledger for a person: what waits, what has changed, and what a search finds.

use std::{
    collections::{BTreeMap, HashSet},
    time::SystemTime,
};

use schemars::JsonSchema;
use serde::Serialize;

use super::{
    Error, Ledger,
    row::{Row, params},
    search_index::{MIN_WORD, SearchIndex, position, position_of, text_of},
    tx::Tx,
};
use crate::model::{State, Write, timestamp};

const PAGE: usize = 50;
/// Events are read this many at a time.
const STRIDE: u32 = 1000;

#[derive(Default, PartialEq)]
pub struct Search {
    /// In lower case. Each must be in the write's method, URL, mark or values.
    pub words: Vec<String>,
    pub state: Option<State>,
    pub session: Option<String>,
    pub since: Option<SystemTime>,
    pub until: Option<SystemTime>,
}

impl Search {
    /// Splits a query into words. Fails if all are too short for the index, since that would mean reading the
    /// whole ledger.
    pub fn words_of(text: &str) -> Result<Vec<String>, String> {
        let words = Vec::from_iter(text.replace('\0', " ").split_whitespace().map(str::to_lowercase));
        if words.is_empty() || words.iter().any(|word| word.chars().count() >= MIN_WORD) {
            return Ok(words);
        }
        Err(format!(
            "a search needs a word of {MIN_WORD} characters; give a short value with its name, as in qty=2"
        ))
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Found {
    /// Newest first. Each has only the start of its body's text.
    pub writes: Vec<Write>,
    /// The `before` of the next page. Null on the last.
    pub next: Option<String>,
}

impl Ledger {
    /// A page of the writes that fit, and are older than the write `before`.
    pub async fn search(&self, search: Search, before: Option<String>) -> Result<Found, Error> {
        let mut writes = if search == Search::default() {
            let sql =
                format!("SELECT json FROM writes WHERE rowid < $1 ORDER BY rowid DESC LIMIT {}", PAGE + 1);
            self.read(async move |tx| {
                let before = tx.write_and_row(before).await?.map_or(i64::MAX, |(_, row)| row);
                tx.all(&sql, params![before]).await
            })
            .await?
        } else {
            let (mut index, settled) =
                (self.owner.search_index.clone().lock_owned().await, self.settled().await?);
            self.read_in_bulk(async move |tx| tx.search(&search, before, &mut index, settled).await).await?
        };
        let next = (writes.len() > PAGE).then(|| writes[PAGE - 1].id.clone());
        writes.truncate(PAGE);
        Ok(Found { writes: writes.into_iter().map(Write::abridged).collect(), next })
    }

    /// All that an approver can still act on, oldest first, with the number of the latest event.
    pub async fn open_to_review<T: Send + 'static>(
        &self,
        show: fn(Write) -> T,
    ) -> Result<(Vec<T>, u64), Error> {
        // Read first, so that what changes meanwhile comes after it.
        let seq = self.last_seq().await?;
        let sql = "SELECT json FROM writes WHERE expires > $1 AND state IN ('held', 'abandoned', 'staged', 'approved')
                   ORDER BY rowid + 0";
        let now = timestamp(SystemTime::now());
        let one = move |row: &Row| Ok(show(row.json(0)?));
        let mut shown = self.read(async move |tx| tx.rows(sql, params![now], one).await).await?;
        shown.extend(self.unknown().await?.into_iter().map(show));
        Ok((shown, seq))
    }

    /// The writes that the next events have changed, as they stand now, with the number of the last of those events.
    /// Blocked ones are left out, since they never change again.
    pub async fn changed_since<T: Send + 'static>(
        &self,
        after: u64,
        show: fn(Write) -> T,
    ) -> Result<(Vec<T>, u64), Error> {
        let settled = self.settled().await?;
        self.read(async move |tx| {
            let sql = "SELECT seq, write_id FROM events WHERE seq > $1 AND seq <= $2 ORDER BY seq LIMIT $3";
            let events: Vec<(i64, String)> = tx
                .rows(sql, params![after.cast_signed(), settled, STRIDE], |row| {
                    Ok((row.get(0)?, row.get(1)?))
                })
                .await?;
            let (mut seen, mut shown) = (HashSet::new(), Vec::new());
            for (_, id) in events.iter().filter(|(_, id)| seen.insert(id)) {
                let sql = "SELECT json FROM writes WHERE id = $1 AND state <> 'blocked'";
                shown.extend(tx.all(sql, params![id]).await?.pop().map(show));
            }
            Ok((shown, events.last().map_or(after, |(seq, _)| seq.cast_unsigned())))
        })
        .await
    }

    /// The origin of the first work among a session's early writes.
    pub async fn first_site(&self, session: &str) -> Result<Option<String>, Error> {
        let sql =
            "SELECT json FROM (SELECT json FROM writes WHERE session = $1 ORDER BY arrival LIMIT 100) AS early
                   WHERE json LIKE '%\"kind\":\"work\"%' LIMIT 1";
        let session = session.to_owned();
        let first = self.read(async move |tx| tx.all::<Write>(sql, params![session]).await).await?.pop();
        Ok(first.map(|write| write.request.origin().into()))
    }
}

impl Tx<'_> {
    async fn search(
        &self,
        search: &Search,
        before: Option<String>,
        kept: &mut Option<SearchIndex>,
        settled: i64,
    ) -> Result<Vec<Write>, Error> {
        let before = self.write_and_row(before).await?.map(|(write, row)| position_of(&write, row));
        if let [id] = &search.words[..]
            && let Ok(write) = self.write(id).await
        {
            return Ok(vec![write]);
        }
        let index = match kept {
            Some(index) => index,
            none => none.insert(SearchIndex::new()?),
        };
        let known = index.seq;
        while let (writes, Some(seq)) = self.changed_by_position(index.seq, settled).await? {
            index.add(&writes, seq)?;
        }
        // The index is merged only when it has doubled, so that the total cost of merging stays linear.
        if index.seq > 2 * known {
            index.merge()?;
        }
        let end = search.until.map(|time| position(time, 0)).into_iter().chain(before).min();
        let (start, mut end, mut found) =
            (search.since.map_or(0, |time| position(time, 0)), end.or(Some(i64::MAX)), Vec::new());
        while let Some(last) = end.filter(|_| found.len() <= PAGE) {
            let candidates = index.find(search, start..last, PAGE + 1)?;
            end = candidates.get(PAGE).map(|(position, _)| *position);
            for write in Vec::from_iter(candidates.iter().map(|(_, id)| self.write(id))) {
                // The index has no short words, and knows nothing of pruning.
                let write = write.await?;
                let text = if search.words.is_empty() { String::new() } else { text_of(&write) };
                found.extend(search.words.iter().all(|word| text.contains(word)).then_some(write));
            }
        }
        Ok(found)
    }

    async fn write_and_row(&self, id: Option<String>) -> Result<Option<(Write, i64)>, Error> {
        let Some(id) = id else { return Ok(None) };
        let row = self.column("SELECT rowid FROM writes WHERE id = $1", params![id]).await?.pop();
        Ok(Some((self.write(&id).await?, row.unwrap_or_default())))
    }

    /// Also gives the number of the last event that it read, if there was one.
    async fn changed_by_position(
        &self,
        after: i64,
        last: i64,
    ) -> Result<(BTreeMap<i64, Write>, Option<i64>), Error> {
        let sql = "SELECT e.seq, w.rowid, w.json FROM events e JOIN writes w ON w.id = e.write_id
                   WHERE e.seq > $1 AND e.seq <= $2 ORDER BY e.seq LIMIT $3";
        let (mut seen, mut writes) = (HashSet::new(), BTreeMap::new());
        let seqs = self.rows(sql, params![after, last, STRIDE], |row| {
            if seen.insert(row.get::<i64>(1)?) {
                let write = row.json(2)?;
                writes.insert(position_of(&write, row.get(1)?), write);
            }
            row.get(0)
        });
        let last = seqs.await?.pop();
        Ok((writes, last))
    }
}
