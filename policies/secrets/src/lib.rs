//! Prevents an agent from reading, storing or sending credentials.

mod known_files;
mod seen;
mod services;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use fusebox_sdk::{
    Access, Action, Call, CallTag, Event, FileEffect, FileTag, Finding, Globs, Kind, Path, Policy,
    Rule, SecretPlace, SecretUse, SettingsError, Zone,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::seen::{MARKER, Origin, Seen};

const READ: Rule =
    Rule::new("read-secret", "A call would read a file that contains keys or credentials.")
        .governed_by(&["action", "reads", "files", "exempt"]);
const WRITE: Rule = Rule::new(
    "write-credential",
    "A call would write a key or a token into a file that is not meant for secrets.",
)
.governed_by(&["action", "exempt"]);
const SEND: Rule =
    Rule::new("send-credential", "A call would send a credential to another machine, or a secret variable to a host that it is not meant for.")
        .governed_by(&["action"]);
const PRINT: Rule =
    Rule::new("print-secret", "A command would print a credential or a secret variable.")
        .governed_by(&["action"]);
const PUSH: Rule =
    Rule::new("push-secret", "A push would send a commit that adds a file of secrets.")
        .governed_by(&["action", "files", "exempt"]);
const SEEN: Rule = Rule::new(
    "secret-in-output",
    "A secret appeared in a tool's output. This is a notice for the user, at the end of the turn.",
)
.governed_by(&["notify", "exempt"]);

const WHY_FINAL: &str = "A secret that the model has seen has to be replaced";

/// The policy recognises common secret files by name, such as `.env`, private keys, and the
/// credentials of cloud providers and package registries. It ignores templates such as
/// `.env.example`.
///
/// The policy never receives a credential. The host replaces each one with a marker.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(default)]
struct Secrets {
    /// The action for a call that would read, write or send a secret.
    action: Action,
    /// Which reads of a secret file to report: only those that show its values to the model or
    /// send them, or also those that load it into a program's environment or list its names.
    reads: Reads,
    /// Whether to tell the user when a secret has appeared in a tool's output.
    notify: bool,
    /// Additional files that hold secrets.
    files: Globs,
    /// Files that the agent may read and write without approval, such as test fixtures.
    exempt: Globs,
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
enum Reads {
    Shown,
    All,
}

impl Default for Secrets {
    fn default() -> Self {
        Self {
            action: Action::Ask,
            reads: Reads::Shown,
            notify: true,
            files: Globs::default(),
            exempt: Globs::default(),
        }
    }
}

impl Policy for Secrets {
    type State = Seen;
    const RULES: &[Rule] = &[READ, WRITE, SEND, PRINT, PUSH, SEEN];
    const EVENTS: &[Kind] = &[Kind::ToolCall, Kind::ToolResult, Kind::FinishAttempt, Kind::Prompt];

    fn evaluate(&self, seen: &mut Seen, event: &Event) -> Vec<Finding> {
        match event.kind() {
            Kind::ToolCall => return self.check_call(seen, event),
            Kind::ToolResult if self.notify => self.record_output(seen, event),
            _ if event.subagent().is_some() => {}
            _ => seen.take_notice().iter().for_each(|notice| SEEN.notify(notice)),
        }
        Vec::new()
    }

    fn validate(&self) -> Result<(), SettingsError> {
        self.files.validate("files")?;
        self.exempt.validate("exempt")
    }
}

impl Secrets {
    fn holds_secrets(&self, path: &Path) -> bool {
        known_files::holds_secrets(path) || self.files.matches(path)
    }

    fn check_call(&self, seen: &mut Seen, event: &Event) -> Vec<Finding> {
        let mut files = event.files();
        files.retain(|file| !self.exempt.matches(&file.path));
        let mut findings: Vec<_> = files.iter().filter_map(|file| self.check_push(file)).collect();
        files.retain(|file| !file.has(FileTag::Metadata));
        let stays_secret = self.reads == Reads::Shown
            && files
                .iter()
                .all(|file| file.access != Access::Write || self.holds_secrets(&file.path));
        let exposed = files.iter().filter(|file| self.is_exposed(file, stays_secret));
        findings.extend(exposed.map(|file| self.report_read(file, event)));
        findings.extend(event.secret_uses().iter().filter_map(|secret| self.check_use(secret)));
        if let Some(call) = event.call().filter(|call| !call.credentials.is_empty()) {
            seen.record_input(&event.input().unwrap_or_default());
            findings.extend(files.iter().filter_map(|file| self.check_write(event, &call, file)));
            findings.extend(self.check_sending(event, &call, &files));
        }
        findings
    }

    fn record_output(&self, seen: &mut Seen, event: &Event) {
        let output = event.text();
        let Some(call) = output.contains(MARKER).then(|| event.call()).flatten() else { return };
        let files = event.files();
        if files.is_empty() || !files.iter().all(|file| self.exempt.matches(&file.path)) {
            let reads_secrets = files.iter().any(|file| self.holds_secrets(&file.path))
                || event.secret_uses().iter().any(|secret| secret.place() == SecretPlace::Output);
            let origin = if reads_secrets {
                Origin::Secrets
            } else if !event.opaque().is_empty() && !call.has(CallTag::Searches) {
                Origin::Program
            } else {
                Origin::Other
            };
            seen.record_output(&call.summary, &output, origin);
        }
    }

    fn check_push(&self, file: &FileEffect) -> Option<Finding> {
        let name = file.path.short();
        let is_secret = || {
            self.files.matches(&file.path)
                || (self.holds_secrets(&file.path) && !known_files::is_sample(name))
        };
        (file.has(FileTag::Pushed) && is_secret()).then(|| {
            let message = format!("this push sends a commit that adds {name}, which holds secrets. The remote keeps them even after the file is deleted");
            let remedy = "Remove the file from the commits that are not pushed yet, and ignore it.";
            PUSH.finding(self.action, message, remedy).about(name)
        })
    }

