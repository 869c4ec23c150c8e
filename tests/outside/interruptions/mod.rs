//! Under `standard`, routine work passes, and its dangerous counterpart does not.
//!
//! `tests/cases/commands.txt` has the cases that need only one command.

mod approvals;
mod git;
mod loops;
mod mcp;
mod notices;
mod scripts;

use serde_json::Value;

use crate::test_env::TestEnv;

fn project() -> TestEnv {
    let env = TestEnv::new();
    env.write("src/lib.py", "x = 1\n");
    env.write(".gitignore", ".env\n");
    env.commit_all();
    env.git("branch -M main");
    env
}

/// Returns the `policy/rule` of each finding about a command.
fn rules(env: &TestEnv, command: &str) -> Vec<String> {
    let explained = env.run(&["explain", "--json", "--", command]).json();
    let verdicts = explained["verdicts"].as_array().unwrap().iter();
    let findings = verdicts.flat_map(|verdict| verdict["findings"].as_array().unwrap());
    findings
        .map(|finding| format!("{}/{}", finding["policy"], finding["rule"]).replace('"', ""))
        .collect()
}

/// Returns the question, if the reply has Claude Code ask the user.
fn question(reply: &Value) -> Option<&str> {
    let specific = &reply["hookSpecificOutput"];
    specific["permissionDecisionReason"]
        .as_str()
        .filter(|_| specific["permissionDecision"] == "ask")
}
