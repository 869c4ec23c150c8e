//! Terminal styles, and formatting for counts, costs, sizes and durations.

use std::fmt::Display;

use anstyle::{AnsiColor, Style};
use fusebox_core::event::Action;
use jiff::SignedDuration;

pub(crate) const STRONG: Style = Style::new().bold();
pub(crate) const FAINT: Style = Style::new().dimmed();
pub(crate) const GOOD: Style = AnsiColor::Green.on_default();
pub(crate) const ADDED: Style = GOOD;
pub(crate) const REMOVED: Style = AnsiColor::Red.on_default();
pub(crate) const WARNING: Style = AnsiColor::Yellow.on_default().bold();
pub(crate) const BAD: Style = AnsiColor::Red.on_default().bold();

pub(crate) fn action_style(action: Action) -> Style {
    match action {
        Action::Steer => AnsiColor::Cyan.on_default(),
        Action::Ask => AnsiColor::Yellow.on_default(),
        Action::Deny => AnsiColor::Red.on_default(),
        Action::Halt => BAD,
    }
}

/// Formats a number with a noun, such as `1 call` or `2 calls`.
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

/// Formats an amount that was spent, and says if it is an estimate.
pub(crate) fn cost(usd: f64, is_estimate: bool) -> String {
    dollars(usd) + if is_estimate { " (estimated)" } else { "" }
}

#[expect(clippy::cast_precision_loss, reason = "only three digits are shown")]
pub(crate) fn bytes(size: usize) -> String {
    match size {
        0..1024 => format!("{size} B"),
        1024..0x10_0000 => format!("{} KiB", size.div_ceil(1024)),
        _ => format!("{:.1} MiB", size as f64 / f64::from(1 << 20)),
    }
}

/// Formats a duration, rounded to a single unit.
pub(crate) fn duration(duration: SignedDuration) -> String {
    match duration.as_secs().max(0) {
        seconds @ ..90 => count(seconds, "second"),
        seconds @ ..5400 => count((seconds + 30) / 60, "minute"),
        seconds @ ..129_600 => count((seconds + 1800) / 3600, "hour"),
        seconds => count((seconds + 43_200) / 86_400, "day"),
    }
}
