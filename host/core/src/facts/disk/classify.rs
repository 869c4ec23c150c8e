//! Decides which entries of the workspace are watched, which are only saved, and which are neither.

use std::cell::LazyCell;
use std::io;

use cap_std::fs::Dir;
use jiff::Timestamp;

use super::Disk;
use super::baselines::Baselines;
use super::checkpoints::Exclusions;
use super::ignored::IgnoreRules;
use super::snapshot::{Class, Omission, Refreshed, Snapshot};

/// A directory with more files is unlikely to be a project, and scanning it would delay every call.
pub(super) const MAX_FILES_IN_REPOSITORY: usize = 500_000;
pub(super) const MAX_FILES_ELSEWHERE: usize = 50_000;

impl Disk<'_> {
    /// Updates a snapshot. Returns `None` if there are more than `limit` files to watch.
    pub(super) fn refresh(
        &self,
        dir: &Dir,
        snapshot: &mut Snapshot,
        baselines: &Baselines,
        limit: usize,
        now: Timestamp,
    ) -> io::Result<Option<Refreshed>> {
        let mut rules = IgnoreRules::new(&self.root);
        let exclusions = LazyCell::new(|| Exclusions::new(self.settings));
        let own_directories = LazyCell::new(|| self.paths.guard_directories_in_workspace());
        let mut classify = |path: &str, is_directory: bool, is_parent_ignored: bool| {
            // Otherwise each checkpoint would save the one before it.
            if is_directory && own_directories.iter().any(|own| own == path) {
                return Ok(Class::Omitted(Omission::Excluded));
            }
            if !is_parent_ignored && !self.is_ignored(&mut rules, baselines, path, is_directory)? {
                return Ok(Class::Watched);
            }
            if !self.settings.enabled {
                return Ok(Class::Omitted(Omission::Excluded));
            }
            Ok(exclusions
                .on_disk(&self.root, path, is_directory)
                .map_or(Class::Ignored, Class::Omitted))
        };
        snapshot.refresh(dir, &mut classify, limit, now)
    }

    /// Returns whether a path, relative to the workspace, is ignored.
    ///
    /// A file that git tracks or that the session already watches is never ignored, and neither is
    /// a directory that contains one. A new ignore rule therefore cannot hide an existing file.
    pub(super) fn is_ignored(
        &self,
        rules: &mut IgnoreRules,
        baselines: &Baselines,
        path: &str,
        is_directory: bool,
    ) -> io::Result<bool> {
        // Once the list is loaded, searching it is much faster than matching the rules.
        Ok(!self.tracked.get().is_some_and(|tracked| tracked.has_file_at_or_under(path))
            && rules.matches(path, is_directory)
            && !baselines.has_file_at_or_under(path)
            && !self.tracked()?.has_file_at_or_under(path))
    }
}
