//! Tests for `init`, `doctor` and shell completions.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::{Value, json};

use super::{Client, refusal_reason};
use crate::test_env::{CommandOutput, TestEnv};

const CLAUDE_SETTINGS: &str = "../.claude/settings.json";
const USER_SETTINGS: &str = "{\n\t\"model\": \"opus\",\n\t// Mine.\n\t\"hooks\": {\n\t\t\"Stop\": [\n\t\t\t{ \"hooks\": [{ \"type\": \"command\", \"command\": \"say done\" }] }\n\t\t]\n\t},\n\t\"cost\": 1.10\n}\n";

fn read(env: &TestEnv, path: &str) -> String {
    fs::read_to_string(env.project.join(path)).unwrap()
}

fn initialized_project() -> TestEnv {
    let env = TestEnv::new();
    env.write(CLAUDE_SETTINGS, "{}");
    assert_eq!(env.run(&["init"]).code, 0);
    env
}

#[test]
fn init_fails_after_writing_the_configuration_when_no_agent_is_found() {
    let env = TestEnv::new();
    env.run(&["init"]).assert_error("found no agent to guard");
    assert!(read(&env, "fusebox.toml").contains("preset"));
}

#[test]
fn init_preserves_the_users_settings() {
    for original in
        [USER_SETTINGS.to_owned(), format!("\u{feff}{}", USER_SETTINGS.replace('\n', "\r\n"))]
    {
        let env = TestEnv::new();
        env.write("../dotfiles/claude.json", &original);
        fs::set_permissions(
            env.home.join("dotfiles/claude.json"),
            fs::Permissions::from_mode(0o640),
        )
        .unwrap();
        fs::create_dir(env.home.join(".claude")).unwrap();
        symlink("../dotfiles/claude.json", env.project.join(CLAUDE_SETTINGS)).unwrap();

        assert!(
            env.run(&["init", "--dry-run"]).stdout.contains("would  Claude Code: add hooks to")
        );
        assert!(
            read(&env, CLAUDE_SETTINGS) == original && !env.project.join("fusebox.toml").exists()
        );
        env.run(&["init"]);
        let hooked = read(&env, CLAUDE_SETTINGS);
        assert!(
            hooked.contains("hook claude --event PreToolUse")
                && hooked.contains("say done")
                && hooked.contains("// Mine.")
        );
        assert!(env.run(&["init"]).stdout.contains("Claude Code already has hooks in"));
        assert_eq!(read(&env, CLAUDE_SETTINGS), hooked);

        env.run(&["init", "--undo"]);
        assert_eq!(read(&env, "../dotfiles/claude.json"), original);
        assert!(env.project.join(CLAUDE_SETTINGS).is_symlink());
        assert_eq!(
            fs::metadata(env.project.join(CLAUDE_SETTINGS)).unwrap().permissions().mode() & 0o777,
            0o640
        );
    }
}

#[test]
fn init_installs_fail_closed_hooks_for_each_client() {
    let env = TestEnv::new();
    env.run(&["init", "--shared", "claude", "codex", "gemini"]);
    let handler = |file, event: &str| {
        serde_json::from_str::<Value>(&read(&env, file)).unwrap()["hooks"][event][0]["hooks"][0]
            .to_string()
    };
    insta::assert_snapshot!(
        [
            handler(".claude/settings.json", "PreToolUse"),
            handler(".claude/settings.json", "Stop"),
            handler(".codex/hooks.json", "PreToolUse"),
            handler(".codex/hooks.json", "PreModelRequest"),
            handler(".gemini/settings.json", "BeforeTool"),
            handler(".gemini/settings.json", "BeforeAgent"),
        ]
        .join("\n")
    );
    env.run(&["init", "--shared", "--undo"]);
    assert!(!env.project.join(".codex/hooks.json").exists());
}

#[test]
fn init_changes_nothing_when_client_settings_are_invalid() {
    for (settings, cause) in [
        ("{\"a\": 1,, }", "cannot read"),
        ("{\"hooks\": []}", "a shape that the client would not accept"),
    ] {
        let env = TestEnv::new();
        env.write(CLAUDE_SETTINGS, settings);
        env.run(&["init", "gemini", "claude"]).assert_error(cause);
        assert!(read(&env, CLAUDE_SETTINGS) == settings && !env.home.join(".gemini").exists());
    }
}

