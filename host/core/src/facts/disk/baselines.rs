//! For each file that differs from the starting commit, records its current content and its
//! baseline, which is the content that it had before the agent changed it.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use cap_std::fs::{Dir, Metadata};
use serde::{Deserialize, Serialize};

use super::content::Content;
use super::copies::Copies;
use super::objects::ObjectId;
use super::store::{Stored, decode_body};
use super::subtree::at_or_under;
use crate::event::{Author, Change, ChangeKind, Edit, Fingerprint, Path};
use crate::facts::edits::{MAX_EDIT_BYTES, hunks, limit_size};

/// These limit how much uncommitted text is copied at the start. Changes to the remaining files are
/// reported without their edits.
const MAX_COPIED_BYTES: usize = 16 << 20;
const MAX_COPIED_FILES: usize = 2000;
/// These limit how much is read at the start. For the remaining files, any change to the metadata
/// is reported as a change.
const MAX_READ_BYTES: u64 = 512 << 20;
const MAX_READ_FILES: usize = 20_000;

/// Every watched file either has an entry here or is unchanged since the starting commit.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Baselines {
    entries: BTreeMap<String, Entry>,
    /// The copy of each baseline's text, by path.
    copies: BTreeMap<String, ObjectId>,
    /// The paths in the commits that the session made.
    pub(super) committed_by_agent: BTreeSet<String>,
    /// The baselines that were uncommitted work, and that `git stash` has removed.
    pub(super) stashed: BTreeMap<String, Fingerprint>,
    /// Whether these replace baselines that were lost. If so, a difference from a baseline may be
    /// the user's work.
    pub(super) is_rebuilt: bool,
}

/// A fingerprint of `None` means that the file does not exist.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Entry {
    pub(super) baseline: Option<Fingerprint>,
    pub(super) current: Option<Fingerprint>,
    /// Whether the agent created the file.
    pub(super) is_own: bool,
}

impl Entry {
    /// Returns whether the agent has changed the file and not restored it.
    pub(super) fn differs(&self) -> bool {
        self.current != self.baseline
    }
}

impl Stored for Baselines {
    const NAME: &str = "ledger";

    fn migrate(body: &[u8]) -> Option<Self> {
        let (entries, committed_by_agent) = decode_body(body)?;
        Some(Self { entries, committed_by_agent, ..Self::default() })
    }
}

impl Baselines {
    /// Takes the current content of `paths` as their baselines.
    pub(super) fn capture(
        root: &Dir,
        paths: impl IntoIterator<Item = String>,
        copies: &Copies,
    ) -> io::Result<Self> {
        let mut paths = Vec::from_iter(paths);
        // Tests come first, because policies are most likely to need their earlier text.
        paths.sort_by_cached_key(|path| {
            !["test", "Test", "spec"].iter().any(|word| path.contains(word))
        });
        let (mut baselines, mut read_bytes, mut copied_bytes) = (Self::default(), 0, 0);
        for (index, path) in paths.into_iter().enumerate() {
            let is_within_limits = |metadata: &Metadata| {
                read_bytes += metadata.len();
                index < MAX_READ_FILES && read_bytes <= MAX_READ_BYTES
            };
            let mut content = Content::read_if(root, &path, is_within_limits)?;
            if let Some(Content { text, .. }) = &mut content {
                copied_bytes += text.as_ref().map_or(0, String::len);
                text.take_if(|_| copied_bytes > MAX_COPIED_BYTES || index >= MAX_COPIED_FILES);
            }
            baselines.set_baseline(&path, content.as_ref(), copies);
        }
        Ok(baselines)
    }

    pub(super) fn entry(&self, path: &str) -> Option<Entry> {
        self.entries.get(path).copied()
    }

    /// Returns the entry for `path` and the entries under it. The empty path selects all of them.
    pub(super) fn entries_under(&self, path: &str) -> impl Iterator<Item = (&String, &Entry)> {
        at_or_under(&self.entries, path)
    }

