//! For each file that differs from the starting commit, records its current content and its
//! baseline, which is the content that it had before the agent changed it.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::ops::Bound;

use cap_std::fs::{Dir, Metadata};
use serde::{Deserialize, Serialize};

use super::content::{Content, hunks};
use super::store::{ContentStore, Stored, decode_body};
use crate::event::{Author, Change, ChangeKind, Edit, Fingerprint, Path};

/// These limit how much uncommitted text is copied at the start. Changes to the remaining files are
/// reported without their edits.
const MAX_COPIED_BYTES: usize = 16 << 20;
const MAX_COPIED_FILES: usize = 2000;
/// These limit how much is read at the start. For the remaining files, any change to the metadata
/// is reported as a change.
const MAX_READ_BYTES: u64 = 512 << 20;
const MAX_READ_FILES: usize = 20_000;
/// Larger edits are reported as unknown.
const MAX_EDIT_BYTES: usize = 128 << 10;

/// Every watched file either has an entry here or is unchanged since the starting commit.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Baselines {
    entries: BTreeMap<String, Entry>,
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
        contents: &ContentStore,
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
            baselines.set_baseline(&path, content.as_ref(), contents)?;
        }
        Ok(baselines)
    }

    pub(super) fn entry(&self, path: &str) -> Option<Entry> {
        self.entries.get(path).copied()
    }

    /// Returns the entry for `path` and the entries under it. The empty path selects all of them.
    pub(super) fn entries_under(&self, path: &str) -> impl Iterator<Item = (&String, &Entry)> {
        let prefix = if path.is_empty() { String::new() } else { format!("{path}/") };
        let after = self.entries.range((Bound::Included(prefix.clone()), Bound::Unbounded));
        let inside = after.take_while(move |(other, _)| other.starts_with(&prefix));
        self.entries.get_key_value(path).into_iter().chain(inside)
    }

    /// Returns whether a watched file is at or under `path`, or was there until the agent deleted
    /// it.
    pub(super) fn has_file_at_or_under(&self, path: &str) -> bool {
        self.entries_under(path).any(|(_, entry)| entry.baseline.or(entry.current).is_some())
    }

    pub(super) fn set_baseline(
        &mut self,
        path: &str,
        content: Option<&Content>,
        contents: &ContentStore,
    ) -> io::Result<()> {
        let fingerprint = content.map(|content| content.fingerprint);
        let entry = Entry { baseline: fingerprint, current: fingerprint, is_own: false };
        self.entries.insert(path.to_owned(), entry);
        content.map_or(Ok(()), |content| contents.save(content))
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
        contents: &ContentStore,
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
            _ => edits_since(baseline, content, contents)?,
        };
        if author == Author::Agent {
            let is_own = after.is_some() && (is_own || (baseline.is_none() && before.is_none()));
            self.entries.insert(relative.to_owned(), Entry { baseline, current: after, is_own });
        } else {
            self.set_baseline(relative, content, contents)?;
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
}

/// Returns `None` if the edits are unknown or too large.
fn edits_since(
    baseline: Option<Fingerprint>,
    content: Option<&Content>,
    contents: &ContentStore,
) -> io::Result<Option<Vec<Edit>>> {
    let Some(after) = content.and_then(|content| content.text.as_deref()) else { return Ok(None) };
    let before = match baseline {
        Some(baseline) => contents.load(baseline)?,
        None => Some(String::new()),
    };
    let edits = before.map(|before| hunks(&before, after));
    Ok(edits.filter(|edits| edits.iter().map(Edit::size).sum::<usize>() <= MAX_EDIT_BYTES))
}
