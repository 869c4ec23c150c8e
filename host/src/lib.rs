//! Stops coding agents that run away, and keeps them inside their boundaries.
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

mod agents;
mod artifact;
mod audit;
mod authoring;
#[doc(hidden)]
pub mod cli;
mod config;
mod distribution;
mod engine;
pub mod event;
mod facts;
mod files;
#[cfg(any(feature = "registry", feature = "server"))]
mod http;
mod job;
mod journal;
mod report;
#[cfg(feature = "server")]
mod serve;
mod session;
mod setup;
mod supervise;
#[cfg(test)]
mod testing;

pub use config::{Config, ConfigError, Preset};
pub use event::{Action, Decision, Event, Finding};
pub use session::{Guard, Session, Tally};
