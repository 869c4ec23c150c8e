//! Runs a recorded session through the policies, to see where it should have been stopped.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::Serialize;

use super::recordings::Recording;
use crate::agents::transcript::{SessionFiles, SessionReader};
use crate::engine::Workspace;
use crate::event::{Action, Finding, Kind, Tokens};
use crate::journal::Journal;
use crate::session::{Guard, Judged, Record, Row, Tally};

/// One session's line of `replay --json`.
#[derive(Debug, Default, Serialize)]
pub(crate) struct Account {
    pub(crate) source: String,
    pub(crate) agent: String,
    pub(crate) format: &'static str,
    pub(crate) tool_calls: u64,
    pub(crate) steps: u64,
    pub(crate) tokens: Tokens,
    pub(crate) cost_usd: Option<f64>,
    pub(crate) unpriced_models: Vec<String>,
    /// The number of tool calls made at the first halt.
    pub(crate) halted_at: Option<u64>,
    pub(crate) after_halt: Option<AfterHalt>,
    pub(crate) findings: Vec<Placed>,
    pub(crate) shadow_findings: Vec<Placed>,
    /// The most fuel that each policy used on one event.
    pub(crate) peak_fuel: BTreeMap<String, u64>,
    pub(crate) warnings: Vec<String>,
}

/// What stopping at the first halt would have saved.
#[derive(Debug, Default, Serialize)]
pub(crate) struct AfterHalt {
    pub(crate) tool_calls: u64,
    /// Unknown if the record has only totals.
    pub(crate) tokens: Option<u64>,
    pub(crate) cost_usd: Option<f64>,
}

/// A finding, and the number of tool calls made when it came.
#[derive(Debug, Serialize)]
pub(crate) struct Placed {
    pub(crate) call: u64,
    #[serde(flatten)]
    pub(crate) finding: Finding,
}

impl Account {
    pub(crate) fn strongest_action(&self) -> Option<Action> {
        self.findings.iter().map(|placed| placed.finding.action).max()
    }
}

/// Replays a session to its end, whatever halts on the way.
pub(crate) fn replay(
    guard: &Guard,
    recording: &Recording,
    on_judged: &mut dyn FnMut(&Judged),
) -> anyhow::Result<Account> {
    match recording {
        Recording::Transcript(files) => replay_transcript(guard, files, on_judged),
        Recording::Journalled(folder, row) => {
            replay_journalled(guard, &Journal::open(folder)?, row, on_judged)
        }
    }
}

fn replay_transcript(
    guard: &Guard,
    files: &SessionFiles,
    on_judged: &mut dyn FnMut(&Judged),
) -> anyhow::Result<Account> {
    let mut reader = SessionReader::open(files)?;
    let format = reader.format().as_str();
    let source = files.main.display().to_string();
    let account = Account { source, agent: format.to_owned(), format, ..Account::default() };
    let mut scribe = Scribe { account, ..Scribe::default() };
    let mut session = guard.session();
    while let Some(event) = reader.next_event()? {
        for judged in session.judge(event) {
            on_judged(&judged);
            scribe.note(&judged, session.tally().tool_calls());
        }
    }
    Ok(Account { warnings: reader.into_warnings(), ..scribe.close(session.tally()) })
}

/// Replays a session from the journal, with the facts that it had when it ran.
fn replay_journalled(
    guard: &Guard,
    journal: &Journal,
    row: &Row,
    on_judged: &mut dyn FnMut(&Judged),
) -> anyhow::Result<Account> {
    let account = Account { source: row.key.name.clone(), format: "journal", ..Account::default() };
    let mut scribe = Scribe { account, ..Scribe::default() };
    let mut session = guard.session();
    journal.read_records(row.id, |record| {
        if let Record::Decision { event, reads, .. } = record {
            let judged =
                session.judge_again(Arc::unwrap_or_clone(event), Workspace::Recorded(&reads));
            on_judged(&judged);
            scribe.note(&judged, session.tally().tool_calls());
        }
    })?;
    Ok(scribe.close(session.tally()))
}

#[derive(Default)]
struct Scribe {
    account: Account,
    has_usage_by_step: bool,
    spent_after_halt: Tally,
    /// The policies and rules that have halted since a person last stepped in. Each is listed once.
    standing_halts: BTreeSet<(String, String)>,
}

impl Scribe {
    fn note(&mut self, Judged { event, verdict, .. }: &Judged, call: u64) {
        let account = &mut self.account;
        if let Kind::SessionStart(start) = &event.kind
            && !start.agent.is_empty()
        {
            account.agent.clone_from(&start.agent);
        }
        if let Some(usage) = event.usage() {
            self.has_usage_by_step = true;
            if account.halted_at.is_some() {
                self.spent_after_halt.add(usage);
            }
        }
        if verdict.decision.action() == Some(Action::Halt) {
            account.halted_at.get_or_insert(call);
        }
        if event.starts_turn() || event.kind == Kind::Resume {
            self.standing_halts.clear();
        }
        let mut place = |finding: &Finding| {
            let is_news = finding.action != Action::Halt
                || finding.fault.is_some()
                || self.standing_halts.insert((finding.policy.clone(), finding.rule.clone()));
            is_news.then(|| Placed { call, finding: finding.clone() })
        };
        account.findings.extend(verdict.decision.findings().iter().filter_map(&mut place));
        account
            .shadow_findings
            .extend(verdict.decision.shadow_findings().iter().filter_map(&mut place));
        for (policy, cost) in &verdict.costs {
            let peak = account.peak_fuel.entry(policy.clone()).or_default();
            *peak = cost.fuel.max(*peak);
        }
    }

    fn close(self, tally: &Tally) -> Account {
        let Self { account, has_usage_by_step, spent_after_halt: spent, .. } = self;
        let tokens = has_usage_by_step.then(|| spent.tokens().total());
        let cost_usd =
            if tokens == Some(0) { tally.cost_usd().map(|_| 0.0) } else { spent.cost_usd() };
        Account {
            tool_calls: tally.tool_calls(),
            steps: tally.steps(),
            tokens: tally.tokens(),
            cost_usd: tally.cost_usd().map(tidy),
            unpriced_models: tally.unpriced_models().map(str::to_owned).collect(),
            after_halt: account.halted_at.map(|at| AfterHalt {
                tool_calls: tally.tool_calls() - at,
                tokens,
                cost_usd: cost_usd.map(tidy),
            }),
            ..account
        }
    }
}

/// Drops the error that adding up many small sums leaves in the last digits.
fn tidy(usd: f64) -> f64 {
    (usd * 1e9).round() / 1e9
}
