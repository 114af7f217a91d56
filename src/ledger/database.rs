//! What the ledger needs of a database. Its SQL is the same for both, with `?` for a parameter.

use rusqlite::types::{FromSql, ValueRef};

use super::Error;

/// Each script upgrades the schema by one version.
pub const MIGRATIONS: [&str; 3] =
    [include_str!("schema.sql"), include_str!("schema-2.sql"), include_str!("schema-3.sql")];
pub const FORMAT: u32 = MIGRATIONS.len() as u32;

/// Each is text, an integer or null.
pub type Params<'a> = &'a [&'a dyn Param];

macro_rules! params {
    ($($param:expr),+ $(,)?) => { &[$(&$param as &dyn $crate::ledger::database::Param),+] };
}
pub(super) use params;

pub trait Param {
    fn value(&self) -> ValueRef<'_>;
}

/// Implements [`Param`] for each type, by its expression.
macro_rules! as_params {
    ($($kind:ty: $it:ident => $value:expr),+ $(,)?) => {$(
        impl Param for $kind {
            fn value(&self) -> ValueRef<'_> {
                let $it = self;
                $value
            }
        }
    )+};
}

as_params!(
    &str: it => (*it).into(),
    String: it => it.as_str().into(),
    &String: it => it.as_str().into(),
    Option<String>: it => it.as_deref().into(),
    i64: it => ValueRef::Integer(*it),
    u32: it => ValueRef::Integer((*it).into()),
    bool: it => ValueRef::Integer((*it).into()),
    ValueRef<'_>: it => *it,
);

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    /// A consistent snapshot, which blocks no other transaction.
    Read,
    /// No other writer, in any process, runs until it ends.
    Write,
}

/// One connection. Its calls block.
pub trait Database: Send {
    fn begin(&mut self, access: Access) -> Result<(), Error>;

    /// Durable when it returns. An error does not prove that nothing was committed.
    fn commit(&mut self) -> Result<(), Error>;

    /// For a statement that takes no parameter and gives no row. Fails outside a transaction.
    fn command(&self, sql: &str) -> Result<(), Error>;

    fn execute(&self, sql: &str, params: Params) -> Result<usize, Error>;

    fn query(
        &self,
        sql: &str,
        params: Params,
        each: &mut dyn FnMut(&Row) -> Result<(), Error>,
    ) -> Result<(), Error>;

    /// Whether gates of other hosts may be using it.
    fn is_shared(&self) -> bool;

    /// Erases old copies of changed rows from storage, as far as the database allows.
    fn forget(&self) -> Result<(), Error>;
}

pub struct Row<'a>(pub &'a [ValueRef<'a>]);

impl Row<'_> {
    pub fn get<T: FromSql>(&self, column: usize) -> Result<T, Error> {
        let value = self.0.get(column).ok_or_else(|| Error::Store(format!("there is no column {column}")))?;
        T::column_result(*value).map_err(|error| Error::Store(format!("column {column}: {error}")))
    }
}
