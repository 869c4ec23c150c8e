//! Interprets the text that Codex puts in prompts and tool results.

use fusebox_core::event::{Outcome, ToolResult};
use serde::Deserialize;

const REFUSALS: &[&str] =
    &["Command blocked by", "Tool call blocked by", "exec command rejected", "patch rejected"];
const FAILURES: &[&str] = &[
    "apply_patch verification failed",
    "exec_command failed",
    "write_stdin failed",
    "failed to parse",
    "unsupported call",
    "execution error",
];

/// Returns `true` if the client wrote this prompt itself.
pub(super) fn is_synthetic(prompt: &str) -> bool {
    prompt.starts_with("<hook_prompt") || prompt.starts_with("<subagent_notification")
}

/// Parses a result, and removes the header, whose ids and timings differ for every call.
pub(super) fn parse_tool_result(id: &str, wrapped: &str, mut exit_code: Option<i32>) -> ToolResult {
    #[derive(Deserialize)]
    struct Structured {
        output: String,
        metadata: Metadata,
    }
    #[derive(Deserialize)]
    struct Metadata {
        exit_code: i32,
    }
    if let Ok(Structured { output, metadata }) = serde_json::from_str(wrapped) {
        return ToolResult::exited(id, metadata.exit_code, output);
    }

    let mut output = wrapped;
    while ["Chunk ID: ", "Wall time: ", "Exit code: "]
        .iter()
        .any(|prefix| output.starts_with(prefix))
        && let Some((header, rest)) = output.split_once("\nOutput:")
    {
        let parse_exit_code = |line: &str| {
            line.strip_prefix("Exit code: ")
                .or(line.strip_prefix("Process exited with code "))?
                .parse()
                .ok()
        };
        exit_code = header.lines().find_map(parse_exit_code).or(exit_code);
        output = rest.strip_prefix('\n').unwrap_or(rest);
    }
    let starts_with_any =
        |prefixes: &[&str]| prefixes.iter().any(|prefix| wrapped.starts_with(prefix));
    match exit_code {
        _ if starts_with_any(REFUSALS) => ToolResult::new(id, Outcome::Denied, output),
        _ if wrapped.starts_with("aborted") => ToolResult::new(id, Outcome::Interrupted, output),
        Some(exit_code) => ToolResult::exited(id, exit_code, output),
        None if starts_with_any(FAILURES) => ToolResult::new(id, Outcome::Failed, output),
        None => ToolResult::new(id, Outcome::Succeeded, output),
    }
}
