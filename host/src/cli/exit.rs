//! The exit status of a command.

use std::process::ExitCode;

/// How a command ended. When several statuses apply, the greatest is reported.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Exit {
    Success,
    /// The command worked, and found a halt, a `--fail-on` finding or an audit violation.
    Violation,
    Error,
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        // Clap exits with 2 after a usage error.
        Self::from(match exit {
            Exit::Success => 0,
            Exit::Error => 1,
            Exit::Violation => 3,
        })
    }
}
