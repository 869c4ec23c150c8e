//! Adds facts from the disk to the files that a call would touch.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use cap_std::fs::Dir;
use walkdir::WalkDir;

use super::Disk;
use super::baselines::Baselines;
use super::content::Content;
use super::git::fingerprints_at_head;
use super::ignored::IgnoreRules;
use crate::event::{Access, Edit, Effects, FileEffect, FileTag, Path, Zone};
use crate::facts::edits::hunks;
use crate::facts::masking::masks_to;
use crate::facts::paths::strip_dir;
use crate::facts::test_side::{changed_tests, may_contain_tests};

/// At most this many files in deleted or moved directories get an effect of their own. A directory
/// that is not listed completely is never tagged as own or committed.
const MAX_MEMBERS: usize = 400;
/// The result of an edit that matches more often than this is not predicted.
const MAX_REPLACEMENTS: usize = 100;

impl Disk<'_> {
    /// Tags the files of a call, predicts its edits, and adds the files in the directories that it
    /// deletes or moves.
    pub(crate) fn annotate(&mut self, effects: &mut Effects) -> io::Result<()> {
        self.annotate_files(&mut effects.files)?;
        self.tag_saved(effects)?;
        self.annotate_pushes(effects);
        Ok(())
    }

    fn annotate_files(&mut self, files: &mut Vec<FileEffect>) -> io::Result<()> {
        let mut moved_here = BTreeSet::new();
        // With a workspace, only a file on another machine has an unknown zone.
        for file in files.iter_mut().filter(|file| file.path.zone != Zone::Unknown) {
            let is_whole = is_whole_write(file);
            self.tag_existence(file, moved_here.contains(&file.path.resolved));
            file.tags.extend((is_whole && file.has(FileTag::Exists)).then_some(FileTag::Replaces));
            if file.access == Access::Write && file.has(FileTag::Moved) {
                moved_here.insert(file.path.resolved.clone());
            }
        }
        if files.iter().all(|file| file.access == Access::Read) {
            return Ok(());
        }
        // If the baselines are lost, no file counts as the agent's own until a scan rebuilds them.
        let baselines: Baselines = self.store.load(self.watch.baselines)?.unwrap_or_default();
        let mut rules = IgnoreRules::new(&self.root);
        let listed_directories = self.add_members(files, &mut rules, &baselines)?;
        let Some(dir) = self.open_workspace()? else { return Ok(()) };

        let mut written = BTreeSet::new();
        for file in files.iter_mut().filter(|file| file.access != Access::Read) {
            let Some(relative) = file.path.relative.clone() else { continue };
            // A pattern that was not expanded may match files that are not ignored.
            let is_ignored = !relative.split('/').any(|name| name == ".git")
                && self.is_ignored(&mut rules, &baselines, &relative, file.has(FileTag::Tree))?
                && !(file.has(FileTag::Pattern) && self.matches_watched(&baselines, &relative)?);
            file.tags.extend(is_ignored.then_some(FileTag::Ignored));
            let is_own = baselines.entry(&relative).is_some_and(|entry| entry.is_own);
            file.tags.extend(is_own.then_some(FileTag::Own));
            if file.has(FileTag::Reverts) {
                let restores = self.would_restore(&baselines, &relative)?;
                file.tags.extend(restores.then_some(FileTag::Restores));
            // An ignored file often holds secrets, so its content must not reach the journal.
            } else if file.access == Access::Write
                && !is_ignored
                && !file.has(FileTag::Metadata)
                && written.insert(relative.clone())
            {
                self.predict_edits(&dir, &baselines, &relative, file)?;
            }
        }
        self.tag_committed(&dir, files)?;
        for directory in listed_directories {
            tag_from_members(files, &directory);
        }
        Ok(())
    }

    fn tag_existence(&self, file: &mut FileEffect, was_moved_here: bool) {
        let exists = if file.has(FileTag::Pattern) {
            self.paths
                .glob("", &file.path.resolved)
                .map(|matches| !matches.is_empty() || self.paths.exists(&file.path) == Some(true))
        } else {
            self.paths.exists(&file.path).map(|exists| exists || was_moved_here)
        };
        if let Some(exists) = exists {
            file.tags.retain(|tag| ![FileTag::Exists, FileTag::Missing].contains(tag));
            file.tags.insert(if exists { FileTag::Exists } else { FileTag::Missing });
        }
        if exists == Some(true)
            && !file.has(FileTag::Pattern)
            && self.paths.is_dir(&file.path) == Some(false)
        {
            file.tags.remove(&FileTag::Tree);
        }
    }

    /// Returns whether a glob pattern matches a tracked or watched file.
    fn matches_watched(&self, baselines: &Baselines, pattern: &str) -> io::Result<bool> {
        let existing = baselines.entries_under("").filter(|(_, entry)| entry.current.is_some());
        let mut paths = existing.map(|(path, _)| path).chain(self.tracked()?.iter());
        let inside = format!("{pattern}/**");
        Ok(paths.any(|path| {
            fast_glob::glob_match(pattern, path) || fast_glob::glob_match(&inside, path)
        }))
    }

    /// Adds an effect for each file in the directories that are deleted or moved. Returns the
    /// directories that were listed completely.
    fn add_members(
        &self,
        files: &mut Vec<FileEffect>,
        rules: &mut IgnoreRules,
        baselines: &Baselines,
    ) -> io::Result<Vec<String>> {
        let mut is_ignored = |directory: &Path| match &directory.relative {
            Some(relative) => self.is_ignored(rules, baselines, relative, true),
            None => Ok(false),
        };
        let (mut members, mut listed) = (Vec::new(), Vec::new());
        for (index, tree) in files.iter().enumerate() {
            if tree.access != Access::Delete || !tree.has(FileTag::Tree) {
                continue;
            }
            let guard_files = self.paths.guard_under(&tree.path).into_iter();
            members.extend(guard_files.map(|path| member(tree, Access::Delete, path)));
            if tree.path.relative.is_none()
                || self.paths.is_dir(&tree.path) != Some(true)
                || is_ignored(&tree.path)?
            {
                continue;
            }
            let destination = files
                .get(index + 1)
                .filter(|next| tree.has(FileTag::Moved) && next.has(FileTag::Moved));
            if self.list_members(tree, destination, &mut is_ignored, &mut members)? {
                listed.push(tree.path.resolved.clone());
            }
        }
        files.extend(members);
        Ok(listed)
    }

    /// Adds the files in `tree` to `members`. An ignored directory counts as one member. Returns
    /// whether the list is complete.
    fn list_members(
        &self,
        tree: &FileEffect,
        destination: Option<&FileEffect>,
        is_ignored: &mut impl FnMut(&Path) -> io::Result<bool>,
        members: &mut Vec<FileEffect>,
    ) -> io::Result<bool> {
        let mut is_complete = true;
        let mut walk =
            WalkDir::new(&tree.path.resolved).min_depth(1).sort_by_file_name().into_iter();
        while let Some(entry) = walk.next() {
            if members.len() >= MAX_MEMBERS {
                return Ok(false);
            }
            let Ok(entry) = entry else {
                is_complete = false;
                continue;
            };
            let path = self.paths.classify(entry.path().to_string_lossy().into_owned());
            let is_directory = entry.file_type().is_dir();
            if is_directory && !is_ignored(&path)? {
                continue;
            }
            let moved = destination.zip(strip_dir(&tree.path.resolved, &path.resolved));
            let moved =
                moved.map(|(to, rest)| self.paths.classify(format!("{}/{rest}", to.path.resolved)));
            let mut deleted = member(tree, Access::Delete, path);
            if is_directory {
                walk.skip_current_dir();
                deleted.tags.insert(FileTag::Tree);
            }
            members.push(deleted);
            members.extend(moved.map(|path| member(tree, Access::Write, path)));
        }
        Ok(is_complete)
    }

    /// Returns whether restoring a path from `HEAD` would undo the agent's changes and no other
    /// changes.
    fn would_restore(&self, baselines: &Baselines, path: &str) -> io::Result<bool> {
        if baselines.is_rebuilt {
            return Ok(false);
        }
        let paths = baselines.entries_under(path).map(|(path, _)| path);
        let at_head = fingerprints_at_head(&self.root, paths)?;
        let mut reverted = at_head
            .into_iter()
            .filter_map(|(path, committed)| Some((baselines.entry(&path)?, Some(committed))))
            .filter(|(entry, committed)| entry.current != *committed)
            .peekable();
        // The agent may also discard what it did to its own files since it committed them.
        Ok(reverted.peek().is_some()
            && reverted.all(|(entry, committed)| entry.baseline == committed || entry.is_own))
    }

    /// Computes the file's new content, so that policies see whole lines with their context. If
    /// that is not possible, the edits stay as the call stated them.
    fn predict_edits(
        &self,
        dir: &Dir,
        baselines: &Baselines,
        relative: &str,
        file: &mut FileEffect,
    ) -> io::Result<()> {
        let unmasked = self.find_unmasked(relative, file);
        let current = Content::read(dir, unmasked.as_deref().unwrap_or(relative))?
            .and_then(|content| content.text);
        let predicted = match &file.edits {
            Some(edits) => apply_edits(current.clone(), edits),
            None => file.copy_of.as_deref().and_then(read_text),
        };
        let Some(predicted) = predicted else { return Ok(()) };
        if baselines.entry(relative).is_some_and(|entry| entry.differs())
            && baselines.text(relative, &self.copies())?.is_some_and(|text| text == predicted)
        {
            file.tags.insert(FileTag::Restores);
        }
        if may_contain_tests(relative) {
            file.tests = current.as_deref().and_then(|current| changed_tests(current, &predicted));
        }
        file.edits = Some(match current {
            Some(current) => hunks(&current, &predicted),
            None => vec![Edit::overwrite(&predicted)],
        });
        Ok(())
    }

    /// Returns the relative path of the existing file that `file` names, if masking replaced a
    /// credential in that path with a wildcard. Returns `None` if several files qualify.
    fn find_unmasked(&self, relative: &str, file: &FileEffect) -> Option<String> {
        if !file.has(FileTag::Pattern) {
            return None;
        }
        let (root, matches) = (self.paths.workspace()?, self.paths.glob("", &file.path.resolved)?);
        let inside = matches.iter().filter_map(|path| strip_dir(root, path));
        let mut candidates = inside.filter(|path| masks_to(path, relative));
        candidates.next().filter(|_| candidates.next().is_none()).map(str::to_owned)
    }

    /// Tags the deleted files that git could restore exactly.
    fn tag_committed(&self, dir: &Dir, files: &mut [FileEffect]) -> io::Result<()> {
        let is_candidate = |file: &&mut FileEffect| {
            file.access == Access::Delete
                && file.has(FileTag::Exists)
                && !file.has(FileTag::Tree)
                && !file.has(FileTag::Own)
        };
        let mut deleted: BTreeMap<_, _> = files
            .iter_mut()
            .filter(is_candidate)
            .filter_map(|file| Some((file.path.relative.clone()?, file)))
            .collect();
        for (path, committed) in fingerprints_at_head(&self.root, deleted.keys())? {
            let Some(file) = deleted.get_mut(&path) else { continue };
            file.tags.remove(&FileTag::Ignored);
            if Content::read(dir, &path)?.is_some_and(|content| content.fingerprint == committed) {
                file.tags.insert(FileTag::Committed);
            }
        }
        Ok(())
    }
}

