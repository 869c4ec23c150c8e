//! Makes available in a copy what checkpoints leave out: dependencies, build output and large data.

use std::fs;
use std::io;
use std::os::unix::fs::symlink;
use std::path::Path;

use walkdir::WalkDir;

use super::copy::WorkspaceCopy;
use crate::facts::disk::names;
use crate::facts::disk::snapshot::Omission;

const DEPENDENCIES: &[&str] = &[".venv", "Pods", "bower_components", "vendor", "venv"];
/// Tests may import from these without building them first.
const OUTPUTS: &[&str] = &["build", "dist", "out"];
const MAX_OUTPUT_FILES: usize = 10_000;
const MAX_OUTPUT_BYTES: u64 = 256 << 20;
/// A directory with one of these files refers to the workspace by its absolute path.
const CONFIGURED_BUILDS: &[&str] = &["CMakeCache.txt", "build.ninja", "config.status"];
/// Tools write to these entries of `node_modules`.
const PACKAGE_CACHES: &[&str] = &[".cache", ".tmp", ".vite", ".vite-temp", ".vitest"];

impl WorkspaceCopy<'_> {
    /// Links the dependencies, and copies small build output. Other output and caches are left
    /// out, so that the check cannot alter them. Cargo's output goes to `cargo_target`.
    pub(super) fn add_left_out(&mut self, cargo_target: &Path) -> io::Result<()> {
        for (relative, omission) in self.workspace.snapshot.omissions("") {
            let (path, name) =
                (names::decode(&relative), relative.rsplit('/').next().unwrap_or_default());
            let (source, target) = (self.workspace.root.join(&path), self.root.join(&path));
            if target.symlink_metadata().is_ok()
                || self.workspace.own_directories.contains(&relative)
            {
                continue;
            }
            match omission {
                Omission::Repository | Omission::Worktree | Omission::Unreadable => {}
                _ if name == "node_modules" && source.is_dir() => self.link_packages(&path)?,
                _ if name == "target" && source.with_file_name("Cargo.toml").exists() => {
                    symlink(cargo_target, target)?
                }
                _ if CONFIGURED_BUILDS.iter().any(|file| source.join(file).exists()) => {}
                Omission::Generated if OUTPUTS.contains(&name) => self.copy_output(&source)?,
                Omission::Generated
                    if !DEPENDENCIES.contains(&name) && !source.join("pyvenv.cfg").exists() => {}
                _ if source.is_dir() => symlink(source, target)?,
                _ => self.add_file(&path, true)?,
            }
        }
        Ok(())
    }

    /// Links each package separately, so that caches and installs stay in the copy. A link to one
    /// of the project's own packages then leads to the copy of that package.
    fn link_packages(&mut self, directory: &Path) -> io::Result<()> {
        fs::create_dir(self.root.join(directory))?;
        for entry in fs::read_dir(self.workspace.root.join(directory))? {
            let entry = entry?;
            let (name, path) = (entry.file_name(), directory.join(entry.file_name()));
            match name.to_str().unwrap_or_default() {
                cache if PACKAGE_CACHES.contains(&cache) => {}
                _ if !entry.file_type()?.is_dir() => self.add_file(&path, false)?,
                scope if scope.starts_with('@') => self.link_packages(&path)?,
                _ => symlink(entry.path(), self.root.join(path))?,
            }
        }
        Ok(())
    }

    fn copy_output(&mut self, source: &Path) -> io::Result<()> {
        let walk = WalkDir::new(source).follow_root_links(false).into_iter().flatten();
        let entries: Vec<_> = walk.take(MAX_OUTPUT_FILES + 1).collect();
        let sizes = entries.iter().filter_map(|entry| Some(entry.metadata().ok()?.len()));
        if entries.len() > MAX_OUTPUT_FILES || sizes.sum::<u64>() > MAX_OUTPUT_BYTES {
            return Ok(());
        }
        for entry in entries {
            let path = entry.path().strip_prefix(&self.workspace.root).map_err(io::Error::other)?;
            if entry.file_type().is_dir() {
                fs::create_dir_all(self.root.join(path))?;
            } else {
                self.add_file(path, true)?;
            }
        }
        Ok(())
    }
}
