//! The interface through which an audit reads records, and its implementation for a journal.

use serde::de::IgnoredAny;

use super::lifecycle::check_lifecycles;
use super::report::AuditReport;
use crate::journal::{Chain, Journal, SessionKey};

/// Provides hash chains, and the configurations and components that their records refer to.
pub(crate) trait AuditSource {
    /// Returns the journal's own chain and the sessions to audit.
    ///
    /// The chain is `None` unless the audit covers the whole journal.
    fn overview(&self) -> anyhow::Result<(Option<Chain>, Vec<SessionKey>)>;

    /// Returns a session's chain, or `None` if the session was pruned after [`Self::overview`].
    fn chain(&self, session: &SessionKey) -> anyhow::Result<Option<Chain>>;

    /// Returns the content that is stored under this SHA-256. The caller must verify it.
    fn blob(&self, digest: &str) -> anyhow::Result<Option<Vec<u8>>>;
}

/// A journal, or one of its sessions, as the source of an audit.
pub(crate) struct JournalSource<'a> {
    journal: &'a Journal,
    /// `None` for the whole journal.
    session: Option<SessionKey>,
}

impl<'a> JournalSource<'a> {
    /// Selects the session whose name starts with `prefix`, or the whole journal if that is `None`.
    ///
    /// If the session was deleted without being pruned, this also selects the whole journal,
    /// because only the journal's own chain can show the deletion.
    pub(crate) fn new(journal: &'a Journal, prefix: Option<&str>) -> anyhow::Result<Self> {
        let Some(prefix) = prefix else { return Ok(Self { journal, session: None }) };
        match journal.require_session::<IgnoredAny>(prefix) {
            Ok(session) => Ok(Self { journal, session: Some(session.key) }),
            Err(_) if has_lifecycle_violation(journal, prefix)? => {
                Ok(Self { journal, session: None })
            }
            Err(error) => Err(error),
        }
    }
}

impl AuditSource for JournalSource<'_> {
    fn overview(&self) -> anyhow::Result<(Option<Chain>, Vec<SessionKey>)> {
        match &self.session {
            Some(session) => Ok((None, vec![session.clone()])),
            None => self.journal.own_chain().map(|(chain, sessions)| (Some(chain), sessions)),
        }
    }

    fn chain(&self, session: &SessionKey) -> anyhow::Result<Option<Chain>> {
        self.journal.chain(session)
    }

    fn blob(&self, digest: &str) -> anyhow::Result<Option<Vec<u8>>> {
        self.journal.blob(digest)
    }
}

fn has_lifecycle_violation(journal: &Journal, prefix: &str) -> anyhow::Result<bool> {
    let (own_chain, sessions) = journal.own_chain()?;
    let mut report = AuditReport::default();
    check_lifecycles(&sessions, &own_chain, &mut report);
    let mut affected = report.violations.iter().flat_map(|violation| &violation.session);
    Ok(affected.any(|key| key.name.starts_with(prefix)))
}
