//! What outlasts one decision: a halt, and what people have approved.

use std::collections::{BTreeSet, VecDeque};

use serde::{Deserialize, Serialize};

use super::{Halt, HaltCause};
use crate::config::HaltEnds;
use crate::event::{
    Action, CallFacts, Command, Decision, Event, Finding, Fingerprint, Kind, Outcome, Runner,
};
use crate::facts::text::one_line;

const MAX_APPROVALS: usize = 500;
const MAX_TOLD: usize = 32;
const MAX_REQUESTS: usize = 20;
/// Two of the three clients would go round for ever on a finish that is always refused.
const MAX_REFUSED_FINISHES: u32 = 5;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Control {
    pub(crate) halt: Option<Halt>,
    /// Questions that no person has answered, oldest first.
    pub(crate) requests: VecDeque<Request>,
    approvals: VecDeque<Approval>,
    refused_finishes: u32,
    /// Each `policy/rule` that has spoken since the turn began or the check last passed.
    told: BTreeSet<String>,
}

/// What one call or finish is waiting for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Request {
    pub(crate) code: String,
    pub(crate) findings: Vec<Finding>,
    /// The call, if the client is putting the question itself. If it then runs, the answer was yes.
    pub(super) prompted_call: Option<String>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Approval {
    policy: String,
    rule: String,
    target: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    context: Option<String>,
}

impl From<&Finding> for Approval {
    fn from(finding: &Finding) -> Self {
        Self {
            policy: finding.policy.clone(),
            rule: finding.rule.clone(),
            target: finding.target.clone(),
            context: finding.context.clone(),
        }
    }
}

impl Control {
    /// Whether a person, rather than a policy, has halted the session.
    pub(crate) fn is_stopped(&self) -> bool {
        self.halt.as_ref().is_some_and(|halt| halt.cause == HaltCause::Stopped)
    }

    /// Adds to a finish what the agent has been told.
    pub(super) fn brief(&self, event: &mut Event) {
        if let Kind::FinishAttempt(finish) = &mut event.kind
            && finish.told.is_empty()
        {
            finish.told.extend(self.told.iter().cloned());
            let is_recent = |finding: &Finding| self.told.contains(&finding.name());
            finish.awaits_approval |=
                self.requests.iter().flat_map(|request| &request.findings).any(is_recent);
        }
    }

    /// Takes out of a decision what a person has approved, and remembers a halt.
    pub(crate) fn review(
        &mut self,
        event: &Event,
        decision: Decision,
        halt_ends: HaltEnds,
    ) -> Decision {
        let halt_is_over = |halt: &mut Halt| {
            event.kind == Kind::Resume || (event.starts_turn() && halt.ends == HaltEnds::Prompt)
        };
        self.halt.take_if(halt_is_over);
        if event.kind == Kind::Resume || event.starts_turn() {
            self.refused_finishes = 0;
            self.told.clear();
        }
        let mut decision = decision.filter_map(|finding| {
            let finding = with_scope(finding, event);
            (finding.action != Action::Ask || !self.approvals.contains(&(&finding).into()))
                .then_some(finding)
        });
        match &event.kind {
            Kind::CheckResult(check) if check.passed => self.told.clear(),
            // What is said of a finish can't be the reason for one.
            Kind::CheckResult(check) if check.runner == Runner::Host => {}
            Kind::FinishAttempt(_) => {}
            _ => self.told.extend(
                decision
                    .findings()
                    .iter()
                    .map(Finding::name)
                    .take(MAX_TOLD.saturating_sub(self.told.len())),
            ),
        }
        let is_policy_halt = decision.action() == Some(Action::Halt);
        if matches!(event.kind, Kind::FinishAttempt(_)) {
            self.refused_finishes =
                if decision.action() >= Some(Action::Ask) { self.refused_finishes + 1 } else { 0 };
            if self.refused_finishes >= MAX_REFUSED_FINISHES {
                let seen = format!(
                    "the agent's finish was refused {} times in a row",
                    self.refused_finishes
                );
                decision =
                    decision.merge(Decision::enforcing(vec![HaltCause::FinishLoop.finding(seen)]));
            }
        }
        if decision.action() == Some(Action::Halt) {
            let findings = decision
                .findings()
                .iter()
                .filter(|finding| finding.action == Action::Halt)
                .cloned()
                .collect();
            let cause = if is_policy_halt { HaltCause::Policy } else { HaltCause::FinishLoop };
            self.halt.get_or_insert(Halt { findings, ends: halt_ends, cause });
        }
        decision
    }

    pub(crate) fn action_for(&self, reviewed: &Decision) -> Option<Action> {
        if self.halt.is_some() { Some(Action::Halt) } else { reviewed.action() }
    }

