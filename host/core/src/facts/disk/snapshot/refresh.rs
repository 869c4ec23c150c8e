//! Updates a snapshot from the disk.

use std::collections::{BTreeMap, BTreeSet};
use std::{io, mem};

use cap_std::fs::{Dir, DirEntry};
use jiff::Timestamp;
use rayon::prelude::*;

use super::differences::{Attributes, EntryChange, Refreshed};
use super::directory::{Directory, DirectoryState, File, Omission, Stamp, join};
use super::tree::Snapshot;
use crate::facts::disk::content::metadata_fingerprint;
use crate::facts::disk::lookup::Lookup;
use crate::facts::disk::mode::Mode;
use crate::facts::disk::names;
use crate::facts::disk::subtree::{at_or_under, parents};

/// For fewer files than this, starting threads takes longer than the scan.
const FILES_FOR_THREADS: usize = 2000;
/// Every scan examines every entry, so these limit the ignored ones: in all, and in one directory.
const MAX_IGNORED: usize = 20_000;
const MAX_IGNORED_IN_TREE: usize = 10_000;

/// How an entry is treated.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::facts::disk) enum Class {
    /// Its changes are saved, and reported to policies.
    Watched,
    /// Its changes are only saved.
    Ignored,
    Omitted(Omission),
}

/// Takes a path, whether it is a directory, and whether its parent is ignored.
type Classify<'a> = dyn FnMut(&str, bool, bool) -> io::Result<Class> + 'a;

/// The working state of one refresh.
struct Refresh<'a, 'c> {
    snapshot: &'a mut Snapshot,
    root: &'a Dir,
    classify: &'a mut Classify<'c>,
    now: Timestamp,
    found: Refreshed,
    to_list: BTreeMap<String, Origin>,
    watched: usize,
    ignored: usize,
}

/// Why a directory is listed.
#[derive(Clone, Copy, Default)]
struct Origin {
    /// Whether its entries are already counted among the ignored ones.
    is_counted: bool,
    is_discovered: bool,
}

impl Snapshot {
    /// Updates the snapshot. Returns `None` if there are more than `limit` watched files.
    ///
    /// `now` must be earlier than anything else that the caller learns about the files.
    pub(in crate::facts::disk) fn refresh(
        &mut self,
        root: &Dir,
        classify: &mut Classify,
        limit: usize,
        now: Timestamp,
    ) -> io::Result<Option<Refreshed>> {
        let files = self.directories.values().flat_map(|directory| &directory.files);
        let ignored = files.clone().filter(|file| file.attributes.is_ignored).count();
        let watched = files.count() - ignored;
        let was_unreadable = Origin { is_discovered: true, ..Origin::default() };
        let to_list = self.unreadable.keys().map(|path| (path.clone(), was_unreadable)).collect();
        let found = Refreshed::default();
        let mut refresh =
            Refresh { snapshot: self, root, classify, now, found, to_list, watched, ignored };

        let mut unreadable = refresh.examine_known()?;
        while let Some((path, origin)) = refresh.to_list.pop_last() {
            if !refresh.list(&path, origin)? {
                unreadable.insert(path);
            }
            if refresh.watched > limit {
                return Ok(None);
            }
        }
        refresh.set_unreadable(&unreadable);
        refresh.found.is_stale |= !refresh.found.entries.is_empty();
        Ok(Some(refresh.found))
    }
}

impl Refresh<'_, '_> {
    /// Examines the entries that are in the snapshot, and returns the unreadable directories.
    fn examine_known(&mut self) -> io::Result<BTreeSet<String>> {
        let (root, now) = (self.root, self.now);
        let examine = |(path, directory): (&String, &mut Directory)| {
            let mut changes = Vec::new();
            match directory.examine(root, path, now, &mut changes) {
                Ok(DirectoryState::Unchanged) if changes.is_empty() => None,
                state => Some(state.map(|state| (path.clone(), state, changes))),
            }
        };
        let examined: io::Result<Vec<_>> = if self.watched + self.ignored < FILES_FOR_THREADS {
            self.snapshot.directories.iter_mut().filter_map(examine).collect()
        } else {
            self.snapshot.directories.par_iter_mut().filter_map(examine).collect()
        };

        let (mut unreadable, mut removed) = (BTreeSet::new(), Vec::new());
        for (path, state, changes) in examined? {
            self.found.is_stale |= state != DirectoryState::Unreadable;
            self.found.entries.extend(changes);
            match state {
                DirectoryState::Unchanged => {}
                DirectoryState::Changed => drop(self.to_list.entry(path).or_default()),
                DirectoryState::Unreadable => drop(unreadable.insert(path)),
                DirectoryState::Removed => removed.push(path),
            }
        }
        for path in removed {
            self.remove_tree(&path);
        }
        Ok(unreadable)
    }

