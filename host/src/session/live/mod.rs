//! Answers one hook: what happened goes through the policies and into the journal, and only then is
//! the client told what to do.

mod head_start;
mod visit;

use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, ensure};

pub(crate) use head_start::HeadStart;

use super::Halt;
use super::run::{self, Heard, Membership};
use super::trust::{self, Untrusted};
use super::{Guard, Onsite, Project, Sitting, messages, on_halt, surroundings};
use crate::agents::hook::{Hook, Moment, Objection, Payload, Reply, SIGNATURE};
use crate::agents::{Agent, Past, Process};
use crate::config::{Config, Home};
use crate::journal::{Journal, SessionKey};
use visit::Visit;

/// One run of a hook, apart from its input.
pub(crate) struct Invocation<'a> {
    pub(crate) agent: Agent,
    pub(crate) hook: &'a Hook,
    /// The supervised run that wired it.
    pub(crate) run: Option<&'a str>,
    /// Gives the configuration on the command line, which is trusted.
    pub(crate) named_config: &'a dyn Fn() -> anyhow::Result<Option<Config>>,
    /// Moves the hook's deadline back, for the time that the check may take.
    pub(crate) extend_deadline: &'a dyn Fn(Duration),
}

/// What to tell the client, and the process to interrupt after that, with the reason.
#[derive(Default)]
pub(crate) struct Response {
    pub(crate) reply: Reply,
    pub(crate) interrupt: Option<(Process, String)>,
}

impl Response {
    fn new(
        reply: Reply,
        agent: Agent,
        hook: &Hook,
        process: Option<Process>,
        halt: Option<&Halt>,
    ) -> Self {
        let process = process.filter(|process| agent.client().needs_interrupt(hook, process));
        Self { reply, interrupt: process.zip(halt.map(messages::halt)) }
    }

    /// Fails closed: a call is refused. Refusing anything else would trap the agent or lock a person out.
    pub(crate) fn to_failure(hook: &Hook, cause: &str) -> Self {
        let is_call = hook.moment == Moment::BeforeTool;
        let text = messages::failure(cause, is_call);
        let reply = Reply {
            notice: hook.reaches_person.then(|| text.clone()),
            objection: is_call.then_some(Objection::Refuse(text)),
            context: None,
        };
        Self { reply, interrupt: None }
    }
}

pub(crate) fn respond(
    invocation: &Invocation,
    payload: Payload,
    head_start: HeadStart,
) -> anyhow::Result<Response> {
    ensure!(!payload.session_id.is_empty(), "the hook's input has no `session_id`");
    let &Invocation { agent, hook, .. } = invocation;
    head_start.preload_for(hook.moment);
    let (home, client, process) = (Home::locate()?, agent.client(), Process::client(agent));
    // The process ends with the reply, and the system unmaps all at once in far less time.
    let journal = ManuallyDrop::new(Journal::open(&home.state)?);
    let Some(mut sitting) = take_seat(&journal, invocation, &payload, process.as_ref())? else {
        return Ok(Response::default());
    };

    let projects = journal.projects_above::<Project>(Path::new(&sitting.session.workspace))?;
    let stop = projects.iter().any(|(_, project)| project.is_stopped).then(Halt::stopped);
    // Nobody is watching a supervised run, so a suspension doesn't reach it.
    let is_off = sitting.session.state.run.is_none()
        && projects.iter().any(|(_, project)| project.off_until > Some(sitting.session.updated));
    if is_off && stop.is_none() && !sitting.control().is_stopped() {
        return Ok(Response::default());
    }

    let loaded = config_in_force(&mut sitting, invocation, &home, &projects)
        .and_then(|config| Guard::live(config, &head_start.sandbox()?));
    let guard = match (loaded, sitting.control().halt.as_ref().or(stop.as_ref())) {
        // A halt holds even when nothing else works.
        (Err(_), Some(halt)) if hook.moment == Moment::BeforeTool => {
            let reply = Reply {
                objection: Some(Objection::Halt(messages::halt(halt))),
                ..Reply::default()
            };
            return Ok(Response::new(reply, agent, hook, process, Some(halt)));
        }
        (loaded, _) => ManuallyDrop::new(loaded?),
    };

    let scene = surroundings::scene(&sitting.session.workspace, &home, Some(agent));
    // Nobody attends a run, and on a server only an operator approves.
    let can_ask = hook.moment == Moment::BeforeTool
        && sitting.session.state.run.is_none()
        && guard.remote.is_none()
        && client.can_ask(&payload, process.as_ref());
    let (subagent, stored) = (payload.agent_id.clone(), &mut sitting.session.state);
    let events = client.events(
        hook,
        payload,
        &mut Past { cursors: &mut stored.cursors, calls: &stored.core.tracker },
    )?;
    let mut visit = Visit {
        site: Onsite { sitting, guard: &guard, scene: &scene },
        invocation,
        subagent,
        can_ask,
        subject: None,
    };
    visit.judge_all(events)?;

    let halt = visit.site.sitting.control().halt.clone().or(stop);
    let is_new_halt = visit.site.sitting.announce(halt.as_ref());
    let mut reply = visit.reply(halt.as_ref(), is_new_halt)?;
    let session = visit.site.sitting.commit()?;

    if let (Some(halt), true) = (&halt, is_new_halt)
        && let Err(error) = on_halt::run(&guard.config, &session, halt)
        && let Some(notice) = &mut reply.notice
    {
        notice.extend(["\n", &format!("{error:#}")]);
    }
    Ok(Response::new(reply, agent, hook, process, halt.as_ref()))
}

