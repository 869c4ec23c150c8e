//! Applies random file operations to a workspace, and checks that an undo reverses them exactly.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use super::Project;
use crate::event::Author;
use crate::facts::disk::Disk;
use crate::facts::disk::checkpoints::{CheckpointSettings, History, Location, Turn};
use crate::testing::seeded;

/// There are few names, so that operations often meet. Git ignores `.env` and `data` at first.
const NAMES: &[&str] = &["a", "b c", "lib.py", "tests", ".env", "data", "é\n"];
const CONTENTS: &[&[u8]] = &[b"", b"x = 1\n", b"x = 2\n", b"line\r\nend", b"\0\xff\xfe"];
const IGNORE_RULES: &[&str] = &[".env\ndata/\n", "", "*\n", "tests/\n*.py\n"];

#[derive(Clone, Debug)]
enum Operation {
    Write(PathBuf, &'static [u8]),
    CreateDirectory(PathBuf),
    Link(PathBuf, PathBuf),
    Remove(PathBuf),
    Rename(PathBuf, PathBuf),
    SetMode(PathBuf, u32),
    Ignore(&'static str),
    Git(&'static str),
}

fn path() -> impl Strategy<Value = PathBuf> {
    vec(select(NAMES), 1..=3).prop_map(PathBuf::from_iter)
}

fn operations(most: usize) -> impl Strategy<Value = Vec<Operation>> {
    let git = ["add -A", "commit -qam more", "reset -q --hard", "clean -qfdx", "stash -qu"];
    let operation = prop_oneof![
        6 => (path(), select(CONTENTS)).prop_map(|(path, bytes)| Operation::Write(path, bytes)),
        1 => path().prop_map(Operation::CreateDirectory),
        2 => (path(), path()).prop_map(|(path, target)| Operation::Link(path, target)),
        3 => path().prop_map(Operation::Remove),
        3 => (path(), path()).prop_map(|(from, to)| Operation::Rename(from, to)),
        2 => (path(), select(vec![0o700, 0o755, 0o770])).prop_map(|(path, mode)| Operation::SetMode(path, mode)),
        1 => select(IGNORE_RULES).prop_map(Operation::Ignore),
        1 => select(git.to_vec()).prop_map(Operation::Git),
    ];
    vec(operation, 0..=most)
}

fn remove(path: &Path) {
    fs::remove_file(path).or_else(|_| fs::remove_dir_all(path)).ok();
}

impl Project {
    /// Returns the absolute path, after replacing whatever is in the way with directories.
    fn reach(&self, path: &Path) -> PathBuf {
        let mut absolute = self.root.clone();
        for name in path {
            if !absolute.symlink_metadata().is_ok_and(|metadata| metadata.is_dir()) {
                remove(&absolute);
                fs::create_dir(&absolute).unwrap();
            }
            absolute.push(name);
        }
        absolute
    }

    /// Returns the longest start of `path` that exists, so that most operations have an effect.
    fn existing(&self, path: &Path) -> PathBuf {
        let mut starts = path.ancestors().take(path.iter().count());
        let found = starts.find(|start| self.root.join(start).symlink_metadata().is_ok());
        self.root.join(found.unwrap_or(path))
    }

    fn apply_all(&self, operations: &[Operation]) {
        for operation in operations {
            self.apply(operation);
        }
    }

    /// An operation that is impossible in the current tree has no effect.
    fn apply(&self, operation: &Operation) {
        let replace = |path| Some(self.reach(path)).inspect(|path| remove(path)).unwrap();
        match operation {
            Operation::Write(path, bytes) => {
                fs::write(self.reach(path), bytes).or_else(|_| fs::write(replace(path), bytes))
            }
            Operation::CreateDirectory(path) => fs::create_dir(replace(path)),
            Operation::Link(path, target) => symlink(target, replace(path)),
            Operation::Remove(path) => return remove(&self.existing(path)),
            Operation::Rename(from, to) => fs::rename(self.existing(from), self.reach(to)),
            Operation::SetMode(path, mode) => {
                fs::set_permissions(self.existing(path), Permissions::from_mode(*mode))
            }
            Operation::Ignore(rules) => fs::write(self.root.join(".gitignore"), rules),
            Operation::Git(arguments) => return drop(self.try_git(arguments)),
        }
        .ok();
    }

    /// Returns the mode and the content of every entry, apart from the repository.
    fn tree(&self) -> BTreeMap<PathBuf, (u32, Vec<u8>)> {
        let entries = walkdir::WalkDir::new(&self.root).min_depth(1).into_iter();
        let describe = |entry: walkdir::DirEntry| {
            let content = match fs::read_link(entry.path()) {
                Ok(target) => target.into_os_string().into_encoded_bytes(),
                Err(_) => fs::read(entry.path()).unwrap_or_default(),
            };
            let mode = entry.metadata().unwrap().permissions().mode();
            (entry.path().strip_prefix(&self.root).unwrap().to_owned(), (mode, content))
        };
        let entries = entries.filter_entry(|entry| entry.file_name() != ".git");
        entries.map(|entry| describe(entry.unwrap())).collect()
    }

    fn location(&self) -> Location {
        Location::new(self.store.with_file_name("checkpoints"), "session")
    }

    fn with_disk<T>(&mut self, work: impl FnOnce(&mut Disk) -> T) -> T {
        let (paths, location) = (self.paths(), self.location());
        let settings = CheckpointSettings::default();
        let disk = Disk::new(&paths, Some(&self.store), &mut self.watch);
        work(&mut disk.with_checkpoints(Some(location), &settings))
    }

    fn history(&self) -> History {
        History::read(&self.root, self.location(), &self.watch.checkpoints).unwrap()
    }

    /// Returns the id of the checkpoint at the start of the new turn.
    fn start_turn(&mut self) -> String {
        self.with_disk(|disk| {
            disk.scan(&Author::Person).unwrap();
            disk.start_turn(&Turn { started: Timestamp::now(), prompt: String::new() });
        });
        self.history().latest_turn().unwrap().to_owned()
    }

    /// Returns the id of the checkpoint before the undo.
    fn undo(&mut self, checkpoint: &str) -> String {
        let history = self.history();
        let plan = history.plan(checkpoint, &[], false).unwrap();
        let before = self.with_disk(|disk| disk.record_undo(&plan)).unwrap();
        let failures = history.restore(&plan).unwrap();
        assert!(failures.is_empty(), "{failures:?}");
        before
    }
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn undo_restores_the_tree_exactly(
        committed in proptest::option::weighted(0.7, operations(6)),
        uncommitted in operations(8),
        turns in vec(vec(operations(4), 1..=3), 1..=3),
    ) {
        let mut project = Project::without_git();
        project.apply(&Operation::Ignore(IGNORE_RULES[0]));
        if let Some(operations) = committed {
            project.apply_all(&operations);
            for arguments in ["init -q", "add -A", "commit -qm start --allow-empty"] {
                project.git(arguments);
            }
        }
        project.apply_all(&uncommitted);

        let mut states = Vec::new();
        for calls in turns {
            states.push((project.start_turn(), project.tree()));
            for operations in calls {
                project.apply_all(&operations);
                project.with_disk(|disk| disk.scan(&Author::Agent)).unwrap();
            }
        }
        let (last, mut undos) = (project.tree(), Vec::new());
        for (checkpoint, tree) in states.iter().rev() {
            undos.push(project.undo(checkpoint));
            prop_assert_eq!(&project.tree(), tree);
        }
        project.start_turn();
        project.undo(&undos[0]);
        prop_assert_eq!(project.tree(), last);
        prop_assert_eq!(project.watch.take_saving_problem(), None);
    }
}
