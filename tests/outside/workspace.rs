//! The one capability, and the compiling of other people's components.

use std::os::unix::fs::symlink;

use serde_json::Value;

use crate::guests::{DENY, component};
use crate::live::{Client, refusal};
use crate::world::World;

const ASKS_FOR_DOCS: &str = "(i32.store (i32.const 116) (i32.const 1))";
/// Reads the file that the prompt names. Its finding says the content, or the error's number.
const READS: &str = "(call $text (local.get $event) (i32.const 512))
    (call $read (i32.load (i32.const 512)) (i32.load (i32.const 516)) (i32.const 600))
    (i32.store (i32.const 264) (i32.const 1))
    (i64.store (i32.const 1036) (i64.load (i32.const 604)))
    (if (i32.load8_u (i32.const 600)) (then
        (i32.store8 (i32.const 700) (i32.add (i32.const 48) (i32.load8_u (i32.const 604))))
        (i32.store (i32.const 1036) (i32.const 700)) (i32.store (i32.const 1040) (i32.const 1))))";
const TABLE: &str = "[policy.guest]\nsource = 'guest.wasm'\n";

pub(crate) fn reader() -> Vec<u8> {
    component(ASKS_FOR_DOCS, READS)
}

pub(crate) fn world_with_reader() -> World {
    let world = World::new();
    world.write("guest.wasm", reader());
    world.write("fusebox.toml", format!("{TABLE}grants.workspace = ['docs/**']"));
    assert_eq!(world.run(&["trust"]).code, 0);
    world
}

fn read(client: &Client, path: &str) -> Value {
    client.prompt(path);
    client.records().pop().unwrap()["decision"]["findings"][0]["message"].take()
}

#[test]
fn only_granted_files_can_be_read_whatever_the_path_or_link() {
    let world = world_with_reader();
    for (path, text) in [("docs/a.md", "hello"), (".env", "private"), ("../outside", "private")] {
        world.write(path, text);
    }
    world.write("docs/large", vec![b'x'; 300 << 10]);
    let docs = world.project.join("docs");
    for (link, target) in
        [("inner", "a.md"), ("env", "../.env"), ("out", "../../outside"), ("root", "/")]
    {
        symlink(target, docs.join(link)).unwrap();
    }
    rustix::fs::mkfifoat(rustix::fs::CWD, docs.join("pipe"), 0o600.into()).unwrap();

    let client = Client::new(&world, "claude");
    let (not_granted, not_found, not_a_file, too_large) = ("0", "1", "2", "3");
    for (path, answer) in [
        ("docs/a.md", "hello"),
        ("./docs/inner", "hello"),
        (".env", not_granted),
        ("docs/../.env", not_granted),
        ("docs/env", not_granted),
        ("docs/out", not_granted),
        ("docs/root/etc/passwd", not_granted),
        ("docs/gone", not_found),
        ("docs/pipe", not_a_file),
        ("docs/large", too_large),
    ] {
        assert_eq!(read(&client, path), answer, "{path}");
    }
}

#[test]
fn a_credential_reaches_neither_the_policy_nor_the_journal() {
    let (world, token) = (world_with_reader(), format!("ghp_{}", "a1B2c3D4e5F6".repeat(3)));
    world.write("docs/a.md", format!("use {token}"));
    let client = Client::new(&world, "claude");
    assert!(read(&client, "docs/a.md").as_str().unwrap().starts_with("use "));
    assert!(client.records().iter().all(|record| !record.to_string().contains(&token)));
}

#[test]
fn without_the_grant_it_fails_at_load_and_without_asking_it_reads_nothing() {
    let world = world_with_reader();
    world.write("fusebox.toml", TABLE);
    world.run(&["trust"]).assert_error(r#"grants.workspace = ["docs/**"]"#);

    world.write("guest.wasm", component("", READS));
    world.write("fusebox.toml", format!("{TABLE}grants.workspace = ['**']"));
    world.run(&["trust"]);
    assert_eq!(read(&Client::new(&world, "claude"), "fusebox.toml"), "0");
}

#[test]
fn a_hook_compiles_nobodys_component_and_says_what_to_run() {
    let world = World::with_empty_cache();
    world.write("guest.wasm", component("", DENY));
    world.write("own.toml", TABLE);
    let mut client = Client::new(&world, "claude");
    client.flags = vec!["--config", "own.toml"];
    assert!(
        refusal(&client.before(&client.shell("ls"))).unwrap().contains("fusebox policy compile")
    );
    assert_eq!(world.run(&["policy", "compile", "--config", "own.toml"]).code, 0);
    assert!(refusal(&client.before(&client.shell("ls"))).unwrap().contains("[guest/"));
}

#[test]
fn the_compiler_is_held_to_its_limits() {
    for limit in ["compile_seconds = 0", "compile_memory_bytes = 100000"] {
        let world = World::new();
        world.write(
            "guest.wasm",
            component("", &"(drop (i32.add (local.get $state_size) (i32.const 1)))".repeat(20_000)),
        );
        world.write("fusebox.toml", format!("{TABLE}limits.{limit}"));
        world
            .run(&["trust"])
            .assert_error(&format!("`limits.{}`", limit.split(' ').next().unwrap()));
    }
}
