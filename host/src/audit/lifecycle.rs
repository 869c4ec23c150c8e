//! Compares the sessions in a journal with its record of which were created and pruned.

use std::collections::BTreeMap;

use super::report::{AuditReport, Problem, Violation};
use crate::journal::{Chain, SessionKey, SessionLifecycle};

/// Checks that `sessions` are exactly the sessions that were created and not pruned.
pub(super) fn check_lifecycles(
    sessions: &[SessionKey],
    own_chain: &Chain,
    report: &mut AuditReport,
) {
    let mut expected = BTreeMap::new();
    for (number, body) in (1..).zip(&own_chain.records) {
        // The chain also has other kinds of record, such as `trust`.
        let Ok(record) = serde_json::from_slice(body) else { continue };
        match record {
            SessionLifecycle::Open { session } => {
                // A session can be created twice only if it was deleted in between.
                if expected.insert(session.clone(), number).is_some() {
                    report.violations.push(missing_session(session, number));
                }
            }
            SessionLifecycle::Prune { session, .. } => {
                report.pruned_sessions += usize::from(expected.remove(&session).is_some());
            }
        }
    }
    for session in sessions {
        if expected.remove(session).is_none() {
            let detail = "the journal's own chain has no record of this session";
            report.violations.push(Violation::for_session(session.clone(), Problem::Added, detail));
        }
    }
    for (session, number) in expected {
        report.violations.push(missing_session(session, number));
    }
}

fn missing_session(session: SessionKey, open_record: i64) -> Violation {
    let detail = format!(
        "the whole session is missing, but it was never pruned \
         (see record {open_record} of the journal's own chain)"
    );
    Violation::for_session(session, Problem::Removed, detail)
}
