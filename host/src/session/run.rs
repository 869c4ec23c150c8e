//! A supervised run, as its supervisor and its agent's hooks share it through the journal.

use std::env;
use std::fs::{File, TryLockError};
use std::path::PathBuf;

use anyhow::Context;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::stored::Trusted;
use super::{Row, trust};
use crate::agents::Agent;
use crate::config::{Config, Home, Preset, Source};
use crate::files::private_folder;
use crate::journal::{Journal, SessionKey};

/// Names the run in the environment of its agent.
pub(crate) const VARIABLE: &str = "FUSEBOX_RUN";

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

/// `stated` is the run on the hook's command line.
pub(super) fn membership(
    journal: &Journal,
    agent: Agent,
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
            if run.wired == Some(agent) {
                Membership::Doubled
            } else {
                Membership::Member(key)
            }
        }
        _ => Membership::Outside,
    })
}
