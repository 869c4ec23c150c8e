//! Instances that are reset instead of mapped anew, for processes that evaluate often.

use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError};

use wasmtime::{Enabled, Engine, PoolingAllocationConfig};

use super::compiler::deterministic_config;
use super::limits::{MAX_INSTANCES, MAX_MEMORIES, MAX_TABLE_ELEMENTS, MAX_TABLES};

/// An interpreter's instance is far over wasmtime's default. Nothing is reserved for this.
const MAX_INSTANCE_BYTES: usize = 256 << 20;
const MAX_SHARED_CAPACITY: u32 = 32;

pub(super) struct Pool {
    pub(super) engine: Engine,
    free_permits: Mutex<u32>,
    freed: Condvar,
}

/// The right to one evaluation's instances.
pub(super) struct PoolPermit<'a>(&'a Pool);

impl Pool {
    /// A pool takes much address space, which a `ulimit` may refuse.
    pub(super) fn with_capacity(capacity: u32) -> Option<Arc<Self>> {
        let engine =
            Engine::new(deterministic_config().allocation_strategy(slots(capacity))).ok()?;
        Some(Arc::new(Self { engine, free_permits: Mutex::new(capacity), freed: Condvar::new() }))
    }

    /// One for all of an embedder's guards, so that no number of them exhausts the address space.
    pub(super) fn shared() -> Option<Arc<Self>> {
        static SHARED: OnceLock<Option<Arc<Pool>>> = OnceLock::new();
        let cores = || u32::try_from(std::thread::available_parallelism().ok()?.get()).ok();
        SHARED.get_or_init(|| Self::with_capacity(cores()?.min(MAX_SHARED_CAPACITY))).clone()
    }

    /// Waits, because a full pool would be a fault that depends on the load.
    pub(super) fn acquire(&self) -> PoolPermit<'_> {
        let free = self.free_permits.lock().unwrap_or_else(PoisonError::into_inner);
        *self.freed.wait_while(free, |free| *free == 0).unwrap_or_else(PoisonError::into_inner) -=
            1;
        PoolPermit(self)
    }
}

impl Drop for PoolPermit<'_> {
    fn drop(&mut self) {
        *self.0.free_permits.lock().unwrap_or_else(PoisonError::into_inner) += 1;
        self.0.freed.notify_one();
    }
}

/// The pool's limits are the meter's, so that a policy fails alike with and without it.
fn slots(capacity: u32) -> PoolingAllocationConfig {
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(capacity)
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
    pool
}
