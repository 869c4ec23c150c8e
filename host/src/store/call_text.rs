//! The whole text of a recorded call.

use fusebox_core::event::{Event, Kind, ToolCall};
use fusebox_core::text::cut_middle;
use serde_json::Value;

/// Returns the command or the arguments of a call, unless its summary or its diff shows them.
pub(crate) fn full_text(call: &ToolCall) -> Option<String> {
    let facts = call.facts.as_deref()?;
    let command = ["command", "cmd"].iter().find_map(|key| call.input.get(key)?.as_str());
    let text = match (command.or(call.input.as_str()), &call.input) {
        (Some(command), _) => command.trim().to_owned(),
        _ if facts.effects.files.iter().any(|file| file.edits.is_some()) => return None,
        (None, Value::Object(fields)) if fields.is_empty() => return None,
        (None, Value::Null) => return None,
        (None, arguments) => format!("{} {arguments:#}", call.tool),
    };
    (text != facts.summary).then_some(text)
}

/// Returns the call to show with a question, because it can do more than the question says.
pub(crate) fn question_text(event: &Event) -> Option<String> {
    const MAX_BYTES: usize = 2000;
    let Kind::ToolCall(call) = &event.kind else { return None };
    let mut text = full_text(call).or_else(|| Some(event.call()?.summary.clone()))?;
    cut_middle(&mut text, MAX_BYTES);
    Some(text)
}
