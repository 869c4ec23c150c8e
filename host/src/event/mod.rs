//! What happens in a session, and what is decided about it. Plain types.
//!
//! An event is written as one line of JSON; `docs/events.md` describes the format. Fields that are
//! documented as *facts* may be left out, and the host works them out.

mod check;
mod decision;
mod effects;
mod fingerprint;
mod tool;
mod usage;

pub use check::{Check, CodeChange, Runner};
pub use decision::{Action, Decision, FaultKind, Finding};
pub use effects::{
    Access, Author, Change, ChangeKind, Command, CommandTag, Connection, Edit, Effects, FileEffect,
    FileTag, Opaque, Path, Zone,
};
pub use fingerprint::Fingerprint;
pub use tool::{CallFacts, CallTag, Outcome, ToolCall, ToolResult};
pub use usage::{Tokens, Usage};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// Declares an enum whose variants are spelled the same in JSON and to policies.
macro_rules! vocabulary {
    ($(#[$meta:meta])* $visibility:vis enum $name:ident { $($(#[$word_meta:meta])* $variant:ident = $word:literal,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        $visibility enum $name {
            $($(#[$word_meta])* #[serde(rename = $word)] $variant,)*
        }

        impl $name {
            /// The word that stands for it.
            $visibility const fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)*
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                formatter.pad(self.as_str())
            }
        }
    };
}
pub(crate) use vocabulary;

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// One thing that happened in an agent's session.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Event {
    /// What happened.
    #[serde(flatten)]
    pub kind: Kind,
    /// When. This is the only clock that policies have.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time: Option<Timestamp>,
    /// The subagent that it happened in, or `None` for the main agent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subagent: Option<String>,
}

/// What happened.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Kind {
    /// A session began, or was taken up again.
    SessionStart(SessionStart),
    /// The agent got a message.
    Prompt(Prompt),
    /// A supervisor stated the goal.
    Goal(Goal),
    /// The client is about to call the model.
    ModelRequest,
    /// The model answered.
    ModelReply(ModelReply),
    /// Tokens were spent outside a reply, or reported late.
    Usage(Usage),
    /// A tool is about to run.
    ToolCall(ToolCall),
    /// A tool ran, or was refused.
    ToolResult(ToolResult),
    /// Files changed on disk.
    FilesChanged(FilesChanged),
    /// The check ran.
    CheckResult(Check),
    /// The agent wrote or updated its to-do list.
    Plan(Plan),
    /// The conversation was replaced with a summary.
    Compaction(Compaction),
    /// A person interrupted the agent.
    Interrupt,
    /// The agent says that it is done.
    FinishAttempt(FinishAttempt),
    /// The client exited.
    SessionEnd(SessionEnd),
    /// A person lifted a halt.
    Resume,
}

impl Kind {
    /// The name of every kind.
    pub(crate) const NAMES: [&str; 16] = [
        "session-start",
        "prompt",
        "goal",
        "model-request",
        "model-reply",
        "usage",
        "tool-call",
        "tool-result",
        "files-changed",
        "check-result",
        "plan",
        "compaction",
        "interrupt",
        "finish-attempt",
        "session-end",
        "resume",
    ];

    /// The name that JSON and policies know it by.
    pub fn name(&self) -> &'static str {
        match self {
            Self::SessionStart(_) => "session-start",
            Self::Prompt(_) => "prompt",
            Self::Goal(_) => "goal",
            Self::ModelRequest => "model-request",
            Self::ModelReply(_) => "model-reply",
            Self::Usage(_) => "usage",
            Self::ToolCall(_) => "tool-call",
            Self::ToolResult(_) => "tool-result",
            Self::FilesChanged(_) => "files-changed",
            Self::CheckResult(_) => "check-result",
            Self::Plan(_) => "plan",
            Self::Compaction(_) => "compaction",
            Self::Interrupt => "interrupt",
            Self::FinishAttempt(_) => "finish-attempt",
            Self::SessionEnd(_) => "session-end",
            Self::Resume => "resume",
        }
    }
}

impl From<Kind> for Event {
    fn from(kind: Kind) -> Self {
        Self { kind, time: None, subagent: None }
    }
}

