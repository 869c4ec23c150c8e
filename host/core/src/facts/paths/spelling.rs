//! Finds how a path is spelled on a disk that ignores case and Unicode normalization.
//!
//! Policies, patterns and checkpoints compare paths as text, so they all need the same spelling.

use std::collections::BTreeMap;
use std::fs;
use std::sync::{Mutex, PoisonError};

use super::platform::fold;

/// The names in each directory that has been read, by their folded form. A command can name
/// thousands of files in one directory.
#[derive(Default)]
pub(super) struct StoredNames(Mutex<BTreeMap<String, BTreeMap<String, String>>>);

impl StoredNames {
    /// Appends `rest` to `directory`. A name that does not exist keeps its spelling.
    pub(super) fn join(&self, directory: &str, rest: &str) -> String {
        let mut listings = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let names = rest.split('/').filter(|name| !name.is_empty());
        names.fold(directory.to_owned(), |parent, name| {
            let listing = listings.entry(parent.clone()).or_insert_with(|| list(&parent));
            let stored = listing.get(&fold(name)).map_or(name, String::as_str);
            format!("{}/{stored}", parent.trim_end_matches('/'))
        })
    }
}

fn list(directory: &str) -> BTreeMap<String, String> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
    names.map(|name| (fold(&name), name)).collect()
}
