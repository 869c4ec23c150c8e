//! Finds the files that may have changed, without reading any of them.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use cap_std::fs::{Dir, Metadata, MetadataExt};
use jiff::Timestamp;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::content::metadata_fingerprint;
use super::lookup::Lookup;
use super::names;
use super::store::{Stored, decode_body};
use crate::event::Fingerprint;

/// For fewer files than this, starting threads takes longer than the scan.
const FILES_FOR_THREADS: usize = 2000;
/// File times come from a clock that can lag by this much.
pub(super) const CLOCK_TICK_MS: u32 = 11;
/// File times can lag by this much on a file system that stores only whole seconds.
const COARSE_CLOCK_TICK_MS: u32 = 2000;

/// Takes a path and whether it is a directory, and returns whether it is ignored.
type IsIgnored<'a> = dyn FnMut(&str, bool) -> io::Result<bool> + 'a;

/// The metadata of every watched file. Paths are relative to the workspace.
#[derive(Serialize, Deserialize)]
pub(super) struct Snapshot {
    directories: BTreeMap<String, Directory>,
    /// The directories that could not be read, each with the fingerprint of its own metadata if
    /// that could be read. Their files keep their stamps until they can be examined again.
    unreadable: BTreeMap<String, Option<Fingerprint>>,
}

#[derive(Default, Serialize, Deserialize)]
struct Directory {
    stamp: Stamp,
    files: Vec<(String, Stamp)>,
}

/// A hash of a file's metadata. It differs after any change, because no program can set a file's
/// change time. It is `None` if the file changed so recently that another change could get the
/// same time.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Stamp(Option<u64>);

