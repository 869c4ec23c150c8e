//! The snapshot, and queries on it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::differences::Attributes;
use super::directory::{Directory, File, Omission, Stamp, join};
use crate::event::Fingerprint;
use crate::facts::disk::mode::Mode;
use crate::facts::disk::store::{Stored, decode_body};
use crate::facts::disk::subtree::{at_or_under, is_within, parents};

/// The metadata of every file that is watched or saved. Paths are relative to the workspace.
#[derive(Serialize, Deserialize)]
pub(in crate::facts::disk) struct Snapshot {
    pub(super) directories: BTreeMap<String, Directory>,
    /// The directories that could not be read, each with the fingerprint of its own metadata if
    /// that could be read. Their files keep their stamps until they can be examined again.
    pub(super) unreadable: BTreeMap<String, Option<Fingerprint>>,
}

impl Default for Snapshot {
    fn default() -> Self {
        let directories = BTreeMap::from([(String::new(), Directory::default())]);
        Self { directories, unreadable: BTreeMap::new() }
    }
}

impl Stored for Snapshot {
    const NAME: &str = "snapshot";

    /// The next refresh lists every directory, which adds the modes and the ignored files.
    fn migrate(body: &[u8]) -> Option<Self> {
        let old: BTreeMap<String, (Stamp, Vec<(String, Stamp)>)> = decode_body(body)?;
        let file = |(name, stamp)| File { name, stamp, attributes: Attributes::default() };
        let directory = |(path, (_, files)): (String, (Stamp, Vec<_>))| {
            let attributes = Attributes { mode: Mode::DIRECTORY, is_ignored: false };
            let files = files.into_iter().map(file).collect();
            (path, Directory { attributes, files, ..Directory::default() })
        };
        let directories: BTreeMap<_, _> = old.into_iter().map(directory).collect();
        directories.contains_key("").then(|| Self { directories, unreadable: BTreeMap::new() })
    }
}

impl Snapshot {
    /// Returns the files that are ignored, or those that are not.
    pub(in crate::facts::disk) fn files(&self, are_ignored: bool) -> impl Iterator<Item = String> {
        self.directories.iter().flat_map(move |(path, directory)| {
            let files = directory.files.iter();
            let files = files.filter(move |file| file.attributes.is_ignored == are_ignored);
            files.map(move |file| join(path, &file.name))
        })
    }

    /// Returns every directory, each before those that it contains.
    pub(in crate::facts::disk) fn directories(&self) -> impl Iterator<Item = &String> {
        self.directories.keys()
    }

    pub(in crate::facts::disk) fn attributes(&self, path: &str) -> Option<Attributes> {
        if let Some(directory) = self.directories.get(path) {
            return Some(directory.attributes);
        }
        let (parent, name) = path.rsplit_once('/').unwrap_or(("", path));
        let mut files = self.directories.get(parent)?.files.iter();
        files.find(|file| file.name == name).map(|file| file.attributes)
    }

    /// Returns the entries that the snapshot lacks, and that are above, at or under `path`.
    pub(in crate::facts::disk) fn omissions(&self, path: &str) -> Vec<(String, Omission)> {
        let above = parents(path).filter_map(|parent| self.directories.get_key_value(parent));
        let omitted =
            above.chain(at_or_under(&self.directories, path)).flat_map(|(parent, directory)| {
                directory.omitted.iter().map(|(name, reason)| (join(parent, name), *reason))
            });
        let unreadable = self.unreadable.keys().map(|path| (path.clone(), Omission::Unreadable));
        let overlaps = |other: &str| is_within(path, other) || is_within(other, path);
        omitted.chain(unreadable).filter(|(other, _)| overlaps(other)).collect()
    }

    /// Makes the next refresh search for a file that may have been ignored until now.
    pub(in crate::facts::disk) fn expect_file(&mut self, path: &str) {
        for parent in parents(path) {
            if let Some(directory) = self.directories.get_mut(parent) {
                directory.stamp = Stamp::default();
            }
        }
    }

    /// Makes the next refresh decide again which of the ignored entries are saved.
    pub(in crate::facts::disk) fn forget_ignored(&mut self) {
        self.directories.retain(|_, directory| !directory.attributes.is_ignored);
        for directory in self.directories.values_mut() {
            directory.files.retain(|file| !file.attributes.is_ignored);
            directory.stamp = Stamp::default();
        }
    }
}
