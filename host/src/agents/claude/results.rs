//! Reads the result of a call from a hook's payload.

use fusebox_core::event::{Outcome, ResultTag, ToolResult};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::text::{INTERRUPTED, REFUSALS, parse_tool_result, tag_if_truncated};
use crate::agents::hook::Payload;
use crate::agents::json::{self, Text};

/// Returns the result of a call that ran. It is unknown if the payload has none that can be read.
pub(super) fn reported_result(id: &str, payload: &Payload) -> ToolResult {
    if let Some(error) = payload.error.as_str().or(payload.error_message.as_str()) {
        return failure(id, error, payload.is_interrupt == true);
    }
    let result = success(id, &payload.tool_response)
        .or_else(|| copilot_result(id, &payload.tool_result))
        .or_else(|| cursor_result(id, &payload.tool_output));
    match result {
        Some(result) => tag_if_truncated(result),
        None if payload.hook_event_name == "PostToolUseFailure" => {
            ToolResult::new(id, Outcome::Failed, "").tagged(ResultTag::UnknownOutput)
        }
        None => ToolResult::unknown(id),
    }
}

/// Returns the result of a call that was refused or that failed before it ran. Only the text
/// distinguishes the two.
pub(super) fn unreported_result(id: &str, response: &Value) -> ToolResult {
    let Ok(Text(text)) = Text::deserialize(response) else { return ToolResult::unknown(id) };
    let is_error = ["<tool_use_error>", "Exit code ", "Error", INTERRUPTED]
        .iter()
        .chain(REFUSALS)
        .any(|start| text.starts_with(start));
    parse_tool_result(id, &text, is_error).tagged_if(text.is_empty(), ResultTag::UnknownOutput)
}

/// Returns `true` for the second report of a failure, which only an administrator's hooks receive.
pub(super) fn repeats_failure(payload: &Payload) -> bool {
    payload.tool_response.as_str().is_some_and(|text| text.starts_with("Error: "))
}

fn failure(id: &str, error: &str, is_interrupt: bool) -> ToolResult {
    if is_interrupt {
        ToolResult::new(id, Outcome::Interrupted, error)
    } else if error.starts_with("Exit code") {
        parse_tool_result(id, error, true)
    } else {
        // The client reports a failure only for a tool that ran, so this is not a refusal, whatever
        // the text says.
        tag_if_truncated(ToolResult::new(id, Outcome::Failed, error))
    }
}

/// Approximates the text that a successful call showed to the model, from its structured response.
fn success(id: &str, response: &Value) -> Option<ToolResult> {
    let text = |pointer| response.pointer(pointer).and_then(Value::as_str);
    let output = match (text("/stdout"), text("/stderr"), text("")) {
        (Some(stdout), Some(stderr), _) if !stderr.is_empty() => format!("{stdout}\n{stderr}"),
        (Some(stdout), ..) => stdout.to_owned(),
        (.., Some("")) => return None,
        // Claude Code's own response to a command is never plain text, so it has no exit code.
        (.., Some(text)) => {
            return Some(
                ToolResult::new(id, Outcome::Succeeded, text).tagged(ResultTag::UnknownOutcome),
            );
        }
        // An edit's response holds the whole file, which the model never sees.
        _ if response.get("structuredPatch").is_some() => String::new(),
        _ if response.is_null() || response.as_object().is_some_and(Map::is_empty) => return None,
        _ => text("/file/content").map_or_else(|| json::to_plain_text(response), str::to_owned),
    };
    let was_interrupted = response.get("interrupted").is_some_and(|value| value == true);
    let outcome = if was_interrupted { Outcome::Interrupted } else { Outcome::Succeeded };
    let result = ToolResult::new(id, outcome, output)
        .tagged_if(text("/backgroundTaskId").is_some(), ResultTag::Running)
        .tagged_if(text("/persistedOutputPath").is_some(), ResultTag::Truncated);
    Some(result)
}

/// Copilot CLI reports a failed command as a success, and ends its output with the exit code.
fn copilot_result(id: &str, result: &Value) -> Option<ToolResult> {
    let text = result.get("text_result_for_llm")?.as_str()?;
    let with_exit_code = || {
        let (output, trailer) = text.trim_end().strip_suffix('>')?.rsplit_once('<')?;
        Some(ToolResult::exited(id, trailer.rsplit_once("exit code ")?.1.parse().ok()?, output))
    };
    Some(with_exit_code().unwrap_or_else(
        || match result.get("result_type").and_then(Value::as_str) {
            Some("failure") => ToolResult::new(id, Outcome::Failed, text),
            Some("denied" | "rejected") => ToolResult::new(id, Outcome::Denied, text),
            _ => ToolResult::new(id, Outcome::Succeeded, text).tagged(ResultTag::UnknownOutcome),
        },
    ))
}

/// Cursor reports a result as JSON inside a string.
fn cursor_result(id: &str, output: &Value) -> Option<ToolResult> {
    let output = json::parse_arguments(output.clone()).unwrap_or_else(|text| text);
    let text = (!output.is_null()).then(|| json::to_plain_text(&output))?;
    Some(match output.get("exitCode").and_then(|code| i32::deserialize(code).ok()) {
        Some(exit_code) => ToolResult::exited(id, exit_code, text),
        None => ToolResult::new(id, Outcome::Succeeded, text).tagged(ResultTag::UnknownOutcome),
    })
}
