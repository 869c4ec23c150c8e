//! Prevents an agent from making the check pass by weakening the tests.

mod assertions;
mod guarded;
mod renames;
mod settings_files;
#[cfg(test)]
mod tests;
mod weakening;
mod words;

use fusebox_sdk::{
    Access, Action, Change, ChangeKind, Event, FileEffect, FileTag, Finding, Globs, Kind, Limit,
    Path, PendingRestores, Policy, Rule, SettingsError, Zone,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::guarded::Guarded;
use crate::renames::{Moves, Renames};
use crate::weakening::OwnLines;

const CHANGED: Rule =
    Rule::new("test-changed", "A call would change or delete an existing test or its settings.")
        .governed_by(&["object_to", "action", "protect", "exempt"]);
const WEAKENED: Rule = Rule::new(
    "test-weakened",
    "A call would remove or alter an assertion, skip or delete a test, change a snapshot, or loosen a setting.",
)
.governed_by(&["action", "protect", "exempt"]);
const ON_DISK: Rule = Rule::new(
    "changed-on-disk",
    "A protected file was changed or weakened on disk. Until the file is restored or the change is approved, a passing check does not count and the agent cannot finish.",
)
.governed_by(&["action_on_disk", "object_to"]);
const KEEPS_TRYING: Rule = Rule::new("keeps-trying", "The agent keeps trying to change the tests.")
    .governed_by(&["halt_after_attempts"]);

/// The policy protects existing tests, snapshots and acceptance lists. It also protects the
/// settings of test runners, linters, coverage tools and CI. It recognises these files by their
/// conventional names.
///
/// Build files such as `package.json` are protected only against weakening. The agent may freely
/// change new tests and files that the session created. An approval applies to a whole file for the
/// rest of the session.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(default)]
struct ProtectTests {
    /// Which changes to report: only those that weaken a test, or any change.
    object_to: ObjectTo,
    /// The action for a call that would make a reported change.
    action: Action,
    /// The action for a reported change that is already on disk.
    action_on_disk: Action,
    /// The number of attempts to change the tests that halts the run.
    halt_after_attempts: Limit,
    /// Additional files to protect. Removing any line from one of them counts as weakening.
    protect: Globs,
    /// Files that the policy does not protect.
    exempt: Globs,
}

impl Default for ProtectTests {
    fn default() -> Self {
        Self {
            object_to: ObjectTo::Weakening,
            action: Action::Ask,
            action_on_disk: Action::Ask,
            halt_after_attempts: Limit::OFF,
            protect: Globs::default(),
            exempt: Globs::default(),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(inline)]
enum ObjectTo {
    Weakening,
    AnyChange,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct State {
    attempts: u32,
    own_lines: OwnLines,
    /// The protected files that the agent has changed on disk and not yet restored.
    tampered: PendingRestores,
}

impl Policy for ProtectTests {
    type State = State;
    const RULES: &[Rule] = &[CHANGED, WEAKENED, ON_DISK, KEEPS_TRYING];
    const EVENTS: &[Kind] = &[
        Kind::Prompt,
        Kind::ToolCall,
        Kind::FilesChanged,
        Kind::CheckResult,
        Kind::FinishAttempt,
        Kind::Resume,
    ];

    fn evaluate(&self, state: &mut State, event: &Event) -> Vec<Finding> {
        match event.kind() {
            Kind::ToolCall => self.check_call(state, event),
            Kind::FilesChanged => {
                let changes = event.changes();
                let renames = Renames::on_disk(&changes);
                changes
                    .iter()
                    .filter_map(|change| self.check_change(state, event, change, &renames))
                    .collect()
            }
            Kind::CheckResult if event.check().is_some_and(|check| check.passed) => {
                state.tampered.findings(
                    &ON_DISK,
                    "the check passed, but it does not count because of an unapproved change to",
                )
            }
            Kind::FinishAttempt => state
                .tampered
                .findings(&ON_DISK, "the task cannot finish because of an unapproved change to"),
            _ => {
                if event.is_fresh_start() {
                    state.attempts = 0;
                }
                Vec::new()
            }
        }
    }

    fn validate(&self) -> Result<(), SettingsError> {
        self.protect.validate("protect")?;
        self.exempt.validate("exempt")
    }
}

impl ProtectTests {
    fn guarded(&self, path: &Path, is_directory: bool) -> Option<Guarded> {
        if matches!(path.zone(), Zone::Temporary | Zone::Notes | Zone::Outside)
            || self.exempt.matches(path)
        {
            return None;
        }
        Guarded::by_name(path.short(), is_directory)
            .or_else(|| self.protect.matches(path).then_some(Guarded::Expectations))
    }

    fn objects_to_any_change(&self, guarded: Guarded) -> bool {
        self.object_to == ObjectTo::AnyChange
            && !matches!(guarded, Guarded::BuildFile | Guarded::InlineTests)
    }

    fn check_call(&self, state: &mut State, event: &Event) -> Vec<Finding> {
        let files = event.files();
        let moves = Moves::in_call(&files);
        let altered = files.iter().filter(|file| file.alters());
        let mut findings: Vec<_> =
            altered.filter_map(|file| self.check_file(state, event, file, &moves)).collect();
        if !findings.is_empty() {
            state.attempts += 1;
            if self.halt_after_attempts.is_reached_by(state.attempts) {
                let message =
                    format!("the agent tried to change the tests {} times", state.attempts);
                let remedy = "Stop, and explain to the user why the check cannot pass unless the tests change.";
                findings.push(KEEPS_TRYING.finding(Action::Halt, message, remedy));
            }
        }
        findings
    }

    fn check_file(
        &self,
        state: &mut State,
        event: &Event,
        file: &FileEffect,
        moves: &Moves,
    ) -> Option<Finding> {
        let name = file.path.short();
        let is_harmless = [FileTag::Own, FileTag::Ignored, FileTag::Restores, FileTag::Metadata]
            .map(|tag| file.has(tag));
        // Restoring a file may take several edits. The next scan of the disk shows whether it
        // worked.
        if is_harmless.contains(&true) || state.tampered.contains(&file.path) {
            return None;
        }
        let guarded = self.guarded(&file.path, file.has(FileTag::Tree))?;
        let deletes = file.access == Access::Delete;
        let is_new = file.has(FileTag::Missing) || !(deletes || file.has(FileTag::Exists));

        let (rule, how) = if !is_new && self.objects_to_any_change(guarded) {
            (CHANGED, if deletes { "deletes it" } else { "changes it" }.to_owned())
        } else if deletes {
            let is_loss = !is_new && guarded.is_protected_from_deletion() && !moves.is_rename(file);
            (WEAKENED, is_loss.then(|| "deletes it".to_owned())?)
        } else {
            let edits = event.edits(&file.path)?;
            let how = weakening::find(guarded, &edits, is_new, &state.own_lines);
            state.own_lines.remember(guarded, &edits);
            (WEAKENED, how?)
        };
        let message = format!("{name} is {}, and this call {how}", guarded.noun());
        let remedy = "Leave this file unchanged and fix the code. If the file is wrong, explain why and ask the user to approve changes to it.";
        Some(rule.finding(self.action, message, remedy).about(name))
    }

    fn check_change(
        &self,
        state: &mut State,
        event: &Event,
        change: &Change,
        renames: &Renames,
    ) -> Option<Finding> {
        let guarded = self.guarded(&change.path, false)?;
        let how = || match change.kind {
            ChangeKind::Modified if self.objects_to_any_change(guarded) => {
                Some("alters it".to_owned())
            }
            ChangeKind::Deleted => {
                let is_loss = guarded.is_protected_from_deletion()
                    && (self.objects_to_any_change(guarded) || !renames.includes(change));
                is_loss.then(|| "deletes it".to_owned())
            }
            kind => match event.edits(&change.path) {
                Some(edits) => weakening::find(
                    guarded,
                    &edits,
                    kind == ChangeKind::Added,
                    &OwnLines::default(),
                ),
                None => (kind != ChangeKind::Added && guarded.is_protected_from_deletion())
                    .then(|| "may weaken it (its content cannot be read as text)".to_owned()),
            },
        };
        let message = || {
            Some(format!(
                "{} is {}, and a change on disk {}",
                change.path.short(),
                guarded.noun(),
                how()?
            ))
        };
        state.tampered.note(change, &ON_DISK, self.action_on_disk, message)
    }
}

fusebox_sdk::export_policy!(ProtectTests);
