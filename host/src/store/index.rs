//! Derives the entries of the log and the amounts for the totals from a session's records.

use std::collections::{BTreeMap, VecDeque};

use fusebox_core::event::{
    Action, Decision, Event, Finding, Fingerprint, Kind, SessionEnd, Usage, is_default,
};
use fusebox_core::pipeline::UsageTotals;
use fusebox_core::queue::push_bounded;
use fusebox_core::text::one_line;
use jiff::Timestamp;
use jiff::tz::Offset;
use serde::{Deserialize, Serialize};

use super::call_text::question_text;
use super::new_findings::NewFindings;
use super::record::Record;
use crate::journal::{LogAction, LogEntry, SessionKey, Spend, SpendKey};
use crate::term::count;

const MAX_TITLE_CHARS: usize = 120;
const MAX_OPEN_QUESTIONS: usize = 50;
/// A false report cannot make a stored sum overflow.
const MAX_AMOUNT: i64 = 100_000_000_000;
const UNKNOWN_MODEL: &str = "unknown";

/// What indexing needs to remember about a session's earlier records.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct SessionIndex {
    /// The first prompt or goal.
    pub(crate) title: String,
    /// The number of questions, denials and halts.
    pub(crate) interruptions: i64,
    /// Whether to leave the session out of the log and the totals, because it is a probe or a copy.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) is_excluded: bool,
    pub(super) is_working: bool,
    pub(super) micro_usd: i64,
    tokens: i64,
    unpriced_tokens: i64,
    #[serde(skip_serializing_if = "is_default")]
    new_findings: NewFindings,
    /// The questions that have no answer. An agent can repeat a call many times while it waits.
    #[serde(skip_serializing_if = "VecDeque::is_empty")]
    open_questions: VecDeque<OpenQuestion>,
}

#[derive(Debug, Serialize, Deserialize)]
struct OpenQuestion {
    id: Fingerprint,
    /// The latest call that raised it, in full.
    call: Option<String>,
}

impl SessionIndex {
    /// Returns the call that a question is about, which can do more than the question says.
    #[cfg(feature = "server")]
    pub(crate) fn call_of(&self, finding: &Finding) -> Option<&str> {
        let id = question(finding);
        self.open_questions.iter().find(|open| open.id == id)?.call.as_deref()
    }

    pub(crate) fn excluded() -> Self {
        Self { is_excluded: true, ..Self::default() }
    }
}

/// Who a session's entries and amounts belong to.
pub(super) struct Owner {
    pub(super) key: SessionKey,
    pub(super) workspace: String,
    pub(super) project: String,
    pub(super) client: String,
}

/// Collects the changes that some new records of one session make.
pub(super) struct Indexer {
    pub(super) index: SessionIndex,
    owner: Owner,
    pub(super) log: Vec<LogEntry>,
    /// The entries that count towards the figures of their rule.
    pub(super) counted: Vec<LogEntry>,
    pub(super) spend: BTreeMap<SpendKey, Spend>,
    /// The time and the model of a total that the client has reported.
    reported_total: Option<(Timestamp, Option<String>)>,
}

impl Indexer {
    pub(super) fn new(index: SessionIndex, owner: Owner) -> Self {
        let (log, counted, spend) = Default::default();
        Self { index, owner, log, counted, spend, reported_total: None }
    }

    pub(super) fn count_session(&mut self, started: Timestamp) {
        self.add_spend(started, "", Spend { sessions: 1, ..Spend::default() });
    }

