//! Answers one hook: what happened goes through the policies and into the journal, and only then is
//! the client told what to do.

use std::path::{Path, PathBuf};

use anyhow::ensure;
use jiff::Timestamp;

use super::control::{Halt, Request};
use super::watcher::Watcher;
use super::{Guard, Judged, Judges, Project, Record, Row, messages, on_halt, surroundings, trust};
use crate::agents::hook::{Hook, Moment, Objection, Payload, Reply, SIGNATURE};
use crate::agents::{Agent, Past, Process};
use crate::config::{Config, Home};
use crate::engine::Memories;
use crate::event::{Action, Event, Finding, Fingerprint, Kind, Outcome, SessionStart, ToolResult};
use crate::journal::{Journal, SessionKey};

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

/// `named` gives the configuration on the command line, which is trusted.
pub(crate) fn respond(
    agent: Agent,
    hook: &Hook,
    payload: Payload,
    named: impl FnOnce() -> anyhow::Result<Option<Config>>,
) -> anyhow::Result<Response> {
    ensure!(!payload.session_id.is_empty(), "the hook's input has no `session_id`");
    let (home, client, process) = (Home::locate()?, agent.client(), Process::client(agent));
    let mut journal = Journal::open(&home.state)?;
    let key = SessionKey { agent: agent.to_string(), name: payload.session_id.clone() };
    let lease = journal.lease(&key)?;
    let now = Timestamp::now();
    let mut session = match journal.session(&key)? {
        Some(session) => session,
        None => Row::new(key, &workspace_of(&payload)?, now),
    };
    session.updated = now;
    session.client = process.as_ref().map(Process::identity).or(session.client);

    let projects = journal.projects_above::<Project>(Path::new(&session.workspace))?;
    let is_stopped = projects.iter().any(|(_, project)| project.is_stopped);
    let control = &session.state.core.control;
    if !is_stopped
        && !control.is_stopped()
        && projects.iter().any(|(_, project)| project.off_until > Some(now))
    {
        return Ok(Response::default());
    }
    let load = || {
        let (config, untrusted) = match named()? {
            Some(config) => (config, None),
            None => trust::in_force(&home, Path::new(&session.workspace), &projects)?,
        };
        anyhow::Ok((Guard::with_cache(config, &home.cache)?, untrusted))
    };
    let (guard, untrusted) =
        match (load(), control.halt.clone().or_else(|| is_stopped.then(Halt::stopped))) {
            // A halt holds even when nothing else works.
            (Err(_), Some(halt)) if hook.moment == Moment::BeforeTool => {
                let objection = Some(Objection::Halt(messages::halt(&halt)));
                return Ok(Response::new(
                    Reply { objection, ..Reply::default() },
                    agent,
                    hook,
                    process,
                    Some(&halt),
                ));
            }
            (loaded, _) => loaded?,
        };
    if let Some(untrusted) = untrusted {
        session
            .state
            .outbox
            .post_notice_once(untrusted.subject, format!("{SIGNATURE}: {}", untrusted.notice));
    }

    let memories = journal.memories(session.id)?;
    let scene = surroundings::scene(&session.workspace, &home, Some(agent));
    let mut visit = Visit {
        guard: &guard,
        hook,
        watcher: Watcher {
            scene: &scene,
            journal: &journal,
            store: journal.folder_of(&session.key),
        },
        subagent: payload.agent_id.clone(),
        can_ask: hook.moment == Moment::BeforeTool && client.can_ask(&payload, process.as_ref()),
        memories: memories.clone(),
        records: Vec::new(),
        session,
        subject: None,
    };
    let new_judges = visit.take_up_configuration();
    let stored = &mut visit.session.state;
    let events = client.events(
        hook,
        payload,
        &mut Past { cursors: &mut stored.cursors, calls: &stored.core.tracker },
    )?;
    visit.judge_all(events)?;
    let state = &mut visit.session.state;
    let halt = state.core.control.halt.clone().or_else(|| is_stopped.then(Halt::stopped));
    let is_new_halt =
        !std::mem::replace(&mut state.is_halt_announced, halt.is_some()) && halt.is_some();
    let mut reply = visit.reply(halt.as_ref(), is_new_halt);
    let Visit { session, records, memories: new_memories, .. } = visit;
    journal.write(|commit| {
        let id = commit.save_session(&session, &lease)?;
        commit.save_memories(id, &memories, &new_memories)?;
        new_judges.iter().try_for_each(|judges| {
            commit.keep_configuration(&session.state.configuration, judges)
        })?;
        records.iter().try_for_each(|record| commit.append(Some(id), now, record))
    })?;
    drop(lease);

    if let (Some(halt), true, Some(command)) = (&halt, is_new_halt, &guard.config.on_halt)
        && let Err(error) = on_halt::run(command, &session, halt)
        && let Some(notice) = &mut reply.notice
    {
        notice.extend(["\nThe `on_halt` command failed: ", &error.to_string()]);
    }
    Ok(Response::new(reply, agent, hook, process, halt.as_ref()))
}

