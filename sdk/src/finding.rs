use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What the host should do about a finding. The variants are ordered from weakest to strongest.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub enum Action {
    /// Continue, and add the remedy to the agent's context.
    Steer,
    /// Ask the user for approval.
    Ask,
    /// Refuse the call. On a finish attempt, tell the agent that the work is not done.
    Deny,
    /// Stop the run, and leave the workspace as it is for inspection.
    Halt,
}

/// One kind of finding that a policy can report.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rule {
    pub(crate) name: &'static str,
    pub(crate) summary: &'static str,
    pub(crate) settings: &'static [&'static str],
    pub(crate) halts_while_reported: bool,
}

impl Rule {
    /// Creates a rule. `name` names the problem that it detects, and `summary` describes that
    /// problem in a sentence.
    pub const fn new(name: &'static str, summary: &'static str) -> Self {
        Self { name, summary, settings: &[], halts_while_reported: false }
    }

    /// Lists the settings that control the rule, so that Fusebox can tell users what to change.
    pub const fn governed_by(self, settings: &'static [&'static str]) -> Self {
        Self { settings, ..self }
    }

    /// Makes a halt from this rule last only while the policy reports it at every prompt and tool
    /// call. Use this for a condition that can pass, such as a daily limit.
    pub const fn halting_while_reported(self) -> Self {
        Self { halts_while_reported: true, ..self }
    }

    /// Returns the rule's name, which appears in its findings.
    pub const fn name(&self) -> &'static str {
        self.name
    }

    /// Creates a finding. `message` says what happened and why it is a problem. `remedy` tells the
    /// agent what to do next.
    pub fn finding(
        &self,
        action: Action,
        message: impl Into<String>,
        remedy: impl Into<String>,
    ) -> Finding {
        Finding {
            rule: self.name,
            action,
            message: message.into(),
            remedy: remedy.into(),
            target: None,
            label: None,
        }
    }
}

/// One problem that a policy reports. Create it with [`Rule::finding`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// The rule's name.
    pub rule: &'static str,
    /// What the host should do.
    pub action: Action,
    /// What happened, and why it is a problem.
    pub message: String,
    /// What the agent should do next.
    pub remedy: String,
    /// What the finding is about. See [`Finding::about`].
    pub target: Option<String>,
    /// The name that users see instead of the rule's name.
    pub label: Option<String>,
}

impl Finding {
    /// Reports the finding under another name. Use this when a policy's rules come from its
    /// settings.
    pub fn labelled(self, name: impl Into<String>) -> Self {
        Self { label: Some(name.into()), ..self }
    }

    /// Sets the target: what the finding is about, such as a path.
    ///
    /// An approval applies to one rule and one target, so the target must identify everything that
    /// the message shows. A finding without a target is approved for that exact call only. On an
    /// event that is not a call, such as a finish, always set a target. Otherwise one approval
    /// covers every later finding of the rule.
    ///
    /// The host also limits an approval to the call's directory and variables in two cases: the
    /// finding has no target, or its target starts with the name of a program that the call runs,
    /// as [`Command::line`](crate::Command::line) does. For example, approving `terraform apply` in
    /// `envs/dev` does not approve it in `envs/prod`. If that command is destructive, or the call
    /// deletes the file that the target names, the approval is for one use by default.
    pub fn about(self, target: impl Into<String>) -> Self {
        Self { target: Some(target.into()), ..self }
    }

    /// Returns the rule name that the host receives.
    pub(crate) fn name(&self) -> &str {
        self.label.as_deref().unwrap_or(self.rule)
    }
}
