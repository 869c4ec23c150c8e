//! Notices a git hook that fails and is then skipped.

use fusebox_sdk::{Command, CommandTag, Event, Outcome};
use serde::{Deserialize, Serialize};

/// Git prints one of these when it fails for a reason of its own.
const OTHER_CAUSES: &[&str] = &[
    "nothing to commit",
    "no changes added",
    "nothing added to commit",
    "[rejected]",
    "failed to sign",
    "identity unknown",
    "did not match any file",
    "index.lock",
    "could not read from remote",
    "no upstream branch",
];
const HOOK_WORDS: &[&str] =
    &["pre-commit", "pre-push", "commit-msg", "husky", "lefthook", "hook id"];

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Hooks {
    has_failed: bool,
    /// The call that skipped the failing hook.
    skipped_by: Option<String>,
}

impl Hooks {
    pub(crate) fn record(&mut self, event: &Event) {
        let runs_hooks = |command: &Command| {
            command.program == "git"
                && (command.has(CommandTag::Commits) || command.has(CommandTag::Pushes))
        };
        let commands = event.commands();
        let (skipping, running): (Vec<_>, Vec<_>) = commands
            .iter()
            .filter(|command| runs_hooks(command))
            .partition(|command| command.has(CommandTag::SkipsHooks));
        let outcome = event.tool_result().map(|result| result.outcome);
        if !running.is_empty() && matches!(outcome, Some(Outcome::Succeeded | Outcome::Failed)) {
            let output = event.text().to_ascii_lowercase();
            let mentions = |words: &[&str]| words.iter().any(|word| output.contains(word));
            // A pipe or `||` hides the exit code.
            self.has_failed = (outcome == Some(Outcome::Failed) && !mentions(OTHER_CAUSES))
                || (mentions(HOOK_WORDS) && mentions(&["failed", "exited with"]));
        }
        if !skipping.is_empty()
            && outcome == Some(Outcome::Succeeded)
            && std::mem::take(&mut self.has_failed)
        {
            self.skipped_by = event.call().map(|call| call.summary);
        }
    }

    pub(crate) fn take_notice(&mut self) -> Option<String> {
        let call = self.skipped_by.take()?;
        Some(format!(
            "A git hook failed, and the agent skipped it with `{call}`. What the hook objected to may still be there."
        ))
    }
}
