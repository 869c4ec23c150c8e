//! Alerts a user who has walked away, with their `on_halt` command or a desktop notification.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, ensure};
use fusebox_core::event::Finding;
use fusebox_core::pipeline::{ApprovalRequest, Halt, HaltCause};
use fusebox_core::settings::Settings;
use fusebox_core::text::{Escaped, one_line};
use serde_json::json;

use crate::job::{input_file, wait_for};
use crate::store::SessionRecord;

/// A command that takes longer continues in the background, so that it does not delay the reply.
const TIMEOUT: Duration = Duration::from_secs(2);
const MAX_MESSAGE_CHARS: usize = 200;

pub(crate) fn halted(
    settings: &Settings,
    session: &SessionRecord,
    halt: &Halt,
) -> anyhow::Result<()> {
    let ran = settings.on_halt.iter().try_for_each(|command| run_command(command, session, halt));
    let is_by_user = matches!(halt.cause, HaltCause::Stopped | HaltCause::Interrupted);
    let shown =
        if is_by_user { Ok(()) } else { notify(settings, session, "has halted", &halt.findings) };
    ran.context("The `on_halt` command failed").and(shown)
}

pub(crate) fn waiting(
    settings: &Settings,
    session: &SessionRecord,
    request: &ApprovalRequest,
) -> anyhow::Result<()> {
    notify(settings, session, "is waiting for you", &request.findings)
}

fn notify(
    settings: &Settings,
    session: &SessionRecord,
    news: &str,
    findings: &[Finding],
) -> anyhow::Result<()> {
    if !settings.desktop_notifications {
        return Ok(());
    }
    let project = Path::new(&session.workspace).file_name().unwrap_or_default().display();
    let title = format!("Fusebox: the agent in {} {news}", Escaped(project));
    let message = findings.first().map_or("", |finding| &finding.message);
    let mut command =
        notification(&title, &Escaped(one_line(message, MAX_MESSAGE_CHARS)).to_string());
    run_detached(command.stdin(Stdio::null())).with_context(|| {
        format!("Cannot show a desktop notification with `{}`", command.get_program().display())
    })
}

/// Returns a command that shows both texts as they are.
fn notification(title: &str, body: &str) -> Command {
    if cfg!(target_os = "macos") {
        let script = "on run texts\ndisplay notification (item 2 of texts) with title (item 1 of texts)\nend run";
        let mut command = Command::new("osascript");
        command.args(["-e", script, title, body]);
        command
    } else {
        // The body can have markup and backslash escapes.
        let body = body
            .replace('\\', r"\\")
            .replace('&', "&amp;")
            .replace('<', "&lt;")
            .replace('>', "&gt;");
        let mut command = Command::new("notify-send");
        command.args(["--app-name=Fusebox", "--", title, &body]);
        command
    }
}

/// Runs the `on_halt` command, with a JSON description of the halt as its input.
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
    run_detached(
        Command::new("/bin/sh").args(["-c", command]).current_dir(&session.workspace).stdin(input),
    )
}

fn run_detached(command: &mut Command) -> anyhow::Result<()> {
    // The output is discarded, because one extra line would make a hook's reply invalid.
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).process_group(0).spawn()?;
    if let Some(status) = wait_for(&mut child, TIMEOUT)? {
        ensure!(status.success(), "{status}");
    }
    Ok(())
}
