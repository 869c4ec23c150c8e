//! What the journal holds, as JSON. `docs/journal.md` describes it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use super::guard::State;
use super::outbox::Outbox;
use super::run::Run;
use super::watcher::Watching;
use super::{Guard, Judged};
use crate::agents::hook::Cursors;
use crate::engine::{Cost, Grants, Limits, Mode, Policy, Readings};
use crate::event::{Action, Decision, Event, Finding, is_default};
use crate::journal::SessionRow;

pub(crate) type Row = SessionRow<Stored>;

/// A live session between two hooks.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Stored {
    pub(crate) core: State,
    /// The digest of the configuration that judged last.
    pub(crate) configuration: String,
    /// A person has lifted a halt, and the policies have yet to be told.
    pub(super) is_resuming: bool,
    /// A person has been told of the halt that stands.
    pub(super) is_halt_announced: bool,
    pub(super) outbox: Outbox,
    pub(super) cursors: Cursors,
    pub(super) watching: Watching,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) run: Option<Run>,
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
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Trusted {
    pub(crate) text: String,
    /// The digest of each component, by its `source`.
    pub(crate) components: BTreeMap<String, String>,
    /// The size and time of each, which spare a hook reading it to see whether it has changed.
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
    },
    /// A supervisor ended the run, for a reason that is no policy's.
    Halt {
        findings: Vec<Finding>,
    },
    Stop {
        project: Option<PathBuf>,
    },
    Resume {
        project: Option<PathBuf>,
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
    Prune {
        sessions: usize,
        idle_since: Timestamp,
    },
}

impl From<&Judged> for Record {
    fn from(Judged { event, verdict, .. }: &Judged) -> Self {
        Self::Decision {
            event: Arc::clone(event),
            decision: verdict.decision.clone(),
            costs: verdict.costs.clone(),
            reads: verdict.reads.clone(),
        }
    }
}

/// The components and settings that judge.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Judges {
    host: String,
    pub(crate) policies: BTreeMap<String, Judge>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Judge {
    version: String,
    pub(crate) summary: String,
    pub(crate) judges_calls: bool,
    sha256: String,
    pub(crate) mode: Mode,
    on_fault: Action,
    limits: Limits,
    grants: Grants,
    /// As the policy is given them.
    pub(crate) settings: Map<String, Value>,
    /// What it says that it assumes for the others.
    defaults: Map<String, Value>,
}

impl Judge {
    pub(crate) fn setting(&self, key: &str) -> Option<&Value> {
        self.settings.get(key).or_else(|| self.defaults.get(key))
    }
}

impl Judges {
    pub(crate) fn of(guard: &Guard) -> Self {
        let judge = |policy: &Policy| {
            let (spec, description) = (policy.spec(), policy.description());
            let judge = Judge {
                version: description.version.clone(),
                summary: description.summary.clone(),
                judges_calls: description.events.iter().any(|kind| kind == "tool-call"),
                sha256: spec.wasm.digest.clone(),
                mode: spec.mode,
                on_fault: spec.on_fault,
                limits: spec.limits,
                grants: spec.grants.clone(),
                settings: serde_json::from_str(&spec.settings).unwrap_or_default(),
                defaults: description.defaults(),
            };
            (spec.name.clone(), judge)
        };
        Self {
            host: env!("CARGO_PKG_VERSION").to_owned(),
            policies: guard.engine.policies().iter().map(judge).collect(),
        }
    }

    /// Names what [`Self::of`] would give, at a cost that every hook can pay.
    pub(super) fn digest(guard: &Guard) -> String {
        let specs: Vec<_> = guard.engine.policies().iter().map(Policy::spec).collect();
        hex::encode(Sha256::digest(format!("{} {specs:?}", env!("CARGO_PKG_VERSION"))))
    }
}
