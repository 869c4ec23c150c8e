//! Finds the session that a hook belongs to, which may be a supervised run.

use std::env;
use std::path::PathBuf;

use anyhow::Context;
use fusebox_core::queue::push_bounded;

use super::invocation::HookOptions;
use crate::agents::hook::Payload;
use crate::agents::{Agent, Launch, Process};
use crate::config;
use crate::journal::{Journal, SessionKey};
use crate::store::run::{self, LastHook, Run};
use crate::store::{SessionRecord, SessionTxn};

const MAX_HOOKED_CLIENTS: usize = 32;

/// How a hook from the user's own settings relates to a supervised run.
enum RunMembership {
    Outside,
    /// The agent started this client, so its calls count as part of the run.
    Member(SessionKey),
    /// The client also has the run's own hook, which handles the same event.
    Duplicate,
}

/// Opens the hook's session. Returns `None` if another hook handles this event.
pub(super) fn open_session<'a>(
    journal: &'a Journal,
    options: &HookOptions,
    payload: &Payload,
    process: Option<&Process>,
) -> anyhow::Result<Option<SessionTxn<'a>>> {
    if let Some(id) = options.run {
        let mut txn = SessionTxn::reopen(journal, &Run::key(id))?;
        let (at, transcript) = (txn.now(), payload.transcript_path.clone());
        let run = txn.session.state.run.as_mut().context("the session is not a supervised run")?;
        run.progress.last_hook = Some(LastHook { at, transcript });
        let (clients, client) = (&mut run.progress.hooked_clients, client_id(payload, process));
        clients.retain(|other| *other != client);
        push_bounded(clients, client, MAX_HOOKED_CLIENTS);
        return Ok(Some(txn));
    }
    if is_reported_by_sender(journal, options.agent, payload)? {
        return Ok(None);
    }
    match membership(journal, payload, process)? {
        RunMembership::Duplicate => Ok(None),
        RunMembership::Member(key) => SessionTxn::reopen(journal, &key).map(Some),
        RunMembership::Outside => {
            let (agent, name) = (options.agent.to_string(), payload.session_id.clone());
            let mut key = SessionKey { agent, name };
            // A subagent of a subagent may name only its parent, which has no session of its own.
            if let Some(client) = process.filter(|_| payload.agent_id.is_some())
                && !has_session(journal, &key)?
            {
                key = journal.session_for_client(&client.identity())?.unwrap_or(key);
            }
            let mut txn = SessionTxn::open(journal, &key, || workspace_of(payload))?;
            txn.session.client = process.map(Process::identity).or(txn.session.client.take());
            Ok(Some(txn))
        }
    }
}

/// Returns `true` if another agent's client is running this hook, and also runs its own.
///
/// The event must count once, and only the client's own hooks can end its loop.
fn is_reported_by_sender(
    journal: &Journal,
    agent: Agent,
    payload: &Payload,
) -> anyhow::Result<bool> {
    let is_sender = |other: &Agent| other.client().is_running_hooks_of(agent.as_str(), payload);
    let Some(sender) = Agent::ALL.into_iter().find(is_sender) else { return Ok(false) };
    let (home, root) = (env::home_dir().unwrap_or_default(), workspace_of(payload)?);
    let key = SessionKey { agent: sender.to_string(), name: payload.session_id.clone() };
    let is_supervised =
        Process::client(sender).is_some_and(|client| client.has_hooks_with(Launch::HOOKS_DIR_NAME));
    Ok(is_supervised || sender.has_hooks(&home, &root) || has_session(journal, &key)?)
}

fn has_session(journal: &Journal, key: &SessionKey) -> anyhow::Result<bool> {
    let session: Option<SessionRecord> = journal.session(key)?;
    Ok(session.is_some())
}

fn membership(
    journal: &Journal,
    payload: &Payload,
    process: Option<&Process>,
) -> anyhow::Result<RunMembership> {
    let Ok(key) = env::var(run::VARIABLE).map(|id| Run::key(&id)) else {
        return Ok(RunMembership::Outside);
    };
    let run = journal.session(&key)?.and_then(|session: SessionRecord| session.state.run);
    // The variable can outlive its run, as in a terminal multiplexer that the agent started.
    let run = match run {
        Some(run) if Run::try_lock(journal, &key)?.is_none() => run,
        _ => return Ok(RunMembership::Outside),
    };
    // A nested client inherits the variable, but not the hooks on the agent's command line.
    let has_run_hooks = run.progress.hooked_clients.contains(&client_id(payload, process))
        || process.is_some_and(|process| process.has_hooks_with(&Run::hook_option(&key.name)));
    Ok(if has_run_hooks { RunMembership::Duplicate } else { RunMembership::Member(key) })
}

/// Prefers the process to the session's id, which a nested client can continue.
fn client_id(payload: &Payload, process: Option<&Process>) -> String {
    process.map_or_else(|| payload.session_id.clone(), Process::identity)
}

fn workspace_of(payload: &Payload) -> anyhow::Result<PathBuf> {
    let cwd = payload.cwd.as_deref().filter(|cwd| !cwd.is_empty()).unwrap_or(".");
    let cwd = std::path::absolute(cwd)?;
    Ok(config::project_root(&cwd.canonicalize().unwrap_or(cwd)))
}
