//! Interprets the text that Gemini CLI puts in prompts and tool results.

use fusebox_core::event::{Outcome, ResultTag, ToolResult};

const SHELL_TOOL: &str = "run_shell_command";
/// The lines that the client puts after a command's output.
const TRAILERS: &[&str] =
    &["Process Group PGID: ", "Background PIDs: ", "Signal: ", "Exit Code: ", "Error: (none)"];
const TIMED_OUT: &str = "Command was automatically cancelled because";
const CANCELLED: &str = "Command was cancelled by user";
const IN_BACKGROUND: &[&str] = &["Command moved to background", "Command is running in background"];
const TRUNCATED: &[&str] = &["Output too large", " characters omitted"];

/// Returns `true` if the client wrote this prompt itself.
pub(super) fn is_synthetic(prompt: &str) -> bool {
    prompt.starts_with("<session_context>")
        || prompt.trim().trim_start_matches("System: ") == "Please continue."
}

/// Parses a result from the text that is shown to the model. Only that text has the exit code.
pub(super) fn parse_tool_result(id: &str, tool: &str, text: &str, failed: bool) -> ToolResult {
    let result = match (failed, tool) {
        (true, _) => ToolResult::new(id, Outcome::Failed, text),
        (false, SHELL_TOOL) => parse_shell_result(id, text),
        (false, _) => ToolResult::new(id, Outcome::Succeeded, text),
    };
    result.tagged_if(TRUNCATED.iter().any(|marker| text.contains(marker)), ResultTag::Truncated)
}

fn parse_shell_result(id: &str, text: &str) -> ToolResult {
    let inner = text
        .trim()
        .strip_prefix("<untrusted_context>")
        .and_then(|rest| rest.rsplit_once("</untrusted_context>"));
    let mut output = inner.map_or(text, |(inner, _)| inner).trim();
    if output.starts_with(TIMED_OUT) {
        return ToolResult::new(id, Outcome::Failed, output).tagged(ResultTag::Truncated);
    } else if output.starts_with(CANCELLED) {
        return ToolResult::new(id, Outcome::Interrupted, output);
    } else if IN_BACKGROUND.iter().any(|prefix| output.starts_with(prefix)) {
        return ToolResult::new(id, Outcome::Succeeded, output).tagged(ResultTag::Running);
    }
    let (mut exit_code, mut was_killed) = (0, false);
    while let Some((rest, last)) = output
        .rsplit_once('\n')
        .filter(|(_, last)| TRAILERS.iter().any(|prefix| last.starts_with(prefix)))
    {
        exit_code = last
            .strip_prefix("Exit Code: ")
            .and_then(|code| code.parse().ok())
            .unwrap_or(exit_code);
        was_killed |=
            last.strip_prefix("Signal: ").is_some_and(|signal| !["(none)", "0"].contains(&signal));
        output = rest;
    }
    let output = output.split_once("Output: ").map_or(output, |(_, output)| output);
    let output = if output == "(empty)" { "" } else { output };
    if was_killed && exit_code == 0 {
        return ToolResult::new(id, Outcome::Failed, output);
    }
    ToolResult::exited(id, exit_code, output)
}
