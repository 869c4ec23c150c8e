//! Lists sessions one page at a time, by what they are doing or in a chosen order.

#[cfg(feature = "server")]
use jiff::Timestamp;
#[cfg(feature = "server")]
use serde::de::DeserializeOwned;

use super::connection::Journal;
use super::database::parameters;
use super::key::SessionKey;
#[cfg(feature = "server")]
use super::sessions::SessionRow;

fusebox_core::string_enum! {
    /// What a session was doing at its last event, unless it was idle.
    pub(crate) enum Activity {
        /// The agent is working.
        Running = "running",
        /// A question is waiting for the user.
        Waiting = "waiting",
        /// The session is halted.
        Halted = "halted",
        /// This is not known, because an earlier version of Fusebox stored the session.
        Unindexed = "unindexed",
    }
}

#[cfg(feature = "server")]
#[derive(Clone, Copy, Default, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum SessionOrder {
    #[default]
    Updated,
    Project,
    Calls,
    Cost,
    Interruptions,
}

impl Journal {
    pub(crate) fn unindexed_sessions(&self) -> anyhow::Result<Vec<SessionKey>> {
        let sql = "SELECT agent, name FROM sessions WHERE activity = $1 ORDER BY updated";
        self.query(sql, parameters![Activity::Unindexed.as_str()], |row| {
            Ok(SessionKey { agent: row.text()?, name: row.text()? })
        })
    }
}

/// Which sessions a list has.
#[cfg(feature = "server")]
#[derive(Clone, Copy)]
pub(crate) enum SessionScope {
    All,
    /// Those that a server has decided or collected.
    Served,
}

#[cfg(feature = "server")]
impl SessionScope {
    fn condition(self) -> String {
        let [decided, collected, machine] =
            [SessionKey::SERVER_AGENT, SessionKey::COLLECTED_AGENT, SessionKey::MACHINE_AGENT];
        match self {
            Self::All => format!("agent != '{machine}'"),
            Self::Served => format!("agent IN ('{decided}', '{collected}')"),
        }
    }
}

#[cfg(feature = "server")]
impl Journal {
    /// Returns the latest sessions with this activity that have been active since a time.
    pub(crate) fn sessions_with_activity<T: DeserializeOwned>(
        &self,
        scope: SessionScope,
        activity: Activity,
        since: Timestamp,
        limit: u32,
    ) -> anyhow::Result<Vec<SessionRow<T>>> {
        let scope = scope.condition();
        self.select_where(
            &format!("activity = $1 AND updated >= $2 AND {scope} ORDER BY updated DESC LIMIT $3"),
            parameters![activity.as_str(), since.as_millisecond(), i64::from(limit)],
        )
    }

    pub(crate) fn sessions_in_order<T: DeserializeOwned>(
        &self,
        scope: SessionScope,
        order: SessionOrder,
        is_ascending: bool,
        limit: u32,
        offset: u32,
    ) -> anyhow::Result<Vec<SessionRow<T>>> {
        let column = match order {
            SessionOrder::Updated => "updated",
            SessionOrder::Project => "workspace",
            SessionOrder::Calls => "calls",
            SessionOrder::Cost => "micro_usd",
            SessionOrder::Interruptions => "interruptions",
        };
        let direction = if is_ascending { "ASC" } else { "DESC" };
        let order = format!("ORDER BY {column} {direction}, id {direction}");
        let scope = scope.condition();
        // The inner query keeps the sessions' states out of the sort.
        self.select_where(
            &format!(
                "id IN (SELECT id FROM sessions WHERE {scope} {order} LIMIT $1 OFFSET $2) {order}"
            ),
            parameters![i64::from(limit), i64::from(offset)],
        )
    }
}
