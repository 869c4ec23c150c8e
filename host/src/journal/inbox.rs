//! Stores the questions that wait for an organization's approver.

#[cfg(feature = "server")]
use jiff::{SignedDuration, Timestamp};
#[cfg(feature = "server")]
use serde::{Serialize, de::DeserializeOwned};

#[cfg(feature = "server")]
use super::connection::Journal;
use super::connection::Transaction;
use super::database::{parameters, short_key};

/// A question that is older than this is no longer listed, and is eventually removed.
#[cfg(feature = "server")]
const MAX_AGE: SignedDuration = SignedDuration::from_hours(7 * 24);

/// Each of these returns entries with the ids of their sessions, newest first.
#[cfg(feature = "server")]
impl Journal {
    pub(crate) fn open_questions<T: DeserializeOwned>(
        &self,
        limit: u32,
        offset: u32,
    ) -> anyhow::Result<Vec<(i64, T)>> {
        let page = format!("LIMIT {limit} OFFSET {offset}");
        self.inbox("answered = 0", &[], &page)
    }

    pub(crate) fn open_questions_with_code<T: DeserializeOwned>(
        &self,
        code: &str,
    ) -> anyhow::Result<Vec<(i64, T)>> {
        self.inbox("answered = 0 AND code = $1", parameters![&short_key(code)], "")
    }

    pub(crate) fn open_questions_in<T: DeserializeOwned>(
        &self,
        session: i64,
    ) -> anyhow::Result<Vec<(i64, T)>> {
        self.inbox("answered = 0 AND session = $1", parameters![session], "")
    }

    /// Returns the questions from one uploaded journal, whether or not they have an answer.
    pub(crate) fn questions_from<T: DeserializeOwned>(
        &self,
        source: &str,
    ) -> anyhow::Result<Vec<(i64, T)>> {
        self.inbox("source = $1", parameters![source], "")
    }

    fn inbox<T: DeserializeOwned>(
        &self,
        condition: &str,
        values: &[super::database::Parameter],
        page: &str,
    ) -> anyhow::Result<Vec<(i64, T)>> {
        let sql = format!(
            "SELECT session, body FROM inbox WHERE {condition} AND created > ${} ORDER BY created DESC, code {page}",
            values.len() + 1
        );
        let values = [values, parameters![oldest_kept()]].concat();
        self.query(&sql, &values, |row| Ok((row.integer()?, row.json()?)))
    }
}

impl Transaction<'_> {
    /// Returns `false` if the inbox already has the question. `source` is empty in server mode.
    #[cfg(feature = "server")]
    pub(crate) fn add_question(
        &self,
        (session, code): (i64, &str),
        source: &str,
        entry: &impl Serialize,
    ) -> anyhow::Result<bool> {
        let expired = "DELETE FROM inbox WHERE source = $1 AND created <= $2";
        self.execute(expired, parameters![source, oldest_kept()])?;
        let sql = "INSERT INTO inbox VALUES ($1, $2, $3, $4, 0, $5) ON CONFLICT DO NOTHING RETURNING code";
        let (now, body) = (Timestamp::now().as_millisecond(), serde_json::to_string(entry)?);
        let code = short_key(code);
        let values = parameters![&code, session, source, now, &body];
        Ok(!self.journal.query(sql, values, |_| Ok(()))?.is_empty())
    }

    /// Replaces an open question with the entry that has its answer. Returns `false` if it is not open.
    #[cfg(feature = "server")]
    pub(crate) fn answer_question(
        &self,
        (session, code): (i64, &str),
        entry: &impl Serialize,
    ) -> anyhow::Result<bool> {
        let sql = "UPDATE inbox SET answered = 1, body = $1
            WHERE code = $2 AND session = $3 AND answered = 0 RETURNING code";
        let (code, body) = (short_key(code), serde_json::to_string(entry)?);
        Ok(!self.journal.query(sql, parameters![&body, &code, session], |_| Ok(()))?.is_empty())
    }

    pub(crate) fn remove_question(&self, (session, code): (i64, &str)) -> anyhow::Result<()> {
        let sql = "DELETE FROM inbox WHERE code = $1 AND session = $2";
        self.execute(sql, parameters![&short_key(code), session])
    }
}

#[cfg(feature = "server")]
fn oldest_kept() -> i64 {
    (Timestamp::now() - MAX_AGE).as_millisecond()
}
