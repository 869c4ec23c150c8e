//! Stores the machines' credentials, and the state of each journal that they upload.

use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::chain::ChainHead;
use super::connection::{Journal, Transaction};
use super::database::{Row, parameters, short_key};
use super::key::SessionKey;

pub(crate) struct Credential {
    pub(crate) machine: String,
    pub(crate) owner: Option<String>,
}

/// A credential that has uploaded a journal. `T` is the state that the caller keeps for that journal.
pub(crate) struct Uploader<T> {
    pub(crate) machine: String,
    /// Whether it is one machine's own token, which has not been revoked.
    pub(crate) is_enrolled: bool,
    pub(crate) state: T,
}

/// A journal in a list. `T` is the state that the caller keeps for it.
pub(crate) struct SourceRow<T> {
    pub(crate) machine: String,
    pub(crate) owner: Option<String>,
    pub(crate) is_revoked: bool,
    pub(crate) state: T,
}

/// The values by which journals are counted and sorted without reading their state.
pub(crate) struct SourceSummary<'a> {
    pub(crate) account: &'a str,
    pub(crate) version: &'a str,
    pub(crate) attention: Timestamp,
}

impl Journal {
    /// Returns the machine whose current token has this SHA-256.
    pub(crate) fn credential(&self, token_digest: &str) -> anyhow::Result<Option<Credential>> {
        let sql = "SELECT name, owner FROM machines WHERE token = $1";
        let read =
            |row: &mut Row| Ok(Credential { machine: row.text()?, owner: row.optional_text()? });
        Ok(self.query(sql, parameters![token_digest], read)?.pop())
    }

    /// Returns the credentials that have uploaded this journal.
    pub(crate) fn sources_of<T: DeserializeOwned>(
        &self,
        journal: &str,
    ) -> anyhow::Result<Vec<Uploader<T>>> {
        let sql = "SELECT machine, token, state FROM sources
            LEFT JOIN machines ON name = machine WHERE journal = $1";
        self.query(sql, parameters![journal], |row| {
            Ok(Uploader {
                machine: row.text()?,
                is_enrolled: row.optional_text()?.is_some(),
                state: row.json()?,
            })
        })
    }

    /// Returns the head that an uploaded session had when it was pruned here.
    pub(crate) fn pruned_head(&self, key: &SessionKey) -> anyhow::Result<Option<ChainHead>> {
        let sql = "SELECT length, head FROM pruned_chains WHERE name = $1";
        let read = |row: &mut Row| Ok(ChainHead { length: row.integer()?, hash: row.text()? });
        Ok(self.query(sql, parameters![&key.name], read)?.pop())
    }

    pub(crate) fn has_source_for(&self, machine: &str, account: &str) -> anyhow::Result<bool> {
        let sql = "SELECT journal FROM sources WHERE machine = $1 AND account = $2 AND journal != '' LIMIT 1";
        Ok(!self.query(sql, parameters![machine, &short_key(account)], |_| Ok(()))?.is_empty())
    }

    /// Lists the current journals. Those that need attention come first.
    pub(crate) fn sources<T: DeserializeOwned>(
        &self,
        limit: u32,
        offset: u32,
    ) -> anyhow::Result<Vec<SourceRow<T>>> {
        let sql = "SELECT machine, owner, name, token, state FROM sources
            LEFT JOIN machines ON name = machine WHERE replaced = 0
            ORDER BY attention <= $1, machine, account, journal LIMIT $2 OFFSET $3";
        let now = Timestamp::now().as_millisecond();
        self.query(sql, parameters![now, i64::from(limit), i64::from(offset)], |row| {
            let (machine, owner) = (row.text()?, row.optional_text()?);
            let (enrolled, token) = (row.optional_text()?, row.optional_text()?);
            let is_revoked = enrolled.is_some() && token.is_none();
            Ok(SourceRow { machine, owner, is_revoked, state: row.json()? })
        })
    }

    /// Counts the current journals by the version of their bundle, which is empty if they have none.
    pub(crate) fn count_versions(&self) -> anyhow::Result<Vec<(String, i64)>> {
        let sql = "SELECT version, count(*) FROM sources LEFT JOIN machines ON name = machine
            WHERE replaced = 0 AND (name IS NULL OR token IS NOT NULL) GROUP BY version ORDER BY version";
        self.query(sql, &[], |row| Ok((row.text()?, row.integer()?)))
    }
}

impl Transaction<'_> {
    /// Adds a machine or replaces its token, and returns its owner, who is kept if none is given.
    pub(crate) fn enroll(
        &self,
        credential: &Credential,
        token_digest: &str,
    ) -> anyhow::Result<Option<String>> {
        let Credential { machine, owner } = credential;
        let sql = "INSERT INTO machines (name, owner, token) VALUES ($1, $2, $3)
            ON CONFLICT (name) DO UPDATE SET owner = coalesce($2, machines.owner), token = $3 RETURNING owner";
        let values = parameters![machine, owner.as_deref(), token_digest];
        let owner = self.journal.query(sql, values, Row::optional_text)?.pop().flatten();
        let sql = "INSERT INTO sources SELECT $1, '', '', 0, '', 0, '{}'
            WHERE NOT EXISTS (SELECT 1 FROM sources WHERE machine = $1)";
        self.execute(sql, parameters![machine]).map(|()| owner)
    }

    /// Returns `false` if there is no such machine.
    pub(crate) fn revoke_machine(&self, machine: &str) -> anyhow::Result<bool> {
        let sql = "UPDATE machines SET token = NULL WHERE name = $1 RETURNING name";
        Ok(!self.journal.query(sql, parameters![machine], |_| Ok(()))?.is_empty())
    }

    /// Takes an account's journals off the list, because it has started a new one.
    pub(crate) fn replace_sources(&self, machine: &str, account: &str) -> anyhow::Result<()> {
        let sql = "UPDATE sources SET replaced = 1
            WHERE machine = $1 AND replaced = 0 AND (account = $2 OR journal = '')";
        self.execute(sql, parameters![machine, &short_key(account)])
    }

    pub(crate) fn remove_source(&self, machine: &str, journal: &str) -> anyhow::Result<()> {
        let sql = "DELETE FROM sources WHERE machine = $1 AND journal = $2";
        self.execute(sql, parameters![machine, journal])
    }

    pub(crate) fn save_source(
        &self,
        (machine, journal): (&str, &str),
        summary: &SourceSummary,
        state: &impl Serialize,
    ) -> anyhow::Result<()> {
        let sql = "INSERT INTO sources VALUES ($1, $2, $3, 0, $4, $5, $6)
            ON CONFLICT (machine, journal) DO UPDATE SET replaced = 0, version = $4, attention = $5, state = $6";
        let [account, version] = [summary.account, summary.version].map(short_key);
        let (attention, state) =
            (summary.attention.as_millisecond(), serde_json::to_string(state)?);
        self.execute(sql, parameters![machine, journal, &account, &version, attention, &state])
    }
}
