//! Writes and their events.

use super::{Error, Ledger, database::params, receipts::RequestChange, stats::Event, store::Tx, unanswered};
use crate::model::{Change, Description, Identity, Masked, Reason, State, Write};

/// Events are read in pages of this many, since each can hold 64 KiB of a body.
const PAGE: u32 = 100;

/// A request as it is known once its body has streamed past.
pub type Completed = (Masked<Description>, Option<Identity>);

impl Ledger {
    /// Records a write that is not sent, and returns its sequence number. `arrival` orders it in its session.
    pub async fn insert(&self, mut write: Write, arrival: u64) -> Result<u64, Error> {
        self.transact(move |tx| tx.insert(&mut write, arrival).map(|()| write.seq)).await
    }

    /// Records a write that was refused while the ledger was down. A commit that reported an error
    /// may still have succeeded, so the write's row may exist already.
    pub async fn insert_late(&self, mut write: Write, arrival: u64) -> Result<(), Error> {
        self.transact(move |tx| match tx.write(&write.id) {
            Err(Error::NoSuchWrite(_)) => tx.insert(&mut write, arrival),
            Ok(intent) if intent.state.may_become(State::NotSent) => {
                tx.advance(intent, Change::new(State::NotSent, Reason::LedgerUnavailable)).map(drop)
            }
            found => found.map(drop),
        })
        .await
    }

    pub async fn write(&self, id: String) -> Result<Write, Error> {
        self.read(move |tx| tx.write(&id)).await
    }

    pub async fn state_of(&self, id: &str) -> Result<State, Error> {
        let (sql, id) = ("SELECT '\"' || state || '\"' FROM writes WHERE id = ?", id.to_owned());
        self.read(move |tx| tx.all(sql, params![id])?.pop().ok_or(Error::NoSuchWrite(id))).await
    }