    pub(super) fn add(&mut self, record: &Record, time: Timestamp) {
        let answer = match record {
            Record::Decision { event, decision, action, .. } => {
                self.follow(event, *action, time);
                return self.add_decision(event, decision, *action, time);
            }
            Record::Halt { findings, .. } => {
                let entries: Vec<_> = findings
                    .iter()
                    .map(|finding| self.about(finding, LogAction::Halt, time))
                    .collect();
                return entries.into_iter().for_each(|entry| self.log_and_count(entry));
            }
            Record::PermanentApprovals { findings } => {
                let answered: Vec<_> =
                    findings.iter().filter(|finding| self.is_open(finding)).cloned().collect();
                return self.add_answer(&answered, LogAction::Approve, None, time);
            }
            Record::Approval { findings, by, .. } => {
                return self.add_answer(findings, LogAction::Approve, by.as_ref(), time);
            }
            Record::Refusal { findings, by, .. } => {
                return self.add_answer(findings, LogAction::Refuse, by.as_ref(), time);
            }
            Record::Stop { by, .. } => (LogAction::Stop, "the session was stopped".to_owned(), by),
            Record::Resume { by, .. } => {
                // A halted agent does not start again by itself.
                self.index.is_working = false;
                (LogAction::Resume, "the halt was ended".to_owned(), by)
            }
            Record::Undo { checkpoint, files } => {
                let message =
                    format!("returned {} to the checkpoint {checkpoint}", count(*files, "file"));
                (LogAction::Undo, message, &None)
            }
            _ => return,
        };
        let (action, message, by) = answer;
        self.log.push(LogEntry { by: by.clone(), ..self.entry(action, message, time) });
    }

    /// Corrects the amounts if the client has reported a total, which replaces the sum of its steps.
    pub(super) fn apply_reported_total(&mut self, usage: &UsageTotals) {
        let Some((time, model)) = self.reported_total.take() else { return };
        let tokens = amount(usage.tokens().total()) - self.index.tokens;
        let correction = match usage.cost_usd() {
            Some(usd) => {
                let micro_usd = micro_usd(usd) - self.index.micro_usd;
                let estimated_micro_usd = if usage.cost_is_estimate() { micro_usd } else { 0 };
                let unpriced_tokens = -self.index.unpriced_tokens;
                Spend { sessions: 0, tokens, unpriced_tokens, micro_usd, estimated_micro_usd }
            }
            None => Spend { tokens, unpriced_tokens: tokens, ..Spend::default() },
        };
        self.add_spend(time, model.as_deref().unwrap_or(UNKNOWN_MODEL), correction);
    }

    fn follow(&mut self, event: &Event, action: Option<Action>, time: Timestamp) {
        // A transcript can report usage long after the request, but never before it.
        let spent_at = event
            .time
            .filter(|&stated| (Timestamp::UNIX_EPOCH..time).contains(&stated))
            .unwrap_or(time);
        if let Some(usage) =
            event.usage().filter(|usage| usage.tokens.total() > 0 || usage.cost_usd > Some(0.0))
        {
            self.add_spend(
                spent_at,
                usage.model.as_deref().unwrap_or(UNKNOWN_MODEL),
                spend_of(usage),
            );
        }
        if self.index.title.is_empty() && matches!(event.kind, Kind::Prompt(_) | Kind::Goal(_)) {
            self.index.title = one_line(event.text(), MAX_TITLE_CHARS);
        }
        if let Kind::SessionEnd(SessionEnd { total: Some(total), .. }) = &event.kind {
            self.reported_total = Some((spent_at, total.model.clone()));
        }
        self.index.is_working = match event.kind {
            Kind::Prompt(_) | Kind::Goal(_) | Kind::ModelRequest | Kind::ToolCall(_) => true,
            Kind::FinishAttempt(_) if event.subagent.is_none() => action >= Some(Action::Ask),
            Kind::Interrupt | Kind::SessionEnd(_) => false,
            _ => self.index.is_working,
        };
    }

    fn add_decision(
        &mut self,
        event: &Event,
        decision: &Decision,
        action: Option<Action>,
        time: Timestamp,
    ) {
        let call = event.call().map(|call| call.summary.clone());
        let mut whole_call = (action == Some(Action::Ask)).then(|| question_text(event)).flatten();
        for finding in self.index.new_findings.select(event, decision, action) {
            let effect = match finding.action {
                // It is too late to ask about such an event, or to refuse it.
                Action::Ask | Action::Deny if !event.can_be_refused() => LogAction::Steer,
                Action::Ask if action > Some(Action::Ask) => continue,
                other => log_action(other),
            };
            if effect == LogAction::Ask {
                let is_repeated = self.close(&finding);
                // One call can raise many questions, and is stored with the first.
                let open = OpenQuestion { id: question(&finding), call: whole_call.take() };
                push_bounded(&mut self.index.open_questions, open, MAX_OPEN_QUESTIONS);
                if is_repeated {
                    continue;
                }
            }
            self.log_and_count(LogEntry {
                call: call.clone(),
                ..self.about(&finding, effect, time)
            });
        }
        for finding in decision.shadow_findings() {
            let entry = self.about(finding, log_action(finding.action), time);
            self.log.push(LogEntry { call: call.clone(), shadow: true, ..entry });
        }
        for notice in decision.notices() {
            let (policy, rule) = (Some(notice.policy.clone()), Some(notice.rule.clone()));
            let entry = self.entry(LogAction::Notice, notice.message.clone(), time);
            self.log_and_count(LogEntry { policy, rule, shadow: notice.shadow, ..entry });
        }
    }

