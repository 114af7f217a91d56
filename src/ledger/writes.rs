//! Writes and their events.

use super::{
    Error, Ledger,
    lookup::place_of,
    mirror::Copy,
    receipts::RequestChange,
    row::{Row, params},
    stats::Event,
    store::Order,
    tx::{Db, Tx},
    unanswered,
};
use crate::model::{Change, Description, Identity, Masked, Reason, State, Write};

/// Events are read in pages of this many, since each can hold 64 KiB of a body.
const PAGE: u32 = 100;

/// A request as it is known once its body has streamed past.
pub type Completed = (Masked<Description>, Option<Identity>);

impl Ledger {
    /// Records a write that is not sent, and returns its sequence number. `arrival` orders it in its session.
    pub async fn insert(&self, write: Write, arrival: u64) -> Result<u64, Error> {
        self.transact_for(&write.id.clone(), async move |tx| Ok(tx.insert(write.clone(), arrival).await?.seq))
            .await
    }

    /// Records a write that was refused while the ledger was down. A commit that reported an error
    /// may still have succeeded, so the write's row may exist already.
    pub async fn insert_late(&self, write: Write, arrival: u64) -> Result<(), Error> {
        let insert = self.transact_for(&write.id.clone(), async move |tx| match tx.write(&write.id).await {
            Err(Error::NoSuchWrite(_)) => tx.insert(write.clone(), arrival).await,
            Ok(intent) if intent.state.may_become(State::NotSent) => {
                tx.advance(intent, Change::new(State::NotSent, Reason::LedgerUnavailable)).await
            }
            found => found,
        });
        insert.await.map(drop)
    }

    pub async fn write(&self, id: String) -> Result<Write, Error> {
        self.read(async move |tx| tx.write(&id).await).await
    }

    pub async fn state_of(&self, id: &str) -> Result<State, Error> {
        let (sql, id) = ("SELECT '\"' || state || '\"' FROM writes WHERE id = $1", id.to_owned());
        self.read(async move |tx| tx.all(sql, params![id]).await?.pop().ok_or(Error::NoSuchWrite(id))).await
    }

    /// Changes a write's state, if the transition is allowed. `request` completes the record of a
    /// write whose body was still streaming.
    pub fn advance(
        &self,
        id: &str,
        change: Change,
        request: Option<Completed>,
    ) -> impl Future<Output = Result<Write, Error>> + use<> {
        // An unknown outcome must be committed before any later transaction can admit its retry.
        let order = if change.state == State::Unknown { Order::Alone } else { Order::Write(id.into()) };
        let id = id.to_owned();
        self.queue(order, async move |tx| {
            let mut write = tx.write(&id).await?;
            let news = if request.is_some() { RequestChange::New } else { RequestChange::Unchanged };
            if let Some((request, identity)) = request.clone() {
                let repeat = identity.as_ref().and_then(|identity| identity.repeat.clone());
                (write.request, write.identity) = (request, identity);
                tx.execute("UPDATE writes SET fingerprint = $1 WHERE id = $2", params![repeat, id])?;
            }
            tx.step(write, change.clone(), news).await
        })
    }

