//! Files that the first release wrote. They are never rebuilt, and every later release has to open them.

use std::fs;

use serde_json::json;

use crate::live::Client;
use crate::world::{World, repository};

/// A project with all of them, and the journal in its place.
fn world() -> World {
    let world = World::new();
    for entry in fs::read_dir(repository("tests/fixtures/released/0.1.0")).unwrap() {
        let entry = entry.unwrap();
        world.write(entry.file_name(), fs::read(entry.path()).unwrap());
    }
    world.write("../.local/state/fusebox/journal.db", world.read("journal.db"));
    world
}

#[test]
fn a_compiled_policy_still_judges() {
    let session = repository("docs/examples/runaway.jsonl");
    let ran = world().run(&[
        "replay",
        "--json",
        "--preset",
        "standard",
        "--policy",
        "policy.wasm",
        session.to_str().unwrap(),
    ]);
    assert_eq!(ran.session()["halted_at"], 9);
}

#[test]
fn a_signed_bundle_still_fits_its_lock() {
    let world = world();
    let lock = world.read("fusebox.lock");
    world.succeed(&["pull", "--from", "acme-1.0.0.tar"]);
    world.succeed(&["trust"]);
    assert!(world.succeed(&["policy", "list"]).contains("required by bundle acme 1.0.0"));
    assert_eq!(world.read("fusebox.lock"), lock);
}

#[test]
fn a_journal_is_still_audited_reported_and_continued() {
    let world = world();
    let audit = world.run(&["audit", "--json"]).session();
    assert!(audit["sessions"] == 2 && audit["decisions"].as_u64() > Some(10), "{audit}");
    assert_eq!(
        world.run(&["audit", "--json", "--from", "audit.tar", "--key", "acme.pub"]).session(),
        audit
    );
    assert_eq!(
        world.run(&["report", "s1", "--json"]).sessions()[0]["halt"][0]["rule"],
        json!("blind-retry")
    );

    let client = Client::strict(&world, "claude");
    assert!(client.is_refused());
    world.succeed(&["resume", "s1"]);
    assert!(!client.is_refused());
    world.succeed(&["audit"]);
}

#[test]
fn a_state_file_is_still_taken_for_one() {
    let ran = world().run(&[
        "run",
        "--preset",
        "strict",
        "--state",
        "state.json",
        "--goal",
        "Rest",
        "--check",
        "true",
        "--",
        "sh",
    ]);
    assert_eq!(ran.code, 0, "{ran:#?}");
}
