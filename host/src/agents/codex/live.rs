//! Reads from a running session's rollout what its hooks do not report.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Context;
use fusebox_core::event::{Event, Kind, Outcome, ResultTag, ToolCall, ToolResult};
use fusebox_core::facts::Tracker;
use memchr::memmem;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::code_mode::{INNER_ID_PREFIX, PATCH_TOOL, SCRIPT_TOOL, script_call, script_result};
use super::row::{CompletedItem, EventMsg, Item, Output, payload};
use super::text::{ScriptOutput, ScriptStatus, parse_script_error, parse_tool_result};
use crate::agents::decode::{Decoder, ResumableDecoder};
use crate::agents::hook::{Cursors, Payload, Transcript, find_last_row};
use crate::agents::json::{self, row_type};

/// Only the rows that contain one of these are decoded.
const RELEVANT_ROWS: [&str; 4] = [
    "\"custom_tool_call",
    "\"thread_settings_applied\"",
    "\"thread_goal_updated\"",
    "\"task_started\"",
];

/// Follows a rollout as it grows. The names in JSON are part of the journal's format.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct LiveDecoder {
    pub(super) is_fast: bool,
    /// The thread has had a goal, so Codex may start turns by itself.
    pub(super) has_goal: bool,
    /// The open scripts that call no tool, and so run no hook.
    scripts_without_calls: BTreeSet<String>,
}

impl LiveDecoder {
    /// Returns the events that were added to the rollout since the last hook, and the new state.
    pub(super) fn advance(
        rollout: &Path,
        payload: &Payload,
        cursors: &mut Cursors,
    ) -> anyhow::Result<(Vec<Event>, Self)> {
        let name = payload.agent_id.as_ref().unwrap_or(&payload.session_id);
        let transcript = Transcript { path: rollout, name };
        // The scripts that ran before the first hook are in the past, so they are not evaluated.
        let is_first = cursors.is_unread(transcript);
        let is_relevant = |row: &[u8]| {
            let mut needles = RELEVANT_ROWS.iter().skip(is_first.into());
            needles.any(|needle| memmem::find(row, needle.as_bytes()).is_some())
        };
        let events = cursors
            .read_new_events::<Self>(transcript, is_relevant)
            .with_context(|| format!("cannot read the rollout {}", rollout.display()))?;
        let events = events.into_iter().map(|event| payload.event(event.kind));
        Ok((events.collect(), cursors.decoder(name)?))
    }
}

impl Decoder for LiveDecoder {
    fn decode(&mut self, json: &[u8], events: &mut Vec<Event>) -> serde_json::Result<()> {
        if row_type(json)? == "event_msg" {
            match payload(json) {
                Some(EventMsg::ThreadSettingsApplied { thread_settings }) => {
                    self.is_fast = thread_settings.is_fast()
                }
                Some(EventMsg::ThreadGoalUpdated {}) => self.has_goal = true,
                Some(EventMsg::TaskStarted { turn_attribution, .. }) => {
                    self.has_goal |=
                        turn_attribution.get("turn_trigger").is_some_and(|by| by == "goal")
                }
                _ => {}
            }
            return Ok(());
        }
        match payload(json) {
            Some(Item::CustomToolCall { call_id, name, input: Value::String(source) })
                if name == SCRIPT_TOOL && !source.contains("tools") =>
            {
                events.push(Kind::ToolCall(script_call(&call_id, &source)).into());
                self.scripts_without_calls.insert(call_id);
            }
            Some(Item::FunctionCallOutput { call_id, output: Output(parts) })
                if self.scripts_without_calls.remove(&call_id) =>
            {
                let result = script_result(&call_id, &ScriptOutput::parse(&parts));
                events.push(Kind::ToolResult(result).into());
            }
            _ => {}
        }
        Ok(())
    }
}

impl ResumableDecoder for LiveDecoder {
    fn pause(&mut self, _: &mut Vec<Event>) {}
}

/// Returns the result that a hook reports. Only the rollout has a command's exit code, and all of
/// its output if the model polled it.
pub(super) fn reported_result(call: &ToolCall, response: &Value, rollout: &Path) -> ToolResult {
    let is_command = call.tool == "Bash";
    let ended = |row: &[u8]| match payload(row)? {
        EventMsg::ItemCompleted { item: CompletedItem::CommandExecution(command) }
        | EventMsg::ExecCommandEnd(command) => (command.id == call.id).then_some(command),
        _ => None,
    };
    let command = is_command.then(|| find_last_row(rollout, &call.id, ended)).flatten();
    match command {
        Some(command) if command.aggregated_output.is_some() => command.result(),
        None if response.is_null() => ToolResult::unknown(&call.id),
        command => {
            let exit_code = command.and_then(|command| command.exit_code);
            let result = parse_tool_result(&call.id, &json::to_plain_text(response), exit_code);
            // A script's command has no row if the sandbox stopped it.
            let is_unknown =
                is_command && result.exit_code.is_none() && call.id.starts_with(INNER_ID_PREFIX);
            result.tagged_if(is_unknown, ResultTag::UnknownOutcome)
        }
    }
}

/// Returns the results of the open calls that have ended without a hook, such as a patch that did
/// not apply or a command that was refused. This is called between requests, when tools have ended.
pub(super) fn unreported_results(
    calls: &Tracker,
    subagent: Option<&str>,
    rollout: &Path,
) -> Vec<ToolResult> {
    let output_of = |needle: &str, id: Option<&str>| {
        find_last_row(rollout, needle, |row| match payload(row)? {
            Item::FunctionCallOutput { call_id, output } if id.is_none_or(|id| id == call_id) => {
                Some(output.0)
            }
            _ => None,
        })
    };
    let result = |id: &str| {
        if let Some(parts) = output_of(id, Some(id)) {
            let result = parse_tool_result(id, &parts.join("\n"), None);
            return (!result.has(ResultTag::Running)).then_some(result);
        }
        // The id of a script's call is not in the rollout, but its failure ends the script.
        let facts = calls.open_call(id)?;
        let parts = output_of("_call_output\"", None).unwrap_or_default();
        match (ScriptOutput::parse(&parts), facts.tool == PATCH_TOOL) {
            (ScriptOutput { status: ScriptStatus::Running { .. }, .. }, _) => None,
            (ScriptOutput { error: Some(error), .. }, true) => Some(parse_script_error(id, error)),
            (_, true) => {
                let output = format!("The patch {} was not applied.", facts.fingerprint);
                Some(ToolResult::new(id, Outcome::Failed, output))
            }
            (ScriptOutput { error, .. }, false) => error
                .filter(|error| {
                    error.starts_with("exec_command failed")
                        || error.starts_with("exec command rejected")
                })
                .map(|error| parse_script_error(id, error)),
        }
    };
    calls.open_calls(subagent).filter_map(result).collect()
}

pub(super) fn context_window(rollout: &Path) -> Option<u64> {
    find_last_row(rollout, "model_context_window", |row| match payload(row)? {
        EventMsg::TokenCount { info } => info?.model_context_window,
        EventMsg::TaskStarted { model_context_window, .. } => model_context_window,
        _ => None,
    })
}