    /// Only the first answer to a question is counted.
    fn add_answer(
        &mut self,
        findings: &[Finding],
        action: LogAction,
        by: Option<&String>,
        time: Timestamp,
    ) {
        for finding in findings {
            let entry = LogEntry { by: by.cloned(), ..self.about(finding, action, time) };
            if self.close(finding) {
                self.log_and_count(entry);
            } else {
                self.log.push(entry);
            }
        }
    }

    fn is_open(&self, finding: &Finding) -> bool {
        let id = question(finding);
        self.index.open_questions.iter().any(|open| open.id == id)
    }

    /// Forgets a question, and returns whether it was open.
    fn close(&mut self, finding: &Finding) -> bool {
        let (was_open, id) = (self.is_open(finding), question(finding));
        self.index.open_questions.retain(|open| open.id != id);
        was_open
    }

    fn log_and_count(&mut self, entry: LogEntry) {
        if !entry.shadow {
            let interrupts =
                matches!(entry.action, LogAction::Ask | LogAction::Deny | LogAction::Halt);
            self.index.interruptions += i64::from(interrupts);
            self.counted.push(entry.clone());
        }
        self.log.push(entry);
    }

    fn add_spend(&mut self, time: Timestamp, model: &str, spend: Spend) {
        self.index.tokens += spend.tokens;
        self.index.unpriced_tokens += spend.unpriced_tokens;
        self.index.micro_usd += spend.micro_usd;
        let key = SpendKey {
            day: Offset::UTC.to_datetime(time).date(),
            project: self.owner.project.clone(),
            agent: self.owner.client.clone(),
            model: model.to_owned(),
        };
        *self.spend.entry(key).or_default() += spend;
    }

    fn about(&self, finding: &Finding, action: LogAction, time: Timestamp) -> LogEntry {
        LogEntry {
            policy: Some(finding.policy.clone()),
            rule: Some(finding.rule.clone()),
            target: finding.target.clone(),
            ..self.entry(action, finding.message_with_context(), time)
        }
    }

    fn entry(&self, action: LogAction, message: String, time: Timestamp) -> LogEntry {
        let Owner { key, workspace, .. } = &self.owner;
        let (agent, session) = (Some(key.agent.clone()), Some(key.name.clone()));
        LogEntry { agent, session, ..LogEntry::new(time, workspace.clone(), action, message) }
    }
}

fn question(finding: &Finding) -> Fingerprint {
    let subject = serde_json::json!([finding.name(), finding.target, finding.context]);
    Fingerprint::of(subject.to_string())
}

fn log_action(action: Action) -> LogAction {
    match action {
        Action::Steer => LogAction::Steer,
        Action::Ask => LogAction::Ask,
        Action::Deny => LogAction::Deny,
        Action::Halt => LogAction::Halt,
    }
}

fn spend_of(usage: &Usage) -> Spend {
    let (tokens, micro_usd) = (amount(usage.tokens.total()), usage.cost_usd.map_or(0, micro_usd));
    Spend {
        sessions: 0,
        tokens,
        unpriced_tokens: if usage.cost_usd.is_some() { 0 } else { tokens },
        micro_usd,
        estimated_micro_usd: if usage.cost_is_estimate { micro_usd } else { 0 },
    }
}

pub(super) fn amount(count: u64) -> i64 {
    i64::try_from(count).unwrap_or(MAX_AMOUNT).min(MAX_AMOUNT)
}

#[expect(clippy::cast_possible_truncation, reason = "the conversion saturates")]
fn micro_usd(usd: f64) -> i64 {
    ((usd * 1e6).round() as i64).clamp(0, MAX_AMOUNT)
}
