//! The rows of Codex's rollouts.

use std::collections::BTreeMap;

use fusebox_core::event::{Fingerprint, Outcome, ToolCall, ToolResult};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::code_mode::{COMMAND_TOOL, PATCH_TOOL};
use super::text::tag_if_truncated;
use super::usage::RawUsage;
use crate::agents::decode::RowKey;
use crate::agents::json::{Text, Time, or_default};

#[derive(Deserialize)]
pub(super) struct Row<T> {
    #[serde(default)]
    pub(super) timestamp: Time,
    pub(super) payload: T,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum Item {
    Message {
        role: String,
        #[serde(default)]
        content: Text,
    },
    FunctionCall {
        call_id: String,
        name: String,
        namespace: Option<String>,
        #[serde(default)]
        arguments: Value,
    },
    CustomToolCall {
        call_id: String,
        name: String,
        #[serde(default)]
        input: Value,
    },
    LocalShellCall {
        call_id: Option<String>,
        action: Value,
    },
    #[serde(alias = "custom_tool_call_output")]
    FunctionCallOutput {
        call_id: String,
        #[serde(default)]
        output: Output,
    },
    #[serde(other)]
    Other,
}

/// The parts of a call's output. A script has one for each value that it printed.
#[derive(Default, Deserialize)]
#[serde(from = "RawOutput")]
pub(super) struct Output(pub(super) Vec<String>);

#[derive(Deserialize)]
#[serde(untagged)]
enum RawOutput {
    Parts(Vec<Text>),
    Whole(Text),
}

impl From<RawOutput> for Output {
    fn from(raw: RawOutput) -> Self {
        let parts = match raw {
            RawOutput::Parts(parts) => parts,
            RawOutput::Whole(text) => vec![text],
        };
        Self(parts.into_iter().map(|Text(text)| text).filter(|text| !text.is_empty()).collect())
    }
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum EventMsg {
    UserMessage {
        message: Text,
    },
    ItemCompleted {
        item: CompletedItem,
    },
    ExecCommandEnd(Command),
    PatchApplyEnd(Patch),
    TokenCount {
        info: Option<Totals>,
    },
    TaskStarted {
        model_context_window: Option<u64>,
        #[serde(default)]
        turn_attribution: Value,
    },
    ThreadSettingsApplied {
        thread_settings: ThreadSettings,
    },
    ThreadGoalUpdated {},
    TaskComplete {
        last_agent_message: Option<String>,
    },
    TurnAborted {},
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
#[serde(tag = "type")]
pub(super) enum CompletedItem {
    UserMessage {
        content: Text,
    },
    CommandExecution(Command),
    FileChange(Patch),
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
pub(super) struct Totals {
    pub(super) total_token_usage: Option<RawUsage>,
    pub(super) last_token_usage: Option<RawUsage>,
    pub(super) model_context_window: Option<u64>,
}

#[derive(Deserialize)]
pub(super) struct ThreadSettings {
    service_tier: Option<String>,
}

impl ThreadSettings {
    pub(super) fn is_fast(&self) -> bool {
        matches!(self.service_tier.as_deref(), Some("priority" | "fast"))
    }
}

/// A command that has ended.
#[derive(Deserialize)]
pub(super) struct Command {
    #[serde(alias = "call_id")]
    pub(super) id: String,
    #[serde(default, rename = "command")]
    words: Value,
    cwd: Option<String>,
    pub(super) exit_code: Option<i32>,
    pub(super) aggregated_output: Option<String>,
    status: Option<String>,
}

impl Command {
    pub(super) fn call(&self) -> ToolCall {
        let cwd = self.cwd.as_deref().map(|cwd| match cwd.strip_prefix("file://") {
            Some(path) => {
                percent_encoding::percent_decode_str(path).decode_utf8_lossy().into_owned()
            }
            None => cwd.to_owned(),
        });
        ToolCall::new(&self.id, COMMAND_TOOL, json!({ "command": self.words })).in_directory(cwd)
    }

    pub(super) fn result(&self) -> ToolResult {
        let output = self.aggregated_output.as_deref().unwrap_or_default();
        tag_if_truncated(match (self.status.as_deref(), self.exit_code) {
            (Some("declined"), _) => ToolResult::new(&self.id, Outcome::Denied, output),
            (_, Some(exit_code)) => ToolResult::exited(&self.id, exit_code, output),
            (Some("failed"), None) => ToolResult::new(&self.id, Outcome::Failed, output),
            _ => ToolResult::unknown(&self.id),
        })
    }
}

/// A patch that the client has tried to write to disk.
#[derive(Deserialize)]
pub(super) struct Patch {
    #[serde(alias = "call_id")]
    pub(super) id: String,
    #[serde(default, deserialize_with = "or_default")]
    changes: BTreeMap<String, Change>,
    status: Option<String>,
    success: Option<bool>,
    stdout: Option<String>,
    stderr: Option<String>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Change {
    Add { content: String },
    Delete {},
    Update { unified_diff: String, move_path: Option<String> },
}

impl Patch {
    /// Returns a call with a patch that makes the same changes.
    pub(super) fn call(&self) -> ToolCall {
        let mut patch = String::new();
        for (path, change) in &self.changes {
            match change {
                Change::Add { content } => {
                    patch.extend(["*** Add File: ", path, "\n"]);
                    patch.extend(content.lines().flat_map(|line| ["+", line, "\n"]));
                }
                Change::Delete {} => patch.extend(["*** Delete File: ", path, "\n"]),
                Change::Update { unified_diff, move_path } => {
                    patch.extend(["*** Update File: ", path, "\n"]);
                    patch.extend(move_path.iter().flat_map(|path| ["*** Move to: ", path, "\n"]));
                    patch.extend([unified_diff, "\n"]);
                }
            }
        }
        ToolCall::new(&self.id, PATCH_TOOL, patch.into())
    }

    pub(super) fn result(&self) -> ToolResult {
        let outcome = match (self.status.as_deref(), self.success) {
            (Some("declined"), _) => Outcome::Denied,
            (Some("failed"), _) | (_, Some(false)) => Outcome::Failed,
            _ => Outcome::Succeeded,
        };
        let output = self.stdout.iter().chain(&self.stderr).map(String::as_str);
        ToolResult::new(&self.id, outcome, output.collect::<String>())
    }
}

/// Parses the payload of a row, or returns `None` if it has another type.
pub(super) fn payload<'a, T: Deserialize<'a>>(row: &'a [u8]) -> Option<T> {
    serde_json::from_slice::<Row<T>>(row).ok().map(|row| row.payload)
}

/// A fork gives each copied row a new time, so only the payload identifies a row.
pub(super) fn row_key(row: &[u8]) -> Option<RowKey> {
    #[derive(Deserialize)]
    struct Ids {
        call_id: Option<String>,
        response_id: Option<String>,
        info: Option<Totals>,
    }
    let text = payload::<&RawValue>(row)?.get();
    let Ids { call_id, response_id, info } = serde_json::from_str(text).ok()?;
    let is_unique = call_id.is_some() || response_id.is_some() || info.is_some();
    Some(RowKey { id: Fingerprint::of(text), is_unique })
}
