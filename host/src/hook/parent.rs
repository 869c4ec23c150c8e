//! Finds the session whose agent started a new one.

use jiff::SignedDuration;

use crate::agents::Process;
use crate::store::{AgentLaunch, SessionRecord, SessionTxn};

/// A client runs its first hook within this time of the call that starts it.
const STARTUP_TIME: SignedDuration = SignedDuration::from_secs(60);

/// Adds the parent to the context of a new session. `client` is the process that runs its hooks.
pub(super) fn record_parent(txn: &mut SessionTxn, client: Option<&Process>) -> anyhow::Result<()> {
    let parent = match among_ancestors(txn, client)? {
        Some(parent) => Some(parent),
        // A person who opens a client is not the child of a call that happens to run at that time.
        None if client.is_some() && !txn.state().context().unattended => None,
        None => among_launches(txn, client.is_some())?,
    };
    if let Some(parent) = parent {
        let context = txn.state_mut().context_mut();
        context.depth = parent.state.pipeline.context().depth.saturating_add(1);
        context.parent = Some(parent.key.name);
    }
    Ok(())
}

fn among_ancestors(
    txn: &SessionTxn,
    client: Option<&Process>,
) -> anyhow::Result<Option<SessionRecord>> {
    // One client has several sessions in a row if the user clears its conversation.
    let own = client.map(Process::identity);
    let identities = Process::ancestors().map(|process| process.identity());
    for identity in identities.filter(|identity| Some(identity) != own.as_ref()) {
        if let Some(key) = txn.journal.session_for_client(&identity)? {
            return txn.journal.session(&key);
        }
    }
    Ok(None)
}

/// Finds a session that has just started this agent, and has no child from that call yet.
///
/// If the client's process is known, only a detached one can have lost its ancestors.
fn among_launches(
    txn: &SessionTxn,
    is_client_known: bool,
) -> anyhow::Result<Option<SessionRecord>> {
    let since = txn.now() - STARTUP_TIME;
    let mut recent: Vec<SessionRecord> = txn.journal.sessions_active_since(since)?;
    let is_waiting = |session: &SessionRecord, launch: &AgentLaunch| {
        let is_open = session.state.pipeline.tracker().is_open(&launch.call);
        let is_child = |other: &SessionRecord| {
            other.started.as_millisecond() >= launch.time.as_millisecond()
                && other.state.pipeline.context().parent.as_ref() == Some(&session.key.name)
        };
        launch.time >= since
            && (launch.is_detached || (is_open && !is_client_known))
            && launch
                .programs
                .iter()
                .any(|program| program.split('-').next() == Some(&txn.session.key.agent))
            && !recent.iter().any(is_child)
    };
    let position = recent.iter().position(|session| {
        session.state.launch.as_ref().is_some_and(|launch| is_waiting(session, launch))
    });
    Ok(position.map(|position| recent.swap_remove(position)))
}
