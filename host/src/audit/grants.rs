//! Checks that the exceptions and approvals in a server's sessions were really given on that server.

use std::collections::BTreeMap;

use fusebox_core::event::Finding;
use fusebox_core::pipeline::Exception;

use super::report::{AuditReport, FlaggedSource};
use crate::journal::{Chain, ChainHead, LinkHeader, SessionKey, SessionLifecycle};
use crate::remote::upload::Choice;
use crate::store::{ConfigSnapshot, Record};

/// What the journal's own chain says that approvers have allowed.
#[derive(Default)]
pub(super) struct Grants {
    exceptions: Vec<Exception>,
    /// The approvals that no record has used yet, by session and code.
    approvals: BTreeMap<(SessionKey, String), usize>,
    /// The rules of each session's current exceptions that the chain does not have.
    ungranted: BTreeMap<SessionKey, Vec<String>>,
    /// The head of each session that was pruned.
    pruned: BTreeMap<SessionKey, ChainHead>,
}

impl Grants {
    /// Also adds the chain's flags to the report.
    pub(super) fn read(own_chain: &Chain, report: &mut AuditReport) -> Self {
        let mut grants = Self::default();
        for record in own_chain.records.iter().filter_map(|body| serde_json::from_slice(body).ok())
        {
            match record {
                Record::GrantException { exception } => grants.exceptions.push(exception),
                Record::Answer { session, code, choice, .. } if choice != Choice::Refuse => {
                    *grants.approvals.entry((session, code)).or_default() += 1
                }
                Record::Flag { source, flag } => report.flags.push(FlaggedSource { source, flag }),
                _ => {}
            }
        }
        for record in own_chain.records.iter().flat_map(|body| serde_json::from_slice(body)) {
            if let SessionLifecycle::Prune { session, head } = record {
                grants.pruned.insert(session, head);
            }
        }
        report.exceptions = grants.exceptions.len();
        grants
    }

    /// Returns the head that an uploaded chain continues, if the server has pruned its start.
    pub(super) fn pruned_start(&self, chain: &Chain) -> Option<ChainHead> {
        let head = self.pruned.get(chain.session.as_ref().filter(|key| key.is_collected())?)?;
        let first: LinkHeader = serde_json::from_slice(chain.records.first()?).ok()?;
        (first.previous == head.hash).then(|| head.clone())
    }

    /// Describes what a record claims without a grant, if it does.
    pub(super) fn check(
        &mut self,
        session: &SessionKey,
        record: &Record,
        config: Option<&ConfigSnapshot>,
    ) -> Option<String> {
        let reserved = |findings: &[Finding]| {
            let policies = &config.filter(|_| session.is_collected())?.approver_policies;
            findings.iter().find(|finding| policies.contains(&finding.policy)).map(Finding::name)
        };
        match record {
            Record::Exceptions { exceptions } if session.is_server_session() => {
                let unknown = exceptions.iter().filter(|own| !self.exceptions.contains(own));
                self.ungranted
                    .insert(session.clone(), unknown.map(|own| own.rule.clone()).collect());
                None
            }
            // A session also lists exceptions that it never needs.
            Record::Decision { decision, action, .. } => {
                let rules = self.ungranted.get(session)?;
                let is_used =
                    |own: &&Finding| Some(own.action) > *action && rules.contains(&own.name());
                let rule = decision.findings().iter().find(is_used)?.name();
                Some(format!("no approver granted its exception for `{rule}`"))
            }
            Record::Approval { code, findings, .. } => {
                let rule = reserved(findings)?;
                let left = self.approvals.entry((session.clone(), code.clone())).or_default();
                let is_granted = left.checked_sub(1).map(|rest| *left = rest).is_some();
                (!is_granted).then(|| format!("no approver gave its approval of `{rule}`"))
            }
            Record::PermanentApprovals { findings } => {
                reserved(findings).map(|rule| format!("`{rule}` cannot be approved permanently"))
            }
            _ => None,
        }
    }
}
