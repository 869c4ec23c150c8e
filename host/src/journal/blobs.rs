//! Stores the configurations and components that an audit needs to evaluate records again.

use std::borrow::Cow;

use serde::de::DeserializeOwned;

use super::connection::{Journal, Transaction};
use super::database::{Row, parameters};

impl Journal {
    /// Returns the content with this SHA-256, if the journal has it.
    pub(crate) fn blob(&self, digest: &str) -> anyhow::Result<Option<Vec<u8>>> {
        Ok(self
            .query("SELECT content FROM blobs WHERE digest = $1", parameters![digest], Row::bytes)?
            .pop())
    }

    pub(crate) fn has_blob(&self, digest: &str) -> anyhow::Result<bool> {
        let sql = "SELECT digest FROM blobs WHERE digest = $1";
        Ok(!self.query(sql, parameters![digest], |_| Ok(()))?.is_empty())
    }

    pub(crate) fn blobs_used_by(&self, session: i64) -> anyhow::Result<Vec<String>> {
        self.query("SELECT digest FROM uses WHERE session = $1", parameters![session], Row::text)
    }

    /// Returns the blob with this SHA-256, parsed as a JSON configuration.
    pub(crate) fn configuration<T: DeserializeOwned>(
        &self,
        digest: &str,
    ) -> anyhow::Result<Option<T>> {
        Ok(self.blob(digest)?.map(|json| serde_json::from_slice(&json)).transpose()?)
    }

    pub(crate) fn remove_unused_blobs(&self) -> anyhow::Result<()> {
        self.write(|txn| {
            self.database.lock_shared()?;
            txn.execute("DELETE FROM blobs WHERE digest NOT IN (SELECT digest FROM uses)", &[])
        })
    }

    /// Returns the space of deleted rows to the operating system.
    pub(crate) fn vacuum(&self) -> anyhow::Result<()> {
        self.database.vacuum()
    }
}

impl Transaction<'_> {
    /// Stores a blob until every session that uses it is removed.
    ///
    /// `content` is called only if the journal does not have the blob yet.
    pub(crate) fn store_blob<'c>(
        &self,
        session: i64,
        digest: &str,
        content: impl FnOnce() -> std::io::Result<Cow<'c, [u8]>>,
    ) -> anyhow::Result<()> {
        self.journal.database.lock_shared()?;
        if !self.journal.has_blob(digest)? {
            self.insert_blob(digest, &content()?)?;
        }
        self.use_blob(session, digest)
    }

    pub(crate) fn insert_blob(&self, digest: &str, content: &[u8]) -> anyhow::Result<()> {
        let sql = "INSERT INTO blobs (digest, content) VALUES ($1, $2) ON CONFLICT DO NOTHING";
        self.execute(sql, parameters![digest, content])
    }

    pub(crate) fn use_blob(&self, session: i64, digest: &str) -> anyhow::Result<()> {
        self.execute(
            "INSERT INTO uses (session, digest) VALUES ($1, $2) ON CONFLICT DO NOTHING",
            parameters![session, digest],
        )
    }
}
