//! What happened in a journalled session, and why it stopped.

use std::collections::{BTreeMap, BTreeSet};

use fusebox_core::engine::Verdict;
use fusebox_core::event::{
    Action, Author, Change, ChangeKind, Check, Event, Finding, Kind, Runner, Tokens,
};
use fusebox_core::pipeline::{Evaluation, Halt, HaltCause, RoundCount, UsageTotals};
use serde::Serialize;

use super::actions::Actions;
use super::round_prompt::RoundPrompt;
use super::touched_tests;
use crate::admin::Admin;
use crate::store::{ConfigSnapshot, Record, SessionRecord};

#[derive(Debug, Default, Serialize)]
pub(crate) struct SessionReport {
    pub(crate) session: String,
    pub(crate) agent: String,
    pub(crate) workspace: String,
    /// A supervisor's, else a person's last prompt.
    pub(crate) goal: Option<String>,
    pub(crate) outcome: SessionOutcome,
    /// Why it is halted.
    pub(crate) halt: Vec<Finding>,
    #[serde(skip)]
    halt_cause: Option<HaltCause>,
    pub(crate) round: u32,
    pub(crate) last_error: Option<String>,
    pub(crate) tool_calls: u64,
    pub(crate) tokens: Tokens,
    pub(crate) cost_usd: Option<f64>,
    pub(crate) rounds: Vec<Round>,
    pub(crate) last_actions: Actions,
    pub(crate) files_changed: Vec<FileChange>,
    /// Unknown if the disk was not watched.
    pub(crate) tests_untouched: Option<bool>,
    pub(crate) tests_changed: Vec<String>,
    pub(crate) rules: Vec<RuleCount>,
    pub(crate) restart_prompt: Option<String>,
    #[serde(skip)]
    pub(crate) last_check: Option<Check>,
    #[serde(skip)]
    changes: BTreeMap<String, Change>,
    /// The files whose change a policy objected to, and that are neither restored nor approved.
    #[serde(skip)]
    out_of_bounds: BTreeSet<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum SessionOutcome {
    /// Nothing has ended it.
    #[default]
    Open,
    Halted,
    /// A run's check is green, with the boundaries intact.
    Passed,
}

impl SessionOutcome {
    pub(super) fn of(row: &SessionRecord, halt: Option<&Halt>) -> Self {
        match halt {
            Some(_) => Self::Halted,
            None if row.state.has_passed() => Self::Passed,
            None => Self::Open,
        }
    }
}

#[derive(Debug, Default, Serialize)]
#[expect(clippy::struct_field_names, reason = "it is the name in the JSON")]
pub(crate) struct Round {
    pub(crate) round: u32,
    pub(crate) files: BTreeSet<String>,
    /// Unknown if the round was cut short.
    pub(crate) passed: Option<bool>,
    pub(crate) error: Option<String>,
    /// The session's, by the end of the round.
    pub(crate) tokens: u64,
    pub(crate) cost_usd: Option<f64>,
}

#[derive(Debug, Serialize)]
pub(crate) struct FileChange {
    pub(crate) path: String,
    pub(crate) kind: ChangeKind,
    pub(crate) author: Author,
}

/// How often one rule came to one action.
#[derive(Debug, Serialize)]
pub(crate) struct RuleCount {
    pub(crate) policy: String,
    pub(crate) rule: String,
    pub(crate) action: Action,
    pub(crate) shadow: bool,
    pub(crate) count: u64,
}

impl RuleCount {
    pub(super) fn name(&self) -> String {
        format!("{}/{}", self.policy, self.rule)
    }
}

/// Follows a session's records.
#[derive(Default)]
struct ReportBuilder {
    story: SessionReport,
    count: RoundCount,
    spent: UsageTotals,
    open_round: Round,
    fired: BTreeMap<(bool, String, String, Action), u64>,
    /// Calls that a halt refuses are no part of what led to it.
    is_halted: bool,
}

impl SessionReport {
    /// Everything that the records say themselves. `on_judged` sees each decision as it is read.
    pub(crate) fn read(
        admin: &Admin,
        row: &SessionRecord,
        on_evaluation: &mut dyn FnMut(&Evaluation),
    ) -> anyhow::Result<Self> {
        let mut builder = ReportBuilder::default();
        admin.journal.read_records(row.id, |record| match record {
            Record::Decision { event, decision, action, costs, .. } => {
                let mut verdict = Verdict::default();
                (verdict.decision, verdict.costs) = (decision, costs);
                let evaluation = Evaluation::recorded(event, verdict, action);
                builder.note(&evaluation);
                on_evaluation(&evaluation);
            }
            Record::Approval { findings, .. } => {
                for target in findings.iter().flat_map(|finding| &finding.target) {
                    builder.story.out_of_bounds.remove(target);
                }
            }
            Record::Resume { .. } => builder.is_halted = false,
            _ => {}
        })?;
        Ok(builder.close(row, admin.halt_of(row)?))
    }

