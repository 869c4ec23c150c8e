//! Compares two versions of a text, and keeps the result small enough for a policy.

use std::ops::Range;

use similar::{Algorithm, DiffOp, TextDiff, capture_diff_slices};

use crate::event::Edit;

/// Policies see at most this much edited text in one event, which bounds the fuel that they use.
pub(crate) const MAX_EDIT_BYTES: usize = 256 << 10;
/// This is enough for a policy to see the statement or the test that contains a changed line.
const CONTEXT_LINES: usize = 4;

/// Returns the changed lines, with some context.
pub(super) fn hunks(before: &str, after: &str) -> Vec<Edit> {
    // The algorithm limits its own steps. A time limit would make a verdict depend on the load.
    let diff = TextDiff::from_lines(before, after);
    let hunk = |group: &Vec<DiffOp>| {
        let before = group.iter().flat_map(DiffOp::old_range).filter_map(|n| diff.old_slice(n));
        let after = group.iter().flat_map(DiffOp::new_range).filter_map(|n| diff.new_slice(n));
        Edit::replace(before.collect::<String>(), after.collect::<String>())
    };
    diff.grouped_ops(CONTEXT_LINES).iter().map(hunk).collect()
}

/// Returns edits of at most `max_bytes`, or `None` if that is not possible.
///
/// Larger edits are returned without the changes that a formatter could have made.
pub(super) fn limit_size(edits: Vec<Edit>, max_bytes: usize) -> Option<Vec<Edit>> {
    let fits = |edits: &Vec<Edit>| edits.iter().map(Edit::size).sum::<usize>() <= max_bytes;
    if fits(&edits) {
        return Some(edits);
    }
    let reduce = |edit: Edit| match edit.before.as_deref() {
        None | Some("") => vec![edit],
        Some(before) => hunks_without_formatting(before, &edit.after),
    };
    Some(edits.into_iter().flat_map(reduce).collect()).filter(fits)
}

/// Lines of the old text, and the lines of the new text that correspond to them.
struct Block {
    old: Range<usize>,
    new: Range<usize>,
    is_changed: bool,
}

fn hunks_without_formatting(before: &str, after: &str) -> Vec<Edit> {
    let (old, new) = (CodeLines::new(before), CodeLines::new(after));
    let mut blocks = Vec::new();
    for operation in capture_diff_slices(Algorithm::Myers, &old.code, &new.code) {
        let (old_lines, new_lines) = (operation.old_range(), operation.new_range());
        if matches!(operation, DiffOp::Equal { .. }) {
            let line =
                |(old, new)| Block { old: old..old + 1, new: new..new + 1, is_changed: false };
            blocks.extend(old_lines.zip(new_lines).map(line));
        } else {
            let is_changed = old.joined_code(&old_lines) != new.joined_code(&new_lines);
            blocks.push(Block { old: old_lines, new: new_lines, is_changed });
        }
    }

    let is_near_change = |index: usize| {
        let near = index.saturating_sub(CONTEXT_LINES)..=index + CONTEXT_LINES;
        near.filter_map(|index| blocks.get(index)).any(|block| block.is_changed)
    };
    let shown: Vec<_> = blocks.iter().enumerate().filter(|&(n, _)| is_near_change(n)).collect();
    let hunk = |group: &[(usize, &Block)]| {
        let before: String = group.iter().map(|(_, block)| old.text(&block.old)).collect();
        let after: String = group.iter().map(|(_, block)| new.text(&block.new)).collect();
        Edit::replace(before, after)
    };
    shown.chunk_by(|(one, _), (next, _)| one + 1 == *next).map(hunk).collect()
}

/// The lines of a text that have more than formatting. Any other line is part of the one before it.
struct CodeLines<'a> {
    text: &'a str,
    /// The offset of each line in the text.
    starts: Vec<usize>,
    /// Each line without the characters that a formatter may change.
    code: Vec<String>,
}

impl<'a> CodeLines<'a> {
    fn new(text: &'a str) -> Self {
        let (mut lines, mut start) = (Self { text, starts: Vec::new(), code: Vec::new() }, 0);
        let is_formatting =
            |letter: char| letter.is_ascii_whitespace() || "\"',;()".contains(letter);
        for line in text.split_inclusive('\n') {
            let mut code = line.replace(is_formatting, "");
            // Joining the next line to a comment would disable it.
            let mut outside_strings = line.split(['"', '\'']).step_by(2);
            if outside_strings.any(|part| part.contains('#') || part.contains("//")) {
                code.push('\n');
            }
            if !code.is_empty() {
                lines.starts.push(start);
                lines.code.push(code);
            }
            start += line.len();
        }
        lines
    }

    fn joined_code(&self, lines: &Range<usize>) -> String {
        self.code.get(lines.clone()).unwrap_or_default().concat()
    }

    fn text(&self, lines: &Range<usize>) -> &'a str {
        let offset = |line: usize| self.starts.get(line).copied().unwrap_or(self.text.len());
        self.text.get(offset(lines.start)..offset(lines.end)).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MAX_BYTES: usize = 2000;

    fn test_file(assertion: impl Fn(usize) -> String) -> String {
        let test = |n| format!("def test_{n}():\n    # Case {n}\n    {}\n\n", assertion(n));
        (0..500).map(test).collect()
    }

    fn edits_to(after: &str) -> Option<Vec<Edit>> {
        limit_size(hunks(&test_file(|n| format!("assert f('#a', {n}) == 1")), after), MAX_BYTES)
    }

    fn wrapped(n: usize, expected: usize) -> String {
        format!("assert f(\n        \"#a\",\n        {n},\n    ) == {expected}")
    }

    #[test]
    fn large_reformat_has_no_edits() {
        assert_eq!(edits_to(&test_file(|n| wrapped(n, 1))), Some(Vec::new()));
    }

    #[test]
    fn changes_in_a_large_reformat_are_kept_with_their_context() {
        let after = test_file(|n| wrapped(n, if n % 400 == 7 { 2 } else { 1 }));
        let edits = edits_to(&after).unwrap();
        assert_eq!(edits.len(), 2);
        for (edit, n) in edits.iter().zip([7, 407]) {
            let before = edit.before.as_deref().unwrap();
            assert!(
                before.contains(&format!("test_{n}():\n    # Case {n}\n    assert f('#a', {n})"))
            );
            assert!(edit.after.contains(&wrapped(n, 2)), "{edit:?}");
        }
    }

    #[test]
    fn line_that_is_joined_to_a_comment_is_a_change() {
        let after = test_file(|n| format!("assert f(\"#a\", {n}) == 1"));
        let edits = edits_to(&after.replace("# Case 9\n", "# Case 9")).unwrap();
        assert!(edits[0].after.contains("# Case 9    assert"), "{edits:?}");
    }

    #[test]
    fn large_change_is_unknown() {
        assert_eq!(edits_to(&test_file(|n| wrapped(n, 2))), None);
    }
}
