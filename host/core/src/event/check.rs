//! The result of the command that decides whether the work is done.

use serde::{Deserialize, Serialize};

use super::{Fingerprint, is_default};

/// One run of the check, which is the command that decides whether the work is done.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Check {
    /// The command line.
    #[serde(default)]
    pub command: String,
    /// Who ran the check.
    #[serde(default)]
    pub runner: Runner,
    /// Whether the check passed.
    pub passed: bool,
    /// The output of the command.
    #[serde(default)]
    pub output: String,
    /// A fact: whether the code changed since the previous run of the check.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub since_last_run: Option<CodeChange>,
    /// A fact: whether this is the first check after a change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ends_round: Option<bool>,
    /// A fact: a fingerprint that is equal for runs of the same tests.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub identity: Option<Fingerprint>,
    /// A fact: a fingerprint that is equal for runs that failed in the same way.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fingerprint: Option<Fingerprint>,
    /// A fact: the number of failing tests or compiler errors, if the output reports it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failures: Option<u32>,
    /// A fact: the names of the first failing tests.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failing_tests: Vec<String>,
    /// A fact: the line of the output that best describes the failure.
    #[serde(default, skip_serializing_if = "is_default")]
    pub error: String,
}

crate::string_enum! {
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

crate::string_enum! {
    /// Whether the code changed between two runs of a [`Check`], from least to most certain.
    #[derive(Default)]
    pub enum CodeChange {
        /// The code did not change.
        Unchanged = "unchanged",
        /// No file is known to have changed, but a command ran that could affect the result.
        #[default]
        Possible = "possible",
        /// The code changed.
        Changed = "changed",
    }
}
