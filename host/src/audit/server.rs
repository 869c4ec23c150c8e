//! Reads a server's journal through its API, so that an auditor needs no access to its database.

use anyhow::Context;

use super::source::{AuditSource, Overview, Selection};
use crate::journal::{Chain, SessionKey};
use crate::remote::{ErrorStatus, ServerClient};

pub(crate) struct ServerSource {
    pub(crate) client: ServerClient,
    pub(crate) selection: Selection,
}

impl AuditSource for ServerSource {
    fn overview(&self) -> anyhow::Result<Overview> {
        let Selection { session, since, until } = self.selection.clone();
        let [since, until] = [since, until].map(|time| time.map(|time| time.to_string()));
        let query = [("session", session), ("since", since), ("until", until)].into_iter();
        let query: Vec<_> = query.filter_map(|(name, value)| Some((name, value?))).collect();
        self.client
            .get(&["audit"], &query)
            .with_context(|| format!("cannot read from {}", self.client.url()))
    }

    fn chain(&self, session: &SessionKey) -> anyhow::Result<Option<Chain>> {
        let query = [("agent", session.agent.clone()), ("name", session.name.clone())];
        unless_missing(self.client.get(&["audit", "chain"], &query))
    }

    fn blob(&self, digest: &str) -> anyhow::Result<Option<Vec<u8>>> {
        unless_missing(self.client.get_bytes(&["blobs", digest]))
    }
}

fn unless_missing<T>(result: anyhow::Result<T>) -> anyhow::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.downcast_ref(), Some(ErrorStatus { status: 404, .. })) => {
            Ok(None)
        }
        result => result.map(Some),
    }
}