    pub(super) fn with_standing_halt(&self, decision: Decision) -> Decision {
        let standing = self
            .halt
            .iter()
            .flat_map(|halt| &halt.findings)
            .filter(|finding| !decision.findings().contains(finding));
        Decision::enforcing(standing.cloned().collect()).merge(decision)
    }

    /// Files a question, and returns the code that answers it. The same question gets the same code.
    pub(super) fn ask(
        &mut self,
        session: &str,
        findings: Vec<Finding>,
        prompted_call: Option<String>,
    ) -> String {
        let code = approval_code(session, &findings);
        self.requests.retain(|request| request.code != code);
        self.requests.push_back(Request { code: code.clone(), findings, prompted_call });
        self.requests.drain(..self.requests.len().saturating_sub(MAX_REQUESTS));
        code
    }

    pub(super) fn approve(&mut self, code: &str) -> Option<Request> {
        let request = self.requests.iter().find(|request| request.code == code)?.clone();
        for finding in &request.findings {
            self.grant(finding);
        }
        Some(request)
    }

    /// Settles the question that the client put about a call, now that the call has ended.
    pub(super) fn settle(&mut self, call: &str, outcome: Outcome) -> Option<Request> {
        let request = self
            .requests
            .iter_mut()
            .find(|request| request.prompted_call.as_deref() == Some(call))?;
        request.prompted_call = None;
        let code = request.code.clone();
        matches!(outcome, Outcome::Succeeded | Outcome::Failed).then(|| self.approve(&code))?
    }

    pub(super) fn is_prompting_for(&self, call: &str) -> bool {
        self.requests.iter().any(|request| request.prompted_call.as_deref() == Some(call))
    }

    pub(super) fn approved_targets(&self) -> impl Iterator<Item = &str> {
        self.approvals.iter().filter_map(|approval| approval.target.as_deref())
    }

    pub(crate) fn grant(&mut self, finding: &Finding) {
        self.approvals.push_back(finding.into());
        self.approvals.drain(..self.approvals.len().saturating_sub(MAX_APPROVALS));
        let is_open = |finding: &Finding| !self.approvals.contains(&finding.into());
        self.requests.retain(|request| request.findings.iter().any(is_open));
    }
}

/// Derives the code that approves these findings.
///
/// A hook and its server derive the code separately and may run different versions, so the hashed
/// text is a fixed format.
fn approval_code(session: &str, findings: &[Finding]) -> String {
    let quoted = |text: &str| serde_json::Value::from(text).to_string();
    let entry = |finding: &Finding| {
        let (policy, rule) = (quoted(&finding.policy), quoted(&finding.rule));
        let target = finding.target.as_deref().map(quoted);
        let target = target.map_or_else(|| "None".to_owned(), |target| format!("Some({target})"));
        let context = finding.context.as_deref().map(quoted).unwrap_or_default();
        format!("Approval {{ policy: {policy}, rule: {rule}, target: {target} }}{context}")
    };
    let entries: Vec<_> = findings.iter().map(entry).collect();
    format!("{:.8}", Fingerprint::of(format!("{session} [{}]", entries.join(", "))).to_string())
}

const MAX_CONTEXT_CHARS: usize = 600;

/// Narrows a question about a tool call to what the user will be shown.
///
/// A finding without a target is about the whole call. A finding whose target starts with the name
/// of a program is about the commands that run it. Both get the context of those commands, because
/// the same command can reach another system from another directory or with other variables.
fn with_scope(mut finding: Finding, event: &Event) -> Finding {
    if let Some(call) = event.call().filter(|_| finding.action == Action::Ask) {
        finding.context = shared_context(&commands_named(finding.target.as_deref(), call));
        finding.target.get_or_insert_with(|| format!("call {}", call.fingerprint));
    }
    finding
}

fn commands_named<'a>(target: Option<&str>, call: &'a CallFacts) -> Vec<&'a Command> {
    let commands = call.effects.commands.iter();
    let Some(target) = target else { return commands.collect() };
    let runs_program = |command: &&Command| {
        let rest = target.strip_prefix(&command.program);
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(' '))
    };
    let (exact, others): (Vec<_>, _) =
        commands.filter(runs_program).partition(|command| command.line() == target);
    if exact.is_empty() { others } else { exact }
}

fn shared_context(commands: &[&Command]) -> Option<String> {
    let contexts: BTreeSet<_> = commands.iter().map(|command| command.context.as_deref()).collect();
    contexts.iter().flatten().next()?;
    let phrases = contexts.iter().map(|context| context.unwrap_or("in the workspace root"));
    let whole = phrases.collect::<Vec<_>>().join("; ");
    let shown = one_line(&whole, MAX_CONTEXT_CHARS);
    Some(if shown == whole { shown } else { format!("{shown} {}", Fingerprint::of(whole)) })
}
