//! Opens the directory that contains a path, without following any symlink.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::Path;

use cap_std::fs::Dir;
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;

use super::names;

/// An open directory in the workspace, and the name of an entry that may be in it.
pub(super) struct Parent<'a> {
    pub(super) dir: Dir,
    pub(super) name: &'a str,
}

impl<'a> Parent<'a> {
    /// Returns `None` if one of the path's parents is missing or is not a real directory.
    pub(super) fn find(root: &Dir, path: &'a str) -> io::Result<Option<Self>> {
        match Self::open(root, path, false) {
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                Ok(None)
            }
            opened => opened.map(Some),
        }
    }

    /// Creates the parents that are missing.
    pub(super) fn create(root: &Dir, path: &'a str) -> io::Result<Self> {
        Self::open(root, path, true)
    }

    fn open(root: &Dir, path: &'a str, should_create: bool) -> io::Result<Self> {
        if path.split('/').any(|name| ["", ".", ".."].contains(&name)) {
            return Err(io::Error::other("the path is not inside the workspace"));
        }
        let (mut dir, mut parents) = (root.try_clone()?, path.split('/'));
        let name = parents.next_back().unwrap_or_default();
        for parent in parents.map(names::decode) {
            if should_create && dir.symlink_metadata(&parent).is_err() {
                dir.create_dir(&parent)?;
            }
            dir = Dir::from_std_file(open_directory(&dir, &parent)?);
        }
        Ok(Self { dir, name })
    }
}

/// Opens an entry of `dir` that must be a directory, and not a symlink to one.
pub(super) fn open_directory(dir: &Dir, name: &Path) -> io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    match rustix::fs::openat(dir, name, flags, Mode::empty()) {
        Err(Errno::LOOP | Errno::NOTDIR) => {
            let message = format!("`{}` is a symlink or a file, not a directory", name.display());
            Err(io::Error::new(ErrorKind::NotADirectory, message))
        }
        opened => Ok(opened?.into()),
    }
}
