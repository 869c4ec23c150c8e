//! What happens in a session, and what is decided about it. Plain types.
//!
//! An event is written as one line of JSON; `docs/events.md` describes the format. Fields that are
//! documented as *facts* may be left out, and the host works them out.

mod check;
mod decision;
mod effects;
mod encoding;
mod envelope;
mod fingerprint;
mod kind;
mod session;
mod tool;
mod usage;

pub use check::{Check, CodeChange, Runner};
pub use decision::{Action, Decision, FaultKind, Finding};
pub use effects::{
    Access, Author, Change, ChangeKind, Command, CommandTag, Connection, Edit, Effects, FileEffect,
    FileTag, Opaque, Path, Zone,
};
#[doc(hidden)]
pub use encoding::is_default;
pub use envelope::Event;
pub use fingerprint::Fingerprint;
pub use kind::Kind;
pub use session::{
    Compaction, FilesChanged, FinishAttempt, Goal, ModelReply, Plan, PlanStep, Prompt, SessionEnd,
    SessionStart, StepStatus,
};
pub use tool::{CallFacts, CallTag, Outcome, ToolCall, ToolResult};
pub use usage::{Tokens, Usage};
