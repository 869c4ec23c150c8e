//! Asks the user before an action that cannot be undone, and tells them about work to restore.

mod commands;
mod files;
mod lost_work;
mod rules;
mod scratch;
mod settings;
#[cfg(test)]
mod tests;
mod tools;

use fusebox_sdk::{
    CallTag, Event, FileTag, Finding, Fingerprint, Kind, Policy, Rule, SettingsError,
};

use crate::commands::{CallContext, is_explained};
use crate::rules::{
    DATABASE, DELETE, DISCARD, DOWNLOAD, INFRASTRUCTURE, LISTED, LOST_WORK, MACHINE, OVERWRITE,
    PUBLISH, PUSH, REMEDY, SEND, SPEND, TOOL, UNKNOWN_DELETE,
};
use crate::settings::Irreversible;
use crate::tools::matches_any_tool;

impl Policy for Irreversible {
    /// Identifies the last notice, because an agent can try to finish several times in a turn.
    type State = Option<Fingerprint>;
    const RULES: &[Rule] = &[
        DELETE,
        OVERWRITE,
        UNKNOWN_DELETE,
        DISCARD,
        PUSH,
        PUBLISH,
        SEND,
        SPEND,
        INFRASTRUCTURE,
        DATABASE,
        MACHINE,
        DOWNLOAD,
        LISTED,
        TOOL,
        LOST_WORK,
    ];
    const EVENTS: &[Kind] = &[Kind::ToolCall, Kind::FinishAttempt, Kind::Prompt];

    fn evaluate(&self, last_notice: &mut Option<Fingerprint>, event: &Event) -> Vec<Finding> {
        if event.kind() == Kind::ToolCall {
            return self.check_call(event);
        }
        if let Some(work) = event.lost_work().filter(|_| self.notify)
            && let Some(losses) = lost_work::describe(&work, &self.scratch)
        {
            let identity = fusebox_sdk::fingerprint(&format!("{} {losses}", work.checkpoint));
            if last_notice.replace(identity) != Some(identity) {
                LOST_WORK.notify(&lost_work::message(&losses, &work, event.kind()));
            }
        }
        Vec::new()
    }

    fn validate(&self) -> Result<(), SettingsError> {
        for (key, commands) in
            [("commands", &self.commands), ("exempt_commands", &self.exempt_commands)]
        {
            if commands.iter().any(|command| command.trim().is_empty()) {
                return Err(SettingsError::new(
                    key,
                    "an empty entry would match every command; remove it",
                ));
            }
        }
        self.scratch.validate("scratch")
    }
}

impl Irreversible {
    fn check_call(&self, event: &Event) -> Vec<Finding> {
        let Some(call) =
            event.call().filter(|call| !matches_any_tool(&self.exempt_tools, &call.tool))
        else {
            return Vec::new();
        };
        let (files, commands) = (event.files(), event.commands());
        let (exempt, checked) = self.split_exempt(&commands);
        let mut reverted = files.iter().filter(|file| file.has(FileTag::Reverts)).peekable();
        let reverts_only_own_changes =
            reverted.peek().is_some() && reverted.all(|file| file.has(FileTag::Restores));

        let connections = event.connections();
        let context = CallContext {
            connections: &connections,
            is_mcp: call.has(CallTag::Mcp),
            reverts_only_own_changes,
        };
        let mut findings: Vec<_> =
            checked.iter().flat_map(|command| self.check_command(command, &context)).collect();
        findings.extend(self.check_deletes(&files, &exempt));
        findings.extend(self.check_overwrites(&files, &exempt));
        findings.extend(
            event.opaque().iter().filter_map(|opaque| self.check_opaque(opaque, &exempt, &checked)),
        );
        let sends_without_command = connections.iter().any(|connection| {
            connection.sends && !connection.loopback && !is_explained(connection, &commands)
        });
        if sends_without_command {
            let message = format!("`{}` sends data to another machine", call.summary);
            findings.push(SEND.finding(self.action, message, REMEDY));
        }
        findings.extend(self.check_tool(&call, &files));
        findings
    }
}

fusebox_sdk::export_policy!(Irreversible);
