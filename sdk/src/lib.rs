//! The Rust SDK for writing Fusebox policies.
//!
//! A policy is a type that implements [`Policy`] and is exported with [`export_policy!`]. Its
//! fields are its settings. It receives each event of an agent's session, together with the state
//! that it saved after the previous event, and returns a list of findings.
//!
//! ```
#![doc = include_str!("../examples/failure_streak.rs")]
//! # fn main() {}
//! ```
//!
//! Use the [`testing`] module to test a policy natively with `cargo test`.

mod bindings;
mod event;
mod export;
mod facts;
mod finding;
mod globs;
pub mod ledger;
mod limit;
mod notice;
mod output;
mod pending_restores;
mod policy;
mod recent_map;
#[cfg(not(target_arch = "wasm32"))]
pub mod testing;
mod wildcard;
mod workspace;

pub use bindings::fusebox::policy::events::{
    Access, Call, Change, ChangeKind, Check, CodeChange, Command, Compaction, Connection, Context,
    Edit, FileEffect, Fingerprint, Finish, Goal, Label, LostFile, LostWork, Opaque, Outcome, Path,
    PlanStep, Prompt, Reply, RunnerDetection, SecretUse, Session, StepStatus, TestChange, Tokens,
    ToolResult, Usage, Verification,
};
pub use event::{Event, Kind};
pub use facts::{
    Author, CallTag, CommandTag, FileTag, OriginalTests, Runner, SecretPlace, Zone, fingerprint,
};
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

/// This allocator starts in the memory that the linker reserved. The standard allocator grows the
/// memory first, which costs two system calls on every event.
#[cfg(target_arch = "wasm32")]
#[global_allocator]
static ALLOCATOR: dlmalloc::GlobalDlmalloc = dlmalloc::GlobalDlmalloc;

/// Writes a line to the policy's log. The log is for the policy's author, and the agent never sees
/// it.
pub fn log(line: &str) {
    if cfg!(target_arch = "wasm32") {
        bindings::fusebox::policy::log::write(line);
    } else {
        eprintln!("{line}");
    }
}

/// Ends the evaluation with a fault, which the host reports with this message.
///
/// # Panics
///
/// Always panics.
#[expect(clippy::panic, reason = "a native test shows the message of a panic")]
pub fn fail(message: &str) -> ! {
    if cfg!(target_arch = "wasm32") {
        log(message);
        std::process::abort();
    }
    panic!("{message}")
}

/// Items that [`export_policy!`] needs. They are not part of the public API.
#[doc(hidden)]
pub mod __private {
    pub use crate::bindings::{export_component, exports};
    pub use crate::export::{Exported, Package};
}
