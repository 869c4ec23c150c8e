//! The cache of compiled code.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::PathBuf;

use serde_json::json;

use crate::guests::{DENY, component};
use crate::world::{Ran, World, lines, start, verdicts};

/// Only one small guest is on, so that an empty cache is quick to fill.
fn world() -> World {
    let world = World::with_empty_cache();
    let standard = fs::read_dir(crate::world::repository("policies/components")).unwrap();
    let off = standard.map(|file| {
        format!("{}.mode = \"off\"\n", file.unwrap().path().file_stem().unwrap().display())
    });
    world.write(
        "fusebox.toml",
        format!("[policy]\nguest.source = \"guest.wasm\"\n{}", off.collect::<String>()),
    );
    world.write("guest.wasm", component("", DENY));
    world
}

fn call() -> String {
    lines(&[json!({"kind": "tool-call", "tool": "Read"})])
}

fn denies(world: &World) -> bool {
    verdicts(&world.replay(&call())["findings"]) == ["1 guest/ deny"]
}

fn entries(world: &World) -> Vec<PathBuf> {
    let folder =
        fs::read_dir(world.home.join(".cache/fusebox")).unwrap().next().unwrap().unwrap().path();
    assert_eq!(fs::metadata(&folder).unwrap().permissions().mode() & 0o077, 0);
    let files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    files.filter(|path| path.extension().is_none_or(|extension| extension != "lock")).collect()
}

#[test]
fn processes_that_fill_it_at_once_agree_and_leave_one_copy() {
    let world = world();
    let children: Vec<_> =
        (0..12).map(|_| start(&mut world.command(&["replay", "--json", "-"]), call())).collect();
    for child in children {
        assert_eq!(verdicts(&Ran::of(child).session()["findings"]), ["1 guest/ deny"]);
    }
    assert_eq!(
        entries(&world).len(),
        3,
        "the code, the description, and that the settings are valid"
    );
}

#[test]
fn it_is_used_until_the_component_changes() {
    let world = world();
    let inodes = || {
        entries(&world).iter().map(|entry| fs::metadata(entry).unwrap().ino()).collect::<Vec<_>>()
    };
    assert!(denies(&world));
    let first = inodes();
    assert!(denies(&world));
    assert_eq!(inodes(), first);
    world.write("guest.wasm", component("", ""));
    assert!(!denies(&world));
}

#[test]
fn a_damaged_entry_is_made_again() {
    let world = world();
    assert!(denies(&world));
    let mut entries = entries(&world);
    entries.retain(|entry| entry.extension().unwrap() != "valid");
    for entry in &entries {
        fs::write(entry, &fs::read(entry).unwrap()[..10]).unwrap();
    }
    assert!(denies(&world));
    assert!(entries.iter().all(|entry| fs::metadata(entry).unwrap().len() > 10));
}

#[test]
fn one_that_cannot_be_written_only_costs_time() {
    let world = world();
    world.write("../.cache", "a file where the folder should be");
    assert!(denies(&world));
}

#[test]
fn more_threads_than_cores_share_a_guard_without_a_fault() {
    let world = World::new();
    let config = fusebox::Config::preset(fusebox::Preset::Standard).unwrap();
    let guard = fusebox::Guard::with_cache(config, world.home.join(".cache/fusebox")).unwrap();
    let session = || {
        (0..20).all(|_| {
            guard.session().observe(fusebox::Event::shell("1", "ls")).findings().is_empty()
        })
    };
    std::thread::scope(|scope| (0..64).for_each(|_| drop(scope.spawn(|| assert!(session())))));
}
