//! The values that go into a statement, and come out. Both databases take `$1` for a parameter.

use rusqlite::types::{FromSql, ValueRef};
use serde::de::DeserializeOwned;

use super::Error;

/// Each is text, an integer or null.
pub type Params<'a> = &'a [&'a dyn Param];

macro_rules! params {
    ($($param:expr),+ $(,)?) => { &[$(&$param as &dyn $crate::ledger::row::Param),+] };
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

pub struct Row<'a>(pub &'a [ValueRef<'a>]);

impl Row<'_> {
    pub fn get<T: FromSql>(&self, column: usize) -> Result<T, Error> {
        let value = self.0.get(column).ok_or_else(|| Error::Store(format!("there is no column {column}")))?;
        T::column_result(*value).map_err(|error| Error::Row(format!("column {column}: {error}")))
    }

    /// Decodes a column that holds JSON.
    pub fn json<T: DeserializeOwned>(&self, column: usize) -> Result<T, Error> {
        let json = self.0.get(column).and_then(|cell| cell.as_str().ok());
        Ok(serde_json::from_str(json.unwrap_or_default())?)
    }
}
