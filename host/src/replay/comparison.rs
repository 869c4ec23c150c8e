//! Compares the replays of one session under two configurations.

use std::collections::BTreeMap;

use fusebox_core::event::Action;
use serde::Serialize;

use super::summary::{FindingAtCall, ReplaySummary};

#[derive(Serialize)]
pub(crate) struct Comparison {
    pub(crate) source: String,
    /// The findings that only the other configuration has.
    pub(crate) added: Vec<FindingAtCall>,
    /// The findings that only the current configuration has.
    pub(crate) removed: Vec<FindingAtCall>,
    pub(crate) halted_at: Option<u64>,
    pub(crate) other_halted_at: Option<u64>,
}

impl Comparison {
    pub(crate) fn new(current: ReplaySummary, other: ReplaySummary) -> Self {
        let (current_counts, other_counts) =
            (count_by_key(&current.findings), count_by_key(&other.findings));
        Self {
            source: current.source,
            added: subtract(other.findings, current_counts),
            removed: subtract(current.findings, other_counts),
            halted_at: current.halted_at,
            other_halted_at: other.halted_at,
        }
    }

    pub(crate) fn has_changes(&self) -> bool {
        !self.added.is_empty() || !self.removed.is_empty()
    }
}

/// Identifies a finding. The message is left out, because new wording is not a new decision.
type Key = (u64, String, Action);

fn key(FindingAtCall { call, finding }: &FindingAtCall) -> Key {
    (*call, finding.name(), finding.action)
}

fn count_by_key(findings: &[FindingAtCall]) -> BTreeMap<Key, usize> {
    let mut counts = BTreeMap::new();
    for entry in findings {
        *counts.entry(key(entry)).or_default() += 1;
    }
    counts
}

/// Removes one finding for each occurrence of its key in `counts`.
fn subtract(
    mut findings: Vec<FindingAtCall>,
    mut counts: BTreeMap<Key, usize>,
) -> Vec<FindingAtCall> {
    findings.retain(|entry| match counts.get_mut(&key(entry)) {
        Some(remaining @ 1..) => {
            *remaining -= 1;
            false
        }
        _ => true,
    });
    findings
}
