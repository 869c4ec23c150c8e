//! Finds the tests that an edit changes.

use std::collections::{BTreeMap, BTreeSet};

/// The name of a function follows one of these.
const FUNCTION_KEYWORDS: &[&str] = &["def", "fn", "fun", "func", "function", "void"];
/// The title of a test follows one of these, in quotes.
const TITLED_TESTS: &[&str] = &["it", "test", "xit", "xtest", "specify", "@test"];
const PREAMBLE_STARTS: &[&str] = &["import ", "from ", "use ", "using ", "require ", "// ", "# "];

/// Returns the names of the tests in `old` that differ in `new`. Returns `None` if anything else
/// that tests may depend on differs, such as a helper or a shared table.
pub(in crate::facts) fn changed_tests(old: &str, new: &str) -> Option<BTreeSet<String>> {
    let (old, new) = (lines_by_test(old), lines_by_test(new));
    let changed = old.iter().filter(|(test, lines)| new.get(*test) != Some(lines));
    let names = changed.filter_map(|(test, _)| test.map(str::to_owned)).collect();
    (old.get(&None) == new.get(&None)).then_some(names)
}

/// Groups the lines by their test, leaving out blank lines, imports and comments outside tests.
fn lines_by_test(text: &str) -> BTreeMap<Option<&str>, Vec<&str>> {
    let (lines, mut groups) = (text.lines().collect::<Vec<_>>(), BTreeMap::<_, Vec<_>>::new());
    for (owner, line) in owners(&lines).into_iter().zip(lines) {
        if !line.trim().is_empty() && !PREAMBLE_STARTS.iter().any(|start| line.starts_with(start)) {
            groups.entry(owner).or_default().push(line);
        }
    }
    groups
}

/// Returns the test that each line belongs to. A test includes its decorators and attributes.
fn owners<'a>(lines: &[&'a str]) -> Vec<Option<&'a str>> {
    let mut owners = Vec::new();
    // The name and the indentation of the current test, and where the next one's attributes start.
    let (mut current, mut attributes) = (None::<(&str, usize)>, None::<usize>);
    for (index, line) in lines.iter().enumerate() {
        let (code, indentation) = (line.trim(), line.len() - line.trim_start().len());
        let is_closing = code.is_empty() || code == "end" || code.starts_with(['{', '}', ')', ']']);
        current.take_if(|(_, level)| indentation <= *level && !is_closing);
        if current.is_none() {
            if let Some((name, is_test)) = definition(code) {
                let start = attributes.take().unwrap_or(index);
                let marks_test =
                    |line: &&str| ["test]", "test(", "Test"].iter().any(|mark| line.contains(mark));
                if is_test
                    || lines.get(start..index).is_some_and(|above| above.iter().any(marks_test))
                {
                    current = Some((name, indentation));
                    owners.iter_mut().skip(start).for_each(|owner| *owner = Some(name));
                }
            } else if code.starts_with('@') || code.starts_with("#[") {
                attributes.get_or_insert(index);
            } else if code.is_empty() || code.ends_with('{') {
                attributes = None;
            }
        }
        owners.push(current.map(|(name, _)| name));
    }
    owners
}

/// Returns the name that a line defines, and whether the line alone shows that it is a test.
fn definition(code: &str) -> Option<(&str, bool)> {
    let callee = code.split(['(', '.', ' ']).next()?;
    if TITLED_TESTS.contains(&callee) {
        return Some((code.split(['"', '\'', '`']).nth(1)?, true));
    }
    let mut words = code.split('(').next()?.split_whitespace();
    words.find(|word| FUNCTION_KEYWORDS.contains(word))?;
    words.next().map(|name| (name, name.starts_with("test") || name.starts_with("Test")))
}
