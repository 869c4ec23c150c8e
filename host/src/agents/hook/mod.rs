//! What the clients' hook protocols have in common.

mod payload;
mod tail;

pub(crate) use payload::{MAX_PAYLOAD_BYTES, Payload};
use serde_json::{Map, Value, json};
pub(crate) use tail::Cursors;
pub(super) use tail::last_row_with;

/// How all that we tell a model begins.
pub(crate) const SIGNATURE: &str = "Fusebox";
/// The start of every refusal of a finish. Clients submit such a refusal as the next prompt, and
/// this prefix is how it is recognised as not coming from the user.
pub(crate) const FINISH_REFUSAL_PREFIX: &str = "Fusebox: this finish ";

/// One event of a client that we hook.
#[derive(Debug)]
pub(crate) struct Hook {
    pub(crate) name: &'static str,
    pub(crate) phase: HookPhase,
    /// Whether a reply to it can put text before the model.
    pub(crate) reaches_model: bool,
    /// Whether a reply to it can show a person a message.
    pub(crate) reaches_user: bool,
}

impl Hook {
    pub(super) const fn new(name: &'static str, phase: HookPhase) -> Self {
        Self { name, phase, reaches_model: false, reaches_user: false }
    }

    pub(super) const fn shown_to_model(self) -> Self {
        Self { reaches_model: true, ..self }
    }

    pub(super) const fn shown_to_user(self) -> Self {
        Self { reaches_user: true, ..self }
    }
}

/// Where in the agent's loop a hook runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum HookPhase {
    SessionStart,
    Prompt,
    BeforeModel,
    AfterModel,
    BeforeTool,
    AfterTool,
    /// All the calls of one reply have ended, including those that no other hook reports.
    AfterBatch,
    Compaction,
    Interrupt,
    SubagentEnd,
    Finish,
    SessionEnd,
}

/// What we want of the client, before it is put in the client's words.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Reply {
    pub(crate) objection: Option<Objection>,
    /// For the model.
    pub(crate) context: Option<String>,
    /// For a person.
    pub(crate) notice: Option<String>,
}

/// Each has its reason.
#[derive(Debug, PartialEq)]
pub(crate) enum Objection {
    Ask(String),
    /// Of a call or a finish.
    Refuse(String),
    Halt(String),
}

impl Objection {
    pub(crate) fn reason(&self) -> &str {
        let (Self::Ask(reason) | Self::Refuse(reason) | Self::Halt(reason)) = self;
        reason
    }
}

/// Builds an answer from the fields that all three clients share.
pub(super) struct Answer<'a> {
    hook: &'a Hook,
    pub(super) fields: Map<String, Value>,
}

impl<'a> Answer<'a> {
    pub(super) fn new(hook: &'a Hook, reply: &Reply) -> Self {
        let mut answer = Self { hook, fields: Map::new() };
        if let Some(context) = &reply.context {
            answer.specific("additionalContext", context);
        }
        if let Some(notice) = &reply.notice {
            answer.set("systemMessage", notice);
        }
        answer
    }

    pub(super) fn set(&mut self, key: &str, text: &str) {
        self.fields.insert(key.to_owned(), text.into());
    }

    pub(super) fn end_loop(&mut self, reason: &str) {
        self.fields.insert("continue".to_owned(), false.into());
        self.set("stopReason", reason);
    }

    pub(super) fn decide(&mut self, decision: &str, reason: &str) {
        self.set("decision", decision);
        self.set("reason", reason);
    }

    pub(super) fn decide_permission(&mut self, decision: &str, reason: &str) {
        self.specific("permissionDecision", decision);
        self.specific("permissionDecisionReason", reason);
    }

    /// Without the event's name, Claude Code ignores the whole object and runs the tool.
    fn specific(&mut self, key: &str, text: &str) {
        let output = self
            .fields
            .entry("hookSpecificOutput")
            .or_insert_with(|| json!({ "hookEventName": self.hook.name }));
        output.as_object_mut().map(|output| output.insert(key.to_owned(), text.into()));
    }
}
