//! The resources that a policy may use, and those that it has used.

use serde::{Deserialize, Serialize};

// A component from a Python or JavaScript toolchain has about twenty core instances.
pub(super) const MAX_INSTANCES: u32 = 48;
pub(super) const MAX_MEMORIES: u32 = 4;
pub(super) const MAX_TABLES: u32 = 8;
pub(super) const MAX_TABLE_ELEMENTS: usize = 100_000;
/// What a finding or a notice counts for in addition to its text, so that empty ones are limited.
pub(super) const OUTPUT_OVERHEAD_BYTES: usize = 64;

/// The resources that a policy may use for one event.
///
/// A policy that exceeds a limit has a fault, which is reported as a finding. To change a limit,
/// start from [`Limits::default`] and set the field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Limits {
    /// The fuel for starting the policy and evaluating the event. One instruction uses about one
    /// unit. The default is 500 million.
    pub fuel: u64,
    /// The total size of the policy's memories and tables. The default is 128 MiB.
    pub memory_bytes: usize,
    /// The number of calls to the host. A call counts once more for each 16 KiB that it copies. The
    /// default is 10,000.
    pub host_calls: usize,
    /// The size of the policy's findings, of its notices, or of its description. The default is
    /// 64 KiB.
    pub output_bytes: usize,
    /// The size of the state that the policy keeps between events. The default is 64 KiB.
    pub state_bytes: usize,
    /// The time for compiling the policy, which happens once. The default is 600 seconds.
    ///
    /// Only the `fusebox` command enforces this limit, because it compiles in a child process.
    pub compile_seconds: u64,
    /// The memory for compiling the policy. The default is 4 GiB.
    ///
    /// Only the `fusebox` command enforces this limit, because it compiles in a child process.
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

/// The resources that a policy used for one event, in the same units as [`Limits`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Cost {
    /// The fuel that the policy consumed. It is the same on every machine.
    pub fuel: u64,
    /// The total size that the policy's memories and tables reached.
    pub memory_bytes: usize,
    /// The number of calls to the host, plus one for each 16 KiB that a call copied.
    pub host_calls: usize,
}

impl Cost {
    /// Returns the larger value of each field.
    #[doc(hidden)]
    pub fn max_each(self, other: Self) -> Self {
        Self {
            fuel: self.fuel.max(other.fuel),
            memory_bytes: self.memory_bytes.max(other.memory_bytes),
            host_calls: self.host_calls.max(other.host_calls),
        }
    }
}
