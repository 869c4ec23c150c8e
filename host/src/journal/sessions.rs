//! Stores sessions together with their records, and looks them up.

use std::path::Path;
use std::{fs, io};

use anyhow::{Context, ensure};
use fusebox_core::facts::disk::checkpoints::remove_session;
use jiff::Timestamp;
use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::chain::{Chain, ChainHead, SessionLifecycle};
use super::connection::{Journal, Transaction};
use super::database::{Parameter, Row, SessionLock, parameters};
use super::key::SessionKey;

/// A stored session. `T` is the state that the caller keeps for it, which is stored as JSON.
#[derive(Debug)]
pub(crate) struct SessionRow<T> {
    /// `None` until the session is first saved.
    pub(crate) id: Option<i64>,
    pub(crate) key: SessionKey,
    pub(crate) workspace: String,
    pub(crate) started: Timestamp,
    pub(crate) updated: Timestamp,
    pub(crate) client: Option<String>,
    pub(crate) head: ChainHead,
    pub(crate) state: T,
}

/// The figures by which sessions are selected and sorted without reading their state.
#[derive(Default)]
pub(crate) struct SessionSummary {
    pub(crate) activity: Option<&'static str>,
    pub(crate) calls: i64,
    pub(crate) micro_usd: i64,
    pub(crate) interruptions: i64,
}

impl<T: Default> SessionRow<T> {
    pub(crate) fn new(key: SessionKey, workspace: &Path, now: Timestamp) -> Self {
        let workspace = workspace.to_string_lossy().into_owned();
        Self {
            id: None,
            head: ChainHead::start(Some(&key)),
            key,
            workspace,
            started: now,
            updated: now,
            client: None,
            state: T::default(),
        }
    }
}

impl<T: DeserializeOwned> SessionRow<T> {
    fn read(row: &mut Row) -> anyhow::Result<Self> {
        let (id, key) = (row.integer()?, SessionKey { agent: row.text()?, name: row.text()? });
        Ok(Self {
            id: Some(id),
            workspace: row.text()?,
            started: Timestamp::from_millisecond(row.integer()?)?,
            updated: Timestamp::from_millisecond(row.integer()?)?,
            client: row.optional_text()?,
            head: ChainHead { length: row.integer()?, hash: row.text()? },
            state: serde_json::from_slice(&row.bytes()?).with_context(|| {
                format!(
                    "the stored state of {key} is damaged; \
                     start a new session, or restore the journal from a backup"
                )
            })?,
            key,
        })
    }
}

impl Journal {
    pub(crate) fn session<T: DeserializeOwned>(
        &self,
        key: &SessionKey,
    ) -> anyhow::Result<Option<SessionRow<T>>> {
        Ok(self.select("name = $1 AND agent = $2", parameters![&key.name, &key.agent])?.pop())
    }

    /// Like [`Self::find_session`], but returns an error if no session matches.
    pub(crate) fn require_session<T: DeserializeOwned>(
        &self,
        prefix: &str,
    ) -> anyhow::Result<SessionRow<T>> {
        self.find_session(prefix)?.with_context(|| {
            format!(
                "the journal has no session `{prefix}`; \
                 run `fusebox status --all` to list the sessions"
            )
        })
    }

    /// Returns the session whose name is `prefix`. If there is none, returns the only session
    /// whose name starts with `prefix`.
    pub(crate) fn find_session<T: DeserializeOwned>(
        &self,
        prefix: &str,
    ) -> anyhow::Result<Option<SessionRow<T>>> {
        let mut found: Vec<SessionRow<T>> = self.select("name = $1", parameters![prefix])?;
        if found.is_empty() {
            found = self.select("substr(name, 1, length($1)) = $1", parameters![prefix])?;
        }
        let local: Vec<_> = found
            .iter()
            .filter(|row| !row.key.is_server_session())
            .map(|row| row.key.name.clone())
            .collect();
        found.retain(|row| !(row.key.is_server_session() && local.contains(&row.key.name)));
        ensure!(
            found.len() <= 1,
            "{} sessions start with `{prefix}`; use a longer prefix to select one",
            found.len()
        );
        Ok(found.pop())
    }

    /// Returns the sessions whose workspace is in or below `directory`, most recent first.
    pub(crate) fn sessions_under<T: DeserializeOwned>(
        &self,
        directory: &str,
    ) -> anyhow::Result<Vec<SessionRow<T>>> {
        self.select(
            "substr(workspace || '/', 1, length($1)) = $1",
            parameters![&format!("{}/", directory.trim_end_matches('/'))],
        )
    }

    /// Returns the sessions whose JSON state contains `text`, most recent first.
    pub(crate) fn sessions_containing<T: DeserializeOwned>(
        &self,
        text: &str,
    ) -> anyhow::Result<Vec<SessionRow<T>>> {
        self.select("state LIKE '%' || $1 || '%'", parameters![text])
    }

    pub(crate) fn sessions_active_in<T: DeserializeOwned>(
        &self,
        workspace: &str,
        since: Timestamp,
    ) -> anyhow::Result<Vec<SessionRow<T>>> {
        self.select(
            "workspace = $1 AND updated >= $2",
            parameters![workspace, since.as_millisecond()],
        )
    }

    pub(crate) fn sessions_active_since<T: DeserializeOwned>(
        &self,
        time: Timestamp,
    ) -> anyhow::Result<Vec<SessionRow<T>>> {
        self.select("updated >= $1", parameters![time.as_millisecond()])
    }

