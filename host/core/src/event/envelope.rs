//! An event, with its time and its subagent.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    CallFacts, Change, Check, FilesChanged, FinishAttempt, Goal, Kind, ModelReply, Outcome, Prompt,
    Runner, ToolCall, ToolResult, Usage,
};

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

impl From<Kind> for Event {
    fn from(kind: Kind) -> Self {
        Self { kind, time: None, subagent: None }
    }
}

impl Event {
    /// Creates an event in the main agent, at this time if it is known.
    pub fn new(kind: Kind, time: Option<Timestamp>) -> Self {
        Self { kind, time, subagent: None }
    }

    /// A person's prompt.
    pub fn prompt(text: impl Into<String>) -> Self {
        Kind::Prompt(Prompt { text: text.into(), synthetic: false }).into()
    }

    /// Creates a prompt that a program wrote, which does not start a turn.
    pub fn synthetic_prompt(text: impl Into<String>) -> Self {
        Kind::Prompt(Prompt { text: text.into(), synthetic: true }).into()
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

    /// Creates an event that reports changes on disk.
    pub fn files_changed(changes: Vec<Change>) -> Self {
        Kind::FilesChanged(FilesChanged { changes }).into()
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

    /// Sets the subagent in which the event happened. `None` means the main agent.
    pub fn in_subagent(self, subagent: Option<String>) -> Self {
        Self { subagent, ..self }
    }

    /// Returns `true` for a tool call or a finish attempt, the two events that can be refused.
    pub fn can_be_refused(&self) -> bool {
        matches!(self.kind, Kind::ToolCall(_) | Kind::FinishAttempt(_))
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
    pub fn sibling(&self, kind: Kind) -> Self {
        Self { kind, time: self.time, subagent: self.subagent.clone() }
    }
}
