//! Interprets the text that Claude Code puts in prompts and tool results.

use fusebox_core::event::{Outcome, ToolResult};

use crate::agents::hook::SIGNATURE;

/// The prefixes of the prompts that the client writes itself.
const SYNTHETIC_PROMPTS: &[&str] = &[
    "<task-notification>",
    "<local-command-",
    "<system-reminder>",
    "<teammate-message",
    "Stop hook feedback:",
];
pub(super) const INTERRUPTED: &str = "[Request interrupted by user";
/// The prefixes of the result of a call that was refused.
pub(super) const REFUSALS: &[&str] = &[
    "The user doesn't want to",
    "PreToolUse:",
    "Permission to use",
    "Permission for this",
    "Claude requested permissions",
    SIGNATURE,
];

/// Returns `true` if the client wrote this prompt itself.
pub(super) fn is_synthetic(prompt: &str) -> bool {
    prompt.trim() == "Continue from where you left off."
        || SYNTHETIC_PROMPTS.iter().any(|prefix| prompt.trim_start().starts_with(prefix))
}

/// Parses a result from the text that is shown to the model.
pub(super) fn parse_tool_result(id: &str, text: &str, is_error: bool) -> ToolResult {
    if !is_error {
        return ToolResult::new(id, Outcome::Succeeded, text);
    }
    let (first_line, output) = text.split_once('\n').unwrap_or((text, ""));
    match first_line.strip_prefix("Exit code ").and_then(|code| code.trim().parse().ok()) {
        _ if text.starts_with(INTERRUPTED) || output.starts_with(INTERRUPTED) => {
            ToolResult::new(id, Outcome::Interrupted, text)
        }
        Some(exit_code) => ToolResult::exited(id, exit_code, output),
        None if REFUSALS.iter().any(|prefix| text.starts_with(prefix)) => {
            ToolResult::new(id, Outcome::Denied, text)
        }
        None => ToolResult::new(id, Outcome::Failed, text),
    }
}
