//! Makes other people's text short and safe enough to pass on.

use std::fmt::{self, Display, Write};

const CUT: &str = "\n[…]\n";

/// Keeps the start, and more of the end, which is where a command says how it went.
pub(crate) fn cut_middle(text: &mut String, limit: usize) {
    if text.len() > limit {
        let head = text.floor_char_boundary(limit / 4);
        let tail = text.ceil_char_boundary(text.len() - limit.saturating_sub(head + CUT.len()));
        text.replace_range(head..tail, CUT);
    }
}

/// The first line that isn't blank, of at most `limit` characters, with a mark if there was more.
pub(crate) fn one_line(text: &str, limit: usize) -> String {
    let text = text.trim();
    let mut line: String =
        text.chars().take_while(|&letter| letter != '\n' && letter != '\r').take(limit).collect();
    if line.len() < text.len() {
        line.push('…');
    }
    line
}

/// Text from a transcript, a policy or a file's name, shown so that it can't drive the terminal
/// or pass for a line of ours.
pub(crate) struct Inert<T>(pub(crate) T);

impl<T: Display> Display for Inert<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.to_string().chars().try_for_each(|letter| match letter {
            '\n' | '\t' => formatter.write_char(' '),
            // The ranges hold the marks that reverse the direction of text.
            '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
                write!(formatter, "{}", letter.escape_unicode())
            }
            _ if letter.is_control() => write!(formatter, "{}", letter.escape_default()),
            _ => formatter.write_char(letter),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cutting_keeps_both_ends_within_the_limit() {
        let mut text = format!("start{}end", "é".repeat(1000));
        cut_middle(&mut text, 101);
        assert!(text.starts_with("start") && text.ends_with("end") && text.len() <= 101, "{text}");
    }

    #[test]
    fn one_line_marks_what_it_drops() {
        assert_eq!(
            [one_line("\n ls\n", 9), one_line("a\r\nb", 9), one_line("abcdef", 3)],
            ["ls", "a…", "abc…"]
        );
    }
}
