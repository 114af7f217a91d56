//! One connection, to the server itself or through a pooler.

use std::{cell::RefCell, collections::HashMap, time::Duration};

use tokio::{task::AbortHandle, time::timeout};
use tokio_postgres::{Client, Config, Statement};

use super::{ANSWER, Address};
use crate::{
    ledger::{Error, FORMAT},
    sys::net::causes,
};

const CONNECT: Duration = Duration::from_secs(5);
/// The first script makes format 2, the first that PostgreSQL had.
const MIGRATIONS: [&str; FORMAT as usize - 1] =
    [include_str!("schema-2.sql"), include_str!("schema-3.sql"), include_str!("schema-4.sql")];
/// The timeouts disconnect a gate that freezes while it holds a lock. Plans are kept, and one that was made for an empty
/// table must not scan a full one.
const SETTINGS: [(&str, &str); 7] = [
    ("search_path", "writegate"),
    ("lock_timeout", "12s"),
    ("idle_in_transaction_session_timeout", "8s"),
    ("client_min_messages", "error"),
    ("plan_cache_mode", "force_generic_plan"),
    ("enable_seqscan", "off"),
    ("jit", "off"),
];

pub struct Connection {
    pub client: Client,
    /// Behind a pooler nothing outlasts a transaction: no setting, no prepared statement and no lock.
    pub is_pooled: bool,
    pub statements: RefCell<HashMap<String, Statement>>,
    task: AbortHandle,
}

impl Connection {
    /// Detects a pooler by the fact that it refuses or drops the startup settings.
    pub async fn open(address: &Address, name: &str) -> Result<Self, Error> {
        let (mut plain, mut with_settings) = (address.config.clone(), address.config.clone());
        let own = SETTINGS.map(|(name, value)| format!(" -c {name}={value}")).concat();
        with_settings
            .options([plain.get_options().unwrap_or_default(), &own].concat())
            .application_name(name);
        let opened = async {
            let mut connection = match Self::connect(&with_settings, address).await {
                Err(error)
                    if error.as_db_error().is_some_and(|it| it.message().contains("startup parameter")) =>
                {
                    Self::connect(plain.application_name(name), address).await?
                }
                connected => connected?,
            };
            let sql = "SELECT setting = '8000' AND source = 'client' FROM pg_settings
                       WHERE name = 'idle_in_transaction_session_timeout'";
            connection.is_pooled = !connection.client.query_typed_one(sql, &[]).await?.try_get(0)?;
            if !connection.is_pooled {
                connection.client.batch_execute(&durable(false)).await?;
            }
            Ok(connection)
        };
        within(CONNECT, opened).await.map_err(|error| match error {
            Error::Store(cause) => Error::Store(format!("can't connect to {}: {cause}", address.place())),
            other => other,
        })
    }

    async fn connect(config: &Config, address: &Address) -> Result<Self, tokio_postgres::Error> {
        let (client, connection) = config.connect(address.tls.clone()).await?;
        Ok(Self {
            client,
            is_pooled: true,
            statements: RefCell::default(),
            task: tokio::spawn(connection).abort_handle(),
        })
    }

    /// The statements that give one transaction its settings, where the connection has none.
    pub fn local_settings(&self) -> Vec<String> {
        let each =
            || SETTINGS.map(|(name, value)| format!("set_config('{name}', '{value}', true)")).join(", ");
        if self.is_pooled { vec![format!("SELECT {}", each()), durable(true)] } else { Vec::new() }
    }

    pub async fn migrate(&self) -> Result<(), Error> {
        // Usually there is nothing to do, so the lock is taken only after a look.
        if self.format().await? == FORMAT {
            return Ok(());
        }
        let lock = "SELECT pg_advisory_xact_lock(x'7772697465676174'::bigint)".into();
        let begin =
            [vec!["BEGIN ISOLATION LEVEL READ COMMITTED".into()], self.local_settings(), vec![lock]].concat();
        within(ANSWER, self.client.batch_execute(&begin.join(";"))).await?;
        let steps = MIGRATIONS[self.format().await?.saturating_sub(1) as usize..].concat();
        // An upgrade of a large ledger takes as long as it takes.
        let upgrade = format!("{steps} UPDATE format SET version = {FORMAT}; COMMIT");
        self.client.batch_execute(&upgrade).await.map_err(|error| failure(&error))
    }

    /// 0 for an empty database.
    async fn format(&self) -> Result<u32, Error> {
        let number = async |sql| {
            within(ANSWER, async { self.client.query_typed_one(sql, &[]).await?.try_get::<_, i64>(0) }).await
        };
        let found = match number(
            "SELECT count(*) FROM pg_tables WHERE schemaname = 'writegate' AND tablename = 'format'",
        )
        .await?
        {
            0 => 0,
            _ => number("SELECT version FROM writegate.format").await?.try_into().unwrap_or(u32::MAX),
        };
        match found > FORMAT {
            true => Err(Error::TooNew { path: "the ledger in PostgreSQL".into(), found, known: FORMAT }),
            false => Ok(found),
        }
    }
}

impl Drop for Connection {
    /// Hangs up at once, which frees its locks.
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// A commit must be on disk when it returns, whatever the server's default.
fn durable(is_local: bool) -> String {
    format!(
        "SELECT set_config('synchronous_commit', 'on', {is_local}) WHERE current_setting('synchronous_commit') = 'off'"
    )
}

pub async fn within<T>(
    patience: Duration,
    work: impl Future<Output = Result<T, tokio_postgres::Error>>,
) -> Result<T, Error> {
    let late = |_| Error::Store(format!("PostgreSQL did not answer within {} s", patience.as_secs()));
    timeout(patience, work).await.map_err(late)?.map_err(|error| failure(&error))
}

/// The error's detail is left out, since it could quote a row.
pub fn failure(error: &tokio_postgres::Error) -> Error {
    let Some(refusal) = error.as_db_error() else {
        return Error::Store(format!("PostgreSQL: {}", causes(error)));
    };
    let cause = format!("PostgreSQL: {}", refusal.message());
    // These classes concern one row: bad data, a violated constraint, an exceeded limit, or an error that a
    // trigger raised.
    if ["22", "23", "54", "P0"].iter().any(|class| refusal.code().code().starts_with(class)) {
        Error::Row(cause)
    } else {
        Error::Store(cause)
    }
}
