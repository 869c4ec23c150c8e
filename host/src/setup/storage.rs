//! Describes how much space Fusebox uses, and for how long.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use walkdir::WalkDir;

use crate::admin::Admin;
use crate::term;

pub(super) fn describe_storage(admin: &Admin) -> anyhow::Result<String> {
    let (state, cache) = (&admin.home.state, &admin.home.cache);
    let journal = size(&state.join("journal.db")) + size(&state.join("journal.db-wal"));
    let checkpoints = size(&state.join("checkpoints"));
    let other = size(state).saturating_sub(journal + checkpoints);
    let [journal, checkpoints, other, cache] =
        [journal, checkpoints, other, size(cache)].map(term::bytes);
    let time = admin.retention()?.0.map_or("until `fusebox prune`".to_owned(), |days| {
        format!("for {}", term::count(days, "day"))
    });
    Ok(format!(
        "journal {journal}, checkpoints {checkpoints}, other state {other}, cache {cache}; idle sessions are kept {time}"
    ))
}

/// Sessions share saved content through hard links, so each link counts for its share.
fn size(path: &Path) -> usize {
    let files = WalkDir::new(path).into_iter().flatten().flat_map(|entry| entry.metadata());
    let bytes: u64 =
        files.filter(Metadata::is_file).map(|file| file.len() / file.nlink().max(1)).sum();
    bytes.try_into().unwrap_or(usize::MAX)
}
