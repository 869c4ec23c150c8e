//! The questions that are waiting for the user, and the approvals that the user has given.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::event::{
    Action, Author, Change, Decision, Event, Finding, Fingerprint, Kind, Outcome, is_default,
};
use crate::queue::push_bounded;

const MAX_APPROVALS: usize = 500;
const MAX_REQUESTS: usize = 20;
const MAX_ANSWERED: usize = 5;
const REFUSED_REMEDY: &str =
    "The user has refused this. Do not try it again, or do the same in another way.";

/// A question about one tool call or finish that the user has not approved.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ApprovalRequest {
    /// A short code that identifies the question. The same question always gets the same code.
    pub code: String,
    /// The findings that need the user's approval.
    pub findings: Vec<Finding>,
    /// The id of the call, if the client is asking the user itself.
    prompted_call: Option<String>,
    /// Whether the user has refused, or has sent a prompt without approving. The code still works if
    /// they change their mind.
    #[serde(default, skip_serializing_if = "is_default")]
    is_declined: bool,
}

impl ApprovalRequest {
    /// Returns `true` if the user has not answered in any way.
    pub fn is_waiting(&self) -> bool {
        !self.is_declined
    }

    /// Returns the id of the call, if the client is showing the question to the user.
    pub fn prompted_call(&self) -> Option<&str> {
        self.prompted_call.as_deref()
    }
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Approval {
    policy: String,
    rule: String,
    target: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    context: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    lifetime: Lifetime,
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Lifetime {
    #[default]
    Session,
    Once,
    /// For one use. The client is still asking about the call with this id, which uses it if it runs.
    Prompted(String),
    /// The call with this id is using the approval. If that call is refused, it can be used again.
    InUse(String),
    /// The approval has been used. It still explains the changes that its call made on disk.
    Used,
}

impl Approval {
    fn new(finding: &Finding, lifetime: Lifetime) -> Self {
        let Finding { policy, rule, target, context, .. } = finding.clone();
        Self { policy, rule, target, context, lifetime }
    }

    fn is_about(&self, finding: &Finding) -> bool {
        (&self.target, &self.context, &self.rule, &self.policy)
            == (&finding.target, &finding.context, &finding.rule, &finding.policy)
    }

    fn covers(&self, finding: &Finding, call: Option<&str>) -> bool {
        let is_available = match &self.lifetime {
            Lifetime::Session | Lifetime::Once | Lifetime::Prompted(_) => true,
            Lifetime::InUse(id) => !finding.once || call == Some(id),
            Lifetime::Used => !finding.once,
        };
        is_available && self.is_about(finding)
    }
}

/// The names in JSON are part of the journal's format.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Approvals {
    requests: VecDeque<ApprovalRequest>,
    #[serde(rename = "approvals")]
    granted: VecDeque<Approval>,
    /// The latest questions that were approved, which the user can still approve for longer.
    #[serde(skip_serializing_if = "VecDeque::is_empty")]
    answered: VecDeque<ApprovalRequest>,
    /// The project's permanent approvals.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    permanent: Vec<Approval>,
    /// What the user has refused since their last prompt.
    #[serde(skip_serializing_if = "VecDeque::is_empty")]
    refused: VecDeque<Approval>,
}

impl Approvals {
    pub(super) fn pending(&self) -> impl Iterator<Item = &ApprovalRequest> {
        self.requests.iter()
    }

    pub(super) fn answered(&self) -> impl Iterator<Item = &ApprovalRequest> {
        self.answered.iter()
    }

    /// Removes the questions that the user has approved, and uses up the approvals for one use.
    /// A question that the user has refused in this turn becomes a denial.
    pub(super) fn apply(&mut self, event: &Event, decision: Decision) -> Decision {
        if event.starts_turn() {
            self.refused.clear();
            self.requests.iter_mut().for_each(|request| request.is_declined = true);
        }
        let call = match &event.kind {
            Kind::ToolCall(call) => Some(call.id.as_str()),
            Kind::ToolResult(result) => {
                self.end_use(&result.id, result.outcome);
                None
            }
            _ => None,
        };
        decision.filter_map(|finding| {
            if finding.action == Action::Ask && self.refused.iter().any(|no| no.is_about(&finding))
            {
                return Some(Finding {
                    action: Action::Deny,
                    remedy: REFUSED_REMEDY.to_owned(),
                    ..finding
                });
            }
            let mut all = self.permanent.iter_mut().chain(&mut self.granted);
            let found = all
                .find(|approval| finding.action == Action::Ask && approval.covers(&finding, call));
            let Some(approval) = found else { return Some(finding) };
            if let Some(id) =
                call.filter(|_| matches!(approval.lifetime, Lifetime::Once | Lifetime::Prompted(_)))
            {
                approval.lifetime = Lifetime::InUse(id.to_owned());
            }
            None
        })
    }

