//! The state of a supervised run, which the supervisor and the agent's hooks share.

use std::collections::VecDeque;
use std::fs::{File, TryLockError};
use std::path::PathBuf;

use anyhow::Context;
use fusebox_core::event::is_default;
use fusebox_core::files::create_private_dir;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::project::Trusted;
use crate::agents::Agent;
use crate::journal::{Journal, SessionKey};

/// The environment variable that tells the agent's processes the id of their run.
pub(crate) const VARIABLE: &str = "FUSEBOX_RUN";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Run {
    pub(crate) goal: String,
    pub(crate) task_id: Option<String>,
    pub(crate) check: String,
    pub(crate) agent: Vec<String>,
    /// The directory in which the agent and the check run.
    #[serde(rename = "folder")]
    pub(crate) directory: PathBuf,
    pub(crate) state_file: PathBuf,
    pub(crate) round_timeout: SignedDuration,
    /// Whether a passing check ends the run only after the agent has finished a round.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) from_green: bool,
    /// The client that is given hooks for this run, if the agent is a known client.
    #[serde(rename = "wired")]
    pub(crate) client: Option<Agent>,
    pub(crate) configuration_path: PathBuf,
    /// A copy of the configuration, because the agent can write to the file.
    pub(crate) configuration: Trusted,
    /// Whether that configuration is layered over the user's own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) has_user_layer: bool,
    #[serde(flatten)]
    pub(crate) progress: Progress,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Progress {
    /// The number of rounds that have begun.
    pub(crate) round: u32,
    pub(crate) phase: Phase,
    pub(crate) consecutive_failures: u32,
    /// Whether the supervisor's last check passed.
    pub(crate) last_passed: Option<bool>,
    /// Whether the agent exited by itself, and successfully, in the last round.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) has_agent_finished: bool,
    /// The number of rounds in a row in which the check passed, but the agent did not finish.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) unfinished_rounds: u32,
    #[serde(rename = "heard")]
    pub(crate) last_hook: Option<LastHook>,
    /// The client processes that have run one of this run's own hooks, oldest first.
    #[serde(skip_serializing_if = "VecDeque::is_empty")]
    pub(crate) hooked_clients: VecDeque<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Phase {
    /// No round is in progress.
    #[default]
    Between,
    /// The agent is running, and every change on disk is attributed to it.
    Working,
    /// The agent has exited, and the round's check has not run yet.
    Unchecked,
    /// The check passed, and the boundaries are intact.
    Passed,
}

/// The most recent hook of the current round.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct LastHook {
    pub(crate) at: Timestamp,
    pub(crate) transcript: Option<PathBuf>,
}

impl Run {
    pub(crate) fn key(id: &str) -> SessionKey {
        SessionKey { agent: "run".to_owned(), name: id.to_owned() }
    }

    /// Returns the option that names a run on the command line of its hooks.
    pub(crate) fn hook_option(id: &str) -> String {
        format!(" --run {id}")
    }

    /// Takes the lock that a supervisor holds. Returns `None` if another process holds it.
    pub(crate) fn try_lock(journal: &Journal, key: &SessionKey) -> anyhow::Result<Option<File>> {
        let directory = journal.session_dir(key);
        let try_lock = || {
            create_private_dir(&directory)?;
            let file = File::create(directory.join("supervisor"))?;
            match file.try_lock() {
                Ok(()) => Ok(Some(file)),
                Err(TryLockError::WouldBlock) => Ok(None),
                Err(TryLockError::Error(error)) => Err(error),
            }
        };
        try_lock().with_context(|| format!("cannot lock {}", directory.display()))
    }
}