    /// Returns the text of a file's baseline, if there is a copy of it.
    pub(super) fn text(&self, path: &str, copies: &Copies) -> io::Result<Option<String>> {
        let baseline = self.entry(path).and_then(|entry| entry.baseline);
        baseline.map_or(Ok(None), |baseline| copies.load(self.copies.get(path), baseline))
    }

    pub(super) fn object_ids(&self) -> impl Iterator<Item = &ObjectId> {
        self.copies.values()
    }

    /// Returns whether a watched file is at or under `path`, or was there until the agent deleted
    /// it.
    pub(super) fn has_file_at_or_under(&self, path: &str) -> bool {
        self.entries_under(path).any(|(_, entry)| entry.baseline.or(entry.current).is_some())
    }

    pub(super) fn set_baseline(&mut self, path: &str, content: Option<&Content>, copies: &Copies) {
        let fingerprint = content.map(|content| content.fingerprint);
        let entry = Entry { baseline: fingerprint, current: fingerprint, is_own: false };
        self.entries.insert(path.to_owned(), entry);
        match content.and_then(|content| copies.save(content)) {
            Some(id) => self.copies.insert(path.to_owned(), id),
            None => self.copies.remove(path),
        };
    }

    /// Updates the current content of a file, and keeps its baseline.
    pub(super) fn set_current(&mut self, path: &str, current: Option<Fingerprint>) {
        self.entries.entry(path.to_owned()).or_default().current = current;
    }

    /// Records a change to a file. Unless the agent made it, the new content becomes the baseline.
    pub(super) fn record(
        &mut self,
        relative: &str,
        path: Path,
        content: Option<&Content>,
        author: Author,
        copies: &Copies,
    ) -> io::Result<Change> {
        let Entry { baseline, current: before, is_own } = self.entry(relative).unwrap_or_default();
        let after = content.map(|content| content.fingerprint);
        let kind = match (baseline, after) {
            _ if baseline == after => ChangeKind::Restored,
            (None, _) => ChangeKind::Added,
            (_, None) => ChangeKind::Deleted,
            _ => ChangeKind::Modified,
        };
        let edits = match author {
            Author::Person | Author::Git => None,
            _ => self.edits(relative, content, copies)?,
        };
        if author == Author::Agent {
            let is_own = after.is_some() && (is_own || (baseline.is_none() && before.is_none()));
            self.entries.insert(relative.to_owned(), Entry { baseline, current: after, is_own });
        } else {
            self.set_baseline(relative, content, copies);
        }
        Ok(Change { before, after, edits, ..Change::new(path, kind, author) })
    }

    /// Records that the agent did not create a file.
    pub(super) fn disown(&mut self, path: &str) {
        if let Some(entry) = self.entries.get_mut(path) {
            entry.is_own = false;
        }
    }

    /// Disowns the files that the agent only moved.
    pub(super) fn disown_renamed(&mut self, changes: &[Change]) {
        let deleted = changes.iter().filter(|change| change.kind == ChangeKind::Deleted);
        let deleted: BTreeSet<_> = deleted.map(|change| change.before).collect();
        changes
            .iter()
            .filter(|change| change.before.is_none() && deleted.contains(&change.after))
            .filter_map(|change| change.path.relative.as_deref())
            .for_each(|path| self.disown(path));
    }

    /// Returns the edits since a file's baseline, or `None` if they are unknown or too large.
    fn edits(
        &self,
        path: &str,
        content: Option<&Content>,
        copies: &Copies,
    ) -> io::Result<Option<Vec<Edit>>> {
        let Some(after) = content.and_then(|content| content.text.as_deref()) else {
            return Ok(None);
        };
        let is_new = self.entry(path).is_none_or(|entry| entry.baseline.is_none());
        let before = if is_new { Some(String::new()) } else { self.text(path, copies)? };
        Ok(before.and_then(|before| limit_size(hunks(&before, after), MAX_EDIT_BYTES)))
    }
}
