//! Gemini CLI.

mod chat;
mod hook;
mod temp_home;

use std::path::{Path, PathBuf};
use std::{env, fs};

pub(super) use chat::Chat;
use fusebox_core::event::{Outcome, ToolResult};
pub(super) use hook::GeminiCli;
use sha2::{Digest, Sha256};

const SHELL_TOOL: &str = "run_shell_command";
/// The lines that the client puts after a command's output.
const TRAILERS: &[&str] =
    &["Process Group PGID: ", "Background PIDs: ", "Signal: ", "Exit Code: ", "Error: (none)"];

fn config_folder(home: &Path) -> PathBuf {
    env::var_os("GEMINI_CLI_HOME").map_or_else(|| home.to_owned(), PathBuf::from).join(".gemini")
}

/// The folders of this project's chats. Old versions name them by a hash; new ones leave a marker.
pub(super) fn project_folders(home: &Path, project: &Path) -> Vec<PathBuf> {
    let hash = hex::encode(Sha256::digest(project.as_os_str().as_encoded_bytes()));
    let is_of_project = |folder: &PathBuf| {
        folder.ends_with(&hash)
            || fs::read_to_string(folder.join(".project_root"))
                .is_ok_and(|root| Path::new(root.trim()).starts_with(project))
    };
    let entries = fs::read_dir(config_folder(home).join("tmp")).into_iter().flatten().flatten();
    let mut folders: Vec<_> = entries
        .map(|entry| entry.path())
        .filter(is_of_project)
        .map(|folder| folder.join("chats"))
        .collect();
    folders.sort();
    folders
}

fn is_made_up(prompt: &str) -> bool {
    prompt.starts_with("<session_context>")
        || prompt.trim().trim_start_matches("System: ") == "Please continue."
}

/// Reads a result from the text that the model is shown, the only place with a command's exit code.
fn tool_result(id: &str, tool: &str, shown: &str, failed: bool) -> ToolResult {
    if failed || tool != SHELL_TOOL {
        return ToolResult::new(
            id,
            if failed { Outcome::Failed } else { Outcome::Succeeded },
            shown,
        );
    }
    let inner = shown
        .trim()
        .strip_prefix("<untrusted_context>")
        .and_then(|rest| rest.rsplit_once("</untrusted_context>"));
    let mut output = inner.map_or(shown, |(inner, _)| inner).trim();
    let mut exit_code = 0;
    while let Some((rest, last)) = output
        .rsplit_once('\n')
        .filter(|(_, last)| TRAILERS.iter().any(|start| last.starts_with(start)))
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
