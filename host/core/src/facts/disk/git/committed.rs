//! Finds out which files on disk git could give back exactly.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::{io, panic, thread};

use super::Git;
use crate::facts::disk::names;

/// The attributes with which git converts a file by itself. Each conversion changes the size.
const CONVERSIONS: [&[u8]; 5] = [b"text", b"eol", b"crlf", b"ident", b"working-tree-encoding"];
/// An LFS pointer is smaller than this.
const MAX_POINTER_BYTES: u64 = 1024;

/// How the files of the working tree relate to one commit.
#[derive(Default)]
pub(in crate::facts::disk) struct CommittedFiles {
    indexed: HashSet<String>,
    pub(in crate::facts::disk) modified: BTreeSet<String>,
    /// The files that git has been told not to examine.
    unexamined: BTreeSet<String>,
    /// The filter of each file that has one.
    filters: BTreeMap<String, String>,
    /// The size of each blob, if git may convert any file.
    sizes: BTreeMap<String, u64>,
}

impl CommittedFiles {
    pub(in crate::facts::disk) fn read(git: &Git, commit: &str) -> io::Result<Self> {
        thread::scope(|scope| {
            let modified = scope.spawn(|| git.modified_since(commit));
            let files = Self::read_index(git, commit)?;
            let modified = modified.join().unwrap_or_else(|cause| panic::resume_unwind(cause))?;
            Ok(Self { modified, ..files })
        })
    }

    fn read_index(git: &Git, commit: &str) -> io::Result<Self> {
        let mut files = Self::default();
        let listed = git.git("ls-files").args(["-z", "-v"]).output()?;
        let mut requests = Vec::with_capacity(listed.len());
        for record in listed.split_inclusive(|&byte| byte == 0) {
            let [tag, _, path @ .., _] = record else { continue };
            requests.extend(path.iter().chain(&[0]));
            files.indexed.insert(names::encode(path));
            if *tag != b'H' {
                files.unexamined.insert(names::encode(path));
            }
        }

        let keys = r"^(filter\.|core\.autocrlf$)";
        let settings = git.git("config").args(["--get-regexp", keys]).query()?.unwrap_or_default();
        let settings = String::from_utf8_lossy(&settings);
        let has_filters = settings.lines().any(|line| line.starts_with("filter."));
        let mut may_convert =
            settings.lines().any(|line| line.starts_with("core.") && line != "core.autocrlf false");
        let attributes =
            git.git("check-attr").args(["-z", "--stdin", "--all"]).stream(&requests, |output| {
                let mut answers = Vec::new();
                Ok(output.read_to_end(&mut answers).map(|_| answers))
            })?;
        let fields: Vec<_> = attributes.split(|&byte| byte == 0).collect();
        for [path, name, value] in fields.as_chunks().0 {
            if *value != b"unset" && *name == b"filter" && has_filters {
                files.filters.insert(names::encode(path), names::encode(value));
            }
            may_convert |= *value != b"unset" && CONVERSIONS.contains(name);
        }
        if may_convert {
            files.sizes = git.blob_sizes(commit)?;
        }
        Ok(files)
    }

    /// Returns whether a file of `size` bytes has exactly the content of its blob in the commit.
    pub(in crate::facts::disk) fn has_exact_blob(&self, path: &String, size: u64) -> bool {
        self.is_unchanged(path)
            && !self.filters.contains_key(path)
            && self.sizes.get(path).is_none_or(|&blob| blob == size)
    }

    /// Returns whether Git LFS has the content of a file of `size` bytes.
    pub(in crate::facts::disk) fn is_in_lfs(&self, path: &String, size: u64) -> bool {
        size >= MAX_POINTER_BYTES
            && self.filters.get(path).is_some_and(|filter| filter == "lfs")
            && self.is_unchanged(path)
    }

    fn is_unchanged(&self, path: &String) -> bool {
        self.indexed.contains(path)
            && !self.modified.contains(path)
            && !self.unexamined.contains(path)
    }
}
