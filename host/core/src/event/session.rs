//! The payloads of the events that describe the conversation.

use serde::{Deserialize, Serialize};

use super::{Change, Usage, is_default};

/// Who is working, and where.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct SessionStart {
    /// Such as `claude`.
    pub agent: String,
    /// The project's root.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workspace: Option<String>,
}

impl SessionStart {
    /// Creates the start of a session of this agent, in this workspace if it is known.
    pub fn new(agent: impl Into<String>, workspace: Option<String>) -> Self {
        Self { agent: agent.into(), workspace }
    }
}

/// A message to the agent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Prompt {
    /// What it says.
    pub text: String,
    /// The client made it up, so it starts no turn.
    #[serde(skip_serializing_if = "is_default")]
    pub synthetic: bool,
}

impl Prompt {
    /// Creates a prompt. It is synthetic if a program wrote it instead of the user.
    pub fn new(text: impl Into<String>, synthetic: bool) -> Self {
        Self { text: text.into(), synthetic }
    }
}

/// What a supervisor set the agent to do.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Goal {
    /// The goal in words.
    pub text: String,
    /// An identity that survives rewording.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task_id: Option<String>,
}

/// One answer of the model.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ModelReply {
    /// What it says, without its reasoning.
    #[serde(skip_serializing_if = "is_default")]
    pub text: String,
    /// How many tools it calls.
    pub tool_calls: u32,
    /// The client could not make sense of it.
    #[serde(skip_serializing_if = "is_default")]
    pub malformed: bool,
    /// What it cost.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
}

impl ModelReply {
    /// Creates a well-formed reply that calls this many tools.
    pub fn new(text: impl Into<String>, tool_calls: u32, usage: Option<Usage>) -> Self {
        Self { text: text.into(), tool_calls, malformed: false, usage }
    }
}

/// What changed on disk since the last look.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FilesChanged {
    /// One for each file.
    pub changes: Vec<Change>,
}

/// The agent's to-do list.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Plan {
    /// In order.
    pub steps: Vec<PlanStep>,
}

/// One entry of a [`Plan`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PlanStep {
    /// What is to be done.
    pub text: String,
    /// How far it has come.
    pub status: StepStatus,
}

crate::vocabulary! {
    /// How far a step of the plan has come.
    #[derive(Default)]
    pub enum StepStatus {
        /// Not begun.
        #[default]
        Pending = "pending",
        /// Being worked on.
        InProgress = "in-progress",
        /// Finished or given up.
        Done = "done",
    }
}

/// The client replaced the conversation with a summary.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Compaction {
    /// A person asked for it.
    pub manual: bool,
}

impl Compaction {
    /// Creates a compaction. It is manual if the user asked for it.
    pub fn new(manual: bool) -> Self {
        Self { manual }
    }
}

/// The agent says that it is done.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct FinishAttempt {
    /// Its last message.
    pub text: String,
    /// Work that it started and that is still running.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub background_tasks: Vec<String>,
    /// A fact: it has changed files in this turn.
    #[serde(skip_serializing_if = "is_default")]
    pub changed_files: bool,
    /// A fact: what it has been told since the turn began or the check passed, as `policy/rule`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub told: Vec<String>,
    /// A fact: a question of its own is waiting for a person.
    #[serde(skip_serializing_if = "is_default")]
    pub awaits_approval: bool,
}

impl FinishAttempt {
    /// Creates a finish attempt with the agent's last message and its running tasks.
    pub fn new(text: impl Into<String>, background_tasks: Vec<String>) -> Self {
        Self { text: text.into(), background_tasks, ..Self::default() }
    }
}

/// The client exited.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct SessionEnd {
    /// The client's own figures for the session so far. They replace the sums in reports; policies
    /// don't see them, because they come too late to stop anything.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total: Option<Usage>,
}

impl SessionEnd {
    /// Creates the end of a session, with the client's own totals if it reports them.
    pub fn new(total: Option<Usage>) -> Self {
        Self { total }
    }
}
