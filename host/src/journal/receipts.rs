//! Stores the server's responses, so that a retried request is not evaluated twice.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::connection::{Journal, Transaction};
use super::database::parameters;

impl Journal {
    /// Returns the stored response to an event id, if the server has already handled the event.
    pub(crate) fn receipt<T: DeserializeOwned>(
        &self,
        session: i64,
        id: &str,
    ) -> anyhow::Result<Option<T>> {
        let sql = "SELECT body FROM receipts WHERE session = $1 AND id = $2";
        Ok(self
            .query(sql, parameters![session, id], |row| Ok(serde_json::from_slice(&row.bytes()?)?))?
            .pop())
    }
}

impl Transaction<'_> {
    /// Stores the response to an event id, so that a retried request gets the same response.
    pub(crate) fn save_receipt(
        &self,
        session: i64,
        id: &str,
        body: &impl Serialize,
    ) -> anyhow::Result<()> {
        self.execute(
            "INSERT INTO receipts (session, id, body) VALUES ($1, $2, $3)",
            parameters![session, id, &serde_json::to_string(body)?],
        )
    }
}
