//! Computes a fingerprint of output that ignores noise: details such as times and process ids,
//! which vary between runs of the same failure.

use super::directories::TEMPORARY_DIRECTORIES;
use crate::event::Fingerprint;
use crate::text::span;

/// On a line with one of these words, a time or a duration may be the value under test.
const ASSERTION_WORDS: &[&[u8]] =
    &[b"ssert", b"xpected", b"eceived", b"left:", b"right:", b"got ", b"got:", b"want"];
/// A number after one of these changes from run to run.
const LABELS: &[&[u8]] = &[
    b"pid",
    b"ppid",
    b"pgid",
    b"tid",
    b"process",
    b"thread",
    b"line",
    b"lines",
    b"seed",
    b"localhost",
    b"127.0.0.1",
    b"attempt",
];
/// In a failure, the word after one of these changes from call to call.
const IDENTIFIER_LABELS: &[&[u8]] = &[
    b"id",
    b"req",
    b"request",
    b"trace",
    b"ray",
    b"ref",
    b"reference",
    b"correlation",
    b"incident",
];
const UNITS: &[&[u8]] = &[
    b"ns",
    b"us",
    b"\xc2\xb5s",
    b"ms",
    b"s",
    b"m",
    b"h",
    b"sec",
    b"secs",
    b"second",
    b"seconds",
    b"min",
    b"mins",
    b"minute",
    b"minutes",
    b"milliseconds",
];

/// Returns `None` if the output is only white space.
pub(crate) fn fingerprint(output: &str) -> Option<Fingerprint> {
    normalized_fingerprint(output, false)
}

/// Also ignores identifiers, such as the id of a request. After a success, one can be the result.
pub(crate) fn failure_fingerprint(output: &str) -> Option<Fingerprint> {
    normalized_fingerprint(output, true)
}

fn normalized_fingerprint(output: &str, ignores_identifiers: bool) -> Option<Fingerprint> {
    let mut normalized = Vec::with_capacity(output.len());
    for line in without_colors(output).lines() {
        normalize_line(line.trim().as_bytes(), ignores_identifiers, &mut normalized);
    }
    (!normalized.is_empty()).then(|| Fingerprint::of(normalized))
}

pub(crate) fn without_colors(text: &str) -> std::borrow::Cow<'_, str> {
    if text.contains('\x1b') {
        anstream::adapter::strip_str(text).to_string().into()
    } else {
        text.into()
    }
}

fn normalize_line(line: &[u8], ignores_identifiers: bool, normalized: &mut Vec<u8>) {
    let is_assertion = std::cell::LazyCell::new(|| {
        let is_in_line = |word: &&[u8]| memchr::memmem::find(line, word).is_some();
        ASSERTION_WORDS.iter().any(is_in_line)
    });
    let mut position = 0;
    while let Some((before, rest @ [first, ..])) = line.split_at_checked(position) {
        let word = span(rest, |byte| byte.is_ascii_alphanumeric() || byte == b'_');
        let noise = match first {
            b'/' => temporary_path(rest),
            _ if uuid(rest) => Some(36),
            b'0'..=b'9' => {
                counter(before, rest).or_else(|| address(rest, *is_assertion)).or_else(|| {
                    // A timestamp at the start of a log line is noise, even if the line is an
                    // assertion.
                    let starts_line = before.iter().all(|byte| b"[( ".contains(byte));
                    timestamp(rest)
                        .filter(|_| starts_line || !*is_assertion)
                        .or_else(|| duration(rest).filter(|_| !*is_assertion))
                })
            }
            _ => None,
        };
        let noise = noise.or_else(|| {
            (ignores_identifiers && is_identifier(before, rest, word) && !*is_assertion)
                .then_some(word)
        });
        // The length of a separator or of padding depends on the width of the noise beside it.
        let length =
            if b" \t=-".contains(first) { span(rest, |byte| byte == *first) } else { word.max(1) };
        match noise {
            Some(_) => normalized.push(b'#'),
            None if word == 0 => normalized.push(*first),
            None => normalized.extend(rest.iter().take(word)),
        }
        position += noise.unwrap_or(length);
    }
    if !line.is_empty() {
        normalized.push(b'\n');
    }
}

