//! Tests for the workspace capability, and for compiling third-party components.

use std::os::unix::fs::symlink;

use serde_json::Value;

use crate::guests::{DENY, component};
use crate::live::{Client, refusal_reason};
use crate::services::wait_until;
use crate::test_env::TestEnv;

const REQUEST_DOCS: &str = "(i32.store (i32.const 116) (i32.const 1))";
/// Reads the file that the prompt names. The finding's message is the content or the error number.
const READ_FILE: &str = "(call $text (local.get $event) (i32.const 512))
    (call $read (i32.load (i32.const 512)) (i32.load (i32.const 516)) (i32.const 600))
    (i32.store (i32.const 264) (i32.const 1))
    (i64.store (i32.const 1036) (i64.load (i32.const 604)))
    (if (i32.load8_u (i32.const 600)) (then
        (i32.store8 (i32.const 700) (i32.add (i32.const 48) (i32.load8_u (i32.const 604))))
        (i32.store (i32.const 1036) (i32.const 700)) (i32.store (i32.const 1040) (i32.const 1))))";
const POLICY_TABLE: &str = "[policy.guest]\nsource = 'guest.wasm'\n";

pub(crate) fn reader() -> Vec<u8> {
    component(REQUEST_DOCS, READ_FILE)
}

pub(crate) fn project_with_reader() -> TestEnv {
    let env = TestEnv::new();
    env.write("guest.wasm", reader());
    env.write("fusebox.toml", format!("{POLICY_TABLE}grants.workspace = ['docs/**']"));
    assert_eq!(env.run(&["trust"]).code, 0);
    env
}

fn read(client: &Client, path: &str) -> Value {
    client.prompt(path);
    client.records().pop().unwrap()["decision"]["findings"][0]["message"].take()
}

#[test]
fn policy_can_read_only_granted_files() {
    let env = project_with_reader();
    for (path, text) in [("docs/a.md", "hello"), (".env", "private"), ("../outside", "private")] {
        env.write(path, text);
    }
    env.write("docs/large", vec![b'x'; 300 << 10]);
    let docs = env.project.join("docs");
    for (link, target) in
        [("inner", "a.md"), ("env", "../.env"), ("out", "../../outside"), ("root", "/")]
    {
        symlink(target, docs.join(link)).unwrap();
    }
    rustix::fs::mkfifoat(rustix::fs::CWD, docs.join("pipe"), 0o600.into()).unwrap();

    let client = Client::new(&env, "claude");
    let (not_granted, not_found, not_a_file, too_large) = ("0", "1", "2", "3");
    for (path, expected) in [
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
        assert_eq!(read(&client, path), expected, "{path}");
    }
}

#[test]
fn credential_in_a_granted_file_is_masked() {
    let (env, token) = (project_with_reader(), format!("ghp_{}", "a1B2c3D4e5F6".repeat(3)));
    env.write("docs/a.md", format!("use {token}"));
    let client = Client::new(&env, "claude");
    assert!(read(&client, "docs/a.md").as_str().unwrap().starts_with("use "));
    assert!(client.records().iter().all(|record| !record.to_string().contains(&token)));
}

#[test]
fn policy_fails_to_load_without_the_grant_that_it_requests() {
    let env = project_with_reader();
    env.write("fusebox.toml", POLICY_TABLE);
    env.run(&["trust"]).assert_error(r#"grants.workspace = ["docs/**"]"#);
}

#[test]
fn policy_cannot_use_a_grant_that_it_did_not_request() {
    let env = project_with_reader();
    env.write("guest.wasm", component("", READ_FILE));
    env.write("fusebox.toml", format!("{POLICY_TABLE}grants.workspace = ['**']"));
    env.run(&["trust"]);
    assert_eq!(read(&Client::new(&env, "claude"), "fusebox.toml"), "0");
}

#[test]
fn hook_refuses_calls_until_a_third_party_component_is_compiled() {
    let env = TestEnv::with_empty_cache();
    env.write("guest.wasm", component("", DENY));
    env.write("own.toml", POLICY_TABLE);
    let mut client = Client::new(&env, "claude");
    client.flags = vec!["--config", "own.toml"];
    assert!(
        refusal_reason(&client.pre_tool_use(&client.shell("ls")))
            .unwrap()
            .contains("fusebox policy compile")
    );
    wait_until("the component is compiled in the background", || {
        refusal_reason(&client.pre_tool_use(&client.shell("ls"))).unwrap().contains("[guest/")
    });
}

#[test]
fn compilation_fails_beyond_its_limits() {
    for limit in ["compile_seconds = 0", "compile_memory_bytes = 100000"] {
        let env = TestEnv::new();
        env.write(
            "guest.wasm",
            component("", &"(drop (i32.add (local.get $state_size) (i32.const 1)))".repeat(20_000)),
        );
        env.write("fusebox.toml", format!("{POLICY_TABLE}limits.{limit}"));
        env.run(&["trust"]).assert_error(&format!("`limits.{}`", limit.split(' ').next().unwrap()));
    }
}
