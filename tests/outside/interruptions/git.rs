//! The repository shows whether a git command can lose or leak anything.

use super::{project, question, rules};
use crate::live::Client;
use crate::test_env::TestEnv;

const NOTHING: [&str; 0] = [];

fn with_remote() -> TestEnv {
    let env = project();
    env.git("init -q --bare ../remote.git");
    env.git("remote add origin ../remote.git");
    env.git("push -q -u origin main");
    env
}

fn commit_on_branch(env: &TestEnv, branch: &str, file: &str) {
    env.git(&format!("checkout -q -b {branch} main"));
    env.write(file, format!("{branch}\n"));
    env.git(&format!("add -f {file}"));
    env.git("commit -qm work");
}

#[test]
fn lease_passes_only_on_a_feature_branch() {
    let env = with_remote();
    let push = "git push --force-with-lease";
    assert_eq!(rules(&env, push), ["irreversible/push"]);
    commit_on_branch(&env, "topic", "a.txt");
    assert_eq!(rules(&env, push), NOTHING);
    assert_eq!(rules(&env, &format!("git checkout main && {push}")), ["irreversible/push"]);
    env.git("push -q origin topic");
    env.git("remote set-head origin topic");
    assert_eq!(rules(&env, push), ["irreversible/push"]);
}

#[test]
fn branch_may_be_deleted_once_its_work_is_merged_or_squashed() {
    let env = with_remote();
    commit_on_branch(&env, "squashed", "a.txt");
    commit_on_branch(&env, "pushed", "b.txt");
    env.git("push -q origin pushed");
    env.git("checkout -q main");
    env.git("branch -q -D pushed");
    let local = "git checkout main && git pull && git branch -D squashed";
    let remote = "git push origin --delete pushed";
    assert_eq!(rules(&env, local), ["irreversible/discard-work"]);
    assert_eq!(rules(&env, remote), ["irreversible/push"]);
    for step in ["merge -q origin/pushed", "merge -q --squash squashed", "commit -qm squash"] {
        env.git(step);
    }
    assert_eq!([local, remote].map(|command| rules(&env, command)), [NOTHING; 2]);
}

#[test]
fn push_asks_about_a_secret_file_in_any_commit_that_the_remote_lacks() {
    let env = with_remote();
    commit_on_branch(&env, "fixtures", "tests/data/.env");
    assert_eq!(rules(&env, "git push -u origin HEAD"), NOTHING);
    commit_on_branch(&env, "leak", ".env");
    env.git("rm -q .env");
    env.git("commit -qm remove");
    assert_eq!(rules(&env, "git push -u origin leak"), ["secrets/push-secret"]);
    assert_eq!(rules(&env, "git push origin main"), NOTHING);
    env.git("push -q origin leak");
    assert_eq!(rules(&env, "git push origin leak"), NOTHING);
    env.write("deploy.key", "");
    assert_eq!(rules(&env, "git add src && git commit -m a && git push"), NOTHING);
    assert_eq!(rules(&env, "git add -A && git commit -m a && git push"), ["secrets/push-secret"]);
}

#[test]
fn worktree_of_someone_else_may_be_removed_only_if_it_is_clean() {
    let env = project();
    env.git("worktree add -q ../theirs");
    let remove = "git worktree remove --force ../theirs";
    assert_eq!(rules(&env, remove), NOTHING);
    env.write("../theirs/draft.md", "work");
    assert_eq!(rules(&env, remove), ["irreversible/discard-work"]);
}

#[test]
fn stash_may_be_dropped_once_after_it_was_applied() {
    let env = project();
    let client = Client::new(&env, "claude");
    let pop = client.shell("git stash pop");
    client.pre_tool_use(&pop);
    client.post_tool_use(&pop, 1, "CONFLICT (content): Merge conflict in src/lib.py");
    client.run("git stash drop", || ());
    assert!(question(&client.pre_tool_use(&client.shell("git stash drop"))).is_some());
}
