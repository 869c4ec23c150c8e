//! The ways in which a call to a policy can fail.

use wasmtime::Trap;

use super::limits::Limits;
use crate::event::FaultKind;

/// A failure of one call to a policy. In the message, "it" is the policy.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{detail}")]
pub struct Fault {
    pub(super) kind: FaultKind,
    detail: String,
}

impl Fault {
    pub(super) fn new(kind: FaultKind, detail: impl Into<String>) -> Self {
        Self { kind, detail: detail.into() }
    }

    /// Classifies the error that ended a call. `last_line` is the last line that the policy logged,
    /// such as a panic message.
    pub(super) fn from_error(
        error: &wasmtime::Error,
        limits: &Limits,
        last_line: Option<&str>,
    ) -> Self {
        if let Some(fault) = error.downcast_ref::<Self>() {
            return fault.clone();
        }
        match (error.downcast_ref::<Trap>(), last_line) {
            (Some(Trap::OutOfFuel), _) => {
                Self::new(FaultKind::Fuel, format!("it ran out of fuel ({} units)", limits.fuel))
            }
            (Some(Trap::StackOverflow), _) => {
                Self::new(FaultKind::Stack, "it overflowed its stack")
            }
            (Some(_), Some(line)) => Self::new(FaultKind::Trap, format!("it trapped: {line}")),
            (Some(trap), None) => Self::new(FaultKind::Trap, format!("it trapped ({trap})")),
            (None, _) => Self::new(
                FaultKind::Output,
                format!("it returned an invalid result: {}", error.root_cause()),
            ),
        }
    }

    /// Returns what the user can do about the fault.
    pub(super) fn hint(&self) -> &'static str {
        match self.kind {
            FaultKind::Fuel => "raise `limits.fuel`",
            FaultKind::Memory => "raise `limits.memory_bytes`",
            FaultKind::HostCalls => "raise `limits.host_calls`",
            FaultKind::Output => "raise `limits.output_bytes`",
            FaultKind::State => "raise `limits.state_bytes`",
            FaultKind::Stack | FaultKind::Trap | FaultKind::Load => {
                "fix the policy or set `mode = \"off\"`"
            }
        }
    }
}

/// Returns a fault if a part of a result is larger than `limit` bytes.
pub(super) fn check_size(
    kind: FaultKind,
    what: &str,
    size: usize,
    limit: usize,
) -> Result<(), Fault> {
    if size > limit {
        return Err(Fault::new(
            kind,
            format!("it returned {size} bytes of {what}, and the limit is {limit}"),
        ));
    }
    Ok(())
}
