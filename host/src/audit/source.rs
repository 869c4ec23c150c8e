//! The interface through which an audit reads records, and its implementation for a journal.

use jiff::Timestamp;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::lifecycle::check_lifecycles;
use super::report::AuditReport;
use crate::journal::{Chain, Journal, SessionKey};

/// Provides hash chains, and the configurations and components that their records refer to.
pub(crate) trait AuditSource {
    fn overview(&self) -> anyhow::Result<Overview>;

    /// Returns a session's chain, or `None` if the session was pruned after [`Self::overview`].
    fn chain(&self, session: &SessionKey) -> anyhow::Result<Option<Chain>>;

    /// Returns the content that is stored under this SHA-256. The caller must verify it.
    fn blob(&self, digest: &str) -> anyhow::Result<Option<Vec<u8>>>;
}

/// What an audit covers.
#[derive(Serialize, Deserialize)]
pub(crate) struct Overview {
    /// The journal's own chain. An audit of one session has it only to check a machine's approvals.
    pub(crate) own_chain: Option<Chain>,
    pub(crate) sessions: Vec<SessionKey>,
    /// Whether these are all the sessions of the journal.
    #[serde(rename = "whole")]
    pub(crate) is_whole: bool,
}

/// Which sessions to audit. The default is all of them.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Selection {
    /// The start of one session's name.
    pub(crate) session: Option<String>,
    pub(crate) since: Option<Timestamp>,
    pub(crate) until: Option<Timestamp>,
}

/// A journal, or some of its sessions, as the source of an audit.
pub(crate) struct JournalSource<'a> {
    journal: &'a Journal,
    scope: Scope,
}

enum Scope {
    Whole,
    Session(SessionKey),
    /// A decision depends on all the earlier ones of its session, so whole sessions are selected.
    Period(Timestamp, Timestamp),
}

impl<'a> JournalSource<'a> {
    /// If the selected session was deleted without being pruned, this selects the whole journal,
    /// because only the journal's own chain can show the deletion.
    pub(crate) fn new(journal: &'a Journal, selection: &Selection) -> anyhow::Result<Self> {
        let scope = match selection {
            Selection { session: Some(prefix), .. } => {
                match journal.require_session::<IgnoredAny>(prefix) {
                    Ok(session) => Scope::Session(session.key),
                    Err(_) if has_lifecycle_violation(journal, prefix)? => Scope::Whole,
                    Err(error) => return Err(error),
                }
            }
            Selection { since: None, until: None, .. } => Scope::Whole,
            Selection { since, until, .. } => {
                Scope::Period(since.unwrap_or(Timestamp::MIN), until.unwrap_or(Timestamp::MAX))
            }
        };
        Ok(Self { journal, scope })
    }
}

impl AuditSource for JournalSource<'_> {
    fn overview(&self) -> anyhow::Result<Overview> {
        let own_chain = || self.journal.own_chain_with(|| Ok(())).map(|(chain, ())| chain);
        let (own_chain, sessions) = match &self.scope {
            Scope::Whole => {
                self.journal.own_chain_and_sessions().map(|(chain, all)| (Some(chain), all))?
            }
            Scope::Session(key) => {
                (key.is_collected().then(own_chain).transpose()?, vec![key.clone()])
            }
            &Scope::Period(since, until) => {
                (Some(own_chain()?), self.journal.sessions_during(since, until)?)
            }
        };
        Ok(Overview { own_chain, sessions, is_whole: matches!(self.scope, Scope::Whole) })
    }

    fn chain(&self, session: &SessionKey) -> anyhow::Result<Option<Chain>> {
        self.journal.chain(session)
    }

    fn blob(&self, digest: &str) -> anyhow::Result<Option<Vec<u8>>> {
        self.journal.blob(digest)
    }
}

fn has_lifecycle_violation(journal: &Journal, prefix: &str) -> anyhow::Result<bool> {
    let (own_chain, sessions) = journal.own_chain_and_sessions()?;
    let mut report = AuditReport::default();
    check_lifecycles(&sessions, &own_chain, &mut report);
    let mut affected = report.violations.iter().flat_map(|violation| &violation.session);
    Ok(affected.any(|key| key.name.starts_with(prefix)))
}
