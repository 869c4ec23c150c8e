//! Finds the files that may have changed, without reading any.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{SystemTime, UNIX_EPOCH};

use cap_std::fs::{Dir, Metadata, MetadataExt};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::ignored::Ignored;
use crate::event::Fingerprint;

/// Starting threads takes longer than looking at fewer files than this.
const FILES_FOR_THREADS: usize = 2000;

/// Every folder that isn't ignored, by its path from the root.
#[derive(Serialize, Deserialize)]
pub(super) struct Snapshot(BTreeMap<String, Folder>);

#[derive(Default, Serialize, Deserialize)]
struct Folder {
    stamp: Stamp,
    files: Vec<(String, Stamp)>,
}

/// Differs after any change, since no program can set a file's change time. `None` for a file that
/// changed so lately that the clock might not tell the next change from that one.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Stamp(Option<u64>);

#[derive(Default)]
pub(super) struct Scan {
    /// Files that appeared, went, or have another stamp.
    pub(super) touched: Vec<String>,
    /// Those that appeared.
    pub(super) new: BTreeSet<String>,
    /// Whether the snapshot differs from the stored one.
    pub(super) is_stale: bool,
}

impl Stamp {
    fn of(metadata: &Metadata, now_ms: i64) -> Self {
        let changed_ms =
            metadata.ctime().saturating_mul(1000).saturating_add(metadata.ctime_nsec() / 1_000_000);
        let tick_ms = if metadata.ctime_nsec() == 0 { 2000 } else { 11 };
        let fields = [
            metadata.ctime(),
            metadata.ctime_nsec(),
            metadata.mtime_nsec(),
            metadata.size().cast_signed(),
            metadata.ino().cast_signed(),
        ];
        Self(
            (now_ms.abs_diff(changed_ms) > tick_ms)
                .then(|| Fingerprint::of(fields.map(i64::to_le_bytes).as_flattened()).0),
        )
    }

    /// Takes the new value, and says whether there may have been a change.
    fn update(&mut self, now: Self) -> bool {
        std::mem::replace(self, now).0.is_none_or(|before| Some(before) != now.0)
    }
}

impl Default for Snapshot {
    fn default() -> Self {
        Self(BTreeMap::from([(String::new(), Folder::default())]))
    }
}

enum Seen {
    Same,
    /// Names have come or gone.
    Relisted,
    Gone,
}

impl Snapshot {
    /// `None` if there are more than `limit` files.
    pub(super) fn refresh(
        &mut self,
        root: &Dir,
        ignored: &mut Ignored,
        limit: usize,
    ) -> Option<Scan> {
        let now_ms = SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .ok()
            .and_then(|now| now.as_millis().try_into().ok())
            .unwrap_or(0);
        let mut count: usize = self.0.values().map(|folder| folder.files.len()).sum();
        let examine =
            |(path, folder): (&String, &mut Folder)| match folder.examine(root, path, now_ms) {
                (Seen::Same, touched) if touched.is_empty() => None,
                (seen, touched) => Some((path.clone(), seen, touched)),
            };
        let news: Vec<_> = if count < FILES_FOR_THREADS {
            self.0.iter_mut().filter_map(examine).collect()
        } else {
            self.0.par_iter_mut().filter_map(examine).collect()
        };

        let mut scan = Scan { is_stale: !news.is_empty(), ..Scan::default() };
        let mut to_list = Vec::new();
        for (path, seen, touched) in news {
            scan.touched.extend(touched);
            match seen {
                Seen::Same => {}
                Seen::Relisted => to_list.push(path),
                Seen::Gone => drop(self.0.remove(&path)),
            }
        }
        while let Some(path) = to_list.pop() {
            let mut folder = self.0.remove(&path).unwrap_or_default();
            let known: BTreeSet<_> = folder.files.iter().map(|(name, _)| name.clone()).collect();
            for entry in root.read_dir(or_here(&path)).into_iter().flatten().flatten() {
                let (Ok(name), Ok(kind)) = (entry.file_name().into_string(), entry.file_type())
                else {
                    continue;
                };
                let child = join(&path, &name);
                let is_known =
                    if kind.is_dir() { self.0.contains_key(&child) } else { known.contains(&name) };
                if is_known
                    || !(kind.is_dir() || kind.is_file() || kind.is_symlink())
                    || ignored.is_ignored(&child, kind.is_dir())
                {
                    continue;
                }
                let stamp = entry
                    .metadata()
                    .map(|metadata| Stamp::of(&metadata, now_ms))
                    .unwrap_or_default();
                if kind.is_dir() {
                    self.0.insert(child.clone(), Folder { stamp, files: Vec::new() });
                    to_list.push(child);
                } else {
                    folder.files.push((name, stamp));
                    scan.new.insert(child);
                }
                count += 1;
            }
            self.0.insert(path, folder);
            if count > limit {
                return None;
            }
        }
        scan.touched.extend(scan.new.iter().cloned());
        scan.touched.sort();
        scan.touched.dedup();
        Some(scan)
    }
}

impl Folder {
    /// Also returns the files that may have changed.
    fn examine(&mut self, root: &Dir, path: &str, now_ms: i64) -> (Seen, Vec<String>) {
        let Ok((metadata, dir)) =
            root.open_dir(or_here(path)).and_then(|dir| Ok((dir.dir_metadata()?, dir)))
        else {
            return (Seen::Gone, self.files.iter().map(|(name, _)| join(path, name)).collect());
        };
        let mut touched = Vec::new();
        self.files.retain_mut(|(name, stamp)| {
            let metadata = dir.symlink_metadata(&*name).ok().filter(|metadata| !metadata.is_dir());
            if metadata.as_ref().is_none_or(|metadata| stamp.update(Stamp::of(metadata, now_ms))) {
                touched.push(join(path, name));
            }
            metadata.is_some()
        });
        (
            if self.stamp.update(Stamp::of(&metadata, now_ms)) {
                Seen::Relisted
            } else {
                Seen::Same
            },
            touched,
        )
    }
}

fn or_here(path: &str) -> &str {
    if path.is_empty() { "." } else { path }
}

fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.to_owned() } else { format!("{folder}/{name}") }
}
