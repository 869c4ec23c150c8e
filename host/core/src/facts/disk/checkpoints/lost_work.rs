//! Finds the work that a turn removed and that git does not have.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read};
use std::path::Path;

use super::history::History;
use super::log::{Changer, FileChange, Method, changes_by_path};
use super::state::CheckpointState;
use super::version::{Content, Version};
use super::words::{self, Words};
use crate::event::{self, FileTag, LostFile, LostWork};
use crate::facts::disk::git::Git;
use crate::facts::disk::objects::{Location, ObjectId};

const MAX_FILES: usize = 200;
/// At most this many files are read to find those that have lost words.
const MAX_CANDIDATES: usize = 2000;
/// At most this many of the commits that `HEAD` pointed to during the turn are searched.
const MAX_COMMITS: usize = 4;
/// The newest stash, and its untracked files.
const STASHES: [&str; 2] = ["refs/stash", "refs/stash^3"];

/// A file that had uncommitted content before the turn, and that the agent has changed.
struct Candidate<'a> {
    path: String,
    before: &'a Version,
    after: Option<&'a Version>,
    tags: BTreeSet<FileTag>,
}

/// Returns the work that the current turn has removed, or `None` if there is none.
pub(in crate::facts::disk) fn lost_files(
    root: &Path,
    location: Location,
    state: &CheckpointState,
    classify: impl Fn(&str) -> event::Path,
) -> io::Result<Option<LostWork>> {
    let turn = History::read_range(root, location, state, state.turn_position..state.log_bytes)?;
    let mut candidates = turn.candidates();
    candidates.sort_by_key(|file| {
        (
            file.tags.contains(&FileTag::Ignored),
            file.after.is_some(),
            file.path.matches('/').count(),
        )
    });
    candidates.truncate(MAX_CANDIDATES);
    // Most turns only add to files, and then git is not started.
    candidates.retain(|file| turn.measure(file, &[]).is_some());
    candidates.truncate(MAX_FILES);

    let git = Git::discover(root).filter(|_| !candidates.is_empty());
    let blobs = git
        .as_ref()
        .map(|git| turn.blobs(git, state, &candidates))
        .transpose()?
        .unwrap_or_default();
    let mut files = Vec::new();
    for file in candidates {
        let mut committed = Vec::new();
        if let Some((git, blobs)) = git.as_ref().zip(blobs.get(&file.path)) {
            committed = blobs.iter().map(|blob| read_blob(git, blob)).collect::<io::Result<_>>()?;
        }
        if committed.iter().all(|(id, _)| Some(id) != file.before.id())
            && let Some((words, lost_words)) =
                turn.measure(&file, &committed.iter().map(|(_, words)| words).collect::<Vec<_>>())
        {
            files.push(LostFile { path: classify(&file.path), tags: file.tags, words, lost_words });
        }
    }
    let checkpoint = turn.latest_turn().filter(|_| !files.is_empty());
    Ok(checkpoint.map(|id| LostWork { checkpoint: id.to_owned(), files }))
}

impl History {
    fn candidates(&self) -> Vec<Candidate<'_>> {
        let by_path = changes_by_path(&self.entries);
        let existing = by_path
            .values()
            .filter(|changes| changes.last().is_some_and(|last| last.after.is_some()));
        let mut holders = BTreeMap::<_, BTreeSet<_>>::new();
        for change in existing.flatten() {
            if let Some(version) = &change.after {
                holders.entry((version.id(), version.size)).or_default().insert(&change.path);
            }
        }
        // If another file that still exists has had the same content, the work was only moved.
        let is_elsewhere = |file: &Candidate| {
            let mut paths =
                holders.get(&(file.before.id(), file.before.size)).into_iter().flatten();
            paths.any(|path| **path != file.path)
        };
        // A file that vanished during a call is worth a mention, even if another session was active.
        let during_calls = self.entries.iter().filter(|entry| !entry.label.is_empty());
        let deletions =
            during_calls.flat_map(|entry| &entry.changes).filter(|change| change.after.is_none());
        let vanished: BTreeSet<_> = deletions.map(|change| change.path.as_str()).collect();

