//! Copies files from the workspace and from git into the store.

use std::collections::BTreeMap;
use std::io::{self, Cursor, ErrorKind, Read};

use cap_std::fs::{Dir, Metadata};
use rayon::prelude::*;

use super::settings::{CheckpointSettings, Exclusions};
use super::version::{Content, Reason, Version};
use crate::facts::disk::content::{MAX_TEXT_BYTES, metadata_fingerprint};
use crate::facts::disk::git::Git;
use crate::facts::disk::lookup::Lookup;
use crate::facts::disk::mode::Mode;
use crate::facts::disk::names;
use crate::facts::disk::objects::{ObjectId, Objects};

/// These limit the work of one scan, so that a hook meets its deadline.
const MAX_BYTES_PER_SCAN: u64 = 512 << 20;
const MAX_FILES_PER_SCAN: usize = 20_000;
/// Threads save time only for many small files, for which system calls are most of the work.
const MIN_PARALLEL_FILES: usize = 32;
const MAX_PARALLEL_FILES: usize = 1000;
const MAX_PARALLEL_FILE_BYTES: u64 = 128 << 10;

pub(super) struct Saver<'a> {
    objects: &'a Objects,
    exclusions: Exclusions,
    max_file_bytes: u64,
    /// The bytes and the files that may still be saved, if there is a limit.
    allowance: Option<(u64, usize)>,
    /// The first error from the store.
    pub(super) failure: Option<io::Error>,
}

impl<'a> Saver<'a> {
    pub(super) fn for_scan(objects: &'a Objects, settings: &CheckpointSettings) -> Self {
        Self {
            allowance: Some((MAX_BYTES_PER_SCAN, MAX_FILES_PER_SCAN)),
            ..Self::new(objects, settings)
        }
    }

    pub(super) fn new(objects: &'a Objects, settings: &CheckpointSettings) -> Self {
        let (exclusions, max_file_bytes) = (Exclusions::new(settings), settings.max_file_bytes());
        Self { objects, exclusions, max_file_bytes, allowance: None, failure: None }
    }

    /// Saves the entry `name` of `dir`, whose path in the workspace is `path`. Returns `None` if
    /// there is no such entry.
    pub(super) fn save(
        &mut self,
        dir: &Dir,
        name: &str,
        path: &str,
    ) -> io::Result<Option<Version>> {
        let metadata = match Lookup::from_result(dir.symlink_metadata(names::decode(name)), path)? {
            Lookup::Found(metadata) => metadata,
            Lookup::Absent => return Ok(None),
            Lookup::Unreadable => {
                let content = Content::NotSaved(Reason::Unreadable);
                return Ok(Some(Version::without_stamp(Mode::default(), 0, content)));
            }
        };
        let (mode, size) = (Mode::of(&metadata), metadata.len());
        if metadata.is_dir() {
            return Ok(Some(Version::directory(mode)));
        }
        let content = match self.reason_to_skip(path, &metadata) {
            Some(reason) => Some(Content::NotSaved(reason)),
            None => self.save_content(dir, name, path, &metadata)?,
        };
        let stamp = metadata_fingerprint(&metadata);
        Ok(content.map(|content| Version { mode, size, stamp, content }))
    }

    /// Stores the first small files on all cores, so that [`Self::save`] finds their content.
    ///
    /// This does nothing unless they all fit, so the order of `save` still decides what is kept.
    pub(super) fn store_in_parallel<'p>(&self, dir: &Dir, paths: impl Iterator<Item = &'p str>) {
        let included = paths.filter(|path| !self.exclusions.excludes(path, false));
        let names: Vec<_> = included.take(MAX_PARALLEL_FILES).map(names::decode).collect();
        let max_bytes = MAX_PARALLEL_FILE_BYTES.min(self.max_file_bytes);
        let is_small = |file: &Metadata| file.is_file() && file.len() <= max_bytes;
        if names.len() >= MIN_PARALLEL_FILES
            && self.objects.has_room_for(2 * names.len() as u64 * MAX_PARALLEL_FILE_BYTES)
        {
            // `save` meets any error again, and reports it.
            let objects = self.objects;
            names.par_iter().for_each(|name| {
                if dir.symlink_metadata(name).is_ok_and(|file| is_small(&file)) {
                    dir.open(name).and_then(|file| objects.insert(file, max_bytes)).ok();
                }
            });
        }
    }

    /// Returns the versions that `files` have in `commit`. Each file comes with its mode on disk,
    /// because git does not record all of it.
    pub(super) fn committed(
        &mut self,
        git: &Git,
        commit: &str,
        files: &BTreeMap<&String, Mode>,
    ) -> io::Result<BTreeMap<String, Version>> {
        let mut versions = BTreeMap::new();
        git.read_raw(commit, files.keys().copied(), |path, blob, reader, size| {
            let mut start = Vec::new();
            reader.take(MAX_TEXT_BYTES as u64).read_to_end(&mut start)?;
            let blob = blob.to_owned();
            // A file that was only a pointer on disk was saved at the start.
            let (content, size) = if let Some((id, size)) = ObjectId::from_lfs_pointer(&start) {
                (Content::Lfs { id, blob, path: path.clone() }, size)
            } else {
                let id = ObjectId::of_copy(&mut start.chain(reader), &mut io::sink())?;
                // A copy only saves starting git again, so a failure does not matter.
                if start.len() as u64 == size && self.take_allowance(size) {
                    self.objects.insert(Cursor::new(start), size).ok();
                }
                (Content::Committed { id, blob }, size)
            };
            let mode = files.get(path).copied().unwrap_or_default();
            versions.insert(path.clone(), Version::without_stamp(mode, size, content));
            Ok(())
        })?;
        Ok(versions)
    }

    fn reason_to_skip(&mut self, path: &str, metadata: &Metadata) -> Option<Reason> {
        // Opening a pipe would block.
        if !metadata.is_file() && !metadata.is_symlink() {
            Some(Reason::Unreadable)
        } else if self.exclusions.excludes(path, false) {
            Some(Reason::Excluded)
        } else if metadata.len() > self.max_file_bytes {
            Some(Reason::TooLarge)
        } else {
            (!self.take_allowance(metadata.len())).then_some(Reason::Deferred)
        }
    }

    /// The last file may exceed the allowance, or a very large one would never be saved.
    fn take_allowance(&mut self, size: u64) -> bool {
        let Some((bytes, files)) = &mut self.allowance else { return true };
        let has_room = *bytes > 0 && *files > 0;
        (*bytes, *files) = (bytes.saturating_sub(size), files.saturating_sub(1));
        has_room
    }

    fn save_content(
        &mut self,
        dir: &Dir,
        name: &str,
        path: &str,
        metadata: &Metadata,
    ) -> io::Result<Option<Content>> {
        let name = names::decode(name);
        let inserted = if metadata.is_symlink() {
            dir.read_link_contents(name).map(|target| {
                let target = target.into_os_string().into_encoded_bytes();
                self.objects.insert(Cursor::new(target), u64::MAX)
            })
        } else {
            dir.open(name).map(|file| self.objects.insert(file, metadata.len()))
        };
        Ok(match Lookup::from_result(inserted, path)? {
            Lookup::Found(Ok(id)) => Some(Content::Saved(id)),
            Lookup::Found(Err(error)) => {
                let is_full = error.kind() == ErrorKind::QuotaExceeded;
                self.failure.get_or_insert(error);
                Some(Content::NotSaved(if is_full { Reason::StoreFull } else { Reason::Failed }))
            }
            Lookup::Absent => None,
            Lookup::Unreadable => Some(Content::NotSaved(Reason::Unreadable)),
        })
    }
}
