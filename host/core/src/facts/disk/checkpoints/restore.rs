//! Writes saved versions back to the workspace.
//!
//! Each file is replaced with a rename, so an interrupted undo leaves every file whole.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::Permissions;
use std::io::{self, BufWriter, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;

use cap_std::fs::{Dir, OpenOptions, OpenOptionsExt};

use super::history::History;
use super::plan::{Plan, Step};
use super::version::Version;
use crate::facts::disk::names;
use crate::facts::disk::parent::{Parent, open_directory};

/// The name is fixed, so that the next undo replaces a draft that an interrupted one left behind.
const DRAFT_NAME: &str = ".fusebox-undo-draft";
const OWNER_ACCESS: u32 = 0o700;

impl History {
    /// Carries out a plan. Returns the error for each path that could not be restored, by its
    /// [name](Step::name).
    pub fn restore(&self, plan: &Plan) -> io::Result<BTreeMap<String, io::Error>> {
        let root = Dir::open_ambient_dir(&self.root, cap_std::ambient_authority())?;
        let mut failures = BTreeMap::new();
        let mut attempt = |step: &Step, action: &dyn Fn() -> io::Result<()>| {
            if !failures.contains_key(&step.name) {
                failures.extend(action().err().map(|error| (step.name.clone(), error)));
            }
        };
        for step in plan.unobstructed() {
            if let Some(mode) = directory_permissions(step.current.as_ref()) {
                attempt(step, &|| set_permissions(&root, &step.path, mode | OWNER_ACCESS));
            }
        }
        for step in plan.unobstructed().rev() {
            attempt(step, &|| clear(&root, step));
        }
        for step in plan.unobstructed() {
            attempt(step, &|| {
                step.target.iter().try_for_each(|to| self.write(&root, &step.path, to))
            });
        }
        // A read-only directory gets its mode only after its contents are written.
        for step in plan.unobstructed().rev() {
            if let Some(mode) = directory_permissions(step.target.as_ref()) {
                attempt(step, &|| set_permissions(&root, &step.path, mode));
            }
        }
        Ok(failures)
    }

    pub(super) fn write(&self, root: &Dir, path: &str, target: &Version) -> io::Result<()> {
        let Parent { dir, name } = Parent::create(root, path)?;
        if target.mode.is_directory() {
            let exists =
                dir.symlink_metadata(names::decode(name)).is_ok_and(|entry| entry.is_dir());
            return if exists { Ok(()) } else { dir.create_dir(names::decode(name)) };
        }
        match dir.remove_file(DRAFT_NAME) {
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
            _ => {}
        }
        let written = self.write_draft(&dir, target);
        written
            .and_then(|()| dir.rename(DRAFT_NAME, &dir, names::decode(name)))
            .inspect_err(|_| drop(dir.remove_file(DRAFT_NAME)))
    }

    fn write_draft(&self, dir: &Dir, version: &Version) -> io::Result<()> {
        if version.mode.is_symlink() {
            let mut target = Vec::new();
            self.copy_content(version, &mut target)?;
            return dir.symlink_contents(OsStr::from_bytes(&target), DRAFT_NAME);
        }
        let file =
            dir.open_with(DRAFT_NAME, OpenOptions::new().write(true).create_new(true).mode(0o600))?;
        let mut file = BufWriter::new(file.into_std());
        self.copy_content(version, &mut file)?;
        file.into_inner()?.set_permissions(Permissions::from_mode(version.mode.permissions()))
    }
}

/// Removes the current entry, unless the target can take its place.
fn clear(root: &Dir, step: &Step) -> io::Result<()> {
    let Some(is_directory) = step.current.as_ref().map(|current| current.mode.is_directory())
    else {
        return Ok(());
    };
    if step.target.as_ref().is_some_and(|target| target.mode.is_directory() == is_directory) {
        return Ok(());
    }
    let Some(Parent { dir, name }) = Parent::find(root, &step.path)? else { return Ok(()) };
    if is_directory {
        dir.remove_dir(names::decode(name))
    } else {
        dir.remove_file(names::decode(name))
    }
}

fn directory_permissions(version: Option<&Version>) -> Option<u32> {
    version.filter(|version| version.mode.is_directory()).map(|version| version.mode.permissions())
}

fn set_permissions(root: &Dir, path: &str, permissions: u32) -> io::Result<()> {
    let Parent { dir, name } = Parent::create(root, path)?;
    open_directory(&dir, &names::decode(name))?.set_permissions(Permissions::from_mode(permissions))
}
