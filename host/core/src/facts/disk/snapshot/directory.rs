//! The metadata of one directory and its files.

use std::collections::BTreeSet;
use std::io;
use std::time::{Duration, SystemTime};

use cap_std::fs::{Dir, Metadata, MetadataExt};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::differences::{Attributes, EntryChange};
use crate::facts::disk::content::metadata_fingerprint;
use crate::facts::disk::lookup::Lookup;
use crate::facts::disk::mode::Mode;
use crate::facts::disk::names;

/// File times come from a clock that can lag by this much.
const CLOCK_TICK_MS: u32 = 11;
/// File times can lag by this much on a file system that stores only whole seconds.
const COARSE_CLOCK_TICK_MS: u32 = 2000;
/// A file whose time is later than the start of a scan by more than this did not change during
/// the scan. Its time comes from a clock that is wrong.
const LONGEST_SCAN_MS: i64 = 20_000;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Directory {
    pub(super) stamp: Stamp,
    pub(super) attributes: Attributes,
    pub(super) files: Vec<File>,
    /// The names of the entries that are neither watched nor saved.
    pub(super) omitted: Vec<(String, Omission)>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct File {
    pub(super) name: String,
    pub(super) stamp: Stamp,
    pub(super) attributes: Attributes,
}

/// The reason why an entry is not in the snapshot.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::facts::disk) enum Omission {
    /// Dependencies, build output or a cache.
    Generated,
    /// The directory of a version control system.
    Repository,
    /// Another worktree, which has a snapshot of its own.
    Worktree,
    /// The configuration excludes the entry, or it holds Fusebox's own state.
    Excluded,
    TooManyFiles,
    Unreadable,
}

/// A hash of a file's metadata. It differs after any change, because no program can set a file's
/// change time. It is `None` if the file changed so recently that another change could get the
/// same time.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Stamp(Option<u64>);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum DirectoryState {
    Unchanged,
    /// Entries may have been added.
    Changed,
    Unreadable,
    Removed,
}

impl Directory {
    /// Updates the stamps, and adds the known entries that may have changed to `changes`.
    pub(super) fn examine(
        &mut self,
        root: &Dir,
        path: &str,
        now: Timestamp,
        changes: &mut Vec<(String, EntryChange)>,
    ) -> io::Result<DirectoryState> {
        let open = || {
            let path = names::decode(path);
            let metadata = root.symlink_metadata(&path)?;
            if !metadata.is_dir() {
                return Err(io::ErrorKind::NotADirectory.into());
            }
            Ok((root.open_dir(&path)?, metadata))
        };
        let (dir, metadata) = match Lookup::from_result(open(), path)? {
            Lookup::Found(opened) => opened,
            Lookup::Absent => return Ok(DirectoryState::Removed),
            Lookup::Unreadable => return Ok(DirectoryState::Unreadable),
        };
        let (mut removed, mut is_readable) = (BTreeSet::new(), true);
        for File { name, stamp, attributes } in &mut self.files {
            let before = Some(*attributes);
            match Lookup::from_result(dir.symlink_metadata(names::decode(name)), path)? {
                Lookup::Found(metadata) if !metadata.is_dir() => {
                    attributes.mode = Mode::of(&metadata);
                    if stamp.update(Stamp::new(&metadata, now)) {
                        changes
                            .push((join(path, name), EntryChange::new(before, Some(*attributes))));
                    }
                }
                Lookup::Found(_) | Lookup::Absent => {
                    changes.push((join(path, name), EntryChange::new(before, None)));
                    removed.insert(name.clone());
                }
                Lookup::Unreadable => is_readable = false,
            }
        }
        self.files.retain(|file| !removed.contains(&file.name));

        let before = self.attributes;
        self.attributes.mode = Mode::of(&metadata);
        if self.attributes.mode != before.mode && !path.is_empty() {
            changes.push((path.to_owned(), EntryChange::new(Some(before), Some(self.attributes))));
        }
        Ok(if !is_readable {
            DirectoryState::Unreadable
        } else if self.stamp.update(Stamp::new(&metadata, now)) {
            DirectoryState::Changed
        } else {
            DirectoryState::Unchanged
        })
    }
}

impl Stamp {
    pub(super) fn new(metadata: &Metadata, now: Timestamp) -> Self {
        let changed_ms =
            metadata.ctime().saturating_mul(1000).saturating_add(metadata.ctime_nsec() / 1_000_000);
        let tick_ms = if metadata.ctime_nsec() == 0 { COARSE_CLOCK_TICK_MS } else { CLOCK_TICK_MS };
        let age_ms = now.as_millisecond().saturating_sub(changed_ms);
        let is_recent = (-LONGEST_SCAN_MS..=tick_ms.into()).contains(&age_ms);
        Self((!is_recent).then(|| metadata_fingerprint(metadata).0))
    }

    /// Stores the new value, and returns whether there may have been a change.
    fn update(&mut self, new: Self) -> bool {
        std::mem::replace(self, new).0.is_none_or(|old| Some(old) != new.0)
    }
}

pub(super) fn join(directory: &str, name: &str) -> String {
    if directory.is_empty() { name.to_owned() } else { [directory, name].join("/") }
}

/// Returns `false` if the file system does not record when a file was created.
pub(in crate::facts::disk) fn was_created_before(root: &Dir, path: &str, time: SystemTime) -> bool {
    let created = root.symlink_metadata(names::decode(path)).and_then(|file| file.created());
    let age = created.ok().and_then(|created| time.duration_since(created.into_std()).ok());
    age.is_some_and(|age| age > Duration::from_millis(CLOCK_TICK_MS.into()))
}
