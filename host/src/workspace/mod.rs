//! Sessions whose workspace is on this machine, and the programs that the host runs there.

pub(crate) mod alerts;
mod check;
mod checkpoints;
mod disk;
mod identity;
mod organization;
mod paths;
mod session;
mod verification;
mod worktree;

pub(crate) use check::CheckRun;
pub(crate) use checkpoints::{histories, return_point};
pub(crate) use disk::{LONGEST_CALL, SessionDisk};
pub(crate) use identity::{account, identify};
pub(crate) use organization::apply_organization;
pub(crate) use paths::local_paths;
pub(crate) use session::LocalSession;
pub(crate) use verification::PendingVerification;
pub(crate) use worktree::active_root;
