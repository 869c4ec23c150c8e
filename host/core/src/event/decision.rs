use serde::{Deserialize, Serialize};

crate::vocabulary! {
    /// What to do about a finding, weakest first.
    pub enum Action {
        /// Go on, with the remedy in the agent's context.
        Steer = "steer",
        /// A person decides.
        Ask = "ask",
        /// Not this call. On a finish attempt: not done yet.
        Deny = "deny",
        /// End the run and keep the scene.
        Halt = "halt",
    }
}

crate::vocabulary! {
    /// Why a policy gave no answer.
    #[non_exhaustive]
    pub enum FaultKind {
        /// It ran out of fuel.
        Fuel = "fuel",
        /// It asked for too much memory.
        Memory = "memory",
        /// It recursed too deeply.
        Stack = "stack",
        /// It called the host too often, or asked it for too much.
        HostCalls = "host-calls",
        /// Its findings were too large, or malformed.
        Output = "output",
        /// Its state was too large.
        State = "state",
        /// It trapped, or returned an error.
        Trap = "trap",
        /// Its compiled code could not be loaded.
        Load = "load",
    }
}

/// One policy's objection to one event.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    /// The policy's name in the configuration.
    pub policy: String,
    /// The rule, or `fault` if the policy gave no answer.
    pub rule: String,
    /// What to do about it.
    pub action: Action,
    /// What was seen.
    pub message: String,
    /// One sentence that tells the agent what to do instead.
    pub remedy: String,
    /// What it is about, such as a path.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
    /// Where and how the command in question runs, such as `in envs/prod`.
    ///
    /// The host sets this on a question about a command. An approval applies only in this context.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context: Option<String>,
    /// Why the policy gave no answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fault: Option<FaultKind>,
}

impl Finding {
    /// Such as `budget/max-usd`.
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
            fault: None,
        }
    }
}

/// Everything that the policies had to say about an event, strongest first.
///
/// No findings means silence, never "allow".
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Decision {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    findings: Vec<Finding>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    shadow_findings: Vec<Finding>,
}

impl Decision {
    /// Creates a decision from the findings of enforcing policies.
    pub fn enforcing(findings: Vec<Finding>) -> Self {
        Self::default().merge(Self { findings, shadow_findings: Vec::new() })
    }

    /// Creates a decision from the findings of policies in shadow mode.
    pub fn shadowing(shadow_findings: Vec<Finding>) -> Self {
        Self::default().merge(Self { findings: Vec::new(), shadow_findings })
    }

    /// Changes or drops the findings that count.
    pub(crate) fn filter_map(self, change: impl FnMut(Finding) -> Option<Finding>) -> Self {
        Self::enforcing(self.findings.into_iter().filter_map(change).collect())
            .merge(Self::shadowing(self.shadow_findings))
    }

    /// The strongest action, or `None` if no policy objects.
    pub fn action(&self) -> Option<Action> {
        self.findings.iter().map(|finding| finding.action).max()
    }

    /// The findings that count.
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    /// Returns the enforced findings that have this action.
    pub fn findings_with(&self, action: Action) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(move |finding| finding.action == action)
    }

    /// The findings of policies in shadow mode, which change nothing.
    pub fn shadow_findings(&self) -> &[Finding] {
        &self.shadow_findings
    }

    /// Keeps every finding of both, in an order that doesn't depend on which came first.
    pub fn merge(mut self, other: Self) -> Self {
        for (ours, theirs) in [
            (&mut self.findings, other.findings),
            (&mut self.shadow_findings, other.shadow_findings),
        ] {
            ours.extend(theirs);
            ours.sort_by(|a, b| b.action.cmp(&a.action).then_with(|| a.cmp(b)));
        }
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
            fault: None,
        })
    }

    fn answers() -> impl Strategy<Value = Vec<Decision>> {
        let findings = || prop::collection::vec(finding(), 0..3);
        let answer = prop_oneof![
            findings().prop_map(Decision::enforcing),
            findings().prop_map(Decision::shadowing)
        ];
        prop::collection::vec(answer, 0..6)
    }

    fn merged(answers: &[Decision]) -> Decision {
        answers.iter().cloned().fold(Decision::default(), Decision::merge)
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(256))]

        #[test]
        fn the_merge_ignores_order((answers, shuffled) in answers().prop_flat_map(|all| (Just(all.clone()), Just(all).prop_shuffle()))) {
            prop_assert_eq!(merged(&answers), merged(&shuffled));
        }

        #[test]
        fn another_answer_never_weakens_a_decision(answers in answers(), more in answers()) {
            let before = merged(&answers);
            let after = before.clone().merge(merged(&more));
            prop_assert!(after.action() >= before.action());
            prop_assert!(before.findings().iter().all(|finding| after.findings().contains(finding)));
        }

        #[test]
        fn shadow_findings_change_nothing(answers in answers(), shadowed in prop::collection::vec(finding(), 0..4)) {
            let before = merged(&answers);
            let after = before.clone().merge(Decision::shadowing(shadowed));
            prop_assert_eq!(after.findings(), before.findings());
        }
    }
}
