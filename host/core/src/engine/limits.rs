//! What one call of a policy may use, and what happens when it uses more.

use serde::{Deserialize, Serialize};
use wasmtime::{ResourceLimiter, Trap};

use crate::event::FaultKind;

// A component from a Python or JavaScript toolchain has about twenty core instances.
pub(super) const MAX_INSTANCES: u32 = 48;
pub(super) const MAX_MEMORIES: u32 = 4;
pub(super) const MAX_TABLES: u32 = 8;
pub(super) const MAX_TABLE_ELEMENTS: usize = 100_000;

/// Fuel doesn't meter the host's copying, so a host call counts once more for each this many bytes.
const BYTES_PER_HOST_CALL: usize = 16 << 10;

/// What a policy may use on one event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Limits {
    /// About one unit for each instruction, starting up included.
    pub fuel: u64,
    /// All its memories and tables together.
    pub memory_bytes: usize,
    pub host_calls: usize,
    /// The text of its findings, or of its description.
    pub output_bytes: usize,
    pub state_bytes: usize,
    /// These two are for compiling it, once.
    pub compile_seconds: u64,
    pub compile_memory_bytes: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            fuel: 500_000_000,
            memory_bytes: 128 << 20,
            host_calls: 10_000,
            output_bytes: 64 << 10,
            state_bytes: 64 << 10,
            compile_seconds: 600,
            compile_memory_bytes: 4 << 30,
        }
    }
}

/// What a policy used on one event.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Cost {
    pub fuel: u64,
    pub memory_bytes: usize,
    pub host_calls: usize,
}

impl Cost {
    /// The larger of each figure.
    pub fn most(self, other: Self) -> Self {
        Self {
            fuel: self.fuel.max(other.fuel),
            memory_bytes: self.memory_bytes.max(other.memory_bytes),
            host_calls: self.host_calls.max(other.host_calls),
        }
    }
}

/// Why a policy gave no answer.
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

    /// Names what ended a call. `last_words` is the guest's last log line, such as a panic message.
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
            (Some(_), Some(words)) => Self::new(FaultKind::Trap, format!("it trapped: {words}")),
            (Some(trap), None) => Self::new(FaultKind::Trap, format!("it trapped ({trap})")),
            (None, _) => Self::new(
                FaultKind::Output,
                format!("its answer can't be taken: {}", error.root_cause()),
            ),
        }
    }

    /// What a person can do about it.
    pub(super) fn hint(&self) -> &'static str {
        match self.kind {
            FaultKind::Fuel => "raise `limits.fuel`",
            FaultKind::Memory => "raise `limits.memory_bytes`",
            FaultKind::HostCalls => "raise `limits.host_calls`",
            FaultKind::Output => "raise `limits.output_bytes`",
            FaultKind::State => "raise `limits.state_bytes`",
            FaultKind::Stack | FaultKind::Trap | FaultKind::Load => {
                "mend the policy or set `mode = \"off\"`"
            }
        }
    }
}

/// Enforces the limits that wasmtime doesn't, during one call.
pub(super) struct Meter {
    limits: Limits,
    pub(super) cost: Cost,
}

impl Meter {
    pub(super) fn new(limits: Limits) -> Self {
        Self { limits, cost: Cost::default() }
    }

    pub(super) fn count_host_call(&mut self, bytes: usize) -> Result<(), Fault> {
        self.cost.host_calls = self.cost.host_calls.saturating_add(1 + bytes / BYTES_PER_HOST_CALL);
        if self.cost.host_calls > self.limits.host_calls {
            return Err(Fault::new(
                FaultKind::HostCalls,
                format!("it made more than {} host calls", self.limits.host_calls),
            ));
        }
        Ok(())
    }

    /// Going over is a fault, not a failed allocation, so that the guest can't make it anything else.
    fn grow(&mut self, bytes: usize) -> wasmtime::Result<bool> {
        let total = self.cost.memory_bytes.saturating_add(bytes);
        if total > self.limits.memory_bytes {
            let detail =
                format!("it asked for more than {} bytes of memory", self.limits.memory_bytes);
            return Err(Fault::new(FaultKind::Memory, detail).into());
        }
        self.cost.memory_bytes = total;
        Ok(true)
    }
}

impl ResourceLimiter for Meter {
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.grow(desired.saturating_sub(current))
    }

    /// Whether the system has memory to give differs from run to run, so the guest must not see it.
    fn memory_grow_failed(&mut self, error: wasmtime::Error) -> wasmtime::Result<()> {
        Err(Fault::new(FaultKind::Memory, format!("its memory could not grow: {error}")).into())
    }

    fn table_growing(
        &mut self,
        current: usize,
        desired: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        if desired > MAX_TABLE_ELEMENTS {
            let detail = format!("it asked for a table of more than {MAX_TABLE_ELEMENTS} elements");
            return Err(Fault::new(FaultKind::Memory, detail).into());
        }
        self.grow(desired.saturating_sub(current) * size_of::<u64>())
    }

    fn instances(&self) -> usize {
        MAX_INSTANCES as usize
    }

    fn memories(&self) -> usize {
        MAX_MEMORIES as usize
    }

    fn tables(&self) -> usize {
        MAX_TABLES as usize
    }
}