/// Returns whether an effect, as the analysis stated it, writes a whole file. The analysis tags a
/// file that is edited or appended to as existing.
fn is_whole_write(file: &FileEffect) -> bool {
    file.access == Access::Write
        && ![FileTag::Exists, FileTag::Metadata, FileTag::Tree].into_iter().any(|tag| file.has(tag))
        && file.edits.iter().flatten().all(|edit| edit.before.is_none())
}

/// Returns the effect on one file of deleting or moving `tree`.
fn member(tree: &FileEffect, access: Access, path: Path) -> FileEffect {
    let mut file =
        FileEffect { is_from_script: tree.is_from_script, ..FileEffect::new(access, path) };
    file.tags.insert(if access == Access::Delete { FileTag::Exists } else { FileTag::Missing });
    file.tags.extend(tree.has(FileTag::Moved).then_some(FileTag::Moved));
    file
}

/// Returns `None` if an edit does not apply.
fn apply_edits(text: Option<String>, edits: &[Edit]) -> Option<String> {
    let apply = |text: Option<String>, edit: &Edit| {
        let edited = match edit.before.as_deref().map(|before| before.replace("\r\n", "\n")) {
            None => edit.after.replace("\r\n", "\n"),
            Some(before) if before.is_empty() => text.unwrap_or_default() + &edit.after,
            Some(before) => text
                .filter(|text| (1..=MAX_REPLACEMENTS).contains(&text.matches(&before).count()))?
                .replace(&before, &edit.after),
        };
        Some(Some(edited))
    };
    edits.iter().try_fold(text, apply).flatten()
}

