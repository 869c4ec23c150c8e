//! Claude Code.

mod hook;
mod transcript;

use std::path::{Path, PathBuf};
use std::{env, fs};

use fusebox_core::event::{Outcome, ToolResult};
pub(super) use hook::ClaudeCode;
pub(super) use transcript::{ROW_TYPES, Transcript};

/// How the client's own messages begin, where a person's prompt would be.
const MADE_UP_PROMPTS: &[&str] = &[
    "<task-notification>",
    "<local-command-",
    "<system-reminder>",
    "<teammate-message",
    "Stop hook feedback:",
];
const INTERRUPTED: &str = "[Request interrupted by user";
const REFUSALS: &[&str] = &[
    "The user doesn't want to",
    "PreToolUse:",
    "Permission to use",
    "Permission for this",
    "Claude requested permissions",
    super::hook::SIGNATURE,
];

fn config_folder(home: &Path) -> PathBuf {
    env::var_os("CLAUDE_CONFIG_DIR").map_or_else(|| home.join(".claude"), PathBuf::from)
}

/// The folders of transcripts whose names fit this project or a folder under it.
pub(super) fn project_folders(home: &Path, project: &Path) -> Vec<PathBuf> {
    let name =
        project.to_string_lossy().replace(|letter: char| !letter.is_ascii_alphanumeric(), "-");
    let entries =
        fs::read_dir(config_folder(home).join("projects")).into_iter().flatten().flatten();
    // The client shortens a long name, and ends it with a hash.
    let start = name.get(..200).unwrap_or(&name);
    let mut folders: Vec<_> = entries
        .filter(|entry| entry.file_name().to_string_lossy().starts_with(start))
        .map(|entry| entry.path())
        .collect();
    folders.sort();
    folders
}

fn is_made_up(prompt: &str) -> bool {
    prompt.trim() == "Continue from where you left off."
        || MADE_UP_PROMPTS.iter().any(|start| prompt.trim_start().starts_with(start))
}

/// Reads a result from the text that the model is shown.
fn tool_result(id: &str, text: &str, is_error: bool) -> ToolResult {
    if !is_error {
        return ToolResult::new(id, Outcome::Succeeded, text);
    }
    let (first_line, output) = text.split_once('\n').unwrap_or((text, ""));
    match first_line.strip_prefix("Exit code ").and_then(|code| code.trim().parse().ok()) {
        _ if text.starts_with(INTERRUPTED) || output.starts_with(INTERRUPTED) => {
            ToolResult::new(id, Outcome::Interrupted, text)
        }
        Some(exit_code) => ToolResult::exited(id, exit_code, output),
        None if REFUSALS.iter().any(|start| text.starts_with(start)) => {
            ToolResult::new(id, Outcome::Denied, text)
        }
        None => ToolResult::new(id, Outcome::Failed, text),
    }
}
