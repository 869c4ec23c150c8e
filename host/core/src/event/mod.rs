//! The events of a session, and the decisions that policies make about them.
//!
//! An event is written as one line of JSON. `docs/events.md` describes the format.
//!
//! A field that is documented as a *fact* can be left out, because Fusebox computes it before the
//! policies see the event.
//!
//! Most structs are `#[non_exhaustive]`, so that they can gain fields. To build one, call its
//! constructor or start from its `Default` value, and then set the fields that you need.

mod change;
mod check;
mod command;
mod connection;
mod context;
mod decision;
mod effects;
mod encoding;
mod envelope;
mod file;
mod fingerprint;
mod git;
mod kind;
mod lost_work;
mod path;
mod session;
mod tool;
mod usage;
mod verification;

pub use change::{Author, Change, ChangeKind};
pub use check::{Check, CodeChange, Runner};
pub use command::{Command, CommandTag};
pub use connection::Connection;
pub use context::SessionContext;
pub use decision::{Action, Decision, FaultKind, Finding, Notice};
pub use effects::{Effects, Opaque, SecretPlace, SecretUse};
#[doc(hidden)]
pub use encoding::is_default;
pub use envelope::Event;
pub use file::{Access, Edit, FileEffect, FileTag};
pub use fingerprint::Fingerprint;
pub(crate) use git::{Discarded, GitDetails, Push, Staging};
pub use kind::Kind;
pub use lost_work::{LostFile, LostWork};
pub use path::{Path, Zone};
pub use session::{
    Compaction, FilesChanged, FinishAttempt, Goal, ModelReply, Plan, PlanStep, Prompt, SessionEnd,
    SessionStart, StepStatus,
};
pub use tool::{CallFacts, CallTag, Outcome, ResultTag, ToolCall, ToolResult};
pub use usage::{Tokens, Usage};
pub use verification::{OriginalTests, RunnerDetection, TestChange, Verification};
