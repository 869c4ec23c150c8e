//! The JSON object that a hook prints.

use serde_json::{Map, Value, json};

use super::definition::Hook;
use super::reply::Reply;

/// Builds a hook's output from the fields that Claude Code, Codex and Gemini CLI share.
pub(in crate::agents) struct HookOutput<'a> {
    hook: &'a Hook,
    fields: Map<String, Value>,
}

impl<'a> HookOutput<'a> {
    pub(in crate::agents) fn new(hook: &'a Hook, reply: &Reply) -> Self {
        let mut output = Self { hook, fields: Map::new() };
        if let Some(context) = &reply.context {
            output.set_hook_specific("additionalContext", context);
        }
        if let Some(notice) = &reply.notice {
            output.set("systemMessage", notice);
        }
        output
    }

    /// Returns the lines to print. These clients take no output to mean no objection.
    pub(in crate::agents) fn into_lines(self) -> Vec<Value> {
        Vec::from_iter((!self.fields.is_empty()).then_some(Value::Object(self.fields)))
    }

    pub(in crate::agents) fn set(&mut self, key: &str, text: &str) {
        self.fields.insert(key.to_owned(), text.into());
    }

    pub(in crate::agents) fn end_loop(&mut self, reason: &str) {
        self.fields.insert("continue".to_owned(), false.into());
        self.set("stopReason", reason);
    }

    pub(in crate::agents) fn set_decision(&mut self, decision: &str, reason: &str) {
        self.set("decision", decision);
        self.set("reason", reason);
    }

    pub(in crate::agents) fn set_permission_decision(&mut self, decision: &str, reason: &str) {
        self.set_hook_specific("permissionDecision", decision);
        self.set_hook_specific("permissionDecisionReason", reason);
    }

    /// Sets a field of `hookSpecificOutput`. That object must name the event, or Claude Code
    /// ignores it and runs the tool.
    fn set_hook_specific(&mut self, key: &str, text: &str) {
        let output = self
            .fields
            .entry("hookSpecificOutput")
            .or_insert_with(|| json!({ "hookEventName": self.hook.name }));
        output.as_object_mut().map(|output| output.insert(key.to_owned(), text.into()));
    }
}
