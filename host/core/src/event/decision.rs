//! Findings, and the decision that merges them.

use serde::{Deserialize, Serialize};

use super::is_default;

crate::string_enum! {
    /// What to do about a finding. The variants are ordered from weakest to strongest.
    pub enum Action {
        /// Continue, and add the remedy to the agent's context.
        Steer = "steer",
        /// Ask the user whether to continue.
        Ask = "ask",
        /// Refuse this tool call. For a finish attempt, tell the agent that the work is not done.
        Deny = "deny",
        /// End the run, and leave the workspace as it is for review.
        Halt = "halt",
    }
}

crate::string_enum! {
    /// The reason why a policy failed to evaluate an event.
    #[non_exhaustive]
    pub enum FaultKind {
        /// The policy ran out of fuel.
        Fuel = "fuel",
        /// The policy requested too much memory.
        Memory = "memory",
        /// The policy overflowed its stack.
        Stack = "stack",
        /// The policy called the host too often, or requested too much data from it.
        HostCalls = "host-calls",
        /// The policy's findings were too large or malformed.
        Output = "output",
        /// The policy's state was too large.
        State = "state",
        /// The policy trapped or returned an error.
        Trap = "trap",
        /// The policy's compiled code could not be loaded.
        Load = "load",
    }
}

/// One policy's objection to one event.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    /// The policy's name in the configuration.
    pub policy: String,
    /// The name of the rule, or `fault` if the policy failed.
    pub rule: String,
    /// What to do about the finding.
    pub action: Action,
    /// A description of what the policy detected.
    pub message: String,
    /// One sentence that tells the agent what to do instead.
    pub remedy: String,
    /// The subject of the finding, such as a path.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
    /// Where and how the command runs, such as `in envs/prod`.
    ///
    /// The host sets this when a policy asks about a command. An approval applies only in this
    /// context.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context: Option<String>,
    /// Whether an approval is for one use unless the user says otherwise.
    ///
    /// The host sets this when a policy asks about a destructive command or a delete.
    #[serde(default, skip_serializing_if = "is_default")]
    pub once: bool,
    /// The reason why the policy failed, if this finding reports a fault.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fault: Option<FaultKind>,
}

impl Finding {
    /// Returns the policy and the rule as one name, such as `budget/max-usd`.
    pub fn name(&self) -> String {
        format!("{}/{}", self.policy, self.rule)
    }

    /// Returns the message, followed by the context in parentheses if there is one.
    pub fn message_with_context(&self) -> String {
        match &self.context {
            Some(context) => format!("{} ({context})", self.message.trim_end_matches('.')),
            None => self.message.clone(),
        }
    }

    /// Makes an approval of this finding last for the session, even if it is destructive.
    #[doc(hidden)]
    pub fn for_session(self) -> Self {
        Self { once: false, ..self }
    }

    /// Creates a finding without a target.
    pub fn new(
        policy: impl Into<String>,
        rule: impl Into<String>,
        action: Action,
        message: impl Into<String>,
        remedy: impl Into<String>,
    ) -> Self {
        Self {
            policy: policy.into(),
            rule: rule.into(),
            action,
            message: message.into(),
            remedy: remedy.into(),
            target: None,
            context: None,
            once: false,
            fault: None,
        }
    }
}

/// A policy's message for the user. It stops nothing, and is not meant for the model.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Notice {
    /// The policy's name in the configuration.
    pub policy: String,
    /// The name of the rule.
    pub rule: String,
    /// What the user should know.
    pub message: String,
    /// Whether the policy is in shadow mode, so that the notice is recorded but not shown.
    #[serde(default, skip_serializing_if = "is_default")]
    pub shadow: bool,
}

impl Notice {
    /// Returns the policy and the rule as one name, such as `irreversible/lost-work`.
    pub fn name(&self) -> String {
        format!("{}/{}", self.policy, self.rule)
    }
}

/// The findings of all policies about one event, strongest first, and their notices.
///
/// A decision without findings means that no policy objects. It does not grant permission, so the
/// agent's own permission rules still apply.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Decision {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    findings: Vec<Finding>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    shadow_findings: Vec<Finding>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    notices: Vec<Notice>,
}

