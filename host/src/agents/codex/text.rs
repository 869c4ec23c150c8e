//! Interprets the text that Codex puts in prompts and tool results.

use fusebox_core::event::{Outcome, ResultTag, ToolResult};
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
const SYNTHETIC_PROMPTS: &[&str] =
    &["<hook_prompt", "<subagent_notification", "<codex_internal_context", "<heartbeat"];
const TRUNCATED: &[&str] =
    &[" tokens truncated…", " chars truncated…", "Warning: truncated output"];
const STILL_RUNNING: &str = "Process running with session ID ";

/// The output of a code-mode script.
pub(super) struct ScriptOutput<'a> {
    pub(super) status: ScriptStatus<'a>,
    /// The values that the script printed.
    pub(super) printed: Vec<&'a str>,
    /// The exception that ended the script.
    pub(super) error: Option<&'a str>,
}

pub(super) enum ScriptStatus<'a> {
    Ended,
    Running { cell: &'a str },
}

impl<'a> ScriptOutput<'a> {
    pub(super) fn parse(parts: &'a [String]) -> Self {
        let first = parts.first().map_or("", String::as_str);
        let (header, rest) = match first.split_once("\nOutput:") {
            Some((header, rest)) if first.starts_with("Script ") => (header, rest),
            _ => ("", first),
        };
        let rest = rest.strip_prefix('\n').unwrap_or(rest);
        let mut printed: Vec<_> =
            [rest].into_iter().chain(parts.iter().skip(1).map(String::as_str)).collect();
        let mut error = None;
        if header.starts_with("Script failed")
            && let Some(last) = printed.pop()
        {
            let (before, text) = last.rsplit_once("Script error:\n").unwrap_or(("", last));
            printed.push(before);
            error = Some(text);
        }
        printed.retain(|part| !part.is_empty());
        let cell = header
            .lines()
            .next()
            .and_then(|line| line.strip_prefix("Script running with cell ID "));
        let status = cell.map_or(ScriptStatus::Ended, |cell| ScriptStatus::Running { cell });
        Self { status, printed, error }
    }
}

/// Returns `true` if the client wrote this prompt itself.
pub(super) fn is_synthetic(prompt: &str) -> bool {
    SYNTHETIC_PROMPTS.iter().any(|prefix| prompt.trim_start().starts_with(prefix))
}

/// Returns the number of the terminal session in which a command is still running.
pub(super) fn running_session(output: &str) -> Option<u64> {
    let in_header = output.lines().take(4).find_map(|line| line.strip_prefix(STILL_RUNNING));
    in_header.and_then(|id| id.trim().parse().ok())
}

/// Returns the result of the call that threw this exception in a script.
pub(super) fn parse_script_error(id: &str, error: &str) -> ToolResult {
    let is_refusal = REFUSALS.iter().any(|prefix| error.starts_with(prefix));
    ToolResult::new(id, if is_refusal { Outcome::Denied } else { Outcome::Failed }, error)
}

/// Parses what a script printed about a call. It has an exit code only if it is the whole result.
pub(super) fn parse_inner_result(id: &str, printed: &str) -> ToolResult {
    #[derive(Deserialize)]
    struct Command {
        output: String,
        exit_code: Option<i32>,
        session_id: Option<u64>,
    }
    tag_if_truncated(match serde_json::from_str(printed) {
        Ok(Command { output, exit_code: Some(code), .. }) => ToolResult::exited(id, code, output),
        Ok(Command { output, session_id: Some(_), .. }) => {
            ToolResult::new(id, Outcome::Succeeded, output).tagged(ResultTag::Running)
        }
        _ if printed.is_empty() => ToolResult::unknown(id),
        _ => ToolResult::new(id, Outcome::Succeeded, printed).tagged(ResultTag::UnknownOutcome),
    })
}

pub(super) fn tag_if_truncated(result: ToolResult) -> ToolResult {
    let is_truncated = TRUNCATED.iter().any(|marker| result.output.contains(marker));
    result.tagged_if(is_truncated, ResultTag::Truncated)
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
        return tag_if_truncated(ToolResult::exited(id, metadata.exit_code, output));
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
    tag_if_truncated(match exit_code {
        _ if starts_with_any(REFUSALS) => ToolResult::new(id, Outcome::Denied, output),
        _ if wrapped.starts_with("aborted") => ToolResult::new(id, Outcome::Interrupted, output),
        Some(exit_code) => ToolResult::exited(id, exit_code, output),
        None if starts_with_any(FAILURES) => ToolResult::new(id, Outcome::Failed, output),
        None => ToolResult::new(id, Outcome::Succeeded, output)
            .tagged_if(running_session(wrapped).is_some(), ResultTag::Running),
    })
}
