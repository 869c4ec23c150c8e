//! Shortens and escapes untrusted text.

use std::fmt::{self, Display, Write};

use sha2::{Digest, Sha256};

const CUT_MARKER: &str = "\n[…]\n";

/// Removes the middle of `text` if it is longer than `limit` bytes.
///
/// More of the end than the start is kept, because that is where a command reports its result.
pub fn cut_middle(text: &mut String, limit: usize) {
    if text.len() > limit {
        let head = text.floor_char_boundary(limit / 4);
        let tail =
            text.ceil_char_boundary(text.len() - limit.saturating_sub(head + CUT_MARKER.len()));
        text.replace_range(head..tail, CUT_MARKER);
    }
}

/// Returns at most `limit` characters of the first non-blank line, with `…` if there was more.
pub fn one_line(text: &str, limit: usize) -> String {
    let text = text.trim();
    let mut line: String = text
        .chars()
        .take_while(|&character| character != '\n' && character != '\r')
        .take(limit)
        .collect();
    if line.len() < text.len() {
        line.push('…');
    }
    line
}

/// Returns `text` unchanged if it is one line of at most `limit` bytes. Otherwise returns its first
/// words and a digest, so that different texts always give different results.
///
/// It never cuts a word, because a part of a credential would not be recognised and masked later.
pub(super) fn abbreviate(text: &str, limit: usize) -> String {
    if text.len() <= limit && !text.contains(['\n', '\r']) {
        return text.to_owned();
    }
    let mut start = String::new();
    for word in text.split_whitespace() {
        if start.len() + word.len() > limit {
            break;
        }
        start.extend([word, " "]);
    }
    format!("{start}… {}", digest(text))
}

/// Returns a short hash such as `#1a2b3c4d5e6f7a8b`. Approvals depend on it, so it uses SHA-256.
pub(super) fn digest(text: &str) -> String {
    format!("#{}", hex::encode(Sha256::digest(text).get(..8).unwrap_or_default()))
}

/// Returns how many bytes at the start of `text` satisfy `predicate`.
pub(super) fn span(text: &[u8], predicate: impl Fn(u8) -> bool) -> usize {
    text.iter().position(|&byte| !predicate(byte)).unwrap_or(text.len())
}

/// Displays text from a transcript, a policy or a file name with control characters escaped. The
/// text cannot control the terminal or imitate a line of Fusebox's own output.
pub struct Escaped<T>(pub T);

impl<T: Display> Display for Escaped<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.to_string().chars().try_for_each(|character| match character {
            '\n' | '\t' => formatter.write_char(' '),
            // These characters change the direction of text.
            '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
                write!(formatter, "{}", character.escape_unicode())
            }
            _ if character.is_control() => write!(formatter, "{}", character.escape_default()),
            _ => formatter.write_char(character),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cut_middle_keeps_both_ends_within_the_limit() {
        let mut text = format!("start{}end", "é".repeat(1000));
        cut_middle(&mut text, 101);
        assert!(text.starts_with("start") && text.ends_with("end") && text.len() <= 101, "{text}");
    }

    #[test]
    fn one_line_adds_an_ellipsis_when_it_shortens() {
        assert_eq!(
            [one_line("\n ls\n", 9), one_line("a\r\nb", 9), one_line("abcdef", 3)],
            ["ls", "a…", "abc…"]
        );
    }
}