        let candidates = by_path
            .iter()
            .filter_map(|(path, changes)| self.candidate(changes, vanished.contains(path)));
        candidates.filter(|file| !is_elsewhere(file)).collect()
    }

    fn candidate<'a>(
        &self,
        changes: &[&'a FileChange],
        counts_unknown: bool,
    ) -> Option<Candidate<'a>> {
        let is_agents = |change: &&&FileChange| {
            matches!(change.by, Changer::Agent(_))
                || (counts_unknown && change.by == Changer::Unknown)
        };
        let first = *changes.iter().find(is_agents)?;
        let before = first.before.as_ref()?;
        let after = changes.last()?.after.as_ref().filter(|after| !after.mode.is_directory());
        let mut authors = changes.iter().filter(is_agents).map(|change| change.by);
        let tags = [
            (after.is_none(), FileTag::Missing),
            (authors.clone().all(|by| by == Changer::Agent(Method::Edit)), FileTag::Edited),
            (authors.any(|by| by == Changer::Agent(Method::Replace)), FileTag::Replaces),
            (first.is_ignored, FileTag::Ignored),
            (first.is_own, FileTag::Own),
            (before.is_restorable(&self.objects), FileTag::Saved),
        ];
        let tags = tags.into_iter().filter_map(|(applies, tag)| applies.then_some(tag)).collect();
        let is_changed_work = matches!(before.content, Content::Saved(_) | Content::NotSaved(_))
            && !after.is_some_and(|after| after.has_content_of(before));
        is_changed_work.then(|| Candidate { path: first.path.clone(), before, after, tags })
    }

    /// Returns the number of a file's words that are not `committed`, and how many of them are
    /// gone. Returns `None` if none are.
    fn measure(&self, file: &Candidate, committed: &[&Words]) -> Option<(u32, u32)> {
        let read = |version: &Version| Words::read(self.objects.open(version.id()?).ok()?).ok();
        let after = file.after.map_or(Some(Words::default()), read);
        let Some((before, after)) = read(file.before).zip(after) else {
            // Without the content, only the loss of the whole file is certain.
            return (file.after.is_none() || file.tags.contains(&FileTag::Replaces))
                .then_some((0, 0));
        };
        let lost = before.count_missing_from(&[committed, &[&after]].concat());
        (lost > 0).then(|| (before.count_missing_from(committed), lost))
    }

    /// Returns the blobs that git has for each file, in this turn's commits and in the stash.
    fn blobs(
        &self,
        git: &Git,
        state: &CheckpointState,
        files: &[Candidate],
    ) -> io::Result<BTreeMap<String, BTreeSet<String>>> {
        let earlier = self.entries.iter().filter_map(|entry| Some(&entry.head.as_ref()?.from));
        let commits = state.head.iter().chain(earlier).filter_map(|head| head.commit.as_deref());
        let paths = files.iter().map(|file| &file.path).collect();
        let mut blobs = BTreeMap::<_, BTreeSet<_>>::new();
        for revision in commits.take(MAX_COMMITS).chain(STASHES) {
            let Some(tree) = git.tree_of(revision)? else { continue };
            for (path, blob) in git.blob_ids(&tree, &paths)? {
                blobs.entry(path).or_default().insert(blob);
            }
        }
        Ok(blobs)
    }
}

fn read_blob(git: &Git, blob: &str) -> io::Result<(ObjectId, Words)> {
    git.read_blob(blob, None, |content| {
        let mut start = Vec::new();
        content.take(words::MAX_BYTES).read_to_end(&mut start)?;
        let id = ObjectId::of_copy(&mut start.chain(content), &mut io::sink())?;
        Ok((id, Words::read(start.as_slice())?))
    })
}
