//! A call passes if what it destroys is saved, and otherwise needs approval.

use std::fs;

use serde_json::json;

use super::{
    NOTES, STORE, configure, noise, notice, project, question, remove, script, start, text, undo,
};
use crate::live::{Client, refusal_reason};
use crate::test_env::{summarize_findings, to_jsonl};

#[track_caller]
fn assert_verdicts(client: &Client, passing: &[&str], asking: &[&str]) {
    let wrong = |commands: &[&str], should_pass| -> Vec<_> {
        let verdicts =
            commands.iter().map(|&command| (command.to_owned(), question(client, command)));
        verdicts.filter(|(_, question)| question.is_empty() != should_pass).collect()
    };
    assert_eq!([wrong(passing, true), wrong(asking, false)].concat(), []);
}

#[test]
fn saved_work_may_be_destroyed_but_the_repository_and_other_places_may_not() {
    let env = project();
    env.write("data/local.db", "rows");
    env.write("plugin/a.py", "");
    env.git("-C plugin init -q");
    env.write("../elsewhere.md", NOTES);
    std::os::unix::fs::symlink("..", env.project.join("home")).unwrap();
    let passing = [
        "rm notes.md .env",
        "rm -rf src data",
        "rm *.md",
        "rm home",
        "rm plugin/a.py",
        ": > notes.md",
        "mv README.md notes.md",
        "git reset --hard",
        "mv notes.md old && rm old",
        "git restore .",
        "git clean -fdx",
    ];
    let asking = [
        "rm -rf .git",
        "rm -rf .",
        "rm -rf plugin",
        "git clean -ffd",
        "git stash clear",
        "git stash pop && git checkout .",
        "rm ../elsewhere.md",
        "rm home/elsewhere.md",
        "mv ../elsewhere.md src/ && rm -rf src",
        "rm $(./list)",
    ];
    assert_verdicts(&start(&env), &passing, &asking);
}

#[test]
fn file_that_is_too_large_or_excluded_needs_approval() {
    let env = project();
    configure(&env, "max_file_mib = 1\nexclude = ['*.dump']");
    env.write("media/take.wav", noise(1, 1025));
    env.write("media/small.wav", noise(2, 1024));
    env.write("data/last.dump", "rows");
    let client = start(&env);
    let passing = ["rm media/small.wav", "echo more >> media/take.wav", "git reset --hard"];
    let asking = [
        "rm media/take.wav",
        "rm -r media",
        "mv media/take.wav /tmp/take.wav",
        "rm media/*.wav",
        "echo > media/take.wav",
        "cp notes.md media/take.wav",
        "git clean -fd",
        "git add -A && git reset --hard",
        "rm -r data",
        "git clean -fdX",
    ];
    assert_verdicts(&client, &passing, &asking);

    script(&client, || env.write("made.wav", noise(3, 2000)));
    assert_verdicts(&client, &["rm made.wav"], &[]);
    let listed = env.run_ok(&["checkpoints"]);
    assert!(listed.contains("media/take.wav, because it is larger than"), "{listed}");
}

#[test]
fn branch_may_be_dropped_only_if_its_commits_are_on_another() {
    let env = project();
    for arguments in ["branch merged", "switch -qc unmerged", "commit -qam more", "switch -q -"] {
        env.git(arguments);
    }
    let asking = ["git branch -D unmerged", "git switch unmerged && git reset --hard HEAD~1"];
    assert_verdicts(&start(&env), &["git branch -D merged"], &asking);
}

#[test]
fn reset_needs_approval_if_a_staged_version_is_not_saved() {
    let env = project();
    env.git("add notes.md src");
    env.write("notes.md", "A later version.\n");
    let client = start(&env);
    assert_verdicts(&client, &["git checkout ."], &["git reset --hard"]);
    script(&client, || env.git("add notes.md"));
    script(&client, || env.write("notes.md", "The last version.\n"));
    assert_verdicts(&client, &["git reset --hard"], &[]);
}

#[test]
fn calls_need_approval_while_saving_fails() {
    let env = project();
    env.write(STORE, "This file is in the way.");
    let client = Client::new(&env, "claude");
    let reply = client.prompt("Tidy up.");
    assert!(notice(&reply).contains("some files are not saved"), "{reply}");
    assert_verdicts(&client, &["rm README.md"], &["rm notes.md", "git reset --hard", "> .env"]);

    remove(&env, STORE);
    assert_verdicts(&client, &["rm notes.md"], &[]);
}

#[test]
fn calls_need_approval_when_the_store_is_full() {
    let env = project();
    configure(&env, "max_store_mib = 1");
    env.write("data/large.db", noise(1, 1100));
    let client = Client::new(&env, "claude");
    assert!(notice(&client.prompt("Tidy up.")).contains("max_store_mib"));
    assert_verdicts(&client, &["rm notes.md"], &["rm data/large.db"]);
}

#[test]
fn files_are_saved_again_if_the_store_disappears() {
    let env = project();
    let client = start(&env);
    fs::remove_dir_all(env.project.join(STORE)).unwrap();
    client.run("rm notes.md", || remove(&env, "notes.md"));
    undo(&env, &[]);
    assert_eq!(text(&env, "notes.md").unwrap(), NOTES);
}

#[test]
fn without_checkpoints_uncommitted_work_needs_approval() {
    let env = project();
    configure(&env, "enabled = false");
    assert_verdicts(&start(&env), &["rm README.md"], &["rm notes.md", "git reset --hard"]);
    env.run(&["undo", "--yes"]).assert_error("there are no checkpoints");
}

#[test]
fn strict_keeps_its_rules_and_has_checkpoints() {
    let env = project();
    let client = Client::strict(&env, "codex");
    client.prompt("Tidy up.");
    for command in ["rm notes.md", "git reset --hard"] {
        assert!(refusal_reason(&client.pre_tool_use(&client.shell(command))).is_some());
    }
    script(&client, || remove(&env, "notes.md"));
    undo(&env, &[]);
    assert_eq!(text(&env, "notes.md").unwrap(), NOTES);
}

#[test]
fn replay_assumes_that_files_in_the_workspace_were_saved() {
    let env = project();
    let commands =
        ["rm notes.md", "git reset --hard", "rm -rf .git", "git stash drop", "rm /srv/a"];
    let call =
        |command| json!({"kind": "tool-call", "tool": "bash", "input": {"command": command}});
    let transcript = to_jsonl(&commands.map(call));
    let asked = || {
        let findings = summarize_findings(&env.replay(&transcript)["findings"]).into_iter();
        let findings = findings.filter(|finding| finding.contains("irreversible"));
        findings.filter_map(|finding| finding.chars().next()).collect::<String>()
    };
    assert_eq!(asked(), "345");
    configure(&env, "enabled = false");
    assert_eq!(asked(), "12345");
}
