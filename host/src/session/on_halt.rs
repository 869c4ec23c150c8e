//! Runs the user's `on_halt` command.

use std::io::{Seek, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use serde_json::json;

use super::Halt;
use super::Row;
use crate::config::Config;

/// A command that takes longer is left to run on, so that it never holds up the halt.
const PATIENCE: Duration = Duration::from_secs(2);

pub(crate) fn run(config: &Config, session: &Row, halt: &Halt) -> anyhow::Result<()> {
    config
        .on_halt
        .iter()
        .try_for_each(|command| start(command, session, halt))
        .context("The `on_halt` command failed")
}

fn start(command: &str, session: &Row, halt: &Halt) -> anyhow::Result<()> {
    let tally = &session.state.core.tally;
    let decision = json!({
        "agent": session.key.agent,
        "session": session.key.name,
        "workspace": session.workspace,
        "action": "halt",
        "findings": halt.findings,
        "tool_calls": tally.tool_calls(),
        "tokens": tally.tokens(),
        "cost_usd": tally.cost_usd(),
    });
    // Unlike a pipe, a file can't block on a command that doesn't read it.
    let mut input = tempfile::tempfile()?;
    writeln!(input, "{decision}")?;
    input.rewind()?;

    // Its output must not reach ours, where one stray line would cancel the reply.
    let mut shell = Command::new("/bin/sh");
    shell
        .args(["-c", command])
        .current_dir(&session.workspace)
        .stdin(input)
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let mut child = shell.process_group(0).spawn()?;
    let started = Instant::now();
    while started.elapsed() < PATIENCE {
        if let Some(status) = child.try_wait()? {
            ensure!(status.success(), "{status}");
            break;
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    Ok(())
}