    fn check_use(&self, secret: &SecretUse) -> Option<Finding> {
        let source = &secret.source;
        let name = if source == "$*" {
            "the environment, which may hold secrets".to_owned()
        } else {
            format!("the secret from `{source}`")
        };
        if secret.place() == SecretPlace::Output {
            let message = format!("this call prints {name}. {WHY_FINAL}");
            let remedy = "Pass the value straight to the program that needs it, or test only whether it is set.";
            return Some(
                PRINT.finding(self.action, message, remedy).about(format!("printing {source}")),
            );
        }
        if secret.place() == SecretPlace::Post {
            let message = format!("this call posts {name} where other people can read it");
            let remedy = "Leave the secret out of the text.";
            return Some(
                SEND.finding(self.action, message, remedy).about(format!("posting {source}")),
            );
        }
        let host = secret.host.as_deref().filter(|host| !services::is_meant_for(secret, host))?;
        let message = format!(
            "this call sends {name} to {host}, which it does not seem to be meant for. That machine can keep it"
        );
        let remedy = "Send a secret only to the service that issued it, or let the user decide.";
        Some(
            SEND.finding(self.action, message, remedy).about(format!("sending {source} to {host}")),
        )
    }

    /// `stays_secret` says whether a moved file is still recognised as a secret afterwards.
    fn is_exposed(&self, file: &FileEffect, stays_secret: bool) -> bool {
        // Moving a file counts as reading it, because its new name may not be recognised as a
        // secret.
        let is_read = (file.access == Access::Read
            && (self.reads == Reads::All || !file.has(FileTag::Unseen)))
            || (file.access == Access::Delete
                && !stays_secret
                && file.has(FileTag::Moved)
                && !file.has(FileTag::Tree));
        let is_sample = self.reads == Reads::Shown
            && file.has(FileTag::Committed)
            && known_files::is_sample(file.path.short())
            && !self.files.matches(&file.path);
        is_read
            && !is_sample
            && !file.has(FileTag::Own)
            && !file.has(FileTag::Missing)
            && self.holds_secrets(&file.path)
    }

    /// An approval to show a file does not cover sending it, so the target names the recipients.
    fn report_read(&self, file: &FileEffect, event: &Event) -> Finding {
        let name = file.path.short();
        let remedy = "Do not read this file. Use an example file, or ask the user for the information that you need.";
        let connections = event.connections();
        let hosts = connections
            .iter()
            .filter(|connection| !connection.loopback)
            .map(|connection| connection.host.as_deref().unwrap_or("another machine"))
            .filter(|host| !name.starts_with(&format!("{host}:")));
        let hosts = Vec::from_iter(hosts.collect::<BTreeSet<_>>()).join(", ");
        let (sending, target) = if hosts.is_empty() {
            (String::new(), name.to_owned())
        } else {
            (format!(", and may send it to {hosts}"), format!("{name} to {hosts}"))
        };
        let message = format!("this call reads {name}, which holds secrets{sending}. {WHY_FINAL}");
        READ.finding(self.action, message, remedy).about(target)
    }

    fn check_write(&self, event: &Event, call: &Call, file: &FileEffect) -> Option<Finding> {
        if file.access != Access::Write
            || file.path.zone() == Zone::Temporary
            || self.holds_secrets(&file.path)
        {
            return None;
        }
        let edits = event.edits(&file.path);
        let is_added = |kind: &&String| {
            let marker = format!("{MARKER}{kind}");
            let count =
                |text: Option<&String>| text.map_or(0, |text| text.matches(&marker).count());
            edits.as_ref().is_none_or(|edits| {
                edits.iter().any(|edit| count(Some(&edit.after)) > count(edit.before.as_ref()))
            })
        };
        // Passwords are ignored, because dummy passwords are common in tests and local settings.
        let kinds = call.credentials.iter().filter(|kind| *kind != "password").filter(is_added);
        let kinds = kinds.map(String::as_str).collect::<Vec<_>>().join(", ");
        let name = file.path.short();
        let remedy =
            "Read the credential from the environment, and keep its value out of the project.";
        (!kinds.is_empty()).then(|| {
            let message = format!("this call writes a credential ({kinds}) into {name}");
            WRITE.finding(self.action, message, remedy).about(format!("{kinds} in {name}"))
        })
    }

    fn check_sending(&self, event: &Event, call: &Call, files: &[FileEffect]) -> Vec<Finding> {
        // A credential that is only written to a file is not sent by the call's other commands.
        let is_only_written = files.iter().any(|file| file.access == Access::Write)
            && !event
                .commands()
                .iter()
                .any(|command| command.program != "echo" && command.line().contains(MARKER));
        let mut recipients: BTreeSet<_> = event
            .connections()
            .into_iter()
            .filter(|connection| !connection.loopback && !is_only_written)
            .map(|connection| connection.host)
            .collect();
        if recipients.is_empty() && call.has(CallTag::Mcp) && files.is_empty() {
            recipients.insert(Some(call.tool.clone()));
        }
        let kinds = call.credentials.join(", ");
        let finding = |recipient: &str| {
            let message = format!("this call sends a credential ({kinds}) to {recipient}");
            SEND.finding(
                self.action,
                message,
                "Remove the credential from the call, or let the user decide.",
            )
        };
        recipients
            .into_iter()
            .map(|recipient| match recipient {
                Some(recipient) => finding(&recipient).about(format!("{kinds} to {recipient}")),
                // An unknown host has no target, so an approval applies to this call only.
                None => finding("another machine"),
            })
            .collect()
    }
}

fusebox_sdk::export_policy!(Secrets);
