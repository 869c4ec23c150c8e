//! Enforces rules that are declared in the settings.

mod command_pattern;
mod conditions;
mod declared;
mod facts;
mod input_pattern;
mod matcher;
mod patterns;
mod script;
#[cfg(test)]
mod tests;
mod timeline;

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use fusebox_sdk::{
    Author, Check, Event, Finding, Fingerprint, Kind, Outcome, Policy, RecentMap, Rule, Runner,
    SettingsError,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::declared::DeclaredRule;
use crate::facts::Facts;

const DECLARED: Rule = Rule::new(
    "declared",
    "A call matches one of your rules. The finding has the name of that rule.",
);
/// How many unfinished calls are tracked. The tests in an older call do not count.
const MAX_OPEN_CALLS: usize = 16;

/// Each `[policy.rules.NAME]` table declares one rule. A call matches when all of the rule's
/// conditions hold. If a condition is a list, one matching entry is enough, except in `arguments`.
/// Names and words are globs. A condition on a fact that is unknown does not hold.
#[derive(Deserialize, JsonSchema)]
struct Rules(BTreeMap<String, DeclaredRule>);

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct State {
    calls: u32,
    /// The numbers of the calls that each rule matched most recently.
    matches: BTreeMap<String, Vec<u32>>,
    /// The rules whose `unless_succeeded` command has succeeded since the last edit.
    excused: BTreeSet<String>,
    /// The rules whose `unless_succeeded` command ran in the last call. If a pipe hid its failure,
    /// the following check result corrects `excused`.
    just_excused: BTreeSet<String>,
    /// For each unfinished call that edits files, the rules whose tests run after its last edit.
    /// This is stored because the result of a call does not include its script.
    tested_edits: RecentMap<BTreeSet<String>, MAX_OPEN_CALLS>,
    /// The rules whose tests ran in the last call, but before one of its edits.
    outdated: BTreeSet<String>,
    /// The rules whose `after` conditions a call has met.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    happened: BTreeSet<String>,
    /// For the other rules, the latest calls that will meet those conditions if they run.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    awaited: BTreeMap<String, Vec<Fingerprint>>,
}

impl Policy for Rules {
    type State = State;
    const RULES: &[Rule] = &[DECLARED];
    const EVENTS: &[Kind] = &[
        Kind::Prompt,
        Kind::ToolCall,
        Kind::ToolResult,
        Kind::FilesChanged,
        Kind::CheckResult,
        Kind::Resume,
    ];

    fn evaluate(&self, state: &mut State, event: &Event) -> Vec<Finding> {
        match (event.kind(), Facts::of(event)) {
            (Kind::ToolCall, Some(facts)) => {
                state.calls += 1;
                self.note_call(state, &facts);
                return self.check(state, &facts, false);
            }
            (Kind::ToolResult, Some(facts)) => {
                let outcome = event.tool_result().map(|result| result.outcome);
                // The output of a refused call is Fusebox's own message, which may quote the
                // pattern.
                if outcome != Some(Outcome::Denied) {
                    self.note_result(state, &facts, outcome == Some(Outcome::Succeeded));
                    let findings = self.check(state, &facts, true);
                    self.note_happened(state, &facts);
                    return findings;
                }
            }
            (Kind::FilesChanged, _)
                if event.changes().iter().any(|change| change.author() != Author::Git) =>
            {
                state.excused.clear()
            }
            (Kind::CheckResult, _) => {
                event.check().iter().for_each(|check| self.note_check(state, check))
            }
            _ if event.is_fresh_start() => state.matches.clear(),
            _ => {}
        }
        Vec::new()
    }

    fn validate(&self) -> Result<(), SettingsError> {
        self.0.iter().try_for_each(|(name, rule)| rule.validate(name))
    }
}

impl Rules {
    fn check(&self, state: &mut State, facts: &Facts, has_output: bool) -> Vec<Finding> {
        let mut findings = Vec::new();
        for (name, rule) in
            self.0.iter().filter(|(_, rule)| rule.when.output.is_empty() != has_output)
        {
            if !rule.matches(facts, state.happened.contains(name))
                || is_excused(rule, facts, state.excused.contains(name))
            {
                continue;
            }
            let matches = state.matches.entry(name.clone()).or_default();
            matches.insert(0, state.calls);
            matches.retain(|call| rule.within.is_none_or(|window| state.calls - call < window));
            matches.truncate(rule.times);
            if matches.len() == rule.times {
                findings.push(
                    DECLARED.finding(rule.action, &rule.message, &rule.remedy).labelled(name),
                );
            }
        }
        findings
    }

    fn note_call(&self, state: &mut State, facts: &Facts) {
        let has_edit = LazyCell::new(|| timeline::has_edit(facts.event));
        for (name, rule) in &self.0 {
            if !state.happened.contains(name) && rule.is_awaited(facts) {
                let calls = state.awaited.entry(name.clone()).or_default();
                calls.insert(0, facts.call.fingerprint);
                calls.truncate(MAX_OPEN_CALLS);
            }
            let tests = rule.test_commands(facts);
            if !tests.is_empty() && *has_edit && facts.timeline.is_tested_at_end(&tests) {
                state
                    .tested_edits
                    .update(facts.call.fingerprint, |rules| rules.insert(name.clone()));
            }
        }
    }

    fn note_happened(&self, state: &mut State, facts: &Facts) {
        for (name, rule) in &self.0 {
            let was_awaited = state
                .awaited
                .get(name)
                .is_some_and(|calls| calls.contains(&facts.call.fingerprint));
            // A call that was not announced, or whose output matters, is matched only now.
            if was_awaited || rule.is_awaited(facts) {
                state.awaited.remove(name);
                state.happened.insert(name.clone());
            }
        }
    }

    fn note_result(&self, state: &mut State, facts: &Facts, succeeded: bool) {
        let has_edit = timeline::has_edit(facts.event);
        if succeeded && has_edit {
            state.excused.clear();
        }
        state.just_excused.clear();
        state.outdated.clear();
        for (name, rule) in self.0.iter().filter(|(_, rule)| !rule.test_commands(facts).is_empty())
        {
            let is_current = !has_edit
                || state.tested_edits.update(facts.call.fingerprint, |rules| rules.contains(name));
            set(&mut state.outdated, name, !is_current);
            if facts.commands.iter().any(|command| rule.accepts(command)) {
                set(&mut state.excused, name, succeeded && is_current);
                state.just_excused.insert(name.clone());
            }
        }
    }

    fn note_check(&self, state: &mut State, check: &Check) {
        let outdated = mem::take(&mut state.outdated);
        for (name, rule) in &self.0 {
            if state.just_excused.contains(name) || rule.accepts_check() {
                let is_outdated = check.runner() == Runner::Agent && outdated.contains(name);
                set(&mut state.excused, name, check.passed && !is_outdated);
            }
        }
    }
}

/// Returns whether `unless_succeeded` is satisfied at the point in the call where the rule applies.
fn is_excused(rule: &DeclaredRule, facts: &Facts, has_passed: bool) -> bool {
    // A rule with `output` applies after the call, when its edits have already been recorded.
    if rule.unless_succeeded.is_empty() || !rule.when.output.is_empty() {
        return has_passed;
    }
    let (guarded, tests) = (rule.guarded_commands(facts), rule.test_commands(facts));
    if guarded.is_empty() || (!has_passed && tests.is_empty()) {
        return has_passed;
    }
    facts.timeline.is_tested_before(&guarded, &tests, has_passed)
}

fn set(names: &mut BTreeSet<String>, name: &str, is_in: bool) {
    if is_in {
        names.insert(name.to_owned());
    } else {
        names.remove(name);
    }
}

fusebox_sdk::export_policy!(Rules);
