//! Interprets the text that Gemini CLI puts in prompts and tool results.

use fusebox_core::event::{Outcome, ToolResult};

const SHELL_TOOL: &str = "run_shell_command";
/// The lines that the client puts after a command's output.
const TRAILERS: &[&str] =
    &["Process Group PGID: ", "Background PIDs: ", "Signal: ", "Exit Code: ", "Error: (none)"];

/// Returns `true` if the client wrote this prompt itself.
pub(super) fn is_synthetic(prompt: &str) -> bool {
    prompt.starts_with("<session_context>")
        || prompt.trim().trim_start_matches("System: ") == "Please continue."
}

/// Parses a result from the text that is shown to the model. Only that text has the exit code.
pub(super) fn parse_tool_result(id: &str, tool: &str, text: &str, failed: bool) -> ToolResult {
    if failed || tool != SHELL_TOOL {
        return ToolResult::new(
            id,
            if failed { Outcome::Failed } else { Outcome::Succeeded },
            text,
        );
    }
    let inner = text
        .trim()
        .strip_prefix("<untrusted_context>")
        .and_then(|rest| rest.rsplit_once("</untrusted_context>"));
    let mut output = inner.map_or(text, |(inner, _)| inner).trim();
    let mut exit_code = 0;
    while let Some((rest, last)) = output
        .rsplit_once('\n')
        .filter(|(_, last)| TRAILERS.iter().any(|prefix| last.starts_with(prefix)))
    {
        exit_code = last
            .strip_prefix("Exit Code: ")
            .and_then(|code| code.parse().ok())
            .unwrap_or(exit_code);
        output = rest;
    }
    let output = output.split_once("Output: ").map_or(output, |(_, output)| output);
    ToolResult::exited(id, exit_code, if output == "(empty)" { "" } else { output })
}
