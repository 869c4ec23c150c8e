//! A pool that reuses the memory of instances, for processes that evaluate many events.

use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError};

use wasmtime::{Enabled, Engine, PoolingAllocationConfig};

use super::compiler::deterministic_config;
use super::limits::{MAX_INSTANCES, MAX_MEMORIES, MAX_TABLE_ELEMENTS, MAX_TABLES};

/// An instance that contains an interpreter is far larger than Wasmtime's default limit. This limit
/// does not reserve any memory.
const MAX_INSTANCE_BYTES: usize = 256 << 20;
const MAX_SHARED_CAPACITY: u32 = 32;

pub(super) struct Pool {
    pub(super) engine: Engine,
    permits: Mutex<Permits>,
    freed: Condvar,
}

struct Permits {
    free: u32,
    /// Waking a thread is a system call even if none waits.
    waiting: u32,
}

/// Reserves enough of the pool for one evaluation, until it is dropped.
pub(super) struct PoolPermit<'a>(&'a Pool);

impl Pool {
    /// Creates a pool for `capacity` concurrent evaluations.
    ///
    /// Returns `None` if the pool cannot be created. It needs a large amount of address space,
    /// which a `ulimit` may not allow.
    pub(super) fn with_capacity(capacity: u32) -> Option<Arc<Self>> {
        let engine =
            Engine::new(deterministic_config().allocation_strategy(pooling_config(capacity)))
                .inspect_err(|error| tracing::debug!("cannot create an instance pool: {error:#}"))
                .ok()?;
        let permits = Mutex::new(Permits { free: capacity, waiting: 0 });
        Some(Arc::new(Self { engine, permits, freed: Condvar::new() }))
    }

    /// Returns the pool that all of an embedder's pipelines share, so that they cannot exhaust the
    /// address space however many there are.
    pub(super) fn shared() -> Option<Arc<Self>> {
        static SHARED: OnceLock<Option<Arc<Pool>>> = OnceLock::new();
        let cores = || u32::try_from(std::thread::available_parallelism().ok()?.get()).ok();
        SHARED.get_or_init(|| Self::with_capacity(cores()?.min(MAX_SHARED_CAPACITY))).clone()
    }

    /// Waits until the pool has room. Failing instead would make faults depend on the load.
    pub(super) fn acquire(&self) -> PoolPermit<'_> {
        let mut permits = self.permits.lock().unwrap_or_else(PoisonError::into_inner);
        permits.waiting += 1;
        let waited = self.freed.wait_while(permits, |permits| permits.free == 0);
        let mut permits = waited.unwrap_or_else(PoisonError::into_inner);
        permits.waiting -= 1;
        permits.free -= 1;
        PoolPermit(self)
    }
}

impl Drop for PoolPermit<'_> {
    fn drop(&mut self) {
        let mut permits = self.0.permits.lock().unwrap_or_else(PoisonError::into_inner);
        permits.free += 1;
        if permits.waiting > 0 {
            self.0.freed.notify_one();
        }
    }
}

/// Uses the same limits as the meter, so that a policy fails in the same way with or without a
/// pool.
fn pooling_config(capacity: u32) -> PoolingAllocationConfig {
    let mut config = PoolingAllocationConfig::new();
    config
        .total_component_instances(capacity)
        .total_core_instances(capacity * MAX_INSTANCES)
        // Spare slots let each policy keep one that already holds its memory image.
        .total_memories(capacity * (MAX_MEMORIES + 16))
        .total_tables(capacity * MAX_TABLES)
        .max_component_instance_size(MAX_INSTANCE_BYTES)
        .max_core_instance_size(MAX_INSTANCE_BYTES)
        .max_memories_per_module(MAX_MEMORIES)
        .max_tables_per_module(MAX_TABLES)
        .table_elements(MAX_TABLE_ELEMENTS)
        .linear_memory_keep_resident(256 << 10)
        .table_keep_resident(64 << 10)
        .pagemap_scan(Enabled::Auto);
    config
}
