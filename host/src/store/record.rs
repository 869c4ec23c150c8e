//! The entries of the journal's history.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use fusebox_core::engine::{Cost, FileReads, LedgerRead};
use fusebox_core::event::{Action, Decision, Event, Finding, is_default};
use fusebox_core::pipeline::{
    ApprovalRequest, Evaluation, Exception, Halt, HaltCause, Intervention,
};
use fusebox_core::settings::HaltEnds;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::machine::Flag;
use super::project::Trusted;
use crate::artifact::BundleVersion;
use crate::journal::SessionKey;
use crate::remote::upload::Choice;

/// One entry in a hash chain. On a server, `by` is the name of the operator's token.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "record", rename_all = "kebab-case")]
pub(crate) enum Record {
    /// An event as the policies saw it, and their decision before any approval was applied.
    Decision {
        event: Arc<Event>,
        #[serde(default, skip_serializing_if = "is_default")]
        decision: Decision,
        /// The resulting action, after approvals and any halt.
        #[serde(default, skip_serializing_if = "is_default")]
        action: Option<Action>,
        #[serde(default, skip_serializing_if = "is_default")]
        costs: BTreeMap<String, Cost>,
        #[serde(default, skip_serializing_if = "is_default")]
        reads: BTreeMap<String, FileReads>,
        #[serde(default, skip_serializing_if = "is_default")]
        ledger: BTreeMap<String, Vec<LedgerRead>>,
    },
    /// The decisions that follow were made with this configuration.
    Configuration { digest: String },
    /// The user approved these findings, at the client's prompt or with the code.
    Approval {
        code: String,
        findings: Vec<Finding>,
        in_client: bool,
        #[serde(default, skip_serializing_if = "is_default")]
        by: Option<String>,
        /// The call that the client was still asking about.
        #[serde(default, skip_serializing_if = "is_default")]
        prompted_call: Option<String>,
    },
    /// The user refused these findings, at the client's prompt or in the dashboard.
    Refusal {
        code: String,
        findings: Vec<Finding>,
        in_client: bool,
        #[serde(default, skip_serializing_if = "is_default")]
        by: Option<String>,
    },
    /// From here on, the session has these permanent approvals of its project.
    PermanentApprovals { findings: Vec<Finding> },
    /// The user approved these findings for every session of a project.
    ApproveAlways { project: PathBuf, findings: Vec<Finding> },
    /// The user revoked permanent approvals.
    Revoke { project: PathBuf, findings: Vec<Finding> },
    /// The supervisor halted a run for a reason that does not come from a policy.
    Halt {
        findings: Vec<Finding>,
        /// Version 0.1.0 did not record this.
        cause: Option<HaltCause>,
    },
    /// The user stopped a session, or a whole project.
    Stop {
        project: Option<PathBuf>,
        #[serde(default, skip_serializing_if = "is_default")]
        by: Option<String>,
    },
    /// The user resumed a session, or a whole project.
    Resume {
        project: Option<PathBuf>,
        #[serde(default, skip_serializing_if = "is_default")]
        by: Option<String>,
    },
    /// The user returned `files` files to their state at a checkpoint.
    Undo { checkpoint: String, files: usize },
    /// The user trusted a project's configuration, or its absence.
    Trust { project: PathBuf, trusted: Option<Trusted> },
    /// The user suspended Fusebox in a project.
    Off {
        project: PathBuf,
        until: Timestamp,
        #[serde(default, skip_serializing_if = "is_default")]
        reason: Option<String>,
        /// Whether the required policies stay in force.
        #[serde(default, skip_serializing_if = "is_default")]
        partial: bool,
    },
    /// The user ended a suspension.
    On { project: PathBuf },
    /// The hooks were removed from a client's settings.
    Unhook { settings: PathBuf },
    /// The machine took up another version from its channel.
    Channel {
        channel: String,
        bundle: BundleVersion,
        shadow: Option<BundleVersion>,
        #[serde(rename = "rollback")]
        is_rollback: bool,
    },
    /// The machine began to upload a journal that had no record yet.
    Collection { server: String },
    /// A question was sent to the organization's approvers.
    Request { code: String, findings: Vec<Finding>, call: Option<String> },
    /// From here on, the session has these exceptions.
    Exceptions { exceptions: Vec<Exception> },
    /// An approver answered a question from a machine.
    Answer { session: SessionKey, code: String, choice: Choice, by: Option<String> },
    /// An approver granted an exception.
    GrantException { exception: Exception },
    /// An approver ended an exception early.
    RevokeException { id: String, by: Option<String> },
    /// An administrator gave a machine a new token.
    Enroll { machine: String, owner: Option<String>, by: Option<String> },
    /// An administrator revoked a machine's token.
    RevokeMachine { machine: String, by: Option<String> },
    /// The server found that an uploaded journal is not complete.
    Flag { source: String, flag: Flag },
}

