//! How figures, actions and other people's text look in a terminal.

use std::fmt::{self, Display, Write};

use anstyle::{AnsiColor, Style};

use crate::event::Action;

pub(crate) const STRONG: Style = Style::new().bold();
pub(crate) const FAINT: Style = Style::new().dimmed();
pub(crate) const GOOD: Style = AnsiColor::Green.on_default();
pub(crate) const WARNING: Style = AnsiColor::Yellow.on_default().bold();
pub(crate) const BAD: Style = AnsiColor::Red.on_default().bold();

pub(crate) fn of_action(action: Action) -> Style {
    match action {
        Action::Steer => AnsiColor::Cyan.on_default(),
        Action::Ask => AnsiColor::Yellow.on_default(),
        Action::Deny => AnsiColor::Red.on_default(),
        Action::Halt => BAD,
    }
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

/// Such as `1 call` or `2 calls`.
pub(crate) fn count<N: Display + From<u8> + PartialEq + Copy>(number: N, noun: &str) -> String {
    format!("{number} {noun}{}", if number == N::from(1) { "" } else { "s" })
}

#[expect(clippy::cast_precision_loss, reason = "only three digits are shown")]
pub(crate) fn tokens(count: u64) -> String {
    match count {
        0..1000 => format!("{count} tokens"),
        1000..999_950 => format!("{:.1}k tokens", count as f64 / 1e3),
        _ => format!("{:.1}M tokens", count as f64 / 1e6),
    }
}

pub(crate) fn dollars(usd: f64) -> String {
    if usd > 0.0 && usd < 0.005 { format!("${usd:.4}") } else { format!("${usd:.2}") }
}
