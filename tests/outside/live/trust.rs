//! A hook uses only what a person has trusted.

use std::fs;

use serde_json::Value;

use super::{Client, refusal};
use crate::guests::{DENY, component};
use crate::world::World;

const LOOSE: &str = "policy.protect-tests.mode = \"off\"";

fn notice(reply: &Value) -> &str {
    reply["systemMessage"].as_str().unwrap_or_default()
}

#[test]
fn an_untrusted_file_is_not_used_and_the_person_is_told_once() {
    let world = World::new();
    world.write("fusebox.toml", LOOSE);
    let client = Client::new(&world, "codex");
    assert!(
        notice(&client.prompt("Go."))
            .contains("is not trusted, so your default configuration is in force")
    );
    assert_eq!(client.prompt("Go on."), Value::Null);
    assert!(refusal(&client.before(&client.weakening())).is_some());
    assert!(world.run(&["status"]).stdout.contains("fusebox trust"));

    world.run(&["trust"]);
    assert_eq!(client.before(&client.weakening()), Value::Null);
    assert_eq!(
        client.records().iter().filter(|record| record["record"] == "configuration").count(),
        2
    );
}

#[test]
fn the_last_trusted_version_holds_when_the_file_is_changed_broken_shadowed_or_deleted() {
    let changes: [fn(&World); 4] = [
        |world| world.write("fusebox.toml", LOOSE),
        |world| world.write("fusebox.toml", "broken ="),
        |world| world.write("src/fusebox.toml", LOOSE),
        |world| fs::remove_file(world.project.join("fusebox.toml")).unwrap(),
    ];
    for change in changes {
        let world = World::new();
        world.write("fusebox.toml", "preset = \"strict\"");
        world.run(&["trust"]);
        change(&world);
        let client = Client::new(&world, "claude");
        let mut call = client.weakening();
        call["cwd"] = world.project.join("src").to_str().into();
        call["tool_input"]["file_path"] = world.project.join("src/test_a.py").to_str().into();
        world.write("src/test_a.py", super::TEST);
        let reply = client.before(&call);
        assert!(
            refusal(&reply).is_some()
                && notice(&reply).contains("the last trusted version is in force"),
            "{reply}"
        );
    }
}

#[test]
fn trust_covers_the_components_too() {
    let world = World::new();
    world.write("fusebox.toml", "policy.guest.source = \"guest.wasm\"");
    world.write("guest.wasm", component("", DENY));
    world.run(&["trust"]);
    world.write("guest.wasm", component("", ""));
    let client = Client::new(&world, "claude");
    let reply = client.before(&client.shell("ls"));
    assert!(refusal(&reply).is_some() && notice(&reply).contains("a component"), "{reply}");
    world.run(&["trust"]);
    assert!(!client.is_refused());
}

#[test]
fn a_broken_file_cannot_be_trusted() {
    let world = World::new();
    world.write("fusebox.toml", "policy.budget.max_usd = -1");
    world.run(&["trust"]).assert_error("policy.budget.max_usd");
    assert!(!Client::new(&world, "claude").is_refused());
}
