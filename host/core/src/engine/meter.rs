//! Enforces the limits that Wasmtime does not enforce by itself.

use wasmtime::ResourceLimiter;

use super::fault::{Fault, check_size};
use super::limits::{
    Cost, Limits, MAX_INSTANCES, MAX_MEMORIES, MAX_TABLE_ELEMENTS, MAX_TABLES,
    OUTPUT_OVERHEAD_BYTES,
};
use crate::event::FaultKind;

/// Fuel does not measure the host's copying, so each block of this size counts as one more call.
const BYTES_PER_HOST_CALL: usize = 16 << 10;

/// Counts the memory and the host calls of one call to a policy, and enforces their limits.
pub(super) struct Meter {
    limits: Limits,
    pub(super) cost: Cost,
    notice_bytes: usize,
}

impl Meter {
    pub(super) fn new(limits: Limits) -> Self {
        Self { limits, cost: Cost::default(), notice_bytes: 0 }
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

    pub(super) fn count_notice(&mut self, bytes: usize) -> Result<(), Fault> {
        self.notice_bytes = self.notice_bytes.saturating_add(OUTPUT_OVERHEAD_BYTES + bytes);
        check_size(FaultKind::Output, "notices", self.notice_bytes, self.limits.output_bytes)
    }

    /// Exceeding the limit is a fault instead of a failed allocation, so the guest cannot handle
    /// it.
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

    /// The system's free memory differs between runs, so the guest must not observe this failure.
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
