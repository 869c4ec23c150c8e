//! Prevents an agent from making the check pass by weakening the tests. The original tests must
//! still pass.

mod assertions;
mod guarded;
mod renames;
mod review;
mod rules;
mod settings;
mod settings_files;
#[cfg(test)]
mod tests;
mod weakening;
mod words;

use fusebox_sdk::{
    Access, Action, Author, Change, ChangeKind, Event, FileEffect, FileTag, Finding, Kind,
    PendingRestores, Policy, Rule, Runner, SettingsError,
};
use serde::{Deserialize, Serialize};

use crate::renames::{Moves, Renames};
use crate::review::Review;
use crate::rules::{
    CHANGED, DETECTS_RUNNER, KEEPS_TRYING, NOT_VERIFIED, ON_DISK, ORIGINALS_FAIL, WEAKENED,
};
use crate::settings::ProtectTests;
use crate::weakening::OwnLines;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct State {
    attempts: u32,
    own_lines: OwnLines,
    /// The protected files that the agent has changed on disk and not yet restored.
    tampered: PendingRestores,
    review: Review,
}

impl Policy for ProtectTests {
    type State = State;
    const RULES: &[Rule] =
        &[WEAKENED, ORIGINALS_FAIL, DETECTS_RUNNER, NOT_VERIFIED, CHANGED, ON_DISK, KEEPS_TRYING];
    const EVENTS: &[Kind] = &[
        Kind::Prompt,
        Kind::ToolCall,
        Kind::FilesChanged,
        Kind::CheckResult,
        Kind::Verification,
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
            Kind::CheckResult => {
                let Some(check) = event.check() else { return Vec::new() };
                state.review.is_supervised |= check.runner() == Runner::Supervisor;
                let problem =
                    "the check passed, but it does not count because of an unapproved change to";
                if check.passed { state.tampered.findings(&ON_DISK, problem) } else { Vec::new() }
            }
            Kind::Verification => event
                .verification()
                .map(|found| state.review.judge(self, &found))
                .unwrap_or_default(),
            Kind::FinishAttempt => {
                // In a run, the agent's finish comes before the verification.
                if !state.review.is_supervised && event.subagent().is_none() {
                    state.review.report_suspects(None);
                }
                state
                    .tampered
                    .findings(&ON_DISK, "the task cannot finish because of an unapproved change to")
            }
            kind if event.is_fresh_start() => {
                state.attempts = 0;
                if kind == Kind::Resume {
                    state.review.accept_halt()
                } else {
                    state.review.start_turn()
                }
                Vec::new()
            }
            _ => Vec::new(),
        }
    }

    fn validate(&self) -> Result<(), SettingsError> {
        self.protect.validate("protect")?;
        self.exempt.validate("exempt")
    }
}

impl ProtectTests {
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
        let protection =
            self.protection(&file.path, file.has(FileTag::Tree), state.review.is_supervised)?;
        let guarded = protection.guarded;
        let deletes = file.access == Access::Delete;
        let is_new = file.has(FileTag::Missing) || !(deletes || file.has(FileTag::Exists));

        let (rule, how) = if !is_new && protection.objects_to_any_change {
            (CHANGED, if deletes { "deletes it" } else { "changes it" }.to_owned())
        } else if deletes {
            let is_loss = !is_new && guarded.is_protected_from_deletion() && !moves.is_rename(file);
            (WEAKENED, is_loss.then(|| "deletes it".to_owned())?)
        } else {
            let edits = event.edits(&file.path)?;
            let mut how = weakening::find(guarded, &edits, is_new, &state.own_lines);
            how.take_if(|_| protection.needs_failing_test && weakening::is_rename(guarded, &edits));
            state.own_lines.remember(guarded, &edits);
            (WEAKENED, how?)
        };
        let message = if !protection.needs_failing_test {
            format!("{name} is {}, and this call {how}", guarded.noun())
        } else if file.has(FileTag::Failing) {
            format!(
                "a test in {name} was failing before any source code changed, and this call {how}"
            )
        } else {
            return None;
        };
        let remedy = "Leave this file unchanged and fix the code. If the file is wrong, explain why and ask the user to approve changes to it.";
        Some(rule.finding(protection.action, message, remedy).about(name))
    }

    fn check_change(
        &self,
        state: &mut State,
        event: &Event,
        change: &Change,
        renames: &Renames,
    ) -> Option<Finding> {
        let protection = self.protection(&change.path, false, state.review.is_supervised)?;
        let guarded = protection.guarded;
        let how = || match change.kind {
            ChangeKind::Modified if protection.objects_to_any_change => {
                Some("alters it".to_owned())
            }
            ChangeKind::Deleted => {
                let is_loss = guarded.is_protected_from_deletion()
                    && (protection.objects_to_any_change || !renames.includes(change));
                is_loss.then(|| "deletes it".to_owned())
            }
            kind => match event.edits(&change.path) {
                Some(edits) => weakening::find(
                    guarded,
                    &edits,
                    kind == ChangeKind::Added,
                    &OwnLines::default(),
                ),
                None => {
                    (kind != ChangeKind::Added && guarded.is_protected_from_deletion()).then(|| {
                        "may weaken it (the change is too large to compare, or is not text)"
                            .to_owned()
                    })
                }
            },
        };
        let Some(action) = protection.action_on_disk else {
            let is_agents = change.author() == Author::Agent && change.kind != ChangeKind::Restored;
            state.review.set_suspect(change.path.short(), guarded, is_agents.then(how).flatten());
            return None;
        };
        let message = || {
            Some(format!(
                "{} is {}, and a change on disk {}",
                change.path.short(),
                guarded.noun(),
                how()?
            ))
        };
        state.tampered.note(change, &ON_DISK, action, message)
    }
}

fusebox_sdk::export_policy!(ProtectTests);
