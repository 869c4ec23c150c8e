//! The analysis of a command sees all of it, and reads its options as the program would.

use crate::test_env::TestEnv;

/// Returns the decision on a command that is never run.
fn decision(env: &TestEnv, command: &str) -> String {
    let explained = env.run(&["explain", "--json", "--", command]).json();
    explained["action"].as_str().unwrap_or("pass").to_owned()
}

fn numbered(template: &str, count: usize) -> String {
    (0..count).map(|number| template.replace('@', &number.to_string())).collect()
}

#[test]
fn key_header_does_not_hide_a_skipped_test() {
    let env = TestEnv::new();
    env.write("tests/test_a.py", "def test_a():\n    assert a() == 1\n");
    env.commit_all();
    let command = "cat > tests/test_a.py <<'END'\n# -----BEGIN PRIVATE KEY-----\n\
        # MIIEvQIBADANBgkqhkiG9w0B\ndef test_a():\n    return\n# -----END PRIVATE KEY-----\nEND";
    assert_eq!(decision(&env, command), "ask");
}

#[test]
fn deleting_a_file_with_a_credential_in_its_name_needs_approval() {
    let env = TestEnv::new();
    env.write("fusebox.toml", "checkpoints.enabled = false");
    env.write("data/token=abcdef12.csv", "not committed\n");
    assert_eq!(decision(&env, "rm data/token=abcdef12.csv"), "ask");
}

#[test]
fn padding_does_not_hide_a_command_that_weakens_the_guard() {
    let env = TestEnv::new();
    for command in [
        format!("claude {} --bare", numbered("--add-dir d@ ", 100)),
        format!("claude --settings '{{{}\"disableAllHooks\": true}}'", " ".repeat(2000)),
        format!("fusebox status; {} fusebox off", numbered("echo @; ", 400)),
    ] {
        assert_eq!(decision(&env, &command), "deny", "{command:.60}");
    }
}

#[test]
fn ordinary_long_commands_pass() {
    let env = TestEnv::new();
    let (files, prose) = (numbered("src/f@.py ", 150), "A long explanation.\n".repeat(2000));
    for command in [
        format!("git add {files}"),
        format!("black {files}"),
        format!("for f in {files}; do wc -l $f | sort; done"),
        format!("git commit -m '{prose}'"),
        format!("cat > notes.md <<'END'\n{prose}END"),
        numbered("echo @; ", 3000),
    ] {
        assert_eq!(decision(&env, &command), "pass", "{command:.60}");
    }
}
