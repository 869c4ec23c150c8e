//! The part of the checkpoints' state that the journal holds.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::commits::Head;
use super::settings::CheckpointSettings;
use crate::event::is_default;
use crate::facts::disk::store::FileNumber;

/// The names in JSON are part of the journal's format.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct CheckpointState {
    /// The settings that the saved files were selected with. `None` while nothing is being saved:
    /// before the first scan, after a failure, or if checkpoints are off.
    pub(in crate::facts::disk) settings: Option<CheckpointSettings>,
    pub(in crate::facts::disk) versions: FileNumber,
    /// The commit that has the content of the files that are not in the versions.
    pub(in crate::facts::disk) commit: Option<String>,
    /// The problem that the user has not been told about yet.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(in crate::facts::disk) problem: Option<String>,
    /// `None` outside a repository.
    pub(super) head: Option<Head>,
    pub(super) started: Option<Timestamp>,
    /// When saving last started again after it had stopped. The log lacks the changes before that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) restarted: Option<Timestamp>,
    /// The length of the log. Anything after it was written by a hook that did not commit.
    pub(super) log_bytes: u64,
    /// The position in the log where the current turn starts.
    pub(super) turn_position: u64,
    pub(super) turn_started: Option<Timestamp>,
    /// Whether the next scan has work to do even if no file has changed.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) has_pending_work: bool,
    /// Whether a check has passed and no file has changed since.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) is_green: bool,
    /// The size of the versions that have been replaced since old ones were last removed.
    pub(super) replaced_bytes: u64,
    pub(super) cleaned: Option<Timestamp>,
    /// Earlier checkpoints have expired.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) kept_since: Option<Timestamp>,
}

/// The prompt that started a turn. The names in JSON are part of the journal's format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Turn {
    pub(crate) started: Timestamp,
    pub(crate) prompt: String,
}

impl CheckpointState {
    /// Returns the settings that are in force, if files are being saved.
    pub fn settings(&self) -> Option<&CheckpointSettings> {
        self.settings.as_ref()
    }

    pub(in crate::facts::disk) fn is_empty(&self) -> bool {
        self.log_bytes == 0 && self.problem.is_none()
    }
}
