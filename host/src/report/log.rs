//! Renders the entries of the log for the terminal.

use std::io::{self, Write};

use fusebox_core::event::Action;
use fusebox_core::text::Escaped;
use jiff::tz::TimeZone;

use crate::journal::{LogAction, LogEntry};
use crate::term::{FAINT, GOOD, STRONG, action_style};

/// Writes one line for each entry, and a heading whenever the session changes.
pub(crate) struct LogWriter {
    zone: TimeZone,
    heading: String,
}

impl LogWriter {
    pub(crate) fn new(zone: TimeZone) -> Self {
        Self { zone, heading: String::new() }
    }

    pub(crate) fn write(&mut self, out: &mut impl Write, entry: &LogEntry) -> io::Result<()> {
        let session = entry.agent.as_ref().zip(entry.session.as_ref());
        let session = session.map(|(agent, name)| {
            format!("{} {STRONG}{}{STRONG:#}  ", Escaped(agent), Escaped(name))
        });
        let heading =
            format!("{}{FAINT}{}{FAINT:#}", session.unwrap_or_default(), Escaped(&entry.workspace));
        if self.heading != heading {
            writeln!(out, "{heading}")?;
            self.heading = heading;
        }
        let style = match entry.action {
            _ if entry.shadow => FAINT,
            LogAction::Steer => action_style(Action::Steer),
            LogAction::Ask => action_style(Action::Ask),
            LogAction::Deny | LogAction::Refuse => action_style(Action::Deny),
            LogAction::Halt | LogAction::Stop => action_style(Action::Halt),
            LogAction::Approve | LogAction::Resume => GOOD,
            LogAction::Notice | LogAction::Undo => STRONG,
        };
        let time = self.zone.to_datetime(entry.time).strftime("%F %T");
        write!(out, "  {FAINT}{time}{FAINT:#}  {style}{:<7}{style:#}  ", entry.action)?;
        if let Some((policy, rule)) = entry.policy.as_ref().zip(entry.rule.as_ref()) {
            let mode = if entry.shadow { " (shadow)" } else { "" };
            write!(out, "{STRONG}{}/{}{STRONG:#}{mode}: ", Escaped(policy), Escaped(rule))?;
        }
        write!(out, "{}", Escaped(&entry.message))?;
        if let Some(call) = entry.call.as_ref().filter(|call| !entry.message.contains(*call)) {
            write!(out, "  {FAINT}[{}]{FAINT:#}", Escaped(call))?;
        }
        if let Some(operator) = &entry.by {
            write!(out, "  {FAINT}by {}{FAINT:#}", Escaped(operator))?;
        }
        writeln!(out)
    }
}
