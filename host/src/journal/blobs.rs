//! What an audit needs beside the records: the configurations and components that judged.

use std::borrow::Cow;

use serde::de::DeserializeOwned;

use super::database::{Columns, parameters};
use super::{Commit, Journal};

impl Journal {
    pub(crate) fn blob(&self, digest: &str) -> anyhow::Result<Option<Vec<u8>>> {
        Ok(self
            .rows(
                "SELECT content FROM blobs WHERE digest = $1",
                parameters![digest],
                Columns::bytes,
            )?
            .pop())
    }

    pub(crate) fn configuration<T: DeserializeOwned>(
        &self,
        digest: &str,
    ) -> anyhow::Result<Option<T>> {
        Ok(self.blob(digest)?.map(|json| serde_json::from_slice(&json)).transpose()?)
    }

    /// Drops what no session needs any longer, and gives the space back to the system.
    pub(crate) fn shrink(&self) -> anyhow::Result<()> {
        self.write(|commit| {
            self.database.lock_shared()?;
            commit.run("DELETE FROM blobs WHERE digest NOT IN (SELECT digest FROM uses)", &[])
        })?;
        self.database.shrink()
    }
}

impl Commit<'_> {
    /// Keeps content for as long as the session. `content` is asked only if the journal lacks it.
    pub(crate) fn keep<'c>(
        &self,
        session: i64,
        digest: &str,
        content: impl FnOnce() -> std::io::Result<Cow<'c, [u8]>>,
    ) -> anyhow::Result<()> {
        self.0.database.lock_shared()?;
        if self
            .0
            .rows("SELECT digest FROM blobs WHERE digest = $1", parameters![digest], |_| Ok(()))?
            .is_empty()
        {
            self.run("INSERT INTO blobs VALUES ($1, $2)", parameters![digest, &*content()?])?;
        }
        self.run(
            "INSERT INTO uses VALUES ($1, $2) ON CONFLICT DO NOTHING",
            parameters![session, digest],
        )
    }
}
