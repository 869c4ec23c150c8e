//! Counts the rounds of a session. A round is a change followed by the check.

use serde::{Deserialize, Serialize};

use crate::event::{Event, Kind, Outcome, Runner};
use crate::text::one_line;

const MAX_ERROR_CHARS: usize = 300;

/// The current round of a session, and its most recent error.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RoundCount {
    /// The number of rounds that have ended.
    ended: u32,
    /// Whether the agent has done any work since the last round ended.
    is_open: bool,
    /// Whether a supervisor has run the check in this session.
    is_supervised: bool,
    /// One line from the most recent failure. A check that passes clears it.
    pub last_error: Option<String>,
}

impl RoundCount {
    /// Records an event, and returns `true` if it ends a round.
    ///
    /// In a supervised session, only the supervisor's checks end a round.
    pub fn record(&mut self, event: &Event) -> bool {
        match &event.kind {
            Kind::CheckResult(check) => {
                self.is_supervised |= check.runner == Runner::Supervisor;
                self.last_error = (!check.passed).then(|| match check.error.as_str() {
                    "" => format!("`{}` failed, and printed nothing", check.command),
                    error => one_line(error, MAX_ERROR_CHARS),
                });
                let ends_round = check.ends_round == Some(true)
                    && self.is_supervised == (check.runner == Runner::Supervisor);
                self.ended += u32::from(ends_round);
                self.is_open &= !ends_round;
                return ends_round;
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

    /// Returns the number of the round in progress, or of the one that has just ended.
    pub fn current(&self) -> u32 {
        self.ended + u32::from(self.is_open)
    }
}
