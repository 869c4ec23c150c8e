//! Stops coding agents that run away, and keeps them inside their boundaries.
//!
//! This crate is the `fusebox` command. To embed Fusebox in your own agent, prefer
//! [`fusebox_core`], which has far fewer dependencies. Use this crate if you also need signed
//! bundles or the machine's configuration.
//!
//! Every rule is a WebAssembly component. Tell a [`Session`] what your agent does, and act on each
//! [`Decision`]:
//!
//! ```
//! use fusebox::event::{Event, Outcome};
//! use fusebox::{Action, Config, Guard, Preset};
//!
//! # let cache = tempfile::tempdir()?;
//! let guard = Guard::with_cache(Config::preset(Preset::Strict)?, cache.path())?;
//! let mut session = guard.session();
//! for attempt in 1.. {
//!     let before = session.observe(Event::shell("id", "make"));
//!     let after = session.observe(Event::tool_result("id", Outcome::Failed, "no rule to make target"));
//!     if before.merge(after).action() == Some(Action::Halt) {
//!         assert_eq!(attempt, 3);
//!         break;
//!     }
//! }
//! # anyhow::Ok(())
//! ```

mod admin;
mod agents;
mod api;
mod artifact;
mod audit;
mod authoring;
#[doc(hidden)]
pub mod cli;
mod config;
mod diagnostics;
mod distribution;
mod hook;
#[cfg(any(feature = "registry", feature = "server"))]
mod http;
mod job;
mod journal;
mod loader;
mod messages;
mod progress;
mod remote;
mod replay;
mod report;
#[cfg(feature = "server")]
mod serve;
mod setup;
mod store;
mod supervise;
mod sync;
mod term;
mod trust;
mod workspace;

#[expect(deprecated, reason = "programs written for 0.1.0 use this name")]
pub use api::Tally;
pub use api::{Config, Guard, Session};
pub use fusebox_core::{
    Action, ConfigError, ConfigErrorKind, Decision, Event, Finding, Preset, UsageTotals, event,
};
