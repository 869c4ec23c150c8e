//! What a person can do to a session from the dashboard.

use anyhow::{Context, ensure};
use fusebox_core::engine::sha256;
use fusebox_core::facts::disk::checkpoints::Plan;
use fusebox_core::text::cut_middle;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::admin::{Admin, CheckpointSelection, UndoOutcome};
use crate::remote::upload::Choice;
use crate::serve::inbox::Approver;
use crate::store::SessionRecord;

const MAX_DIFF_BYTES: usize = 200 << 10;

#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "kebab-case")]
pub(super) enum Action {
    Approve {
        code: String,
    },
    ApproveForSession {
        code: String,
    },
    Refuse {
        code: String,
    },
    Stop,
    Resume,
    /// Lists what an undo would change. This counts as an action, because checkpoints are not masked.
    PlanUndo {
        checkpoint: String,
    },
    /// Carries out the plan with this digest.
    Undo {
        checkpoint: String,
        plan: String,
    },
}

impl Action {
    pub(super) fn perform(
        &self,
        approver: &Approver,
        session: &SessionRecord,
        is_local: bool,
    ) -> anyhow::Result<Value> {
        let (admin, by, key) = (approver.admin, approver.caller.name.as_deref(), &session.key);
        let answer = |code, choice| approver.answer(code, choice, Some(key)).map(drop);
        let select = |checkpoint| {
            ensure!(
                is_local,
                "checkpoints stay on the agent's machine, so run `fusebox undo` there"
            );
            admin.select_checkpoint(session.workspace.as_ref(), Some(&key.name), Some(checkpoint))
        };
        match self {
            Self::Approve { code } => answer(code, Choice::Approve)?,
            Self::ApproveForSession { code } => answer(code, Choice::ApproveForSession)?,
            Self::Refuse { code } => answer(code, Choice::Refuse)?,
            Self::Stop => admin.stop_session(key, by)?,
            Self::Resume => {
                if !key.is_server_session() {
                    admin.ensure_project_is_not_stopped(session)?;
                }
                ensure!(session.state.pipeline.halt().is_some(), "the session is no longer halted");
                admin.resume_session(key, by)?;
            }
            Self::PlanUndo { checkpoint } => return describe_undo(&select(checkpoint)?),
            Self::Undo { checkpoint, plan } => return undo(admin, &select(checkpoint)?, plan),
        }
        Ok(json!({}))
    }
}

fn make_plan(
    CheckpointSelection { source, checkpoint }: &CheckpointSelection,
) -> std::io::Result<Plan> {
    source.history.plan(checkpoint, &[], false)
}

fn digest(plan: &Plan) -> String {
    sha256(format!("{plan:?}"))
}

fn describe_undo(selection: &CheckpointSelection) -> anyhow::Result<Value> {
    let plan = make_plan(selection).context("cannot compare the workspace with the checkpoint")?;
    let steps = plan.steps().into_iter().map(|step| {
        json!({"path": step.name, "verb": step.verb(), "reason": step.obstacle.map(|obstacle| obstacle.to_string())})
    });
    let mut diff = String::new();
    selection.source.history.diff(&selection.checkpoint, |file| {
        diff.push_str(file);
        cut_middle(&mut diff, MAX_DIFF_BYTES);
        Ok(())
    })?;
    Ok(json!({
        "plan": plan.changes_anything().then(|| digest(&plan)),
        "steps": steps.collect::<Vec<_>>(),
        "diff": diff,
        "remark": plan.moved_head.as_ref().map(ToString::to_string),
    }))
}

fn undo(admin: &Admin, selection: &CheckpointSelection, shown: &str) -> anyhow::Result<Value> {
    let plan = make_plan(selection)?;
    ensure!(
        digest(&plan) == shown,
        "the files have changed since they were listed, so nothing was restored"
    );
    let UndoOutcome { checkpoint, failures } =
        admin.undo(&selection.source, &plan, || make_plan(selection))?;
    let failures: Vec<_> =
        failures.iter().map(|(name, error)| format!("{name}: {error}")).collect();
    ensure!(failures.is_empty(), "cannot restore {}", failures.join("; "));
    Ok(json!({ "checkpoint": checkpoint }))
}
