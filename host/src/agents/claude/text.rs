//! Interprets the text that Claude Code puts in prompts and tool results.

use std::path::Path;

use fusebox_core::event::{Outcome, ResultTag, ToolResult};

use crate::agents::hook::SIGNATURE;

/// The prefixes of the prompts that the client writes itself.
const SYNTHETIC_PROMPTS: &[&str] = &[
    TASK_NOTIFICATION,
    "<bash-stdout>",
    "<local-command-",
    "<system-reminder>",
    "<teammate-message",
    "Stop hook feedback:",
];
const TASK_NOTIFICATION: &str = "<task-notification>";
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
/// The text that the client adds when a command continues after its call has returned.
const IN_BACKGROUND: &[&str] = &[
    "Command running in background with ID: ",
    "moved to the background",
    "Command was manually backgrounded",
];
const TRUNCATED: &[&str] =
    &[" characters truncated] ...", " lines truncated] ...", "<persisted-output>"];
/// The client cuts output at this many UTF-16 code units, and does not always say so.
const OUTPUT_LIMIT: usize = 30_000;

/// The report that a background task has ended.
pub(super) struct TaskNotification<'a> {
    /// The result of the call that started the task, without its output.
    pub(super) result: ToolResult,
    pub(super) output_file: Option<&'a Path>,
}

impl<'a> TaskNotification<'a> {
    /// Returns the notifications in a prompt. The client can send several at once.
    pub(super) fn parse_all(prompt: &'a str) -> impl Iterator<Item = Self> {
        let notifications = prompt.trim_start().strip_prefix(TASK_NOTIFICATION);
        notifications
            .into_iter()
            .flat_map(|text| text.split(TASK_NOTIFICATION))
            .filter_map(Self::parse)
    }

    fn parse(text: &'a str) -> Option<Self> {
        let element = |name: &str| {
            let (_, rest) = text.split_once(&format!("<{name}>"))?;
            Some(rest.split_once(&format!("</{name}>"))?.0.trim())
        };
        let id = element("tool-use-id")?;
        // The summary begins with the model's own description of the command.
        let exit_code = element("summary").and_then(|summary| {
            summary.rsplit_once("exit code ")?.1.trim_end_matches([')', '.']).parse().ok()
        });
        let result = match (element("status")?, exit_code) {
            ("completed" | "failed", Some(exit_code)) => ToolResult::exited(id, exit_code, ""),
            ("completed", None) => ToolResult::new(id, Outcome::Succeeded, ""),
            ("failed", None) => ToolResult::new(id, Outcome::Failed, ""),
            ("killed" | "stopped", _) => ToolResult::new(id, Outcome::Interrupted, ""),
            _ => return None,
        };
        let output_file = element("output-file")
            .map(Path::new)
            .filter(|path| path.extension().is_some_and(|extension| extension == "output"));
        let result = result.tagged(ResultTag::Late).tagged(ResultTag::UnknownOutput);
        Some(Self { result, output_file })
    }
}

/// Returns `true` if the client wrote this prompt itself.
pub(super) fn is_synthetic(prompt: &str) -> bool {
    prompt.trim() == "Continue from where you left off."
        || SYNTHETIC_PROMPTS.iter().any(|prefix| prompt.trim_start().starts_with(prefix))
}

/// Parses a result from the text that is shown to the model.
pub(super) fn parse_tool_result(id: &str, text: &str, is_error: bool) -> ToolResult {
    if is_error {
        return tag_if_truncated(parse_error(id, text));
    }
    let is_notice = |line: &str| {
        line.starts_with("Command ") && IN_BACKGROUND.iter().any(|notice| line.contains(notice))
    };
    let is_running = text.lines().take(1).chain(text.lines().next_back()).any(is_notice);
    tag_if_truncated(ToolResult::new(id, Outcome::Succeeded, text))
        .tagged_if(is_running, ResultTag::Running)
}

pub(super) fn tag_if_truncated(result: ToolResult) -> ToolResult {
    let is_truncated = TRUNCATED.iter().any(|marker| result.output.contains(marker))
        || result.output.encode_utf16().nth(OUTPUT_LIMIT - 1).is_some();
    result.tagged_if(is_truncated, ResultTag::Truncated)
}

fn parse_error(id: &str, text: &str) -> ToolResult {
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
