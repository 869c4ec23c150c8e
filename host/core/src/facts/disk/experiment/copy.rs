//! Copies the workspace to the scratch directory.

use std::fs::{self, File, FileTimes};
use std::io::{self, ErrorKind};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use cap_std::fs::Dir;

use super::originals::Originals;
use crate::facts::disk::git::Git;
use crate::facts::disk::names;
use crate::facts::disk::snapshot::Snapshot;
use crate::facts::test_side::{Role, may_contain_tests, role_by_name};

const MAX_COPIED_BYTES: u64 = 2 << 30;
/// In a directory above the workspace, at most this many entries are linked.
const MAX_NEIGHBORS: usize = 1000;
/// The time of last access that each copied file starts with. A read moves it forward.
const NEVER_READ: SystemTime = SystemTime::UNIX_EPOCH;
/// An ignored file may have been built from the new tests, so it is made to look out of date.
const IGNORED_FILE_AGE: Duration = Duration::from_hours(1);

/// The workspace as of the last scan.
pub(super) struct Workspace {
    pub(super) root: PathBuf,
    pub(super) snapshot: Snapshot,
    /// The directories of Fusebox that are inside the workspace.
    pub(super) own_directories: Vec<String>,
    /// A larger file is linked instead of copied.
    pub(super) max_file_bytes: u64,
}

pub(super) struct WorkspaceCopy<'a> {
    pub(super) workspace: &'a Workspace,
    pub(super) root: PathBuf,
    /// Every copy is as new as this, or a build tool could reuse the output of an earlier run.
    created: SystemTime,
    copied_bytes: u64,
    /// The files that may contain tests.
    tests: Vec<String>,
    records_reads: bool,
}

impl<'a> WorkspaceCopy<'a> {
    /// Copies the files into `directory`, with `originals` in place of their current versions.
    pub(super) fn create(
        workspace: &'a Workspace,
        directory: &Path,
        originals: Option<&Originals>,
    ) -> io::Result<Self> {
        let root = create_surroundings(&workspace.root, directory)?;
        let (created, records_reads) = (SystemTime::now(), records_reads(directory)?);
        let mut copy =
            Self { workspace, root, created, copied_bytes: 0, tests: Vec::new(), records_reads };
        for path in workspace.snapshot.directories() {
            fs::create_dir_all(copy.root.join(names::decode(path)))?;
        }
        let is_replaced = |path: &String| originals.is_some_and(|all| all.files.contains_key(path));
        for is_ignored in [false, true] {
            for path in workspace.snapshot.files(is_ignored).filter(|path| !is_replaced(path)) {
                copy.add_file(&names::decode(&path), is_ignored)?;
                copy.note_test(&path);
            }
        }
        if let Some(originals) = originals {
            originals.write(&Dir::open_ambient_dir(&copy.root, cap_std::ambient_authority())?)?;
            for path in originals.files.keys() {
                copy.set_times(&copy.root.join(names::decode(path)), false)?;
                copy.note_test(path);
            }
        }
        Ok(copy)
    }

    /// Creates the new tests that a pytest `command` names as empty files, because pytest runs no
    /// test at all if one is missing.
    pub(super) fn add_empty_tests(&self, originals: &Originals, command: &str) -> io::Result<()> {
        let root = Dir::open_ambient_dir(&self.root, cap_std::ambient_authority())?;
        let is_named = |path: &&String| {
            command.contains("pytest") && command.split(' ').any(|word| word == *path)
        };
        let mut missing = originals.files.keys().filter(is_named).filter(|path| !root.exists(path));
        missing.try_for_each(|path| root.write(path, ""))
    }

    pub(super) fn has_tests(&self) -> bool {
        !self.tests.is_empty()
    }

    /// Returns whether the copy has tests, and none of them has been read.
    pub(super) fn are_tests_unread(&self) -> bool {
        self.has_tests() && self.tests.iter().all(|path| self.is_unread(path))
    }

