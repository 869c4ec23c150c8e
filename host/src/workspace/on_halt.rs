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

/// A command that takes longer is left to run on, so that it never holds up the halt.
const TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) fn run(settings: &Settings, session: &SessionRecord, halt: &Halt) -> anyhow::Result<()> {
    settings
        .on_halt
        .iter()
        .try_for_each(|command| start(command, session, halt))
        .context("The `on_halt` command failed")
}

fn start(command: &str, session: &SessionRecord, halt: &Halt) -> anyhow::Result<()> {
    let usage = session.state.pipeline.usage();
    let decision = json!({
        "agent": session.key.agent,
        "session": session.key.name,
        "workspace": session.workspace,
        "action": "halt",
        "findings": halt.findings,
        "tool_calls": usage.tool_calls(),
        "tokens": usage.tokens(),
        "cost_usd": usage.cost_usd(),
    });
    let input = input_file(format!("{decision}\n").as_bytes())?;

    // Its output must not reach ours, where one stray line would cancel the reply.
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
