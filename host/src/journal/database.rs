//! The little that the journal needs of a database. Its SQL is the same for each.

use anyhow::bail;

use super::{Lease, SessionKey};

pub(super) const SCHEMA_VERSION: i64 = 1;

/// Parameters are `$1`, `$2` and so on, and have to appear first in that order.
pub(super) trait Database: Send {
    fn query(&self, sql: &str, parameters: &[Parameter]) -> anyhow::Result<Vec<Columns>>;

    /// Waits until no other process holds the session.
    fn lease(&self, key: &SessionKey) -> anyhow::Result<Lease>;

    fn begin(&self) -> anyhow::Result<()>;

    /// Within a transaction, waits for the sole right to change what all sessions share.
    fn lock_shared(&self) -> anyhow::Result<()>;

    fn commit(&self) -> anyhow::Result<()>;

    fn roll_back(&self);

    /// Gives the space of what was removed back to the system.
    fn shrink(&self) -> anyhow::Result<()>;
}

#[derive(Clone, Copy)]
pub(super) enum Parameter<'a> {
    Integer(i64),
    Text(Option<&'a str>),
    Bytes(&'a [u8]),
}

pub(super) enum Column {
    Null,
    Integer(i64),
    Bytes(Vec<u8>),
}

/// One row, read from left to right.
pub(super) struct Columns(pub(super) std::vec::IntoIter<Column>);

macro_rules! parameters {
    ($($value:expr),* $(,)?) => { &[$($crate::journal::database::Parameter::from($value)),*] };
}
pub(super) use parameters;

impl From<i64> for Parameter<'_> {
    fn from(number: i64) -> Self {
        Self::Integer(number)
    }
}
impl<'a> From<&'a str> for Parameter<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(Some(text))
    }
}
impl<'a> From<&'a String> for Parameter<'a> {
    fn from(text: &'a String) -> Self {
        Self::Text(Some(text))
    }
}
impl<'a> From<Option<&'a str>> for Parameter<'a> {
    fn from(text: Option<&'a str>) -> Self {
        Self::Text(text)
    }
}
impl<'a> From<&'a [u8]> for Parameter<'a> {
    fn from(bytes: &'a [u8]) -> Self {
        Self::Bytes(bytes)
    }
}

impl Columns {
    pub(super) fn integer(&mut self) -> anyhow::Result<i64> {
        match self.0.next() {
            Some(Column::Integer(number)) => Ok(number),
            _ => bail!("the journal is damaged: a column holds no number"),
        }
    }

    pub(super) fn bytes(&mut self) -> anyhow::Result<Vec<u8>> {
        match self.0.next() {
            Some(Column::Bytes(bytes)) => Ok(bytes),
            Some(Column::Null) => Ok(Vec::new()),
            _ => bail!("the journal is damaged: a column holds no text"),
        }
    }

    pub(super) fn text(&mut self) -> anyhow::Result<String> {
        Ok(String::from_utf8(self.bytes()?)?)
    }
}

/// The statements that make a new journal, in one database's words.
pub(super) fn schema(serial: &str, bytes: &str, clustered: &str) -> String {
    let tables = include_str!("schema.sql")
        .replace("{serial}", serial)
        .replace("{bytes}", bytes)
        .replace("{clustered}", clustered);
    format!("{tables} INSERT INTO journal VALUES ({SCHEMA_VERSION}, 0, '');")
}
