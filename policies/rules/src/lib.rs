//! Enforces rules that are declared in the settings.

mod declared;
mod patterns;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use fusebox_sdk::{
    Author, CallTag, Command, CommandTag, Event, FileEffect, FileTag, Finding, Kind, Outcome,
    Policy, Rule, SettingsError, Zone,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::declared::{Declared, Facts};
use crate::patterns::is_command;

const DECLARED: Rule =
    Rule::new("declared", "A call fits one of your rules. The finding carries that rule's name.");
const THE_CHECK: &str = "check";

/// Each `[policy.rules.NAME]` table is one rule. All of its conditions have to hold. Where a
/// condition is a list, one entry is enough, except in `arguments`. Names and words are globs.
#[derive(Deserialize, JsonSchema)]
struct Rules(BTreeMap<String, Declared>);

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct State {
    calls: u32,
    /// The numbers of the calls that each rule has matched lately.
    matches: BTreeMap<String, Vec<u32>>,
    /// The rules whose `unless_succeeded` has, since the last edit.
    excused: BTreeSet<String>,
    /// Those that the last call excused. If a pipe hid its failure, a check result follows.
    just_excused: BTreeSet<String>,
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
                return self.judge(state, &facts, false);
            }
            (Kind::ToolResult, Some(facts)) => {
                let outcome = event.tool_result().map(|result| result.outcome);
                // The output of a refused call is our own message, which may quote the pattern.
                if outcome != Some(Outcome::Denied) {
                    self.note_result(state, &facts, outcome == Some(Outcome::Succeeded));
                    return self.judge(state, &facts, true);
                }
            }
            (Kind::FilesChanged, _)
                if event.changes().iter().any(|change| change.author() != Author::Git) =>
            {
                state.excused.clear()
            }
            (Kind::CheckResult, _) => {
                self.note_check(state, event.check().is_some_and(|check| check.passed))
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
    fn judge(&self, state: &mut State, facts: &Facts, has_output: bool) -> Vec<Finding> {
        let mut findings = Vec::new();
        for (name, rule) in self.0.iter().filter(|(_, rule)| rule.output.is_empty() != has_output) {
            if state.excused.contains(name)
                || !rule.matches(facts)
                || is_chained_after_success(rule, facts)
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

    fn note_result(&self, state: &mut State, facts: &Facts, succeeded: bool) {
        let is_edit = |file: &FileEffect| {
            file.alters()
                && !file.has(FileTag::Metadata)
                && !file.has(FileTag::Ignored)
                && matches!(file.path.zone(), Zone::Workspace | Zone::Unknown)
        };
        if succeeded && facts.files.iter().any(is_edit) {
            state.excused.clear();
        }
        state.just_excused.clear();
        for (name, _) in self
            .0
            .iter()
            .filter(|(_, rule)| facts.commands.iter().any(|command| excuses(rule, command)))
        {
            set(&mut state.excused, name, succeeded);
            state.just_excused.insert(name.clone());
        }
    }

    fn note_check(&self, state: &mut State, passed: bool) {
        for (name, rule) in &self.0 {
            if state.just_excused.contains(name)
                || rule.unless_succeeded.0.iter().any(|line| line == THE_CHECK)
            {
                set(&mut state.excused, name, passed);
            }
        }
    }
}

fn excuses(rule: &Declared, command: &Command) -> bool {
    rule.unless_succeeded.0.iter().any(|line| is_command(line, command))
}

/// As in `pytest && git commit`, where the shell itself enforces the rule.
fn is_chained_after_success(rule: &Declared, facts: &Facts) -> bool {
    let accepts_check = rule.unless_succeeded.0.iter().any(|line| line == THE_CHECK)
        && facts.call.has(CallTag::Checks);
    let mut earlier = facts.commands.iter().take_while(|command| !rule.names(command));
    let is_plain_chain = |input: String| {
        input.contains("&&")
            && !input.contains("\\n")
            && !input.replace("&&", "").replace(">&", "").contains([';', '|', '&', '!'])
    };
    earlier
        .any(|command| excuses(rule, command) || (accepts_check && command.has(CommandTag::Checks)))
        && facts.event.input().is_some_and(is_plain_chain)
}

fn set(names: &mut BTreeSet<String>, name: &str, is_in: bool) {
    if is_in {
        names.insert(name.to_owned());
    } else {
        names.remove(name);
    }
}

fusebox_sdk::export_policy!(Rules);
