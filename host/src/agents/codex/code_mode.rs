//! Turns the scripts of Codex's code mode into the calls that they made.
//!
//! The model calls `exec` with JavaScript, which can call any number of tools. A rollout has a row
//! for each command that ended and each patch that applied, and only the order links such a row to
//! its script. Any other call has to be read from the script's source.

use fusebox_core::event::{Fingerprint, Outcome, ResultTag, ToolCall, ToolResult};
use serde_json::{Value, json};

use super::script::{InnerCall, inner_calls};
use super::text::{ScriptOutput, ScriptStatus, parse_inner_result, parse_script_error};

/// The tool that runs a script.
pub(super) const SCRIPT_TOOL: &str = "exec";
/// The prefix of the id of a call that a script made.
pub(super) const INNER_ID_PREFIX: &str = "exec-";
pub(super) const COMMAND_TOOL: &str = "exec_command";
pub(super) const PATCH_TOOL: &str = "apply_patch";
/// The most scripts that wait for their output. An interrupted script never gets one.
const MAX_OPEN_SCRIPTS: usize = 16;

#[derive(Default)]
pub(super) struct CodeMode {
    open: Vec<Script>,
    /// Whether this version of Codex writes a row for every command and patch that took effect.
    pub(super) records_every_call: bool,
}

struct Script {
    id: String,
    source: String,
    /// The calls in the source that no row has accounted for.
    unrecorded: Vec<InnerCall>,
    has_recorded_calls: bool,
    /// The client's name for a script that has outlasted its call.
    cell: Option<String>,
}

impl CodeMode {
    pub(super) fn start(&mut self, id: String, source: String) {
        if self.open.len() == MAX_OPEN_SCRIPTS {
            self.open.remove(0);
        }
        let unrecorded = inner_calls(&source);
        self.open.push(Script { id, source, unrecorded, has_recorded_calls: false, cell: None });
    }

    /// Notes that a row of the rollout has recorded a call to this tool.
    pub(super) fn record(&mut self, tool: &str) {
        for script in self.open.iter_mut().rev() {
            if let Some(index) = script.unrecorded.iter().position(|call| call.tool == tool) {
                script.unrecorded.remove(index);
                script.has_recorded_calls = true;
                return;
            }
        }
        if let Some(script) = self.open.last_mut() {
            script.has_recorded_calls = true;
        }
    }

    /// Makes the output of the call `id` count as the output of the script that it waits for.
    pub(super) fn wait(&mut self, id: &str, input: &Value) {
        let cell = input.get("cell_id").map(|cell| cell.to_string().replace('"', ""));
        if let Some(script) =
            self.open.iter_mut().find(|script| cell.is_some() && script.cell == cell)
        {
            id.clone_into(&mut script.id);
        }
    }

    /// Handles the output of a call. Returns the unrecorded calls of the script that it ends, and
    /// whether the call was the script itself.
    pub(super) fn finish(
        &mut self,
        id: &str,
        parts: &[String],
    ) -> (Vec<(ToolCall, ToolResult)>, bool) {
        let Some(index) = self.open.iter().position(|script| script.id == id) else {
            return (Vec::new(), false);
        };
        let (mut script, output) = (self.open.remove(index), ScriptOutput::parse(parts));
        let is_script = script.cell.is_none();
        if let ScriptStatus::Running { cell } = output.status {
            script.cell = Some(cell.to_owned());
            self.open.push(script);
            return (Vec::new(), is_script);
        }
        (script.into_calls(&output, self.records_every_call), is_script)
    }
}

impl Script {
    fn into_calls(
        self,
        output: &ScriptOutput,
        records_every_call: bool,
    ) -> Vec<(ToolCall, ToolResult)> {
        let Self { id, source, unrecorded: mut calls, has_recorded_calls, .. } = self;
        // A script that cannot be parsed prints nothing and calls nothing.
        let is_invalid = output.error.is_some_and(|error| error.starts_with("SyntaxError"));
        calls.retain(|_| !is_invalid || has_recorded_calls || !output.printed.is_empty());
        let is_alone = calls.len() == 1 && !has_recorded_calls;
        let failure = output.error.and_then(|error| {
            let tool = failed_tool(error, &calls)?;
            Some((calls.iter().position(|call| call.tool == tool)?, error))
        });
        if let Some((index, _)) = failure {
            // The rest of the script did not run.
            calls.truncate(index + 1);
        }

        // The effects of a computed call are unknown, but equal scripts make equal calls.
        let (mut printed, fingerprint) = (output.printed.iter(), Fingerprint::of(&source));
        let mut made = Vec::new();
        for (index, InnerCall { tool, input }) in calls.into_iter().enumerate() {
            let inner_id = format!("{id}.{index}");
            let result = match failure {
                Some((failed, error)) if failed == index => parse_script_error(&inner_id, error),
                _ if records_every_call && [COMMAND_TOOL, PATCH_TOOL].contains(&tool.as_str()) => {
                    continue;
                }
                _ if is_alone => parse_inner_result(&inner_id, &output.printed.join("\n")),
                // Only a command's own result, printed whole, shows which call it belongs to.
                _ if tool == COMMAND_TOOL => printed
                    .by_ref()
                    .map(|part| parse_inner_result(&inner_id, part))
                    .find(|result| !result.has(ResultTag::UnknownOutcome))
                    .unwrap_or_else(|| ToolResult::unknown(&inner_id)),
                _ => ToolResult::unknown(&inner_id),
            };
            let call = match input {
                Some(input) => ToolCall::new(inner_id, tool, input),
                None => ToolCall::new(
                    inner_id,
                    SCRIPT_TOOL,
                    json!({ "tool": tool, "script": fingerprint }),
                ),
            };
            made.push((call, result));
        }
        if made.is_empty() && !has_recorded_calls {
            made.push((script_call(&id, &source), script_result(&id, output)));
        }
        made
    }
}

/// Returns the tool whose failure ended a script, or `None` if the script itself was at fault.
fn failed_tool(error: &str, calls: &[InnerCall]) -> Option<String> {
    let first_line = error.lines().next().unwrap_or_default();
    let mut tools = calls.iter().map(|call| &call.tool);
    let named = tools.clone().find(|tool| first_line.starts_with(tool.as_str()));
    let is_refusal = parse_script_error("", error).outcome == Outcome::Denied;
    named.or_else(|| tools.next().filter(|_| is_refusal)).cloned()
}

/// Returns the call that stands for a script that ran no tool.
pub(super) fn script_call(id: &str, source: &str) -> ToolCall {
    if source.contains("setTimeout") {
        ToolCall::new(id, "wait", json!({ "script": source }))
    } else {
        ToolCall::new(id, SCRIPT_TOOL, source.into())
    }
}

pub(super) fn script_result(id: &str, output: &ScriptOutput) -> ToolResult {
    match output.error {
        Some(error) => parse_script_error(id, error),
        None => ToolResult::new(id, Outcome::Succeeded, output.printed.join("\n")),
    }
}
