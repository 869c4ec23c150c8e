//! Collects a project's status. The field names are the keys of `fusebox status --json`.

use std::collections::BTreeMap;
use std::path::Path;

use fusebox_core::engine::Mode;
use fusebox_core::event::{Finding, Tokens, is_default};
use fusebox_core::pipeline::HaltCause;
use fusebox_core::settings::HaltEnds;
use jiff::Timestamp;
use serde::Serialize;

use crate::admin::{Admin, RECENT};
use crate::report::session::SessionOutcome;
use crate::store::{ConfigSnapshot, SessionRecord};
use crate::{config, trust};

#[derive(Serialize)]
pub(crate) struct Status {
    pub(super) project: String,
    pub(super) stopped: bool,
    pub(super) off_until: Option<Timestamp>,
    /// The reason why hooks do not use the project's `fusebox.toml`, if they do not.
    pub(super) untrusted: Option<String>,
    /// The sessions, starting with the most recent.
    pub(super) sessions: Vec<SessionStatus>,
    /// Whether the required policies stay in force while the guard is off.
    #[serde(skip)]
    pub(super) is_required_on: bool,
    #[serde(skip)]
    pub(super) now: Timestamp,
}

#[derive(Serialize)]
pub(crate) struct SessionStatus {
    pub(super) session: String,
    pub(super) agent: String,
    pub(super) updated: Timestamp,
    pub(super) halted: bool,
    pub(super) outcome: SessionOutcome,
    pub(super) halt_ends: Option<HaltEnds>,
    pub(super) halt_cause: Option<HaltCause>,
    pub(super) findings: Vec<Finding>,
    pub(super) tool_calls: u64,
    pub(super) steps: u64,
    pub(super) tokens: Tokens,
    pub(super) cost_usd: Option<f64>,
    pub(super) cost_is_estimate: bool,
    pub(super) budget: Option<Budget>,
    pub(super) pending_approvals: Vec<PendingApproval>,
    /// The number of findings of each rule in shadow mode.
    pub(super) shadow_counts: BTreeMap<String, u64>,
}

#[derive(Serialize)]
pub(super) struct Budget {
    pub(super) max_usd: f64,
    pub(super) per: String,
    pub(super) spent_usd: Option<f64>,
}

#[derive(Serialize)]
pub(super) struct PendingApproval {
    pub(super) code: String,
    pub(super) findings: Vec<Finding>,
    /// This is `false` once the user has declined, or has sent a prompt without approving.
    pub(super) waiting: bool,
    /// Whether only the organization's approvers can answer.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) needs_approver: bool,
}

/// Which sessions to show.
#[derive(Clone, Copy)]
pub(crate) enum Selection<'a> {
    Named(&'a str),
    /// The latest session, and any recent ones that are halted or waiting for approval.
    Current,
    All,
}

impl Status {
    pub(crate) fn collect(
        admin: &Admin,
        root: &Path,
        selection: Selection,
    ) -> anyhow::Result<Self> {
        let now = Timestamp::now();
        let (mut sessions, root): (Vec<SessionRecord>, _) = match selection {
            Selection::Named(name) => {
                let session: SessionRecord = admin.journal.require_session(name)?;
                let root = session.workspace.clone().into();
                (vec![session], root)
            }
            _ => (admin.journal.sessions_under(&root.to_string_lossy())?, root.to_owned()),
        };
        if matches!(selection, Selection::Current) && !sessions.is_empty() {
            let needs_attention = |session: &SessionRecord| {
                session.state.pipeline.halt().is_some()
                    || session.state.pipeline.pending_approvals().next().is_some()
            };
            let older = sessions.split_off(1);
            sessions.extend(older.into_iter().filter(|session| {
                now.duration_since(session.updated) < RECENT && needs_attention(session)
            }));
        }
        let projects = admin.projects_above(&root)?;
        let untrusted = match trust::active_settings(&admin.journal, &admin.home, &root, &projects)
        {
            Ok((_, untrusted)) => untrusted.map(|untrusted| untrusted.notice),
            Err(error) => Some(format!("{error:#}")),
        };
        let controls = config::organization().controls();
        Ok(Self {
            is_required_on: !controls.allow_off,
            project: root.display().to_string(),
            stopped: projects.iter().any(|(_, project)| project.is_stopped),
            off_until: projects
                .iter()
                .filter_map(|(_, project)| project.suspended_until(&controls, now))
                .max(),
            untrusted,
            sessions: sessions
                .into_iter()
                .map(|session| SessionStatus::new(session, admin))
                .collect::<anyhow::Result<_>>()?,
            now,
        })
    }

    /// Returns `true` if the project is stopped or the latest selected session is halted.
    pub(crate) fn is_halted(&self) -> bool {
        self.stopped || self.sessions.first().is_some_and(|session| session.halted)
    }
}

impl SessionStatus {
    pub(crate) fn new(session: SessionRecord, admin: &Admin) -> anyhow::Result<Self> {
        let snapshot: Option<ConfigSnapshot> =
            admin.journal.configuration(&session.state.configuration)?;
        let halt = admin.halt_of(&session)?;
        let (outcome, state) =
            (SessionOutcome::new(&session, halt.as_ref()), &session.state.pipeline);
        let budget = snapshot.as_ref().and_then(|snapshot| {
            let budget =
                snapshot.policies.get("budget").filter(|budget| budget.mode == Mode::Enforce)?;
            let per = budget.setting("per")?.as_str()?.to_owned();
            let spent = if per == "turn" { state.turn_usage() } else { state.usage() };
            let spent_usd = spent.cost_usd().or((spent.tokens().total() == 0).then_some(0.0));
            Some(Budget { max_usd: budget.setting("max_usd")?.as_f64()?, per, spent_usd })
        });
        Ok(Self {
            session: session.key.name,
            agent: session.key.agent,
            updated: session.updated,
            halted: halt.is_some(),
            outcome,
            // A supervised run has no user prompts, so only a resume can end its halt.
            halt_ends: halt
                .as_ref()
                .map(|halt| if session.state.run.is_some() { HaltEnds::Resume } else { halt.ends }),
            halt_cause: halt.as_ref().map(|halt| halt.cause),
            findings: halt.map(|halt| halt.findings).unwrap_or_default(),
            tool_calls: state.usage().tool_calls(),
            steps: state.usage().steps(),
            tokens: state.usage().tokens(),
            cost_usd: state.usage().cost_usd(),
            cost_is_estimate: state.usage().cost_is_estimate(),
            shadow_counts: state.shadow_counts().clone(),
            budget,
            pending_approvals: state
                .pending_approvals()
                .map(|request| PendingApproval {
                    code: request.code.clone(),
                    findings: request.findings.clone(),
                    waiting: request.is_waiting(),
                    needs_approver: session.state.needs_approver(&request.findings),
                })
                .collect(),
        })
    }
}
