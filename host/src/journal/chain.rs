//! Records, each of which holds the hash of the one before.
//!
//! Each session has a chain of its own, so that sessions don't wait for each other and one can be
//! pruned whole. The journal's own chain says which sessions there are.

use anyhow::Context;
use jiff::Timestamp;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

use super::database::parameters;
use super::{Commit, Journal, SessionKey};
use crate::engine::sha256;

const OWN_CHAIN: i64 = 0;

/// Where a chain ends.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Head {
    pub(crate) length: i64,
    pub(crate) hash: String,
}

/// What every record starts with.
#[derive(Serialize, Deserialize)]
pub(crate) struct Link<T> {
    /// Its place in the chain, from 1.
    pub(crate) n: i64,
    pub(crate) previous: String,
    pub(crate) time: Timestamp,
    #[serde(flatten)]
    pub(crate) record: T,
}

/// The records with which the journal's own chain accounts for its sessions.
#[derive(Serialize, Deserialize)]
#[serde(tag = "record", rename_all = "kebab-case")]
pub(crate) enum Membership {
    Open { session: SessionKey },
    Prune { session: SessionKey, head: Head },
}

/// A whole chain, as it is stored.
pub(crate) struct Chain {
    /// `None` for the journal's own.
    pub(crate) session: Option<SessionKey>,
    pub(crate) head: Head,
    pub(crate) records: Vec<Vec<u8>>,
}

impl Head {
    /// A session's chain starts from its name, so that it can't pass for another's.
    pub(crate) fn start(session: Option<&SessionKey>) -> Self {
        Self { length: 0, hash: session.map(SessionKey::digest).unwrap_or_default() }
    }

    /// Moves past a new record, and returns its text.
    pub(super) fn extend(
        &mut self,
        time: Timestamp,
        record: impl Serialize,
    ) -> serde_json::Result<String> {
        let body = serde_json::to_string(&Link {
            n: self.length + 1,
            previous: self.hash.clone(),
            time,
            record,
        })?;
        *self = Self { length: self.length + 1, hash: sha256(&body) };
        Ok(body)
    }
}

impl Journal {
    /// Visits a session's records in order, a few in memory at a time.
    pub(crate) fn read_records<T: DeserializeOwned>(
        &self,
        session: Option<i64>,
        mut visit: impl FnMut(T),
    ) -> anyhow::Result<()> {
        session.into_iter().try_for_each(|session| {
            self.read_bodies(session, |id, body| {
                serde_json::from_slice(&body)
                    .map(&mut visit)
                    .with_context(|| format!("record {id} of the journal is damaged"))
            })
        })
    }

    /// A session's chain at one moment, if the session is there.
    pub(crate) fn chain(&self, key: &SessionKey) -> anyhow::Result<Option<Chain>> {
        let _lease = self.lease(key)?;
        let Some(session) = self.session::<IgnoredAny>(key)? else { return Ok(None) };
        Ok(Some(Chain {
            session: Some(session.key),
            head: session.head,
            records: self.bodies(session.id.unwrap_or_default())?,
        }))
    }

    /// The journal's own chain, and the sessions that there were at the same moment.
    pub(crate) fn own_chain(&self) -> anyhow::Result<(Chain, Vec<SessionKey>)> {
        self.write(|commit| {
            let chain =
                Chain { session: None, head: commit.own_head()?, records: self.bodies(OWN_CHAIN)? };
            let keys = self.rows("SELECT agent, name FROM sessions ORDER BY id", &[], |row| {
                Ok(SessionKey { agent: row.text()?, name: row.text()? })
            })?;
            Ok((chain, keys))
        })
    }

    fn bodies(&self, session: i64) -> anyhow::Result<Vec<Vec<u8>>> {
        let mut bodies = Vec::new();
        self.read_bodies(session, |_, body| {
            bodies.push(body);
            Ok(())
        })?;
        Ok(bodies)
    }

    fn read_bodies(
        &self,
        session: i64,
        mut visit: impl FnMut(i64, Vec<u8>) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let mut after = i64::MIN;
        loop {
            let sql =
                "SELECT id, body FROM records WHERE session = $1 AND id > $2 ORDER BY id LIMIT 200";
            let page = self
                .rows(sql, parameters![session, after], |row| Ok((row.integer()?, row.bytes()?)))?;
            let Some(&(last, _)) = page.last() else { return Ok(()) };
            after = last;
            page.into_iter().try_for_each(|(id, body)| visit(id, body))?;
        }
    }
}

impl Commit<'_> {
    /// Adds to the journal's own chain a record that concerns no one session.
    pub(crate) fn append(&self, record: &impl Serialize) -> anyhow::Result<()> {
        let mut head = self.own_head()?;
        self.insert_record(OWN_CHAIN, &head.extend(Timestamp::now(), record)?)?;
        self.run("UPDATE journal SET length = $1, head = $2", parameters![head.length, &head.hash])
    }

    pub(super) fn insert_record(&self, session: i64, body: &str) -> anyhow::Result<()> {
        self.run("INSERT INTO records (session, body) VALUES ($1, $2)", parameters![session, body])
    }

    fn own_head(&self) -> anyhow::Result<Head> {
        self.0.database.lock_shared()?;
        let heads = self.0.rows("SELECT length, head FROM journal", &[], |row| {
            Ok(Head { length: row.integer()?, hash: row.text()? })
        })?;
        Ok(heads.into_iter().next().unwrap_or_default())
    }
}