    /// Gives `add` each write of the session that has changed since event `after`, as it stands now,
    /// in order of arrival. A tool call that was held in one session and ran in another is in both.
    pub async fn fold_writes<T: Send + 'static>(
        &self,
        session: &str,
        after: u64,
        mut into: T,
        add: fn(&mut T, Write),
    ) -> Result<T, Error> {
        // Only the ids are sorted, since the sorter would hold every row in memory.
        let sql = "SELECT id FROM writes WHERE id IN (SELECT write_id FROM events WHERE session = $1 AND seq > $2 AND seq <= $3)
                   ORDER BY arrival";
        let (session, settled) = (session.to_owned(), self.settled().await?);
        self.read_in_bulk(async move |tx| {
            for ids in tx
                .column::<String>(sql, params![session, signed(after), settled])
                .await?
                .chunks(PAGE as usize / 4)
            {
                for write in Vec::from_iter(ids.iter().map(|id| tx.write(id))) {
                    add(&mut into, tx.as_it_stood(write.await?, settled).await?);
                }
            }
            Ok(into)
        })
        .await
    }

    /// The same, from what this process has itself committed to a shared database.
    pub async fn fold_own_copy<T: Send + 'static>(
        &self,
        session: &str,
        after: u64,
        mut into: T,
        add: fn(&mut T, Write),
    ) -> Option<T> {
        let (owner, session) = (self.owner.clone(), session.to_owned());
        let fold = move || {
            owner.mirror.as_ref()?.each(&session, signed(after), |write| add(&mut into, write)).ok()?;
            Some(into)
        };
        tokio::task::spawn_blocking(fold).await.ok()?
    }

    pub async fn last_seq(&self) -> Result<u64, Error> {
        let (sql, settled) =
            ("SELECT seq FROM events WHERE seq <= $1 ORDER BY seq DESC LIMIT 1", self.settled().await?);
        self.read(async move |tx| {
            Ok(tx.column(sql, params![settled]).await?.pop().map_or(0, i64::cast_unsigned))
        })
        .await
    }

    /// The next page of events: each is its write as it stood then.
    pub async fn events(&self, session: Option<String>, after: u64) -> Result<Vec<Write>, Error> {
        let filter = if session.is_some() { "e.session = $1" } else { "$1 IS NULL" };
        let sql = format!(
            "SELECT e.seq, e.json, w.json FROM events e JOIN writes w ON w.id = e.write_id
             WHERE {filter} AND e.seq > $2 AND e.seq <= $3 ORDER BY e.seq LIMIT {PAGE}"
        );
        let settled = self.settled().await?;
        self.read(async move |tx| {
            let event = |row: &Row| at_event(row.json(2)?, row);
            tx.rows(&sql, params![session, signed(after), settled], event).await
        })
        .await
    }

    pub fn follow(&self, session: &str) -> Follower {
        Follower { ledger: self.clone(), changes: self.changes(), session: session.into(), seq: 0 }
    }
}

/// Reads one session's events as they come.
pub struct Follower {
    ledger: Ledger,
    changes: super::store::Changes,
    session: String,
    seq: u64,
}

impl Follower {
    /// The next page. If there is none, it waits a moment, and gives an empty one.
    pub async fn next(&mut self) -> Vec<Write> {
        let events = self.ledger.events(Some(self.session.clone()), self.seq).await.unwrap_or_default();
        match events.last() {
            Some(last) => self.seq = last.seq,
            None => self.changes.next().await,
        }
        events
    }
}

fn signed(seq: u64) -> i64 {
    seq.try_into().unwrap_or(i64::MAX)
}

/// The row begins with an event's number and its change.
fn at_event(mut write: Write, row: &Row) -> Result<Write, Error> {
    write.apply(row.json(1)?);
    Ok(Write { seq: row.get::<i64>(0)?.cast_unsigned(), ..write })
}

