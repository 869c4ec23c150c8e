//! The payloads of the events that describe the conversation.

use serde::{Deserialize, Serialize};

use super::{Change, LostWork, Usage, is_default};

/// The start of a session.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct SessionStart {
    /// The name of the agent, such as `claude`.
    pub agent: String,
    /// The path of the workspace root, if it is known.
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
    /// The text of the message.
    pub text: String,
    /// Whether a program wrote the message instead of the user. Such a prompt does not start a
    /// turn.
    #[serde(skip_serializing_if = "is_default")]
    pub synthetic: bool,
    /// A fact: the work that the previous turn removed, if that turn ended without a finish.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lost_work: Option<LostWork>,
}

impl Prompt {
    /// Creates a prompt. It is synthetic if a program wrote it instead of the user.
    pub fn new(text: impl Into<String>, synthetic: bool) -> Self {
        Self { text: text.into(), synthetic, lost_work: None }
    }
}

/// The task that a supervisor gave to the agent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Goal {
    /// The description of the task.
    pub text: String,
    /// An id that stays the same when the description is reworded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task_id: Option<String>,
}

/// One reply from the model.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ModelReply {
    /// The text of the reply, without the model's reasoning.
    #[serde(skip_serializing_if = "is_default")]
    pub text: String,
    /// The number of tool calls in the reply.
    pub tool_calls: u32,
    /// Whether the client failed to parse the reply.
    #[serde(skip_serializing_if = "is_default")]
    pub malformed: bool,
    /// The tokens and the cost of the request, if they are known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
}

impl ModelReply {
    /// Creates a well-formed reply that calls this many tools.
    pub fn new(text: impl Into<String>, tool_calls: u32, usage: Option<Usage>) -> Self {
        Self { text: text.into(), tool_calls, malformed: false, usage }
    }
}

/// The changes on disk since the previous scan.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FilesChanged {
    /// One change for each file.
    pub changes: Vec<Change>,
}

/// The agent's to-do list.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Plan {
    /// The steps, in order.
    pub steps: Vec<PlanStep>,
}

/// One entry of a [`Plan`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PlanStep {
    /// The description of the step.
    pub text: String,
    /// The progress of the step.
    pub status: StepStatus,
}

crate::string_enum! {
    /// The progress of a [`PlanStep`].
    #[derive(Default)]
    pub enum StepStatus {
        /// The agent has not started the step.
        #[default]
        Pending = "pending",
        /// The agent is working on the step.
        InProgress = "in-progress",
        /// The agent has finished or abandoned the step.
        Done = "done",
    }
}

/// The replacement of the conversation with a summary.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Compaction {
    /// Whether the user requested the compaction.
    pub manual: bool,
}

impl Compaction {
    /// Creates a compaction. It is manual if the user asked for it.
    pub fn new(manual: bool) -> Self {
        Self { manual }
    }
}

/// The agent's claim that the work is done.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct FinishAttempt {
    /// The agent's last message.
    pub text: String,
    /// The tasks that the agent started and that are still running.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub background_tasks: Vec<String>,
    /// A fact: whether the agent has changed files in this turn.
    #[serde(skip_serializing_if = "is_default")]
    pub changed_files: bool,
    /// A fact: the rules that were reported to the agent since the turn began or the check passed,
    /// each as `policy/rule`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub told: Vec<String>,
    /// A fact: whether one of the agent's requests is waiting for the user's approval.
    #[serde(skip_serializing_if = "is_default")]
    pub awaits_approval: bool,
    /// A fact: the uncommitted work that this turn has deleted or replaced.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lost_work: Option<LostWork>,
}

impl FinishAttempt {
    /// Creates a finish attempt with the agent's last message and its running tasks.
    pub fn new(text: impl Into<String>, background_tasks: Vec<String>) -> Self {
        Self { text: text.into(), background_tasks, ..Self::default() }
    }
}

/// The end of a session, when the client exits.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct SessionEnd {
    /// The client's own totals for the session so far, which replace the computed sums in reports.
    ///
    /// Policies do not see them, because they arrive too late to stop anything.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total: Option<Usage>,
}

impl SessionEnd {
    /// Creates the end of a session, with the client's own totals if it reports them.
    pub fn new(total: Option<Usage>) -> Self {
        Self { total }
    }
}