/// Returns whether the word of `length` bytes at the start of `text` looks generated.
fn is_identifier(before: &[u8], text: &[u8], length: usize) -> bool {
    let Some((word, following)) = text.split_at_checked(length).filter(|_| length > 0) else {
        return false;
    };
    let near = after(before, before.len().saturating_sub(24));
    let label_end =
        near.iter().rposition(|byte| !b" :=#-\"'".contains(byte)).map_or(0, |index| index + 1);
    let label = near.get(..label_end).unwrap_or_default().to_ascii_lowercase();
    let is_labeled = IDENTIFIER_LABELS.iter().any(|known| {
        label
            .strip_suffix(*known)
            .is_some_and(|start| !start.last().is_some_and(u8::is_ascii_alphabetic))
    }) || near
        .get(..label_end)
        .is_some_and(|label| label.ends_with(b"Id") || label.ends_with(b"ID"));
    let is_file_name = matches!(following, [b'.', b'a'..=b'z', ..]);
    let last = word.rsplit(|&byte| byte == b'_').next().unwrap_or(word);
    let numbers = last.iter().filter(|byte| byte.is_ascii_digit()).count();
    let switches =
        last.array_windows().filter(|[a, b]| a.is_ascii_digit() != b.is_ascii_digit()).count();
    let is_random = last.len() >= 6
        && (switches >= 3
            || numbers >= 6
            || (last.len() >= 8 && last.iter().all(u8::is_ascii_hexdigit)));
    let has_prefix = IDENTIFIER_LABELS
        .iter()
        .any(|known| word.strip_prefix(*known).is_some_and(|rest| rest.starts_with(b"_")));
    // The name of a Kubernetes pod ends in a hash and five random characters.
    let hash = near.strip_suffix(b"-").and_then(|start| start.rsplit(|&byte| byte == b'-').next());
    let ends_pod = word.len() == 5
        && hash.is_some_and(|hash| hash.len() >= 8 && hash.iter().all(u8::is_ascii_hexdigit));
    !is_file_name
        && (is_random
            || ends_pod
            || ((is_labeled || has_prefix) && (numbers > 0 || last.len() >= 16)))
}

fn digits(text: &[u8]) -> usize {
    span(text, |byte| byte.is_ascii_digit())
}

fn after(text: &[u8], length: usize) -> &[u8] {
    text.get(length..).unwrap_or_default()
}

/// Returns whether `text` starts with `shape`, in which `9` is a digit and `x` is a hexadecimal
/// digit.
fn has_shape(text: &[u8], shape: &[u8]) -> bool {
    let matches = |(byte, mark): (&u8, &u8)| match mark {
        b'9' => byte.is_ascii_digit(),
        b'x' => byte.is_ascii_hexdigit(),
        _ => byte == mark,
    };
    text.len() >= shape.len() && text.iter().zip(shape).all(matches)
}

fn uuid(text: &[u8]) -> bool {
    has_shape(text, b"xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx")
}

/// Returns the length of the generated part of a temporary path. A file name that does not look
/// generated is excluded.
fn temporary_path(text: &[u8]) -> Option<usize> {
    TEMPORARY_DIRECTORIES.iter().find(|directory| {
        text.strip_prefix(directory.as_bytes()).is_some_and(|rest| rest.starts_with(b"/"))
    })?;
    let path =
        text.get(..span(text, |byte| byte.is_ascii_alphanumeric() || b"/._-+".contains(&byte)))?;
    let name = path.rsplit(|&byte| byte == b'/').next()?;
    let is_generated = name.starts_with(b"tmp")
        || name.starts_with(b".tmp")
        || name.iter().filter(|byte| byte.is_ascii_digit()).count() > 2;
    Some(if is_generated || !name.contains(&b'.') { path.len() } else { path.len() - name.len() })
}

