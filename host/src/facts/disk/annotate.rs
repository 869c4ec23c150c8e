//! Adds to a call's effects what the disk knows of its files.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use cap_std::fs::Dir;
use walkdir::WalkDir;

use super::Disk;
use super::content::{Content, hunks};
use super::git::Git;
use super::ignored::Ignored;
use crate::event::{Access, Edit, FileEffect, FileTag, Fingerprint, Zone};
use crate::facts::scene::under;

/// How many of the files in deleted or moved folders are named one by one.
const MAX_MEMBERS: usize = 400;

impl Disk<'_> {
    pub(crate) fn annotate(&mut self, files: &mut Vec<FileEffect>) -> io::Result<()> {
        let mut moved_here = BTreeSet::new();
        for file in files.iter_mut() {
            self.tag_existence(file, moved_here.contains(&file.path.resolved));
            moved_here.extend(
                (file.access == Access::Write && file.has(FileTag::Moved))
                    .then(|| file.path.resolved.clone()),
            );
        }
        if files.iter().all(|file| file.access == Access::Read) {
            return Ok(());
        }
        let Ok(dir) = Dir::open_ambient_dir(&self.root, cap_std::ambient_authority()) else {
            return Ok(());
        };
        let mut ignored = Ignored::new(&self.root, BTreeSet::new());
        let whole_trees = self.add_members(files, &mut ignored);

        let mut written = BTreeSet::new();
        for file in files.iter_mut().filter(|file| file.access != Access::Read) {
            let Some(relative) = file.path.relative.clone() else { continue };
            if ignored.is_ignored(&relative, file.has(FileTag::Tree))
                && !relative.split('/').any(|name| name == ".git")
            {
                file.tags.insert(FileTag::Ignored);
            }
            file.tags.extend(
                self.ledger()
                    .entry(&relative)
                    .is_some_and(|entry| entry.is_own)
                    .then_some(FileTag::Own),
            );
            if file.has(FileTag::Reverts) {
                file.tags.extend(self.would_restore(&relative)?.then_some(FileTag::Restores));
            } else if file.access == Access::Write
                && !file.has(FileTag::Metadata)
                && written.insert(relative.clone())
            {
                self.foresee(&dir, &relative, file);
            }
        }
        self.tag_committed(&dir, files)?;
        for tree in whole_trees {
            tag_as_members_are(files, &tree);
        }
        Ok(())
    }

    fn tag_existence(&self, file: &mut FileEffect, was_moved_here: bool) {
        let exists = if file.has(FileTag::Pattern) {
            self.scene
                .glob("", &file.path.resolved)
                .map(|matches| !matches.is_empty() || self.scene.exists(&file.path) == Some(true))
        } else {
            self.scene.exists(&file.path).map(|exists| exists || was_moved_here)
        };
        if let Some(exists) = exists {
            file.tags.retain(|tag| ![FileTag::Exists, FileTag::Missing].contains(tag));
            file.tags.insert(if exists { FileTag::Exists } else { FileTag::Missing });
        }
        if exists == Some(true)
            && !file.has(FileTag::Pattern)
            && self.scene.is_folder(&file.path) == Some(false)
        {
            file.tags.remove(&FileTag::Tree);
        }
    }

    /// Names the files in each folder that is deleted or moved. Returns the folders of which all are named.
    fn add_members(&self, files: &mut Vec<FileEffect>, ignored: &mut Ignored) -> Vec<String> {
        let (mut members, mut whole_trees) = (Vec::new(), Vec::new());
        for (index, tree) in files
            .iter()
            .enumerate()
            .filter(|(_, file)| file.access == Access::Delete && file.has(FileTag::Tree))
        {
            let member = |access, path, tag| FileEffect {
                tags: tree
                    .tags
                    .iter()
                    .copied()
                    .filter(|&tag| tag == FileTag::Moved)
                    .chain([tag])
                    .collect(),
                ..FileEffect::new(access, path)
            };
            members.extend(
                self.scene
                    .guard_under(&tree.path)
                    .into_iter()
                    .map(|path| member(Access::Delete, path, FileTag::Exists)),
            );
            let is_listed =
                tree.path.relative.as_ref().is_some_and(|folder| !ignored.is_ignored(folder, true));
            if !is_listed || self.scene.is_folder(&tree.path) != Some(true) {
                continue;
            }
            let destination = files
                .get(index + 1)
                .filter(|next| tree.has(FileTag::Moved) && next.has(FileTag::Moved));
            let mut walk =
                WalkDir::new(&tree.path.resolved).min_depth(1).sort_by_file_name().into_iter();
            while let Some(Ok(entry)) = walk.next().filter(|_| members.len() < MAX_MEMBERS) {
                let path = self.scene.place(entry.path().to_string_lossy().into_owned());
                let is_folder = entry.file_type().is_dir();
                if is_folder
                    && !path
                        .relative
                        .as_ref()
                        .is_some_and(|folder| ignored.is_ignored(folder, true))
                {
                    continue;
                }
                let arrives = destination
                    .zip(under(&tree.path.resolved, &path.resolved))
                    .map(|(to, rest)| format!("{}/{rest}", to.path.resolved));
                members.push(member(Access::Delete, path, FileTag::Exists));
                if is_folder {
                    walk.skip_current_dir();
                    members.last_mut().map(|folder| folder.tags.insert(FileTag::Tree));
                }
                members.extend(
                    arrives.map(|path| {
                        member(Access::Write, self.scene.place(path), FileTag::Missing)
                    }),
                );
            }
            whole_trees.extend((members.len() < MAX_MEMBERS).then(|| tree.path.resolved.clone()));
        }
        files.extend(members);
        whole_trees
    }

    /// Whether taking a path from `HEAD` would undo the agent's changes, and nobody else's.
    fn would_restore(&mut self, path: &str) -> io::Result<bool> {
        let entries: BTreeMap<_, _> = self.ledger().entries_under(path).into_iter().collect();
        let (mut undoes_own, mut loses_work) = (false, false);
        Git::new(&self.root).read(
            Some("HEAD"),
            &entries.keys().cloned().collect::<Vec<_>>(),
            |path, committed| {
                if let Some((entry, committed)) = entries
                    .get(path)
                    .zip(committed)
                    .filter(|(entry, committed)| entry.current != Some(committed.fingerprint))
                {
                    // What the agent did since its own commit is its own to throw away, too.
                    *(if entry.baseline == Some(committed.fingerprint) || entry.is_own {
                        &mut undoes_own
                    } else {
                        &mut loses_work
                    }) = true;
                }
                Ok(())
            },
        )?;
        Ok(undoes_own && !loses_work)
    }

    /// Works out the file's new content, so that policies see whole lines and what is around them.
    fn foresee(&mut self, dir: &Dir, relative: &str, file: &mut FileEffect) {
        let now = Content::read(dir, relative).and_then(|content| content.text);
        let original = || {
            let (folder, name) = file.copy_of.as_ref()?.rsplit_once('/')?;
            Content::read(
                &Dir::open_ambient_dir(format!("{folder}/"), cap_std::ambient_authority()).ok()?,
                name,
            )?
            .text
        };
        let apply = |text: Option<String>, edit: &Edit| match edit
            .before
            .as_deref()
            .map(|before| before.replace("\r\n", "\n"))
        {
            None => Some(Some(edit.after.replace("\r\n", "\n"))),
            Some(before) if before.is_empty() => Some(Some(text.unwrap_or_default() + &edit.after)),
            Some(before) => {
                let text =
                    text.filter(|text| (1..=100).contains(&text.matches(&before).count()))?;
                Some(Some(text.replace(&before, &edit.after)))
            }
        };
        let then = match &file.edits {
            Some(edits) => edits.iter().try_fold(now.clone(), apply).flatten(),
            None => original(),
        };
        let Some(then) = then else { return };
        let baseline = self
            .ledger()
            .entry(relative)
            .filter(|entry| entry.baseline != entry.current)
            .and_then(|entry| entry.baseline);
        if baseline.and_then(|baseline| self.texts().get(baseline)).is_some_and(|text| text == then)
        {
            file.tags.insert(FileTag::Restores);
        }
        file.edits =
            Some(now.map_or_else(|| vec![Edit::overwrite(&then)], |now| hunks(&now, &then)));
    }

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
        Git::new(&self.root).read(
            Some("HEAD"),
            &deleted.keys().cloned().collect::<Vec<_>>(),
            |path, committed| {
                let fingerprint = |content: Option<Content>| -> Option<Fingerprint> {
                    Some(content?.fingerprint)
                };
                if let Some((file, committed)) = deleted.get_mut(path).zip(fingerprint(committed)) {
                    file.tags.remove(&FileTag::Ignored);
                    file.tags.extend(
                        (fingerprint(Content::read(dir, path)) == Some(committed))
                            .then_some(FileTag::Committed),
                    );
                }
                Ok(())
            },
        )
    }
}

/// A folder is the session's own, or committed, if all that matters in it is.
fn tag_as_members_are(files: &mut [FileEffect], folder: &str) {
    let is_member = |file: &&FileEffect| {
        file.access == Access::Delete
            && under(folder, &file.path.resolved).is_some_and(|rest| !rest.is_empty())
    };
    let members: Vec<_> = files
        .iter()
        .filter(is_member)
        .filter(|file| !file.has(FileTag::Ignored) || file.path.zone == Zone::Guard)
        .collect();
    let tag = match members
        .iter()
        .filter(|file| !file.has(FileTag::Own))
        .map(|file| file.has(FileTag::Committed))
        .min()
    {
        None => Some(FileTag::Own),
        Some(are_all_committed) => are_all_committed.then_some(FileTag::Committed),
    };
    files
        .iter_mut()
        .filter(|file| file.access == Access::Delete && file.path.resolved == folder)
        .for_each(|file| file.tags.extend(tag));
}