fn workspace_of(payload: &Payload) -> anyhow::Result<PathBuf> {
    let cwd =
        std::path::absolute(payload.cwd.as_deref().filter(|cwd| !cwd.is_empty()).unwrap_or("."))?;
    Ok(Config::project_root(&cwd.canonicalize().unwrap_or(cwd)))
}

/// One hook's work on a session.
struct Visit<'a> {
    guard: &'a Guard,
    hook: &'a Hook,
    watcher: Watcher<'a>,
    subagent: Option<String>,
    can_ask: bool,
    session: Row,
    memories: Memories,
    records: Vec<Record>,
    /// The call, finish or prompt that the client is waiting to hear about.
    subject: Option<Judged>,
}

impl Visit<'_> {
    /// Returns the configuration if it is new to the session.
    fn take_up_configuration(&mut self) -> Option<Judges> {
        let digest = Judges::digest(self.guard);
        (self.session.state.configuration != digest).then(|| {
            self.session.state.configuration.clone_from(&digest);
            self.records.push(Record::Configuration { digest });
            Judges::of(self.guard)
        })
    }

    fn judge_all(&mut self, mut events: Vec<Event>) -> anyhow::Result<()> {
        if std::mem::take(&mut self.session.state.is_resuming) {
            events.insert(0, Kind::Resume.into());
        }
        // Hooks may have been installed after the session began, and it has to begin with a start.
        if self.session.id.is_none() {
            events.retain(|event| !matches!(event.kind, Kind::SessionStart(_)));
            events.insert(0, Kind::SessionStart(SessionStart::default()).into());
        }
        for mut event in events {
            // What is caught up from a transcript is over, and the disk has nothing to say of it.
            let is_current = event.time.is_none();
            self.prepare(&mut event);
            if is_current {
                self.watcher
                    .observe(&mut self.session, &mut event)?
                    .into_iter()
                    .for_each(|changes| self.judge(changes));
            }
            let state = &mut self.session.state;
            state.core.tracker.sees_disk = !state.watching.watch.is_too_large;
            self.judge(event);
        }
        if self.session.state.watching.watch.is_too_large {
            let notice = format!(
                "{SIGNATURE}: {} has too many files to watch, so changes on disk go unchecked.",
                self.session.workspace
            );
            self.session.state.outbox.post_notice_once(Fingerprint::of("too large"), notice);
        }
        Ok(())
    }

    fn prepare(&mut self, event: &mut Event) {
        event.time.get_or_insert(self.session.updated);
        let state = &mut self.session.state;
        match &mut event.kind {
            Kind::SessionStart(start) => {
                *start = SessionStart {
                    agent: self.session.key.agent.clone(),
                    workspace: Some(self.session.workspace.clone()),
                }
            }
            Kind::ToolResult(result) => {
                // A batch reports only calls that never ran, whatever their text suggests.
                let outcome = if self.hook.moment == Moment::AfterTool {
                    result.outcome
                } else {
                    Outcome::Denied
                };
                if let Some(Request { code, findings, .. }) =
                    state.core.control.settle(&result.id, outcome)
                {
                    self.records.push(Record::Approval { code, findings, in_client: true });
                }
            }
            _ => {}
        }
        if event.starts_turn() || matches!(event.kind, Kind::Compaction(_)) {
            state.outbox.forget_given();
        }
        self.guard.analyst(self.watcher.scene).complete(event);
    }

    fn judge(&mut self, event: Event) {
        for judged in self.guard.judge(&mut self.session.state.core, &mut self.memories, event) {
            let (event, verdict) = (judged.event.clone(), judged.verdict.clone());
            self.records.push(Record::Decision {
                event,
                decision: verdict.decision,
                costs: verdict.costs,
            });
            match (&judged.event.kind, self.hook.moment) {
                (Kind::ToolCall(_), Moment::BeforeTool)
                | (Kind::FinishAttempt(_), Moment::Finish) => self.subject = Some(judged),
                (Kind::Prompt(_), Moment::Prompt) => {
                    self.post_remedies(&judged);
                    self.subject = Some(judged);
                }
                _ => self.post_remedies(&judged),
            }
        }
    }

    /// Findings that refuse nothing, if only because it is too late, go to the model as advice.
    fn post_remedies(&mut self, judged: &Judged) {
        let state = &mut self.session.state;
        for finding in
            judged.decision.findings().iter().filter(|finding| finding.action != Action::Halt)
        {
            state.outbox.post_remedy(finding, &judged.event, state.core.tally.tool_calls());
            if finding.fault.is_some() {
                let subject = Fingerprint::of(format!("{} {:?}", finding.policy, finding.fault));
                state
                    .outbox
                    .post_notice_once(subject, messages::advice(std::slice::from_ref(finding)));
            }
        }
    }

    fn reply(&mut self, halt: Option<&Halt>, is_new_halt: bool) -> Reply {
        let subject = self.subject.take();
        let mut reply = Reply::default();
        if let Some(halt) = halt {
            let text = messages::halt(halt);
            // A person's prompt is never blocked. They and the model are told, and no tool will run.
            let is_person = self.hook.moment == Moment::SessionStart
                || subject.as_ref().is_some_and(|subject| subject.event.starts_turn());
            if is_new_halt || is_person || self.hook.moment == Moment::Finish {
                self.session.state.outbox.post_notice(text.clone());
            }
            if is_person {
                reply.context = Some(text);
            } else if !matches!(
                self.hook.moment,
                Moment::SessionEnd | Moment::Interrupt | Moment::Compaction
            ) {
                reply.objection = Some(Objection::Halt(text));
            }
        } else if let Some(subject) =
            subject.as_ref().filter(|_| self.hook.moment != Moment::Prompt)
        {
            reply.objection = self.objection_to(subject);
        }

        if let (
            Some(Objection::Refuse(reason) | Objection::Halt(reason)),
            Some(Kind::ToolCall(call)),
        ) = (&reply.objection, subject.as_ref().map(|subject| &subject.event.kind))
        {
            // No client reports the end of a call that a hook refused.
            let result = Kind::ToolResult(ToolResult::new(&call.id, Outcome::Denied, reason));
            let mut event = Event { kind: result, time: None, subagent: self.subagent.clone() };
            self.prepare(&mut event);
            self.judge(event);
        }
        self.deliver(&mut reply);
        reply
    }

    fn objection_to(&mut self, subject: &Judged) -> Option<Objection> {
        let (what, call) = match &subject.event.kind {
            Kind::ToolCall(call) => ("call", Some(call.id.clone())),
            _ => ("finish", None),
        };
        let findings = subject.decision.findings();
        match subject.decision.action()? {
            Action::Steer => {
                self.post_remedies(subject);
                None
            }
            Action::Ask => {
                let asked: Vec<Finding> = findings
                    .iter()
                    .filter(|finding| finding.action == Action::Ask)
                    .cloned()
                    .collect();
                let code = self.session.state.core.control.ask(
                    &self.session.key.to_string(),
                    asked,
                    call.filter(|_| self.can_ask),
                );
                Some(if self.can_ask {
                    Objection::Ask(messages::question(findings, &code))
                } else {
                    Objection::Refuse(messages::awaiting_approval(what, findings, &code))
                })
            }
            Action::Deny | Action::Halt => {
                Some(Objection::Refuse(messages::refusal(what, findings)))
            }
        }
    }

    /// Adds what has been waiting, as far as this hook can carry it.
    fn deliver(&mut self, reply: &mut Reply) {
        let outbox = &mut self.session.state.outbox;
        // The reason for a refusal reaches the model on every client, and nothing may stand beside it.
        let carrier = match &mut reply.objection {
            Some(Objection::Refuse(reason)) => Some(reason),
            None if self.hook.reaches_model && reply.context.is_none() => {
                Some(reply.context.insert(String::new()))
            }
            _ => None,
        };
        if let Some(text) = carrier {
            let remedies = outbox.take_remedies(self.subagent.as_deref());
            if !remedies.is_empty() {
                text.extend([
                    if text.is_empty() { "" } else { "\n" },
                    &messages::advice(&remedies),
                ]);
            }
        }
        reply.context.take_if(|context| context.is_empty());
        if self.hook.reaches_person {
            reply.notice = outbox.take_notices();
        }
    }
}
