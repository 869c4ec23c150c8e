//! Reduces a record to what may leave a machine whose organization collects no content.
//!
//! Each kind of record and event is rebuilt from the fields that are allowed, so that a new field
//! stays on the machine until it is added here.

use std::sync::Arc;

use fusebox_core::engine::{LedgerRead, sha256};
use fusebox_core::event::{
    Decision, Event, Finding, Kind, ModelReply, Notice, Plan, Prompt, ToolCall, ToolResult,
    Verification,
};
use serde::Serialize;
use serde_json::Value;

use crate::journal::{Link, SessionLifecycle};
use crate::store::Record;

#[derive(Serialize)]
struct Withheld<T> {
    #[serde(flatten)]
    link: Link<T>,
    /// The hash of the original, with which the chain can still be followed.
    withheld: String,
}

pub(super) fn withhold(body: &[u8]) -> anyhow::Result<String> {
    if serde_json::from_slice::<SessionLifecycle>(body).is_ok() {
        return Ok(String::from_utf8(body.to_vec())?);
    }
    let mut link: Link<Record> = serde_json::from_slice(body)?;
    match &mut link.record {
        Record::Decision { event, decision, reads, ledger, .. } => {
            (*event, *decision) = (Arc::new(reduce_event(event)), reduce_decision(decision));
            reads.clear();
            for reads in ledger.values_mut() {
                reads.retain(LedgerRead::is_spend);
            }
        }
        Record::Approval { findings, .. }
        | Record::Refusal { findings, .. }
        | Record::PermanentApprovals { findings }
        | Record::ApproveAlways { findings, .. }
        | Record::Revoke { findings, .. }
        | Record::Halt { findings, .. } => *findings = reduce_findings(findings),
        Record::Trust { trusted, .. } => *trusted = None,
        // An approver must see what they are asked about. The other records have no content.
        Record::Request { .. }
        | Record::Configuration { .. }
        | Record::Stop { .. }
        | Record::Resume { .. }
        | Record::Undo { .. }
        | Record::Off { .. }
        | Record::On { .. }
        | Record::Unhook { .. }
        | Record::Channel { .. }
        | Record::Collection { .. }
        | Record::Exceptions { .. }
        | Record::Answer { .. }
        | Record::GrantException { .. }
        | Record::RevokeException { .. }
        | Record::Enroll { .. }
        | Record::RevokeMachine { .. }
        | Record::Flag { .. } => return Ok(String::from_utf8(body.to_vec())?),
    }
    Ok(serde_json::to_string(&Withheld { link, withheld: sha256(body) })?)
}

fn reduce_event(event: &Event) -> Event {
    let kind = match &event.kind {
        Kind::SessionStart(_)
        | Kind::ModelRequest
        | Kind::Usage(_)
        | Kind::Compaction(_)
        | Kind::Interrupt
        | Kind::SessionEnd(_)
        | Kind::Resume => event.kind.clone(),
        Kind::Prompt(prompt) => Kind::Prompt(Prompt::new("", prompt.synthetic)),
        Kind::Goal(_) => Event::goal("", None).kind,
        Kind::ModelReply(reply) => {
            Kind::ModelReply(ModelReply::new("", reply.tool_calls, reply.usage.clone()))
        }
        Kind::ToolCall(call) => Kind::ToolCall(ToolCall::new(&call.id, &call.tool, Value::Null)),
        Kind::ToolResult(result) => {
            Kind::ToolResult(ToolResult::new(&result.id, result.outcome, ""))
        }
        Kind::CheckResult(check) => Event::check_result(check.runner, "", check.passed, "").kind,
        Kind::FinishAttempt(_) => Event::finish_attempt("").kind,
        Kind::Plan(_) => Kind::Plan(Plan::default()),
        Kind::Verification(found) => {
            let mut reduced = Verification::default();
            reduced.outcome = found.outcome;
            Kind::Verification(reduced)
        }
        _ => Event::files_changed(Vec::new()).kind,
    };
    let mut reduced = event.sibling(kind);
    reduced.context.clone_from(&event.context);
    reduced
}

fn reduce_decision(decision: &Decision) -> Decision {
    let reduce_notice = |notice: &Notice| {
        let mut notice = notice.clone();
        notice.message.clear();
        notice
    };
    Decision::enforcing(reduce_findings(decision.findings()))
        .merge(Decision::shadowing(reduce_findings(decision.shadow_findings())))
        .merge(Decision::notifying(decision.notices().iter().map(reduce_notice).collect()))
}

fn reduce_findings(findings: &[Finding]) -> Vec<Finding> {
    let reduce = |finding: &Finding| {
        let mut reduced = Finding::new(&finding.policy, &finding.rule, finding.action, "", "");
        (reduced.once, reduced.fault) = (finding.once, finding.fault);
        reduced
    };
    findings.iter().map(reduce).collect()
}
