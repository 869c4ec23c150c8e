//! An event, with its time and its subagent.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    CallFacts, Change, Check, FilesChanged, FinishAttempt, Goal, Kind, ModelReply, Outcome, Prompt,
    Runner, SessionContext, ToolCall, ToolResult, Usage,
};

/// One thing that happened in an agent's session.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Event {
    /// What happened.
    #[serde(flatten)]
    pub kind: Kind,
    /// When the event happened. Policies have no other clock.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time: Option<Timestamp>,
    /// The subagent in which the event happened, or `None` for the main agent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subagent: Option<String>,
    /// The session's context from this event on, if it has changed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context: Option<Arc<SessionContext>>,
}

impl From<Kind> for Event {
    fn from(kind: Kind) -> Self {
        Self::new(kind, None)
    }
}

impl Event {
    /// Creates an event in the main agent, at this time if it is known.
    pub fn new(kind: Kind, time: Option<Timestamp>) -> Self {
        Self { kind, time, subagent: None, context: None }
    }

    /// Creates a prompt from the user, which starts a turn.
    pub fn prompt(text: impl Into<String>) -> Self {
        Kind::Prompt(Prompt::new(text, false)).into()
    }

    /// Creates a prompt that a program wrote, which does not start a turn.
    pub fn synthetic_prompt(text: impl Into<String>) -> Self {
        Kind::Prompt(Prompt::new(text, true)).into()
    }

    /// Creates an event that states the agent's task.
    ///
    /// If the task has an id, a reworded `text` does not count as a change of goal.
    pub fn goal(text: impl Into<String>, task_id: Option<String>) -> Self {
        Kind::Goal(Goal { text: text.into(), task_id }).into()
    }

    /// Creates a reply from the model, with its number of tool calls and its usage.
    pub fn model_reply(text: impl Into<String>, tool_calls: u32, usage: Usage) -> Self {
        Kind::ModelReply(ModelReply {
            text: text.into(),
            tool_calls,
            malformed: false,
            usage: Some(usage),
        })
        .into()
    }

    /// Creates a tool call that is about to run.
    ///
    /// Fusebox knows the tools of the agents that it guards. For any other tool, see
    /// [`ToolCall::with_effects`].
    pub fn tool_call(
        id: impl Into<String>,
        tool: impl Into<String>,
        input: serde_json::Value,
    ) -> Self {
        Kind::ToolCall(ToolCall::new(id, tool, input)).into()
    }

    /// Creates a tool call that is about to run a shell command.
    pub fn shell(id: impl Into<String>, command: &str) -> Self {
        Self::tool_call(id, "bash", serde_json::json!({ "command": command }))
    }

    /// Creates the result of the tool call with this id.
    pub fn tool_result(id: impl Into<String>, outcome: Outcome, output: impl Into<String>) -> Self {
        Kind::ToolResult(ToolResult::new(id, outcome, output)).into()
    }

    /// Creates an event that reports changes on disk.
    pub fn files_changed(changes: Vec<Change>) -> Self {
        Kind::FilesChanged(FilesChanged { changes }).into()
    }

    /// Creates the result of a check that ran outside the agent's tool calls.
    pub fn check_result(
        runner: Runner,
        command: impl Into<String>,
        passed: bool,
        output: impl Into<String>,
    ) -> Self {
        let (command, output) = (command.into(), output.into());
        Kind::CheckResult(Check { command, runner, passed, output, ..Check::default() }).into()
    }

    /// Creates an event in which the agent says that it is done. `text` is its last message.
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

    /// Sets the session's context, from this event on.
    pub fn with_context(self, context: SessionContext) -> Self {
        Self { context: Some(Arc::new(context)), ..self }
    }

    /// Returns `true` for a tool call or a finish attempt, the two events that can be refused.
    pub fn can_be_refused(&self) -> bool {
        matches!(self.kind, Kind::ToolCall(_) | Kind::FinishAttempt(_))
    }

    /// Returns the prompt, goal, reply, output or final message. Other events have an empty text.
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

    /// Returns the usage that the event adds to the session's totals, if there is any.
    pub fn usage(&self) -> Option<&Usage> {
        match &self.kind {
            Kind::ModelReply(reply) => reply.usage.as_ref(),
            Kind::Usage(usage) => Some(usage),
            _ => None,
        }
    }

    /// Returns the facts about the tool call that is about to run or has ended, if they are known.
    pub fn call(&self) -> Option<&CallFacts> {
        match &self.kind {
            Kind::ToolCall(call) => call.facts.as_deref(),
            Kind::ToolResult(result) => result.call.as_deref(),
            _ => None,
        }
    }

    /// Returns `true` if the event is a prompt from the user to the main agent.
    pub fn starts_turn(&self) -> bool {
        matches!(self.kind, Kind::Prompt(Prompt { synthetic: false, .. }))
            && self.subagent.is_none()
    }

    /// Creates another event with the same time and subagent.
    pub fn sibling(&self, kind: Kind) -> Self {
        Self::new(kind, self.time).in_subagent(self.subagent.clone())
    }
}