    /// Returns whether the file system shows that a file in the copy has not been read.
    pub(super) fn is_unread(&self, path: &str) -> bool {
        self.records_reads && was_never_read(&self.root.join(names::decode(path)))
    }

    /// Copies a file or a symlink. One that has vanished or cannot be read is left out.
    pub(super) fn add_file(&mut self, path: &Path, is_ignored: bool) -> io::Result<()> {
        let (source, target) = (self.workspace.root.join(path), self.root.join(path));
        let mut add = || {
            let metadata = source.symlink_metadata()?;
            if metadata.is_symlink() {
                let link = source.read_link()?;
                let inside =
                    link.strip_prefix(&self.workspace.root).map(|rest| self.root.join(rest));
                return symlink(inside.as_ref().unwrap_or(&link), &target);
            }
            if !metadata.is_file() || metadata.len() > self.workspace.max_file_bytes {
                return symlink(&source, &target);
            }
            self.copied_bytes += metadata.len();
            if self.copied_bytes > MAX_COPIED_BYTES {
                let limit = MAX_COPIED_BYTES >> 30;
                return Err(io::Error::other(format!("the workspace is larger than {limit} GiB")));
            }
            fs::copy(&source, &target)?;
            self.set_times(&target, is_ignored)
        };
        match add() {
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::PermissionDenied) =>
            {
                Ok(())
            }
            added => added,
        }
    }

    fn set_times(&self, path: &Path, is_ignored: bool) -> io::Result<()> {
        // A symlink may lead to the workspace.
        if !is_regular_file(path) {
            return Ok(());
        }
        let modified = if is_ignored { self.created - IGNORED_FILE_AGE } else { self.created };
        File::open(path)?
            .set_times(FileTimes::new().set_accessed(NEVER_READ).set_modified(modified))
    }

    fn note_test(&mut self, path: &str) {
        let is_test = may_contain_tests(path) || role_by_name(path) == Some(Role::Data);
        if is_test && is_regular_file(&self.root.join(names::decode(path))) {
            self.tests.push(path.to_owned());
        }
    }
}

fn records_reads(directory: &Path) -> io::Result<bool> {
    let probe = tempfile::NamedTempFile::new_in(directory)?;
    fs::write(&probe, "probe")?;
    probe.as_file().set_times(FileTimes::new().set_accessed(NEVER_READ))?;
    fs::read(&probe).map(|_| !was_never_read(probe.path()))
}

fn was_never_read(path: &Path) -> bool {
    path.symlink_metadata().and_then(|file| file.accessed()).is_ok_and(|time| time == NEVER_READ)
}

fn is_regular_file(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|metadata| metadata.is_file())
}

/// Recreates the directories around the workspace as links, so that paths such as `../shared`
/// work. They go up to the one that contains the repository. Returns the root of the copy.
fn create_surroundings(workspace: &Path, directory: &Path) -> io::Result<PathBuf> {
    let repository = workspace.ancestors().find(|parent| parent.join(".git").exists());
    let top = repository.unwrap_or(workspace);
    let base = top.parent().unwrap_or(top);
    let in_copy = |path: &Path| directory.join(path.strip_prefix(base).unwrap_or(Path::new("")));
    fs::create_dir_all(in_copy(top))?;
    // Most checks do not need git, and the result of one that does is reported as not verified.
    if let Some(Err(error)) =
        repository.and_then(Git::discover).map(|git| git.clone_without_files(&in_copy(top)))
    {
        tracing::debug!("the scratch copy has no repository: {error}");
    }
    fs::create_dir_all(in_copy(workspace))?;
    for parent in workspace.ancestors().skip(1).take_while(|parent| parent.starts_with(base)) {
        let entries = fs::read_dir(parent).into_iter().flatten().flatten().take(MAX_NEIGHBORS);
        for neighbor in entries.map(|entry| entry.path()) {
            if !workspace.starts_with(&neighbor) && !neighbor.ends_with(".git") {
                symlink(&neighbor, in_copy(&neighbor))?;
            }
        }
    }
    Ok(in_copy(workspace))
}