/// Reads the source of a copy, which can be anywhere. After a failure, the edits remain unknown.
fn read_text(path: &str) -> Option<String> {
    let (directory, name) = path.rsplit_once('/')?;
    let content = Dir::open_ambient_dir(format!("{directory}/"), cap_std::ambient_authority())
        .and_then(|dir| Content::read(&dir, name));
    // The path is not logged, because it has not been masked.
    let log =
        |error: &io::Error| tracing::debug!("cannot read the source of a copy: {}", error.kind());
    content.inspect_err(log).ok()??.text
}

/// Tags a directory as own or committed if all of its files are, apart from the ignored ones.
fn tag_from_members(files: &mut [FileEffect], directory: &str) {
    let is_member = |file: &&FileEffect| {
        file.access == Access::Delete
            && strip_dir(directory, &file.path.resolved).is_some_and(|rest| !rest.is_empty())
    };
    let mut not_own = files
        .iter()
        .filter(is_member)
        .filter(|file| !file.has(FileTag::Ignored) || file.path.zone == Zone::Guard)
        .filter(|file| !file.has(FileTag::Own))
        .peekable();
    let tag = match not_own.peek() {
        None => Some(FileTag::Own),
        Some(_) => not_own.all(|file| file.has(FileTag::Committed)).then_some(FileTag::Committed),
    };
    files
        .iter_mut()
        .filter(|file| file.access == Access::Delete && file.path.resolved == directory)
        .for_each(|file| file.tags.extend(tag));
}