    /// Removes a directory and everything under it. If a symlink has replaced the directory, the
    /// paths under it may still resolve, but they are no longer the same files.
    fn remove_tree(&mut self, top: &str) {
        let directories = &mut self.snapshot.directories;
        let paths: Vec<_> = at_or_under(directories, top).map(|(path, _)| path.clone()).collect();
        for (path, directory) in paths.iter().filter_map(|path| directories.remove_entry(path)) {
            let files =
                directory.files.iter().map(|file| (join(&path, &file.name), file.attributes));
            let entries = files.chain([(path.clone(), directory.attributes)]);
            let removals =
                entries.map(|(path, before)| (path, EntryChange::new(Some(before), None)));
            self.found.entries.extend(removals);
        }
    }

    /// Adds the new entries of a directory. Returns `false` if it is unreadable.
    fn list(&mut self, path: &str, origin: Origin) -> io::Result<bool> {
        let entries = match self.read_directory(path)? {
            Lookup::Found(entries) => entries,
            Lookup::Absent => return Ok(true),
            Lookup::Unreadable => return Ok(false),
        };
        let Some((path, mut directory)) = self.snapshot.directories.remove_entry(path) else {
            return Ok(true);
        };
        let is_readable = self.add_entries(&path, &mut directory, entries, origin);
        self.snapshot.directories.insert(path, directory);
        is_readable
    }

    fn add_entries(
        &mut self,
        path: &str,
        directory: &mut Directory,
        entries: Vec<(String, DirEntry)>,
        origin: Origin,
    ) -> io::Result<bool> {
        let known = self.watch_unignored(path, directory, &entries)?;
        let was_omitted: BTreeMap<_, _> = mem::take(&mut directory.omitted).into_iter().collect();
        let mut is_readable = true;
        for (name, entry) in entries.into_iter().filter(|(name, _)| !known.contains(name)) {
            let child = join(path, &name);
            let metadata = match Lookup::from_result(entry.metadata(), &child)? {
                Lookup::Found(found) if found.is_dir() || found.is_file() || found.is_symlink() => {
                    found
                }
                Lookup::Found(_) | Lookup::Absent => continue,
                Lookup::Unreadable => {
                    is_readable = false;
                    continue;
                }
            };
            let mut class =
                (self.classify)(&child, metadata.is_dir(), directory.attributes.is_ignored)?;
            // Counting a large directory again at every change to its parent would be slow.
            let was_too_large = was_omitted.get(&name) == Some(&Omission::TooManyFiles);
            if class == Class::Ignored
                && !origin.is_counted
                && (was_too_large || !self.make_room(&child, metadata.is_dir())?)
            {
                class = Class::Omitted(Omission::TooManyFiles);
            }
            if let Class::Omitted(reason) = class {
                directory.omitted.push((name, reason));
                continue;
            }

            let attributes =
                Attributes { mode: Mode::of(&metadata), is_ignored: class == Class::Ignored };
            let is_discovered = origin.is_discovered || was_omitted.contains_key(&name);
            let stamp = Stamp::new(&metadata, self.now);
            self.watched += usize::from(!attributes.is_ignored);
            if metadata.is_dir() {
                let new = Directory { stamp, attributes, ..Directory::default() };
                self.snapshot.directories.insert(child.clone(), new);
                let origin = Origin { is_counted: attributes.is_ignored, is_discovered };
                self.to_list.insert(child.clone(), origin);
            } else {
                directory.files.push(File { name, stamp, attributes });
            }
            let change = EntryChange::new(None, Some(attributes));
            self.found
                .entries
                .push((child, EntryChange { size: metadata.len(), is_discovered, ..change }));
        }
        Ok(is_readable)
    }

