//! What a change of configuration would alter in a recorded session.

use std::collections::BTreeMap;
use std::io::{self, Write};

use fusebox_core::event::Action;
use fusebox_core::text::Escaped;
use serde::Serialize;

use super::terminal::write_finding;
use crate::replay::{FindingAtCall, ReplaySummary};
use crate::term::{FAINT, STRONG};

#[derive(Serialize)]
pub(crate) struct Comparison {
    source: String,
    /// The findings that only the other configuration has, and those that it no longer has.
    pub(crate) added: Vec<FindingAtCall>,
    pub(crate) removed: Vec<FindingAtCall>,
    halted_at: Option<u64>,
    other_halted_at: Option<u64>,
}

impl Comparison {
    pub(crate) fn of(now: ReplaySummary, other: ReplaySummary) -> Self {
        let (now_count, other_count) = (census(&now.findings), census(&other.findings));
        Self {
            source: now.source,
            added: beyond(other.findings, now_count),
            removed: beyond(now.findings, other_count),
            halted_at: now.halted_at,
            other_halted_at: other.halted_at,
        }
    }

    pub(crate) fn is_change(&self) -> bool {
        !self.added.is_empty() || !self.removed.is_empty()
    }

    pub(crate) fn write(&self, out: &mut impl Write) -> io::Result<()> {
        if !self.is_change() {
            return Ok(());
        }
        writeln!(out, "{STRONG}{}{STRONG:#}", Escaped(&self.source))?;
        let mut changes: Vec<_> = self
            .removed
            .iter()
            .map(|placed| ('-', placed))
            .chain(self.added.iter().map(|placed| ('+', placed)))
            .collect();
        changes.sort_by_key(|(_, placed)| placed.call);
        for (sign, FindingAtCall { call, finding }) in changes {
            write_finding(out, &format!("{sign} call {call:<4} "), finding, false, false)?;
        }
        if self.halted_at != self.other_halted_at {
            let [now, other] = [self.halted_at, self.other_halted_at]
                .map(|call| call.map_or("never".to_owned(), |call| format!("at call {call}")));
            writeln!(out, "  {FAINT}It would halt {other}, instead of {now}.{FAINT:#}")?;
        }
        writeln!(out)
    }
}

/// A message that is only worded otherwise is no other decision.
type Key = (u64, String, Action);

fn key(FindingAtCall { call, finding }: &FindingAtCall) -> Key {
    (*call, finding.name(), finding.action)
}

fn census(findings: &[FindingAtCall]) -> BTreeMap<Key, usize> {
    let mut counts = BTreeMap::new();
    for placed in findings {
        *counts.entry(key(placed)).or_default() += 1;
    }
    counts
}

fn beyond(
    mut findings: Vec<FindingAtCall>,
    mut others: BTreeMap<Key, usize>,
) -> Vec<FindingAtCall> {
    findings.retain(|placed| {
        others.get_mut(&key(placed)).filter(|left| **left > 0).map(|left| *left -= 1).is_none()
    });
    findings
}
