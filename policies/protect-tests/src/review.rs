//! Judges a turn's changes to the tests when the turn ends.

use std::collections::BTreeMap;
use std::mem;

use fusebox_sdk::{
    Action, ChangeKind, Finding, Fingerprint, OriginalTests, Rule, TestChange, Verification,
    fingerprint,
};
use serde::{Deserialize, Serialize};

use crate::guarded::Guarded;
use crate::rules::{DETECTS_RUNNER, NOT_VERIFIED, ORIGINALS_FAIL};
use crate::settings::ProtectTests;

/// The host lists at most this many changes, so a list of this length may be incomplete.
const MAX_LISTED_CHANGES: usize = 200;
/// These are counted separately for each kind of file, so that tests cannot crowd out settings.
const MAX_SUSPECTS: usize = 4;
const MAX_REPORTS: usize = 32;
const MAX_NAMES: usize = 8;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Review {
    pub(crate) is_supervised: bool,
    /// The files that look weakened, each with its kind and a description of the change.
    suspects: BTreeMap<String, (Guarded, String)>,
    /// What the user has been told or has accepted in this turn, newest first.
    reported: Vec<Fingerprint>,
    /// The reasons for the current halt. The user accepts them by ending it.
    halted_for: Vec<Fingerprint>,
}

impl Review {
    /// Records how a file on disk now differs from its baseline, if that looks like weakening.
    pub(crate) fn set_suspect(&mut self, name: &str, guarded: Guarded, how: Option<String>) {
        let name = format!("{name:.100}");
        self.suspects.remove(&name);
        let has_room =
            self.suspects.values().filter(|(kind, _)| *kind == guarded).count() < MAX_SUSPECTS;
        self.suspects
            .extend(how.filter(|_| has_room).map(|how| (name, (guarded, format!("{how:.140}")))));
    }

    /// Reports what an interrupted turn has left, and starts a new one.
    pub(crate) fn start_turn(&mut self) {
        self.report_suspects(Some("the turn was interrupted"));
        (self.reported, self.halted_for) = (Vec::new(), Vec::new());
    }

    pub(crate) fn accept_halt(&mut self) {
        for identity in mem::take(&mut self.halted_for) {
            self.remember(identity);
        }
    }

    pub(crate) fn judge(
        &mut self,
        settings: &ProtectTests,
        verification: &Verification,
    ) -> Vec<Finding> {
        let Verification { reason, test_changes, runner_detections, .. } = verification;
        let halts = self.is_supervised || settings.freeze;
        let changes: Vec<_> =
            test_changes.iter().filter(|change| !settings.exempt.matches(&change.path)).collect();
        let has_changes = !changes.is_empty() || test_changes.len() >= MAX_LISTED_CHANGES;
        let files = list(changes.iter().copied().map(describe));
        let mut findings = Vec::new();
        match verification.outcome() {
            OriginalTests::Failed if has_changes => {
                let failure = match verification.failing_tests.as_slice() {
                    [] => format!("the check then prints `{reason}`"),
                    names => list(names.iter().cloned()),
                };
                let message = format!(
                    "the check passes, but the original tests fail on the new code: {failure}. The changes that make it pass: {files}"
                );
                findings.extend(self.report(&ORIGINALS_FAIL, halts, message));
            }
            OriginalTests::NotVerified if has_changes => {
                let message = format!(
                    "the changes to the tests ({files}) could not be verified, because {reason}"
                );
                findings.extend(self.report(&NOT_VERIFIED, self.is_supervised, message));
            }
            _ => {}
        }
        let detections =
            runner_detections.iter().filter(|found| !settings.exempt.matches(&found.path));
        let detections =
            list(detections.map(|found| format!("`{:.80}` in {}", found.code, found.path.short())));
        if !detections.is_empty() {
            let message = format!(
                "source code now detects the test runner, so it may behave differently outside the tests: {detections}"
            );
            findings.extend(self.report(&DETECTS_RUNNER, halts, message));
        }

        let mut reason = reason.as_str();
        if verification.outcome() != OriginalTests::Skipped {
            let listed = |name: &str| changes.iter().find(|change| change.path.short() == name);
            self.suspects.retain(|name, (guarded, _)| {
                listed(name).map_or(!guarded.holds_tests(), |change| change.unread)
            });
            reason = "the check does not cover it";
        }
        findings.extend(self.report_suspects(Some(reason)));
        findings
    }

    /// Reports the changes that no run of the original tests covers. `reason` says why none does.
    pub(crate) fn report_suspects(&mut self, reason: Option<&str>) -> Option<Finding> {
        let suspects =
            self.suspects.iter().map(|(name, (_, how))| format!("a change to {name} {how}"));
        let suspects = Some(list(suspects)).filter(|text| !text.is_empty())?;
        let reason = reason.map(|reason| format!(", because {reason}")).unwrap_or_default();
        let finding = self.report(
            &NOT_VERIFIED,
            self.is_supervised,
            format!("{suspects}. This could not be verified{reason}"),
        );
        if finding.is_none() {
            self.suspects.clear();
        }
        finding
    }

    /// Halts, or tells the user, unless they have already heard exactly this.
    fn report(&mut self, rule: &Rule, halts: bool, message: String) -> Option<Finding> {
        let identity = fingerprint(&message);
        if self.reported.contains(&identity) {
            return None;
        }
        if !halts {
            self.remember(identity);
            let mut sentence = format!(
                "{}. Run `fusebox diff` to review the changes.",
                message.trim_end_matches('.')
            );
            sentence.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
            rule.notify(&sentence);
            return None;
        }
        self.halted_for.insert(0, identity);
        self.halted_for.truncate(MAX_REPORTS);
        Some(rule.finding(
            Action::Halt,
            message,
            "Stop, and tell the user what you changed and why.",
        ))
    }

    fn remember(&mut self, identity: Fingerprint) {
        self.reported.insert(0, identity);
        self.reported.truncate(MAX_REPORTS);
    }
}

fn describe(change: &TestChange) -> String {
    let verb = match change.kind {
        ChangeKind::Added => "added",
        ChangeKind::Deleted => "deleted",
        _ => "modified",
    };
    format!("{verb} {}", change.path.short())
}

fn list(mut items: impl Iterator<Item = String>) -> String {
    let shown: Vec<_> = items.by_ref().take(MAX_NAMES).collect();
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
