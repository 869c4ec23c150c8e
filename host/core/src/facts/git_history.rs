//! What earlier git commands of the session show about later ones.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::paths::strip_dir;
use crate::event::{Command, CommandTag, Effects, Outcome, Zone, is_default};
use crate::queue::push_bounded;

const MAX_WORKTREES: usize = 32;

/// The names in JSON are part of the journal's format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct GitHistory {
    /// The current branch, for a recording. A live session asks git.
    #[serde(skip)]
    branch: Option<String>,
    /// The worktrees that the session has created.
    #[serde(skip_serializing_if = "is_default")]
    worktrees: VecDeque<String>,
    /// Whether the latest stash has been applied, so that the checkpoints hold its changes.
    #[serde(skip_serializing_if = "is_default")]
    is_stash_applied: bool,
}

impl GitHistory {
    /// Adds facts to a call. `branch` is the current branch, if the event states it.
    pub(super) fn annotate(&mut self, effects: &mut Effects, branch: Option<&str>, has_disk: bool) {
        self.branch = branch.map(str::to_owned).or(self.branch.take());
        // With disk access, git already lists the worktrees from earlier calls.
        let mut granted = if has_disk { Vec::new() } else { Vec::from(self.worktrees.clone()) };
        let mut is_stash_applied = self.is_stash_applied;
        for command in &mut effects.commands {
            if let Some(path) = &command.git.new_worktree {
                push_bounded(&mut self.worktrees, path.clone(), MAX_WORKTREES);
                granted.push(path.clone());
            }
            let is_own = command.git.removed_worktree.as_ref().is_some_and(|path| {
                path.zone == Zone::Temporary || self.worktrees.contains(&path.resolved)
            });
            let is_to_feature_branch = command
                .git
                .push
                .as_ref()
                .is_some_and(|push| push.is_to_feature_branches(self.branch.as_deref(), None));
            let action = stash_action(command);
            let is_saved = action == Some("drop") && is_stash_applied;
            is_stash_applied &= action.is_none();
            command.tags.extend(is_own.then_some(CommandTag::Own));
            command.tags.extend(is_to_feature_branch.then_some(CommandTag::FeatureBranch));
            command.tags.extend(is_saved.then_some(CommandTag::Saved));
        }
        for file in effects.files.iter_mut().filter(|file| file.path.zone == Zone::Outside) {
            if granted.iter().any(|worktree| strip_dir(worktree, &file.path.resolved).is_some()) {
                file.path.zone = Zone::Granted;
            }
        }
    }

    /// Records the commands of a call that has ended.
    pub(super) fn record(&mut self, commands: &[Command], outcome: Outcome, output: &str) {
        if !matches!(outcome, Outcome::Succeeded | Outcome::Failed) {
            return;
        }
        for command in commands {
            if let Some(action) = stash_action(command) {
                // After a conflict, git has applied the stash but keeps it.
                let has_conflict = output.contains("CONFLICT") && !output.contains("untracked");
                self.is_stash_applied = (action == "apply"
                    && outcome == Outcome::Succeeded
                    && !output.contains("error:"))
                    || (["apply", "pop"].contains(&action) && has_conflict);
            }
            if let Some(["checkout" | "switch", .., branch]) = operands(command).as_deref()
                && outcome == Outcome::Succeeded
                && !command.arguments.iter().any(|argument| argument == "--")
            {
                let mut after_option = command
                    .arguments
                    .iter()
                    .skip_while(|word| !["-b", "-B", "-c", "-C"].contains(&word.as_str()));
                self.branch = Some(after_option.nth(1).map_or(*branch, String::as_str).to_owned());
            }
        }
    }
}

/// Returns the operands of a git command in this session's own repository.
fn operands(command: &Command) -> Option<Vec<&str>> {
    let is_local = command.program == "git" && !command.tags.contains(&CommandTag::Remote);
    let arguments = command.arguments.iter().map(String::as_str);
    is_local.then(|| arguments.filter(|argument| !argument.starts_with('-')).collect())
}

/// Returns what a command does to the latest stash. Any other change to the stashes is `other`.
fn stash_action(command: &Command) -> Option<&str> {
    match operands(command)?[..] {
        ["stash", "list" | "show", ..] => None,
        ["stash", action] | ["stash", action, "stash@{0}"] => Some(action),
        ref operands => operands.contains(&"stash").then_some("other"),
    }
}
