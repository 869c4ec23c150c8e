//! Checks the example and the counterexample of every entry in the data files.

use std::collections::HashSet;

use super::*;
use crate::facts::PathResolver;
use crate::facts::shell::{analyze, dry_run::is_dry_run};

fn wrong(examples: [&'static str; 2], matches: impl Fn(&str) -> bool) -> Option<[&'static str; 2]> {
    (examples.map(matches) != [true, false]).then_some(examples)
}

fn with_words(line: &str, test: fn(&str, &[String]) -> bool) -> bool {
    let words = shlex::split(line).unwrap();
    test(&words[0], &words[1..])
}

#[test]
fn each_rule_matches_its_example_and_not_its_counterexample() {
    let paths = PathResolver::recorded(Some("/p"));
    let rules = TABLES.programs.iter().flat_map(|program| program.rules);
    let failures = rules.filter_map(|rule| {
        wrong(rule.examples, |line| {
            analyze(line, "/p", &paths).matched_rules.iter().any(|other| std::ptr::eq(*other, rule))
        })
    });
    assert_eq!(failures.collect::<Vec<_>>(), [[""; 2]; 0]);
}

#[test]
fn each_dry_run_matches_its_example_and_not_its_counterexample() {
    let entries = TABLES.dry_runs.iter();
    let failures =
        entries.filter_map(|entry| wrong(entry.examples, |line| with_words(line, is_dry_run)));
    assert_eq!(failures.collect::<Vec<_>>(), [[""; 2]; 0]);
}

#[test]
fn each_switch_matches_its_example_and_not_its_counterexample() {
    let entries = TABLES.switches.iter();
    let failures = entries
        .filter_map(|entry| wrong(entry.examples, |line| with_words(line, can_change_target)));
    assert_eq!(failures.collect::<Vec<_>>(), [[""; 2]; 0]);
}

#[test]
fn no_program_has_two_dry_run_entries() {
    let mut seen = HashSet::new();
    for name in TABLES.dry_runs.iter().flat_map(|entry| entry.names.split_ascii_whitespace()) {
        assert!(seen.insert(name), "{name}");
    }
}