/// Returns the length of a process id, a line number or a similar number.
fn counter(before: &[u8], text: &[u8]) -> Option<usize> {
    let number = digits(text);
    let following = after(text, number);
    // Reading only a few bytes back keeps the time linear on a long line.
    let near = after(before, before.len().saturating_sub(24));
    let label_end =
        near.iter().rposition(|byte| !b" :=#(".contains(byte)).map_or(0, |index| index + 1);
    let label = near
        .get(..label_end)?
        .rsplit(|byte| !byte.is_ascii_alphanumeric() && *byte != b'.')
        .next()?;

    let is_labeled = LABELS.iter().any(|known| label.eq_ignore_ascii_case(known));
    let extension =
        label.rsplit(|&byte| byte == b'.').next().filter(|extension| extension.len() < label.len());
    let is_after_file = extension
        .is_some_and(|extension| matches!(extension, [b'a'..=b'z', ..]) && extension.len() <= 5)
        && matches!(after(near, label_end), b":" | b"(" | b":[");
    let is_in_gutter = label_end == 0 || near.starts_with(b">");
    let is_thread_id = near.ends_with(b"' (") && following.starts_with(b") panicked");
    let is_syslog_pid = near.ends_with(b"[") && following.starts_with(b"]:");

    if is_after_file {
        let column = if matches!(following, [b':' | b',', b'0'..=b'9', ..]) {
            1 + digits(after(following, 1))
        } else {
            0
        };
        return Some(number + column);
    }
    (is_labeled || is_thread_id || is_syslog_pid || (is_in_gutter && following.starts_with(b" |")))
        .then_some(number)
}

fn address(text: &[u8], is_assertion: bool) -> Option<usize> {
    let length = span(text.strip_prefix(b"0x")?, |byte| byte.is_ascii_hexdigit());
    (length >= if is_assertion { 9 } else { 6 }).then_some(2 + length)
}

/// Returns the length of a time of day, including any date before it.
fn timestamp(text: &[u8]) -> Option<usize> {
    let dates: [&[u8]; 3] = [b"9999-99-99T", b"9999-99-99 ", b"9999/99/99 "];
    let date = if dates.iter().any(|shape| has_shape(text, shape)) { 11 } else { 0 };
    let clock = after(text, date);
    let hours = digits(clock);
    if !(1..=2).contains(&hours) || !has_shape(after(clock, hours), b":99") {
        return None;
    }
    let length = span(clock, |byte| byte.is_ascii_digit() || b":.,Z".contains(&byte));
    Some(date + length)
}

