//! The questions that are waiting for the user, and the approvals that the user has given.

use std::collections::{BTreeSet, VecDeque};

use serde::{Deserialize, Serialize};

use crate::event::{
    Action, Author, CallFacts, Change, Command, Decision, Event, Finding, Fingerprint, Outcome,
};
use crate::queue::push_bounded;
use crate::text::one_line;

const MAX_APPROVALS: usize = 500;
const MAX_REQUESTS: usize = 20;
const MAX_CONTEXT_CHARS: usize = 600;

/// A question about one tool call or finish that the user has not answered.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ApprovalRequest {
    /// A short code that identifies the question. The same question always gets the same code.
    pub code: String,
    /// The findings that need the user's approval.
    pub findings: Vec<Finding>,
    /// The id of the call, if the client is asking the user itself.
    prompted_call: Option<String>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Approval {
    policy: String,
    rule: String,
    target: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    context: Option<String>,
}

impl Approval {
    fn new(finding: &Finding) -> Self {
        let Finding { policy, rule, target, context, .. } = finding.clone();
        Self { policy, rule, target, context }
    }

    fn covers(&self, finding: &Finding) -> bool {
        (&self.target, &self.context, &self.rule, &self.policy)
            == (&finding.target, &finding.context, &finding.rule, &finding.policy)
    }
}

/// The names in JSON are part of the journal's format.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Approvals {
    requests: VecDeque<ApprovalRequest>,
    #[serde(rename = "approvals")]
    granted: VecDeque<Approval>,
}

impl Approvals {
    pub(super) fn pending(&self) -> impl Iterator<Item = &ApprovalRequest> {
        self.requests.iter()
    }

    /// Returns `true` if the finding is a question that the user has already approved.
    pub(super) fn covers(&self, finding: &Finding) -> bool {
        finding.action == Action::Ask
            && self.granted.iter().any(|approval| approval.covers(finding))
    }

    /// Marks the agent's change as approved for the policies that asked about its file.
    pub(super) fn credit(&self, change: &mut Change) {
        if change.author == Author::Agent {
            let is_target =
                |approval: &&Approval| approval.target.as_deref() == Some(change.path.short());
            let policies = self.granted.iter().filter(is_target).map(|approval| &approval.policy);
            change.approved_for = policies.cloned().collect();
            if !change.approved_for.is_empty() {
                change.author = Author::Approved;
            }
        }
    }

    pub(super) fn request(
        &mut self,
        session_name: &str,
        decision: &Decision,
        prompted_call: Option<String>,
    ) -> Option<String> {
        if decision.action() != Some(Action::Ask) {
            return None;
        }
        let findings: Vec<_> = decision.findings_with(Action::Ask).cloned().collect();
        let code = approval_code(session_name, &findings);
        self.requests.retain(|request| request.code != code);
        let request = ApprovalRequest { code: code.clone(), findings, prompted_call };
        push_bounded(&mut self.requests, request, MAX_REQUESTS);
        Some(code)
    }

    pub(super) fn grant(&mut self, findings: &[Finding]) {
        // One answer is always kept whole, or a question with many findings could never be settled.
        let limit = MAX_APPROVALS.max(self.granted.len()).max(findings.len());
        for finding in findings {
            push_bounded(&mut self.granted, Approval::new(finding), limit);
        }
        let mut requests = std::mem::take(&mut self.requests);
        requests.retain(|request| !request.findings.iter().all(|finding| self.covers(finding)));
        self.requests = requests;
    }

    pub(super) fn resolve_prompt(
        &mut self,
        call: &str,
        outcome: Outcome,
    ) -> Option<ApprovalRequest> {
        let mut requests = self.requests.iter_mut();
        let request = requests.find(|request| request.prompted_call.as_deref() == Some(call))?;
        request.prompted_call = None;
        matches!(outcome, Outcome::Succeeded | Outcome::Failed).then(|| request.clone())
    }

    pub(super) fn is_prompting_for(&self, call: &str) -> bool {
        self.requests.iter().any(|request| request.prompted_call.as_deref() == Some(call))
    }
}

/// Narrows a question about a tool call to what the user will be shown.
///
/// A finding without a target is about the whole call. A finding whose target starts with the name
/// of a program is about the commands that run it. Both get the context of those commands, because
/// the same command can reach another system from another directory or with other variables.
pub(super) fn with_scope(mut finding: Finding, event: &Event) -> Finding {
    if let Some(call) = event.call().filter(|_| finding.action == Action::Ask) {
        finding.context = shared_context(&commands_named(finding.target.as_deref(), call));
        finding.target.get_or_insert_with(|| format!("call {}", call.fingerprint));
    }
    finding
}

fn commands_named<'a>(target: Option<&str>, call: &'a CallFacts) -> Vec<&'a Command> {
    let commands = call.effects.commands.iter();
    let Some(target) = target else { return commands.collect() };
    let runs_program = |command: &&Command| {
        let rest = target.strip_prefix(&command.program);
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(' '))
    };
    let (exact, others): (Vec<_>, _) =
        commands.filter(runs_program).partition(|command| command.line() == target);
    if exact.is_empty() { others } else { exact }
}

fn shared_context(commands: &[&Command]) -> Option<String> {
    let contexts: BTreeSet<_> = commands.iter().map(|command| command.context.as_deref()).collect();
    contexts.iter().flatten().next()?;
    let phrases = contexts.iter().map(|context| context.unwrap_or("in the workspace root"));
    let whole = phrases.collect::<Vec<_>>().join("; ");
    let shown = one_line(&whole, MAX_CONTEXT_CHARS);
    Some(if shown == whole { shown } else { format!("{shown} {}", Fingerprint::of(whole)) })
}

/// Derives the code that approves these findings.
///
/// A hook and its server derive the code separately and may run different versions, so the hashed
/// text is a fixed format.
fn approval_code(session_name: &str, findings: &[Finding]) -> String {
    let quoted = |text: &str| serde_json::Value::from(text).to_string();
    let entry = |finding: &Finding| {
        let (policy, rule) = (quoted(&finding.policy), quoted(&finding.rule));
        let target = finding.target.as_deref().map(quoted);
        let target = target.map_or_else(|| "None".to_owned(), |target| format!("Some({target})"));
        let context = finding.context.as_deref().map(quoted).unwrap_or_default();
        format!("Approval {{ policy: {policy}, rule: {rule}, target: {target} }}{context}")
    };
    let entries: Vec<_> = findings.iter().map(entry).collect();
    let fingerprint = Fingerprint::of(format!("{session_name} [{}]", entries.join(", ")));
    format!("{:.8}", fingerprint.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn question(target: &str) -> Finding {
        let finding = Finding::new("irreversible", "push", Action::Ask, "", "");
        Finding { target: Some(target.to_owned()), ..finding }
    }

    #[test]
    fn code_equals_the_one_that_version_0_1_0_derives() {
        assert_eq!(approval_code("s1", &[question("git push --force")]), "1964a62a");
    }

    #[test]
    fn answer_with_more_findings_than_the_limit_is_kept_whole() {
        let findings: Vec<_> = (0..MAX_APPROVALS * 2).map(|n| question(&n.to_string())).collect();
        let mut approvals = Approvals::default();
        approvals.request("s1", &Decision::enforcing(findings.clone()), None);
        approvals.grant(&findings);
        assert!(findings.iter().all(|finding| approvals.covers(finding)));
        assert_eq!(approvals.pending().count(), 0);
    }
}
