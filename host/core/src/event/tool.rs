//! Tool calls, their results, and the facts about them.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Effects, Fingerprint};

/// A tool call that is about to run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolCall {
    /// The id that matches the call to its result. Without ids, they are matched in order.
    #[serde(default)]
    pub id: String,
    /// The tool's name, as the agent spells it.
    pub tool: String,
    /// The tool's arguments.
    #[serde(default)]
    pub input: Value,
    /// The directory that the tool runs in, if it is not the workspace's root.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cwd: Option<String>,
    /// The git branch of that directory, if a recording states it. A live session asks git.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    /// A fact: what the call would do.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub facts: Option<Box<CallFacts>>,
}

impl ToolCall {
    /// Creates a call that runs in the workspace's root.
    pub fn new(id: impl Into<String>, tool: impl Into<String>, input: Value) -> Self {
        Self { id: id.into(), tool: tool.into(), input, cwd: None, branch: None, facts: None }
    }

    /// Sets the directory in which the call runs. `None` means the workspace root.
    pub fn in_directory(self, cwd: Option<String>) -> Self {
        Self { cwd, ..self }
    }

    /// States what the call would do, for a tool that Fusebox does not know.
    ///
    /// Without this, the effects of such a tool are opaque.
    pub fn with_effects(self, effects: Effects) -> Self {
        let summary = format!("{} {}", self.tool, self.input);
        let (tool, fingerprint) = (self.tool.clone(), Fingerprint::of(&summary));
        let facts = CallFacts { tool, summary, fingerprint, effects, ..CallFacts::default() };
        Self { facts: Some(Box::new(facts)), ..self }
    }
}

/// The facts about a call, in the same form for every agent and tool.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct CallFacts {
    /// The tool's name.
    pub tool: String,
    /// One short line for messages: the command, or the tool and its file.
    pub summary: String,
    /// The fingerprint of the tool and its significant arguments, before credentials are masked.
    pub fingerprint: Fingerprint,
    /// The categories that the call belongs to.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub tags: BTreeSet<CallTag>,
    /// The kinds of credential that were found in the arguments.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub credentials: BTreeSet<String>,
    /// The effects that the call would have.
    #[serde(flatten)]
    pub effects: Effects,
    /// Whether the host has just computed these facts. If they came with the event, the events that
    /// they imply are already in the stream.
    #[serde(skip)]
    pub(crate) is_fresh: bool,
}

crate::string_enum! {
    /// A category of tool call.
    #[non_exhaustive]
    pub enum CallTag {
        /// The call sleeps, or polls background work.
        Waits = "waits",
        /// The call exits with an error when it finds nothing.
        Searches = "searches",
        /// The call runs the check.
        Checks = "checks",
        /// The call leaves a process running.
        Background = "background",
        /// The call starts a subagent.
        Delegates = "delegates",
        /// The tool belongs to an MCP server.
        Mcp = "mcp",
        /// The call changes nothing and finds out nothing, like `echo ok`.
        Idle = "idle",
    }
}

crate::string_enum! {
    /// How a call ended.
    pub enum Outcome {
        /// The call succeeded. A search that finds nothing counts as a success.
        Succeeded = "succeeded",
        /// The call ran and failed.
        Failed = "failed",
        /// A guard or the user refused the call, so it did not run.
        Denied = "denied",
        /// The call was interrupted.
        Interrupted = "interrupted",
    }
}

crate::string_enum! {
    /// A limit on what a [`ToolResult`] shows.
    #[non_exhaustive]
    pub enum ResultTag {
        /// The client cut the output short, so two failures that look the same may differ.
        Truncated = "truncated",
        /// The command is still running, because it timed out or was started in the background.
        Running = "running",
        /// This is the final result of a call that was reported as [running](Self::Running).
        /// Policies see only the result of the check, if the call ran one.
        Late = "late",
        /// The client did not say whether the call succeeded.
        UnknownOutcome = "unknown-outcome",
        /// The output could not be read, so it never equals another output.
        UnknownOutput = "unknown-output",
    }
}

/// The result of a call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolResult {
    /// The call's id.
    #[serde(default)]
    pub id: String,
    /// How the call ended.
    pub outcome: Outcome,
    /// The exit code of a shell command, if it is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    /// The output that the model sees.
    #[serde(default)]
    pub output: String,
    /// The limits on what this result shows.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub tags: BTreeSet<ResultTag>,
    /// A fact: the size of the output in bytes, before it was masked and shortened for policies.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub size: Option<u64>,
    /// A fact: the fingerprint of the output, ignoring details such as times. `None` if the output
    /// is blank.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fingerprint: Option<Fingerprint>,
    /// A fact: the call that produced this result.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<Box<CallFacts>>,
}

impl ToolResult {
    /// Creates a result without an exit code.
    pub fn new(id: impl Into<String>, outcome: Outcome, output: impl Into<String>) -> Self {
        Self {
            id: id.into(),
            outcome,
            exit_code: None,
            output: output.into(),
            tags: BTreeSet::new(),
            size: None,
            fingerprint: None,
            call: None,
        }
    }

    /// Creates the result of a command that exited.
    pub fn exited(id: impl Into<String>, exit_code: i32, output: impl Into<String>) -> Self {
        let outcome = if exit_code == 0 { Outcome::Succeeded } else { Outcome::Failed };
        Self { exit_code: Some(exit_code), ..Self::new(id, outcome, output) }
    }

    /// Creates the result of a call that has ended, when nothing else is known about it.
    pub fn unknown(id: impl Into<String>) -> Self {
        let tags = [ResultTag::UnknownOutcome, ResultTag::UnknownOutput].into();
        Self { tags, ..Self::new(id, Outcome::Succeeded, "") }
    }

    /// Adds a tag.
    pub fn tagged(self, tag: ResultTag) -> Self {
        self.tagged_if(true, tag)
    }

    /// Adds a tag if `condition` is true.
    pub fn tagged_if(mut self, condition: bool, tag: ResultTag) -> Self {
        self.tags.extend(condition.then_some(tag));
        self
    }

    /// Returns `true` if the result has this tag.
    pub fn has(&self, tag: ResultTag) -> bool {
        self.tags.contains(&tag)
    }
}