/// Returns the length of a duration such as `1.37s`, `12 ms` or `3m20s`.
fn duration(text: &[u8]) -> Option<usize> {
    let part = |text: &[u8]| {
        let number = span(text, |byte| byte.is_ascii_digit() || byte == b'.');
        let space = usize::from(after(text, number).starts_with(b" "));
        let unit = after(text, number + space);
        let unit = unit.get(..span(unit, |byte| byte.is_ascii_alphabetic() || !byte.is_ascii()))?;
        (number > 0 && UNITS.contains(&unit)).then_some(number + space + unit.len())
    };
    // Without this limit, a long row of dotted numbers would be scanned again from each number.
    let text = text.get(..40).unwrap_or(text);
    let mut length = part(text)?;
    while let Some(more) = part(after(text, length)) {
        length += more;
    }
    Some(length)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn noise_does_not_change_the_fingerprint() {
        for (one, other) in [
            ("09:10:07 pid 4100: locked", "09:11:07 pid 4113: locked"),
            ("2026-06-01T09:00:01.123Z error", "2026-06-02T10:30:59.999Z error"),
            (
                "[2026-06-01 09:00:01,123] expected a value",
                "[2026-06-01 09:00:07,001] expected a value",
            ),
            ("==== 1 failed in 1.37s ====", "=== 1 failed in 12.05s ==="),
            ("real 0m3.201s", "real 1m20.5s"),
            ("Time: 12 ms", "Time: 340 ms"),
            ("<Foo object at 0x7f3a2c0d1e50>", "<Foo object at 0x7f99aa00bb10>"),
            ("assert <Foo at 0x7f3a2c0d1e50> is None", "assert <Foo at 0x7f99aa00bb10> is None"),
            ("/tmp/pytest-of-a/pytest-12/t0/db.sqlite", "/tmp/pytest-of-a/pytest-13/t0/db.sqlite"),
            ("open /tmp/tmpab_x9k.py", "open /tmp/tmpzzq1w2.py"),
            ("\x1b[31mFAILED\x1b[0m a\r\n", "FAILED a\n\n"),
            ("File \"a.py\", line 12, in f", "File \"a.py\", line 15, in f"),
            ("src/a.rs:12:5: assertion failed", "src/a.rs:140:9: assertion failed"),
            ("a.ts(12,3): error", "a.ts(14,7): error"),
            ("12 |     f();", "113 |     f();"),
            ("thread 'a' (4100) panicked", "thread 'a' (977) panicked"),
            ("sshd[4100]: refused 127.0.0.1:50123", "sshd[77]: refused 127.0.0.1:41999"),
            ("id 123e4567-e89b-12d3-a456-426614174000", "id aaaaaaaa-e89b-12d3-a456-426614174fff"),
        ] {
            assert_eq!(fingerprint(one), fingerprint(other), "{one:?} and {other:?}");
        }
    }

    #[test]
    fn a_different_value_changes_the_fingerprint() {
        for (one, other) in [
            ("assert 7 == 8", "assert 7 == 9"),
            ("assert -7 == 7", "assert 7 == 7"),
            ("Expected: 09:30", "Expected: 10:30"),
            ("left: 5s", "left: 6s"),
            ("assert 0xff00ff == 1", "assert 0xff00fe == 1"),
            ("3 failed, 9 passed in 1s", "2 failed, 10 passed in 1s"),
            ("progress 45%", "progress 46%"),
            ("cannot open /tmp/a.txt", "cannot open /tmp/b.txt"),
            ("version 1.2.3", "version 1.2.4"),
            ("got 5 items", "got 6 items"),
        ] {
            assert_ne!(fingerprint(one), fingerprint(other), "{one:?} and {other:?}");
        }
    }

    #[test]
    fn identifier_changes_only_the_fingerprint_of_a_success() {
        for (one, other) in [
            ("Overloaded (req_011CTa7Bx9)", "Overloaded (req_011CUq2Zk4)"),
            ("{\"requestId\": \"a17\"}", "{\"requestId\": \"c40\"}"),
            ("upstream error, trace 9f3a61c0d2", "upstream error, trace 0be77a41ff"),
            ("failed at 1767052800123", "failed at 1767052807950"),
        ] {
            assert_eq!(failure_fingerprint(one), failure_fingerprint(other), "{one:?}");
            assert_ne!(fingerprint(one), fingerprint(other), "{one:?}");
        }
        for (one, other) in [
            (
                "cannot open 20260101_a.sql or 123456.txt",
                "cannot open 20260101_a.sql or 123457.txt",
            ),
            ("error TS2322 in module3", "error TS2345 in module3"),
            ("expected 9f3a61c0d2", "expected 0be77a41ff"),
            ("3 failed", "2 failed"),
        ] {
            assert_ne!(failure_fingerprint(one), failure_fingerprint(other), "{one:?}");
        }
    }

    #[test]
    fn blank_output_has_no_fingerprint() {
        assert_eq!(fingerprint(" \n\x1b[0m\r\n"), None);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(512))]

        #[test]
        fn line_endings_and_colors_never_matter(lines in prop::collection::vec("[ -~é]{0,30}", 0..5)) {
            let colored = format!("\x1b[1m{}\x1b[0m", lines.join("\r\n"));
            prop_assert_eq!(fingerprint(&lines.join("\n")), fingerprint(&colored));
        }
    }
}
