//! The kinds of event.

use serde::{Deserialize, Serialize};

use super::{
    Check, Compaction, FilesChanged, FinishAttempt, Goal, ModelReply, Plan, Prompt, SessionEnd,
    SessionStart, ToolCall, ToolResult, Usage, Verification,
};

/// The kind of an event, with its payload.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Kind {
    /// A session started or was resumed.
    SessionStart(SessionStart),
    /// The agent received a message.
    Prompt(Prompt),
    /// A supervisor stated the goal.
    Goal(Goal),
    /// The client is about to call the model.
    ModelRequest,
    /// The model replied.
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
    /// The user interrupted the agent.
    Interrupt,
    /// The agent says that it is done.
    FinishAttempt(FinishAttempt),
    /// The client exited.
    SessionEnd(SessionEnd),
    /// The user ended a halt.
    Resume,
    /// The host compared a turn's work with the tests from before the turn.
    Verification(Verification),
}

/// Defines `Kind::NAMES` and `Kind::name` from one list, which the `match` keeps complete.
macro_rules! kind_names {
    ($($variant:ident = $name:literal,)*) => {
        impl Kind {
            /// The name of every kind.
            #[doc(hidden)]
            pub const NAMES: [&str; [$($name),*].len()] = [$($name),*];

            /// Returns the name that is used in JSON and by policies, such as `tool-call`.
            pub fn name(&self) -> &'static str {
                match self {
                    $(Self::$variant { .. } => $name,)*
                }
            }
        }
    };
}

kind_names! {
    SessionStart = "session-start",
    Prompt = "prompt",
    Goal = "goal",
    ModelRequest = "model-request",
    ModelReply = "model-reply",
    Usage = "usage",
    ToolCall = "tool-call",
    ToolResult = "tool-result",
    FilesChanged = "files-changed",
    CheckResult = "check-result",
    Plan = "plan",
    Compaction = "compaction",
    Interrupt = "interrupt",
    FinishAttempt = "finish-attempt",
    SessionEnd = "session-end",
    Resume = "resume",
    Verification = "verification",
}
