//! Tests that scan temporary workspaces, and the helpers that they share.

mod from_git;
mod limits;
mod masked;
mod repositories;
mod stored;
mod undo;
mod unreadable;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use tempfile::TempDir;

use super::checkpoints::{Changer, Method};
use super::{Authors, Disk, Watch, WatchGap};
use crate::event::{Access, Author, Change, Effects, FileEffect, FileTag};
use crate::facts::PathResolver;

const TEST_FILE: &str = "tests/test_total.py";
const TEST: &str = "def test_total():\n    assert 3 + 4 == 7\n";
const NOTHING: [&str; 0] = [];

/// A temporary workspace, and the state of a session in it.
struct Project {
    temporary: TempDir,
    root: PathBuf,
    store: PathBuf,
    watch: Watch,
}

impl Project {
    fn without_git() -> Self {
        let temporary = tempfile::tempdir().unwrap();
        let [root, store] =
            ["project", "store"].map(|name| temporary.path().canonicalize().unwrap().join(name));
        let project = Self { temporary, root, store, watch: Watch::default() };
        project.write(TEST_FILE, TEST);
        project.write("lib.py", "x = 1\n");
        project
    }

    fn committed() -> Self {
        let project = Self::without_git();
        for arguments in ["init -q -b main", "add -A", "commit -qm start"] {
            project.git(arguments);
        }
        project
    }

    /// Runs the first scan.
    #[track_caller]
    fn started(mut self) -> Self {
        assert_eq!(self.scan(), NOTHING);
        assert_eq!(self.watch.take_gaps(), []);
        self
    }

    fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// Runs git with arguments that contain no spaces, and returns its output.
    #[track_caller]
    fn git(&self, arguments: &str) -> String {
        let output = self.try_git(arguments);
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap().trim_end().to_owned()
    }

    fn try_git(&self, arguments: &str) -> std::process::Output {
        Command::new("git")
            .args(["-c", "user.name=dev", "-c", "user.email=dev@example.com"])
            .args(["-c", "protocol.file.allow=always"])
            .args(arguments.split(' '))
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .env("HOME", self.temporary.path())
            .current_dir(&self.root)
            .output()
            .unwrap()
    }

    fn paths(&self) -> PathResolver {
        PathResolver::live(self.root.to_str().unwrap(), Vec::new(), Box::new(Vec::new))
    }

    fn try_scan(&mut self, author: Author) -> io::Result<Vec<Change>> {
        Disk::new(&self.paths(), Some(&self.store), &mut self.watch).scan(&author)
    }

    /// Returns each change as `Author Kind path`.
    #[track_caller]
    fn scan(&mut self) -> Vec<String> {
        let changes = self.try_scan(Author::Agent).unwrap();
        let describe = |change: &Change| {
            format!("{:?} {:?} {}", change.author, change.kind, change.path.short())
        };
        changes.iter().map(describe).collect()
    }

    /// Whether a call that deletes `path` recursively gets `tag`.
    #[track_caller]
    fn delete_has(&mut self, path: &str, tag: FileTag) -> bool {
        let paths = self.paths();
        let path = paths.locate_for(Access::Delete, &paths.working_dir(None), path);
        let files = vec![FileEffect::new(Access::Delete, path).tagged(FileTag::Tree)];
        let mut effects = Effects { files, ..Effects::default() };
        Disk::new(&paths, Some(&self.store), &mut self.watch).annotate(&mut effects).unwrap();
        effects.files[0].has(tag)
    }
}

/// One author made every change.
impl Authors for Author {
    fn author(&self, _: &crate::event::Path) -> Author {
        *self
    }

    fn changer(&self, _: &crate::event::Path) -> Changer {
        if *self == Self::Agent { Changer::Agent(Method::Other) } else { Changer::Other }
    }

    fn agent_work(&self) -> Option<String> {
        (*self == Self::Agent).then(|| "./script".to_owned())
    }
}

/// Waits until the times of existing files are clearly in the past.
fn wait_for_clock_tick() {
    std::thread::sleep(std::time::Duration::from_millis(30));
}

#[test]
fn a_missing_workspace_is_a_gap_and_its_changes_are_reported_when_it_returns() {
    let mut project = Project::committed().started();
    project.write(TEST_FILE, "");
    let elsewhere = project.root.with_file_name("elsewhere");
    fs::rename(&project.root, &elsewhere).unwrap();
    for gaps in [vec![WatchGap::WorkspaceMissing], vec![]] {
        assert_eq!(project.scan(), NOTHING);
        assert_eq!(project.watch.take_gaps(), gaps);
    }
    fs::rename(&elsewhere, &project.root).unwrap();
    assert_eq!(project.scan(), ["Agent Modified tests/test_total.py"]);
}

#[test]
fn a_directory_that_is_replaced_by_a_symlink_is_deleted() {
    let project = Project::without_git();
    project.write("tests/unit/test_a.py", TEST);
    let mut project = project.started();
    fs::create_dir(project.root.join(".cache")).unwrap();
    fs::rename(project.root.join("tests"), project.root.join(".cache/tests")).unwrap();
    std::os::unix::fs::symlink(".cache/tests", project.root.join("tests")).unwrap();
    assert_eq!(
        project.scan(),
        [
            "Agent Added tests",
            "Agent Deleted tests/test_total.py",
            "Agent Deleted tests/unit/test_a.py"
        ]
    );
    assert_eq!(project.watch.take_gaps(), []);
}

#[test]
fn a_glob_matches_a_dangling_symlink() {
    let project = Project::without_git();
    std::os::unix::fs::symlink("nowhere", project.root.join("tests/link")).unwrap();
    let paths = project.paths();
    assert_eq!(paths.glob(&paths.working_dir(None), "tests/*").unwrap().len(), 2);
}
