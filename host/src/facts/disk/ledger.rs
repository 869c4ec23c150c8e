//! For each file that differs from the starting commit: what it holds, and what it held before the agent changed it.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use cap_std::fs::Dir;
use serde::{Deserialize, Serialize};

use super::content::{Content, Texts, hunks};
use crate::event::{Author, Change, ChangeKind, Edit, Fingerprint, Path};
use crate::facts::scene::under;

/// Of the files that git can't give back, only this much is copied at the start.
const MAX_COPIED_BYTES: usize = 16 << 20;
const MAX_COPIED_FILES: usize = 2000;
const MAX_READ_FILES: usize = 20_000;
const MAX_EDIT_BYTES: usize = 128 << 10;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Ledger {
    entries: BTreeMap<String, Entry>,
    /// The paths in commits that the session made.
    pub(super) committed_by_agent: BTreeSet<String>,
}

/// `None` stands for no such file.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Entry {
    pub(super) baseline: Option<Fingerprint>,
    pub(super) current: Option<Fingerprint>,
    pub(super) is_own: bool,
}

impl Ledger {
    pub(super) fn starting_with(
        root: &Dir,
        uncommitted: BTreeSet<String>,
        texts: &Texts,
    ) -> io::Result<Self> {
        let mut paths = Vec::from_iter(uncommitted);
        // If there isn't room for all, these are the ones whose old text a policy will want.
        paths.sort_by_cached_key(|path| {
            !["test", "Test", "spec"].iter().any(|word| path.contains(word))
        });
        let (mut ledger, mut copied) = (Self::default(), 0);
        for (index, path) in paths.into_iter().enumerate() {
            let unread = || Some(Content { fingerprint: Fingerprint::default(), text: None });
            let mut content =
                if index < MAX_READ_FILES { Content::read(root, &path) } else { unread() };
            if let Some(content) = &mut content {
                copied += content.text.as_ref().map_or(0, String::len);
                content.text.take_if(|_| copied > MAX_COPIED_BYTES || index >= MAX_COPIED_FILES);
            }
            ledger.learn_baseline(&path, content.as_ref(), texts)?;
        }
        Ok(ledger)
    }

    pub(super) fn knows(&self, path: &str) -> bool {
        self.entries.contains_key(path)
    }

    pub(super) fn entry(&self, path: &str) -> Option<Entry> {
        self.entries.get(path).copied()
    }

    pub(super) fn entries_under(&self, folder: &str) -> Vec<(String, Entry)> {
        let inside = self
            .entries
            .iter()
            .filter(|(path, _)| folder.is_empty() || under(folder, path).is_some());
        inside.map(|(path, entry)| (path.clone(), *entry)).collect()
    }

    pub(super) fn learn_baseline(
        &mut self,
        path: &str,
        content: Option<&Content>,
        texts: &Texts,
    ) -> io::Result<()> {
        let fingerprint = content.map(|content| content.fingerprint);
        self.entries.insert(
            path.to_owned(),
            Entry { baseline: fingerprint, current: fingerprint, is_own: false },
        );
        content.map_or(Ok(()), |content| texts.keep(content))
    }

    /// Takes note of what a file holds now. `None` if that is what it held before.
    pub(super) fn record(
        &mut self,
        relative: &str,
        path: Path,
        content: Option<&Content>,
        author: impl FnOnce(&Path) -> Author,
        texts: &Texts,
    ) -> io::Result<Option<Change>> {
        let Entry { baseline, current: before, is_own } = self.entry(relative).unwrap_or_default();
        let after = content.map(|content| content.fingerprint);
        if after == before {
            return Ok(None);
        }
        let kind = match (baseline, after) {
            _ if baseline == after => ChangeKind::Restored,
            (None, _) => ChangeKind::Added,
            (_, None) => ChangeKind::Deleted,
            _ => ChangeKind::Modified,
        };
        let author = author(&path);
        let edits = (!matches!(author, Author::Person | Author::Git))
            .then(|| edits_since(baseline, content, texts))
            .flatten();
        if author == Author::Agent {
            let is_own = after.is_some() && (is_own || (baseline.is_none() && before.is_none()));
            self.entries.insert(relative.to_owned(), Entry { baseline, current: after, is_own });
        } else {
            self.learn_baseline(relative, content, texts)?;
        }
        Ok(Some(Change { path, kind, author, before, after, edits }))
    }

    /// A file that was only moved is not the session's own work.
    pub(super) fn disown_renamed(&mut self, changes: &[Change]) {
        let gone: BTreeSet<_> = changes
            .iter()
            .filter(|change| change.kind == ChangeKind::Deleted)
            .map(|change| change.before)
            .collect();
        for change in
            changes.iter().filter(|change| change.before.is_none() && gone.contains(&change.after))
        {
            change
                .path
                .relative
                .as_ref()
                .and_then(|path| self.entries.get_mut(path))
                .into_iter()
                .for_each(|entry| entry.is_own = false);
        }
    }
}

fn edits_since(
    baseline: Option<Fingerprint>,
    content: Option<&Content>,
    texts: &Texts,
) -> Option<Vec<Edit>> {
    let before = baseline.map_or_else(|| Some(String::new()), |baseline| texts.get(baseline))?;
    let edits = hunks(&before, content?.text.as_deref()?);
    (edits.iter().map(Edit::size).sum::<usize>() <= MAX_EDIT_BYTES).then_some(edits)
}
