//! Runs the user's `on_halt` command.

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, ensure};
use fusebox_core::pipeline::Halt;
use fusebox_core::settings::Settings;
use serde_json::json;

use crate::job::{input_file, wait_for};
use crate::store::SessionRecord;

/// A command that takes longer continues in the background, so that it does not delay the halt.
const TIMEOUT: Duration = Duration::from_secs(2);

/// Runs the command, if one is configured, with a JSON description of the halt as its input.
pub(crate) fn run(settings: &Settings, session: &SessionRecord, halt: &Halt) -> anyhow::Result<()> {
    settings
        .on_halt
        .iter()
        .try_for_each(|command| run_command(command, session, halt))
        .context("The `on_halt` command failed")
}

fn run_command(command: &str, session: &SessionRecord, halt: &Halt) -> anyhow::Result<()> {
    let usage = session.state.pipeline.usage();
    let payload = json!({
        "agent": session.key.agent,
        "session": session.key.name,
        "workspace": session.workspace,
        "action": "halt",
        "findings": halt.findings,
        "tool_calls": usage.tool_calls(),
        "tokens": usage.tokens(),
        "cost_usd": usage.cost_usd(),
        "cost_is_estimate": usage.cost_is_estimate(),
    });
    let input = input_file(format!("{payload}\n").as_bytes())?;

    // The output is discarded, because one extra line would make a hook's reply invalid.
    let mut shell = Command::new("/bin/sh");
    shell
        .args(["-c", command])
        .current_dir(&session.workspace)
        .stdin(input)
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    if let Some(status) = wait_for(&mut shell.process_group(0).spawn()?, TIMEOUT)? {
        ensure!(status.success(), "{status}");
    }
    Ok(())
}
