//! Stores sessions, together with their records and the state of their policies.

use std::path::{Path, PathBuf};
use std::{fmt, fs, io};

use anyhow::{Context, ensure};
use fusebox_core::engine::{PolicyState, PolicyStates, sha256};
use jiff::Timestamp;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

use super::database::{Parameter, Row, parameters};
use super::{Commit, Head, Journal, Lease, SessionLifecycle};

/// Identifies a session.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct SessionKey {
    pub(crate) agent: String,
    /// The client's id for the session. It may be any text.
    pub(crate) name: String,
}

impl SessionKey {
    /// The value of `agent` for the sessions that a server stores.
    pub(crate) const SERVED: &str = "api";

    /// Returns whether a server stores this session.
    ///
    /// If hooks and their server share a journal, it contains each session twice. Lookups by name
    /// prefer the copy that the hooks wrote.
    pub(crate) fn is_served(&self) -> bool {
        self.agent == Self::SERVED
    }

    pub(super) fn digest(&self) -> String {
        sha256(format!("{}\0{}", self.agent, self.name))
    }

    pub(super) fn directory(&self, state_dir: &Path) -> PathBuf {
        state_dir.join(format!("sessions/{:.32}", self.digest()))
    }
}

impl fmt::Display for SessionKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} session {}", self.agent, self.name)
    }
}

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
    pub(crate) head: Head,
    pub(crate) state: T,
}

