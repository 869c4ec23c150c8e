//! Hash chains of records. Each record contains the SHA-256 of the previous one.
//!
//! Each session has a separate chain, so that sessions do not wait for each other and a whole
//! session can be pruned. The journal's own chain records which sessions exist.

use anyhow::Context;
use fusebox_core::engine::sha256;
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::connection::{Journal, Transaction};
use super::database::parameters;
use super::key::SessionKey;

/// The value of `records.session` for the journal's own chain.
const OWN_CHAIN: i64 = 0;

/// The length of a chain and the hash of its last record.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct ChainHead {
    pub(crate) length: i64,
    pub(crate) hash: String,
}

/// A record together with the fields that link it into its chain.
#[derive(Serialize, Deserialize)]
pub(crate) struct Link<T> {
    /// The position in the chain, starting at 1.
    #[serde(rename = "n")]
    pub(crate) number: i64,
    pub(crate) previous: String,
    pub(crate) time: Timestamp,
    #[serde(flatten)]
    pub(crate) record: T,
}

/// A record in the journal's own chain that says that a session was created or removed.
#[derive(Serialize, Deserialize)]
#[serde(tag = "record", rename_all = "kebab-case")]
pub(crate) enum SessionLifecycle {
    Open { session: SessionKey },
    Prune { session: SessionKey, head: ChainHead },
}

/// A complete chain, with the exact bytes of each record.
pub(crate) struct Chain {
    /// `None` for the journal's own chain.
    pub(crate) session: Option<SessionKey>,
    pub(crate) head: ChainHead,
    pub(crate) records: Vec<Vec<u8>>,
}

impl ChainHead {
    /// Returns the head of an empty chain.
    ///
    /// A session's chain starts from the hash of its key, so it is not valid for another session.
    pub(crate) fn start(session: Option<&SessionKey>) -> Self {
        Self { length: 0, hash: session.map(SessionKey::digest).unwrap_or_default() }
    }

    /// Advances the head past a new record, and returns the JSON to store.
    pub(super) fn extend(
        &mut self,
        time: Timestamp,
        record: impl Serialize,
    ) -> serde_json::Result<String> {
        let body = serde_json::to_string(&Link {
            number: self.length + 1,
            previous: self.hash.clone(),
            time,
            record,
        })?;
        *self = Self { length: self.length + 1, hash: sha256(&body) };
        Ok(body)
    }
}

impl Journal {
    /// Visits a session's records in order, with one page of them in memory at a time.
    ///
    /// `session` is `None` for a session that has not been saved yet, which has no records.
    pub(crate) fn read_records<T: DeserializeOwned>(
        &self,
        session: Option<i64>,
        mut visit: impl FnMut(T),
    ) -> anyhow::Result<()> {
        session.into_iter().try_for_each(|session| {
            self.for_each_body(session, |id, body| {
                serde_json::from_slice(&body).map(&mut visit).with_context(|| {
                    format!(
                        "record {id} of the journal is damaged; run `fusebox audit` for details"
                    )
                })
            })
        })
    }

    /// Returns a consistent snapshot of the journal's own chain and the list of sessions.
    pub(crate) fn own_chain(&self) -> anyhow::Result<(Chain, Vec<SessionKey>)> {
        self.write(|txn| {
            let chain =
                Chain { session: None, head: txn.own_head()?, records: self.bodies(OWN_CHAIN)? };
            let keys = self.query("SELECT agent, name FROM sessions ORDER BY id", &[], |row| {
                Ok(SessionKey { agent: row.text()?, name: row.text()? })
            })?;
            Ok((chain, keys))
        })
    }

    pub(super) fn bodies(&self, session: i64) -> anyhow::Result<Vec<Vec<u8>>> {
        let mut bodies = Vec::new();
        self.for_each_body(session, |_, body| {
            bodies.push(body);
            Ok(())
        })?;
        Ok(bodies)
    }

    fn for_each_body(
        &self,
        session: i64,
        mut visit: impl FnMut(i64, Vec<u8>) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let mut after = i64::MIN;
        loop {
            let sql =
                "SELECT id, body FROM records WHERE session = $1 AND id > $2 ORDER BY id LIMIT 200";
            let page = self.query(sql, parameters![session, after], |row| {
                Ok((row.integer()?, row.bytes()?))
            })?;
            let Some(&(last, _)) = page.last() else { return Ok(()) };
            after = last;
            page.into_iter().try_for_each(|(id, body)| visit(id, body))?;
        }
    }
}

impl Transaction<'_> {
    /// Appends a record that does not belong to a session to the journal's own chain.
    pub(crate) fn append(&self, record: &impl Serialize) -> anyhow::Result<()> {
        let mut head = self.own_head()?;
        self.insert_record(OWN_CHAIN, &head.extend(Timestamp::now(), record)?)?;
        self.execute(
            "UPDATE journal SET length = $1, head = $2",
            parameters![head.length, &head.hash],
        )
    }

    pub(super) fn insert_record(&self, session: i64, body: &str) -> anyhow::Result<()> {
        self.execute(
            "INSERT INTO records (session, body) VALUES ($1, $2)",
            parameters![session, body],
        )
    }

    /// Takes the shared lock, so the head stays current until the transaction ends.
    fn own_head(&self) -> anyhow::Result<ChainHead> {
        self.journal.database.lock_shared()?;
        let mut heads = self.journal.query("SELECT length, head FROM journal", &[], |row| {
            Ok(ChainHead { length: row.integer()?, hash: row.text()? })
        })?;
        heads.pop().context(
            "the journal is damaged: the table `journal` is empty; restore it from a backup",
        )
    }
}
