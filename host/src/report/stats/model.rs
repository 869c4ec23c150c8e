//! Adds up the journal's totals. The field names are the keys of `fusebox stats --json`.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use jiff::civil::Date;
use serde::Serialize;

use super::suggestion::Suggestion;
use crate::journal::{Journal, LogAction, Selection, Spend, SpendKey};

/// Fewer approvals than this say little about a rule.
const MIN_APPROVALS_FOR_SUGGESTION: i64 = 3;

#[derive(Serialize)]
pub(crate) struct Stats {
    pub(super) since: Option<Date>,
    #[serde(flatten)]
    pub(super) total: Amounts,
    /// The days with any session or spend, oldest first. The other lists start with the costliest.
    pub(super) by_day: Vec<Group>,
    pub(super) by_project: Vec<Group>,
    pub(super) by_agent: Vec<Group>,
    pub(super) by_model: Vec<Group>,
    /// The rules that interrupted most come first.
    pub(super) rules: Vec<RuleStats>,
}

#[derive(Serialize)]
pub(super) struct Amounts {
    pub(super) sessions: i64,
    pub(super) tokens: u64,
    /// This leaves out `unpriced_tokens`.
    pub(super) cost_usd: f64,
    pub(super) cost_is_estimate: bool,
    pub(super) unpriced_tokens: u64,
}

#[derive(Serialize)]
pub(super) struct Group {
    pub(super) name: String,
    #[serde(flatten)]
    pub(super) amounts: Amounts,
}

#[derive(Default, Serialize)]
pub(super) struct RuleStats {
    pub(super) policy: String,
    pub(super) rule: String,
    pub(super) steers: i64,
    pub(super) questions: i64,
    pub(super) approved: i64,
    pub(super) refused: i64,
    pub(super) denials: i64,
    pub(super) halts: i64,
    pub(super) notices: i64,
    /// How to silence the rule, if the user has approved every one of its questions.
    pub(super) always_approved: Option<Suggestion>,
}

impl Stats {
    pub(crate) fn collect(journal: &Journal, selection: Selection) -> anyhow::Result<Self> {
        let (rows, mut total) = (journal.spend_by_group(selection)?, Spend::default());
        for &(_, spend) in &rows {
            total += spend;
        }
        let costliest_first = |name: fn(&SpendKey) -> String| {
            let mut groups = group(&rows, name);
            groups.sort_by(|one, other| other.amounts.cost_usd.total_cmp(&one.amounts.cost_usd));
            groups
        };
        let mut by_model = costliest_first(|key| key.model.clone());
        by_model.retain(|group| !group.name.is_empty());
        Ok(Self {
            since: selection.since,
            total: total.into(),
            by_day: group(&journal.spend_by_day(selection)?, |key| key.day.to_string()),
            by_project: costliest_first(|key| key.project.clone()),
            by_agent: costliest_first(|key| key.agent.clone()),
            by_model,
            rules: rules(journal, selection)?,
        })
    }
}

impl RuleStats {
    pub(super) fn interruptions(&self) -> i64 {
        self.questions + self.denials + self.halts
    }
}

impl From<Spend> for Amounts {
    #[expect(clippy::cast_precision_loss, reason = "the amounts fit in 53 bits")]
    fn from(spend: Spend) -> Self {
        Self {
            sessions: spend.sessions,
            tokens: spend.tokens.try_into().unwrap_or(0),
            cost_usd: spend.micro_usd as f64 / 1e6,
            cost_is_estimate: spend.estimated_micro_usd > 0,
            unpriced_tokens: spend.unpriced_tokens.try_into().unwrap_or(0),
        }
    }
}

fn group(rows: &[(SpendKey, Spend)], name: fn(&SpendKey) -> String) -> Vec<Group> {
    let mut sums = BTreeMap::<_, Spend>::new();
    for (key, spend) in rows {
        *sums.entry(name(key)).or_default() += *spend;
    }
    sums.into_iter().map(|(name, sum)| Group { name, amounts: sum.into() }).collect()
}

fn rules(journal: &Journal, selection: Selection) -> anyhow::Result<Vec<RuleStats>> {
    let mut counts = BTreeMap::<_, RuleStats>::new();
    for row in journal.rule_counts(selection)? {
        let rule = counts.entry((row.policy, row.rule)).or_default();
        *match row.action {
            LogAction::Steer => &mut rule.steers,
            LogAction::Ask => &mut rule.questions,
            LogAction::Approve => &mut rule.approved,
            LogAction::Refuse => &mut rule.refused,
            LogAction::Deny => &mut rule.denials,
            LogAction::Halt => &mut rule.halts,
            LogAction::Notice => &mut rule.notices,
            LogAction::Stop | LogAction::Resume | LogAction::Undo => continue,
        } += row.count;
    }
    let mut rules = Vec::new();
    for ((policy, rule), counts) in counts {
        let is_always_approved = counts.approved
            >= counts.questions.max(MIN_APPROVALS_FOR_SUGGESTION)
            && counts.refused == 0;
        let always_approved = is_always_approved
            .then(|| Suggestion::find(journal, &policy, &rule, selection.only_served))
            .transpose()?;
        rules.push(RuleStats { policy, rule, always_approved, ..counts });
    }
    rules.sort_by_key(|rule| Reverse((rule.interruptions(), rule.steers)));
    Ok(rules)
}
