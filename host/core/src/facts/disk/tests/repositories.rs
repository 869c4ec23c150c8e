//! Damaged repositories cause errors, and unusual ones do not.

use super::*;
use crate::event::ChangeKind;

fn object_file(project: &Project, revision: &str) -> PathBuf {
    let id = project.git(&format!("rev-parse {revision}"));
    let (directory, name) = id.split_at(2);
    project.root.join(".git/objects").join(directory).join(name)
}

/// Returns a clone of `origin`, made with these options.
fn clone_project(origin: &Project, options: &str) -> Project {
    let clone = Project::without_git();
    fs::remove_dir_all(&clone.root).unwrap();
    origin.git("config uploadpack.allowFilter true");
    let (from, to) = (origin.root.display(), clone.root.display());
    origin.git(&format!("clone -q {options} file://{from} {to}"));
    clone
}

#[track_caller]
fn assert_is_watched(project: Project) {
    let mut project = project.started();
    project.write(TEST_FILE, "");
    assert_eq!(project.scan(), ["Agent Modified tests/test_total.py"]);
    assert!(!project.delete_has(TEST_FILE, FileTag::Committed));
    project.write(TEST_FILE, TEST);
    assert_eq!(project.scan(), ["Agent Restored tests/test_total.py"]);
    assert_eq!(project.watch.take_gaps(), []);
}

#[test]
fn a_missing_or_corrupt_object_is_an_error_and_the_change_is_reported_after_the_repair() {
    for revision in ["HEAD:tests/test_total.py", "HEAD:tests", "HEAD"] {
        for is_corrupt in [false, true] {
            let mut project = Project::committed().started();
            project.write(TEST_FILE, "");
            let object = object_file(&project, revision);
            let intact = fs::read(&object).unwrap();
            fs::remove_file(&object).unwrap();
            if is_corrupt {
                project.write(&object, "garbage");
            }
            let error = project.try_scan(Author::Agent).unwrap_err().to_string();
            assert!(error.contains("git fsck"), "{revision}: {error}");
            project.write(&object, intact);
            assert_eq!(project.scan(), ["Agent Modified tests/test_total.py"], "{revision}");
        }
    }
}

#[test]
fn a_damaged_repository_fails_the_first_scan() {
    for file in [".git/index", ".git/HEAD", ".git/config", ".git/refs/heads/main"] {
        let mut project = Project::committed();
        let intact = fs::read(project.root.join(file)).unwrap();
        project.write(file, "[garbage");
        let error = project.try_scan(Author::Agent).unwrap_err().to_string();
        assert!(error.contains("\ngit: "), "{file}: {error}");
        project.write(file, intact);
        assert_is_watched(project);
    }
}

#[test]
fn a_removed_or_replaced_repository_is_a_gap_and_files_do_not_become_the_agents() {
    for commands in [&[][..], &["init -q"], &["init -q", "add -A", "commit -qm again"]] {
        let mut project = Project::committed().started();
        fs::remove_dir_all(project.root.join(".git")).unwrap();
        project.write(TEST_FILE, "");
        for arguments in commands {
            project.git(arguments);
        }
        assert!(project.scan().contains(&"Agent Modified tests/test_total.py".to_owned()));
        assert_eq!(project.watch.take_gaps(), [WatchGap::CommitLost]);
        assert!(!project.delete_has(TEST_FILE, FileTag::Own));
    }
}

#[test]
fn an_unborn_branch_and_an_empty_git_directory_are_not_failures() {
    let unborn = Project::without_git();
    unborn.git("init -q");
    assert_is_watched(unborn);
    let empty = Project::without_git();
    fs::create_dir(empty.root.join(".git")).unwrap();
    assert_is_watched(empty);
}

#[test]
fn clones_worktrees_and_subdirectories_are_not_failures() {
    let origin = Project::committed();
    for options in ["--depth=1", "--filter=blob:none", "--filter=tree:0"] {
        assert_is_watched(clone_project(&origin, options));
    }
    let mut worktree = Project::committed();
    worktree.git("worktree add -q ../other");
    worktree.root.set_file_name("other");
    assert_is_watched(worktree);

    let subdirectory = Project::without_git();
    for arguments in ["init -q ..", "add -A", "commit -qm start"] {
        subdirectory.git(arguments);
    }
    assert_is_watched(subdirectory);
}

#[test]
fn a_blob_that_a_partial_clone_lacks_is_an_unknown_baseline() {
    let origin = Project::committed();
    let mut project = clone_project(&origin, "--filter=blob:none --sparse").started();
    project.write(TEST_FILE, "");
    project.write("lib.py", "x = 2\n");
    let changes = project.try_scan(Author::Agent).unwrap();
    let changes = changes.iter().map(|change| (change.kind, change.edits.is_some()));
    assert_eq!(
        changes.collect::<Vec<_>>(),
        [(ChangeKind::Modified, true), (ChangeKind::Modified, false)]
    );
}

#[test]
fn renaming_the_branch_is_not_a_failure() {
    let mut project = Project::committed().started();
    project.git("branch -m other");
    assert_eq!(project.scan(), NOTHING);
}

#[test]
fn a_file_that_a_submodule_tracks_is_not_ignored() {
    let (library, project) = (Project::committed(), Project::committed());
    project.git(&format!("submodule add -q {} library", library.root.display()));
    project.write(".gitignore", "test_*\n");
    let mut project = project.started();
    project.write("library/tests/test_total.py", "");
    assert_eq!(project.scan(), ["Agent Modified library/tests/test_total.py"]);
}

#[test]
fn an_ignored_file_is_watched_after_a_switch_to_a_branch_that_tracks_it() {
    let project = Project::committed();
    project.write(".git/info/exclude", "build/\n");
    project.write("build/test_a.py", TEST);
    for arguments in ["switch -qc other", "add -f build", "commit -qm more", "switch -q main"] {
        project.git(arguments);
    }
    let mut project = project.started();
    project.git("switch -q other");
    assert_eq!(project.scan(), ["Git Added build/test_a.py"]);
    project.write("build/test_a.py", "");
    assert_eq!(project.scan(), ["Agent Modified build/test_a.py"]);
}

#[test]
fn deleting_an_untracked_file_is_not_attributed_to_a_checkout() {
    let project = Project::committed();
    project.write("draft.md", "Not committed.\n");
    let mut project = project.started();
    fs::remove_file(project.root.join("draft.md")).unwrap();
    project.git("switch -qc other");
    assert_eq!(project.scan(), ["Agent Deleted draft.md"]);
}

#[test]
fn removing_an_ignore_rule_does_not_make_a_file_the_agents() {
    let project = Project::committed();
    project.write(".git/info/exclude", "data.db\n");
    project.write("data.db", "rows");
    wait_for_clock_tick();
    let mut project = project.started();
    project.write(".git/info/exclude", "");
    project.write("new.txt", "new");
    assert_eq!(project.scan(), ["Agent Added data.db", "Agent Added new.txt"]);
    assert_eq!(
        ["data.db", "new.txt"].map(|path| project.delete_has(path, FileTag::Own)),
        [false, true]
    );
}