impl<T: Default> SessionRow<T> {
    pub(crate) fn new(key: SessionKey, workspace: &Path, now: Timestamp) -> Self {
        let workspace = workspace.to_string_lossy().into_owned();
        Self {
            id: None,
            head: Head::start(Some(&key)),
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
            head: Head { length: row.integer()?, hash: row.text()? },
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
    pub(crate) fn session_named<T: DeserializeOwned>(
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

    /// Returns the session whose name is `prefix`, or else the only one whose name starts with it.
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
            .filter(|row| !row.key.is_served())
            .map(|row| row.key.name.clone())
            .collect();
        found.retain(|row| !(row.key.is_served() && local.contains(&row.key.name)));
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
    pub(crate) fn sessions_mentioning<T: DeserializeOwned>(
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

    pub(crate) fn sessions_idle_since<T: DeserializeOwned>(
        &self,
        time: Timestamp,
    ) -> anyhow::Result<Vec<SessionRow<T>>> {
        self.select("updated <= $1", parameters![time.as_millisecond()])
    }

    /// Returns one page of the server's sessions, most recent first.
    #[cfg(feature = "server")]
    pub(crate) fn latest_served<T: DeserializeOwned>(
        &self,
        limit: u32,
        offset: u32,
    ) -> anyhow::Result<Vec<SessionRow<T>>> {
        self.select(
            "id IN (SELECT id FROM sessions WHERE agent = $1 ORDER BY updated DESC, id DESC LIMIT $2 OFFSET $3)",
            parameters![SessionKey::SERVED, i64::from(limit), i64::from(offset)],
        )
    }

    pub(crate) fn session_of_client(&self, client: &str) -> anyhow::Result<Option<SessionKey>> {
        Ok(self
            .select::<IgnoredAny>("client = $1", parameters![client])?
            .pop()
            .map(|session| session.key))
    }

    /// Returns the saved state of each policy in a session.
    pub(crate) fn policy_states(&self, session: i64) -> anyhow::Result<PolicyStates> {
        let read = |row: &mut Row| {
            Ok((
                row.text()?,
                PolicyState { state: row.bytes()?, faults_in_a_row: row.integer()?.try_into()? },
            ))
        };
        Ok(self
            .query(
                "SELECT policy, state, faults_in_a_row FROM memories WHERE session = $1",
                parameters![session],
                read,
            )?
            .into_iter()
            .collect())
    }

    /// Returns the stored response to an event id, if the server has already handled the event.
    #[cfg(feature = "server")]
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

    /// Removes a session and all its data, unless it was active after `idle_since`.
    ///
    /// Returns whether the session was removed.
    pub(crate) fn remove(&self, key: &SessionKey, idle_since: Timestamp) -> anyhow::Result<bool> {
        let _lease = self.lease(key)?;
        let Some(SessionRow { id: Some(id), head, .. }) =
            self.session::<IgnoredAny>(key)?.filter(|session| session.updated <= idle_since)
        else {
            return Ok(false);
        };
        self.write(|commit| {
            commit.append(&SessionLifecycle::Prune { session: key.clone(), head })?;
            for table in ["memories", "records", "uses", "receipts"] {
                commit
                    .execute(&format!("DELETE FROM {table} WHERE session = $1"), parameters![id])?;
            }
            commit.execute("DELETE FROM sessions WHERE id = $1", parameters![id])
        })?;
        let directory = self.directory_of(key);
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
        let sql = format!(
            "SELECT id, agent, name, workspace, started, updated, client, length, head, state
            FROM sessions WHERE {condition} ORDER BY updated DESC, id DESC"
        );
        self.query(&sql, values, SessionRow::read)
    }
}

impl Commit<'_> {
    /// Saves a session with its new records, and returns its id.
    pub(crate) fn save_session<T: Serialize>(
        &self,
        session: &mut SessionRow<T>,
        _: &Lease,
        time: Timestamp,
        records: &[impl Serialize],
    ) -> anyhow::Result<i64> {
        let bodies = records
            .iter()
            .map(|record| session.head.extend(time, record))
            .collect::<Result<Vec<_>, _>>()?;
        let SessionRow { id, key, workspace, started, updated, client, head, state } = &*session;
        let (updated, client, state) =
            (updated.as_millisecond(), client.as_deref(), serde_json::to_string(state)?);
        let id = if let Some(id) = *id {
            let sql = "UPDATE sessions SET updated = $1, client = $2, length = $3, head = $4, state = $5 WHERE id = $6";
            self.execute(sql, parameters![updated, client, head.length, &head.hash, &state, id])?;
            id
        } else {
            self.append(&SessionLifecycle::Open { session: key.clone() })?;
            let sql = "INSERT INTO sessions (agent, name, workspace, started, updated, client, length, head, state)
            VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) RETURNING id";
            let values = parameters![
                &key.agent,
                &key.name,
                workspace,
                started.as_millisecond(),
                updated,
                client,
                head.length,
                &head.hash,
                &state
            ];
            self.0
                .query(sql, values, Row::integer)?
                .pop()
                .context("the database did not return an id for the new session")?
        };
        bodies.iter().try_for_each(|body| self.insert_record(id, body))?;
        Ok(*session.id.insert(id))
    }

    /// Saves the policy states in `after`. Only those that differ from `before` are written.
    pub(crate) fn save_policy_states(
        &self,
        session: i64,
        before: &PolicyStates,
        after: &PolicyStates,
    ) -> anyhow::Result<()> {
        for policy in before.keys().filter(|&policy| !after.contains_key(policy)) {
            self.execute(
                "DELETE FROM memories WHERE session = $1 AND policy = $2",
                parameters![session, policy],
            )?;
        }
        let sql = "INSERT INTO memories (session, policy, state, faults_in_a_row) VALUES ($1, $2, $3, $4)
        ON CONFLICT (session, policy) DO UPDATE SET state = excluded.state, faults_in_a_row = excluded.faults_in_a_row";
        for (policy, memory) in
            after.iter().filter(|&(policy, memory)| before.get(policy) != Some(memory))
        {
            self.execute(
                sql,
                parameters![
                    session,
                    policy,
                    memory.state.as_slice(),
                    i64::from(memory.faults_in_a_row)
                ],
            )?;
        }
        Ok(())
    }

    /// Stores the response to an event id, so that a retried request gets the same response.
    #[cfg(feature = "server")]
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
