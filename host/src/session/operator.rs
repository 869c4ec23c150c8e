//! What a person can do to sessions and projects. All of it is journalled.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use jiff::{SignedDuration, Timestamp};

use super::remote::Remote;
use super::{Halt, Request};
use super::{Project, Record, Row, trust};
use crate::agents::Process;
use crate::config::{Config, Home};
use crate::event::Finding;
use crate::journal::{Journal, SessionKey};

/// A session that has been idle for longer is taken to be over.
pub(crate) const RECENT: SignedDuration = SignedDuration::from_hours(24);

pub(crate) struct Operator {
    pub(crate) home: Home,
    pub(crate) journal: Journal,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "nothing is waiting for the code `{0}`, or it is approved already; `fusebox status` lists what is"
)]
pub(crate) struct UnknownCode(String);

impl Operator {
    /// For looking, and for what only tightens the guard.
    pub(crate) fn anyone() -> anyhow::Result<Self> {
        Self::of(None)
    }

    /// The same, on a server's journal if there is the URL of one.
    pub(crate) fn of(database: Option<&str>) -> anyhow::Result<Self> {
        let home = Home::locate()?;
        Ok(Self { journal: Journal::connect(database, &home.state)?, home })
    }

    /// For what loosens the guard, which the agent that it guards must not do.
    pub(crate) fn person() -> anyhow::Result<Self> {
        let operator = Self::anyone()?;
        for ancestor in Process::ancestors() {
            if let Some(session) = operator.journal.session_of_client(&ancestor.identity())? {
                bail!(
                    "this loosens the guard, and was run from inside the {session}; run it in a terminal of your own"
                );
            }
        }
        Ok(operator)
    }

    pub(crate) fn projects_above(&self, folder: &Path) -> anyhow::Result<Vec<(PathBuf, Project)>> {
        self.journal.projects_above(folder)
    }

    /// Whether a stop is in force on this folder or one above it.
    pub(crate) fn is_stopped(&self, folder: &Path) -> anyhow::Result<bool> {
        Ok(self.projects_above(folder)?.iter().any(|(_, project)| project.is_stopped))
    }

    /// A session's own halt, else that of a stop on its project. A run that has passed is over.
    pub(crate) fn halt_of(&self, session: &Row) -> anyhow::Result<Option<Halt>> {
        let is_stopped = !session.key.is_served()
            && !session.state.has_passed()
            && self.is_stopped(session.workspace.as_ref())?;
        Ok(session.state.core.control.halt.clone().or_else(|| is_stopped.then(Halt::stopped)))
    }

    pub(crate) fn trust(&self, root: &Path) -> anyhow::Result<Option<Config>> {
        trust::grant(&self.journal, &self.home, root)
    }

    /// Halts every session in a project, including those that have yet to start.
    pub(crate) fn stop_project(&self, root: &Path) -> anyhow::Result<()> {
        self.change_project(
            root,
            &Record::Stop { project: Some(root.to_owned()), by: None },
            |project| project.is_stopped = true,
        )
    }

    /// The recent sessions of the projects that this one is part of, as a submodule is.
    pub(crate) fn sessions_around(&self, root: &Path) -> anyhow::Result<Vec<Row>> {
        let (home, since) = (std::env::home_dir(), Timestamp::now() - RECENT);
        let mut sessions = Vec::new();
        for folder in root.ancestors().skip(1).take_while(|folder| Some(*folder) != home.as_deref())
        {
            sessions.extend(self.journal.sessions_active_in(&folder.to_string_lossy(), since)?);
        }
        Ok(sessions)
    }

    pub(crate) fn stop_session(&self, key: &SessionKey, by: Option<&str>) -> anyhow::Result<()> {
        self.change_session(key, |session| {
            (session.state.core.control.halt, session.state.is_resuming) =
                (Some(Halt::stopped()), false);
            session.state.is_halt_the_servers = false;
            Ok(Record::Stop { project: None, by: by.map(str::to_owned) })
        })
    }

    /// Lifts any stop on the project, around it or within it, and returns whether there was one.
    fn resume_project(&self, root: &Path) -> anyhow::Result<bool> {
        let mut stopped = self.projects_above(root)?;
        stopped.extend(self.journal.projects_under(root)?);
        stopped.retain(|(_, project)| project.is_stopped);
        for (root, _) in &stopped {
            self.change_project(
                root,
                &Record::Resume { project: Some(root.clone()), by: None },
                |project| project.is_stopped = false,
            )?;
        }
        Ok(!stopped.is_empty())
    }

    /// Lifts the named session's halt, else every stop and halt in the project.
    /// Returns whether the project itself was stopped, and the sessions.
    pub(crate) fn resume(
        &self,
        root: &Path,
        name: Option<&str>,
    ) -> anyhow::Result<(bool, Vec<SessionKey>)> {
        let (mut sessions, was_stopped): (Vec<Row>, _) = if let Some(name) = name {
            let session: Row = self.journal.session_named(name)?;
            let projects = self.projects_above(session.workspace.as_ref())?;
            if let Some((root, _)) = projects.iter().find(|(_, project)| project.is_stopped) {
                bail!(
                    "all of {} is stopped; run `fusebox resume` there, with no session",
                    root.display()
                );
            }
            (vec![session], false)
        } else {
            let mut sessions = self.sessions_around(root)?;
            sessions.retain(|session| session.state.core.control.is_stopped());
            sessions.extend(self.journal.sessions_under(&root.to_string_lossy())?);
            (sessions, self.resume_project(root)?)
        };
        sessions.retain(|session| session.state.core.control.halt.is_some());
        sessions.iter().try_for_each(|session| self.resume_session(&session.key, None))?;
        Ok((was_stopped, sessions.into_iter().map(|session| session.key).collect()))
    }

