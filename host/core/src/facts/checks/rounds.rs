//! Tracks what changes between runs of the check.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::failing::FailingTests;
use crate::event::{
    Access, Author, CallFacts, Change, Check, CodeChange, CommandTag, FileTag, Fingerprint, Path,
    Runner, Zone, is_default,
};
use crate::facts::test_side::{is_documentation, role_by_name};

const MAX_CHECKS: usize = 16;

/// The changes since each check last ran, which determine whether a check ends a round.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(in crate::facts) struct Rounds {
    /// Whether the code has changed since each check last ran. The most recent check is first.
    since_each: VecDeque<(Fingerprint, CodeChange)>,
    since_any: Option<CodeChange>,
    is_supervised: bool,
    /// Whether the agent has changed files in this turn.
    pub(in crate::facts) has_changed_files: bool,
    /// Whether all of those files are documentation.
    #[serde(skip_serializing_if = "is_default")]
    pub(in crate::facts) has_changed_only_docs: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(in crate::facts) failing: FailingTests,
}

impl Rounds {
    /// Records changes on disk, and returns `true` if the agent has changed the code.
    pub(in crate::facts) fn record_changes(&mut self, changes: &[Change]) -> bool {
        let mut by_agent = false;
        for change in changes.iter().filter(|change| !is_log(&change.path)) {
            self.record(CodeChange::Changed);
            if matches!(change.author, Author::Agent | Author::Approved) {
                self.record_agents_change(&change.path);
                by_agent = true;
            }
        }
        by_agent
    }

    /// Records a call that has run, and returns `true` if it has changed the code. With disk
    /// access, changes to the workspace are reported separately.
    pub(in crate::facts) fn record_call(
        &mut self,
        call: &CallFacts,
        reports_changes: bool,
    ) -> bool {
        let (effects, mut has_changed_code) = (&call.effects, false);
        let altered =
            effects.files.iter().filter(|file| file.access != Access::Read && !is_log(&file.path));
        for file in altered {
            let is_code = !reports_changes
                && !file.has(FileTag::Metadata)
                && matches!(file.path.zone, Zone::Workspace | Zone::Unknown);
            self.record(if is_code { CodeChange::Changed } else { CodeChange::Possible });
            if is_code {
                self.record_agents_change(&file.path);
                has_changed_code = true;
            }
        }
        let is_check = |program: &str| {
            effects.commands.iter().any(|command| {
                command.program == program && command.tags.contains(&CommandTag::Checks)
            })
        };
        if effects.opaque.iter().any(|opaque| !is_check(&opaque.cause))
            || effects.connections.iter().any(|connection| connection.sends)
        {
            self.record(CodeChange::Possible);
        }
        has_changed_code
    }

    /// Adds to `check` the facts that compare it with earlier runs.
    pub(in crate::facts) fn record_check(&mut self, check: &mut Check, reports_changes: bool) {
        let identity = check.identity.unwrap_or_default();
        let since_any = self.since_any.take().unwrap_or(CodeChange::Unchanged);
        let known = self.since_each.iter().position(|&(other, _)| other == identity);
        let since_last_run = known
            .and_then(|index| self.since_each.remove(index))
            .map_or(since_any, |(_, change)| change);
        check.since_last_run.get_or_insert(since_last_run);
        check.ends_round.get_or_insert(match check.runner {
            Runner::Supervisor => self.is_supervised,
            _ => {
                since_any
                    >= if reports_changes { CodeChange::Changed } else { CodeChange::Possible }
            }
        });
        self.failing.record(check);
        self.is_supervised |= check.runner == Runner::Supervisor;
        // One check may build what another tests.
        self.record_for_each(CodeChange::Possible);
        self.since_each.push_front((identity, CodeChange::Unchanged));
        self.since_each.truncate(MAX_CHECKS);
    }

    /// Starts a turn. The user may have changed anything since the previous one.
    pub(in crate::facts) fn start_turn(&mut self) {
        (self.has_changed_files, self.has_changed_only_docs) = (false, false);
        self.failing.has_changed_source = false;
        self.record_for_each(CodeChange::Possible);
    }

    fn record_agents_change(&mut self, path: &Path) {
        let is_doc = is_documentation(path.short());
        self.has_changed_only_docs =
            is_doc && (self.has_changed_only_docs || !self.has_changed_files);
        self.has_changed_files = true;
        self.failing.has_changed_source |= !is_doc && role_by_name(path.short()).is_none();
    }

    fn record(&mut self, change: CodeChange) {
        self.since_any = self.since_any.max(Some(change));
        self.record_for_each(change);
    }

    fn record_for_each(&mut self, change: CodeChange) {
        for (_, since_last_run) in &mut self.since_each {
            *since_last_run = change.max(*since_last_run);
        }
    }
}

/// A log file that receives a check's output is not part of the code.
fn is_log(path: &Path) -> bool {
    path.resolved.rsplit_once('.').is_some_and(|(_, extension)| ["log", "out"].contains(&extension))
}
