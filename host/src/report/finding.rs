//! Renders one finding or notice for the terminal.

use std::io::{self, Write};

use fusebox_core::event::{Finding, Notice};
use fusebox_core::text::Escaped;

use crate::term::{FAINT, STRONG, action_style};

/// Writes a finding on one line that starts with `prefix`, and optionally its remedy on the next.
pub(crate) fn write_finding(
    out: &mut impl Write,
    prefix: &str,
    finding: &Finding,
    is_shadow: bool,
    with_remedy: bool,
) -> io::Result<()> {
    let Finding { policy, rule, action, remedy, .. } = finding;
    let (colour, mode) = if is_shadow { (FAINT, " (shadow)") } else { (action_style(*action), "") };
    writeln!(
        out,
        "  {prefix}{colour}{action:<5}{colour:#}  {STRONG}{}/{}{STRONG:#}{mode}: {}",
        Escaped(policy),
        Escaped(rule),
        Escaped(finding.message_with_context())
    )?;
    if with_remedy {
        writeln!(
            out,
            "{:indent$}{FAINT}→ {}{FAINT:#}",
            "",
            Escaped(remedy),
            indent = prefix.len() + 9
        )?;
    }
    Ok(())
}

/// Writes a notice on one line that starts with `prefix`.
pub(super) fn write_notice(out: &mut impl Write, prefix: &str, notice: &Notice) -> io::Result<()> {
    let mode = if notice.shadow { " (shadow)" } else { "" };
    let (name, message) = (Escaped(notice.name()), Escaped(&notice.message));
    writeln!(out, "  {prefix}notice {STRONG}{name}{STRONG:#}{mode}: {message}")
}
