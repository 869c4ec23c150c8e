//! A supervised run, as its supervisor and its agent's hooks share it through the journal.

use std::env;
use std::fs::{File, TryLockError};
use std::path::PathBuf;

use anyhow::Context;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::stored::Trusted;
use super::{Row, trust};
use crate::agents::{Agent, Process};
use crate::config::{Config, Home, Preset, Source};
use crate::files::private_folder;
use crate::journal::{Journal, SessionKey};

/// Names the run in the environment of its agent.
pub(crate) const VARIABLE: &str = "FUSEBOX_RUN";
const MAX_WIRED_CLIENTS: usize = 32;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Run {
    pub(crate) goal: String,
    pub(crate) task_id: Option<String>,
    pub(crate) check: String,
    pub(crate) agent: Vec<String>,
    /// Where the agent and the check run.
    pub(crate) folder: PathBuf,
    pub(crate) state_file: PathBuf,
    pub(crate) round_timeout: SignedDuration,
    /// The client whose hooks are wired for this run.
    pub(crate) wired: Option<Agent>,
    pub(crate) configuration_path: PathBuf,
    /// A copy, because the agent can write to the file.
    pub(crate) configuration: Trusted,
    #[serde(flatten)]
    pub(crate) progress: Progress,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Progress {
    /// How many rounds have begun.
    pub(crate) round: u32,
    pub(crate) phase: Phase,
    pub(crate) consecutive_failures: u32,
    /// Of the supervisor's last check.
    pub(crate) last_passed: Option<bool>,
    /// The last hook of this round.
    pub(crate) heard: Option<Heard>,
    /// The clients that have run one of this run's hooks, most recent last.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) wired_clients: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Phase {
    #[default]
    Between,
    /// The agent has been started, and what changes on disk is its doing.
    Working,
    /// The agent is gone, and the round's check has yet to run.
    Unchecked,
    /// The check is green and the boundaries are intact.
    Passed,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Heard {
    pub(crate) at: Timestamp,
    pub(crate) transcript: Option<PathBuf>,
}

/// How a hook stands to a run.
pub(super) enum Membership {
    Outside,
    Member(SessionKey),
    /// It comes from the user's own settings, and the run's hook answers the same event.
    Doubled,
}

impl Run {
    pub(crate) fn key(id: &str) -> SessionKey {
        SessionKey { agent: "run".to_owned(), name: id.to_owned() }
    }

    pub(crate) fn config(&self, home: &Home) -> anyhow::Result<Config> {
        let source = Source {
            path: self.configuration_path.clone(),
            text: self.configuration.text.clone(),
            default_preset: Preset::Strict,
        };
        Ok(Config {
            check: Some(self.check.clone()),
            ..trust::restore(home, source, &self.configuration)?
        })
    }

    /// The sole right to supervise a run, unless another process has it.
    pub(crate) fn claim(journal: &Journal, key: &SessionKey) -> anyhow::Result<Option<File>> {
        let folder = journal.folder_of(key);
        let claim = || {
            private_folder(&folder)?;
            let file = File::create(folder.join("supervisor"))?;
            match file.try_lock() {
                Ok(()) => Ok(Some(file)),
                Err(TryLockError::WouldBlock) => Ok(None),
                Err(TryLockError::Error(error)) => Err(error),
            }
        };
        claim().with_context(|| format!("cannot lock {}", folder.display()))
    }
}

/// The option that names a run on the command line of its hooks.
pub(crate) fn hook_option(id: &str) -> String {
    format!(" --run {id}")
}

/// The client that ran a hook.
pub(super) struct Caller<'a> {
    pub(super) process: Option<&'a Process>,
    pub(super) session_id: &'a str,
}

impl Caller<'_> {
    fn identity(&self) -> String {
        self.process.map_or_else(|| self.session_id.to_owned(), Process::identity)
    }

    /// Records that this client runs the run's own hooks.
    pub(super) fn register(&self, progress: &mut Progress) {
        let (identity, clients) = (self.identity(), &mut progress.wired_clients);
        clients.retain(|client| *client != identity);
        clients.push(identity);
        clients.drain(..clients.len().saturating_sub(MAX_WIRED_CLIENTS));
    }

    /// A client that the agent starts inherits the run's environment, but not the hooks on the
    /// agent's command line.
    fn has_hooks_of(&self, run: &Run, id: &str) -> bool {
        run.progress.wired_clients.contains(&self.identity())
            || self.process.is_some_and(|process| process.has_hooks_with(&hook_option(id)))
    }
}

/// `stated` is the run on the hook's command line.
pub(super) fn membership(
    journal: &Journal,
    caller: &Caller,
    stated: Option<&str>,
) -> anyhow::Result<Membership> {
    if let Some(id) = stated {
        return Ok(Membership::Member(Run::key(id)));
    }
    let Ok(key) = env::var(VARIABLE).map(|id| Run::key(&id)) else {
        return Ok(Membership::Outside);
    };
    Ok(match journal.session(&key)?.and_then(|session: Row| session.state.run) {
        // The variable may be left over, as in a terminal multiplexer that the agent started.
        Some(run) if Run::claim(journal, &key)?.is_none() => {
            if caller.has_hooks_of(&run, &key.name) {
                Membership::Doubled
            } else {
                Membership::Member(key)
            }
        }
        _ => Membership::Outside,
    })
}
