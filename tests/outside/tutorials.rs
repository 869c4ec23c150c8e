//! Runs the commands and examples in the documentation as a reader would, with real toolchains.

use std::path::Path;
use std::{env, fs};

use serde_json::Value;

use crate::distribution::registry::Registry;
use crate::server::process::Server;
use crate::server::{AGENT_TOKEN, TOKENS};
use crate::services::free_port;
use crate::test_env::{CommandOutput, TestEnv, code_blocks, repo_path};

/// The variables that toolchains need to find their packages.
const INHERITED_VARIABLES: [&str; 3] = ["CARGO_HOME", "RUSTUP_HOME", "SSL_CERT_FILE"];

/// Runs a script with the binary and the toolchains on its path, and `$REPOSITORY` set.
#[track_caller]
fn shell(env: &TestEnv, script: &str) -> String {
    let binary = Path::new(env!("CARGO_BIN_EXE_fusebox")).parent().unwrap().display();
    let path = format!(
        "{binary}:{}:{}",
        env::var("GUEST_TOOLS").unwrap_or("/nonexistent".into()),
        env::var("PATH").unwrap()
    );
    let mut command = env.program("sh");
    command.args(["-ec", script]).env("PATH", path).env("REPOSITORY", repo_path(""));
    command.env("CARGO_TARGET_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("policies"));
    let output = CommandOutput::capture(
        command.envs(env::vars().filter(|(name, _)| INHERITED_VARIABLES.contains(&name.as_str()))),
        "",
    );
    assert_eq!(output.code, 0, "{script}\n{}\n{}", output.stdout, output.stderr);
    output.stdout
}

#[track_caller]
fn assert_contains_all(output: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| output.contains(part)), "expected {parts:?} in {output}");
}

#[test]
#[ignore = "needs Rust's WebAssembly target; use tests/peers.sh"]
fn policy_tutorial_works() {
    let output = shell(&TestEnv::new(), &code_blocks("writing-a-policy.md", "sh"));
    assert_contains_all(&output, &["LicenseRef-Proprietary", "no-friday-deploys/friday-deploy"]);
}

#[test]
#[ignore = "needs docker-registry; use tests/peers.sh"]
fn bundle_tutorial_works() {
    let env = TestEnv::new();
    let registry = Registry::start(&env);
    env.write("bundle.toml", fs::read(repo_path("docs/examples/acme/bundle.toml")).unwrap());
    let output =
        shell(&env, &code_blocks("bundles.md", "sh").replace("localhost:5000", &registry.host));
    assert_contains_all(
        &output,
        &["required by bundle acme 1.0.0", "this skips the commit hooks", "Intact: 1 session"],
    );
}

#[test]
#[ignore = "needs docker-registry and openssl; use tests/peers.sh"]
fn rollout_tutorial_works() {
    let env = TestEnv::new();
    let registry = Registry::start(&env);
    env.write("bundle.toml", fs::read(repo_path("docs/examples/acme/bundle.toml")).unwrap());
    let script = code_blocks("rollout.md", "sh").replace("localhost:5000", &registry.host);
    let script = script.replace("7433", &free_port().to_string());
    // The script's server must end with it, even if a command fails.
    let output = shell(&env, &format!("trap 'kill $!' EXIT\n{script}"));
    assert_contains_all(
        &output,
        &[
            "acme 1.0.0 is in force",
            "this skips the commit hooks",
            "1 on 1.0.0",
            "Intact: 1 session",
        ],
    );
}

#[test]
#[ignore = "needs Python; use tests/peers.sh"]
fn agent_loop_example_is_stopped_by_the_server() {
    let (env, program) = (TestEnv::new(), code_blocks("server.md", "python"));
    assert_eq!(program, fs::read_to_string(repo_path("docs/examples/agent_loop.py")).unwrap());
    env.write("tokens.toml", TOKENS);
    env.write("loop.py", program);
    let server = Server::start(&env, &["--preset", "strict", "--tokens", "tokens.toml"]);
    let output = shell(
        &env,
        &format!("FUSEBOX_URL={} FUSEBOX_TOKEN={AGENT_TOKEN} python3 loop.py", server.url),
    );
    assert!(
        output.matches("tool-result").count() == 3 && output.ends_with("stopped\n"),
        "{output}"
    );
}

#[test]
#[ignore = "needs the three toolchains; use tests/peers.sh"]
fn starter_policy_decides_the_same_in_each_language() {
    let decisions = [("rust", "true"), ("python", "mypy"), ("js", "tsc")].map(|(language, type_check)| {
        let mut env = TestEnv::new();
        env.run_ok(&["policy", "new", "friday", "--lang", language]);
        env.project.push("friday");
        shell(&env, &format!("fusebox policy build; fusebox policy test; {type_check}"));
        let sessions = shell(&env, "fusebox replay --json --policy friday.wasm tests $REPOSITORY/docs/examples $REPOSITORY/tests/fixtures/transcripts");
        let findings = |line: &str| serde_json::from_str::<Value>(line).unwrap()["findings"].to_string();
        sessions.lines().map(findings).collect::<String>()
    });
    assert_contains_all(&decisions[0], &["attempt 2 to deploy"]);
    assert!(decisions.iter().all(|other| *other == decisions[0]), "{decisions:#?}");
}

#[test]
#[ignore = "needs the three toolchains; use tests/peers.sh"]
fn sdk_examples_pass_their_cases() {
    for (example, type_check) in
        [("code-owners", "true"), ("frozen-migrations", "mypy"), ("dependency-budget", "tsc")]
    {
        let script = format!(
            "cp -r $REPOSITORY/sdk/examples/{example}/. .; fusebox policy build; fusebox policy test; {type_check}"
        );
        assert_contains_all(&shell(&TestEnv::new(), &script), &["ok  tests/"]);
    }
}

#[test]
#[ignore = "needs the three toolchains; use tests/peers.sh"]
fn context_and_ledger_work_in_each_language() {
    for (language, source, type_check) in [
        ("rust", "src/lib.rs", "true"),
        ("python", "policy.py", "mypy"),
        ("js", "policy.js", "tsc"),
    ] {
        let mut env = TestEnv::new();
        env.run_ok(&["policy", "new", "quota", "--lang", language]);
        env.project.push("quota");
        let copy = format!("cp $REPOSITORY/tests/guests/quota/{source} {source}");
        let test = "fusebox policy test $REPOSITORY/tests/guests/quota/sessions.jsonl";
        assert_contains_all(
            &shell(&env, &format!("{copy}; fusebox policy build; {test}; {type_check}")),
            &["ok  "],
        );
    }
}

#[test]
fn getting_started_tutorial_works() {
    let output = shell(
        &TestEnv::new(),
        &format!("fusebox init claude\n{}", code_blocks("getting-started.md", "sh")),
    );
    assert_contains_all(&output, &["permissionDecision", "exit 3", "Halted in round 3", "Intact"]);
}
