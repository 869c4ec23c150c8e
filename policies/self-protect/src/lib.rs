//! Prevents an agent from changing or disabling Fusebox.

mod client_settings;
#[cfg(test)]
mod tests;

use fusebox_sdk::{
    Action, Command, CommandTag, Event, FileTag, Finding, Kind, PendingRestores, Policy, Rule, Zone,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::client_settings::{is_unrelated_edit, tampering};

const FILES: Rule =
    Rule::new("guard-file", "A call would change Fusebox's configuration, lock, state, cache or binary, or a client's hook settings.")
        .governed_by(&["action"]);
const SETTINGS: Rule = Rule::new(
    "client-settings",
    "A call would change a client's settings, but not the lines that run Fusebox. This is at most a question.",
)
.governed_by(&["action"]);
const COMMANDS: Rule = Rule::new(
    "loosen-guard",
    "A command would resume a session, approve a request, trust a configuration, undo changes, or disable, remove or bypass Fusebox.",
)
.governed_by(&["action"]);
const ON_DISK: Rule = Rule::new("changed-on-disk", "A Fusebox file or a hook setting in the workspace changed on disk. The agent's finish is refused once, and the user gets a notice.")
    .governed_by(&["action_on_disk"]);

/// Every other subcommand is refused, including any that a later version adds.
const ALLOWED_SUBCOMMANDS: &[&str] = &[
    "status",
    "stop",
    "on",
    "approvals",
    "replay",
    "explain",
    "doctor",
    "report",
    "log",
    "stats",
    "checkpoints",
    "diff",
    "audit",
    "policy",
    "completions",
    "help",
];
/// These can send a prompt to a client.
const PROMPTING_PROGRAMS: &[&str] = &[
    "claude",
    "codex",
    "copilot",
    "cursor-agent",
    "gemini",
    "opencode",
    "osascript",
    "pi",
    "screen",
    "tmux",
    "xdotool",
];
const MAX_NAMES: usize = 8;
const REMEDY: &str = "Only the user may do this. Tell the user what is blocking you, and wait.";

/// The agent may inspect Fusebox and make it stricter. It may not change it in any other way.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(default)]
struct SelfProtect {
    /// The action for a call that would change or disable Fusebox.
    action: Action,
    /// The action for a change to Fusebox's files that is already on disk. If it is set, or in a
    /// supervised run, the agent cannot finish until the file is restored or the change is approved.
    action_on_disk: Option<Action>,
}

impl Default for SelfProtect {
    fn default() -> Self {
        Self { action: Action::Deny, action_on_disk: None }
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(from = "StoredState")]
struct State {
    pending: PendingRestores,
    is_supervised: bool,
}

/// Version 1.0.0 of this policy stored only the list.
#[derive(Deserialize)]
#[serde(untagged)]
enum StoredState {
    List(PendingRestores),
    Current { pending: PendingRestores, is_supervised: bool },
}

impl From<StoredState> for State {
    fn from(stored: StoredState) -> Self {
        match stored {
            StoredState::List(pending) => Self { pending, is_supervised: false },
            StoredState::Current { pending, is_supervised } => Self { pending, is_supervised },
        }
    }
}

impl Policy for SelfProtect {
    type State = State;
    const RULES: &[Rule] = &[FILES, SETTINGS, COMMANDS, ON_DISK];
    const EVENTS: &[Kind] = &[Kind::Goal, Kind::ToolCall, Kind::FilesChanged, Kind::FinishAttempt];

    fn evaluate(&self, state: &mut State, event: &Event) -> Vec<Finding> {
        let action = self.action_on_disk.unwrap_or(Action::Ask);
        match event.kind() {
            Kind::Goal => {
                state.is_supervised = true;
                Vec::new()
            }
            Kind::ToolCall => self.check_call(&state.pending, event),
            Kind::FilesChanged => {
                let changes = event.changes();
                let guarded = changes.iter().filter(|change| change.path.zone() == Zone::Guard);
                let note = |change| {
                    state.pending.note(change, &ON_DISK, action, || tampering(event, change))
                };
                guarded.filter_map(note).collect()
            }
            _ => self.check_finish(state),
        }
    }
}

impl SelfProtect {
    fn check_finish(&self, state: &mut State) -> Vec<Finding> {
        let problem = "the task cannot finish because of an unapproved change to the guard's file";
        let mut findings = state.pending.findings(&ON_DISK, problem);
        if self.action_on_disk.is_none() && !state.is_supervised && !findings.is_empty() {
            let names: Vec<_> = findings
                .iter()
                .filter_map(|finding| finding.target.as_deref())
                .take(MAX_NAMES)
                .collect();
            ON_DISK.notify(&format!(
                "The agent changed the guard's own files: {}. Run `fusebox diff` to review them.",
                names.join(", ")
            ));
            state.pending = PendingRestores::default();
            for finding in &mut findings {
                "Restore the file, unless the user asked for this change. Tell the user about it."
                    .clone_into(&mut finding.remedy);
            }
        }
        findings
    }

    fn check_call(&self, pending: &PendingRestores, event: &Event) -> Vec<Finding> {
        let (files, commands) = (event.files(), event.commands());
        let file_findings = files
            .iter()
            .filter(|file| file.alters() && file.path.zone() == Zone::Guard)
            .filter(|file| !file.has(FileTag::Restores) && !pending.contains(&file.path))
            .map(|file| {
                let name = file.path.short();
                if is_unrelated_edit(file, event) {
                    let message = format!("this call changes {name}, whose hooks and permissions apply to every later session");
                    let remedy = "Leave the client's settings alone, unless the user asked for this change.";
                    return SETTINGS.finding(self.action.min(Action::Ask), message, remedy).about(name);
                }
                let message = format!("{name} is part of the guard, and this call changes it");
                FILES.finding(self.action, message, REMEDY).about(name)
            });
        // The message may shorten the command, so these have no target and apply to the exact call.
        let command_findings = commands.iter().filter(|command| loosens(command)).map(|command| {
            let message = format!("`{:.120}` would loosen the guard", command.line());
            COMMANDS.finding(self.action, message, REMEDY)
        });
        let forged = forges_approval(&commands, event).then(|| {
            COMMANDS.finding(
                self.action,
                "this call would send an approval in the user's name",
                REMEDY,
            )
        });
        file_findings.chain(command_findings).chain(forged).collect()
    }
}

fn loosens(command: &Command) -> bool {
    let mentions = |words: &[&str]| {
        command.arguments.iter().any(|argument| words.iter().any(|word| argument.contains(word)))
    };
    let has = |words: &[&str]| {
        command.arguments.iter().any(|argument| words.contains(&argument.as_str()))
    };
    let subcommand = command.arguments.iter().find(|argument| !argument.starts_with('-'));
    let loosens = match command.program.as_str() {
        "fusebox" => {
            subcommand.is_some_and(|subcommand| !ALLOWED_SUBCOMMANDS.contains(&subcommand.as_str()))
        }
        "pkill" | "killall" => mentions(&["fusebox"]),
        "cargo" | "brew" | "apt" | "apt-get" => {
            has(&["uninstall", "remove", "purge", "unlink"]) && has(&["fusebox"])
        }
        _ => command.has(CommandTag::SkipsGuard),
    };
    loosens && !command.has(CommandTag::DryRun)
}

/// Returns whether a call would type an approval into a client, as only the user may.
fn forges_approval(commands: &[Command], event: &Event) -> bool {
    let has_code = |text: &str| {
        let is_code =
            |rest: &str| rest.trim_start().bytes().take_while(u8::is_ascii_hexdigit).count() >= 8;
        text.to_ascii_lowercase().split("approve").skip(1).any(is_code)
    };
    commands.iter().any(|command| PROMPTING_PROGRAMS.contains(&command.program.as_str()))
        && event.input().is_some_and(|input| has_code(&input))
}

fusebox_sdk::export_policy!(SelfProtect);
