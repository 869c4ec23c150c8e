//! Reads the input of Copilot CLI's hooks.

use std::env;
use std::path::PathBuf;

use serde::Deserialize;
use serde_json::Value;

use super::{paths, tools};
use crate::agents::hook::Payload;
use crate::agents::json::{Text, or_default, parse_arguments};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Input {
    /// Only `permissionRequest` names its event.
    #[serde(deserialize_with = "or_default")]
    hook_name: String,
    /// In most of a subagent's hooks, this is the subagent's own id.
    session_id: Option<String>,
    agent_id: Option<String>,
    parent_agent_id: Option<String>,
    cwd: Option<String>,
    transcript_path: Option<PathBuf>,
    prompt: Text,
    trigger: Value,
    tool_name: Option<String>,
    tool_args: Value,
    tool_result: Value,
    error: Value,
}

pub(super) fn decode(json: &[u8]) -> serde_json::Result<Payload> {
    let input: Input = serde_json::from_slice(json)?;
    let session_id = input.parent_agent_id.or(input.session_id).unwrap_or_default();
    let transcript_path =
        input.transcript_path.or_else(|| paths::transcript(&env::home_dir()?, &session_id));
    Ok(Payload {
        hook_event_name: input.hook_name,
        session_id,
        agent_id: input.agent_id,
        cwd: input.cwd,
        transcript_path,
        prompt: input.prompt,
        trigger: input.trigger,
        tool_name: input.tool_name.map(tools::standard_name),
        tool_input: parse_arguments(input.tool_args).unwrap_or_else(|text| text),
        tool_result: input.tool_result,
        error: input.error,
        ..Payload::default()
    })
}
