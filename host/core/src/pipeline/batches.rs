//! Splits a list of changes, so that no event can use up a policy's fuel however many files change.

use std::collections::{BTreeMap, HashMap};

use crate::event::{Change, ChangeKind, Edit, Fingerprint};
use crate::facts::MAX_EDIT_BYTES;

const MAX_CHANGES: usize = 200;

/// Splits changes into groups that are small enough for one event.
///
/// The two ends of a move stay together, because a policy would take the first for a deletion.
pub(super) fn batches(changes: Vec<Change>) -> Vec<Vec<Change>> {
    if changes.len() <= MAX_CHANGES && edit_bytes(&changes) <= MAX_EDIT_BYTES {
        return Vec::from_iter((!changes.is_empty()).then_some(changes));
    }
    let sources = move_sources(&changes);
    let mut groups = BTreeMap::<usize, Vec<Change>>::new();
    for (index, change) in changes.into_iter().enumerate() {
        groups.entry(sources.get(&index).copied().unwrap_or(index)).or_default().push(change);
    }

    let (mut batches, mut bytes) = (Vec::<Vec<Change>>::new(), 0);
    for group in groups.into_values() {
        let size = edit_bytes(&group);
        bytes += size;
        match batches.last_mut() {
            Some(batch) if batch.len() + group.len() <= MAX_CHANGES && bytes <= MAX_EDIT_BYTES => {
                batch.extend(group)
            }
            _ => {
                batches.push(group);
                bytes = size;
            }
        }
    }
    batches
}

fn edit_bytes(changes: &[Change]) -> usize {
    changes.iter().flat_map(|change| change.edits.iter().flatten()).map(Edit::size).sum()
}

/// Maps the index of each moved file to the index of the deleted file that had its content.
fn move_sources(changes: &[Change]) -> HashMap<usize, usize> {
    let indexed = || changes.iter().enumerate();
    let mut deleted: Vec<_> = indexed()
        .filter(|(_, change)| change.kind == ChangeKind::Deleted)
        .filter_map(|(index, change)| Some((index, change.before?, file_name(change))))
        .collect();
    let mut sources = HashMap::new();
    // Many files can have the same content, so those that have kept their names are paired first.
    for needs_same_name in [true, false] {
        let key = |content: Fingerprint, name| (content, needs_same_name.then_some(name));
        let mut destinations = BTreeMap::<_, Vec<usize>>::new();
        for (index, change) in indexed().rev().filter(|(index, _)| !sources.contains_key(index)) {
            if let Some(content) = change.after {
                destinations.entry(key(content, file_name(change))).or_default().push(index);
            }
        }
        deleted.retain(|&(source, content, name)| {
            let destination = destinations.get_mut(&key(content, name)).and_then(Vec::pop);
            sources.extend(destination.map(|index| (index, source)));
            destination.is_none()
        });
    }
    sources
}

fn file_name(change: &Change) -> &str {
    change.path.resolved.rsplit('/').next().unwrap_or_default()
}
