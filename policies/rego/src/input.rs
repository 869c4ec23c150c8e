//! Builds the document that Rego sees as `input`. `docs/rego.md` describes it.

use fusebox_sdk::{Context, Event, Kind, Path};
use serde_json::{Map, Value, json};

pub(crate) fn document(event: &Event, state: Option<&Value>) -> Value {
    let (kind, context, call) = (event.kind(), event.context(), event.call());
    let mut document = json!({
        "kind": kind.as_str(),
        "time": event.time(),
        "subagent": event.subagent(),
        "text": event.text(),
        "state": state,
        "context": context_document(&context),
        "hook_event_name": hook_name(kind),
        "cwd": context.workspace,
        "tool_name": call.as_ref().map(|call| &call.tool),
        "call": call.as_ref().map(|call| json!({"id": call.id, "summary": call.summary, "tags": call.tags, "credentials": call.credentials})),
        "commands": list(event.commands(), |command| {
            json!({"line": command.line(), "program": command.program, "arguments": command.arguments, "tags": command.tags})
        }),
        "files": list(event.files(), |file| with_path(&file.path, json!({"access": name(file.access), "tags": file.tags}))),
        "connections": list(event.connections(), |connection| {
            json!({"host": connection.host, "loopback": connection.loopback, "sends": connection.sends})
        }),
        "opaque": list(event.opaque(), |opaque| json!({"access": opaque.access.map(name), "cause": opaque.cause})),
        "result": event.tool_result().map(|result| json!({"outcome": name(result.outcome), "exit_code": result.exit_code})),
        "changes": list(event.changes(), |change| with_path(&change.path, json!({"kind": name(change.kind), "author": change.author}))),
        "check": event.check().map(|check| json!({"command": check.command, "passed": check.passed, "failing_tests": check.failing_tests})),
        "usage": event.usage().map(|usage| json!({"model": usage.model, "tokens": usage.tokens.total(), "cost_usd": usage.cost_usd})),
        "from_person": event.prompt().map(|prompt| prompt.from_person),
    });
    // In Rego, `not input.x` holds for a missing field, but not for null.
    if let Value::Object(fields) = &mut document {
        fields.retain(|_, value| !value.is_null());
        fields
            .iter_mut()
            .filter(|(name, _)| *name != "state")
            .for_each(|(_, value)| remove_nulls(value));
        let input = event.input().and_then(|json| serde_json::from_str(&json).ok());
        fields.extend(input.map(|input| ("tool_input".to_owned(), input)));
    }
    document
}

fn context_document(context: &Context) -> Value {
    let labels: Map<_, _> =
        context.labels.iter().map(|label| (label.name.clone(), json!(label.value))).collect();
    json!({
        "agent": context.agent,
        "workspace": context.workspace,
        "user": context.user,
        "machine": context.machine,
        "remote": context.remote,
        "branch": context.branch,
        "attended": context.attended,
        "parent": context.parent,
        "depth": context.depth,
        "labels": labels,
    })
}

/// Returns Claude Code's name for an event, which policies that were written as hooks expect.
fn hook_name(kind: Kind) -> Option<&'static str> {
    Some(match kind {
        Kind::SessionStart => "SessionStart",
        Kind::Prompt => "UserPromptSubmit",
        Kind::ToolCall => "PreToolUse",
        Kind::ToolResult => "PostToolUse",
        Kind::FinishAttempt => "Stop",
        _ => return None,
    })
}

fn list<T>(items: Vec<T>, convert: impl Fn(T) -> Value) -> Value {
    items.into_iter().map(convert).collect()
}

fn with_path(path: &Path, mut value: Value) -> Value {
    if let Value::Object(fields) = &mut value {
        let parts = [("path", path.short()), ("resolved", &path.resolved), ("zone", &path.zone)];
        fields.extend(parts.map(|(key, text)| (key.to_owned(), text.into())));
    }
    value
}

/// Returns the name that a case of an enum has in the WIT interface.
fn name(case: impl std::fmt::Debug) -> String {
    format!("{case:?}").rsplit(':').next().unwrap_or_default().to_ascii_lowercase()
}

fn remove_nulls(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(remove_nulls),
        Value::Object(fields) => fields.retain(|_, field| !field.is_null()),
        _ => {}
    }
}
