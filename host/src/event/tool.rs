use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Effects, Fingerprint, vocabulary};

/// A tool is about to run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolCall {
    /// Ties the call to its result. Without ids, results are matched to calls in order.
    #[serde(default)]
    pub id: String,
    /// The tool's name, as the agent spells it.
    pub tool: String,
    /// Its arguments.
    #[serde(default)]
    pub input: Value,
    /// The folder that it runs in, if not the workspace's root.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cwd: Option<String>,
    /// A fact: what the call would do.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub facts: Option<Box<CallFacts>>,
}

impl ToolCall {
    /// A call in the workspace's root.
    pub fn new(id: impl Into<String>, tool: impl Into<String>, input: Value) -> Self {
        Self { id: id.into(), tool: tool.into(), input, cwd: None, facts: None }
    }
}

/// What the host knows of a call, whichever agent made it and however it was spelled.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct CallFacts {
    /// The tool's name.
    pub tool: String,
    /// One short line for messages: the command, or the tool and its file.
    pub summary: String,
    /// Of the tool and the arguments that matter.
    pub fingerprint: Fingerprint,
    /// What sort of call it is.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub tags: BTreeSet<CallTag>,
    /// The kinds of credential that its arguments held.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub credentials: BTreeSet<String>,
    /// What it would do.
    #[serde(flatten)]
    pub effects: Effects,
    /// Worked out just now. Facts that come with an event are followed by the events that they imply.
    #[serde(skip)]
    pub(crate) is_fresh: bool,
}

vocabulary! {
    /// What sort of call it is.
    #[non_exhaustive]
    pub enum CallTag {
        /// It sleeps, or looks in on background work.
        Waits = "waits",
        /// It fails when it finds nothing.
        Searches = "searches",
        /// It runs the check.
        Checks = "checks",
        /// It leaves something running.
        Background = "background",
        /// It starts a subagent.
        Delegates = "delegates",
        /// The tool belongs to an MCP server.
        Mcp = "mcp",
    }
}

vocabulary! {
    /// How a call ended.
    pub enum Outcome {
        /// It did what was asked. A search that finds nothing has succeeded.
        Succeeded = "succeeded",
        /// It ran, and failed.
        Failed = "failed",
        /// A guard or a person refused it, so it never ran.
        Denied = "denied",
        /// It was cut short.
        Interrupted = "interrupted",
    }
}

/// What came of a call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolResult {
    /// The call's id.
    #[serde(default)]
    pub id: String,
    /// How it ended.
    pub outcome: Outcome,
    /// Of a shell command, if known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    /// What the model is shown.
    #[serde(default)]
    pub output: String,
    /// A fact: the size of the output in bytes, before it was cut short for policies.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub size: Option<u64>,
    /// A fact: of the output without its noise, unless it is blank.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fingerprint: Option<Fingerprint>,
    /// A fact: the call that it answers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<Box<CallFacts>>,
}

impl ToolResult {
    /// A result without an exit code.
    pub fn new(id: impl Into<String>, outcome: Outcome, output: impl Into<String>) -> Self {
        let (id, output) = (id.into(), output.into());
        Self { id, outcome, exit_code: None, output, size: None, fingerprint: None, call: None }
    }

    /// The result of a command that exited.
    pub fn exited(id: impl Into<String>, exit_code: i32, output: impl Into<String>) -> Self {
        let outcome = if exit_code == 0 { Outcome::Succeeded } else { Outcome::Failed };
        Self { exit_code: Some(exit_code), ..Self::new(id, outcome, output) }
    }
}
