use serde::{Deserialize, Serialize};

use super::{Fingerprint, is_default};

/// A run of the command that decides "done".
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Check {
    /// The command.
    #[serde(default)]
    pub command: String,
    /// Who ran it.
    #[serde(default)]
    pub runner: Runner,
    /// Whether it was green.
    pub passed: bool,
    /// What it printed.
    #[serde(default)]
    pub output: String,
    /// A fact: whether the code changed since its last run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub since_last_run: Option<CodeChange>,
    /// A fact: whether it follows a change that no other check has followed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ends_round: Option<bool>,
    /// A fact: equal for runs of the same tests.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub identity: Option<Fingerprint>,
    /// A fact: equal when it failed in the same way.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fingerprint: Option<Fingerprint>,
    /// A fact: how many tests or compiler errors failed it, if the output says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failures: Option<u32>,
    /// A fact: the first failing tests.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failing_tests: Vec<String>,
    /// A fact: the line that says best what went wrong.
    #[serde(default, skip_serializing_if = "is_default")]
    pub error: String,
}

crate::vocabulary! {
    /// Who ran a [`Check`].
    #[derive(Default)]
    #[non_exhaustive]
    pub enum Runner {
        /// The agent, as one of its tool calls.
        #[default]
        Agent = "agent",
        /// The host, before accepting a finish.
        Host = "host",
        /// A supervisor, between rounds.
        Supervisor = "supervisor",
    }
}

crate::vocabulary! {
    /// Whether the code changed between two runs of a [`Check`], from least to most certain.
    #[derive(Default)]
    pub enum CodeChange {
        /// It did not.
        Unchanged = "unchanged",
        /// No file is known to have changed, but something ran that could matter.
        #[default]
        Possible = "possible",
        /// It did.
        Changed = "changed",
    }
}