    /// Changes a write's state, if the transition is allowed. `request` completes the record of a
    /// write whose body was still streaming.
    pub fn advance(
        &self,
        id: &str,
        change: Change,
        request: Option<Completed>,
    ) -> impl Future<Output = Result<Write, Error>> + use<> {
        let id = id.to_owned();
        self.transact(move |tx| {
            let mut write = tx.write(&id)?;
            let news = if request.is_some() { RequestChange::New } else { RequestChange::Unchanged };
            if let Some((request, identity)) = request {
                let repeat = identity.as_ref().and_then(|identity| identity.repeat.clone());
                (write.request, write.identity) = (request, identity);
                tx.execute("UPDATE writes SET fingerprint = ? WHERE id = ?", params![repeat, id])?;
            }
            tx.step(write, change, news)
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
        let sql = "SELECT id FROM writes WHERE id IN (SELECT write_id FROM events WHERE session = ? AND seq > ?) ORDER BY arrival";
        let session = session.to_owned();
        self.read_in_bulk(move |tx| {
            let mut each = |row: &super::database::Row| {
                tx.write(&row.get::<String>(0)?).map(|write| add(&mut into, write))
            };
            tx.db.query(sql, params![session, signed(after)], &mut each)?;
            Ok(into)
        })
        .await
    }

    pub async fn last_seq(&self) -> Result<u64, Error> {
        let sql = "SELECT seq FROM events ORDER BY seq DESC LIMIT 1";
        self.read(move |tx| {
            Ok(tx.rows(sql, &[], |row| row.get::<i64>(0))?.pop().unwrap_or(0).cast_unsigned())
        })
        .await
    }

    /// The next page of events: each is its write as it stood then.
    pub async fn events(&self, session: Option<String>, after: u64) -> Result<Vec<Write>, Error> {
        let filter = if session.is_some() { "e.session = ?1" } else { "CAST(?1 AS TEXT) IS NULL" };
        let sql = format!(
            "SELECT e.seq, e.json, w.json FROM events e JOIN writes w ON w.id = e.write_id
             WHERE {filter} AND e.seq > ?2 ORDER BY e.seq LIMIT {PAGE}"
        );
        self.read(move |tx| {
            tx.rows(&sql, params![session, signed(after)], |row| {
                let mut write: Write = serde_json::from_str(&row.get::<String>(2)?)?;
                write.apply(serde_json::from_str(&row.get::<String>(1)?)?);
                write.seq = row.get::<i64>(0)?.cast_unsigned();
                Ok(write)
            })
        })
        .await
    }
}

fn signed(seq: u64) -> i64 {
    seq.try_into().unwrap_or(i64::MAX)
}

impl Tx<'_> {
    pub fn write(&self, id: &str) -> Result<Write, Error> {
        self.all("SELECT json FROM writes WHERE id = ?", params![id])?
            .pop()
            .ok_or_else(|| Error::NoSuchWrite(id.into()))
    }

    pub fn insert(&self, write: &mut Write, arrival: u64) -> Result<(), Error> {
        self.note_event(write, RequestChange::New)?;
        let sql = "INSERT INTO writes (id, session, arrival, state, expires, place, fingerprint, key_id, head, json)
                   VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
        // A write that was blocked at once is never looked up by identity, so none is indexed.
        let identity = write.identity.as_ref().filter(|_| write.state != State::Blocked);
        let place = identity.map(|_| write.request.place());
        let (key, head) = identity.map(|it| (it.key.clone(), it.head.clone())).unzip();
        let (repeat, state) = (identity.and_then(|it| it.repeat.clone()), write.state.to_string());
        let (arrival, json) = (arrival.cast_signed(), serde_json::to_string(write)?);
        self.execute(
            sql,
            params![write.id, write.session, arrival, state, write.expires, place, repeat, key, head, json],
        )
        .map(drop)
    }

    /// Files a write under the session that it now names.
    pub fn move_to_its_session(&self, write: &Write, arrival: u64) -> Result<(), Error> {
        let sql = "UPDATE writes SET session = ?, arrival = ? WHERE id = ?";
        self.execute(sql, params![write.session, arrival.cast_signed(), write.id]).map(drop)
    }

    pub fn advance(&self, write: Write, change: Change) -> Result<Write, Error> {
        self.step(write, change, RequestChange::Unchanged)
    }

    /// For a staged write whose request now has real ids, and so is found by another identity.
    pub fn advance_revised(&self, write: Write, change: Change) -> Result<Write, Error> {
        let identity = write.identity.as_ref();
        let (repeat, head) = (identity.and_then(|it| it.repeat.clone()), identity.map(|it| it.head.clone()));
        let sql = "UPDATE writes SET place = ?, fingerprint = ?, head = ? WHERE id = ?";
        self.execute(sql, params![write.request.place(), repeat, head, write.id])?;
        self.step(write, change, RequestChange::New)
    }

    /// The only way in which a write changes state.
    fn step(&self, mut write: Write, change: Change, request: RequestChange) -> Result<Write, Error> {
        if !write.state.may_become(change.state) {
            return Err(Error::WrongState { id: write.id, state: write.state, wanted: change.state });
        }
        write.apply(Change { approver: change.approver.or_else(|| write.approver.clone()), ..change });
        // A write known to have had no effect releases its claim on the plan's commit point.
        if write.plan.is_some() && (write.state == State::NotSent || write.applied == Some(false)) {
            self.execute("DELETE FROM claims WHERE write_id = ?", params![write.id])?;
        }
        if write.call.is_some() {
            self.follow_call(&write)?;
        }
        self.note_event(&mut write, request)?;
        let sql = "UPDATE writes SET state = ?, expires = ?, json = ?,
                   unanswered = CASE WHEN unanswered IS NOT NULL THEN ? END WHERE id = ?";
        let (json, until) = (serde_json::to_string(&write)?, unanswered::until(write.state));
        self.execute(sql, params![write.state.to_string(), write.expires, json, until, write.id])?;
        Ok(write)
    }

    fn note_event(&self, write: &mut Write, request: RequestChange) -> Result<(), Error> {
        let row = params![write.session, write.id, serde_json::to_string(&write.standing())?];
        let sql = "INSERT INTO events (session, write_id, json) VALUES (?, ?, ?) RETURNING seq";
        write.seq = self.rows(sql, row, |row| row.get::<i64>(0))?.pop().unwrap_or_default().cast_unsigned();
        self.events.borrow_mut().push(Event::of(write));
        self.add_receipt(write, request)
    }
}