impl Record {
    pub(crate) fn approval(request: ApprovalRequest, in_client: bool, by: Option<&str>) -> Self {
        let prompted_call = request.prompted_call().map(str::to_owned);
        let ApprovalRequest { code, findings, .. } = request;
        Self::Approval { code, findings, in_client, by: by.map(str::to_owned), prompted_call }
    }

    /// Like [`Self::approval`] with a code, but even a destructive command is approved for the session.
    pub(crate) fn approval_for_session(mut request: ApprovalRequest, by: Option<&str>) -> Self {
        request.findings = request.findings.into_iter().map(Finding::for_session).collect();
        Self::approval(request, false, by)
    }

    pub(crate) fn refusal(request: ApprovalRequest, in_client: bool, by: Option<&str>) -> Self {
        let ApprovalRequest { code, findings, .. } = request;
        Self::Refusal { code, findings, in_client, by: by.map(str::to_owned) }
    }

    /// Returns the record of an answer that was given with the code.
    pub(crate) fn answer(request: ApprovalRequest, choice: Choice, by: Option<&str>) -> Self {
        match choice {
            Choice::Approve => Self::approval(request, false, by),
            Choice::ApproveForSession => Self::approval_for_session(request, by),
            Choice::Refuse => Self::refusal(request, false, by),
        }
    }

    /// Returns the code of the question that an approval or a refusal answers.
    pub(crate) fn answered_code(&self) -> Option<&str> {
        match self {
            Self::Approval { code, .. } | Self::Refusal { code, .. } => Some(code),
            _ => None,
        }
    }

    /// Returns the findings that an approval or a refusal is about.
    pub(crate) fn findings(&self) -> &[Finding] {
        match self {
            Self::Approval { findings, .. } | Self::Refusal { findings, .. } => findings,
            _ => &[],
        }
    }

    /// Returns the change that this record makes to its session, unless it is a decision.
    ///
    /// Live sessions, replays and audits all apply a record through this function.
    pub(crate) fn intervention(&self) -> Option<Intervention> {
        Some(match self {
            Self::Stop { .. } => Intervention::Stop,
            Self::Halt { findings, cause } => {
                Intervention::Halt(Halt::from_parts(findings.clone(), HaltEnds::Resume, *cause))
            }
            Self::Resume { .. } => Intervention::Resume,
            Self::Approval { findings, in_client: true, .. } => {
                Intervention::ApprovedInClient(findings.clone())
            }
            Self::Approval { findings, prompted_call: Some(call), .. } => {
                Intervention::ApproveDuringPrompt(findings.clone(), call.clone())
            }
            Self::Approval { findings, .. } => Intervention::Approve(findings.clone()),
            // A client's prompt is about one call, and the client asks again about the next.
            Self::Refusal { findings, in_client: false, .. } => {
                Intervention::Refuse(findings.clone())
            }
            Self::PermanentApprovals { findings } => {
                Intervention::SetPermanentApprovals(findings.clone())
            }
            Self::Exceptions { exceptions } => Intervention::SetExceptions(exceptions.clone()),
            _ => return None,
        })
    }
}

impl From<&Evaluation> for Record {
    fn from(Evaluation { event, verdict, action, .. }: &Evaluation) -> Self {
        Self::Decision {
            event: Arc::clone(event),
            decision: verdict.decision.clone(),
            action: *action,
            costs: verdict.costs.clone(),
            reads: verdict.reads.clone(),
            ledger: verdict.ledger.clone(),
        }
    }
}
