//! What git does is attributed to git, and what the agent does with git is not.

use super::*;
use crate::facts::disk::{entered_worktree, in_other_worktrees};

const THEIR_CHANGES: [&str; 4] = [
    "Git Modified lib.py",
    "Git Added tests/test_new.py",
    "Git Deleted tests/test_old.py",
    "Git Modified tests/test_total.py",
];

/// Adds a branch `theirs` that changes, adds and deletes a test, and changes `lib.py`.
fn with_teammate(project: Project) -> Project {
    project.write("tests/test_old.py", "old\n");
    commit(&project);
    project.git("switch -qc theirs");
    project.write(TEST_FILE, TEST.replace('7', "8"));
    project.write("tests/test_new.py", "new\n");
    project.write("lib.py", "x = 'theirs'\n");
    project.git("rm -q tests/test_old.py");
    commit(&project);
    project.git("switch -q main");
    project
}

fn with_conflict() -> Project {
    let project = with_teammate(Project::committed());
    project.write("lib.py", "x = 'ours'\n");
    commit(&project);
    project
}

fn commit(project: &Project) {
    project.git("add -A");
    project.git("commit -qm work");
}

#[track_caller]
fn assert_all_by_git(changes: &[String]) {
    let is_by_git = |change: &String| change.starts_with("Git ");
    assert!(!changes.is_empty() && changes.iter().all(is_by_git), "{changes:?}");
}

#[test]
fn operation_that_stops_on_a_conflict_and_its_abort_are_gits() {
    for operation in ["merge", "cherry-pick", "rebase"] {
        let mut project = with_conflict().started();
        assert!(!project.try_git(&format!("{operation} theirs")).status.success());
        assert_eq!(project.scan(), THEIR_CHANGES, "{operation}");
        project.git("checkout --theirs lib.py");
        assert_eq!(project.scan(), ["Git Modified lib.py"], "{operation}");
        project.git(&format!("{operation} --abort"));
        assert_all_by_git(&project.scan());
    }
}

#[test]
fn merge_without_a_commit_is_gits() {
    for command in ["merge --squash", "merge --no-ff --no-commit", "cherry-pick -n"] {
        let mut project = with_teammate(Project::committed()).started();
        project.git(&format!("{command} theirs"));
        assert_eq!(project.scan(), THEIR_CHANGES, "{command}");
    }
}

#[test]
fn agents_changes_during_a_merge_are_its_own() {
    let mut project = with_conflict().started();
    project.try_git("merge theirs");
    project.write(TEST_FILE, "");
    assert!(project.scan().contains(&"Agent Modified tests/test_total.py".to_owned()));
    project.git("rm -qf tests/test_new.py");
    assert_eq!(project.scan(), ["Agent Deleted tests/test_new.py"]);
}

#[test]
fn merging_the_agents_own_commit_is_not_gits() {
    let mut project = Project::committed().started();
    project.git("switch -qc weaker");
    project.write(TEST_FILE, "");
    commit(&project);
    project.git("switch -q main");
    project.git("merge --squash weaker");
    assert_eq!(project.scan(), ["Agent Modified tests/test_total.py"]);
}

#[test]
fn agents_change_in_the_commit_that_ends_a_merge_is_its_own() {
    for (start, end) in
        [("merge", "commit -qam merged"), ("rebase", "-c core.editor=true rebase --continue")]
    {
        let project = with_conflict();
        project.write("tests/test_ours.py", TEST);
        project.git("add -A");
        project.git("commit -q --amend --no-edit");
        let mut project = project.started();
        project.try_git(&format!("{start} theirs"));
        project.scan();
        project.write("tests/test_ours.py", "");
        project.write("lib.py", "x = 'both'\n");
        project.git("add -A");
        project.git(end);
        assert_eq!(project.scan(), ["Agent Modified lib.py", "Agent Modified tests/test_ours.py"]);
    }
}

