//! The limits that bound the time and memory that one command can use.

pub(super) const MAX_SCRIPT_BYTES: usize = 1 << 20;
/// The maximum nesting of scripts, wrappers and functions.
pub(super) const MAX_DEPTH: u32 = 16;
pub(super) const MAX_STEPS: u32 = 10_000;
/// The total size of the words that expansion produces.
pub(super) const MAX_EXPANDED_BYTES: usize = 8 << 20;
/// The number of files that a call can write or delete. Policies do more work for these.
pub(in crate::facts) const MAX_FILES: usize = 2000;
pub(super) const MAX_FILES_WITH_READS: usize = 5000;
/// The parser can use 1.5 MiB of stack before it stops, and walking its tree uses more.
pub(super) const STACK_BYTES: usize = 4 << 20;
/// The size in bytes of one detail in a command's context. A digest replaces the excess.
pub(super) const MAX_DETAIL: usize = 120;
/// The number of scripts and recipes that one call is followed into.
pub(super) const MAX_FOLLOWED_SCRIPTS: u32 = 16;
