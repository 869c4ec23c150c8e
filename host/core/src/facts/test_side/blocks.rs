//! Finds the tests in files whose structure is shown by their lines and their indentation.

use super::names::{is_about_tests, runs_tests};
use super::parts::{PartKind, Parts};

/// Finds the sections of an INI file that configure a test runner.
pub(super) fn ini_sections(text: &str) -> Parts {
    let name = |line: &str| {
        let name = line.strip_prefix('[')?.split(']').next()?;
        is_about_tests(name).then(|| name.to_owned())
    };
    split(text, name, |_, line| !line.starts_with('['))
}

/// Finds the rules and the variables that run the tests, in a file for Make or just.
pub(super) fn recipes(text: &str) -> Parts {
    let name = |line: &str| {
        let name = line.split_once([':', '='])?.0.trim_end_matches(['+', '?', ' ']);
        name.starts_with(char::is_alphabetic).then(|| name.to_owned())
    };
    let kind = |name: &str, block: &str| {
        let is_test = is_about_tests(name)
            || runs_tests(block) && !block.contains("install")
            || name.ends_with("ARGS");
        if is_test { PartKind::Test } else { PartKind::Source }
    };
    split_with_kinds(text, name, is_inside, kind)
}

/// Finds the doctests in a document. Each runs from its prompt to the next blank line or fence.
pub(super) fn doctests(text: &str) -> Parts {
    let name = |line: &str| line.trim_start().starts_with(">>> ").then(|| line.trim().to_owned());
    split(text, name, |_, line| !line.trim().is_empty() && !line.contains("```"))
}

/// Finds Vitest's and Zig's tests in source files.
pub(super) fn inline_tests(text: &str) -> Parts {
    let name = |line: &str| {
        let is_test = line.starts_with("if (import.meta.vitest)") || line.starts_with("test \"");
        is_test.then(|| line.trim_end().to_owned())
    };
    split(text, name, is_inside)
}

/// Finds the `test` property in the configuration of Vite.
pub(super) fn vite_settings(text: &str) -> Parts {
    let name = |line: &str| line.trim_start().starts_with("test: {").then(String::new);
    let mut parts = split(text, name, is_inside);
    // A removed property goes back at the start of the exported object.
    let object =
        text.find("export default").and_then(|start| Some(start + text.get(start..)?.find("{\n")?));
    parts.set_end("", object.map_or(text.len(), |position| position + 1));
    parts
}

/// Finds the docstring of a Python module, and that of each of its functions and classes.
pub(super) fn docstrings(text: &str) -> Parts {
    let mut parts = Parts::default();
    let mut add = |name: &str, start: usize| {
        let rest = text.get(start..).unwrap_or_default();
        let docstring = rest.get(..docstring_length(rest).unwrap_or_default()).unwrap_or_default();
        let kind = if docstring.contains(">>>") { PartKind::Example } else { PartKind::Source };
        parts.add("", name.to_owned(), kind, start..start + docstring.len());
    };
    add("", 0);
    let mut header = None;
    for (start, line) in lines(text) {
        let code = line.trim().trim_start_matches("async ");
        let defined = code.strip_prefix("def ").or(code.strip_prefix("class "));
        header = defined.and_then(|rest| rest.split(['(', ':']).next()).or(header);
        if let Some(name) = header.take_if(|_| code.ends_with(':')) {
            add(name, start + line.len());
        }
    }
    parts
}

/// Returns the length of the docstring at the start of `text`, up to the end of its last line.
fn docstring_length(text: &str) -> Option<usize> {
    let code = text.trim_start().trim_start_matches('r');
    let quotes = ["\"\"\"", "'''"].into_iter().find(|quotes| code.starts_with(quotes))?;
    let (_, rest) = code.strip_prefix(quotes)?.split_once(quotes)?;
    Some(text.len() - rest.split_once('\n').map_or(0, |(_, after)| after.len()))
}

/// Finds the blocks that start with a line that has a `name`. `continues` is given the first line
/// of a block, and says whether a later line is part of it.
fn split(
    text: &str,
    name: impl Fn(&str) -> Option<String>,
    continues: impl Fn(&str, &str) -> bool,
) -> Parts {
    split_with_kinds(text, name, continues, |_, _| PartKind::Test)
}

/// `kind` is given the name and the text of a block.
fn split_with_kinds(
    text: &str,
    name: impl Fn(&str) -> Option<String>,
    continues: impl Fn(&str, &str) -> bool,
    kind: impl Fn(&str, &str) -> PartKind,
) -> Parts {
    let (mut parts, mut lines) = (Parts::default(), lines(text).peekable());
    parts.set_end("", text.len());
    while let Some((start, first)) = lines.next() {
        let Some(name) = name(first) else { continue };
        let mut end = start + first.trim_end().len();
        while let Some((start, line)) = lines.next_if(|(_, line)| continues(first, line)) {
            if !line.trim().is_empty() {
                end = start + line.trim_end().len();
            }
        }
        let kind = kind(&name, text.get(start..end).unwrap_or_default());
        parts.add("", name, kind, start..end);
    }
    parts
}

/// Returns whether a line is indented further than `first`, or closes its bracket.
fn is_inside(first: &str, line: &str) -> bool {
    let indentation = |line: &str| line.len() - line.trim_start().len();
    line.trim().is_empty()
        || indentation(line) > indentation(first)
        || (indentation(line) == indentation(first) && line.trim_start().starts_with('}'))
}

/// Returns each line with its position and its line ending.
fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    text.split_inclusive('\n')
        .scan(0, |next, line| Some((std::mem::replace(next, *next + line.len()), line)))
}
