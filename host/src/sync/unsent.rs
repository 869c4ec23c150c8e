//! Sends the events that sessions have kept while the server that decides them was unavailable.

use anyhow::Context;

use crate::journal::Journal;
use crate::remote::ServerEvaluator;
use crate::store::{SessionRecord, SessionTxn};

/// Returns the number of events. A session that continues sends its own with its next event.
pub(crate) fn send_unsent_events(journal: &Journal) -> anyhow::Result<usize> {
    let mut count = 0;
    for SessionRecord { key, state, updated, .. } in
        journal.sessions_containing("\"unsent_events\"")?
    {
        let Some(server) = state.server else { continue };
        let mut txn = SessionTxn::reopen(journal, &key)?;
        txn.session.updated = updated;
        let sent = txn.state_mut().send_unsent_events(&ServerEvaluator::new(&server, &key.name)?);
        txn.commit()?;
        count += sent.with_context(|| format!("cannot send the events of the {key}"))?;
    }
    Ok(count)
}
