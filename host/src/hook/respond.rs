//! Opens a hook's session, loads its policies, and commits the outcome.

use std::env;
use std::mem::ManuallyDrop;
use std::path::PathBuf;

use anyhow::ensure;
use fusebox_core::pipeline::{ApprovalRequest, Halt};
use fusebox_core::settings::{ConfigError, ConfigErrorKind, Controls, Settings};

use super::handler::HookHandler;
use super::invocation::{Invocation, Response};
use super::membership::open_session;
use super::parent::record_parent;
use super::preloader::SandboxPreloader;
use super::settings::{ProjectState, active_settings};
use super::stage::Stage;
use super::unfinished::UnfinishedWork;
use crate::admin::Bypass;
use crate::agents::hook::{HookPhase, Objection, Payload, Reply, SIGNATURE};
use crate::agents::{HookContext, Process, plugin_use};
use crate::config::{self, Home};
use crate::journal::Journal;
use crate::store::{SessionRecord, is_project_stopped, permanent_approvals};
use crate::sync::{self, Task};
use crate::workspace::{LocalSession, active_root, alerts, apply_organization, local_paths};
use crate::{loader, messages};

pub(super) fn respond(
    invocation: &Invocation,
    payload: Payload,
    preloader: SandboxPreloader,
) -> anyhow::Result<Response> {
    ensure!(!payload.session_id.is_empty(), "the hook's input has no `session_id`");
    let Invocation { options, hook, .. } = invocation;
    preloader.preload_for(hook.phase);
    if options.run.is_none()
        && !options.is_managed
        && options.agent.defers_to_managed_hooks(&payload)
    {
        tracing::info!("skipped, because the administrator's hook handles this event");
        return Ok(Response::default());
    }
    let (home, organization) = (Home::locate()?, config::organization());
    let (controls, cwd) = (organization.controls(), payload.cwd.clone());
    let response = decide(invocation, payload, preloader, &home, &controls);
    if let Err(error) = &response
        && options.run.is_none()
        && let Some(directory) = cwd.map(PathBuf::from).or_else(|| env::current_dir().ok())
        && (Bypass { home: &home, controls: &controls })
            .covers(&directory.canonicalize().unwrap_or(directory))
    {
        tracing::warn!("skipped, because Fusebox is switched off in this project: {error:#}");
        return Ok(Response::default());
    }
    // Someone may be waiting for what the organization sends, or this may be the last hook for a while.
    let is_urgent =
        matches!(hook.phase, HookPhase::Prompt | HookPhase::Finish | HookPhase::SessionEnd)
            || !response.as_ref().is_ok_and(|response| response.reply.objection.is_none());
    sync::start_in_background(&organization, &home, is_urgent);
    response
}