/// Opens the session that the hook belongs to, unless another hook answers this event.
fn take_seat<'a>(
    journal: &'a Journal,
    invocation: &Invocation,
    payload: &Payload,
    process: Option<&Process>,
) -> anyhow::Result<Option<Sitting<'a>>> {
    let caller = run::Caller { process, session_id: &payload.session_id };
    match run::membership(journal, &caller, invocation.run)? {
        Membership::Doubled => Ok(None),
        Membership::Outside => {
            let key = SessionKey {
                agent: invocation.agent.to_string(),
                name: payload.session_id.clone(),
            };
            let mut sitting = Sitting::open(journal, &key, || workspace_of(payload))?;
            sitting.session.client =
                process.map(Process::identity).or(sitting.session.client.take());
            Ok(Some(sitting))
        }
        Membership::Member(key) => {
            let mut sitting = Sitting::reopen(journal, &key)?;
            let run = sitting.session.state.run.as_mut().context("that session is no run")?;
            // Only the run's own hooks show that the agent's client is still guarded.
            if invocation.run.is_some() {
                caller.register(&mut run.progress);
                run.progress.heard = Some(Heard {
                    at: sitting.session.updated,
                    transcript: payload.transcript_path.clone(),
                });
            }
            Ok(Some(sitting))
        }
    }
}

fn config_in_force(
    sitting: &mut Sitting,
    invocation: &Invocation,
    home: &Home,
    projects: &[(PathBuf, Project)],
) -> anyhow::Result<Config> {
    let session = &mut sitting.session;
    if let Some(run) = &session.state.run {
        return run.config(home);
    }
    if let Some(config) = (invocation.named_config)()? {
        return Ok(config);
    }
    let (config, untrusted) = trust::in_force(home, Path::new(&session.workspace), projects)?;
    if let Some(Untrusted { subject, notice }) = untrusted {
        session.state.outbox.post_notice_once(subject, format!("{SIGNATURE}: {notice}"));
    }
    Ok(config)
}

fn workspace_of(payload: &Payload) -> anyhow::Result<PathBuf> {
    let cwd =
        std::path::absolute(payload.cwd.as_deref().filter(|cwd| !cwd.is_empty()).unwrap_or("."))?;
    Ok(Config::project_root(&cwd.canonicalize().unwrap_or(cwd)))
}
