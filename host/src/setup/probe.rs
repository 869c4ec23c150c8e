//! Tests that an installed hook refuses a call.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, ensure};
use fusebox_core::pipeline::{Halt, HaltCause};
use jiff::Timestamp;
use serde_json::Value;

use super::paths::SetupPaths;
use crate::admin::Admin;
use crate::agents::Agent;
use crate::agents::hook::{Hook, SIGNATURE};
use crate::job::{find_on_path, input_file};
use crate::journal::SessionKey;

/// Runs the installed command as the client would, for a session that is halted.
pub(super) fn run(
    paths: &SetupPaths,
    agent: Agent,
    hook: &Hook,
    command: &str,
    admin: &Admin,
) -> anyhow::Result<()> {
    let name = format!("{}{}", SessionKey::PROBE_PREFIX, Timestamp::now().as_nanosecond());
    let key = SessionKey { agent: agent.to_string(), name };
    let halt = Halt::new(HaltCause::Stopped, probe_message(&key));
    admin
        .with_halted_session(&key, &paths.root, halt, || probe(paths, agent, hook, command, &key))?
}

fn probe(
    paths: &SetupPaths,
    agent: Agent,
    hook: &Hook,
    command: &str,
    session: &SessionKey,
) -> anyhow::Result<()> {
    let program = shlex::split(command)
        .into_iter()
        .flatten()
        .find(|word| word.contains("fusebox"))
        .unwrap_or_default();
    let exists = if program.contains('/') {
        Path::new(&program).is_file()
    } else {
        find_on_path(&program).is_some()
    };
    ensure!(
        exists || program.contains(['$', '~', '=']),
        "the binary {program} was not found: run `fusebox init`"
    );

    let payload = agent.client().probe_payload(hook, &session.name, &paths.root.to_string_lossy());
    let input = input_file(payload.to_string().as_bytes())?;
    let output = Command::new("/bin/sh")
        .args(["-c", command])
        .current_dir(&paths.root)
        .stdin(input)
        .output()?;
    ensure!(
        output.status.success(),
        "the hook failed ({}): {}",
        output.status,
        String::from_utf8_lossy(&output.stderr).trim()
    );

    let stdout = String::from_utf8_lossy(&output.stdout);
    let lines = serde_json::Deserializer::from_str(&stdout).into_iter();
    let lines: Vec<Value> = lines.collect::<Result<_, _>>().ok().with_context(|| {
        format!(
            "the hook printed more than its reply, so the client would ignore a refusal: {stdout}"
        )
    })?;
    let reason = lines.last().and_then(find_message).context(
        "the hook allowed a call in a halted session; check that the guard is on, and that the hook has the same FUSEBOX_HOME as this shell",
    )?;
    ensure!(reason.contains(&probe_message(session)), "every call would be refused: {reason}");
    Ok(())
}

/// Returns the reason for the probe's halt. It is unique, so no other refusal can contain it.
fn probe_message(session: &SessionKey) -> String {
    format!("`fusebox doctor` is testing the hook with the session {}", session.name)
}

/// Returns the first of Fusebox's messages in a reply, wherever the client's protocol puts it.
fn find_message(reply: &Value) -> Option<&str> {
    match reply {
        Value::String(text) => text.starts_with(SIGNATURE).then_some(text),
        Value::Object(fields) => fields.values().find_map(find_message),
        _ => None,
    }
}
