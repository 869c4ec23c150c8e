//! Write a Fusebox policy: one trait and one macro.
//!
//! A policy's fields are its settings. It sees each event of an agent's session together with the
//! state that it left last time, and returns what it objects to.
//!
//! ```
#![doc = include_str!("../examples/failure_streak.rs")]
//! # fn main() {}
//! ```
//!
//! Test it natively with the builders in [`testing`].

mod bindings;
mod event;
mod export;
mod facts;
mod finding;
mod globs;
mod limit;
mod output;
mod pending_restores;
mod policy;
mod recent_map;
#[cfg(not(target_arch = "wasm32"))]
pub mod testing;
mod wildcard;
mod workspace;

pub use bindings::fusebox::policy::events::{
    Access, Call, Change, ChangeKind, Check, CodeChange, Command, Compaction, Connection, Edit,
    FileEffect, Fingerprint, Finish, Goal, Opaque, Outcome, Path, PlanStep, Prompt, Reply, Session,
    StepStatus, Tokens, ToolResult, Usage,
};
pub use event::{Event, Kind};
pub use facts::{Author, CallTag, CommandTag, FileTag, Runner, Zone, fingerprint};
pub use finding::{Action, Finding, Rule};
pub use globs::Globs;
pub use limit::Limit;
pub use output::limit_findings;
pub use pending_restores::PendingRestores;
pub use policy::{Capability, Policy, SettingsError};
pub use recent_map::RecentMap;
pub use wildcard::{Wildcards, matches_wildcard};
pub use workspace::ReadError;

/// The former name of [`PendingRestores`].
#[deprecated(note = "renamed to `PendingRestores`")]
pub type Unrestored = PendingRestores;

/// The former name of [`RecentMap`].
#[deprecated(note = "renamed to `RecentMap`")]
pub type Recent<T, const N: usize> = RecentMap<T, N>;

/// Unlike the standard library's, it starts in the memory that the linker set aside. Growing the
/// memory would take two system calls on every event.
#[cfg(target_arch = "wasm32")]
#[global_allocator]
static ALLOCATOR: dlmalloc::GlobalDlmalloc = dlmalloc::GlobalDlmalloc;

/// Records a line for the policy's author. It never reaches the agent.
pub fn log(line: &str) {
    if cfg!(target_arch = "wasm32") {
        bindings::fusebox::policy::log::write(line);
    } else {
        eprintln!("{line}");
    }
}

/// What [`export_policy!`] expands to. Not part of the API.
#[doc(hidden)]
pub mod __private {
    pub use crate::bindings::{export_component, exports};
    pub use crate::export::{Exported, Package};
}
