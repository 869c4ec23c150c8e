//! Stores the exceptions that are in force. The journal's own chain has their history.

use fusebox_core::pipeline::Exception;
use jiff::Timestamp;

use super::connection::{Journal, Transaction};
use super::database::{Row, parameters};

impl Journal {
    pub(crate) fn exceptions(&self, now: Timestamp) -> anyhow::Result<Vec<Exception>> {
        let sql = "SELECT body FROM exceptions WHERE expires > $1 ORDER BY expires, id";
        self.query(sql, parameters![now.as_millisecond()], Row::json)
    }
}

impl Transaction<'_> {
    /// Returns `false` if the exception is already there.
    pub(crate) fn add_exception(&self, exception: &Exception) -> anyhow::Result<bool> {
        let now = Timestamp::now().as_millisecond();
        self.execute("DELETE FROM exceptions WHERE expires <= $1", parameters![now])?;
        let sql = "INSERT INTO exceptions VALUES ($1, $2, $3) ON CONFLICT DO NOTHING RETURNING id";
        let body = serde_json::to_string(exception)?;
        let values = parameters![&exception.id, exception.expires.as_millisecond(), &body];
        Ok(!self.journal.query(sql, values, |_| Ok(()))?.is_empty())
    }

    pub(crate) fn remove_exception(&self, id: &str) -> anyhow::Result<Option<Exception>> {
        let sql = "DELETE FROM exceptions WHERE id = $1 RETURNING body";
        Ok(self.journal.query(sql, parameters![id], Row::json)?.pop())
    }
}
