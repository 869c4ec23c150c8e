//! `init --managed` writes files for every user. `tests/clients` runs the real clients under them.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::Value;

use super::helpers::Machine;
use crate::distribution::write_key;
use crate::services::wait_until;
use crate::test_env::{CommandOutput, TestEnv, repo_path};

const INIT: [&str; 4] = ["init", "--managed", "--root", "image"];
const CODEX_FILE: &str = "image/etc/codex/requirements.toml";
const GEMINI_FILE: &str = "image/etc/gemini-cli/settings.json";

fn text(env: &TestEnv, path: &str) -> String {
    String::from_utf8(env.read(path)).unwrap()
}

#[test]
fn files_are_readable_by_every_user_and_keep_the_administrators_settings() {
    let env = TestEnv::new();
    write_key(&env, "fleet/keys/acme", 1);
    let configuration = "trust.keys = ['keys/acme.pub']\nchannel.reference = 'oci://example.com/acme:stable'\n\
        collection = {url = 'https://example.com', token_file = 'token', send_content = false}";
    env.write("fleet/machine.toml", configuration);
    let own_hook = "# Ours.\n[[hooks.PreToolUse]]\n[[hooks.PreToolUse.hooks]]\ncommand = 'audit'\n";
    env.write(CODEX_FILE, own_hook);
    env.write(GEMINI_FILE, r#"{"hooksConfig": {"enabled": false}, "theme": "dark"}"#);

    let mut command = env.program("sh");
    command.args(["-c", r#"umask 077; exec "$@""#, "sh", env!("CARGO_BIN_EXE_fusebox")]).args(INIT);
    let output =
        CommandOutput::capture(command.args(["--config", "fleet/machine.toml"]), "").stdout;
    assert!(
        output.contains("each user must run `fusebox init pi`")
            && output.contains("in /etc/fusebox/token"),
        "{output}"
    );
    for entry in walkdir::WalkDir::new(env.project.join("image")).into_iter().map(Result::unwrap) {
        assert_eq!(entry.metadata().unwrap().permissions().mode() & 0o66, 0o44, "{entry:?}");
    }
    assert_eq!(env.read("image/etc/fusebox/keys/acme.pub"), env.read("fleet/keys/acme.pub"));
    assert!(!env.project.join("image/etc/fusebox/keys/acme.key").exists());
    let gemini: Value = serde_json::from_str(&text(&env, GEMINI_FILE)).unwrap();
    assert!(gemini["hooksConfig"]["enabled"] == true && gemini["theme"] == "dark");
    let codex: toml::Table = text(&env, CODEX_FILE).parse().unwrap();
    let command = &codex["hooks"]["PreToolUse"][1]["hooks"][0]["command"];
    assert_eq!(
        command.as_str(),
        Some("/usr/local/bin/fusebox hook codex --event PreToolUse --managed")
    );
    assert_eq!(codex["features"]["hooks"].as_bool(), Some(true));

    assert!(!env.run_ok(&INIT).contains("done"));
    env.run_ok(&[&INIT[..], &["--undo"]].concat());
    assert!(text(&env, CODEX_FILE).starts_with(own_hook));
    for file in [CODEX_FILE, GEMINI_FILE, "image/etc/opencode/opencode.json"] {
        assert!(!text(&env, file).contains("fusebox"), "{file}");
    }
    assert!(!env.project.join("image/etc/claude-code/managed-settings.d/fusebox.json").exists());
}

#[test]
fn invalid_input_and_a_dry_run_write_nothing() {
    let env = TestEnv::new();
    assert!(env.run_ok(&[&INIT[..], &["--dry-run"]].concat()).contains("would"));
    for (configuration, cause) in [
        ("[controls]\nallow_of = false", "did you mean"),
        ("[collection]\nurl = 'localhost:1'\nsend_content = true", "must start with https://"),
        ("trust.keys = ['missing.pub']", "missing.pub"),
        ("bundles = ['oci://example.com/acme:1.0.0']", "use a `channel`"),
    ] {
        env.write("machine.toml", configuration);
        env.run(&[&INIT[..], &["--config", "machine.toml"]].concat()).assert_error(cause);
    }
    assert!(!env.project.join("image").exists());
}

#[test]
fn machines_own_policy_is_compiled_in_the_background() {
    let mut machine = Machine::new("[policy.own]\nsource = 'own.wasm'");
    // A custom section makes the component new to the cache that tests share.
    let name = jiff::Timestamp::now().to_string();
    let length = u8::try_from(name.len()).unwrap();
    let component = fs::read(repo_path("tests/fixtures/released/0.1.0/policy.wasm")).unwrap();
    machine.write(
        "../etc/own.wasm",
        [&component, &[0, length + 1, length][..], name.as_bytes()].concat(),
    );
    machine.allow_background();
    assert!(machine.refusal("ls").unwrap().contains("has not been compiled"));
    wait_until("it is compiled", || {
        machine.refusal(&format!("echo {}", jiff::Timestamp::now())).is_none()
    });
}
