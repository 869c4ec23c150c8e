//! Passes a hook's events to its session, and turns the outcome into a reply.

use fusebox_core::event::{Action, Event, Kind, Outcome};
use fusebox_core::pipeline::{Evaluation, Halt};
use fusebox_core::settings::HaltEnds;

use super::before_finish::verify_turn;
use super::invocation::Invocation;
use super::typed_approval;
use crate::agents::hook::{HookPhase, Objection, Reply};
use crate::messages::{self, Subject};
use crate::store::{AgentLaunch, Record, Remedies, question_text};
use crate::workspace::{LocalSession, return_point};

pub(super) struct HookHandler<'a> {
    pub(super) session: LocalSession<'a>,
    invocation: &'a Invocation<'a>,
    subagent: Option<String>,
    /// Whether the client can ask the user about this call.
    can_ask: bool,
    /// The call, finish or prompt that the client is waiting on.
    subject: Option<Evaluation>,
}

impl<'a> HookHandler<'a> {
    pub(super) fn new(
        session: LocalSession<'a>,
        invocation: &'a Invocation<'a>,
        subagent: Option<String>,
        can_ask: bool,
    ) -> Self {
        Self { session, invocation, subagent, can_ask, subject: None }
    }

    pub(super) fn process_all(&mut self, mut events: Vec<Event>) -> anyhow::Result<()> {
        if self.is_supervised() {
            // A run's rounds form one session and one turn, and the supervisor reports the prompts.
            events.retain(|event| {
                !matches!(event.kind, Kind::SessionStart(_) | Kind::Prompt(_) | Kind::SessionEnd(_))
            });
        }
        let events = self.session.txn.prepare_events(events);
        events.into_iter().try_for_each(|event| self.process(event))
    }

    pub(super) fn reply(
        &mut self,
        halt: Option<&Halt>,
        is_new_halt: bool,
    ) -> anyhow::Result<Reply> {
        let subject = self.subject.take();
        let mut reply = match (halt, &subject) {
            (Some(halt), _) => self.reply_to_halt(halt, is_new_halt, subject.as_ref()),
            (None, Some(subject)) if self.phase() != HookPhase::Prompt => {
                Reply { objection: self.objection_to(subject), ..Reply::default() }
            }
            (None, _) => Reply::default(),
        };
        if let Some(Objection::Refuse(reason) | Objection::Halt(reason)) = &reply.objection
            && let Some(Kind::ToolCall(call)) = subject.as_ref().map(|subject| &subject.event.kind)
        {
            // No client reports the result of a call that a hook has refused.
            let result = Event::tool_result(&call.id, Outcome::Denied, reason);
            self.process(result.in_subagent(self.subagent.clone()))?;
        }
        self.add_queued_messages(&mut reply);
        Ok(reply)
    }

    fn phase(&self) -> HookPhase {
        self.invocation.hook.phase
    }

    fn is_supervised(&self) -> bool {
        self.session.txn.session.state.run.is_some()
    }

    fn process(&mut self, mut event: Event) -> anyhow::Result<()> {
        if let Kind::ToolResult(result) = &mut event.kind {
            // A batch only reports calls that never ran, whatever their text suggests.
            let has_run = self.phase() == HookPhase::AfterTool;
            let outcome = if has_run { result.outcome } else { Outcome::Denied };
            if self.resolve_prompt(&result.id, outcome) && result.outcome == Outcome::Succeeded {
                result.outcome = outcome;
            }
        }
        match &event.kind {
            Kind::Prompt(prompt) if event.starts_turn() => typed_approval::apply(
                &mut self.session,
                self.invocation.options.agent,
                &prompt.text,
            ),
            // In a run, the supervisor verifies the work.
            Kind::FinishAttempt(_) if event.subagent.is_none() && !self.is_supervised() => {
                verify_turn(&mut self.session, self.invocation)?
            }
            _ => {}
        }
        for evaluation in self.session.process(event)? {
            if let Some(launch) = AgentLaunch::of(&evaluation.event)
                .filter(|_| evaluation.action < Some(Action::Deny))
            {
                self.session.txn.session.state.launch = Some(launch);
            }
            // A client may report nothing about a declined call, which then ends with its turn.
            if let Kind::ToolResult(result) = &evaluation.event.kind {
                self.resolve_prompt(&result.id, Outcome::Denied);
            }
            match (&evaluation.event.kind, self.phase()) {
                (Kind::ToolCall(_), HookPhase::BeforeTool)
                | (Kind::FinishAttempt(_), HookPhase::Finish) => self.subject = Some(evaluation),
                (Kind::Prompt(_), HookPhase::Prompt) => {
                    self.session.queue_remedies(&evaluation);
                    self.subject = Some(evaluation);
                }
                _ => self.session.queue_remedies(&evaluation),
            }
        }
        Ok(())
    }

