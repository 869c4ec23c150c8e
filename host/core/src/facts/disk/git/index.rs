//! Queries what git's index records about the files on disk.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::{fs, io};

use super::{Git, MAX_PATH_ARGUMENTS, paths};
use crate::facts::disk::names;

/// The number of lines that `git ls-files --debug` prints after each entry.
const DEBUG_LINES: usize = 5;

impl Git {
    pub(in crate::facts::disk) fn indexed_files(&self) -> io::Result<BTreeSet<String>> {
        paths(self.git("ls-files").args(["-z"]))
    }

    pub(in crate::facts::disk) fn indexed_files_with_submodules(
        &self,
    ) -> io::Result<BTreeSet<String>> {
        paths(self.git("ls-files").args(["-z", "--recurse-submodules"]))
    }

    /// Returns the blobs that are staged, and that are neither in `HEAD` nor on disk.
    pub(in crate::facts::disk) fn blobs_only_in_index(&self) -> io::Result<Vec<String>> {
        if self.head()?.is_none() {
            return Ok(Vec::new());
        }
        let list =
            |subcommand| self.git(subcommand).args(["-z", "--name-only", "--ignore-submodules"]);
        let staged = paths(list("diff-index").args(["--cached", "--diff-filter=AM", "HEAD"]))?;
        if staged.is_empty() {
            return Ok(Vec::new());
        }
        let changed_since = paths(list("diff-files"))?;
        Ok(staged.intersection(&changed_since).map(|path| format!(":0:{path}")).collect())
    }

    /// Returns the tracked files that a sparse checkout leaves out.
    pub(in crate::facts::disk) fn files_outside_sparse_checkout(
        &self,
    ) -> io::Result<BTreeSet<String>> {
        let setting = self.git("config").args(["--bool", "core.sparseCheckout"]).query()?;
        if setting.is_none_or(|value| value.trim_ascii() != b"true") {
            return Ok(BTreeSet::new());
        }
        let tagged = paths(self.git("ls-files").args(["-z", "-t"]))?;
        Ok(tagged.iter().filter_map(|line| line.strip_prefix("S ")).map(str::to_owned).collect())
    }

    /// Returns the object id of each of `files` that has not changed since git last wrote or read
    /// it. No program can set a file's change time, so this needs neither its content nor a filter.
    pub(in crate::facts::disk) fn unchanged_blob_ids(
        &self,
        files: &BTreeSet<&String>,
    ) -> io::Result<BTreeMap<String, String>> {
        let named = files.iter().filter(|_| files.len() <= MAX_PATH_ARGUMENTS);
        let list = self.git("ls-files").args(["-z", "--stage", "--debug", "--"]);
        let output = list.args(named.map(|file| names::decode(file).into_owned())).output()?;
        // Each entry is `MODE ID STAGE<tab>PATH<nul>`, and the first line after it has the time.
        let output = "\n".repeat(DEBUG_LINES) + &names::encode(&output);
        let parts: Vec<_> = output.split('\0').collect();
        let unchanged = parts.array_windows().filter_map(|[before, after]| {
            let (fields, path) = before.splitn(DEBUG_LINES + 1, '\n').last()?.split_once('\t')?;
            let (_, id) = fields.strip_suffix(" 0")?.split_once(' ')?;
            let path = Some(path.to_owned()).filter(|path| files.contains(path))?;
            let file = fs::symlink_metadata(self.root.join(names::decode(&path))).ok()?;
            let change_time = format!("  ctime: {}:{}\n", file.ctime(), file.ctime_nsec());
            after.starts_with(&change_time).then(|| (path, id.to_owned()))
        });
        Ok(unchanged.collect())
    }
}