    /// The same, with what takes the session's policies to say.
    pub(crate) fn whole(
        admin: &Admin,
        row: &SessionRecord,
        on_evaluation: &mut dyn FnMut(&Evaluation),
    ) -> anyhow::Result<Self> {
        let mut story = Self::read(admin, row, on_evaluation)?;
        let snapshot: Option<ConfigSnapshot> =
            admin.journal.configuration(&row.state.configuration)?;
        if row.state.pipeline.tracker().sees_disk {
            story.tests_changed =
                touched_tests::among(story.changes.values(), snapshot.as_ref(), &admin.home)?;
            let is_untouched = story.tests_changed.is_empty();
            story.tests_untouched = (!is_untouched || row.state.pipeline.unverified().is_none())
                .then_some(is_untouched);
        }
        // "Stop and report" is no advice for a fresh start, so only what was seen is passed on.
        let seen = |finding: &Finding| {
            let mut finding = finding.clone();
            "Take another approach.".clone_into(&mut finding.remedy);
            finding
        };
        let reasons: Vec<_> = story
            .halt
            .iter()
            .filter(|_| story.halt_cause == Some(HaltCause::Policy))
            .map(seen)
            .collect();
        let prompt =
            RoundPrompt { remedies: &reasons, ..story.round_prompt(snapshot.as_ref()) }.to_string();
        story.restart_prompt = (story.outcome != SessionOutcome::Passed).then_some(prompt);
        Ok(story)
    }

    pub(crate) fn round_prompt<'a>(
        &'a self,
        snapshot: Option<&'a ConfigSnapshot>,
    ) -> RoundPrompt<'a> {
        RoundPrompt {
            round: None,
            goal: self.goal.as_deref(),
            last_check: self.last_check.as_ref(),
            last_error: self.last_error.as_deref(),
            changed_files: self
                .files_changed
                .iter()
                .filter(|file| file.author != Author::Unattributed)
                .map(|file| file.path.as_str())
                .collect(),
            out_of_bounds: self.out_of_bounds.iter().map(String::as_str).collect(),
            snapshot,
            remedies: &[],
        }
    }
}