impl<'a> Tx<'a> {
    pub fn write(&self, id: &str) -> impl Future<Output = Result<Write, Error>> + use<'a> {
        let (found, id) =
            (self.all(&self.locking("SELECT json FROM writes WHERE id = $1"), params![id]), id.to_owned());
        async { found.await?.pop().ok_or(Error::NoSuchWrite(id)) }
    }

    /// Takes back the changes that came after event `seq`.
    async fn as_it_stood(&self, write: Write, seq: i64) -> Result<Write, Error> {
        if signed(write.seq) <= seq {
            return Ok(write);
        }
        let sql = "SELECT seq, json FROM events WHERE session = $1 AND seq <= $2 AND write_id = $3 ORDER BY seq DESC LIMIT 1";
        let then = self
            .rows(sql, params![write.session, seq, write.id], |row| at_event(write.clone(), row))
            .await?
            .pop();
        Ok(then.unwrap_or(write))
    }

    pub async fn insert(&self, mut write: Write, arrival: u64) -> Result<Write, Error> {
        write.seq = 0;
        self.note_event(&mut write, RequestChange::New).await?;
        let sql = "INSERT INTO writes (id, session, arrival, state, expires, place, fingerprint, key_id, head, json)
                   VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)";
        // A write that was blocked at once is never looked up by identity, so none is indexed.
        let identity = write.identity.as_ref().filter(|_| write.state != State::Blocked);
        let place = identity.map(|_| place_of(&write));
        let (key, head) = identity.map(|it| (it.key.clone(), it.head.clone())).unzip();
        let (repeat, state) = (identity.and_then(|it| it.repeat.clone()), write.state.to_string());
        let (arrival, json) = (arrival.cast_signed(), serde_json::to_string(&write)?);
        self.execute(
            sql,
            params![write.id, write.session, arrival, state, write.expires, place, repeat, key, head, json],
        )?;
        self.keep_copy(&write, Some(arrival), json);
        Ok(write)
    }

    /// Files a write under the session that it now names.
    pub fn move_to_its_session(&self, write: &Write, arrival: u64) -> Result<(), Error> {
        self.keep_copy(write, Some(arrival.cast_signed()), serde_json::to_string(write)?);
        let sql = "UPDATE writes SET session = $1, arrival = $2 WHERE id = $3";
        self.execute(sql, params![write.session, arrival.cast_signed(), write.id])
    }

    /// The write must have been read in this transaction, which has locked it.
    pub async fn advance(&self, write: Write, change: Change) -> Result<Write, Error> {
        self.step(write, change, RequestChange::Unchanged).await
    }

    /// For a staged write whose request now has real ids, and so is found by another identity.
    pub async fn advance_revised(&self, write: Write, change: Change) -> Result<Write, Error> {
        let identity = write.identity.as_ref();
        let (repeat, head) = (identity.and_then(|it| it.repeat.clone()), identity.map(|it| it.head.clone()));
        let sql = "UPDATE writes SET place = $1, fingerprint = $2, head = $3 WHERE id = $4";
        self.execute(sql, params![place_of(&write), repeat, head, write.id])?;
        self.step(write, change, RequestChange::New).await
    }

    /// The only way in which a write changes state.
    async fn step(&self, mut write: Write, change: Change, request: RequestChange) -> Result<Write, Error> {
        if !write.state.may_become(change.state) {
            return Err(Error::WrongState { id: write.id, state: write.state, wanted: change.state });
        }
        write.apply(Change { approver: change.approver.or_else(|| write.approver.clone()), ..change });
        // A write known to have had no effect releases its claim on the plan's commit point.
        if write.plan.is_some() && (write.state == State::NotSent || write.applied == Some(false)) {
            self.execute("DELETE FROM claims WHERE write_id = $1", params![write.id])?;
        }
        if write.call.is_some() {
            self.follow_call(&write).await?;
        }
        self.note_event(&mut write, request).await?;
        let sql = "UPDATE writes SET state = $1, expires = $2, json = $3,
                   unanswered = CASE WHEN unanswered IS NOT NULL THEN $4 END WHERE id = $5";
        let (json, until) = (serde_json::to_string(&write)?, unanswered::until(write.state));
        self.execute(sql, params![write.state.to_string(), write.expires, json, until, write.id])?;
        self.keep_copy(&write, None, json);
        Ok(write)
    }

    async fn note_event(&self, write: &mut Write, request: RequestChange) -> Result<(), Error> {
        let change = serde_json::to_string(&write.standing())?;
        let seq = match self.db {
            Db::Sqlite(db) => {
                let sql = "INSERT INTO events (session, write_id, json) VALUES ($1, $2, $3)";
                db.execute(sql, params![write.session, write.id, change]).map(|()| db.last_row())?
            }
            Db::Postgres(tx) => {
                let seq = tx.next_seq(signed(write.seq)).await?;
                let sql = "INSERT INTO events (seq, session, write_id, json) VALUES ($1, $2, $3, $4)";
                self.execute(sql, params![seq, write.session, write.id, change]).map(|()| seq)?
            }
        };
        write.seq = seq.cast_unsigned();
        self.done.borrow_mut().events.push(Event::of(write));
        self.add_receipt(write, request).await
    }

    fn keep_copy(&self, write: &Write, arrival: Option<i64>, json: String) {
        if self.owner.is_shared() {
            let (session, id, seq) = (write.session.clone(), write.id.clone(), signed(write.seq));
            self.done.borrow_mut().copies.push(Copy { session, id, arrival, seq, json });
        }
    }
}
