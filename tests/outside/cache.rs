//! Tests for the cache of compiled code.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::PathBuf;

use fusebox::{Config, Event, Guard, Preset};
use serde_json::json;

use crate::guests::{DENY, component};
use crate::test_env::{CommandOutput, TestEnv, repo_path, spawn, summarize_findings, to_jsonl};

/// Enables only one small policy, so that the empty cache is quick to fill.
fn project_with_empty_cache() -> TestEnv {
    let env = TestEnv::with_empty_cache();
    let standard = fs::read_dir(repo_path("policies/components")).unwrap();
    let off = standard.map(|file| {
        format!("{}.mode = \"off\"\n", file.unwrap().path().file_stem().unwrap().display())
    });
    env.write(
        "fusebox.toml",
        format!("[policy]\nguest.source = \"guest.wasm\"\n{}", off.collect::<String>()),
    );
    env.write("guest.wasm", component("", DENY));
    env
}

fn read_call() -> String {
    to_jsonl(&[json!({"kind": "tool-call", "tool": "Read"})])
}

fn is_denied(env: &TestEnv) -> bool {
    summarize_findings(&env.replay(&read_call())["findings"]) == ["1 guest/ deny"]
}

fn entries(env: &TestEnv) -> Vec<PathBuf> {
    let dir =
        fs::read_dir(env.home.join(".cache/fusebox")).unwrap().next().unwrap().unwrap().path();
    assert_eq!(fs::metadata(&dir).unwrap().permissions().mode() & 0o077, 0);
    let files = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path());
    files
        .filter(|path| {
            path.extension().is_none_or(|extension| extension != "lock" && extension != "checksum")
        })
        .collect()
}

#[test]
fn concurrent_processes_create_one_copy_of_each_entry() {
    let env = project_with_empty_cache();
    let children: Vec<_> =
        (0..12).map(|_| spawn(&mut env.command(&["replay", "--json", "-"]), read_call())).collect();
    for child in children {
        assert_eq!(
            summarize_findings(&CommandOutput::from_child(child).json()["findings"]),
            ["1 guest/ deny"]
        );
    }
    assert_eq!(
        entries(&env).len(),
        3,
        "the code, the description, and that the settings are valid"
    );
}

#[test]
fn entry_is_reused_until_the_component_changes() {
    let env = project_with_empty_cache();
    let inodes =
        || entries(&env).iter().map(|entry| fs::metadata(entry).unwrap().ino()).collect::<Vec<_>>();
    assert!(is_denied(&env));
    let first = inodes();
    assert!(is_denied(&env));
    assert_eq!(inodes(), first);
    env.write("guest.wasm", component("", ""));
    assert!(!is_denied(&env));
}

#[test]
fn damaged_entry_is_rebuilt() {
    let env = project_with_empty_cache();
    assert!(is_denied(&env));
    let mut entries = entries(&env);
    entries.retain(|entry| entry.extension().unwrap() != "valid");
    for entry in &entries {
        fs::write(entry, &fs::read(entry).unwrap()[..10]).unwrap();
    }
    assert!(is_denied(&env));
    assert!(entries.iter().all(|entry| fs::metadata(entry).unwrap().len() > 10));
}

#[test]
fn entry_with_one_changed_byte_is_rebuilt() {
    let env = project_with_empty_cache();
    assert!(is_denied(&env));
    for entry in entries(&env).iter().filter(|entry| entry.extension().unwrap() != "valid") {
        let intact = fs::read(entry).unwrap();
        for fifth in 1..5 {
            let mut damaged = intact.clone();
            damaged[intact.len() * fifth / 5] ^= 1;
            fs::write(entry, damaged).unwrap();
            assert!(is_denied(&env));
            assert!(fs::read(entry).unwrap() == intact, "{entry:?} at {fifth}");
        }
    }
}

#[test]
fn policy_runs_when_the_cache_is_not_writable() {
    let env = project_with_empty_cache();
    env.write("../.cache", "a file where the directory should be");
    assert!(is_denied(&env));
}

#[test]
fn shared_guard_does_not_fault_with_more_threads_than_cores() {
    let env = TestEnv::new();
    let config = Config::preset(Preset::Standard).unwrap();
    let guard = Guard::with_cache(config, env.home.join(".cache/fusebox")).unwrap();
    let session =
        || (0..20).all(|_| guard.session().observe(Event::shell("1", "ls")).findings().is_empty());
    std::thread::scope(|scope| (0..64).for_each(|_| drop(scope.spawn(|| assert!(session())))));
}
