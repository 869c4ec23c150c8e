//! Reads a machine's records in the order of their commits, and stores how far they are uploaded.
//!
//! An id in `records` only grows, because the journal's own chain gets a record before any removal.

use fusebox_core::engine::sha256;
use fusebox_core::ledger::{Counter, Slot};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::chain::OWN_CHAIN;
use super::connection::{Journal, Transaction};
use super::database::{Row, parameters};
use super::key::SessionKey;

/// A window that moves with the clock is answered by one that began up to an hour earlier.
const WINDOW_TOLERANCE_SLOTS: i64 = 12;

pub(crate) struct StoredRecord {
    pub(crate) id: i64,
    /// The session's id and key, or `None` for the journal's own chain.
    pub(crate) session: Option<(i64, SessionKey)>,
    pub(crate) body: Vec<u8>,
}

/// What the other machines of a team have spent since a time.
#[derive(Serialize, Deserialize)]
pub(crate) struct TeamSpend {
    pub(crate) counter: Counter,
    pub(crate) since: Slot,
    pub(crate) amount: i64,
}

impl Journal {
    /// Returns a text that identifies this journal, or `None` if it has no record yet.
    pub(crate) fn identity(&self) -> anyhow::Result<Option<String>> {
        let sql = "SELECT body FROM records WHERE session = $1 ORDER BY id LIMIT 1";
        let first = self.query(sql, parameters![OWN_CHAIN], Row::bytes)?.pop();
        Ok(first.map(|body| format!("{:.12}", sha256(body))))
    }

    /// Returns the next records, up to either limit. There is at least one if any are left.
    pub(crate) fn records_after(
        &self,
        position: i64,
        max_count: i64,
        max_bytes: i64,
    ) -> anyhow::Result<Vec<StoredRecord>> {
        let from = format!(
            "FROM records LEFT JOIN sessions ON sessions.id = session
            WHERE records.id > $1 AND (session = {OWN_CHAIN} OR name IS NOT NULL)"
        );
        let sql =
            format!("SELECT records.id, octet_length(body) {from} ORDER BY records.id LIMIT $2");
        let read = |row: &mut Row| Ok((row.integer()?, row.integer()?));
        let (mut last, mut total) = (position, 0);
        for (id, size) in self.query(&sql, parameters![position, max_count], read)? {
            if total >= max_bytes {
                break;
            }
            (last, total) = (id, total + size);
        }
        let sql = format!(
            "SELECT records.id, session, agent, name, body {from} AND records.id <= $2 ORDER BY records.id"
        );
        self.query(&sql, parameters![position, last], |row| {
            let (id, session) = (row.integer()?, row.integer()?);
            let key = row.optional_text()?.zip(row.optional_text()?);
            let session = key.map(|(agent, name)| (session, SessionKey { agent, name }));
            Ok(StoredRecord { id, session, body: row.bytes()? })
        })
    }

    /// Counts the records that `server` has not confirmed, in one session or in all.
    pub(crate) fn count_not_uploaded(
        &self,
        server: &str,
        session: Option<i64>,
    ) -> anyhow::Result<i64> {
        let filter = session.map(|id| format!("AND session = {id}")).unwrap_or_default();
        let sql = format!(
            "SELECT count(*) FROM records
            WHERE id > coalesce((SELECT position FROM uploads WHERE server = $1), 0) {filter}"
        );
        Ok(self.query(&sql, parameters![server], Row::integer)?.pop().unwrap_or(0))
    }

    /// Returns the position and the state of the uploads to `server`.
    pub(crate) fn upload_state<T: Default + DeserializeOwned>(
        &self,
        server: &str,
    ) -> anyhow::Result<(i64, T)> {
        let sql = "SELECT position, state FROM uploads WHERE server = $1";
        let read = |row: &mut Row| Ok((row.integer()?, row.json()?));
        Ok(self.query(sql, parameters![server], read)?.pop().unwrap_or_default())
    }

    pub(super) fn team_spend(&self, counter: &Counter, since: Slot) -> anyhow::Result<i64> {
        let lists =
            self.query("SELECT team_spend FROM uploads", &[], Row::json::<Vec<TeamSpend>>)?;
        let covers = |spend: &TeamSpend| {
            spend.counter == *counter && spend.since.0 >= since.0 - WINDOW_TOLERANCE_SLOTS
        };
        let nearest = lists.into_iter().flatten().filter(covers);
        let nearest = nearest.min_by_key(|spend| spend.since.0.abs_diff(since.0));
        Ok(nearest.map_or(0, |spend| spend.amount))
    }
}

impl Transaction<'_> {
    pub(crate) fn save_upload_state(
        &self,
        server: &str,
        position: i64,
        state: &impl Serialize,
    ) -> anyhow::Result<()> {
        let sql =
            "INSERT INTO uploads (server, position, state, team_spend) VALUES ($1, $2, $3, '[]')
            ON CONFLICT (server) DO UPDATE SET position = $2, state = $3";
        self.execute(sql, parameters![server, position, &serde_json::to_string(state)?])
    }

    /// Replaces what any server has reported.
    pub(crate) fn save_team_spend(&self, server: &str, spend: &[TeamSpend]) -> anyhow::Result<()> {
        let sql = "UPDATE uploads SET team_spend = CASE WHEN server = $1 THEN $2 ELSE '[]' END";
        self.execute(sql, parameters![server, &serde_json::to_string(spend)?])
    }
}
