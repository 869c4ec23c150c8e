//! The interface that lets SQLite and PostgreSQL share the journal's SQL.

use anyhow::{Context, bail};
use serde::de::DeserializeOwned;

use super::key::SessionKey;

/// An exclusive lock on one session. It is released when it is dropped or the process dies.
pub(crate) struct SessionLock {
    _guard: Box<dyn Send>,
}

impl SessionLock {
    /// Wraps a value that releases the lock when it is dropped.
    pub(super) fn new(guard: impl Send + 'static) -> Self {
        Self { _guard: Box::new(guard) }
    }
}

/// A connection to one of the supported databases.
pub(super) trait Database: Send + Sync {
    /// Runs one statement and returns its rows.
    ///
    /// Parameters are written `$1`, `$2` and so on. Their first uses must be in that order,
    /// because SQLite numbers them by position.
    fn query(&self, sql: &str, parameters: &[Parameter]) -> anyhow::Result<Vec<Row>>;

    /// Runs several statements, which may use the placeholders of [`Dialect`].
    fn execute_script(&self, script: &str) -> anyhow::Result<()>;

    /// Returns `false` for a new database in which no migration has run.
    fn has_schema(&self) -> anyhow::Result<bool>;

    /// Locks a session, and waits if another process has locked it.
    fn lock_session(&self, key: &SessionKey) -> anyhow::Result<SessionLock>;

    /// Waits for minutes instead of seconds while another process writes. Only SQLite needs this.
    fn wait_longer_for_writers(&self) -> anyhow::Result<()> {
        Ok(())
    }

    fn begin(&self) -> anyhow::Result<()>;

    /// Takes the exclusive lock on the data that all sessions share, until the transaction ends.
    fn lock_shared(&self) -> anyhow::Result<()>;

    fn commit(&self) -> anyhow::Result<()>;

    /// Ends the transaction, if there is one.
    ///
    /// This cannot fail, because a database never commits a transaction that it failed to end.
    fn rollback(&self);

    /// Returns the space of deleted rows to the operating system.
    fn vacuum(&self) -> anyhow::Result<()>;

    /// Tells the user how to replace a journal that cannot be used. It completes an error message.
    fn reset_hint(&self) -> &'static str;
}

/// Runs `body` in a transaction, which is rolled back if `body` or the commit fails.
pub(super) fn transaction<T>(
    database: &dyn Database,
    body: impl FnOnce() -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    let attempt = || {
        database.begin()?;
        let output = body()?;
        database.commit().map(|()| output)
    };
    attempt().inspect_err(|_| database.rollback())
}

/// The parts of a table definition that differ between the databases.
pub(super) struct Dialect {
    /// Replaces `{serial}`, the type of a primary key that the database generates.
    pub(super) serial: &'static str,
    /// Replaces `{bytes}`, the type of binary data.
    pub(super) bytes: &'static str,
    /// Replaces `{clustered}`, the table option that stores rows in primary key order.
    pub(super) clustered: &'static str,
}

impl Dialect {
    pub(super) fn expand(&self, script: &str) -> String {
        script
            .replace("{serial}", self.serial)
            .replace("{bytes}", self.bytes)
            .replace("{clustered}", self.clustered)
    }
}

/// A value that is bound to a statement.
#[derive(Clone, Copy)]
pub(super) enum Parameter<'a> {
    Integer(i64),
    Text(Option<&'a str>),
    Bytes(&'a [u8]),
}

/// A value that a query returns. Text is returned as bytes.
#[derive(PartialEq)]
pub(super) enum Value {
    Null,
    Integer(i64),
    Bytes(Vec<u8>),
}

/// One row of a result. Each method consumes the next column, from left to right.
pub(super) struct Row(pub(super) std::vec::IntoIter<Value>);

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

impl Row {
    pub(super) fn integer(&mut self) -> anyhow::Result<i64> {
        match self.0.next() {
            Some(Value::Integer(number)) => Ok(number),
            _ => bail!(unexpected_value("an integer")),
        }
    }

    pub(super) fn bytes(&mut self) -> anyhow::Result<Vec<u8>> {
        match self.0.next() {
            Some(Value::Bytes(bytes)) => Ok(bytes),
            _ => bail!(unexpected_value("text or binary data")),
        }
    }

    pub(super) fn text(&mut self) -> anyhow::Result<String> {
        self.optional_text()?.with_context(|| unexpected_value("text"))
    }

    pub(super) fn json<T: DeserializeOwned>(&mut self) -> anyhow::Result<T> {
        serde_json::from_slice(&self.bytes()?).with_context(|| unexpected_value("valid JSON"))
    }

    pub(super) fn optional_text(&mut self) -> anyhow::Result<Option<String>> {
        match self.0.next() {
            Some(Value::Null) => Ok(None),
            Some(Value::Bytes(bytes)) => {
                String::from_utf8(bytes).map(Some).with_context(|| unexpected_value("UTF-8 text"))
            }
            _ => bail!(unexpected_value("text")),
        }
    }
}

pub(super) fn unexpected_value(expected: &str) -> String {
    format!(
        "the journal is damaged: a column does not contain {expected}; restore it from a backup"
    )
}

/// Makes untrusted text fit for an index. PostgreSQL limits its length, and refuses a zero byte.
pub(super) fn short_key(text: &str) -> String {
    const MAX_CHARS: usize = 200;
    text.chars().filter(|&character| character != '\0').take(MAX_CHARS).collect()
}