fn decide(
    invocation: &Invocation,
    payload: Payload,
    preloader: SandboxPreloader,
    home: &Home,
    controls: &Controls,
) -> anyhow::Result<Response> {
    let &Invocation { options, hook, .. } = invocation;
    let agent = options.agent;
    let (client, process) = (agent.client(), Process::client(agent));
    // The process exits after the reply, which frees everything faster than dropping it would.
    let journal = ManuallyDrop::new(Journal::open(&home.state)?);
    if client.hook_format().is_plugin() && hook.phase == HookPhase::Prompt {
        plugin_use::record(&home.state, agent)?;
    }
    Stage::WaitingForSession.enter();
    let Some(mut txn) = open_session(&journal, options, &payload, process.as_ref())? else {
        tracing::info!("skipped, because another hook handles this event");
        return Ok(Response::default());
    };
    Stage::Other.enter();

    let is_supervised = txn.session.state.run.is_some();
    let project = ProjectState::read(&journal, &txn.session.workspace, is_supervised, controls)?;
    let project_stop = is_project_stopped(&project.layers).then(Halt::stopped);
    if project.is_off && project_stop.is_none() && !txn.state().is_stopped() {
        tracing::info!("skipped, because Fusebox is switched off in this project");
        return Ok(Response::default());
    }

    let loaded = active_settings(&mut txn, options, home, &project)
        .and_then(|settings| loader::live(settings, &txn.session.key.name, || preloader.sandbox()))
        .inspect_err(|error| compile_if_needed(error, &txn.session));
    let pipeline = match (loaded, txn.state().halt().or(project_stop.as_ref())) {
        // A halt is enforced even if the policies cannot be loaded.
        (Err(error), Some(halt)) if hook.phase.can_block_call() => {
            tracing::error!("{error:#}");
            let objection = Some(Objection::Halt(messages::halt(halt)));
            let reply = Reply { objection, ..Reply::default() };
            return Ok(Response::new(reply, invocation, process, Some(halt)));
        }
        (loaded, _) => ManuallyDrop::new(loaded?),
    };

    txn.set_permanent_approvals(
        &pipeline,
        permanent_approvals(&project.layers, pipeline.settings()),
    )?;
    apply_organization(&mut txn, pipeline.settings())?;
    txn.state_mut().context_mut().unattended = client.is_unattended(&payload, process.as_ref());
    if txn.session.id.is_none() {
        record_parent(&mut txn, process.as_ref())?;
        Task::Prune.request(home);
    }
    // With a server, only an operator can approve.
    let can_ask = hook.phase == HookPhase::BeforeTool
        && !is_supervised
        && !pipeline.is_remote()
        && client.can_ask(&payload, process.as_ref());
    let (session_id, subagent) = (payload.session_id.clone(), payload.agent_id.clone());
    let defers_halt = client.defers_halt(hook, &payload, process.as_ref());
    let (cwd, now) = (payload.cwd.clone(), txn.now());
    let stored = &mut txn.session.state;
    let mut context = HookContext {
        cursors: &mut stored.cursors,
        client_states: &mut stored.client_states,
        calls: stored.pipeline.tracker(),
        is_halted: stored.pipeline.halt().is_some(),
        now,
    };
    let events = client.events(hook, payload, &mut context)?;

    let root = active_root(&txn.session, cwd.as_deref(), &events);
    // A supervisor scans without a deadline after each round, and must not wait for the session.
    if !is_supervised {
        Stage::Evaluating(Box::new(UnfinishedWork::scan(&txn.session, &root, &events))).enter();
    }
    let paths = local_paths(&root, home, Some(agent));
    let session = LocalSession { txn, pipeline: &pipeline, paths: &paths };
    let mut handler = HookHandler::new(session, invocation, subagent, can_ask);
    if let Err(error) = handler.process_all(events) {
        return handler.session.txn.roll_back().and(Err(error));
    }

    // A stop comes first, because its own refusals can make a policy halt the session too.
    let halt = project_stop.or_else(|| handler.session.txn.state().halt().cloned());
    let is_new_halt = handler.session.txn.state_mut().announce_halt(halt.is_some());
    let waiting =
        handler.session.txn.state().pending_approvals().filter(|request| request.is_waiting());
    let known_codes: Vec<_> = waiting.map(|request| request.code.clone()).collect();
    let mut reply = handler.reply(halt.as_ref(), is_new_halt)?;
    reply.objection.take_if(|objection| defers_halt && matches!(objection, Objection::Halt(_)));
    Stage::Other.enter();
    let session = handler.session.txn.commit()?;
    if session.state.pipeline.has_unsent_events() {
        Task::SendUnsent.request(home);
    }

    let new_halt = halt.as_ref().filter(|_| is_new_halt);
    let mut pending = session.state.pipeline.pending_approvals().filter(|_| halt.is_none());
    let question = pending.find(|own| own.is_waiting() && !known_codes.contains(&own.code));
    if let Err(error) = alert(pipeline.settings(), &session, new_halt, question)
        && hook.reaches_user
    {
        let earlier = reply.notice.take().map(|notice| notice + "\n").unwrap_or_default();
        reply.notice = Some(format!("{earlier}{SIGNATURE}: {error:#}"));
    }
    if halt.is_some() && hook.phase == HookPhase::Finish {
        let stopped =
            client.stop_continuations(&session_id, &session.state.cursors, process.as_ref());
        let text = stopped.unwrap_or_else(|error| Some(format!("{error:#}")));
        if let Some((notice, text)) = reply.notice.as_mut().zip(text) {
            notice.extend(["\n", &text]);
        }
    }
    Ok(Response::new(reply, invocation, process, halt.as_ref()))
}

/// Tells the user outside the client about a new halt, or a new question.
fn alert(
    settings: &Settings,
    session: &SessionRecord,
    halt: Option<&Halt>,
    question: Option<&ApprovalRequest>,
) -> anyhow::Result<()> {
    match (halt, question) {
        (Some(halt), _) => alerts::halted(settings, session, halt),
        (None, Some(question)) => alerts::waiting(settings, session, question),
        (None, None) => Ok(()),
    }
}

fn compile_if_needed(error: &anyhow::Error, session: &SessionRecord) {
    if error.downcast_ref().map(ConfigError::kind) == Some(ConfigErrorKind::Uncompiled)
        && let Err(error) = UnfinishedWork::compilation(session).start_in_background()
    {
        tracing::error!("{error:#}");
    }
}
