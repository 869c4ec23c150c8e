//! Finds the earlier sessions whose rows a fork has copied.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::format::Header;
use crate::agents::decode::Origin;

/// The known transcripts of main agents, indexed by how a fork refers to them.
#[derive(Default)]
pub(super) struct Forks {
    by_session: BTreeMap<String, PathBuf>,
    by_first_row: BTreeMap<String, Vec<Relative>>,
}

/// One of several transcripts that begin with the same row. Older ones are ordered first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Relative {
    created: Option<SystemTime>,
    path: PathBuf,
    session: Option<String>,
}

impl Relative {
    fn new(path: &Path, header: &Header) -> Self {
        let metadata = path.metadata();
        let created = metadata.and_then(|file| file.created().or_else(|_| file.modified())).ok();
        // Old versions keep the parent's id in the copied rows, so only the name has the new one.
        let name = path.file_stem().and_then(|name| name.to_str()).filter(|name| is_uuid(name));
        let session = name.map(str::to_owned).or_else(|| header.ids.session.clone());
        Self { created, path: path.to_owned(), session }
    }
}

impl Forks {
    /// Adds a transcript. Only the age of its file can suggest that a transcript with the same first
    /// row is the parent, so that counts only if both are being replayed.
    pub(super) fn add(&mut self, path: &Path, header: &Header, is_replayed: bool) {
        if let (Some(session), None) = (&header.ids.session, &header.ids.subagent) {
            self.by_session.entry(session.clone()).or_insert_with(|| path.to_owned());
            if let (Some(Origin::FirstRow(row)), true) = (&header.ids.origin, is_replayed) {
                self.by_first_row.entry(row.clone()).or_default().push(Relative::new(path, header));
            }
        }
    }

    pub(super) fn ancestors(&self, path: &Path, header: &Header) -> Vec<PathBuf> {
        match &header.ids.origin {
            Some(Origin::ForkOf(parent)) => {
                Vec::from_iter(self.by_session.get(parent).filter(|&file| file != path).cloned())
            }
            Some(Origin::FirstRow(row)) => {
                let own = Relative::new(path, header);
                let relatives = self.by_first_row.get(row).into_iter().flatten();
                relatives
                    .filter(|other| **other < own && other.session != own.session)
                    .map(|other| other.path.clone())
                    .collect()
            }
            Some(Origin::Session) | None => Vec::new(),
        }
    }
}

fn is_uuid(text: &str) -> bool {
    text.split('-').map(str::len).eq([8, 4, 4, 4, 12])
}