impl Decision {
    /// Creates a decision from the findings of enforcing policies.
    pub fn enforcing(findings: Vec<Finding>) -> Self {
        Self::default().merge(Self { findings, ..Self::default() })
    }

    /// Creates a decision from the findings of policies in shadow mode.
    pub fn shadowing(shadow_findings: Vec<Finding>) -> Self {
        Self::default().merge(Self { shadow_findings, ..Self::default() })
    }

    /// Creates a decision that has only notices.
    pub fn notifying(notices: Vec<Notice>) -> Self {
        Self::default().merge(Self { notices, ..Self::default() })
    }

    /// Changes or removes the enforced findings. Shadow findings and notices are kept.
    pub(crate) fn filter_map(self, change: impl FnMut(Finding) -> Option<Finding>) -> Self {
        Self::enforcing(self.findings.into_iter().filter_map(change).collect())
            .merge(Self { findings: Vec::new(), ..self })
    }

    /// Returns the strongest action, or `None` if no policy objects.
    pub fn action(&self) -> Option<Action> {
        self.findings.iter().map(|finding| finding.action).max()
    }

    /// Returns the enforced findings, strongest first.
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    /// Returns the enforced findings that have this action.
    pub fn findings_with(&self, action: Action) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(move |finding| finding.action == action)
    }

    /// Returns the findings of policies in shadow mode. They do not affect the action.
    pub fn shadow_findings(&self) -> &[Finding] {
        &self.shadow_findings
    }

    /// Returns the notices. Show the user those that are not in [shadow](Notice::shadow) mode.
    pub fn notices(&self) -> &[Notice] {
        &self.notices
    }

    /// Combines the findings and notices of two decisions. The result is the same in either order.
    pub fn merge(mut self, other: Self) -> Self {
        for (ours, theirs) in [
            (&mut self.findings, other.findings),
            (&mut self.shadow_findings, other.shadow_findings),
        ] {
            ours.extend(theirs);
            ours.sort_by(|a, b| b.action.cmp(&a.action).then_with(|| a.cmp(b)));
        }
        self.notices.extend(other.notices);
        self.notices.sort();
        self
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn finding() -> impl Strategy<Value = Finding> {
        let action =
            prop::sample::select(&[Action::Steer, Action::Ask, Action::Deny, Action::Halt][..]);
        ("[ab]", "[xy]", action, "[mn]").prop_map(|(policy, rule, action, message)| Finding {
            policy,
            rule,
            action,
            message,
            remedy: String::new(),
            target: None,
            context: None,
            once: false,
            fault: None,
        })
    }

    fn decisions() -> impl Strategy<Value = Vec<Decision>> {
        let findings = || prop::collection::vec(finding(), 0..3);
        let notice = |Finding { policy, rule, message, .. }| {
            Decision::notifying(vec![Notice { policy, rule, message, shadow: false }])
        };
        let decision = prop_oneof![
            finding().prop_map(notice),
            findings().prop_map(Decision::enforcing),
            findings().prop_map(Decision::shadowing)
        ];
        prop::collection::vec(decision, 0..6)
    }

    fn merged(decisions: &[Decision]) -> Decision {
        decisions.iter().cloned().fold(Decision::default(), Decision::merge)
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(256))]

        #[test]
        fn merge_ignores_order((decisions, shuffled) in decisions().prop_flat_map(|all| (Just(all.clone()), Just(all).prop_shuffle()))) {
            prop_assert_eq!(merged(&decisions), merged(&shuffled));
        }

        #[test]
        fn merge_never_weakens_a_decision(decisions in decisions(), more in decisions()) {
            let before = merged(&decisions);
            let after = before.clone().merge(merged(&more));
            prop_assert!(after.action() >= before.action());
            prop_assert!(before.findings().iter().all(|finding| after.findings().contains(finding)));
        }

        #[test]
        fn shadow_findings_do_not_affect_enforced_findings(decisions in decisions(), shadowed in prop::collection::vec(finding(), 0..4)) {
            let before = merged(&decisions);
            let after = before.clone().merge(Decision::shadowing(shadowed));
            prop_assert_eq!(after.findings(), before.findings());
        }
    }
}