    /// Starts to watch the known entries that are no longer ignored. Returns the names of all the
    /// known entries.
    fn watch_unignored(
        &mut self,
        path: &str,
        directory: &mut Directory,
        entries: &[(String, DirEntry)],
    ) -> io::Result<BTreeSet<String>> {
        let is_parent_ignored = directory.attributes.is_ignored;
        let mut update = |child: &str, attributes: &mut Attributes| {
            let before = *attributes;
            let is_unignored = before.is_ignored
                && !is_parent_ignored
                && (self.classify)(child, before.is_directory(), false)? == Class::Watched;
            if is_unignored {
                attributes.is_ignored = false;
                let change = EntryChange::new(Some(before), Some(*attributes));
                self.found.entries.push((child.to_owned(), change));
            }
            io::Result::Ok(is_unignored)
        };
        let mut known = BTreeSet::new();
        for file in &mut directory.files {
            update(&join(path, &file.name), &mut file.attributes)?;
            known.insert(file.name.clone());
        }
        for (name, _) in entries.iter().filter(|(_, entry)| is_directory(entry)) {
            let child = join(path, name);
            let Some(inner) = self.snapshot.directories.get_mut(&child) else { continue };
            if update(&child, &mut inner.attributes)? {
                self.to_list.entry(child).or_default();
            }
            known.insert(name.clone());
        }
        Ok(known)
    }

    /// Counts an ignored entry and everything under it. Returns `false` if they do not fit.
    fn make_room(&mut self, path: &str, is_tree: bool) -> io::Result<bool> {
        // A file such as `.env` is never displaced by bulk data.
        let is_top_level_file = !is_tree && !path.contains('/');
        let room = MAX_IGNORED.saturating_sub(self.ignored).min(MAX_IGNORED_IN_TREE);
        let (mut count, mut pending) = (1, Vec::from_iter(is_tree.then(|| path.to_owned())));
        while let Some(parent) = pending.pop().filter(|_| count <= room) {
            let Lookup::Found(entries) = self.read_directory(&parent)? else { continue };
            for (name, entry) in entries.iter().take(room + 1) {
                let (child, is_tree) = (join(&parent, name), is_directory(entry));
                count += 1;
                if is_tree && (self.classify)(&child, true, true)? == Class::Ignored {
                    pending.push(child);
                }
            }
        }
        let fits = count <= room || is_top_level_file;
        self.ignored += if fits { count } else { 0 };
        Ok(fits)
    }

    /// Sorts the entries, so that the same ones fit within the limits on every machine.
    fn read_directory(&self, path: &str) -> io::Result<Lookup<Vec<(String, DirEntry)>>> {
        let with_name =
            |entry: DirEntry| (names::encode(entry.file_name().as_encoded_bytes()), entry);
        let read = || {
            let entries =
                self.root.read_dir(names::decode(path))?.map(|entry| entry.map(with_name));
            let mut entries: Vec<_> = entries.collect::<io::Result<_>>()?;
            entries.sort_unstable_by(|one, other| one.0.cmp(&other.0));
            Ok(entries)
        };
        Lookup::from_result(read(), path)
    }

    fn set_unreadable(&mut self, paths: &BTreeSet<String>) {
        let mut unreadable = BTreeMap::new();
        for path in paths {
            let Some(directory) = self.snapshot.directories.get(path) else { continue };
            let metadata = self.root.symlink_metadata(names::decode(path));
            let fingerprint = metadata.as_ref().ok().map(metadata_fingerprint);
            let is_outermost = parents(path).all(|parent| !paths.contains(parent));
            let is_new = self.snapshot.unreadable.get(path) != Some(&fingerprint);
            if is_outermost && is_new && !directory.attributes.is_ignored {
                self.found.unreadable.push(path.clone());
            }
            unreadable.insert(path.clone(), fingerprint);
        }
        self.found.is_stale |= unreadable != self.snapshot.unreadable;
        self.snapshot.unreadable = unreadable;
    }
}

/// Some file systems do not report the type of an entry when a directory is listed.
fn is_directory(entry: &DirEntry) -> bool {
    match entry.file_type() {
        Ok(kind) if kind != cap_std::fs::FileType::unknown() => kind.is_dir(),
        _ => entry.metadata().is_ok_and(|metadata| metadata.is_dir()),
    }
}
