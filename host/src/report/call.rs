//! Describes how a tool call ended.

use fusebox_core::event::{Action, Outcome, ResultTag, ToolResult};

use crate::agents::hook::SIGNATURE;

/// Returns a few words on how a call ended. `action` is what Fusebox decided about the call.
pub(super) fn describe_result(result: &ToolResult, action: Option<Action>) -> String {
    let is_from_fusebox = result.output.contains(SIGNATURE);
    let words = match (result.outcome, result.exit_code, action) {
        (Outcome::Denied, _, Some(Action::Ask)) if is_from_fusebox => "not approved",
        (Outcome::Denied, _, Some(Action::Deny | Action::Halt)) => "denied",
        (Outcome::Denied, ..) if is_from_fusebox => "denied",
        (Outcome::Denied, ..) => "declined",
        // The client reported nothing after its prompt, so the call ended with the turn.
        (Outcome::Interrupted, None, Some(Action::Ask)) if result.output.is_empty() => "declined",
        (_, Some(code), _) => return format!("exit {code}"),
        (Outcome::Succeeded, ..) if result.has(ResultTag::Running) => "started",
        (Outcome::Succeeded, ..) if result.has(ResultTag::UnknownOutcome) => "unknown",
        (Outcome::Succeeded, ..) => "ok",
        (outcome, ..) => outcome.as_str(),
    };
    words.to_owned()
}

/// Returns the same for a call that has no result yet.
pub(super) fn describe_open(action: Option<Action>) -> &'static str {
    match action {
        Some(Action::Ask) => "asked",
        Some(Action::Deny | Action::Halt) => "denied",
        _ => "no result",
    }
}