/// The differences between a snapshot and the disk.
#[derive(Default)]
pub(super) struct Differences {
    pub(super) files: BTreeMap<String, Difference>,
    /// The directories that have become unreadable, or that have changed while unreadable.
    pub(super) unreadable: Vec<String>,
    /// Whether the snapshot must be saved.
    pub(super) is_stale: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Difference {
    Added,
    /// The file's content may have changed.
    Touched,
    Removed,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum DirectoryState {
    Unchanged,
    /// Entries may have been added.
    Changed,
    Unreadable,
    Removed,
}

impl Default for Snapshot {
    fn default() -> Self {
        let directories = BTreeMap::from([(String::new(), Directory::default())]);
        Self { directories, unreadable: BTreeMap::new() }
    }
}

impl Stored for Snapshot {
    const NAME: &str = "snapshot";

    fn migrate(body: &[u8]) -> Option<Self> {
        let directories: BTreeMap<_, _> = decode_body(body)?;
        directories.contains_key("").then(|| Self { directories, unreadable: BTreeMap::new() })
    }
}

impl Snapshot {
    pub(super) fn files(&self) -> impl Iterator<Item = String> {
        self.directories.iter().flat_map(|(path, directory)| directory.paths(path))
    }

    /// Makes the next refresh search for a file that may have been ignored until now.
    pub(super) fn expect_file(&mut self, path: &str) {
        for parent in parents(path) {
            if let Some(directory) = self.directories.get_mut(parent) {
                directory.stamp = Stamp(None);
            }
        }
    }

    /// Updates the snapshot from the disk. Returns `None` if there are more than `limit` files.
    pub(super) fn refresh(
        &mut self,
        root: &Dir,
        is_ignored: &mut IsIgnored,
        limit: usize,
    ) -> io::Result<Option<Differences>> {
        let now = Timestamp::now();
        let mut count: usize =
            self.directories.values().map(|directory| directory.files.len()).sum();
        let examine = |(path, directory): (&String, &mut Directory)| {
            let mut files = Vec::new();
            match directory.examine(root, path, now, &mut files) {
                Ok(DirectoryState::Unchanged) if files.is_empty() => None,
                state => Some(state.map(|state| (path.clone(), state, files))),
            }
        };
        let examined: io::Result<Vec<_>> = if count < FILES_FOR_THREADS {
            self.directories.iter_mut().filter_map(examine).collect()
        } else {
            self.directories.par_iter_mut().filter_map(examine).collect()
        };

        let (mut found, mut unreadable) = (Differences::default(), BTreeSet::new());
        let mut to_list: BTreeSet<_> = self.unreadable.keys().cloned().collect();
        let mut removed = Vec::new();
        for (path, state, files) in examined? {
            found.is_stale |= state != DirectoryState::Unreadable;
            found.files.extend(files);
            match state {
                DirectoryState::Unchanged => {}
                DirectoryState::Changed => drop(to_list.insert(path)),
                DirectoryState::Unreadable => drop(unreadable.insert(path)),
                DirectoryState::Removed => removed.push(path),
            }
        }
        for path in removed {
            self.remove_tree(&path, &mut found);
        }
        while let Some(path) = to_list.pop_last() {
            let Some(entries) = self.new_entries(root, &path, is_ignored)? else {
                unreadable.insert(path);
                continue;
            };
            count += entries.len();
            if count > limit {
                return Ok(None);
            }
            for (name, metadata) in entries {
                let (child, stamp) = (join(&path, &name), Stamp::new(&metadata, now));
                found.is_stale = true;
                if metadata.is_dir() {
                    self.directories.insert(child.clone(), Directory { stamp, files: Vec::new() });
                    to_list.insert(child);
                } else if let Some(directory) = self.directories.get_mut(&path) {
                    directory.files.push((name, stamp));
                    found.files.insert(child, Difference::Added);
                }
            }
        }
        found.is_stale |= !found.files.is_empty();
        self.set_unreadable(root, &unreadable, &mut found);
        Ok(Some(found))
    }

    /// Removes a directory and everything under it. If a symlink has replaced the directory, the
    /// paths under it may still resolve, but they are no longer the same files.
    fn remove_tree(&mut self, path: &str, found: &mut Differences) {
        // `0` is the character after `/`.
        let inside = self.directories.range(format!("{path}/")..format!("{path}0"));
        let paths: Vec<_> = inside.map(|(path, _)| path.clone()).chain([path.to_owned()]).collect();
        for path in paths {
            if let Some(directory) = self.directories.remove(&path) {
                found.files.extend(directory.paths(&path).map(|file| (file, Difference::Removed)));
            }
        }
    }

    /// Lists the entries of a directory that are neither known nor ignored. Returns `None` if the
    /// directory is unreadable.
    fn new_entries(
        &self,
        root: &Dir,
        path: &str,
        is_ignored: &mut IsIgnored,
    ) -> io::Result<Option<Vec<(String, Metadata)>>> {
        let mut new = Vec::new();
        let Some(directory) = self.directories.get(path) else { return Ok(Some(new)) };
        let known: BTreeSet<_> = directory.files.iter().map(|(name, _)| name).collect();
        let listing = root.read_dir(names::decode(path)).and_then(Iterator::collect);
        let entries: Vec<cap_std::fs::DirEntry> = match Lookup::from_result(listing, path)? {
            Lookup::Found(entries) => entries,
            Lookup::Absent => return Ok(Some(new)),
            Lookup::Unreadable => return Ok(None),
        };
        for entry in entries {
            let name = names::encode(entry.file_name().as_encoded_bytes());
            let child = join(path, &name);
            if known.contains(&name) || self.directories.contains_key(&child) {
                continue;
            }
            let metadata = match Lookup::from_result(entry.metadata(), &child)? {
                Lookup::Found(metadata) => metadata,
                Lookup::Absent => continue,
                Lookup::Unreadable => return Ok(None),
            };
            let has_content = metadata.is_dir() || metadata.is_file() || metadata.is_symlink();
            if has_content && !is_ignored(&child, metadata.is_dir())? {
                new.push((name, metadata));
            }
        }
        Ok(Some(new))
    }

    fn set_unreadable(&mut self, root: &Dir, paths: &BTreeSet<String>, found: &mut Differences) {
        let mut unreadable = BTreeMap::new();
        for path in paths.iter().filter(|path| self.directories.contains_key(*path)) {
            let metadata = root.symlink_metadata(names::decode(path));
            let fingerprint = metadata.as_ref().ok().map(metadata_fingerprint);
            let is_outermost = parents(path).all(|parent| !paths.contains(parent));
            if is_outermost && self.unreadable.get(path) != Some(&fingerprint) {
                found.unreadable.push(path.clone());
            }
            unreadable.insert(path.clone(), fingerprint);
        }
        found.is_stale |= unreadable != self.unreadable;
        self.unreadable = unreadable;
    }
}

impl Directory {
    /// Updates the stamps, and adds the known files that may have changed to `differences`.
    fn examine(
        &mut self,
        root: &Dir,
        path: &str,
        now: Timestamp,
        differences: &mut Vec<(String, Difference)>,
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
        for (name, stamp) in &mut self.files {
            match Lookup::from_result(dir.symlink_metadata(names::decode(name)), path)? {
                Lookup::Found(metadata) if !metadata.is_dir() => {
                    if stamp.update(Stamp::new(&metadata, now)) {
                        differences.push((join(path, name), Difference::Touched));
                    }
                }
                Lookup::Found(_) | Lookup::Absent => {
                    differences.push((join(path, name), Difference::Removed));
                    removed.insert(name.clone());
                }
                Lookup::Unreadable => is_readable = false,
            }
        }
        self.files.retain(|(name, _)| !removed.contains(name));
        Ok(if !is_readable {
            DirectoryState::Unreadable
        } else if self.stamp.update(Stamp::new(&metadata, now)) {
            DirectoryState::Changed
        } else {
            DirectoryState::Unchanged
        })
    }

    fn paths(&self, path: &str) -> impl Iterator<Item = String> {
        self.files.iter().map(move |(name, _)| join(path, name))
    }
}

impl Stamp {
    fn new(metadata: &Metadata, now: Timestamp) -> Self {
        let changed_ms =
            metadata.ctime().saturating_mul(1000).saturating_add(metadata.ctime_nsec() / 1_000_000);
        let tick_ms = if metadata.ctime_nsec() == 0 { COARSE_CLOCK_TICK_MS } else { CLOCK_TICK_MS };
        let is_stable = now.as_millisecond().abs_diff(changed_ms) > tick_ms.into();
        Self(is_stable.then(|| metadata_fingerprint(metadata).0))
    }

    /// Stores the new value, and returns whether there may have been a change.
    fn update(&mut self, new: Self) -> bool {
        std::mem::replace(self, new).0.is_none_or(|old| Some(old) != new.0)
    }
}

/// Returns the directories that contain `path`, from the nearest one up to the workspace.
fn parents(path: &str) -> impl Iterator<Item = &str> {
    std::path::Path::new(path).ancestors().skip(1).filter_map(std::path::Path::to_str)
}

fn join(directory: &str, name: &str) -> String {
    if directory.is_empty() { name.to_owned() } else { format!("{directory}/{name}") }
}
