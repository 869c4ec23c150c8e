//! Stores the log of findings, notices and the user's answers.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::connection::{Journal, Transaction};
use super::database::{Parameter, Row, parameters, short_key};

const PAGE_ROWS: i64 = 1000;

fusebox_core::string_enum! {
    /// What a policy or the user did.
    pub(crate) enum LogAction {
        /// A policy warned the agent.
        Steer = "steer",
        /// A policy asked the user.
        Ask = "ask",
        /// A policy refused a call or a finish.
        Deny = "deny",
        /// A policy or the supervisor halted the session.
        Halt = "halt",
        /// A policy told the user something.
        Notice = "notice",
        /// The user approved a question.
        Approve = "approve",
        /// The user refused a question.
        Refuse = "refuse",
        /// The user stopped the session.
        Stop = "stop",
        /// The user ended a halt.
        Resume = "resume",
        /// The user returned to a checkpoint.
        Undo = "undo",
    }
}

/// One line of `fusebox log --json`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct LogEntry {
    pub(crate) time: Timestamp,
    /// `None` for an entry about a whole project, as is `session`.
    pub(crate) agent: Option<String>,
    pub(crate) session: Option<String>,
    pub(crate) workspace: String,
    pub(crate) action: LogAction,
    pub(crate) policy: Option<String>,
    pub(crate) rule: Option<String>,
    pub(crate) message: String,
    pub(crate) target: Option<String>,
    /// The summary of the tool call, if the entry is about one.
    pub(crate) call: Option<String>,
    pub(crate) shadow: bool,
    /// On a server, the name of the operator's token.
    pub(crate) by: Option<String>,
}

impl LogEntry {
    pub(crate) fn new(
        time: Timestamp,
        workspace: String,
        action: LogAction,
        message: String,
    ) -> Self {
        let (agent, session, policy, rule, target, call, by) = Default::default();
        Self {
            time,
            agent,
            session,
            workspace,
            action,
            policy,
            rule,
            message,
            target,
            call,
            shadow: false,
            by,
        }
    }
}

#[derive(Default)]
pub(crate) struct LogFilter<'a> {
    pub(crate) session: Option<i64>,
    pub(crate) policy: Option<&'a str>,
    pub(crate) rule: Option<&'a str>,
    /// If this is empty, every action matches.
    pub(crate) actions: &'a [LogAction],
    pub(crate) since: Option<Timestamp>,
    pub(crate) until: Option<Timestamp>,
    /// Only the entries with an id above the first number, and up to the second.
    pub(crate) ids: Option<(i64, i64)>,
}

impl LogFilter<'_> {
    /// Returns an SQL condition and its parameters. It leaves out the unused tests, so that the
    /// database can choose an index.
    fn condition(&self) -> (String, Vec<Parameter<'_>>) {
        let time = |time: Timestamp| time.as_millisecond().into();
        let tests = [
            ("session =", self.session.map(Parameter::from)),
            ("policy =", self.policy.map(Parameter::from)),
            ("rule =", self.rule.map(Parameter::from)),
            ("time >=", self.since.map(time)),
            ("time <", self.until.map(time)),
            ("id >", self.ids.map(|(after, _)| after).filter(|&id| id > 0).map(Parameter::from)),
            // The addition keeps the database from reading the whole log in order of id.
            ("id + 0 <=", self.ids.map(|(_, last)| last.into())),
        ];
        let (tests, values): (Vec<_>, Vec<_>) =
            tests.into_iter().filter_map(|(test, value)| Some((test, value?))).unzip();
        let mut parts: Vec<_> =
            (1..).zip(tests).map(|(number, test)| format!("{test} ${number}")).collect();
        if !self.actions.is_empty() {
            let names: Vec<_> = self.actions.iter().map(|action| format!("'{action}'")).collect();
            parts.push(format!("action IN ({})", names.join(", ")));
        }
        (if parts.is_empty() { "TRUE".to_owned() } else { parts.join(" AND ") }, values)
    }
}

impl Journal {
    /// Returns the id of the entry that was stored last, or 0.
    pub(crate) fn last_log_id(&self) -> anyhow::Result<i64> {
        let mut ids =
            self.query("SELECT id FROM log ORDER BY id DESC LIMIT 1", &[], Row::integer)?;
        Ok(ids.pop().unwrap_or(0))
    }

    /// Visits the matching entries in order of time, or only the `last` of them.
    pub(crate) fn read_log(
        &self,
        filter: &LogFilter,
        last: Option<u32>,
        mut visit: impl FnMut(LogEntry) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let (condition, values) = filter.condition();
        let position = |row: &mut Row| Ok((row.integer()?, row.integer()?));
        let mut after = (i64::MIN, i64::MIN);
        if let Some(last) = last {
            let sql = format!(
                "SELECT time, id FROM log WHERE {condition} ORDER BY time DESC, id DESC LIMIT 1 OFFSET {last}"
            );
            after = self.query(&sql, &values, position)?.pop().unwrap_or(after);
        }
        let (time, id) = (values.len() + 1, values.len() + 2);
        let sql = format!(
            "SELECT time, id, body FROM log WHERE {condition} AND (time, id) > (${time}, ${id})
            ORDER BY time, id LIMIT {PAGE_ROWS}"
        );
        loop {
            let values = [&values[..], parameters![after.0, after.1]].concat();
            let page = self.query(&sql, &values, |row| Ok((position(row)?, row.bytes()?)))?;
            let Some(&(end, _)) = page.last() else { return Ok(()) };
            after = end;
            page.iter().try_for_each(|(_, body)| visit(serde_json::from_slice(body)?))?;
        }
    }
}

impl Transaction<'_> {
    /// `session` is 0 for entries about a whole project.
    pub(crate) fn append_to_log(&self, session: i64, entries: &[LogEntry]) -> anyhow::Result<()> {
        if !entries.is_empty() {
            // With the lock, ids are committed in order, so a follower misses none.
            self.journal.database.lock_shared()?;
        }
        entries.iter().try_for_each(|entry| {
            let [policy, rule] =
                [&entry.policy, &entry.rule].map(|name| short_key(name.as_deref().unwrap_or("")));
            let (time, body) = (entry.time.as_millisecond(), serde_json::to_string(entry)?);
            self.execute(
                "INSERT INTO log (session, time, policy, rule, action, body) VALUES ($1, $2, $3, $4, $5, $6)",
                parameters![session, time, &policy, &rule, entry.action.as_str(), &body],
            )
        })
    }
}