impl Event {
    /// A person's prompt.
    pub fn prompt(text: impl Into<String>) -> Self {
        Kind::Prompt(Prompt { text: text.into(), synthetic: false }).into()
    }

    /// What the agent is set to do. With a task id, rewording it is no drift.
    pub fn goal(text: impl Into<String>, task_id: Option<String>) -> Self {
        Kind::Goal(Goal { text: text.into(), task_id }).into()
    }

    /// An answer of the model, with how many tools it calls and what it cost.
    pub fn model_reply(text: impl Into<String>, tool_calls: u32, usage: Usage) -> Self {
        Kind::ModelReply(ModelReply {
            text: text.into(),
            tool_calls,
            malformed: false,
            usage: Some(usage),
        })
        .into()
    }

    /// A tool is about to run. The host knows the tools of Claude Code, Codex and Gemini CLI.
    pub fn tool_call(
        id: impl Into<String>,
        tool: impl Into<String>,
        input: serde_json::Value,
    ) -> Self {
        Kind::ToolCall(ToolCall::new(id, tool, input)).into()
    }

    /// A shell command is about to run.
    pub fn shell(id: impl Into<String>, command: &str) -> Self {
        Self::tool_call(id, "bash", serde_json::json!({ "command": command }))
    }

    /// The call with this id has ended.
    pub fn tool_result(id: impl Into<String>, outcome: Outcome, output: impl Into<String>) -> Self {
        Kind::ToolResult(ToolResult::new(id, outcome, output)).into()
    }

    /// The check has run, outside the agent's calls.
    pub fn check_result(
        runner: Runner,
        command: impl Into<String>,
        passed: bool,
        output: impl Into<String>,
    ) -> Self {
        let (command, output) = (command.into(), output.into());
        Kind::CheckResult(Check { command, runner, passed, output, ..Check::default() }).into()
    }

    /// The agent says that it is done.
    pub fn finish_attempt(text: impl Into<String>) -> Self {
        Kind::FinishAttempt(FinishAttempt { text: text.into(), ..FinishAttempt::default() }).into()
    }

    /// Sets the time.
    pub fn at(self, time: Timestamp) -> Self {
        Self { time: Some(time), ..self }
    }

    /// The prompt, goal, reply, output or final message.
    pub fn text(&self) -> &str {
        match &self.kind {
            Kind::Prompt(Prompt { text, .. })
            | Kind::Goal(Goal { text, .. })
            | Kind::ModelReply(ModelReply { text, .. })
            | Kind::ToolResult(ToolResult { output: text, .. })
            | Kind::CheckResult(Check { output: text, .. })
            | Kind::FinishAttempt(FinishAttempt { text, .. }) => text,
            _ => "",
        }
    }

    pub(crate) fn text_mut(&mut self) -> Option<&mut String> {
        match &mut self.kind {
            Kind::Prompt(Prompt { text, .. })
            | Kind::Goal(Goal { text, .. })
            | Kind::ModelReply(ModelReply { text, .. })
            | Kind::ToolResult(ToolResult { output: text, .. })
            | Kind::CheckResult(Check { output: text, .. })
            | Kind::FinishAttempt(FinishAttempt { text, .. }) => Some(text),
            _ => None,
        }
    }

    /// What the event adds to the session's spend.
    pub fn usage(&self) -> Option<&Usage> {
        match &self.kind {
            Kind::ModelReply(reply) => reply.usage.as_ref(),
            Kind::Usage(usage) => Some(usage),
            _ => None,
        }
    }

    /// What the host knows of the call that is about to run or has ended.
    pub fn call(&self) -> Option<&CallFacts> {
        match &self.kind {
            Kind::ToolCall(call) => call.facts.as_deref(),
            Kind::ToolResult(result) => result.call.as_deref(),
            _ => None,
        }
    }

    /// Whether a person wrote to the agent, which starts a turn.
    pub fn starts_turn(&self) -> bool {
        matches!(self.kind, Kind::Prompt(Prompt { synthetic: false, .. }))
            && self.subagent.is_none()
    }

    /// Another event at the same time and in the same agent.
    pub(crate) fn sibling(&self, kind: Kind) -> Self {
        Self { kind, time: self.time, subagent: self.subagent.clone() }
    }
}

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

vocabulary! {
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
