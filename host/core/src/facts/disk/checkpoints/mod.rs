//! Saves the files that git could not give back, and restores them.
//!
//! Each scan saves the files that changed, and appends their old and new versions to the session's
//! log. A checkpoint is the state before one entry of that log. A file that is not listed in the
//! session's `Versions` still has the content of the commit that the session started on.

mod commits;
mod diff;
mod history;
mod log;
mod lost_work;
mod plan;
mod recorder;
mod restore;
mod retention;
mod saver;
mod settings;
mod state;
mod turn_changes;
mod version;
mod words;

pub use commits::MovedHead;
pub use history::{ChangedFile, Checkpoint, History, ReturnPoint};
pub use log::CheckpointKind;
pub(crate) use log::{Changer, Method};
pub(super) use lost_work::lost_files;
pub use plan::{Obstacle, Plan, Step};
pub(super) use recorder::{Attribution, Recorded, Recorder};
pub use retention::remove_session;
pub use settings::CheckpointSettings;
pub(super) use settings::Exclusions;
pub use state::CheckpointState;
pub(crate) use state::Turn;
pub(super) use turn_changes::{TurnChange, TurnChanges};
pub(super) use version::Versions;

pub use super::objects::Location;
