//! The messages with which a machine uploads its journal. `serve/openapi.json` describes them.

use fusebox_core::pipeline::Exception;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::journal::{SessionKey, TeamSpend};

/// The limit for one upload, and for one blob.
pub(crate) const MAX_UPLOAD_BYTES: usize = 64 << 20;

/// The records of one journal that come after one position, up to another.
#[derive(Serialize, Deserialize)]
pub(crate) struct Upload {
    pub(crate) journal: String,
    pub(crate) status: MachineStatus,
    pub(crate) after: i64,
    pub(crate) last: i64,
    pub(crate) chains: Vec<UploadedChain>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct UploadedChain {
    /// `None` for the journal's own chain.
    pub(crate) session: Option<SessionKey>,
    /// The exact text of each record, in order.
    pub(crate) records: Vec<Box<RawValue>>,
    /// The digests of the configurations and components that the session uses.
    #[serde(default)]
    pub(crate) blobs: Vec<String>,
}

/// What a machine says about itself.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct MachineStatus {
    pub(crate) hostname: String,
    pub(crate) account: String,
    /// The version of Fusebox.
    pub(crate) fusebox: String,
    pub(crate) channel: Option<String>,
    /// The version of the bundle that is in force.
    pub(crate) version: Option<String>,
    pub(crate) digest: Option<String>,
    /// The version that runs in shadow mode.
    pub(crate) shadow: Option<String>,
    pub(crate) refreshed: Option<Timestamp>,
    /// Why the latest refresh failed.
    pub(crate) problem: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct UploadReply {
    /// The position up to which the server has the journal. The machine continues from there.
    pub(crate) position: i64,
    /// If there are any, nothing was stored. The machine must send these, and then the upload again.
    pub(crate) missing_blobs: Vec<String>,
    pub(crate) team_spend: Vec<TeamSpend>,
    pub(crate) exceptions: Vec<Exception>,
    pub(crate) answers: Vec<Answer>,
    /// When the latest question that still has no answer was asked.
    pub(crate) waiting_since: Option<Timestamp>,
}

/// An approver's answer to a question from a machine.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Answer {
    /// The session's key on its machine.
    pub(crate) session: SessionKey,
    pub(crate) code: String,
    pub(crate) choice: Choice,
    pub(crate) by: Option<String>,
}

fusebox_core::string_enum! {
    /// What an approver has decided.
    pub(crate) enum Choice {
        /// One use for a destructive command, and the session for anything else.
        Approve = "approve",
        /// Approved for the rest of the session.
        ApproveForSession = "approve-for-session",
        /// Refused.
        Refuse = "refuse",
    }
}
