//! Counts the rounds of a session. A round is a change followed by the check.

use serde::{Deserialize, Serialize};

use crate::event::{Event, Kind, Outcome, Runner};
use crate::text::one_line;

const MAX_ERROR_CHARS: usize = 300;

/// Which round a session is in, and what last went wrong.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RoundCount {
    ended: u32,
    /// Whether there has been work since.
    is_open: bool,
    is_supervised: bool,
    pub last_error: Option<String>,
}

impl RoundCount {
    /// Returns whether the event ends a round. Under a supervisor, only its own checks do.
    pub fn record(&mut self, event: &Event) -> bool {
        match &event.kind {
            Kind::CheckResult(check) => {
                self.is_supervised |= check.runner == Runner::Supervisor;
                self.last_error = (!check.passed).then(|| match check.error.as_str() {
                    "" => format!("`{}` failed, and printed nothing", check.command),
                    error => one_line(error, MAX_ERROR_CHARS),
                });
                let ends = check.ends_round == Some(true)
                    && self.is_supervised == (check.runner == Runner::Supervisor);
                self.ended += u32::from(ends);
                self.is_open &= !ends;
                return ends;
            }
            Kind::ToolResult(result)
                if result.outcome == Outcome::Failed && !self.is_supervised =>
            {
                let last_line = result.output.lines().rfind(|line| !line.trim().is_empty());
                self.last_error = last_line
                    .map(|line| one_line(line, MAX_ERROR_CHARS))
                    .or(self.last_error.take());
            }
            Kind::ToolCall(_) => self.is_open = true,
            Kind::Prompt(_) => self.is_open |= self.is_supervised,
            _ => {}
        }
        false
    }

    /// The round under way, or the one that has just ended.
    pub fn current(&self) -> u32 {
        self.ended + u32::from(self.is_open)
    }
}