    /// Uses up the approvals for one use, because a server keeps count of them.
    pub(super) fn leave_single_uses_to_server(&mut self) {
        for approval in
            self.granted.iter_mut().filter(|approval| approval.lifetime == Lifetime::Once)
        {
            approval.lifetime = Lifetime::Used;
        }
    }

    /// Replaces the permanent approvals, and returns whether they have changed.
    pub(super) fn set_permanent(&mut self, findings: &[Finding]) -> bool {
        let permanent: Vec<_> =
            findings.iter().map(|finding| Approval::new(finding, Lifetime::Session)).collect();
        let is_approved =
            |asked: &Finding| permanent.iter().any(|approval| approval.is_about(asked));
        self.requests.retain(|request| !request.findings.iter().all(is_approved));
        self.refused.retain(|no| !findings.iter().any(|finding| no.is_about(finding)));
        std::mem::replace(&mut self.permanent, permanent) != self.permanent
    }

    fn end_use(&mut self, call: &str, outcome: Outcome) {
        let has_run = matches!(outcome, Outcome::Succeeded | Outcome::Failed);
        for approval in &mut self.granted {
            if matches!(&approval.lifetime, Lifetime::Prompted(id) if id == call && has_run) {
                approval.lifetime = Lifetime::Used;
            } else if matches!(&approval.lifetime, Lifetime::InUse(id) if id == call) {
                approval.lifetime =
                    if outcome == Outcome::Denied { Lifetime::Once } else { Lifetime::Used };
            }
        }
    }

    /// Marks the agent's change as approved for the policies that asked about its file.
    pub(super) fn credit(&self, change: &mut Change) {
        if change.author == Author::Agent {
            let is_target =
                |approval: &&Approval| approval.target.as_deref() == Some(change.path.short());
            let all = self.granted.iter().chain(&self.permanent);
            let policies = all.filter(is_target).map(|approval| &approval.policy);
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
        let request =
            ApprovalRequest { code: code.clone(), findings, prompted_call, is_declined: false };
        push_bounded(&mut self.requests, request, MAX_REQUESTS);
        Some(code)
    }

    /// `has_run` says whether the call that the findings are about has already run.
    pub(super) fn grant(&mut self, findings: &[Finding], has_run: bool) {
        // One answer is always kept whole, or a question with many findings could never be settled.
        let limit = MAX_APPROVALS.max(self.granted.len()).max(findings.len());
        for finding in findings {
            let lifetime = match (finding.once, has_run) {
                (false, _) => Lifetime::Session,
                (true, false) => Lifetime::Once,
                (true, true) => Lifetime::Used,
            };
            self.refused.retain(|no| !no.is_about(finding));
            // Approving twice does not allow two uses.
            self.granted.retain(|old| old.lifetime == Lifetime::Session || !old.is_about(finding));
            push_bounded(&mut self.granted, Approval::new(finding, lifetime), limit);
        }
        let is_settled = |asked: &Finding| {
            let is_about = |approval: &Approval| approval.is_about(asked);
            self.granted.iter().rev().take(findings.len()).any(is_about)
                || self.granted.iter().any(|approval| approval.covers(asked, None))
        };
        let requests = std::mem::take(&mut self.requests).into_iter();
        let (settled, waiting): (VecDeque<_>, _) =
            requests.partition(|request| request.findings.iter().all(is_settled));
        self.requests = waiting;
        for request in settled {
            self.answered.retain(|earlier| earlier.code != request.code);
            push_bounded(&mut self.answered, request, MAX_ANSWERED);
        }
    }

    pub(super) fn grant_during_prompt(&mut self, findings: &[Finding], call: &str) {
        self.grant(findings, false);
        for approval in self.granted.iter_mut().rev().take(findings.len()) {
            if approval.lifetime == Lifetime::Once {
                approval.lifetime = Lifetime::Prompted(call.to_owned());
            }
        }
    }

    pub(super) fn refuse(&mut self, findings: &[Finding]) {
        let limit = MAX_APPROVALS.max(findings.len());
        for finding in findings {
            push_bounded(&mut self.refused, Approval::new(finding, Lifetime::Session), limit);
        }
        let is_refused = |asked: &Finding| self.refused.iter().any(|no| no.is_about(asked));
        for request in &mut self.requests {
            request.is_declined |= request.findings.iter().any(is_refused);
        }
    }

    pub(super) fn close_prompt(&mut self, call: &str) -> Option<ApprovalRequest> {
        let mut requests = self.requests.iter_mut();
        let request = requests.find(|request| request.prompted_call.as_deref() == Some(call))?;
        (request.prompted_call, request.is_declined) = (None, true);
        Some(request.clone())
    }

    pub(super) fn is_prompting_for(&self, call: &str) -> bool {
        self.requests.iter().any(|request| request.prompted_call.as_deref() == Some(call))
    }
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
        approvals.grant(&findings, false);
        let left = approvals.apply(&Event::shell("1", "git push"), Decision::enforcing(findings));
        assert_eq!(left.findings(), []);
        assert_eq!(approvals.pending().count(), 0);
    }
}