    /// Records the user's answer about a call that has ended, and returns whether the client had
    /// asked them.
    fn resolve_prompt(&mut self, call: &str, outcome: Outcome) -> bool {
        let Some(request) = self.session.txn.state_mut().close_prompt(call) else { return false };
        if matches!(outcome, Outcome::Succeeded | Outcome::Failed) {
            self.session.txn.intervene(Record::approval(request, true, None));
            return true;
        }
        if self.subagent.is_none() {
            // The question went only to the user, so the model has not seen its remedy.
            for finding in &request.findings {
                self.session.outbox().tell_model(finding.clone());
            }
        }
        if outcome == Outcome::Denied {
            self.session.txn.record(Record::refusal(request, true, None));
        }
        true
    }

    fn reply_to_halt(&mut self, halt: &Halt, is_new: bool, subject: Option<&Evaluation>) -> Reply {
        let (text, phase) = (messages::halt(halt), self.phase());
        let state = self.session.txn.state();
        // Nobody would read the model's answer, so a script's session ends before it costs anything.
        let is_scripted =
            phase == HookPhase::Prompt && state.context().unattended && state.usage().steps() == 0;
        // The client says only later whether the user typed this prompt.
        let is_deferred = phase == HookPhase::Prompt
            && subject.is_none()
            && !self.is_supervised()
            && !is_scripted;
        if is_deferred && halt.ends != HaltEnds::Resume {
            return Reply::default();
        }
        let is_from_user = phase == HookPhase::SessionStart
            || is_deferred
            || (subject.is_some_and(|subject| subject.event.starts_turn()) && !is_scripted);
        if is_new || is_from_user || phase == HookPhase::Finish {
            let summary = messages::summary(self.session.txn.state());
            let checkpoint = return_point(self.session.txn.journal, &self.session.txn.session);
            let checkpoint =
                checkpoint.map(|checkpoint| format!("\n{checkpoint}")).unwrap_or_default();
            self.session.outbox().queue_notice(format!("{text}\n{summary}{checkpoint}"));
        }
        match phase {
            // The user's prompt is never blocked. The model is told that no tool will run.
            _ if is_from_user => Reply { context: Some(text), ..Reply::default() },
            HookPhase::SessionEnd | HookPhase::Interrupt | HookPhase::Compaction => {
                Reply::default()
            }
            _ => Reply { objection: Some(Objection::Halt(text)), ..Reply::default() },
        }
    }

    fn objection_to(&mut self, evaluation: &Evaluation) -> Option<Objection> {
        let (subject, call) = match &evaluation.event.kind {
            Kind::ToolCall(call) => (Subject::Call, Some(call.id.clone())),
            _ => (Subject::Finish, None),
        };
        let (decision, findings) = (&evaluation.decision, evaluation.decision.findings());
        if decision.action()? == Action::Steer {
            self.session.queue_remedies(evaluation);
            return None;
        }
        if self.session.txn.session.state.needs_approver(findings)
            && !self.session.pipeline.is_remote()
            && let Some(code) = self.ask_approvers(evaluation)
        {
            return Some(Objection::Refuse(messages::awaiting_approver(subject, findings, &code)));
        }
        let can_reply = !self.is_supervised() && !self.session.pipeline.is_remote();
        let session = &mut self.session.txn.session;
        let prompted_call = call.filter(|_| self.can_ask);
        let code =
            session.state.pipeline.request_approval(&session.key.name, decision, prompted_call);
        Some(match code {
            Some(code) if self.can_ask => Objection::Ask(messages::question(findings, &code)),
            Some(code) => {
                Objection::Refuse(messages::awaiting_approval(subject, findings, &code, can_reply))
            }
            None => Objection::Refuse(messages::refusal(subject, findings)),
        })
    }

    /// If the decision is a question, records it for the organization's inbox and returns its code.
    fn ask_approvers(&mut self, Evaluation { event, decision, .. }: &Evaluation) -> Option<String> {
        let txn = &mut self.session.txn;
        let waiting = txn.state().pending_approvals().filter(|request| request.is_waiting());
        let asked: Vec<_> = waiting.map(|request| request.code.clone()).collect();
        let session = &mut txn.session;
        let code = session.state.pipeline.request_approval(&session.key.name, decision, None)?;
        if !asked.contains(&code) {
            let findings = decision.findings_with(Action::Ask).cloned().collect();
            txn.record(Record::Request {
                code: code.clone(),
                findings,
                call: question_text(event),
            });
        }
        Some(code)
    }

    /// Adds the queued messages that a reply to this hook can deliver.
    fn add_queued_messages(&mut self, reply: &mut Reply) {
        let (hook, outbox) = (self.invocation.hook, self.session.outbox());
        // Every client shows the model the reason for a refusal, but no context beside it.
        let text_for_model = match &mut reply.objection {
            Some(Objection::Refuse(reason)) => Some(reason),
            None if hook.reaches_model && reply.context.is_none() => {
                Some(reply.context.insert(String::new()))
            }
            _ => None,
        };
        if let Some(text) = text_for_model {
            let Remedies { findings, omitted } = outbox.take_remedies(self.subagent.as_deref());
            if !findings.is_empty() {
                let separator = if text.is_empty() { "" } else { "\n" };
                text.extend([separator, &messages::warning(&findings, omitted)]);
            }
        }
        reply.context.take_if(|context| context.is_empty());
        if hook.reaches_user {
            reply.notice = outbox.take_notices();
        }
    }
}
