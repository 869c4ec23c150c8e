//! The journal's sessions, with their policies' memories and their records.

use std::path::Path;
use std::{fmt, fs};

use anyhow::{Context, ensure};
use jiff::Timestamp;
use rusqlite::{OptionalExtension, Params, Row, params};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use super::{Commit, Journal, Lease};
use crate::engine::{Memories, Memory};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct SessionKey {
    pub(crate) agent: String,
    /// The client's id for the session. It may be any text.
    pub(crate) name: String,
}

impl SessionKey {
    pub(super) fn file_name(&self) -> String {
        hex::encode(Sha256::digest(format!("{}\0{}", self.agent, self.name)))
            .chars()
            .take(32)
            .collect()
    }
}

impl fmt::Display for SessionKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} session {}", self.agent, self.name)
    }
}

/// A session, with whatever state its user keeps for it.
#[derive(Debug)]
pub(crate) struct SessionRow<T> {
    /// `None` until it is first saved.
    pub(crate) id: Option<i64>,
    pub(crate) key: SessionKey,
    pub(crate) workspace: String,
    pub(crate) started: Timestamp,
    pub(crate) updated: Timestamp,
    pub(crate) client: Option<String>,
    pub(crate) state: T,
}

impl<T: Default> SessionRow<T> {
    pub(crate) fn new(key: SessionKey, workspace: &Path, now: Timestamp) -> Self {
        let workspace = workspace.to_string_lossy().into_owned();
        Self {
            id: None,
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
    fn read(row: &Row) -> anyhow::Result<Self> {
        let key = SessionKey { agent: row.get("agent")?, name: row.get("name")? };
        Ok(Self {
            id: row.get("id")?,
            workspace: row.get("workspace")?,
            started: Timestamp::from_millisecond(row.get("started")?)?,
            updated: Timestamp::from_millisecond(row.get("updated")?)?,
            client: row.get("client")?,
            state: serde_json::from_str(row.get_ref("state")?.as_str()?)
                .with_context(|| format!("the journal's state of {key} is damaged"))?,
            key,
        })
    }
}

impl Journal {
    pub(crate) fn session<T: DeserializeOwned>(
        &self,
        key: &SessionKey,
    ) -> anyhow::Result<Option<SessionRow<T>>> {
        Ok(self.select("name = ? AND agent = ?", [&key.name, &key.agent])?.pop())
    }

    /// The session that has this name, or is alone in having a name that starts so.
    pub(crate) fn session_named<T: DeserializeOwned>(
        &self,
        start: &str,
    ) -> anyhow::Result<SessionRow<T>> {
        self.find_session(start)?.with_context(|| {
            format!("the journal has no session `{start}`; `fusebox status --all` lists them")
        })
    }

    /// The same, where there may well be none.
    pub(crate) fn find_session<T: DeserializeOwned>(
        &self,
        start: &str,
    ) -> anyhow::Result<Option<SessionRow<T>>> {
        let mut found = self.select("name = ?", [start])?;
        if found.is_empty() {
            found = self.select("substr(name, 1, length(?1)) = ?1", [start])?;
        }
        ensure!(
            found.len() <= 1,
            "{} sessions start with `{start}`; give more of the name",
            found.len()
        );
        Ok(found.pop())
    }

    /// The sessions whose workspace is this folder or lies under it, latest first.
    pub(crate) fn sessions_under<T: DeserializeOwned>(
        &self,
        folder: &str,
    ) -> anyhow::Result<Vec<SessionRow<T>>> {
        self.select(
            "substr(workspace || '/', 1, length(?1)) = ?1",
            [format!("{}/", folder.trim_end_matches('/'))],
        )
    }

    /// The sessions whose state holds this text, latest first.
    pub(crate) fn sessions_mentioning<T: DeserializeOwned>(
        &self,
        text: &str,
    ) -> anyhow::Result<Vec<SessionRow<T>>> {
        self.select("instr(state, ?)", [text])
    }

    pub(crate) fn sessions_active_in<T: DeserializeOwned>(
        &self,
        workspace: &str,
        since: Timestamp,
    ) -> anyhow::Result<Vec<SessionRow<T>>> {
        self.select("workspace = ? AND updated >= ?", params![workspace, since.as_millisecond()])
    }

    pub(crate) fn sessions_idle_since<T: DeserializeOwned>(
        &self,
        time: Timestamp,
    ) -> anyhow::Result<Vec<SessionRow<T>>> {
        self.select("updated <= ?", [time.as_millisecond()])
    }

    pub(crate) fn session_of_client(&self, client: &str) -> anyhow::Result<Option<SessionKey>> {
        let read = |row: &Row| Ok(SessionKey { agent: row.get(0)?, name: row.get(1)? });
        Ok(self
            .connection
            .query_row("SELECT agent, name FROM sessions WHERE client = ?", [client], read)
            .optional()?)
    }

    pub(crate) fn memories(&self, session: Option<i64>) -> anyhow::Result<Memories> {
        let mut query = self
            .connection
            .prepare("SELECT policy, state, faults_in_a_row FROM memories WHERE session = ?")?;
        let read = |row: &Row| {
            Ok((row.get(0)?, Memory { state: row.get(1)?, faults_in_a_row: row.get(2)? }))
        };
        Ok(query.query_map([session], read)?.collect::<Result<_, _>>()?)
    }

    /// Visits a session's records in order, one in memory at a time.
    pub(crate) fn read_records<T: DeserializeOwned>(
        &self,
        session: Option<i64>,
        mut visit: impl FnMut(T),
    ) -> anyhow::Result<()> {
        let mut query = self
            .connection
            .prepare("SELECT id, body FROM records WHERE session = ? ORDER BY id")?;
        let mut rows = query.query([session])?;
        while let Some(row) = rows.next()? {
            let id: i64 = row.get(0)?;
            visit(
                serde_json::from_str(row.get_ref(1)?.as_str()?)
                    .with_context(|| format!("record {id} of the journal is damaged"))?,
            );
        }
        Ok(())
    }

    /// Removes a session whole.
    pub(crate) fn remove(&self, key: &SessionKey, _: Lease) -> anyhow::Result<()> {
        self.write(|commit| {
            Ok(commit
                .0
                .execute(
                    "DELETE FROM sessions WHERE name = ? AND agent = ?",
                    [&key.name, &key.agent],
                )
                .map(drop)?)
        })?;
        Ok(fs::remove_dir_all(self.folder_of(key))?)
    }

    fn select<T: DeserializeOwned>(
        &self,
        condition: &'static str,
        values: impl Params,
    ) -> anyhow::Result<Vec<SessionRow<T>>> {
        let mut query = self.connection.prepare(&format!(
            "SELECT * FROM sessions WHERE {condition} ORDER BY updated DESC, id DESC"
        ))?;
        query.query_and_then(values, SessionRow::read)?.collect()
    }
}

impl Commit<'_> {
    /// Returns the session's id.
    pub(crate) fn save_session<T: Serialize>(
        &self,
        session: &SessionRow<T>,
        _: &Lease,
    ) -> anyhow::Result<i64> {
        let SessionRow { id, key, workspace, started, updated, client, state } = session;
        let (updated, state) = (updated.as_millisecond(), serde_json::to_string(state)?);
        if let Some(id) = *id {
            self.0.execute(
                "UPDATE sessions SET updated = ?, client = ?, state = ? WHERE id = ?",
                params![updated, client, state, id],
            )?;
            return Ok(id);
        }
        let values = params![
            key.agent,
            key.name,
            workspace,
            started.as_millisecond(),
            updated,
            client,
            state
        ];
        self.0.execute("INSERT INTO sessions VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", values)?;
        Ok(self.0.last_insert_rowid())
    }

    /// Writes only what differs from `before`.
    pub(crate) fn save_memories(
        &self,
        session: i64,
        before: &Memories,
        now: &Memories,
    ) -> anyhow::Result<()> {
        for policy in before.keys().filter(|&policy| !now.contains_key(policy)) {
            self.0.execute(
                "DELETE FROM memories WHERE session = ? AND policy = ?",
                params![session, policy],
            )?;
        }
        let mut save = self.0.prepare("INSERT OR REPLACE INTO memories VALUES (?, ?, ?, ?)")?;
        for (policy, memory) in
            now.iter().filter(|&(policy, memory)| before.get(policy) != Some(memory))
        {
            save.execute(params![session, policy, memory.state, memory.faults_in_a_row])?;
        }
        Ok(())
    }
}