    pub(crate) fn resume_session(&self, key: &SessionKey, by: Option<&str>) -> anyhow::Result<()> {
        self.change_session(key, |session| {
            if session.state.server_has_halted {
                forward(session, &["sessions", &key.name, "resume"])?;
            }
            let core = &mut session.state.core;
            if core
                .control
                .halt
                .take()
                .is_some_and(|halt| halt.cause == super::HaltCause::Unverified)
            {
                core.unverified = None;
            }
            session.state.is_resuming = true;
            session.state.is_halt_announced = false;
            Ok(Record::Resume { project: None, by: by.map(str::to_owned) })
        })
    }

    /// With `agent`, only in that agent's sessions.
    pub(crate) fn approve(
        &self,
        code: &str,
        agent: Option<&str>,
        by: Option<&str>,
    ) -> anyhow::Result<(SessionKey, Vec<Finding>)> {
        let code = code.trim().to_ascii_lowercase();
        let unknown = || UnknownCode(code.clone());
        let waits = |session: &Row| {
            agent.is_none_or(|agent| agent == session.key.agent)
                && session.state.core.control.requests.iter().any(|request| request.code == code)
        };
        let key = self
            .journal
            .sessions_mentioning(&code)?
            .into_iter()
            .filter(waits)
            .min_by_key(|session| session.key.is_served())
            .with_context(unknown)?
            .key;
        let mut approved = Vec::new();
        self.change_session(&key, |session| {
            forward(session, &["approvals", &code])?;
            let Request { code, findings, .. } =
                session.state.core.control.approve(&code).with_context(unknown)?;
            approved.clone_from(&findings);
            Ok(Record::Approval { code, findings, in_client: false, by: by.map(str::to_owned) })
        })?;
        Ok((key, approved))
    }

    pub(crate) fn switch_off(&self, root: &Path, until: Timestamp) -> anyhow::Result<()> {
        self.change_project(root, &Record::Off { project: root.to_owned(), until }, |project| {
            project.off_until = Some(until)
        })
    }

    pub(crate) fn switch_on(&self, root: &Path) -> anyhow::Result<()> {
        for (root, _) in
            self.projects_above(root)?.iter().filter(|(_, project)| project.off_until.is_some())
        {
            self.change_project(root, &Record::On { project: root.clone() }, |project| {
                project.off_until = None
            })?;
        }
        Ok(())
    }

    pub(crate) fn note_unhooked(&self, settings: PathBuf) -> anyhow::Result<()> {
        self.journal.write(|commit| commit.append(&Record::Unhook { settings }))
    }

    /// Removes the sessions that have been idle since then, and returns how many there were.
    pub(crate) fn prune(&self, idle_since: Timestamp) -> anyhow::Result<usize> {
        let idle = self.journal.sessions_idle_since::<serde::de::IgnoredAny>(idle_since)?;
        let mut removed = 0;
        for session in &idle {
            removed += usize::from(self.journal.remove(&session.key, idle_since)?);
        }
        if removed > 0 {
            self.journal.shrink()?;
        }
        Ok(removed)
    }

    /// Runs `probe` while a halted session of this name exists, and then removes it.
    pub(crate) fn with_stopped_session<T>(
        &self,
        key: &SessionKey,
        workspace: &Path,
        probe: impl FnOnce() -> T,
    ) -> anyhow::Result<T> {
        let mut session = Row::new(key.clone(), workspace, Timestamp::now());
        (session.state.core.control.halt, session.state.is_halt_announced) = (
            Some(Halt::new(super::HaltCause::Stopped, format!("this is a test ({})", key.name))),
            true,
        );
        let lease = self.journal.lease(key)?;
        self.journal.write(|commit| {
            commit.save_session(
                &mut session,
                &lease,
                Timestamp::now(),
                &[Record::Stop { project: None, by: None }],
            )
        })?;
        drop(lease);
        let outcome = probe();
        self.journal.remove(key, Timestamp::MAX).map(|_| outcome)
    }

    fn change_project(
        &self,
        root: &Path,
        record: &Record,
        change: impl FnOnce(&mut Project),
    ) -> anyhow::Result<()> {
        self.journal.write(|commit| {
            commit.update_project(root, change)?;
            commit.append(record)
        })
    }

    fn change_session(
        &self,
        key: &SessionKey,
        change: impl FnOnce(&mut Row) -> anyhow::Result<Record>,
    ) -> anyhow::Result<()> {
        let lease = self.journal.lease(key)?;
        let mut session =
            self.journal.session(key)?.with_context(|| format!("the {key} is gone"))?;
        let record = change(&mut session)?;
        self.journal.write(|commit| {
            commit.save_session(&mut session, &lease, Timestamp::now(), &[record]).map(drop)
        })
    }
}

/// What loosens the guard has to be done where the session is decided.
fn forward(session: &Row, path: &[&str]) -> anyhow::Result<()> {
    session.state.server.iter().try_for_each(|server| Remote::for_operator(server)?.order(path))
}