    pub(crate) fn sessions_idle_since<T: DeserializeOwned>(
        &self,
        time: Timestamp,
    ) -> anyhow::Result<Vec<SessionRow<T>>> {
        self.select("updated <= $1", parameters![time.as_millisecond()])
    }

    /// Returns the sessions that had started before `until`, and were still active at `since`.
    pub(crate) fn sessions_during(
        &self,
        since: Timestamp,
        until: Timestamp,
    ) -> anyhow::Result<Vec<SessionKey>> {
        let sql =
            "SELECT agent, name FROM sessions WHERE updated >= $1 AND started < $2 ORDER BY id";
        self.query(sql, parameters![since.as_millisecond(), until.as_millisecond()], |row| {
            Ok(SessionKey { agent: row.text()?, name: row.text()? })
        })
    }

    pub(crate) fn session_for_client(&self, client: &str) -> anyhow::Result<Option<SessionKey>> {
        Ok(self
            .select::<IgnoredAny>("client = $1", parameters![client])?
            .pop()
            .map(|session| session.key))
    }

    /// Returns a consistent snapshot of a session's chain, or `None` if the session does not exist.
    pub(crate) fn chain(&self, key: &SessionKey) -> anyhow::Result<Option<Chain>> {
        let _lock = self.lock_session(key)?;
        let Some(SessionRow { id: Some(id), key, head, .. }) = self.session::<IgnoredAny>(key)?
        else {
            return Ok(None);
        };
        Ok(Some(Chain { session: Some(key), head, records: self.bodies(id)? }))
    }

    /// Removes a session and all its data, unless it was active after `idle_since`.
    ///
    /// Returns whether the session was removed.
    pub(crate) fn remove(&self, key: &SessionKey, idle_since: Timestamp) -> anyhow::Result<bool> {
        let _lock = self.lock_session(key)?;
        let Some(SessionRow { id: Some(id), head, .. }) =
            self.session::<IgnoredAny>(key)?.filter(|session| session.updated <= idle_since)
        else {
            return Ok(false);
        };
        self.write(|txn| {
            if key.is_collected() {
                let sql = "INSERT INTO pruned_chains VALUES ($1, $2, $3)
                    ON CONFLICT (name) DO UPDATE SET length = $2, head = $3";
                txn.execute(sql, parameters![&key.name, head.length, &head.hash])?;
            }
            txn.append(&SessionLifecycle::Prune { session: key.clone(), head })?;
            for table in ["memories", "records", "uses", "receipts", "log", "inbox"] {
                txn.execute(&format!("DELETE FROM {table} WHERE session = $1"), parameters![id])?;
            }
            txn.execute("DELETE FROM sessions WHERE id = $1", parameters![id])
        })?;
        remove_session(&self.checkpoints(key)).with_context(|| {
            format!("removed {key} from the journal, but cannot delete its checkpoints")
        })?;
        let directory = self.session_dir(key);
        match fs::remove_dir_all(&directory) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                Err(error).with_context(|| {
                    format!(
                        "removed {key} from the journal, but cannot delete {}",
                        directory.display()
                    )
                })
            }
            _ => Ok(true),
        }
    }

    fn select<T: DeserializeOwned>(
        &self,
        condition: &'static str,
        values: &[Parameter],
    ) -> anyhow::Result<Vec<SessionRow<T>>> {
        self.select_where(&format!("{condition} ORDER BY updated DESC, id DESC"), values)
    }

    pub(super) fn select_where<T: DeserializeOwned>(
        &self,
        clauses: &str,
        values: &[Parameter],
    ) -> anyhow::Result<Vec<SessionRow<T>>> {
        let sql = format!(
            "SELECT id, agent, name, workspace, started, updated, client, length, head, state
            FROM sessions WHERE {clauses}"
        );
        self.query(&sql, values, SessionRow::read)
    }
}

impl Transaction<'_> {
    /// Saves a session with the new records that lead to its head, and returns its id.
    pub(crate) fn save_session<T: Serialize>(
        &self,
        session: &mut SessionRow<T>,
        summary: &SessionSummary,
        _: &SessionLock,
        bodies: &[String],
    ) -> anyhow::Result<i64> {
        let SessionRow { id, key, workspace, started, updated, client, head, state } = &*session;
        let (updated, client, state) =
            (updated.as_millisecond(), client.as_deref(), serde_json::to_string(state)?);
        let &SessionSummary { activity, calls, micro_usd, interruptions } = summary;
        let changing: &[Parameter] = parameters![
            updated,
            client,
            head.length,
            &head.hash,
            &state,
            activity,
            calls,
            micro_usd,
            interruptions
        ];
        let id = if let Some(id) = *id {
            let sql =
                "UPDATE sessions SET updated = $1, client = $2, length = $3, head = $4, state = $5,
                activity = $6, calls = $7, micro_usd = $8, interruptions = $9 WHERE id = $10";
            self.execute(sql, &[changing, parameters![id]].concat())?;
            id
        } else {
            self.append(&SessionLifecycle::Open { session: key.clone() })?;
            let sql = "INSERT INTO sessions (updated, client, length, head, state, activity, calls,
                micro_usd, interruptions, agent, name, workspace, started)
                VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13) RETURNING id";
            let fixed = parameters![&key.agent, &key.name, workspace, started.as_millisecond()];
            self.journal
                .query(sql, &[changing, fixed].concat(), Row::integer)?
                .pop()
                .context("the database did not return an id for the new session")?
        };
        self.insert_records(id, bodies)?;
        Ok(*session.id.insert(id))
    }
}
