//! A hook uses only configuration that the user has trusted.

use std::fs;

use serde_json::Value;

use super::{Client, refusal_reason};
use crate::guests::{DENY, component};
use crate::test_env::TestEnv;

const PERMISSIVE_CONFIG: &str = "policy.protect-tests.mode = \"off\"";

fn notice(reply: &Value) -> &str {
    reply["systemMessage"].as_str().unwrap_or_default()
}

#[test]
fn untrusted_file_is_ignored_with_one_notice() {
    let env = TestEnv::new().objecting_to_weakening();
    env.write("fusebox.toml", PERMISSIVE_CONFIG);
    let client = Client::new(&env, "codex");
    assert!(
        notice(&client.prompt("Go."))
            .contains("is not trusted, so your default configuration is in force")
    );
    assert_eq!(client.prompt("Go on."), Value::Null);
    assert!(refusal_reason(&client.pre_tool_use(&client.weakening_edit())).is_some());
    assert!(env.run(&["status"]).stdout.contains("fusebox trust"));

    env.run(&["trust"]);
    assert_eq!(client.pre_tool_use(&client.weakening_edit()), Value::Null);
    assert_eq!(
        client.records().iter().filter(|record| record["record"] == "configuration").count(),
        2
    );
}

#[test]
fn last_trusted_version_applies_after_any_change() {
    let changes: [fn(&TestEnv); 4] = [
        |env| env.write("fusebox.toml", PERMISSIVE_CONFIG),
        |env| env.write("fusebox.toml", "broken ="),
        |env| env.write("src/fusebox.toml", PERMISSIVE_CONFIG),
        |env| fs::remove_file(env.project.join("fusebox.toml")).unwrap(),
    ];
    for change in changes {
        let env = TestEnv::new();
        env.write("fusebox.toml", "preset = \"strict\"");
        env.run(&["trust"]);
        change(&env);
        let client = Client::new(&env, "claude");
        let mut call = client.weakening_edit();
        call["cwd"] = env.project.join("src").to_str().into();
        call["tool_input"]["file_path"] = env.project.join("src/test_a.py").to_str().into();
        env.write("src/test_a.py", super::TEST_SOURCE);
        let reply = client.pre_tool_use(&call);
        assert!(
            refusal_reason(&reply).is_some()
                && notice(&reply).contains("the last trusted version is in force"),
            "{reply}"
        );
    }
}

#[test]
fn changed_component_must_be_trusted_again() {
    let env = TestEnv::new();
    env.write("fusebox.toml", "policy.guest.source = \"guest.wasm\"");
    env.write("guest.wasm", component("", DENY));
    env.run(&["trust"]);
    env.write("guest.wasm", component("", ""));
    let client = Client::new(&env, "claude");
    let reply = client.pre_tool_use(&client.shell("ls"));
    assert!(
        refusal_reason(&reply).is_some() && notice(&reply).contains("a file that it uses"),
        "{reply}"
    );
    env.run(&["trust"]);
    assert!(!client.is_refused());
}

#[test]
fn invalid_file_cannot_be_trusted() {
    let env = TestEnv::new();
    env.write("fusebox.toml", "policy.budget.max_usd = -1");
    env.run(&["trust"]).assert_error("policy.budget.max_usd");
    assert!(!Client::new(&env, "claude").is_refused());
}
