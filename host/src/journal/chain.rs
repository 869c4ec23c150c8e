//! Hash chains of records. Each record contains the SHA-256 of the previous one.
//!
//! Each session has a separate chain, so that sessions do not wait for each other and a whole
//! session can be pruned. The journal's own chain records which sessions exist.

use anyhow::Context;
use fusebox_core::engine::sha256;
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::connection::{Journal, Transaction};
use super::database::{Parameter, Row, parameters};
use super::key::SessionKey;

/// The value of `records.session` for the journal's own chain.
pub(super) const OWN_CHAIN: i64 = 0;
const RECORDS_PER_INSERT: usize = 100;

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

/// The fields of a [`Link`] that any record has, even one of an unknown type.
#[derive(Deserialize)]
pub(crate) struct LinkHeader {
    #[serde(rename = "n")]
    pub(crate) number: i64,
    pub(crate) previous: String,
    /// The hash of the original, if a machine has uploaded the record without its content.
    pub(crate) withheld: Option<String>,
}

impl LinkHeader {
    /// Returns the hash that the next record of an uploaded chain contains.
    pub(crate) fn original_hash(&self, body: &[u8]) -> String {
        self.withheld.clone().unwrap_or_else(|| sha256(body))
    }
}

/// A record in the journal's own chain that says that a session was created or removed.
#[derive(Serialize, Deserialize)]
#[serde(tag = "record", rename_all = "kebab-case")]
pub(crate) enum SessionLifecycle {
    Open { session: SessionKey },
    Prune { session: SessionKey, head: ChainHead },
}

/// A complete chain, with the exact bytes of each record.
#[derive(Serialize, Deserialize)]
pub(crate) struct Chain {
    /// `None` for the journal's own chain.
    pub(crate) session: Option<SessionKey>,
    pub(crate) head: ChainHead,
    #[serde(serialize_with = "serialize_lines", deserialize_with = "deserialize_lines")]
    pub(crate) records: Vec<Vec<u8>>,
}

/// A record that is not UTF-8 has been edited, and still fails an audit after this conversion.
fn serialize_lines<S: Serializer>(lines: &[Vec<u8>], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(lines.iter().map(|line| String::from_utf8_lossy(line)))
}

fn deserialize_lines<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Vec<u8>>, D::Error> {
    Ok(Vec::<String>::deserialize(deserializer)?.into_iter().map(String::into_bytes).collect())
}

impl Chain {
    /// Returns the head from which the first record must continue.
    pub(crate) fn start(&self) -> ChainHead {
        let Some(key) = self.session.as_ref().filter(|key| key.is_collected()) else {
            return ChainHead::start(self.session.as_ref());
        };
        let first = self.records.first().and_then(|body| serde_json::from_slice(body).ok());
        let prefix = key.name.rsplit('/').next().unwrap_or_default();
        let hash = first.map(|first: LinkHeader| first.previous);
        let hash = hash.filter(|hash| !key.is_machine_chain() && hash.starts_with(prefix));
        let unmatched = if key.is_machine_chain() { "" } else { prefix };
        ChainHead { length: 0, hash: hash.unwrap_or_else(|| unmatched.to_owned()) }
    }
}

impl ChainHead {
    /// Returns the head of an empty chain.
    ///
    /// A session's chain starts from the hash of its key, so it is not valid for another session.
    pub(crate) fn start(session: Option<&SessionKey>) -> Self {
        Self { length: 0, hash: session.map(SessionKey::digest).unwrap_or_default() }
    }

    /// Advances the head past a new record, and returns the JSON to store.
    pub(crate) fn extend(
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
    pub(crate) fn own_chain_and_sessions(&self) -> anyhow::Result<(Chain, Vec<SessionKey>)> {
        self.own_chain_with(|| self.sessions_during(Timestamp::MIN, Timestamp::MAX))
    }

    /// Returns the journal's own chain as it was when `read` ran.
    pub(crate) fn own_chain_with<T>(
        &self,
        read: impl FnOnce() -> anyhow::Result<T>,
    ) -> anyhow::Result<(Chain, T)> {
        let sql = "SELECT coalesce(max(id), 0) FROM records WHERE session = $1";
        let (head, last, other) = self.write(|txn| {
            Ok((
                txn.own_head()?,
                self.query(sql, parameters![OWN_CHAIN], Row::integer)?.pop(),
                read()?,
            ))
        })?;
        // The chain can be long, so writers do not wait while it is read.
        let mut records = Vec::new();
        self.for_each_body(OWN_CHAIN, |id, body| {
            records.extend((Some(id) <= last).then_some(body));
            Ok(())
        })?;
        Ok((Chain { session: None, head, records }, other))
    }

    pub(crate) fn bodies(&self, session: i64) -> anyhow::Result<Vec<Vec<u8>>> {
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
        self.insert_records(OWN_CHAIN, &[head.extend(Timestamp::now(), record)?])?;
        self.execute(
            "UPDATE journal SET length = $1, head = $2",
            parameters![head.length, &head.hash],
        )
    }

    pub(super) fn insert_records(&self, session: i64, bodies: &[String]) -> anyhow::Result<()> {
        bodies.chunks(RECORDS_PER_INSERT).try_for_each(|bodies| {
            let rows: Vec<_> = (2..).zip(bodies).map(|(n, _)| format!("($1, ${n})")).collect();
            let values = [session.into()].into_iter().chain(bodies.iter().map(Parameter::from));
            let sql = format!("INSERT INTO records (session, body) VALUES {}", rows.join(", "));
            self.execute(&sql, &values.collect::<Vec<_>>())
        })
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
