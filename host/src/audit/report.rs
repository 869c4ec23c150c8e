//! The result of an audit. Its JSON form is the output of `audit --json`, and can only gain keys.

use std::collections::BTreeSet;
use std::fmt;

use fusebox_core::event::is_default;
use serde::Serialize;

use crate::journal::{Chain, SessionKey};
use crate::store::Flag;

/// What an audit examined, and the violations that it found.
#[derive(Default, Serialize)]
pub(crate) struct AuditReport {
    pub(crate) sessions: usize,
    pub(crate) records: usize,
    /// The number of decisions that were evaluated again with the same result.
    pub(crate) decisions: usize,
    /// The number of decisions that a server made. Only the server's journal can confirm them.
    pub(crate) decided_by_server: usize,
    pub(crate) pruned_sessions: usize,
    /// The number of decisions that a machine uploaded without their content.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) withheld: usize,
    /// The number of uploaded sessions that went on after the server had pruned their start.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) continued_sessions: usize,
    /// The number of exceptions that approvers have granted.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) exceptions: usize,
    /// What the server noticed as uploads arrived.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) flags: Vec<FlaggedSource>,
    #[serde(skip)]
    pub(super) is_whole: bool,
    /// The first violation in each chain.
    #[serde(rename = "breaches")]
    pub(crate) violations: Vec<Violation>,
    /// The digests of the configurations and components that an export must include.
    #[serde(skip)]
    pub(super) blobs: BTreeSet<String>,
}

#[derive(Serialize)]
pub(crate) struct FlaggedSource {
    /// The machine and its journal.
    pub(crate) source: String,
    #[serde(flatten)]
    pub(crate) flag: Flag,
}

/// A record that fails the audit.
#[derive(Serialize)]
pub(crate) struct Violation {
    /// `None` for the journal's own chain.
    pub(super) session: Option<SessionKey>,
    /// The position of the record in its chain, starting at 1.
    record: i64,
    problem: Problem,
    detail: String,
}

fusebox_core::string_enum! {
    /// What happened to a record.
    pub(super) enum Problem {
        Edited = "edited",
        Removed = "removed",
        Reordered = "reordered",
        Added = "added",
        /// The recorded decision does not follow from the recorded event and configuration.
        DecisionMismatch = "decided otherwise",
    }
}

impl Violation {
    /// Creates a violation for one record of a chain.
    pub(super) fn new(
        chain: &Chain,
        record: i64,
        problem: Problem,
        detail: impl Into<String>,
    ) -> Self {
        Self { session: chain.session.clone(), record, problem, detail: detail.into() }
    }

    /// Creates a violation for a whole session, which is reported at its first record.
    pub(super) fn for_session(
        session: SessionKey,
        problem: Problem,
        detail: impl Into<String>,
    ) -> Self {
        Self { session: Some(session), record: 1, problem, detail: detail.into() }
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { session, record, problem, detail } = self;
        let chain = session.as_ref().map_or("journal's own chain".to_owned(), ToString::to_string);
        write!(formatter, "record {record} of the {chain} was {problem}: {detail}")
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Problem::{Added, DecisionMismatch, Edited, Removed, Reordered};
    use super::*;

    #[test]
    fn problems_keep_their_released_json_names() {
        assert_eq!(
            json!([Edited, Removed, Reordered, Added, DecisionMismatch]),
            json!(["edited", "removed", "reordered", "added", "decided otherwise"])
        );
    }

    #[test]
    fn report_keeps_its_released_json_keys() {
        let violation =
            Violation { session: None, record: 2, problem: Edited, detail: "why".into() };
        let report = AuditReport { violations: vec![violation], ..AuditReport::default() };
        let expected = json!({
            "sessions": 0,
            "records": 0,
            "decisions": 0,
            "decided_by_server": 0,
            "pruned_sessions": 0,
            "breaches": [{"session": null, "record": 2, "problem": "edited", "detail": "why"}],
        });
        assert_eq!(json!(report), expected);
    }
}