#[test]
fn init_writes_a_trusted_configuration_with_the_detected_check() {
    for (files, check) in [
        (&[("Cargo.toml", "")][..], "check = \"cargo test\""),
        (
            &[("package.json", r#"{"scripts": {"test": "vitest"}}"#), ("pnpm-lock.yaml", "")],
            "check = \"pnpm test\"",
        ),
        (&[("pyproject.toml", "[tool.pytest]"), ("uv.lock", "")], "check = \"uv run pytest -q\""),
        (
            &[("package.json", r#"{"scripts": {"test": "echo no test specified"}}"#)],
            "# check = \"make test\"",
        ),
    ] {
        let env = TestEnv::new();
        for (name, text) in files {
            env.write(name, text);
        }
        env.run(&["init", "claude", "--preset", "strict"]);
        assert!(read(&env, "fusebox.toml").lines().any(|line| line == check), "{check}");
        let client = Client::new(&env, "claude");
        assert!(
            refusal_reason(&client.pre_tool_use(&client.weakening_edit()))
                .unwrap()
                .contains("test-changed")
        );
    }
}

#[test]
fn doctor_verifies_a_deny_without_recording_a_session() {
    let env = initialized_project();
    env.run(&["init", "gemini"]);
    let output = env.run(&["doctor"]);
    assert_eq!(
        (output.code, output.stdout.matches("the hooks can block tool calls").count()),
        (0, 2),
        "{output:#?}"
    );
    assert!(env.run(&["status"]).stdout.contains("No guarded session"));
}

#[test]
fn doctor_names_each_setup_problem() {
    fn rewrite(env: &TestEnv, with: &str) {
        env.write(
            CLAUDE_SETTINGS,
            read(env, CLAUDE_SETTINGS).replace(env!("CARGO_BIN_EXE_fusebox"), with),
        );
    }
    type BreakSetup = fn(&TestEnv);
    let cases: [(BreakSetup, &str); 8] = [
        (
            |env| env.write(".claude/settings.local.json", r#"{"disableAllHooks": true}"#),
            "`disableAllHooks` is set in",
        ),
        (|env| rewrite(env, "/gone/fusebox"), "the binary /gone/fusebox was not found"),
        (
            |env| rewrite(env, concat!("echo hello; ", env!("CARGO_BIN_EXE_fusebox"))),
            "printed more than its reply",
        ),
        (|env| env.write("fusebox.toml", "# changed"), "untrusted: "),
        (|env| drop(env.run(&["off"])), "the guard is off here"),
        (|env| drop(env.run(&["init", "--undo"])), "no hooks are installed"),
        (|env| drop(env.run(&["init", "codex"])), "Codex: the hooks are untrusted"),
        (|env| drop(env.run(&["init", "--shared"])), "every event is counted twice"),
    ];
    for (break_setup, cause) in cases {
        let env = initialized_project();
        break_setup(&env);
        let output = env.run(&["doctor"]);
        assert!(
            output.code == 1 && output.stdout.contains(cause),
            "expected {cause:?}: {output:#?}"
        );
    }
}

#[test]
fn doctor_names_the_variable_or_setting_that_disables_a_clients_hooks() {
    let edit_gemini_settings = |env: &TestEnv, key: &str, value: Value| {
        let path = "../.gemini/settings.json";
        let mut settings: Value = serde_json::from_str(&read(env, path)).unwrap();
        settings[key] = value;
        env.write(path, settings.to_string());
    };
    let env = initialized_project();
    env.run(&["init", "gemini", "codex"]);
    env.write(".codex/config.toml", "[features]\nhooks = false\n");
    edit_gemini_settings(&env, "hooksConfig", json!({"enabled": false}));
    edit_gemini_settings(&env, "tools", json!({"sandbox": "docker"}));
    let mut doctor = env.command(&["doctor"]);
    let output = CommandOutput::capture(doctor.env("CLAUDE_CODE_SAFE_MODE", "1"), "");
    for cause in [
        "CLAUDE_CODE_SAFE_MODE is set, so Claude Code runs no hooks; unset that variable",
        "`hooks` is false under `[features]`",
        "`hooksConfig.enabled` is false",
        "`tools.sandbox` is set",
    ] {
        assert!(output.code == 1 && output.stdout.contains(cause), "{cause}: {output:#?}");
    }
}

#[test]
fn completions_include_subcommands() {
    for shell in ["bash", "zsh", "fish"] {
        assert!(TestEnv::new().run(&["completions", shell]).stdout.contains("approve"), "{shell}");
    }
}

#[test]
fn any_command_upgrades_an_older_copy_of_the_binary_but_not_a_newer_one() {
    let env = TestEnv::new();
    let dir = env.home.join(".local/share/fusebox");
    for (version, is_replaced) in [("999.0.0", false), ("0.0.1", true)] {
        env.write(dir.join("version"), version);
        env.write(dir.join("bin/fusebox"), "old");
        env.run_ok(&["status"]);
        assert_eq!(dir.join("bin/fusebox").metadata().unwrap().len() > 3, is_replaced);
    }
    assert_eq!(env.read(dir.join("version")), env!("CARGO_PKG_VERSION").as_bytes());
}
