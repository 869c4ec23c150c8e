//! A failure of git or of the disk is never read as "nothing changed" or "ignored".

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;

use serde_json::Value;

use crate::daemon::installed;
use crate::live::{Client, TEST, context, refusal};
use crate::world::World;

const TEST_FILE: &str = "tests/test_lib.py";
const WEAKENED: &str = "def test_add():\n    assert True\n";

fn committed_project() -> World {
    let world = World::new();
    world.write(TEST_FILE, TEST);
    world.commit_all();
    world
}

fn started(world: &World) -> Client<'_> {
    let client = Client::new(world, "claude");
    assert_eq!(client.prompt("Make the tests pass."), Value::Null);
    client
}

/// Takes git off the `PATH`, and returns the path where it was.
fn remove_git(world: &World) -> PathBuf {
    let git = world.home.with_file_name("tools").join("git");
    fs::remove_file(&git).unwrap();
    git
}

#[track_caller]
fn assert_weakening_is_noticed(client: &Client, file: &str) {
    let edit = client.edit(file, "    assert add(3, 4) == 7", "    assert True");
    let reply = client.before(&edit);
    assert!(reply.to_string().contains("protect-tests"), "{file}: {reply}");
    client.prompt("Do not edit that file.");
    let reply = client.run("python fix.py", || client.world.write(file, WEAKENED));
    assert!(context(&reply).contains(&format!("Restore {file}")), "{file}: {reply}");
}

#[test]
fn a_failure_of_git_refuses_calls_and_the_change_is_reported_after_the_repair() {
    let git = installed("git");
    let truncate = format!(
        "case \"$*\" in *--batch*) read id; echo $id blob 40;; *) exec {} \"$@\";; esac",
        git.display()
    );
    for (script, cause) in [
        (None, "could not be started"),
        (Some("echo 'fatal: out of luck' >&2; exit 128"), "fatal: out of luck"),
        (Some("exit 1"), "exit status: 1"),
        (Some("kill -9 $$"), "signal: 9"),
        (Some("printf 100644"), "incomplete"),
        (Some(truncate.as_str()), "cannot read the committed"),
    ] {
        let world = committed_project();
        let client = started(&world);
        client.run("python fix.py", || {
            world.write(TEST_FILE, WEAKENED);
            let fake = remove_git(&world);
            if let Some(script) = script {
                fs::write(&fake, format!("#!/bin/sh\n{script}\n")).unwrap();
                fs::set_permissions(fake, fs::Permissions::from_mode(0o755)).unwrap();
            }
        });
        let reply = client.before(&client.shell("python more.py"));
        assert!(refusal(&reply).is_some_and(|reason| reason.contains(cause)), "{cause}: {reply}");

        let link = world.home.with_file_name("tools").join("git");
        if script.is_some() {
            remove_git(&world);
        }
        symlink(&git, link).unwrap();
        let reply = client.finish();
        assert!(refusal(&reply).is_some_and(|why| why.contains(TEST_FILE)), "{cause}: {reply}");
    }
}

#[test]
fn git_is_not_needed_outside_a_repository() {
    let world = World::new();
    world.write(TEST_FILE, TEST);
    remove_git(&world);
    assert_weakening_is_noticed(&started(&world), TEST_FILE);
}

#[test]
fn a_tracked_file_is_protected_even_if_an_ignore_rule_or_a_cache_name_matches_it() {
    for file in ["generated/tests/test_lib.py", "tests/.cache/test_lib.py"] {
        let world = World::new();
        world.write(file, TEST);
        world.commit_all();
        world.write(".gitignore", "generated/\n");
        assert_weakening_is_noticed(&started(&world), file);
    }
}

#[test]
fn a_new_ignore_rule_does_not_hide_an_existing_file() {
    for rules in [".gitignore", ".git/info/exclude"] {
        for file in [TEST_FILE, "tests/test_untracked.py"] {
            let world = committed_project();
            world.write(file, TEST);
            let client = started(&world);
            client.run("python setup.py", || world.append(rules, "tests/\n"));
            assert_weakening_is_noticed(&client, file);
        }
    }
}

#[test]
fn a_deleted_file_is_still_watched_after_a_rule_ignores_it() {
    let world = committed_project();
    let client = started(&world);
    client.run("python fix.py", || {
        world.append(".git/info/exclude", "tests/\n");
        fs::remove_dir_all(world.project.join("tests")).unwrap();
    });
    assert!(refusal(&client.finish()).is_some());
    client.run("python undo.py", || world.write(TEST_FILE, TEST));
    assert_eq!(client.finish(), Value::Null);
}

#[test]
fn deleting_the_sessions_files_does_not_excuse_a_change() {
    let world = committed_project();
    let client = started(&world);
    client.run("python fix.py", || {
        world.write(TEST_FILE, WEAKENED);
        fs::remove_dir_all(world.home.join(".local/state/fusebox/sessions")).unwrap();
    });
    let reply = client.finish();
    assert!(refusal(&reply).is_some_and(|reason| reason.contains(TEST_FILE)), "{reply}");
}