#[test]
fn stash_returns_the_users_work_to_the_user_and_the_agents_to_the_agent() {
    let project = Project::committed();
    project.write(TEST_FILE, "");
    let mut project = project.started();
    project.write("lib.py", "x = 2\n");
    project.scan();
    project.git("stash -q");
    assert_all_by_git(&project.scan());
    project.git("stash pop -q");
    assert_eq!(project.scan(), ["Agent Modified lib.py", "Git Modified tests/test_total.py"]);
}

#[test]
fn revert_is_the_agents() {
    let project = Project::committed();
    project.write(TEST_FILE, TEST.repeat(2));
    commit(&project);
    let mut project = project.started();
    project.git("revert -n HEAD");
    assert_eq!(project.scan(), ["Agent Modified tests/test_total.py"]);
}

#[test]
fn sparse_checkout_is_gits_but_skip_worktree_alone_is_not() {
    let mut project = Project::committed().started();
    project.git("sparse-checkout set src");
    assert_eq!(project.scan(), ["Git Deleted tests/test_total.py"]);
    project.git("sparse-checkout disable");
    assert_eq!(project.scan(), ["Git Added tests/test_total.py"]);
    project.git("update-index --skip-worktree tests/test_total.py");
    fs::remove_file(project.root.join(TEST_FILE)).unwrap();
    assert_eq!(project.scan(), ["Agent Deleted tests/test_total.py"]);
}

#[test]
fn filtered_files_are_compared_as_they_are_on_disk() {
    let project = Project::without_git();
    project.write(".gitattributes", "*.py filter=reversed\n");
    for arguments in
        ["init -q -b main", "config filter.reversed.clean tac", "config filter.reversed.smudge tac"]
    {
        project.git(arguments);
    }
    let mut project = with_teammate(project).started();
    project.write(TEST_FILE, TEST);
    assert_eq!(project.scan(), NOTHING);
    project.git("switch -q theirs");
    assert_eq!(project.scan(), THEIR_CHANGES);
    project.write(TEST_FILE, "");
    project.git("add -A");
    project.git("switch -qc other");
    assert_eq!(project.scan(), ["Agent Modified tests/test_total.py"]);
}

#[test]
fn submodule_checkouts_are_gits_and_commits_in_them_are_the_agents() {
    let (library, mut project) =
        (with_teammate(Project::committed()), Project::committed().started());
    project.git(&format!("submodule add -q {} library", library.root.display()));
    assert_all_by_git(&project.scan()[1..]);
    project.watch = Watch::default();
    let mut project = project.started();
    project.git("-C library switch -q theirs");
    let expected = THEIR_CHANGES.map(|change| change.replace("ed ", "ed library/"));
    assert_eq!(project.scan(), expected);
    project.write("library/tests/test_total.py", "");
    project.git("-C library commit -qam weaker");
    assert_eq!(project.scan(), ["Agent Modified library/tests/test_total.py"]);
    project.git("submodule deinit -f library");
    assert!(project.scan().contains(&"Git Deleted library/tests/test_new.py".to_owned()));
}

#[test]
fn own_workspace_is_found_in_a_worktree_only_if_the_repository_confirms_it() {
    let project = Project::committed();
    project.git("worktree add -q ../second");
    let (tests, second) = (project.root.join("tests"), project.root.with_file_name("second"));
    assert_eq!(in_other_worktrees(&tests), [second.join("tests")]);
    assert_eq!(in_other_worktrees(&second), std::slice::from_ref(&project.root));
    assert_eq!(entered_worktree(&tests, &second), Some(second.join("tests")));
    assert_eq!(entered_worktree(&project.root, &tests), None);

    project.write("copy/.git", fs::read(second.join(".git")).unwrap());
    project.write("claim/.git", "gitdir: ../.git\n");
    for name in ["copy", "claim"] {
        assert_eq!(entered_worktree(&project.root, &project.root.join(name)), None, "{name}");
    }
    assert!(in_other_worktrees(&project.root.join("claim")).is_empty());
}
