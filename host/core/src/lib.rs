//! The core of Fusebox, for embedding in your own agent.
//!
//! Fusebox stops coding agents that run away and keeps them inside their boundaries. Every rule is
//! a sandboxed WebAssembly component, called a policy. This crate loads policies, works out what
//! each tool call would do, and merges the policies' findings into one [`Decision`]. It has no
//! command line, network or database code.
//!
//! Load a [`Pipeline`] once, start a [`Session`] for each conversation, and pass it an [`Event`]
//! for everything that your agent does:
//!
//! ```
//! use fusebox_core::event::{Event, Outcome};
//! use fusebox_core::{Pipeline, Preset, Session, Settings};
//!
//! # let cache = std::env::temp_dir();
//! # let cache = tempfile::tempdir_in(cache)?;
//! let pipeline = Pipeline::builder(Settings::preset(Preset::Strict)?).cache(&cache).build()?;
//! let mut session = Session::new(pipeline);
//! for _ in 0..3 {
//!     assert!(session.halt().is_none());
//!     session.observe(Event::shell("id", "make"))?;
//!     session.observe(Event::tool_result("id", Outcome::Failed, "no rule to make target"))?;
//! }
//! assert!(session.halt().is_some());
//! # anyhow::Ok(())
//! ```
//!
//! The example `agent_loop` also handles approvals, and saves and restores a session.
//!
//! # Blocking
//!
//! Loading a pipeline compiles its policies, and [`Session::observe`] runs them and may scan the
//! workspace. Both block the calling thread. In an async program, move the session into a blocking
//! task, such as Tokio's `spawn_blocking`. A session is `Send` and `'static` for this purpose.
//!
//! # Stability
//!
//! Everything in this documentation keeps working in later releases. Items that it hides are
//! public only for the `fusebox` crate, and can change in any release.

#[doc(hidden)]
pub mod engine;
pub mod event;
#[doc(hidden)]
pub mod facts;
#[doc(hidden)]
pub mod feedback;
#[doc(hidden)]
pub mod files;
#[doc(hidden)]
pub mod ledger;
#[doc(hidden)]
pub mod pipeline;
#[doc(hidden)]
pub mod queue;
mod session;
#[doc(hidden)]
pub mod settings;
#[cfg(test)]
mod testing;
#[doc(hidden)]
pub mod text;

#[doc(inline)]
pub use engine::{Cost, Grants, Limits, Mode, PolicySpec, Verdict, Wasm};
pub use event::{Action, Decision, Event, Finding};
#[doc(inline)]
pub use pipeline::{
    ApprovalRequest, Evaluation, Halt, HaltCause, Pipeline, PipelineBuilder, PipelineError,
    Processed, UsageTotals,
};
pub use session::{RestoreError, Session, SessionBuilder};
#[doc(inline)]
pub use settings::{ConfigError, ConfigErrorKind, HaltEnds, Preset, Settings};
