//! One hook's work on a session: its events are judged, and become a reply.

use std::path::Path;
use std::time::Duration;

use super::Invocation;
use crate::agents::hook::{Moment, Objection, Reply, SIGNATURE};
use crate::event::{
    Action, Author, Event, Finding, Fingerprint, Kind, Outcome, Runner, ToolResult,
};
use crate::session::{CheckRun, Judged, Onsite, Record, messages};
use crate::session::{Halt, Request};

/// For ending a check that has run out of time, and for judging what came of it.
const AFTER_CHECK: Duration = Duration::from_secs(20);

pub(super) struct Visit<'a> {
    pub(super) site: Onsite<'a>,
    pub(super) invocation: &'a Invocation<'a>,
    pub(super) subagent: Option<String>,
    pub(super) can_ask: bool,
    /// The call, finish or prompt that the client is waiting to hear about.
    pub(super) subject: Option<Judged>,
}

impl Visit<'_> {
    pub(super) fn judge_all(&mut self, mut events: Vec<Event>) -> anyhow::Result<()> {
        if self.site.sitting.session.state.run.is_some() {
            // The rounds are one session and one turn, and their prompts are the supervisor's.
            events.retain(|event| {
                !matches!(event.kind, Kind::SessionStart(_) | Kind::Prompt(_) | Kind::SessionEnd(_))
            });
        }
        let agenda = self.site.sitting.agenda(self.site.guard, events)?;
        agenda.into_iter().try_for_each(|event| self.judge(event))
    }

    fn judge(&mut self, mut event: Event) -> anyhow::Result<()> {
        let moment = self.invocation.hook.moment;
        if let Kind::ToolResult(result) = &event.kind {
            // A batch reports only calls that never ran, whatever their text suggests.
            let outcome =
                if moment == Moment::AfterTool { result.outcome } else { Outcome::Denied };
            if let Some(Request { code, findings, .. }) =
                self.site.sitting.control().settle(&result.id, outcome)
            {
                self.site.sitting.note(Record::Approval {
                    code,
                    findings,
                    in_client: true,
                    by: None,
                });
            }
        }
        self.site.observe(&mut event)?;
        if matches!(event.kind, Kind::FinishAttempt(_)) && event.subagent.is_none() {
            self.verify()?;
            event.time = Some(self.site.sitting.session.updated);
        }
        for judged in self.site.judge(event)? {
            match (&judged.event.kind, moment) {
                (Kind::ToolCall(_), Moment::BeforeTool)
                | (Kind::FinishAttempt(_), Moment::Finish) => self.subject = Some(judged),
                (Kind::Prompt(_), Moment::Prompt) => {
                    self.site.post_remedies(&judged);
                    self.subject = Some(judged);
                }
                _ => self.site.post_remedies(&judged),
            }
        }
        Ok(())
    }

    /// Runs the configured check, if a policy wants to see it before this finish.
    fn verify(&mut self) -> anyhow::Result<()> {
        let (guard, session) = (self.site.guard, &self.site.sitting.session);
        let (config, core) = (&guard.config, &session.state.core);
        let is_due = (guard.engine.wants_check() || session.state.server_wants_check)
            && core.tracker.has_changed_files()
            && core.control.halt.is_none()
            && session.state.run.is_none();
        let Some(command) = config.check.as_ref().filter(|_| is_due) else { return Ok(()) };

        (self.invocation.extend_deadline)(
            config.check_timeout * config.check_runs.into() + AFTER_CHECK,
        );
        let workspace = session.workspace.clone();
        let run = self
            .site
            .sitting
            .adjourn(|| CheckRun::of(command, config, Path::new(&workspace), &mut || true))??;
        let Some(run) = run else { return Ok(()) };
        if !run.could_start {
            let notice = format!(
                "{SIGNATURE}: the check could not be started; see `check` in fusebox.toml."
            );
            self.site
                .sitting
                .session
                .state
                .outbox
                .post_notice_once(Fingerprint::of(command), notice);
        }
        self.site.sweep(Author::Unattributed)?;
        self.judge(run.into_event(Runner::Host))
    }

    pub(super) fn reply(
        &mut self,
        halt: Option<&Halt>,
        is_new_halt: bool,
    ) -> anyhow::Result<Reply> {
        let subject = self.subject.take();
        let mut reply = Reply::default();
        if let Some(halt) = halt {
            let text = messages::halt(halt);
            // A person's prompt is never blocked. They and the model are told, and no tool will run.
            let is_person = self.invocation.hook.moment == Moment::SessionStart
                || subject.as_ref().is_some_and(|subject| subject.event.starts_turn());
            if is_new_halt || is_person || self.invocation.hook.moment == Moment::Finish {
                let standing = messages::standing(&self.site.sitting.session.state.core);
                self.site.sitting.session.state.outbox.post_notice(format!("{text}\n{standing}"));
            }
            if is_person {
                reply.context = Some(text);
            } else if !matches!(
                self.invocation.hook.moment,
                Moment::SessionEnd | Moment::Interrupt | Moment::Compaction
            ) {
                reply.objection = Some(Objection::Halt(text));
            }
        } else if let Some(subject) =
            subject.as_ref().filter(|_| self.invocation.hook.moment != Moment::Prompt)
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
            self.judge(Event { kind: result, time: None, subagent: self.subagent.clone() })?;
        }
        self.deliver(&mut reply);
        Ok(reply)
    }

    fn objection_to(&mut self, subject: &Judged) -> Option<Objection> {
        let (what, call) = match &subject.event.kind {
            Kind::ToolCall(call) => (messages::Subject::Call, Some(call.id.clone())),
            _ => (messages::Subject::Finish, None),
        };
        let findings = subject.decision.findings();
        match subject.decision.action()? {
            Action::Steer => {
                self.site.post_remedies(subject);
                None
            }
            Action::Ask => {
                let asked: Vec<Finding> = findings
                    .iter()
                    .filter(|finding| finding.action == Action::Ask)
                    .cloned()
                    .collect();
                let session = self.site.sitting.session.key.name.clone();
                let code =
                    self.site.sitting.control().ask(&session, asked, call.filter(|_| self.can_ask));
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
        let outbox = &mut self.site.sitting.session.state.outbox;
        // The reason for a refusal reaches the model on every client, and nothing may stand beside it.
        let carrier = match &mut reply.objection {
            Some(Objection::Refuse(reason)) => Some(reason),
            None if self.invocation.hook.reaches_model && reply.context.is_none() => {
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
        if self.invocation.hook.reaches_person {
            reply.notice = outbox.take_notices();
        }
    }
}
