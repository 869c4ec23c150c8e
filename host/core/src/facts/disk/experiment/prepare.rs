//! Collects what an experiment needs, so that it can run without the session's lock.

use std::collections::BTreeMap;
use std::io;

use super::copy::Workspace;
use super::originals::Originals;
use super::run::Experiment;
use crate::event::{ChangeKind, OriginalTests, RunnerDetection, TestChange, Verification};
use crate::facts::disk::Disk;
use crate::facts::disk::baselines::Baselines;
use crate::facts::disk::checkpoints::{Turn, TurnChanges};
use crate::facts::disk::objects::Objects;
use crate::facts::test_side::{Role, TestSettings, TestSide, is_code};

const MAX_TEST_CHANGES: usize = 200;
const MAX_DETECTIONS: usize = 20;

impl Disk<'_> {
    /// Compares the test side with the start of the turn, as of the last scan.
    pub(crate) fn prepare_experiment(
        &self,
        turn: Option<&Turn>,
        settings: &TestSettings,
        check: &str,
    ) -> io::Result<Experiment> {
        let (side, mut result) =
            (TestSide::new(settings, check, &self.root), Verification::default());
        let read = |objects: &Objects| {
            TurnChanges::read(&self.root, objects.location.clone(), &self.watch.checkpoints, turn)
        };
        let work = self.objects.as_ref().map(read).transpose()?.flatten();
        let (changed, input) = match work.zip(self.store.load(self.watch.snapshot)?) {
            Some((work, snapshot)) => {
                let (originals, detections) = Originals::find(work, &side);
                let describe = |(path, code): (String, _)| RunnerDetection {
                    path: self.classify(&path),
                    code,
                };
                result.runner_detections =
                    detections.into_iter().take(MAX_DETECTIONS).map(describe).collect();
                let files = originals.files.iter();
                let changed =
                    files.map(|(path, file)| ((file.role, path.clone()), file.kind)).collect();
                let workspace = Workspace {
                    root: self.root.clone(),
                    snapshot,
                    own_directories: self.paths.guard_directories_in_workspace(),
                    max_file_bytes: self.settings.max_file_bytes(),
                };
                (changed, Some((workspace, originals)))
            }
            None => (self.changes_since_start(&side)?, None),
        };
        if changed.is_empty() {
            result.outcome = OriginalTests::Unchanged;
        }
        let describe = |((_, path), kind): ((Role, String), _)| TestChange {
            path: self.classify(&path),
            kind,
            unread: false,
        };
        result.test_changes = changed.into_iter().take(MAX_TEST_CHANGES).map(describe).collect();
        Ok(Experiment { result, input })
    }

    /// Returns the files in which the agent may have changed the test side, for when there are no
    /// checkpoints to compare with.
    fn changes_since_start(
        &self,
        side: &TestSide,
    ) -> io::Result<BTreeMap<(Role, String), ChangeKind>> {
        let baselines: Baselines = self.store.load(self.watch.baselines)?.unwrap_or_default();
        let mut changed = BTreeMap::new();
        for (path, entry) in baselines.entries_under("").filter(|(_, entry)| entry.differs()) {
            let mut role = side.role(path, false);
            if let Some(format) =
                side.format(path).filter(|_| role.is_none() && !side.excludes(path))
            {
                let old = baselines.text(path, &self.copies())?.unwrap_or_default();
                let new = std::fs::read_to_string(self.root.join(path)).unwrap_or_default();
                let merged = format.with_old_tests(&old, &new);
                role = merged.map(|_| if is_code(path) { Role::Test } else { Role::Runner });
            }
            let kind = match (entry.baseline, entry.current) {
                (None, _) => ChangeKind::Added,
                (_, None) => ChangeKind::Deleted,
                _ => ChangeKind::Modified,
            };
            changed.extend(role.map(|role| ((role, path.clone()), kind)));
        }
        Ok(changed)
    }
}
