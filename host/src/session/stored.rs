//! What the journal holds, as JSON. `docs/journal.md` describes it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Judged;
use super::guard::State;
use super::outbox::Outbox;
use super::run::{Phase, Run};
use super::watcher::Watching;
use crate::agents::hook::Cursors;
use crate::config::Server;
use crate::engine::{Cost, Readings};
use crate::event::{Action, Decision, Event, Finding, is_default};
use crate::journal::SessionRow;

pub(crate) type Row = SessionRow<Stored>;

/// A live session between two hooks.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent, and stored by name")]
pub(crate) struct Stored {
    pub(crate) core: State,
    /// The digest of the configuration that judged last.
    pub(crate) configuration: String,
    /// Tells more cheaply whether that is still the one.
    pub(super) configuration_stamp: String,
    /// A person has lifted a halt, and the policies have yet to be told.
    pub(super) is_resuming: bool,
    /// A person has been told of the halt that stands.
    pub(super) is_halt_announced: bool,
    pub(super) outbox: Outbox,
    pub(super) cursors: Cursors,
    pub(super) watching: Watching,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) run: Option<Run>,
    /// On an agent's machine: the server that decides, and what it last said.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) server: Option<Server>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) server_wants_check: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) server_has_halted: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) is_halt_the_servers: bool,
    /// How many events it has answered.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) postings: u64,
    /// On a server: the name of the token that opened it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) owner: Option<String>,
}

impl Stored {
    /// Whether it is a run whose check is green, with the boundaries intact.
    pub(crate) fn has_passed(&self) -> bool {
        self.run.as_ref().is_some_and(|run| run.progress.phase == Phase::Passed)
    }
}

/// What people have said about a folder.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Project {
    pub(crate) trusted: Option<Trusted>,
    pub(crate) is_stopped: bool,
    pub(crate) off_until: Option<Timestamp>,
}

/// A configuration as it was when a person trusted it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Trusted {
    pub(crate) text: String,
    /// The digest of each component, by its `source`.
    pub(crate) components: BTreeMap<String, String>,
    /// The digest of each bundle's contents, by its entry in `bundles`.
    pub(crate) bundles: BTreeMap<String, String>,
    /// The size and time of each file, which spare a hook reading it to see whether it has changed.
    pub(crate) stamps: BTreeMap<String, String>,
}

/// One row of the journal's history.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "record", rename_all = "kebab-case")]
pub(crate) enum Record {
    /// What the policies saw, and what they said, before any approval was applied.
    Decision {
        event: Arc<Event>,
        #[serde(default, skip_serializing_if = "is_default")]
        decision: Decision,
        /// What came of it, after approvals and under any standing halt.
        #[serde(default, skip_serializing_if = "is_default")]
        action: Option<Action>,
        #[serde(default, skip_serializing_if = "is_default")]
        costs: BTreeMap<String, Cost>,
        #[serde(default, skip_serializing_if = "is_default")]
        reads: BTreeMap<String, Readings>,
    },
    /// The decisions that follow were made with this configuration.
    Configuration {
        digest: String,
    },
    Approval {
        code: String,
        findings: Vec<Finding>,
        in_client: bool,
        #[serde(default, skip_serializing_if = "is_default")]
        by: Option<String>,
    },
    /// A supervisor ended the run, for a reason that is no policy's.
    Halt {
        findings: Vec<Finding>,
    },
    /// `by` names the operator's token, on a server.
    Stop {
        project: Option<PathBuf>,
        #[serde(default, skip_serializing_if = "is_default")]
        by: Option<String>,
    },
    Resume {
        project: Option<PathBuf>,
        #[serde(default, skip_serializing_if = "is_default")]
        by: Option<String>,
    },
    Trust {
        project: PathBuf,
        trusted: Option<Trusted>,
    },
    Off {
        project: PathBuf,
        until: Timestamp,
    },
    On {
        project: PathBuf,
    },
    /// Our hooks were taken out of a client's settings.
    Unhook {
        settings: PathBuf,
    },
}

impl From<&Judged> for Record {
    fn from(Judged { event, verdict, action, .. }: &Judged) -> Self {
        Self::Decision {
            event: Arc::clone(event),
            decision: verdict.decision.clone(),
            action: *action,
            costs: verdict.costs.clone(),
            reads: verdict.reads.clone(),
        }
    }
}
