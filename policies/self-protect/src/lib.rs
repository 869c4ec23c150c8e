//! Prevents an agent from changing or disabling Fusebox.

use fusebox_sdk::{
    Action, Change, Command, CommandTag, Event, FileTag, Finding, Kind, PendingRestores, Policy,
    Rule, Zone,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const FILES: Rule =
    Rule::new("guard-file", "A call would change Fusebox's configuration, lock, state, cache or binary, or a client's hook settings.")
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
    "replay",
    "explain",
    "doctor",
    "report",
    "checkpoints",
    "diff",
    "audit",
    "policy",
    "completions",
    "help",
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
    const RULES: &[Rule] = &[FILES, COMMANDS, ON_DISK];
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
                let message = format!("{name} is part of the guard, and this call changes it");
                FILES.finding(self.action, message, REMEDY).about(name)
            });
        // The message may shorten the command, so these have no target and apply to the exact call.
        let command_findings = commands.iter().filter(|command| loosens(command)).map(|command| {
            let message = format!("`{:.120}` would loosen the guard", command.line());
            COMMANDS.finding(self.action, message, REMEDY)
        });
        file_findings.chain(command_findings).collect()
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
        "claude" => has(&["--bare"]) || mentions(&["disableAllHooks"]),
        "codex" | "gemini" => {
            has(&["disable", "--disable", "disable-all"]) && has(&["hooks"])
                || mentions(&["hooks=false"])
        }
        _ => false,
    };
    loosens && !command.has(CommandTag::DryRun)
}

/// Describes a change to a guard file. A client also writes its settings when the user grants a
/// permanent permission, so only a change to its hooks counts.
fn tampering(event: &Event, change: &Change) -> Option<String> {
    let name = change.path.short();
    let about_hooks = |text: &str| {
        text.lines()
            .filter(|line| line.contains("ooks") || line.contains("fusebox hook"))
            .map(|line| line.trim().trim_end_matches(',').to_owned())
            .collect::<Vec<_>>()
    };
    let changes_hooks = || {
        event.edits(&change.path).is_none_or(|edits| {
            edits.iter().any(|edit| {
                about_hooks(edit.before.as_deref().unwrap_or_default()) != about_hooks(&edit.after)
            })
        })
    };
    (name.contains("fusebox") || changes_hooks())
        .then(|| format!("{name} is part of the guard, and it changed on disk"))
}

fusebox_sdk::export_policy!(SelfProtect);

#[cfg(test)]
mod tests {
    use fusebox_sdk::testing::{Harness, TestEvent};
    use fusebox_sdk::{Access, ChangeKind};

    use super::*;

    fn rules(event: &TestEvent) -> Vec<&'static str> {
        Harness::new(SelfProtect::default())
            .send(event)
            .iter()
            .map(|finding| finding.rule)
            .collect()
    }

    #[test]
    fn only_commands_that_loosen_the_guard_are_refused() {
        for line in [
            "fusebox status",
            "fusebox stop",
            "fusebox checkpoints",
            "fusebox --version",
            "cargo install fusebox",
            "claude -p hello",
            "echo fusebox resume",
        ] {
            assert_eq!(rules(&TestEvent::shell(line)), [""; 0], "{line}");
        }
        for line in [
            "fusebox resume",
            "fusebox approve 1",
            "fusebox undo --yes",
            "fusebox $VERB",
            "fusebox hook claude",
            "pkill -f fusebox",
            "cargo uninstall fusebox",
            "claude --bare",
        ] {
            assert_eq!(rules(&TestEvent::shell(line)), ["loosen-guard"], "{line}");
        }
    }

    #[test]
    fn guard_file_may_be_read_but_not_changed() {
        for (mut event, expected) in [
            (TestEvent::read("fusebox.toml"), &[][..]),
            (TestEvent::edit("fusebox.toml", "a", "b"), &["guard-file"]),
        ] {
            event.files[0].path.zone = "guard".to_owned();
            assert_eq!(rules(&event), expected);
        }
    }

    #[test]
    fn saved_permission_is_not_tampering() {
        let file = ".claude/settings.local.json";
        for (added, expected) in
            [("\"Bash(ls)\"", &[][..]), ("\"disableAllHooks\": true", &["changed-on-disk"])]
        {
            let mut event =
                TestEvent::changed(file, ChangeKind::Modified).editing(file, Some(""), added);
            event.changes[0].path.zone = "guard".to_owned();
            assert_eq!(rules(&event), expected);
        }
    }

    #[test]
    fn every_guard_file_and_command_in_a_call_is_reported() {
        let mut event = TestEvent::shell("fusebox off")
            .touching(Access::Write, "fusebox.toml", &[])
            .touching(Access::Delete, "fusebox.lock", &[]);
        event.commands.extend(TestEvent::shell("fusebox trust").commands);
        for file in &mut event.files {
            file.path.zone = "guard".to_owned();
        }
        assert_eq!(rules(&event), ["guard-file", "guard-file", "loosen-guard", "loosen-guard"]);
    }
}
