//! Declared rules, and their examples.

use super::DENY;
use crate::test_env::{TestEnv, code_blocks};

#[test]
fn every_rule_in_the_manual_passes_its_examples() {
    for (page, rules) in [("cookbook.md", 10), ("rules.md", 1)] {
        let env = TestEnv::new();
        env.write("fusebox.toml", code_blocks(page, "toml"));
        let output = env.run_ok(&["policy", "test"]);
        assert_eq!(output.matches("ok  rules/").count(), rules, "{output}");
    }
}

#[test]
fn example_that_fails_is_named() {
    let env = TestEnv::new();
    let rule = format!(
        "[policy.rules.push]\ncommand = 'git push'\nmust_match = ['git pull']\nmust_not_match = ['git push -u']\n{DENY}"
    );
    env.write("bundle.toml", format!("name = 'acme'\nversion = '1'\n{rule}"));
    let output = env.run(&["policy", "test", "--bundle", "bundle.toml"]);
    assert_eq!(output.code, 1);
    assert!(
        output.stdout.contains("it does not match \"git pull\"\n      it matches \"git push -u\""),
        "{}",
        output.stdout
    );

    env.write("fusebox.toml", rule.replace("'git pull'", "{ comand = 'git push' }"));
    env.run(&["policy", "test"]).assert_error("unknown field `comand`");
}

#[test]
fn earlier_command_of_the_same_call_counts() {
    let env = TestEnv::new();
    let examples =
        "must_match = ['npm install && git push']\nmust_not_match = ['git push && npm install']";
    env.write(
        "fusebox.toml",
        format!("[policy.rules.a]\neffect = 'push'\nafter.program = 'npm'\n{examples}\n{DENY}"),
    );
    env.run_ok(&["policy", "test"]);
}

#[test]
fn misspelt_key_gets_a_suggestion() {
    let env = TestEnv::new();
    for (line, suggestion) in [
        ("brnach = 'main'", "branch"),
        ("except.hosts = 'a'", "host"),
        ("after.tol = 'a'", "tool"),
        ("exept.host = 'a'", "except"),
        ("must_mach = []", "must_match"),
    ] {
        env.write("fusebox.toml", format!("[policy.rules.a]\n{line}\ntool = '*'\n{DENY}"));
        let output = env.run(&["trust"]);
        output.assert_error(&format!("did you mean `{suggestion}`?"));
        output.assert_error("fusebox.toml:2");
    }
}
