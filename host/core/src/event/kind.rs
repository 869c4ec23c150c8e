//! The kinds of event.

use serde::{Deserialize, Serialize};

use super::{
    Check, Compaction, FilesChanged, FinishAttempt, Goal, ModelReply, Plan, Prompt, SessionEnd,
    SessionStart, ToolCall, ToolResult, Usage,
};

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
    #[doc(hidden)]
    pub const NAMES: [&str; 16] = [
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