impl ReportBuilder {
    fn note(&mut self, Evaluation { event, decision, .. }: &Evaluation) {
        event.usage().into_iter().for_each(|usage| self.spent.add(usage));
        self.is_halted &= !event.starts_turn();
        match &event.kind {
            Kind::Prompt(prompt) if event.starts_turn() => {
                self.story.goal = Some(prompt.text.clone())
            }
            Kind::FilesChanged(changed) => {
                changed.changes.iter().for_each(|change| self.note_change(change));
                let objections =
                    decision.findings().iter().filter(|finding| finding.action >= Action::Ask);
                let targets = objections.filter_map(|finding| finding.target.clone());
                self.story
                    .out_of_bounds
                    .extend(targets.filter(|path| self.story.changes.contains_key(path)));
            }
            Kind::CheckResult(check)
                if check.runner != Runner::Agent
                    || self
                        .story
                        .last_check
                        .as_ref()
                        .is_none_or(|last| last.runner != Runner::Supervisor) =>
            {
                self.story.last_check = Some(check.clone());
            }
            _ => {}
        }
        if !self.is_halted || !matches!(event.kind, Kind::ToolCall(_)) {
            self.note_work(event);
        }
        for (shadow, findings) in [(false, decision.findings()), (true, decision.shadow_findings())]
        {
            for finding in findings {
                *self
                    .fired
                    .entry((shadow, finding.policy.clone(), finding.rule.clone(), finding.action))
                    .or_default() += 1;
            }
        }
        self.is_halted |= decision.action() == Some(Action::Halt);
    }

    fn note_work(&mut self, event: &Event) {
        self.story.last_actions.note(event);
        if self.count.record(event) {
            let passed = matches!(&event.kind, Kind::CheckResult(check) if check.passed);
            self.end_round(Some(passed));
        }
    }

    fn note_change(&mut self, change: &Change) {
        let path = change.path.short().to_owned();
        if matches!(change.author, Author::Agent | Author::Approved) {
            self.open_round.files.insert(path.clone());
        }
        let was_added =
            self.story.changes.get(&path).is_some_and(|earlier| earlier.kind == ChangeKind::Added);
        let kind = match change.kind {
            ChangeKind::Modified if was_added => ChangeKind::Added,
            ChangeKind::Deleted if was_added => ChangeKind::Restored,
            kind => kind,
        };
        if kind == ChangeKind::Restored || change.author != Author::Agent {
            self.story.out_of_bounds.remove(&path);
        }
        if kind == ChangeKind::Restored || change.author == Author::Git {
            self.story.changes.remove(&path);
        } else if change.author != Author::Person {
            self.story.changes.insert(path, Change::new(change.path.clone(), kind, change.author));
        }
    }

    fn end_round(&mut self, passed: Option<bool>) {
        self.story.rounds.push(Round {
            round: self.count.current(),
            passed,
            error: self.count.last_error.clone().filter(|_| passed == Some(false)),
            tokens: self.spent.tokens().total(),
            cost_usd: self.spent.cost_usd(),
            ..std::mem::take(&mut self.open_round)
        });
    }

    fn close(mut self, row: &SessionRecord, halt: Option<Halt>) -> SessionReport {
        if self.count.current() as usize > self.story.rounds.len() {
            self.end_round(None);
        }
        let (usage, run) = (row.state.pipeline.usage(), row.state.run.as_ref());
        let file = |(path, change): (&String, &Change)| FileChange {
            path: path.clone(),
            kind: change.kind,
            author: change.author,
        };
        SessionReport {
            session: row.key.name.clone(),
            agent: row.key.agent.clone(),
            workspace: row.workspace.clone(),
            goal: run
                .map(|run| {
                    let mut goal = run.goal.clone();
                    fusebox_core::facts::redact(&mut goal);
                    goal
                })
                .or(self.story.goal.take()),
            outcome: SessionOutcome::of(row, halt.as_ref()),
            halt_cause: halt.as_ref().map(|halt| halt.cause),
            halt: halt.map(|halt| halt.findings).unwrap_or_default(),
            round: self.count.current(),
            last_error: self.count.last_error,
            tool_calls: usage.tool_calls(),
            tokens: usage.tokens(),
            cost_usd: usage.cost_usd(),
            files_changed: self.story.changes.iter().map(file).collect(),
            rules: self
                .fired
                .into_iter()
                .map(|((shadow, policy, rule, action), count)| RuleCount {
                    policy,
                    rule,
                    action,
                    shadow,
                    count,
                })
                .collect(),
            ..self.story
        }
    }
}
