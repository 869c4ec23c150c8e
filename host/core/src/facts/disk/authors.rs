//! What a scan asks its caller about the changes that it finds.

use super::checkpoints::Changer;
use crate::event::{Author, Path};

/// Says who made the changes since the last scan.
pub(crate) trait Authors {
    /// Returns the author that policies are told. It is not called for changes that git made.
    fn author(&self, path: &Path) -> Author;

    /// Returns who made a change, for the purposes of an undo.
    fn changer(&self, path: &Path) -> Changer;

    /// If the agent was working, returns a summary of its calls. It then made any new commits.
    fn agent_work(&self) -> Option<String>;
}
